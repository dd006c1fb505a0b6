//! Aggregates by every strategy, against plain Rust over each group's rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, Float64Array, Int64Array, RecordBatch,
};
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type};
use lanesql_gpu_ops::{Aggregate, Bitwise, Expr, Grouping, Job, Lambda, Pipeline, Reducer};
use proptest::sample::select;

use crate::arrays::{
    Spread, all_types, array, batch, comparable, identities, integers, rows_of, with_one_zero,
};
use crate::cases::{Sample, for_all_sizes, for_any, small_samples};
use crate::device::{Storage, assert_strategy, is_simulated, job, sorted_lines};

/// An aggregate of the column with this name.
type Call = (fn(Expr) -> Aggregate, &'static str);

/// One of each way to update a cell: sums of 32, 64 and 128 bits and of floats, and extremes that
/// are offsets or the numbers of rows.
const CALLS: [Call; 9] = [
    (Aggregate::Count, "small"),
    (Aggregate::Sum, "small"),
    (Aggregate::Sum, "large"),
    (Aggregate::Sum, "decimal"),
    (Aggregate::Average, "float"),
    (Aggregate::Min, "small"),
    (Aggregate::Max, "small"),
    (Aggregate::Min, "large"),
    (Aggregate::Max, "text"),
];

fn keyed(sample: Sample, key_type: &DataType, keys: Spread) -> RecordBatch {
    let mut random = sample.random();
    let columns = [
        ("key", key_type.clone(), keys),
        ("small", DataType::Int32, Spread::Dense(100)),
        ("large", DataType::Int64, Spread::Sparse(100)),
        ("decimal", DataType::Decimal128(25, 2), Spread::Sparse(100)),
        // Quarters, whose sums are exact in any order.
        ("float", DataType::Float64, Spread::Dense(100)),
        ("text", DataType::Utf8, Spread::Sparse(100)),
    ];
    batch(columns.map(|(name, data_type, spread)| {
        (name, array(&mut random, &data_type, sample.rows, spread))
    }))
}

/// The rows of each group, and then the groups' keys.
fn grouped(batch: &RecordBatch, keys: &[&str]) -> (Vec<Vec<usize>>, Vec<ArrayRef>) {
    if keys.is_empty() {
        return (vec![Vec::from_iter(0..batch.num_rows())], Vec::new());
    }
    let keys: Vec<_> = keys.iter().map(|&key| with_one_zero(&batch[key])).collect();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (row, identity) in identities(&keys).into_iter().enumerate() {
        groups.entry(identity).or_default().push(row);
    }
    let keys = keys.iter().map(|key| rows_of(key, groups.values().map(|rows| Some(rows[0]))));
    (groups.values().cloned().collect(), keys.collect())
}

/// What `aggregate` of `values` is in each of the groups.
fn expected(aggregate: &Aggregate, values: &ArrayRef, groups: &[Vec<usize>]) -> ArrayRef {
    let present =
        |rows: &Vec<usize>| rows.iter().copied().filter(|&row| values.is_valid(row)).collect();
    let groups: Vec<Vec<_>> = groups.iter().map(present).collect();
    let (groups, order) = (groups.iter(), comparable(&[(values.clone(), SortOptions::default())]));
    let floats = |summary: &dyn Fn(&[f64]) -> Option<f64>| -> ArrayRef {
        let floats = cast(values, &DataType::Float64).unwrap();
        let value = |&row: &usize| floats.as_primitive::<Float64Type>().value(row);
        let summaries = groups.clone().map(|rows| summary(&Vec::from_iter(rows.iter().map(value))));
        Arc::new(summaries.collect::<Float64Array>())
    };
    match (aggregate, values.data_type()) {
        (Aggregate::Count(_), _) => {
            Arc::new(Int64Array::from_iter_values(groups.map(|rows| rows.len() as i64)))
        }
        (Aggregate::Min(_), _) => {
            rows_of(values, groups.map(|rows| rows.iter().copied().min_by_key(|&row| &order[row])))
        }
        (Aggregate::Max(_), _) => {
            rows_of(values, groups.map(|rows| rows.iter().copied().max_by_key(|&row| &order[row])))
        }
        (Aggregate::Sum(_), &DataType::Decimal128(precision, scale)) => {
            let value = |&row: &usize| values.as_primitive::<Decimal128Type>().value(row);
            let sums = groups.map(|rows| rows.iter().map(value).reduce(i128::wrapping_add));
            let sums = sums.collect::<Decimal128Array>();
            Arc::new(sums.with_precision_and_scale(precision + 10, scale).unwrap())
        }
        (Aggregate::Sum(_), _) => folded(values, groups, i64::wrapping_add),
        (Aggregate::Average(_), _) => floats(&mean),
        (other, _) => panic!("{other:?} has no reference"),
    }
}

fn folded<'a>(
    values: &ArrayRef,
    groups: impl Iterator<Item = &'a Vec<usize>>,
    combine: fn(i64, i64) -> i64,
) -> ArrayRef {
    let values = integers(values);
    let fold = |rows: &Vec<usize>| rows.iter().filter_map(|&row| values[row]).reduce(combine);
    Arc::new(groups.map(fold).collect::<Int64Array>())
}

fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// Checks `calls` by `keys`, and returns the pipeline that computed them.
fn check(
    job: &Job,
    storage: Storage,
    batch: &RecordBatch,
    keys: &[&str],
    calls: &[Call],
) -> Pipeline {
    let (rows, mut grouping) = (storage.scan(job, batch), Grouping::new());
    let (groups, mut arrays) = grouped(batch, keys);
    let key = |&key: &&str| grouping.key(&rows.column(key).unwrap()).unwrap();
    let mut outputs: Vec<_> = keys.iter().map(key).collect();
    for &(function, name) in calls {
        let aggregate = function(rows.column(name).unwrap());
        arrays.push(expected(&aggregate, &batch[name], &groups));
        outputs.push(grouping.aggregate(aggregate).unwrap());
    }
    let pipeline = rows.aggregate(grouping).unwrap();
    let found = pipeline.collect(job, &outputs).unwrap();
    assert_eq!(sorted_lines(found.columns()), sorted_lines(&arrays));
    pipeline
}

#[test]
fn groups_at_every_size() {
    for_all_sizes(|sample| {
        let (job, batch) = (job(), keyed(sample, &DataType::Int64, Spread::Sparse(40)));
        for keys in [&[][..], &["key"]] {
            check(&job, Storage::TEXT, &batch, keys, &[(Aggregate::Sum, "large")]);
        }
    });
}

#[test]
fn every_strategy_gives_every_aggregate() {
    for_any(small_samples(), |sample| {
        for (keys, strategy) in [
            (Spread::Dense(5), "local"),
            (Spread::Dense(1000), "direct"),
            (Spread::Sparse(40), "hash"),
        ] {
            let (job, batch) = (job(), keyed(sample, &DataType::Int64, keys));
            assert_strategy(&job, &check(&job, Storage::TEXT, &batch, &["key"], &CALLS), strategy);
        }
    });
}

#[test]
fn many_rows_contend_for_their_groups() {
    let sample = Sample { rows: if is_simulated() { 1500 } else { 100_000 }, seed: 0 };
    let calls: [Call; 2] = [(Aggregate::Count, "id"), (Aggregate::Sum, "large")];
    for (keys, strategy) in [
        (Spread::Dense(5), "local"),
        (Spread::Dense(5000), "direct"),
        (Spread::Sparse(5000), "hash"),
    ] {
        let (job, batch) = (job(), keyed(sample, &DataType::Int64, keys));
        assert_strategy(&job, &check(&job, Storage::TEXT, &batch, &["key"], &calls), strategy);
    }
}

#[test]
fn any_type_is_a_key_and_has_extremes() {
    let types = all_types().into_iter().filter(|data_type| !data_type.is_temporal());
    for_any((small_samples(), select(Vec::from_iter(types))), |(sample, data_type)| {
        let (job, batch) = (job(), keyed(sample, &data_type, Spread::Sparse(14)));
        check(&job, Storage::TEXT, &batch, &["key", "text"], &[]);
        let extremes: [Call; 2] = [(Aggregate::Min, "key"), (Aggregate::Max, "key")];
        check(&job, Storage::CODED, &batch, &["small"], &extremes);
    });
}

#[test]
fn the_groups_of_chunks_are_merged() {
    for_any(small_samples(), |sample| {
        let batch = keyed(sample, &DataType::Utf8, Spread::Sparse(40));
        check(&job(), Storage::CODED.in_chunks(3), &batch, &["key"], &CALLS);
    });
}

#[test]
fn groups_go_through_host_memory() {
    let sample = Sample { rows: if is_simulated() { 400 } else { 4000 }, seed: 0 };
    let job = job().with_working_memory(100 * sample.rows);
    let batch = keyed(sample, &DataType::Int64, Spread::Sparse(sample.rows));
    check(&job, Storage::TEXT, &batch, &["key"], &[(Aggregate::Sum, "large")]);
    assert!(job.report().spilled_bytes > 0);
}

#[test]
fn any_other_reducer_sorts_its_rows() {
    let [a, b] = ["a", "b"].map(|name| Expr::parameter(name, &DataType::Int64));
    let body = Expr::record(&[a.bitwise(Bitwise::Xor, &b).unwrap()]).unwrap();
    let reducer = Reducer::new(Lambda::new(vec![a, b], body).unwrap()).unwrap();
    for_any(small_samples(), |sample| {
        let (job, batch) = (job(), keyed(sample, &DataType::Utf8, Spread::Sparse(40)));
        let (rows, mut grouping) = (Storage::TEXT.scan(&job, &batch), Grouping::new());
        let mut outputs = vec![grouping.key(&rows.column("key").unwrap()).unwrap()];
        outputs.extend(grouping.reduce_by(&reducer, &[rows.column("id").unwrap()]).unwrap());
        let found = rows.aggregate(grouping).unwrap().collect(&job, &outputs).unwrap();

        let (groups, mut arrays) = grouped(&batch, &["key"]);
        arrays.push(folded(&batch["id"], groups.iter(), |a, b| a ^ b));
        assert_eq!(sorted_lines(found.columns()), sorted_lines(&arrays));
    });
}
