//! Aggregates by every strategy, against plain Rust over each group's rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, UInt16Array};
use arrow::datatypes::DataType;
use itertools::{Itertools, iproduct};
use lanesql_gpu_ops::{Aggregate, Bitwise, Expr, Grouping, Job, Lambda, Pipeline, Reducer};
use proptest::sample::select;

use crate::arrays::{Spread, all_types, array, batch, identities, rows_of, with_one_zero};
use crate::cases::{Sample, for_all_sizes, for_any, samples, small_samples};
use crate::device::{Storage, assert_strategy, is_simulated, job, sorted_lines};
use crate::reference::{Call, assert_aggregate, folded};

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

const STATISTICS: [Call; 5] = [
    (|value| Aggregate::Bits(Bitwise::And, value), "large"),
    (|value| Aggregate::Bits(Bitwise::Or, value), "large"),
    (|value| Aggregate::Bits(Bitwise::Xor, value), "large"),
    (Aggregate::Variance, "float"),
    (Aggregate::PopulationVariance, "small"),
];

pub fn keyed(sample: Sample, key_type: &DataType, keys: Spread) -> RecordBatch {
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

/// Checks `calls` by `keys`, and returns the pipeline that computed them.
fn check(
    job: &Job,
    storage: Storage,
    batch: &RecordBatch,
    keys: &[&str],
    calls: &[Call],
) -> Pipeline {
    let (rows, mut grouping) = (storage.scan(job, batch), Grouping::new());
    let key = |&key: &&str| grouping.key(&rows.column(key).unwrap()).unwrap();
    let mut outputs: Vec<_> = keys.iter().map(key).collect();
    let aggregates =
        Vec::from_iter(calls.iter().map(|(function, name)| function(rows.column(name).unwrap())));
    outputs.extend(aggregates.iter().map(|own| grouping.aggregate(own.clone()).unwrap()));
    let pipeline = rows.aggregate(grouping).unwrap();
    let found = in_order(&pipeline.collect(job, &outputs).unwrap(), keys.len());

    let (groups, expected_keys) = grouped(batch, keys);
    assert_eq!(found[..keys.len()], expected_keys);
    for (found, aggregate, (_, name)) in itertools::izip!(&found[keys.len()..], &aggregates, calls)
    {
        assert_aggregate(found, aggregate, &batch[name], &groups);
    }
    pipeline
}

/// The columns of groups that start with this many keys, in the order that [`grouped`] gives.
fn in_order(groups: &RecordBatch, keys: usize) -> Vec<ArrayRef> {
    let mut order = Vec::from_iter(0..groups.num_rows());
    if keys > 0 {
        let identities = identities(&groups.columns()[..keys]);
        order.sort_by_key(|&row| &identities[row]);
    }
    groups.columns().iter().map(|array| rows_of(array, order.iter().copied().map(Some))).collect()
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
        for (keys, rows, strategy) in [
            (Spread::Dense(5), sample.rows, "local"),
            (Spread::Dense(1000), sample.rows, "direct with frequent groups"),
            // Each row is a slot, and so many fit the local memory of any device.
            (Spread::Sparse(40), 260, "hash"),
        ] {
            let batch = keyed(Sample { rows, ..sample }, &DataType::Int64, keys);
            for calls in [&CALLS[..], &STATISTICS] {
                let job = job();
                assert_strategy(
                    &job,
                    &check(&job, Storage::TEXT, &batch, &["key"], calls),
                    strategy,
                );
            }
        }
    });
}

#[test]
fn many_rows_contend_for_their_groups() {
    let sample = Sample { rows: if is_simulated() { 2400 } else { 100_000 }, seed: 0 };
    let calls: [Call; 2] = [(Aggregate::Count, "id"), (Aggregate::Sum, "large")];
    for (keys, strategy) in [
        (Spread::Dense(5), "local"),
        (Spread::Dense(5000), "direct with frequent groups"),
        (Spread::Sparse(5000), "hash with frequent groups"),
    ] {
        let (job, batch) = (job(), keyed(sample, &DataType::Int64, keys));
        assert_strategy(&job, &check(&job, Storage::TEXT, &batch, &["key"], &calls), strategy);
    }
}

