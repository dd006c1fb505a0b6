//! What a job refuses.

use arrow::array::record_batch;
use arrow::datatypes::DataType;
use lanesql_gpu_ops::{Comparison, Encoder, Error, Table};

use crate::device::{job_on, columns, job, scan};
use crate::arrays::{Spread, array, batch};
use crate::cases::Sample;

#[test]
fn misuse_is_an_error() {
    let (job, batch) = (job(), record_batch!(("n", Int32, [1]), ("s", Utf8, ["a"])).unwrap());
    let (rows, other) = (scan(&job, &batch), scan(&job, &batch));
    let [n, s] = columns(&rows, ["n", "s"]);
    assert_eq!(rows.column("x").unwrap_err().to_string(), "no column is named x");
    assert!(matches!(n.compare(Comparison::Equal, &s), Err(Error::Invalid(_))));
    assert_eq!(
        rows.clone().kth_largest(&n, 0).unwrap_err().to_string(),
        "kth_largest counts from 1"
    );
    assert!(matches!(rows.filter(&n), Err(Error::Invalid(_))));
    assert_eq!(
        other.collect(&job, &[n]).unwrap_err().to_string(),
        "n reads a column that is not in scope"
    );
    assert_eq!(
        Encoder::new(&DataType::Float16).unwrap_err().to_string(),
        "type Float16 has no device encoding"
    );
}

#[test]
fn a_job_stops_at_its_memory_limit_and_when_cancelled() {
    let mut random = Sample { rows: 0, seed: 0 }.random();
    let batch = batch([("key", array(&mut random, &DataType::Int64, 10_000, Spread::Dense(10)))]);
    let limited = job_on(&job().device().clone().with_memory_limit(1000));
    assert!(matches!(Table::upload(&limited, &batch), Err(Error::OutOfMemory(_))));
    let cancelled = job();
    cancelled.cancel();
    assert!(matches!(Table::upload(&cancelled, &batch), Err(Error::Cancelled)));
}
