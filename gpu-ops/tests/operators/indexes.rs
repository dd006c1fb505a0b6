//! The shortcuts that join tables take, and the rows that they stop elsewhere.

use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal128Array, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use itertools::{Itertools, iproduct};
use lanesql_gpu_ops::{Aggregate, Comparison, Expr, Grouping, Job, Join, JoinKind, Pipeline};

use crate::arrays::{batch, integers};
use crate::device::{Storage, assert_strategy, columns, job, scan, sorted_lines};

type Value = fn(i64) -> Option<i64>;

/// Too far apart for a perfect hash beside any other key.
const WIDE: i64 = 1 << 40;

/// Columns that are functions of the row's number.
fn table(rows: i64, columns: &[(&str, Value)]) -> RecordBatch {
    let array = |value| Arc::new((0..rows).map(value).collect::<Int64Array>()) as ArrayRef;
    batch(columns.iter().map(|&(name, value)| (name, array(value))))
}

fn sorted_rows(job: &Job, rows: &Pipeline, outputs: &[Expr]) -> Vec<Vec<Option<i64>>> {
    let found = rows.collect(job, outputs).unwrap();
    let columns = Vec::from_iter(found.columns().iter().map(integers));
    let row = |row| columns.iter().map(|column: &Vec<_>| column[row]).collect();
    (0..found.num_rows()).map(row).sorted().collect()
}

/// The rows with a `key` below `bound`.
fn below(rows: Pipeline, bound: i64) -> Pipeline {
    let condition = rows.column("key").unwrap().compare(Comparison::Less, &bound.into());
    rows.filter(&condition.unwrap()).unwrap()
}

fn runtime_filters(job: &Job, rows: &Pipeline) -> usize {
    rows.explain(&[], Some(&job.report())).concat().matches("runtime_filters=1").count()
}

#[test]
fn a_join_that_reads_nothing_needs_only_bits_unless_a_key_repeats() {
    let keys: [(Value, _); 3] =
        [(|row| Some(3 * row), "bitmap"), (Some, "bitmap"), (|row| Some(3 * (row % 70)), "direct")];
    for (key, strategy) in keys {
        let job = job();
        let left = scan(&job, &table(300, &[("key", |row| Some(row - 9))]));
        let right = scan(&job, &table(80, &[("key", key)]));
        let [[ours], [theirs]] = [&left, &right].map(|side| columns(side, ["key"]));
        let joined = left.join(right, Join::new(JoinKind::Inner).on(&ours, &theirs)).unwrap();
        let expected = (0..80).map(|row| vec![key(row)]).sorted().collect_vec();
        assert_eq!(sorted_rows(&job, &joined, &[ours]), expected);
        assert_strategy(&job, &joined, strategy);
    }
}

#[test]
fn one_of_several_keys_finds_the_row_if_it_is_unique() {
    let cases: [(Value, Value, _); 4] = [
        (|row| Some(9000 * row), |row| Some(row % 3 * 100), "hash"),
        (|row| Some(500 * row), |row| Some(row % 3 * 100), "inline"),
        (|row| Some(5 * row), |row| (row % 7 > 0).then_some(row % 3 * WIDE), "direct"),
        (|row| Some(5 * (row / 2)), |row| Some(row % 3 * WIDE), "hash"),
    ];
    for ((first, second, strategy), nulls_match) in iproduct!(cases, [false, true]) {
        let job = job();
        let right = table(100, &[("first", first), ("second", second), ("value", Some)]);
        // The first key of one row, and the second of that or of another.
        let pairs = iproduct!(-3..110, 0..3).map(|(row, shift)| (first(row), second(row + shift)));
        let (firsts, seconds): (Vec<_>, Vec<_>) = pairs.clone().unzip();
        let left = [("first", firsts), ("second", seconds)];
        let left = batch(left.map(|(name, keys)| (name, Arc::new(Int64Array::from(keys)) as _)));
        let (left, right) = (scan(&job, &left), scan(&job, &right));
        let [a, b] = columns(&left, ["first", "second"]);
        let [c, d, value] = columns(&right, ["first", "second", "value"]);
        let join = Join::new(JoinKind::Left).on(&a, &c).on(&b, &d);
        let joined = left.join(right, if nulls_match { join.with_matching_nulls() } else { join });
        let joined = joined.unwrap();

        let expected = pairs.map(|(a, b)| {
            let matches = |&row: &i64| (first(row), second(row)) == (a, b);
            vec![a, b, (0..100).find(matches).filter(|_| b.is_some() || nulls_match)]
        });
        assert_eq!(sorted_rows(&job, &joined, &[a, b, value]), expected.sorted().collect_vec());
        assert_strategy(&job, &joined, strategy);
    }
}

#[test]
fn a_hashed_number_finds_its_value_whether_or_not_the_entry_holds_it() {
    let keys = |keys: Vec<i128>| Arc::new(Decimal128Array::from(keys)) as ArrayRef;
    let key = |row: i128| (row - 20) * i128::from(WIDE);
    // Misses among the keys, and misses that have a key's low 64 bits.
    let probes = (0..50).flat_map(|row| [key(row), key(row) + 1, key(row) + (1 << 64)]);
    let left = batch([("key", keys(probes.collect()))]);
    let types = [DataType::Int8, DataType::Float32, DataType::Utf8, DataType::Float64];
    for (data_type, copies) in iproduct!(types, [1, 2]) {
        let values = cast(&Int64Array::from_iter_values(0..50 * copies), &data_type).unwrap();
        let built = keys((0..50 * copies).map(|row| key((row % 50).into())).collect());
        let (job, right) = (job(), batch([("key", built), ("value", values.clone())]));
        let (left, right) = (scan(&job, &left), Storage::CODED.scan(&job, &right));
        let ([id, ours], [theirs, value]) =
            (columns(&left, ["id", "key"]), columns(&right, ["key", "value"]));
        let joined = left.join(right, Join::new(JoinKind::Inner).on(&ours, &theirs)).unwrap();
        let found = joined.collect(&job, &[id, value]).unwrap();

        let ids = Int64Array::from_iter_values((0..50 * copies).map(|row| (row % 50 * 3) << 32));
        assert_eq!(sorted_lines(found.columns()), sorted_lines(&[Arc::new(ids), values]));
        assert_strategy(&job, &joined, "keyed hash");
    }
}