#[test]
fn frequent_groups_among_many_have_their_rows_counted_once() {
    let rows = if is_simulated() { 1200 } else { 200_000 };
    let others = keyed(Sample { rows, seed: 0 }, &DataType::Int64, Spread::Dense(1));
    for (spacing, strategy) in
        [(10, "direct with frequent groups"), (1 << 40, "hash with frequent groups")]
    {
        let key = |row: i64| spacing * if row % 4 == 0 { row % 5000 } else { row % 7 };
        let keys = Arc::new(Int64Array::from_iter_values((0..rows as i64).map(key))) as ArrayRef;
        let others =
            ["small", "large", "decimal", "float", "text"].map(|at| (at, others[at].clone()));
        let batch = batch(others.into_iter().chain([("key", keys)]));
        for calls in [&CALLS[..], &STATISTICS] {
            let job = job();
            assert_strategy(&job, &check(&job, Storage::TEXT, &batch, &["key"], calls), strategy);
        }
    }
}

#[test]
fn a_group_exists_whatever_its_sum_comes_to() {
    let groups = [[3, 4], [0, 0], [5, -5], [-1, -2], [0, 1]].map(|pair| pair.map(Some));
    // The sum of these four wraps to zero.
    let wrapping = [[Some(1 << 62); 2]; 2];
    for (spacing, more) in iproduct!([2, 9000, 1 << 40], [&[][..], &[[None; 2]; 2], &wrapping]) {
        let values = groups.iter().chain(more).flatten().collect::<Int64Array>();
        let keys = (0..values.len() as i64).map(|row| spacing * (row / 2).min(5));
        let keys = Arc::new(Int64Array::from_iter_values(keys)) as ArrayRef;
        let batch = batch([("key", keys), ("value", Arc::new(values))]);
        let sum: [Call; 1] = [(Aggregate::Sum, "value")];
        check(&job(), Storage::TEXT, &batch, &["key"], &sum);
        check(&job(), Storage::TEXT, &batch.slice(4, 2), &[], &sum);
    }
}

#[test]
fn a_sum_carries_once_a_work_groups_share_outgrows_a_word() {
    let job = job();
    // Eight groups on each unit, of which each takes one turn of rows, and the first a second.
    let rows = job.device().info().compute_units * 8 * if is_simulated() { 256 } else { 1024 } + 5;
    let sum: [Call; 1] = [(Aggregate::Sum, "value")];
    for (bits, first) in iproduct!(20..=25, [0, -1]) {
        let values = [first].into_iter().chain(vec![(1 << bits) - 1; rows - 1]);
        let batch = batch([("value", Arc::new(Int64Array::from_iter_values(values)) as ArrayRef)]);
        check(&job, Storage::TEXT, &batch, &[], &sum);
    }
}

#[test]
fn a_sum_counts_each_row_of_several_launches_once() {
    let job = job();
    // One launch takes 2^20 rows for each unit, and so a work-group 2^17: the larger value fills a word.
    let rows = (job.device().info().compute_units << 20) + 5;
    for value in [(1 << 15) - 1, 1 << 15] {
        let values =
            UInt16Array::from_iter_values((1..=rows).map(|row| value * u16::from(row < rows)));
        let scan = Storage::TEXT.scan(&job, &batch([("value", Arc::new(values) as ArrayRef)]));
        let mut grouping = Grouping::new();
        let sum = grouping.aggregate(Aggregate::Sum(scan.column("value").unwrap())).unwrap();
        let found = scan.aggregate(grouping).unwrap().collect(&job, &[sum]).unwrap();
        assert_eq!(sorted_lines(found.columns()), [(usize::from(value) * (rows - 1)).to_string()]);
    }
}

#[test]
fn any_type_is_a_key_and_has_extremes() {
    for_any((small_samples(), select(all_types())), |(sample, data_type)| {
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
        for calls in [&CALLS[..], &STATISTICS] {
            check(&job(), Storage::CODED.in_chunks(3), &batch, &["key"], calls);
        }
    });
}

