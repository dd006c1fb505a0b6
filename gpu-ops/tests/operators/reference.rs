//! Aggregates in plain Rust, for groups and for frames.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Float64Array, Int64Array};
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type};
use lanesql_gpu_ops::{Aggregate, Bitwise, Expr};

use crate::arrays::{comparable, integers, rows_of};

/// An aggregate of the column with this name.
pub type Call = (fn(Expr) -> Aggregate, &'static str);

/// Checks that `found` is `aggregate` of `values` for each of the lists of rows.
#[track_caller]
pub fn assert_aggregate(
    found: &ArrayRef,
    aggregate: &Aggregate,
    values: &ArrayRef,
    groups: &[Vec<usize>],
) {
    let expected = expected(aggregate, values, groups);
    if !matches!(aggregate, Aggregate::Variance(_) | Aggregate::PopulationVariance(_)) {
        return assert_eq!(found, &expected, "{aggregate:?}");
    }
    // Its last bits depend on the order of the rows.
    let [found, expected] = [found, &expected].map(|array| array.as_primitive::<Float64Type>());
    for pair in itertools::zip_eq(found, expected) {
        let is_close = |(a, b): (f64, f64)| (a - b).abs() <= 1e-10 * b.max(1.0);
        assert!(
            pair == (None, None) || pair.0.zip(pair.1).is_some_and(is_close),
            "{aggregate:?}: {pair:?}"
        );
    }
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
        (Aggregate::Bits(Bitwise::And, _), _) => folded(values, groups, |a, b| a & b),
        (Aggregate::Bits(Bitwise::Or, _), _) => folded(values, groups, |a, b| a | b),
        (Aggregate::Bits(Bitwise::Xor, _), _) => folded(values, groups, |a, b| a ^ b),
        (Aggregate::Variance(_), _) => floats(&|values| variance(values, 1)),
        (Aggregate::PopulationVariance(_), _) => floats(&|values| variance(values, 0)),
        (Aggregate::Median(_), DataType::Float64) => floats(&|values| percentile(values, 0.5)),
        (Aggregate::Median(_), _) => {
            cast(&floats(&|values| percentile(values, 0.5)), values.data_type()).unwrap()
        }
        (&Aggregate::Percentile(_, fraction), _) => floats(&|values| percentile(values, fraction)),
        (other, _) => panic!("{other:?} has no reference"),
    }
}

pub fn folded<'a>(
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

fn variance(values: &[f64], lost: usize) -> Option<f64> {
    let mean = mean(values).filter(|_| values.len() > lost)?;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    Some(squares / (values.len() - lost) as f64)
}

fn percentile(values: &[f64], fraction: f64) -> Option<f64> {
    let (place, mut sorted) = (fraction * values.len().checked_sub(1)? as f64, values.to_vec());
    sorted.sort_by(f64::total_cmp);
    let (low, high) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    Some(low + (high - low) * place.fract())
}
