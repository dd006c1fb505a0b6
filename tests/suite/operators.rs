//! The device operators on Arrow arrays, without DataFusion, against Arrow's kernels or plain Rust.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray, record_batch};
use arrow::compute::kernels::cmp::gt;
use arrow::compute::{cast, filter_record_batch, take_record_batch};
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use lanesql_gpu_ops::{
    Aggregate, Comparison, Device, Encoder, Error, Grouping, Job, Join, JoinKind, Pipeline,
    SortKey, Table,
};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::results::lines;

/// Around a word of a bitmap, a work-group, and the tiles of the sort and of the prefix sum.
const SIZES: [usize; 15] =
    [0, 1, 31, 32, 33, 64, 255, 256, 257, 2048, 2049, 4095, 4096, 4097, 100_003];

fn job() -> Job {
    Job::new(&Device::best().expect("the tests need an OpenCL device"))
}

/// `id` numbers the rows. `key` has NULLs, and `distinct` other values that are `spacing` apart.
fn keyed_rows(rows: usize, distinct: i64, spacing: i64) -> RecordBatch {
    let mut random = StdRng::seed_from_u64(rows as u64);
    let mut key = || {
        random.random_bool(0.9).then(|| (random.random_range(0..distinct) - distinct / 2) * spacing)
    };
    let keys: Int64Array = (0..rows + 3).map(|_| key()).collect();
    let columns: [(_, ArrayRef, _); 2] = [
        ("id", Arc::new(Int64Array::from_iter_values(0..rows as i64)), true),
        ("key", Arc::new(keys.slice(3, rows)), true),
    ];
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

fn keys(batch: &RecordBatch) -> Vec<Option<i64>> {
    batch["key"].as_primitive::<Int64Type>().iter().collect()
}

fn scan(job: &Job, batch: &RecordBatch) -> Pipeline {
    Pipeline::scan(Table::upload(job, batch).unwrap()).unwrap()
}

fn collect(job: &Job, rows: &Pipeline) -> RecordBatch {
    rows.collect(job, rows.columns()).unwrap()
}

fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}

fn shown(value: Option<impl ToString>) -> String {
    value.map_or("NULL".to_owned(), |value| value.to_string())
}

#[test]
fn every_type_comes_back_as_it_went() {
    use DataType::*;
    let (job, batch) = (job(), keyed_rows(1000, 200, 1));
    let small = cast(&batch["key"], &Int32).unwrap();
    let types = [
        Boolean,
        Int8,
        Int16,
        Int32,
        Int64,
        UInt8,
        UInt16,
        UInt32,
        UInt64,
        Float32,
        Float64,
        Decimal32(9, 2),
        Decimal64(18, 10),
        Decimal128(38, 30),
        Date32,
        Timestamp(TimeUnit::Nanosecond, Some("+01:00".into())),
        Utf8,
        LargeUtf8,
        Utf8View,
    ];
    for data_type in types {
        let array = cast(&small, &data_type).unwrap();
        let parts = [array.slice(0, 13), array.slice(13, 0), array.slice(13, 987)];
        let encoder = Encoder::new(&data_type).unwrap();
        for mut encoder in [encoder.clone(), encoder.without_dictionary()] {
            assert_eq!(&encoder.encode(&job, &parts).unwrap().to_arrow(&job).unwrap(), &array);
        }
    }
}

#[test]
fn columns_are_stored_narrow() {
    let job = job();
    let encoding = |array: ArrayRef| {
        Encoder::new(array.data_type()).unwrap().encode(&job, &[array]).unwrap().encoding()
    };
    let from = |low: i64, span: i64| Arc::new(Int64Array::from(vec![low, low + span]));
    assert_eq!(encoding(from(i64::MIN, 255)), "1-byte offsets");
    assert_eq!(encoding(from(-7, 256)), "2-byte offsets");
    assert_eq!(encoding(from(1 << 40, u32::MAX.into())), "4-byte offsets");
    assert_eq!(encoding(from(0, 1 << 32)), "8-byte offsets");
    assert_eq!(
        encoding(Arc::new(StringArray::from(vec![Some("é"), None, Some(""), Some("é")]))),
        "dictionary of 2"
    );
}

