//! The operators that keep their rows' order: filter, limit, union, expand and running reductions.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringViewArray, UInt32Array};
use arrow::compute::kernels::cmp::gt;
use arrow::compute::{concat, filter_record_batch};
use arrow::datatypes::DataType;
use lanesql_gpu_ops::{Arithmetic, Comparison, Expr, Lambda, Pipeline, Reducer, Split, Union};
use proptest::option;
use rand::Rng;

use crate::arrays::{Spread, array, batch, integers, rows_of};
use crate::cases::{Sample, for_all_sizes, for_any, small_samples};
use crate::device::{Storage, collect, columns, job, scan};

#[test]
fn only_chunks_that_are_computed_are_cut_into_pieces() {
    let values = Arc::new(Int64Array::from_iter_values(0..1000)) as ArrayRef;
    let rows = scan(&job(), &batch([("value", values)]));
    let (job, [value]) = (job().with_working_memory(100_000), columns(&rows, ["value"]));
    let sizes = |output: Expr| -> Vec<_> {
        rows.chunks(&job, &[output]).unwrap().map(|chunk| chunk.unwrap().rows()).collect()
    };
    let computed = sizes(value.negate().unwrap());
    assert_eq!(computed.iter().sum::<usize>(), 1000);
    assert!(computed.iter().all(|&rows| rows <= job.rows_per_piece()), "{computed:?}");
    assert_eq!(sizes(value), [1000]);
}

#[test]
fn a_filter_keeps_the_order() {
    for_all_sizes(|sample| {
        let (job, mut random) = (job(), sample.random());
        let batch = batch([
            ("key", array(&mut random, &DataType::Int64, sample.rows, Spread::Dense(6))),
            ("text", array(&mut random, &DataType::Utf8, sample.rows, Spread::Sparse(50))),
        ]);
        let rows = Storage::TEXT.scan(&job, &batch);
        let positive = rows.columns()[1].compare(Comparison::Greater, &0_i64.into()).unwrap();
        let kept = gt(&batch["key"], &Int64Array::new_scalar(0)).unwrap();
        assert_eq!(
            collect(&job, &rows.filter(&positive).unwrap()),
            filter_record_batch(&batch, &kept).unwrap()
        );
    });
}

#[test]
fn a_limit_is_a_slice() {
    let check = |sample: Sample, skip: usize, fetch: Option<usize>| {
        let key = array(&mut sample.random(), &DataType::Int8, sample.rows, Spread::Dense(6));
        let (job, batch, start) = (job(), batch([("key", key)]), skip.min(sample.rows));
        let rows = Storage::CODED.in_chunks(3).scan(&job, &batch).limit(skip, fetch).unwrap();
        let count = fetch.unwrap_or(usize::MAX).min(sample.rows - start);
        assert_eq!(collect(&job, &rows), batch.slice(start, count));
    };
    for_all_sizes(|sample| check(sample, sample.rows / 4, Some(sample.rows / 2 + 1)));
    for_any((small_samples(), 0..500_usize, option::of(0..500_usize)), |(sample, skip, fetch)| {
        check(sample, skip, fetch)
    });
}

#[test]
fn a_union_is_a_concatenation() {
    for_all_sizes(|sample| {
        let (job, mut random) = (job(), sample.random());
        let parts = [sample.rows, 0, 40]
            .map(|rows| array(&mut random, &DataType::Utf8View, rows, Spread::Sparse(20)));
        let inputs = parts.iter().zip([Storage::TEXT, Storage::TEXT, Storage::CODED]);
        let inputs: Vec<_> = inputs
            .map(|(part, storage)| storage.scan(&job, &batch([("a", part.clone())])))
            .collect();
        let mut union = Union::new();
        union.value(&Vec::from_iter(inputs.iter().map(|rows| rows.columns()[1].clone()))).unwrap();
        let found = collect(&job, &Pipeline::union(inputs, union).unwrap());
        assert_eq!(found.column(0), &concat(&parts.each_ref().map(AsRef::as_ref)).unwrap());
    });
}

/// The ids of the rows that `list` expands to, and then the fields of its elements.
fn expanded(values: &ArrayRef, list: impl Fn(&Expr) -> Expr) -> (ArrayRef, Vec<ArrayRef>) {
    let (job, batch) = (job(), batch([("a", values.clone())]));
    let rows = Storage::TEXT.scan(&job, &batch);
    let [id, a] = columns(&rows, ["id", "a"]);
    let (list, mut outputs) = (list(&a), vec![id]);
    let element = list.new_element().unwrap();
    outputs.extend(element.fields().unwrap());
    let found = rows.expand(&element, &list).unwrap().collect(&job, &outputs).unwrap();
    (batch["id"].clone(), found.columns().to_vec())
}

