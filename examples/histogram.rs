//! Counts values into bins of equal width.

use lanesql::dataset::Dataset;
use lanesql::{Result, Session};

/// Values below `low` or above `high` go to the first or the last bin.
pub(crate) async fn histogram(
    values: &Dataset<f32>,
    low: f32,
    high: f32,
    bins: u32,
) -> Result<Vec<u64>> {
    let scale = bins as f32 / (high - low);
    let counted =
        values.map(|value| ((value - low) * scale).cast::<u32>().min(bins - 1)).count_by_value();
    let mut counts = vec![0; bins as usize];
    for (bin, count) in counted.collect().await? {
        counts[bin as usize] = count;
    }
    Ok(counts)
}

#[tokio::main]
async fn main() -> Result<()> {
    let values = Session::new().range(0..1_000_000_u32).map(|i| i.cast::<f32>().sin());
    for count in histogram(&values, -1.0, 1.0, 16).await? {
        println!("{count:>7} {}", "#".repeat(count as usize / 4000));
    }
    Ok(())
}