#[test]
fn selection_keeps_the_order() {
    let job = job();
    for size in SIZES {
        let batch = keyed_rows(size, 200, 1);
        let rows = scan(&job, &batch);
        let positive =
            rows.column("key").unwrap().compare(Comparison::Greater, &0_i64.into()).unwrap();
        let expected =
            filter_record_batch(&batch, &gt(&batch["key"], &Int64Array::new_scalar(0)).unwrap());
        assert_eq!(
            collect(&job, &rows.filter(&positive).unwrap()),
            expected.unwrap(),
            "{size} rows"
        );
    }
}

#[test]
fn sort_and_top_k_are_stable() {
    let job = job();
    for (size, (distinct, spacing)) in
        SIZES.into_iter().flat_map(|size| [(size, (3, 1)), (size, (1 << 20, 1 << 40))])
    {
        let batch = keyed_rows(size, distinct, spacing);
        let (keys, mut order) = (keys(&batch), Vec::from_iter(0..size as i64));
        order.sort_by_key(|&row| (keys[row as usize].is_none(), keys[row as usize]));
        let expected = take_record_batch(&batch, &Int64Array::from(order)).unwrap();

        let rows = scan(&job, &batch);
        let by_key = vec![SortKey::ascending(&rows.column("key").unwrap())];
        assert_eq!(
            collect(&job, &rows.clone().sort(by_key.clone()).unwrap()),
            expected,
            "{size} rows"
        );
        for k in [0, 1, 1000] {
            let top = collect(&job, &rows.clone().top_k(by_key.clone(), k).unwrap());
            assert_eq!(top, expected.slice(0, k.min(size)), "{k} of {size} rows");
        }
    }
}

#[test]
fn every_aggregation_strategy_agrees_with_a_map() {
    for (distinct, spacing, strategy) in
        [(5, 1, "local"), (50_000, 1, "direct"), (5000, 1 << 40, "hash")]
    {
        let (job, batch) = (job(), keyed_rows(300_000, distinct, spacing));
        let mut groups = BTreeMap::<_, (i64, i64, i64)>::new();
        for (id, key) in (0..).zip(keys(&batch)) {
            let (count, sum, _) = groups.get(&key).copied().unwrap_or_default();
            groups.insert(key, (count + 1, sum + id, id));
        }
        let expected = groups
            .into_iter()
            .map(|(key, (count, sum, max))| format!("{}|{count}|{sum}|{max}", shown(key)));

        let rows = scan(&job, &batch);
        let (id, mut grouping) = (rows.column("id").unwrap(), Grouping::new());
        let mut outputs = vec![grouping.key(&rows.column("key").unwrap()).unwrap()];
        for aggregate in [Aggregate::CountRows, Aggregate::Sum(id.clone()), Aggregate::Max(id)] {
            outputs.push(grouping.aggregate(aggregate).unwrap());
        }
        let groups = rows.aggregate(grouping).unwrap();
        assert_eq!(
            sorted(lines(&[groups.collect(&job, &outputs).unwrap()])),
            sorted(expected.collect())
        );
        assert!(
            groups.explain(&outputs, Some(&job.report()))[0]
                .contains(&format!("strategy={strategy}"))
        );
    }
}

