//! The tables and queries that the benchmarks run.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::datasource::MemTable;
use lanesql::Session;
use rayon::prelude::*;

use crate::Result;

const BATCH_ROWS: usize = 1 << 18;

/// One query for each operator, over the table of [`register_numbers`].
pub const OPERATORS: [(&str, &str); 4] = [
    ("select", "SELECT id, value FROM t WHERE value < 10"),
    ("aggregate", "SELECT key % 1000, sum(value), count(*) FROM t GROUP BY 1"),
    ("join", "SELECT sum(a.value * b.value) FROM t a JOIN t b ON a.key = b.id WHERE b.value < 100"),
    ("sort", "SELECT id FROM t ORDER BY key"),
];

/// The table `t`: `id` counts the rows, `key` is a random id, and `value` is random below 1,000.
pub fn register_numbers(session: &Session, rows: usize) -> Result<()> {
    let random = |id: i64, below: usize| {
        let mixed = (id as u64 + below as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (((mixed ^ mixed >> 32).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 16) % below as u64) as i64
    };
    let batch = |start: usize| {
        let ids = start as i64..rows.min(start + BATCH_ROWS) as i64;
        let column = |value: &dyn Fn(i64) -> i64| {
            Arc::new(Int64Array::from_iter_values(ids.clone().map(value))) as ArrayRef
        };
        RecordBatch::try_from_iter([
            ("id", column(&|id| id)),
            ("key", column(&|id| random(id, rows))),
            ("value", column(&|id| random(id + 7, 1000))),
        ])
    };
    let batches: Vec<_> =
        (0..rows).into_par_iter().step_by(BATCH_ROWS).map(batch).collect::<Result<_, _>>()?;
    let partitions =
        batches.chunks(batches.len().div_ceil(rayon::current_num_threads())).map(<[_]>::to_vec);
    let table = MemTable::try_new(batches[0].schema(), partitions.collect())?;
    session.context().register_table("t", Arc::new(table))?;
    Ok(())
}

pub async fn register_tpch(session: &Session, root: &Path, scale: f64) -> Result<()> {
    let folder = root.join(format!("sf{scale}"));
    let registered = register_folder(session, &folder).await;
    Ok(registered.map_err(|error| format!("run `lanesql tpch --sf {scale}` first: {error}"))?)
}

/// Makes a table of each file or folder in `folder`.
pub async fn register_folder(session: &Session, folder: &Path) -> Result<()> {
    for file in folder.read_dir()? {
        let path = file?.path();
        session
            .register_parquet(
                &path.file_stem().unwrap_or_default().to_string_lossy(),
                path.to_string_lossy(),
            )
            .await?;
    }
    Ok(())
}

pub fn tpch_query(number: usize, scale: f64) -> Result<String> {
    let text = std::fs::read_to_string(format!("sql/src/bin/lanesql/tpch/queries/q{number}.sql"))?;
    Ok(text.replace("{fraction}", &format!("{:.10}", 0.0001 / scale)))
}
