//! When kernels are interpreted and when compiled, and the interpreter's own limits.

use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch, record_batch};
use arrow::datatypes::Int64Type;
use itertools::Itertools;
use lanesql_gpu_ops::{
    Aggregate, Arithmetic, Backend, Case, Comparison, Expr, Grouping, Job, Join, JoinKind, SortKey,
};

use crate::device::{collect, columns, is_simulated, job, job_on, scan, sorted_lines};
use crate::watched::Stalled;

fn numbers(rows: i64, value: impl Fn(i64) -> Option<i64>) -> RecordBatch {
    RecordBatch::try_from_iter([("n", Arc::new(Int64Array::from_iter((0..rows).map(value))) as _)])
        .unwrap()
}

fn plus(a: &Expr, b: &Expr) -> Expr {
    a.arithmetic(Arithmetic::Add, b).unwrap()
}

fn values(job: &Job, batch: &RecordBatch, expr: impl Fn(&Expr) -> Expr) -> Vec<Option<i64>> {
    let rows = scan(job, batch);
    let result = rows.collect(job, &[expr(&rows.columns()[0])]).unwrap();
    result.column(0).as_primitive::<Int64Type>().iter().collect()
}

#[test]
fn a_kernel_is_compiled_once_a_second_job_has_used_it() {
    let (device, compiler) = (job().device().reopened(0), Arc::new(Stalled::default()));
    // Gives how many kernels were interpreted and compiled, and the compiler's work.
    let run = |addend: i64| {
        let job = job_on(&device).with_backend(Backend::Auto).with_compiler(compiler.clone());
        for _ in 0..2 {
            let sums = values(&job, &numbers(2, Some), |n| plus(n, &addend.into()));
            assert_eq!(sums, [Some(addend), Some(addend + 1)]);
        }
        let (report, work) = (job.report(), std::mem::take(&mut *compiler.0.lock().unwrap()));
        ((report.interpreted_kernels, report.compiled_kernels, work.len()), work)
    };
    assert_eq!(run(1).0, (2, 0, 0));
    // A request that is dropped is made again, and one that is waiting is not.
    assert_eq!(run(2).0, (2, 0, 1));
    let (counts, work) = run(3);
    assert_eq!((counts, run(4).0), ((2, 0, 1), (2, 0, 0)));
    work.into_iter().for_each(|compile| compile());
    assert_eq!(run(5).0, (0, 2, 0));
}

#[test]
fn the_fixed_programs_are_all_that_a_new_pipeline_needs() {
    let empty = tempfile::tempdir().unwrap();
    assert!(!job().device().reopened(0).with_cache_folder(empty.path()).has_fixed_programs());
    let device = job().device().reopened(0);
    job_on(&device).prepare_fixed_programs().unwrap();
    assert!(device.has_fixed_programs());

    // Any other program would have to be compiled into this folder.
    let job = job_on(&device.with_cache_folder(empty.path()));
    let cities = record_batch!(("id", Int64, [1, 2]), ("city", Utf8, ["Oslo", "Lima"])).unwrap();
    let cities = crate::device::Storage::TEXT.scan(&job, &cities);
    let sales = scan(&job, &numbers(5000, |row| Some(row % 3)));
    let ([id, city], [n]) = (columns(&cities, ["id", "city"]), columns(&sales, ["n"]));
    let mut groups = Grouping::new();
    let city = groups.key(&city.recase(Case::Upper).unwrap()).unwrap();
    let total = groups.aggregate(Aggregate::Sum(n.clone())).unwrap();
    let joined = sales.join(cities, Join::new(JoinKind::Inner).on(&n, &id)).unwrap();
    let sorted = joined.aggregate(groups).unwrap().sort(vec![SortKey::ascending(&city)]).unwrap();
    let result = sorted.collect(&job, &[city, total]).unwrap();
    assert_eq!(sorted_lines(result.columns()), ["LIMA|3332", "OSLO|1667"]);
    assert_eq!((job.report().programs_compiled, job.report().compiled_kernels), (0, 0));
}

#[test]
fn rows_that_are_carried_together_each_take_their_own_path() {
    // Enough for every work-item to carry all that it can, and for the last ones to carry fewer.
    let group_size = if is_simulated() { 64 } else { 256 };
    let rows = (job().device().info().compute_units * group_size * 33 + 77) as i64;
    let (job, key) = (job(), |row: i64| (row % 11 != 0).then_some(row % 7));
    // Key k has k matches.
    let keys = Vec::from_iter((0..6).flat_map(|key| (0..key).map(move |_| key)));
    let built = scan(&job, &numbers(keys.len() as i64, |row| Some(keys[row as usize])));
    let probing = scan(&job, &numbers(rows, key));
    let join = Join::new(JoinKind::Left).on(&probing.columns()[0], &built.columns()[0]);
    let joined = collect(&job, &probing.join(built, join).unwrap());

    let matches = |key: Option<i64>| match key {
        Some(key @ 1..6) => vec![(Some(key), Some(key)); key as usize],
        _ => vec![(key, None)],
    };
    let [left, right] = [0, 1].map(|column| joined.column(column).as_primitive::<Int64Type>());
    assert!(left.iter().zip(right).eq((0..rows).map(key).flat_map(matches)));
}

#[test]
fn a_kernel_with_many_live_values_carries_fewer_rows_or_is_compiled() {
    let rows = if is_simulated() { 70 } else { 20_000 };
    for (count, interpreted) in [(20_i64, 1), (100, 1), (300, 0)] {
        // Each term is needed by both sums, and so lives from the first to the second.
        let twice = |n: &Expr| {
            let terms = Vec::from_iter((0..count).map(|term| plus(n, &term.into())));
            let sum =
                |terms: Vec<Expr>| terms.into_iter().tree_reduce(|a, b| plus(&a, &b)).unwrap();
            plus(&sum(terms.clone()), &sum(terms.into_iter().rev().collect()))
        };
        let job = job();
        let expected = (0..rows).map(|n| Some(2 * n * count + count * (count - 1)));
        assert!(values(&job, &numbers(rows, Some), twice).into_iter().eq(expected), "{count}");
        assert_eq!(job.report().interpreted_kernels, interpreted, "{count}");
    }
}

#[test]
fn deeply_nested_branches_are_interpreted() {
    let job = job();
    let choice = |n: &Expr| {
        (0..60_i64).fold(n.clone(), |otherwise, case| {
            let is_case = n.compare(Comparison::Equal, &case.into()).unwrap();
            is_case.if_else(&(-case).into(), &otherwise).unwrap()
        })
    };
    let expected = Vec::from_iter((0..100).map(|n| Some(if n < 60 { -n } else { n })));
    assert_eq!(values(&job, &numbers(100, Some), choice), expected);
    assert_eq!(job.report().compiled_kernels, 0);
}