#[test]
fn empty_slots_of_chunks_become_no_groups() {
    let rows = keyed(Sample { rows: 360, seed: 0 }, &DataType::Int64, Spread::Dense(1));
    // Few slots in every chunk, and too many in one to keep the empty ones.
    let keys: [fn(i64) -> i64; 2] =
        [|row| row * 7 % 11 * 3, |row| if row == 200 { 9000 } else { row * 7 % 11 * 3 }];
    for (key, chunks) in iproduct!(keys, [3, 36]) {
        let keys = Arc::new(Int64Array::from_iter_values((0..360).map(key))) as ArrayRef;
        let others = ["small", "text"].map(|name| (name, rows[name].clone()));
        let batch = batch(others.into_iter().chain([("key", keys)]));
        let calls: [Call; 2] = [(Aggregate::Sum, "small"), (Aggregate::Min, "text")];
        check(&job(), Storage::CODED.in_chunks(chunks), &batch, &["key"], &calls);
    }
}

#[test]
fn partial_groups_are_not_reported_as_rows() {
    let batch = keyed(Sample { rows: 300, seed: 0 }, &DataType::Int64, Spread::Sparse(40));
    let job = job();
    let groups = check(&job, Storage::TEXT.in_chunks(3), &batch, &["key"], &CALLS[..2]);
    let scan = &groups.explain(&[], Some(&job.report()))[0];
    assert!(scan.contains("rows_in=300") && !scan.contains("rows_out"), "{scan}");
}

#[test]
fn chunks_in_the_order_of_a_key_share_only_the_groups_on_their_borders() {
    let rows = keyed(Sample { rows: 300, seed: 0 }, &DataType::Int64, Spread::Dense(1));
    // One group, no shared one, some, one that spans a whole chunk, hashed ones, and an order that breaks.
    let keys: [fn(i64) -> i64; 6] = [
        |_| 1,
        |row| row / 5,
        |row| row / 7,
        |row| row / 160,
        |row| (row / 7) << 40,
        |row| row % 240 / 7,
    ];
    for key in keys {
        let keys = Arc::new(Int64Array::from_iter_values((0..300).map(key))) as ArrayRef;
        let others = ["small", "large"].map(|name| (name, rows[name].clone()));
        let batch = batch(others.into_iter().chain([("key", keys)]));
        for keys in [&["key"][..], &["small", "key"]] {
            check(&job(), Storage::CODED.in_chunks(4), &batch, keys, &CALLS[..3]);
        }
    }
}

#[test]
fn medians_and_percentiles_are_exact() {
    let calls: [Call; 3] = [
        (Aggregate::Median, "small"),
        (Aggregate::Median, "float"),
        (|value| Aggregate::Percentile(value, 0.25), "float"),
    ];
    let empty = keyed(Sample { rows: 0, seed: 0 }, &DataType::Int64, Spread::Dense(1));
    check(&job(), Storage::TEXT, &empty, &[], &calls[..1]);
    for_any(samples(100..130), |sample| {
        let batch = keyed(sample, &DataType::Int64, Spread::Dense(40));
        check(&job(), Storage::TEXT, &batch, &["key"], &calls);
        check(&job(), Storage::TEXT, &batch, &[], &calls[..1]);
    });
}

#[test]
fn a_distinct_value_counts_once_in_each_group() {
    let calls: [Call; 2] = [(Aggregate::Sum, "small"), (Aggregate::Count, "text")];
    for_any(small_samples(), |sample| {
        let (job, batch) = (job(), keyed(sample, &DataType::Int64, Spread::Dense(5)));
        let (rows, mut grouping) = (Storage::TEXT.scan(&job, &batch), Grouping::new());
        let mut outputs = vec![grouping.key(&rows.column("key").unwrap()).unwrap()];
        let aggregates = calls.map(|(function, name)| function(rows.column(name).unwrap()));
        outputs.extend(aggregates.clone().map(|own| grouping.aggregate_distinct(own).unwrap()));
        let found =
            in_order(&rows.aggregate(grouping).unwrap().collect(&job, &outputs).unwrap(), 1);

        for (found, aggregate, (_, name)) in itertools::izip!(&found[1..], &aggregates, calls) {
            let values = identities(&[batch[name].clone()]);
            let distinct =
                |rows: Vec<usize>| rows.into_iter().unique_by(|&row| &values[row]).collect();
            let groups = Vec::from_iter(grouped(&batch, &["key"]).0.into_iter().map(distinct));
            assert_aggregate(found, aggregate, &batch[name], &groups);
        }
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