#[test]
fn every_kind_of_join_agrees_with_nested_loops() {
    let job = job();
    for (spacing, kind, build_left) in [1, 1 << 40]
        .into_iter()
        .flat_map(|spacing| {
            [JoinKind::Inner, JoinKind::Left, JoinKind::Semi, JoinKind::Anti]
                .map(|kind| (spacing, kind))
        })
        .flat_map(|(spacing, kind)| [(spacing, kind.clone(), false), (spacing, kind, true)])
    {
        let (left, right) = (keyed_rows(3000, 900, spacing), keyed_rows(700, 600, spacing));
        let (mut expected, right_keys) = (Vec::new(), keys(&right));
        for (id, key) in keys(&left).into_iter().enumerate() {
            let matches: Vec<_> = (0..right_keys.len())
                .filter(|&other| key.is_some() && right_keys[other] == key)
                .collect();
            match kind {
                JoinKind::Semi | JoinKind::Anti => expected.extend(
                    (matches.is_empty() == (kind == JoinKind::Anti)).then(|| id.to_string()),
                ),
                JoinKind::Left if matches.is_empty() => expected.push(format!("{id}|NULL")),
                _ => expected.extend(matches.iter().map(|other| format!("{id}|{other}"))),
            }
        }

        let (left, right) = (scan(&job, &left), scan(&job, &right));
        let mut ids = vec![left.column("id").unwrap()];
        ids.extend(
            matches!(kind, JoinKind::Inner | JoinKind::Left).then(|| right.column("id").unwrap()),
        );
        let join =
            Join::new(kind.clone()).on(&left.column("key").unwrap(), &right.column("key").unwrap());
        let joined =
            left.join(right, if build_left { join.building_left() } else { join }).unwrap();
        let found = sorted(lines(&[joined.collect(&job, &ids).unwrap()]));
        assert_eq!(
            found,
            sorted(expected),
            "{kind:?}, {spacing} apart, building left: {build_left}"
        );
    }
}

#[test]
fn misuse_is_an_error() {
    let (job, batch) = (job(), record_batch!(("n", Int32, [1]), ("s", Utf8, ["a"])).unwrap());
    let (rows, other) = (scan(&job, &batch), scan(&job, &batch));
    let (n, s) = (rows.column("n").unwrap(), rows.column("s").unwrap());
    assert_eq!(rows.column("x").unwrap_err().to_string(), "no column is named x");
    assert!(matches!(n.compare(Comparison::Equal, &s), Err(Error::Invalid(_))));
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
    let batch = keyed_rows(100_000, 10, 1);
    let limited = Job::new(&job().device().clone().with_memory_limit(1000));
    assert!(matches!(Table::upload(&limited, &batch), Err(Error::OutOfMemory(_))));
    let cancelled = job();
    cancelled.cancel();
    assert!(matches!(Table::upload(&cancelled, &batch), Err(Error::Cancelled)));
}

#[test]
fn a_sort_through_host_memory_is_stable_too() {
    let (job, batch) = (job().with_working_memory(1 << 20), keyed_rows(50_000, 3, 1));
    let rows = scan(&job, &batch);
    let by_key = vec![SortKey::ascending(&rows.column("key").unwrap())];
    let sorted = rows.sort(by_key).unwrap();
    assert_eq!(collect(&job, &sorted), collect(&self::job(), &sorted));
    assert!(job.report().spilled_bytes > 0);
}

#[test]
fn a_join_that_multiplies_rows_gives_them_in_pieces() {
    let (job, batch) = (job().with_working_memory(1 << 22), keyed_rows(1000, 3, 1));
    let pairs = scan(&job, &batch).join(scan(&job, &batch), Join::new(JoinKind::Inner)).unwrap();
    let sizes: Vec<_> =
        pairs.chunks(&job, pairs.columns()).unwrap().map(|chunk| chunk.unwrap().rows()).collect();
    assert_eq!(sizes.iter().sum::<usize>(), 1_000_000);
    assert!(sizes.iter().all(|&rows| rows <= job.rows_per_piece()), "{sizes:?}");
}

#[test]
fn a_value_that_the_encoders_sample_misses_still_fits() {
    let job = job();
    let array: ArrayRef = Arc::new(Int64Array::from_iter_values(
        (0..10_000).map(|row| if row == 1 { i64::MIN } else { row % 5 }),
    ));
    let column = Encoder::new(array.data_type())
        .unwrap()
        .encode(&job, std::slice::from_ref(&array))
        .unwrap();
    assert_eq!(&column.to_arrow(&job).unwrap(), &array);
}
