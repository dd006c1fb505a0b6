//! Finds the centres of clusters of points.
//!
//! The points are cached, and only the centres change from one round to the next.

use lanesql::dataset::{Broadcast, Dataset, Sym, lit, record};
use lanesql::{Result, Session};

record! {
    #[derive(Debug, Clone, Copy, PartialEq)]
    pub(crate) struct Point { pub x: f32, pub y: f32 }
}

/// Moves each centre to the mean of the points that are nearest to it.
pub(crate) async fn improve(points: &Dataset<Point>, centres: &mut [Point]) -> Result<()> {
    let known = Broadcast::new(centres)?;
    let totals = points
        .map(|point| {
            let (_, nearest) = known.fold(lit((f32::INFINITY, 0)), |best, centre, index| {
                let (dx, dy) = (point.x - centre.x, point.y - centre.y);
                let distance = dx * dx + dy * dy;
                distance.lt(best.0).if_else((distance, index), best)
            });
            (nearest, (point.x.cast::<f64>(), point.y.cast::<f64>(), lit(1_u64)))
        })
        .reduce_by_key(|a, b| (a.0 + b.0, a.1 + b.1, a.2 + b.2));
    for (index, (x, y, count)) in totals.collect().await? {
        centres[index as usize] =
            Point { x: (x / count as f64) as f32, y: (y / count as f64) as f32 };
    }
    Ok(())
}

/// Three discs, around (0, 0), (4, 1) and (8, 4).
pub(crate) fn sample(session: &Session, count: u32) -> Dataset<Point> {
    session.range(0..count).map(|i| {
        let (disc, radius, angle) =
            ((i % 3).cast::<f32>(), (i % 101).cast::<f32>() / 100.0, i.cast::<f32>());
        Sym::<Point> { x: 4.0 * disc + radius * angle.cos(), y: disc * disc + radius * angle.sin() }
    })
}

#[tokio::main]
async fn main() -> Result<()> {
    let points = sample(&Session::new(), 300_000).cache().await?;
    let mut centres = [1.0, 2.0, 3.0].map(|at| Point { x: at, y: at });
    for _ in 0..8 {
        improve(&points, &mut centres).await?;
    }
    println!("{centres:.2?}");
    Ok(())
}
