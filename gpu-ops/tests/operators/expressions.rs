//! Expressions, against Arrow's kernels. Each check computes many in one kernel.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Datum, Int64Array, Scalar};
use arrow::compute::kernels::{cmp, numeric};
use arrow::compute::{
    CastOptions, and_kleene, cast, cast_with_options, is_null, not, nullif, or_kleene,
};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use lanesql_gpu_ops::{Arithmetic, Bitwise, Comparison, Error, Expr, Lambda, Lookup, Result};
use proptest::sample::select;

use crate::arrays::{Spread, all_types, array, batch, drawn, numeric_types, pool, with_one_zero};
use crate::cases::{Sample, for_all_sizes, for_any, small_samples};
use crate::device::{Storage, columns, job, sorted_lines};

pub type Outcome<T = ArrayRef> = Result<T, ArrowError>;
type ArrowKernel<T> = fn(&dyn Datum, &dyn Datum) -> Outcome<T>;

pub fn operands(sample: Sample, data_type: &DataType, spread: Spread) -> [ArrayRef; 2] {
    let mut random = sample.random();
    let pool = pool(&mut random, data_type, spread);
    [(); 2].map(|()| drawn(&mut random, &pool, sample.rows))
}

/// Checks that each expression of `a` and `b` gives what it is paired with. An error must be
/// Arrow's own, though it may be another row's.
pub fn check(
    storage: Storage,
    [a, b]: &[ArrayRef; 2],
    cases: impl Fn(&Expr, &Expr) -> Vec<(Result<Expr>, Outcome)>,
) {
    let job = job();
    let rows = storage.scan(&job, &batch([("a", a.clone()), ("b", b.clone())]));
    let [a, b] = columns(&rows, ["a", "b"]);
    let (mut exprs, mut arrays) = (Vec::new(), Vec::new());
    for (expr, expected) in cases(&a, &b) {
        match (expr.unwrap(), expected) {
            (expr, Ok(array)) => {
                exprs.push(expr);
                arrays.push(array);
            }
            (expr, Err(error)) => {
                let found = rows.collect(&job, std::slice::from_ref(&expr));
                assert!(matches!(found, Err(Error::Arrow(_))), "{expr:?}: {error}, but {found:?}");
            }
        }
    }
    let found = rows.collect(&job, &exprs).unwrap();
    for ((expr, found), expected) in exprs.iter().zip(found.columns()).zip(&arrays) {
        assert_eq!(found.data_type(), expected.data_type(), "{expr:?}");
        // The sign of a computed NaN depends on the processor, and text does not show it.
        let numbered = |array: &ArrayRef| sorted_lines(batch([("", array.clone())]).columns());
        if found.data_type().is_floating() {
            assert_eq!(numbered(found), numbered(expected), "{expr:?} of {a:?}")
        } else {
            assert_eq!(found, expected, "{expr:?} of {a:?}")
        }
    }
}

pub fn boxed(outcome: Outcome<BooleanArray>) -> Outcome {
    Ok(Arc::new(outcome?))
}

fn check_arithmetic(sample: Sample, data_type: &DataType, spread: Spread) {
    let operators: [(_, ArrowKernel<_>); 5] = [
        (Arithmetic::Add, numeric::add_wrapping),
        (Arithmetic::Subtract, numeric::sub_wrapping),
        (Arithmetic::Multiply, numeric::mul_wrapping),
        (Arithmetic::Divide, numeric::div),
        (Arithmetic::Remainder, numeric::rem),
    ];
    let [left, right] = operands(sample, data_type, spread);
    // Without the divisors that fail, so that quotients are compared and not only errors.
    let fails = |divisor: i64| {
        let divisor = cast(&Int64Array::from(vec![divisor]), data_type);
        cmp::not_distinct(&right, &Scalar::new(divisor.unwrap())).unwrap()
    };
    let right = if data_type.is_floating() {
        right.clone()
    } else {
        nullif(&right, &or_kleene(&fails(0), &fails(-1)).unwrap()).unwrap()
    };
    check(Storage::CODED, &[left.clone(), right.clone()], |a, b| {
        operators.map(|(op, kernel)| (a.arithmetic(op, b), kernel(&left, &right))).into()
    });
}

#[test]
fn arithmetic_at_every_size() {
    for_all_sizes(|sample| check_arithmetic(sample, &DataType::Int64, Spread::Sparse(200)));
}

#[test]
fn arithmetic_on_any_numbers() {
    let sample = Sample { rows: 100, seed: 0 };
    for data_type in [DataType::Float64, DataType::Decimal128(15, 2)] {
        check_arithmetic(sample, &data_type, Spread::Sparse(200));
    }
    let spreads = select(vec![Spread::Dense(100), Spread::Sparse(200)]);
    for_any((small_samples(), select(numeric_types()), spreads), |(sample, data_type, spread)| {
        check_arithmetic(sample, &data_type, spread)
    });
}

#[test]
fn a_row_that_fails_gives_arrows_error() {
    for_any(small_samples(), |sample| {
        let arrays = operands(sample, &DataType::Int32, Spread::Dense(5));
        let (job, batch) = (job(), batch(["a", "b"].into_iter().zip(arrays.clone())));
        let rows = Storage::CODED.scan(&job, &batch);
        let [a, b] = columns(&rows, ["a", "b"]);
        let found = rows.collect(&job, &[a.arithmetic(Arithmetic::Divide, &b).unwrap()]);
        let expected = numeric::div(&arrays[0], &arrays[1]);
        assert_eq!(found.unwrap_err().to_string(), expected.unwrap_err().to_string());
    });
}

