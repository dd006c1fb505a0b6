//! What a pipeline's fingerprint depends on.

use std::collections::HashSet;

use arrow::array::record_batch;
use arrow::datatypes::DataType;
use lanesql_gpu_ops::{Arithmetic, Comparison, Expr, Join, JoinKind, SortKey};

use crate::device::{columns, job, scan};
use crate::watched::{Rows, Watched};

#[test]
fn constants_do_not_count() {
    let batch = record_batch!(("n", Int64, [1]), ("s", Utf8, ["a"])).unwrap();
    let fingerprint = |factor: i64, pattern: &str, limit: usize| {
        let rows = scan(&job(), &batch);
        let [n, s] = columns(&rows, ["n", "s"]);
        // The product's column is named after it, constant and all.
        let v = n.arithmetic(Arithmetic::Multiply, &factor.into()).unwrap();
        let pipeline = rows.filter(&s.like(pattern).unwrap()).unwrap();
        let Rows { pipeline, k, v } = Rows { pipeline, k: n, v }.summed();
        pipeline.top_k(vec![SortKey::descending(&v)], limit).unwrap().fingerprint(&[k, v])
    };
    assert_eq!(fingerprint(2, "a%", 10), fingerprint(700, "%b_", 3));
}

#[test]
fn structure_and_inputs_count() {
    let input = Watched::new(&job(), 10, 10);
    let (rows, other) = (input.scan(), input.scan());
    let Rows { pipeline, k, v } = rows.clone();
    let filter = |comparison, right: &Expr| {
        pipeline.clone().filter(&k.compare(comparison, right).unwrap()).unwrap()
    };
    let join = |kind| rows.clone().joined_by(Join::new(kind).on(&k, &other.k), &other).pipeline;
    let pipelines = [
        pipeline.clone(),
        filter(Comparison::Less, &v),
        filter(Comparison::Less, &k),
        filter(Comparison::Less, &1_i64.into()),
        filter(Comparison::Greater, &v),
        join(JoinKind::Inner),
        join(JoinKind::Semi),
        pipeline.clone().sort(vec![SortKey::ascending(&k)]).unwrap(),
        pipeline.clone().sort(vec![SortKey::descending(&k)]).unwrap(),
        pipeline.clone().top_k(vec![SortKey::descending(&k)], 1).unwrap(),
        rows.clone().summed().pipeline,
        scan(&job(), &record_batch!(("k", Int64, [1]), ("v", Int64, [1])).unwrap()),
        scan(&job(), &record_batch!(("k", Int64, [1]), ("w", Int64, [1])).unwrap()),
        scan(&job(), &record_batch!(("k", Int64, [1]), ("w", Int32, [1])).unwrap()),
    ];
    let mut seen = HashSet::from([pipeline.fingerprint(&[k]), pipeline.fingerprint(&[v])]);
    seen.extend(pipelines.iter().map(|pipeline| pipeline.fingerprint(&[])));
    assert_eq!(seen.len(), pipelines.len() + 2);
}

#[test]
fn a_shared_value_is_walked_once() {
    let rows = Watched::new(&job(), 10, 10).scan();
    // As a tree, this has 2^100 leaves.
    let doubled = |times| {
        let start = rows.v.cast(&DataType::Float64).unwrap();
        (0..times).fold(start, |sum, _| sum.arithmetic(Arithmetic::Add, &sum).unwrap())
    };
    let fingerprint = |times| rows.pipeline.fingerprint(&[doubled(times)]);
    assert_eq!(fingerprint(100), fingerprint(100));
    assert_ne!(fingerprint(100), fingerprint(99));
}