#[test]
fn a_string_expands_to_the_pieces_that_rust_splits_it_into() {
    for_all_sizes(|sample| {
        let texts = array(&mut sample.random(), &DataType::Utf8, sample.rows, Spread::Sparse(50));
        for split in [Split::At('é'), Split::Whitespace, Split::Words] {
            let (mut rows, mut positions, mut pieces) = (Vec::new(), Vec::new(), Vec::new());
            for (row, text) in texts.as_string::<i32>().iter().enumerate() {
                let Some(text) = text else { continue };
                let own: Vec<_> = match split {
                    Split::At(separator) => text.split(separator).collect(),
                    Split::Whitespace => text.split_whitespace().collect(),
                    _ => text
                        .split(|c: char| !c.is_alphanumeric())
                        .filter(|w| !w.is_empty())
                        .collect(),
                };
                rows.extend(own.iter().map(|_| Some(row)));
                positions.extend(0..own.len() as u32);
                pieces.extend(own);
            }
            let (ids, found) = expanded(&texts, |text| text.split(split).unwrap());
            let expected: [ArrayRef; 3] = [
                rows_of(&ids, rows),
                Arc::new(UInt32Array::from(positions)),
                Arc::new(StringViewArray::from(pieces)),
            ];
            assert_eq!(found, expected, "{split:?}");
        }
    });
}

#[test]
fn a_count_expands_to_its_positions() {
    for_any(small_samples(), |sample| {
        let counts = array(&mut sample.random(), &DataType::UInt32, sample.rows, Spread::Dense(5));
        let elements = integers(&counts).into_iter().enumerate().flat_map(|(row, count)| {
            (0..count.unwrap_or(0) as u32).map(move |position| (Some(row), position))
        });
        let (rows, positions): (Vec<_>, Vec<_>) = elements.unzip();
        let (ids, found) = expanded(&counts, |count| count.positions().unwrap());
        assert_eq!(found, [rows_of(&ids, rows), Arc::new(UInt32Array::from(positions))]);
    });
}

/// Composes maps `x -> scale * x + shift`, which is associative and not commutative.
fn composition() -> Reducer {
    let parameters = ["a", "b", "c", "d"].map(|name| Expr::parameter(name, &DataType::Int64));
    let [a, b, c, d] = &parameters;
    let times_c = |factor: &Expr| factor.arithmetic(Arithmetic::Multiply, c).unwrap();
    let shift = times_c(b).arithmetic(Arithmetic::Add, d).unwrap();
    let body = Expr::record(&[times_c(a), shift]).unwrap();
    Reducer::new(Lambda::new(parameters.to_vec(), body).unwrap()).unwrap()
}

#[test]
fn a_running_reduction_restarts_where_the_key_changes() {
    for_all_sizes(|sample| {
        let (job, mut random) = (job(), sample.random());
        let keys = array(&mut random, &DataType::Int8, sample.rows, Spread::Dense(1));
        let mut odd = || -> ArrayRef {
            let values = (0..sample.rows).map(|_| random.random::<i64>() | 1);
            Arc::new(Int64Array::from_iter_values(values))
        };
        let batch = batch([("key", keys), ("scale", odd()), ("shift", odd())]);
        let [keys, scales, shifts] = ["key", "scale", "shift"].map(|name| integers(&batch[name]));
        let mut expected = Vec::<i64>::new();
        for row in 0..sample.rows {
            let before = if row > 0 && keys[row - 1] == keys[row] { expected[row - 1] } else { 0 };
            expected
                .push(before.wrapping_mul(scales[row].unwrap()).wrapping_add(shifts[row].unwrap()));
        }

        let (rows, reducer) = (scan(&job, &batch), composition());
        // The second piece goes on from the first.
        let job = job.with_working_memory(512 * sample.rows.div_ceil(2).max(64));
        let (key, values) = (columns(&rows, ["key"]), columns(&rows, ["scale", "shift"]));
        let results = reducer.new_results(&values).unwrap();
        let found = rows.running(&key, &reducer, &values, &results).unwrap();
        let found = found.collect(&job, &results[1..]).unwrap();
        assert_eq!(found.column(0).as_ref(), &Int64Array::from(expected) as &dyn Array);
    });
}