fn check_comparisons(sample: Sample, data_type: &DataType, storage: Storage) {
    let operators: [(_, ArrowKernel<_>); 6] = [
        (Comparison::Equal, cmp::eq),
        (Comparison::NotEqual, cmp::neq),
        (Comparison::Less, cmp::lt),
        (Comparison::LessOrEqual, cmp::lt_eq),
        (Comparison::Greater, cmp::gt),
        (Comparison::GreaterOrEqual, cmp::gt_eq),
    ];
    let arrays = operands(sample, data_type, Spread::Sparse(14));
    let [left, right] = arrays.each_ref().map(with_one_zero);
    check(storage, &arrays, |a, b| {
        let same = (a.is_not_distinct_from(b), boxed(cmp::not_distinct(&left, &right)));
        let others = operators.map(|(op, kernel)| (a.compare(op, b), boxed(kernel(&left, &right))));
        others.into_iter().chain([same]).collect()
    });
}

#[test]
fn strings_compare_at_every_size() {
    for_all_sizes(|sample| check_comparisons(sample, &DataType::Utf8, Storage::TEXT));
}

#[test]
fn any_type_compares() {
    for data_type in [DataType::Float64, DataType::Utf8View] {
        check_comparisons(Sample { rows: 100, seed: 0 }, &data_type, Storage::CODED);
    }
    for_any((small_samples(), select(all_types())), |(sample, data_type)| {
        check_comparisons(sample, &data_type, Storage::CODED)
    });
}

#[test]
fn logic_has_three_values() {
    for_any(small_samples(), |sample| {
        let arrays = operands(sample, &DataType::Boolean, Spread::Dense(2));
        let [left, right] = arrays.each_ref().map(|array| array.as_boolean());
        check(Storage::CODED, &arrays, |a, b| {
            vec![
                (a.and(b), boxed(and_kleene(left, right))),
                (a.or(b), boxed(or_kleene(left, right))),
                (a.not(), boxed(not(left))),
                (a.is_null(), boxed(is_null(left))),
            ]
        });
    });
}

#[test]
fn any_number_casts_to_every_other() {
    let types = || select(numeric_types());
    for_any((small_samples(), types(), types()), |(sample, from, strictly_to)| {
        let arrays = operands(sample, &from, Spread::Sparse(200));
        let cast = |to: &DataType, safe| {
            cast_with_options(&arrays[0], to, &CastOptions { safe, ..CastOptions::default() })
        };
        check(Storage::CODED, &arrays, |a, _| {
            let tried = numeric_types().into_iter().map(|to| (a.try_cast(&to), cast(&to, true)));
            tried.chain([(a.cast(&strictly_to), cast(&strictly_to, false))]).collect()
        });
    });
}

#[test]
fn a_long_list_is_searched() {
    for_any(small_samples(), |sample| {
        for data_type in [DataType::Int64, DataType::Utf8] {
            let arrays = operands(sample, &data_type, Spread::Sparse(200));
            let items = (0..80).map(|row| arrays[1].slice(row, 1));
            let items: Vec<_> = items.filter(|item| item.null_count() == 0).collect();
            let equal = |item: &ArrayRef| cmp::eq(&arrays[0], &Scalar::new(item.clone())).unwrap();
            let expected =
                items.iter().map(equal).reduce(|a, b| or_kleene(&a, &b).unwrap()).unwrap();
            let items: Vec<_> = items.iter().map(|item| Expr::literal(item).unwrap()).collect();
            check(Storage::TEXT, &arrays, |a, _| {
                vec![(a.in_list(&items), boxed(Ok(expected.clone())))]
            });
        }
    });
}

/// Checks expressions that Arrow has no one kernel for against their twins on the host.
pub fn check_twins(arrays: &[ArrayRef; 2], exprs: impl Fn(&Expr, &Expr) -> Result<Vec<Expr>>) {
    check(Storage::TEXT, arrays, |a, b| {
        let with_twin = |expr: Expr| {
            let twin = Lambda::new(vec![a.clone(), b.clone()], expr.clone()).unwrap();
            (Ok(expr), Ok(twin.evaluate(arrays, arrays[0].len()).unwrap()))
        };
        exprs(a, b).unwrap().into_iter().map(with_twin).collect()
    });
}

#[test]
fn functions_of_integers_agree_with_the_host() {
    for_any(small_samples(), |sample| {
        let table = array(&mut sample.random(), &DataType::Int16, 8, Spread::Sparse(8));
        check_twins(&operands(sample, &DataType::Int32, Spread::Sparse(100)), |a, b| {
            let mut exprs = Expr::repeat(3, std::slice::from_ref(a), |_, so_far| {
                Ok(vec![so_far[0].arithmetic(Arithmetic::Multiply, b)?])
            })?;
            exprs.extend([
                a.bitwise(Bitwise::Xor, b)?,
                a.convert(&DataType::UInt8)?,
                a.negate()?,
                Lookup::new(table.clone())?.at(&b.bitwise(Bitwise::And, &7.into())?)?,
            ]);
            Ok(exprs)
        });
    });
}
