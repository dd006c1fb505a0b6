//! Times `CACHE TABLE lineitem`, with Parquet decoded on the device and on the CPU.

use std::path::Path;

use lanesql::{Mode, ParquetDecoding, Session};

use crate::workload::register_folder;
use crate::{Result, median, time};

const RUNS: usize = 3;

pub async fn run(dir: &Path, sf: f64) -> Result<()> {
    println!("| Decoded on | First ms | Later ms | Cached GB |\n|---|--:|--:|--:|");
    for side in [ParquetDecoding::Cpu, ParquetDecoding::Device] {
        let session = Session::builder().with_mode(Mode::Require).with_parquet(side).build();
        register_folder(&session, &dir.join(format!("sf{sf}"))).await?;
        let mut times = Vec::new();
        for _ in 0..=RUNS {
            time(&session, "UNCACHE TABLE lineitem").await?;
            times.push(time(&session, "CACHE TABLE lineitem").await?);
        }
        let (first, later) = (times[0], median(times[1..].to_vec()));
        let bytes: usize =
            lanesql::GpuRuntime::default().cached_columns().iter().map(|it| it.bytes).sum();
        println!("| {side} | {first:.0} | {later:.0} | {:.2} |", bytes as f64 / 1e9);
    }
    Ok(())
}