#[test]
fn a_hashed_number_and_its_value_may_have_every_bit_set() {
    let job = job();
    let extreme: Value = |row| Some([i64::MAX, i64::MIN, 7, 8][row as usize]);
    let value: Value = |row| Some([u32::MAX.into(), 0, 1][row as usize]);
    let left = scan(&job, &table(4, &[("key", extreme)]));
    let right = scan(&job, &table(3, &[("key", extreme), ("value", value)]));
    let ([ours], [theirs, value]) = (columns(&left, ["key"]), columns(&right, ["key", "value"]));
    let is_wanted = value.compare(Comparison::NotEqual, &1_i64.into()).unwrap();
    let join = Join::new(JoinKind::Left).on(&ours, &theirs).with_filter(&is_wanted);
    let joined = left.join(right, join).unwrap();
    let expected = [(i64::MIN, Some(0)), (7, None), (8, None), (i64::MAX, Some(u32::MAX.into()))];
    let expected = expected.map(|(key, value)| vec![Some(key), value]);
    assert_eq!(sorted_rows(&job, &joined, &[ours, value]), expected);
    assert_strategy(&job, &joined, "keyed hash");
}

#[test]
fn a_selective_table_filters_the_rows_of_an_aggregate_that_it_meets() {
    use JoinKind::*;
    let total = |key: i64| (0..300).filter(|row| row % 50 == key).sum::<i64>();
    // The groups stream past the table, or mark its rows.
    let cases = [(Inner, false, 1), (Left, false, 0), (Left, true, 1), (Full, true, 0)];
    for (kind, marks, expected_runtime_filters) in cases {
        let job = job();
        let few = below(scan(&job, &table(50, &[("key", Some)])), 4);
        let many = scan(&job, &table(300, &[("key", |row| Some(row % 50)), ("value", Some)]));
        let ([wanted], [key, value]) = (columns(&few, ["key"]), columns(&many, ["key", "value"]));
        let mut grouping = Grouping::new();
        let (key, sum) = (grouping.key(&key).unwrap(), grouping.aggregate(Aggregate::Sum(value)));
        let (groups, join) = (many.aggregate(grouping).unwrap(), Join::new(kind.clone()));
        let joined = if marks {
            few.join(groups, join.on(&wanted, &key).building_left()).unwrap()
        } else {
            groups.join(few, join.on(&key, &wanted)).unwrap()
        };
        let keys = if expected_runtime_filters == 1 { 0..4 } else { 0..50 };
        let expected = keys.map(|key| vec![Some(key), Some(total(key))]).collect_vec();
        assert_eq!(sorted_rows(&job, &joined, &[key, sum.unwrap()]), expected, "{kind:?}");
        assert_eq!(runtime_filters(&job, &joined), expected_runtime_filters, "{kind:?}");
    }
}

#[test]
fn a_selective_table_filters_a_later_one_with_the_same_key() {
    for (kind, expected_runtime_filters) in [(JoinKind::Inner, 1), (JoinKind::Anti, 0)] {
        let job = job();
        let rows = || scan(&job, &table(60, &[("key", Some), ("value", |row| Some(7 * row))]));
        let (facts, few, all) = (rows(), below(rows(), 5), rows());
        let [[key, _], [first, _], [second, value]] =
            [&facts, &few, &all].map(|rows| columns(rows, ["key", "value"]));
        let joined = facts.join(few, Join::new(kind.clone()).on(&key, &first)).unwrap();
        let joined = joined.join(all, Join::new(JoinKind::Inner).on(&key, &second)).unwrap();
        let keys = if kind == JoinKind::Inner { 0..5 } else { 5..60 };
        let expected = keys.map(|key| vec![Some(key), Some(7 * key)]).collect_vec();
        assert_eq!(sorted_rows(&job, &joined, &[key, value]), expected);
        assert_eq!(runtime_filters(&job, &joined), expected_runtime_filters);
    }
}

#[test]
fn many_tables_with_wide_ranges_stay_within_the_memory_of_a_job() {
    let job = job().with_working_memory(2 << 20);
    let far_apart = || scan(&job, &table(2, &[("key", |row| Some(row * 2_000_000))]));
    let mut joined = far_apart();
    let [key] = columns(&joined, ["key"]);
    for _ in 0..9 {
        let right = far_apart();
        let join = Join::new(JoinKind::Inner).on(&key, &right.column("key").unwrap());
        joined = joined.join(right, join).unwrap();
    }
    assert_eq!(sorted_rows(&job, &joined, &[key]), [[Some(0)], [Some(2_000_000)]]);
    // Each bitmap takes an eighth of the memory, and tables may have half.
    let explained = joined.explain(&[], Some(&job.report())).concat();
    assert_eq!(explained.matches("strategy=bitmap").count(), 3);
}
