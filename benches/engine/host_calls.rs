//! A query that groups cached rows by a Rust function with no kernel, beside that function alone.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use lanesql::{Mode, Session};
use rayon::prelude::*;

use crate::{Result, median, milliseconds_since, time};

const BATCH_ROWS: usize = 8192;
const RUNS: usize = 5;

/// One of 1,000 buckets for each key, after hashing it so many times.
fn buckets(keys: &Int64Array, rounds: usize) -> Int64Array {
    let hash = |key: u64, _| {
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        hasher.finish()
    };
    keys.unary(|key| ((0..rounds).fold(key as u64, hash) % 1000) as i64)
}

pub async fn run(rows: usize) -> Result<()> {
    let keys = Int64Array::from_iter_values((0..rows as i64).map(|row| row * 7919));
    let session = Session::builder().with_mode(Mode::Force).build();
    let batch = RecordBatch::try_from_iter([("k", Arc::new(keys.clone()) as ArrayRef)])?;
    session.register_batches("t", vec![batch])?;
    session.sql("CACHE TABLE t").await?;

    println!(
        "| Hashes a row | The function alone, ms | The query, ms | Ratio |\n|--:|--:|--:|--:|"
    );
    for rounds in [1, 4, 16] {
        let function = move |arguments: &[ColumnarValue]| {
            let keys = arguments[0].to_array(1)?;
            Ok(ColumnarValue::Array(Arc::new(buckets(keys.as_primitive::<Int64Type>(), rounds))))
        };
        let (types, result) = (vec![DataType::Int64], DataType::Int64);
        let function =
            create_udf("bucket", types, result, Volatility::Immutable, Arc::new(function));
        session.context().register_udf(function);
        let (mut alone, mut query) = (Vec::new(), Vec::new());
        for _ in 0..RUNS {
            let start = Instant::now();
            (0..rows).into_par_iter().step_by(BATCH_ROWS).for_each(|first| {
                black_box(buckets(&keys.slice(first, BATCH_ROWS.min(rows - first)), rounds));
            });
            alone.push(milliseconds_since(start));
            query.push(time(&session, "SELECT bucket(k), count(*) FROM t GROUP BY 1").await?);
        }
        let (alone, query) = (median(alone), median(query));
        println!("| {rounds} | {alone:.0} | {query:.0} | {:.2} |", query / alone);
    }
    Ok(())
}
