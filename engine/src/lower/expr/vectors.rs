//! Distances between two lists of doubles. The terms are added in DataFusion's order, so the results are its own.

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{DataType, UInt32Type};
use datafusion::common::exec_datafusion_err;
use lanesql_gpu_ops::Arithmetic::{Add, Divide, Multiply, Subtract};
use lanesql_gpu_ops::{Comparison, Expr, HostFunction, Math, Result};

use super::lists::List;
use super::{Physical, Scope};
use crate::error::external;

pub fn lower(scope: &Scope, name: &str, [a, b]: [&Physical; 2]) -> Result<Expr> {
    let vectors = [&List::unfiltered(scope, a)?, &List::unfiltered(scope, b)?];
    let lengths = [vectors[0].stored.list_length()?, vectors[1].stored.list_length()?];
    let mut is_wrong = lengths[0].compare(Comparison::NotEqual, &lengths[1])?;
    let result = match name {
        "array_distance" => {
            // Here a NULL element comes before the error.
            for vector in vectors {
                is_wrong = is_wrong.and(
                    &vector.count(Expr::is_null)?.compare(Comparison::Equal, &0_u32.into())?,
                )?;
            }
            let square = |a: &Expr, b: &Expr| {
                let difference = a.arithmetic(Subtract, b)?;
                Ok(vec![difference.arithmetic(Multiply, &difference)?])
            };
            let root = sums(vectors, &[(-0.0).into()], square)?[0].math(Math::Sqrt, None)?;
            root.only_if(&lengths[0].compare(Comparison::Equal, &lengths[1])?)?
        }
        "inner_product" => {
            sums(vectors, &[0.0.into()], |a, b| Ok(vec![a.arithmetic(Multiply, b)?]))?.remove(0)
        }
        _ => cosine_distance(vectors)?,
    };
    let checked = result.failing_if(&is_wrong, &unequal_lengths(name), &lengths)?;
    Ok(checked.shown_as(&format!("{name}({{}}, {{}})"), vectors.map(|vector| &vector.stored)))
}

/// The sums, from `first` on, of the `terms` of each pair of elements. They are NULL if an element is.
fn sums(
    [a, b]: [&List; 2],
    first: &[Expr],
    terms: impl FnOnce(&Expr, &Expr) -> Result<Vec<Expr>>,
) -> Result<Vec<Expr>> {
    Expr::fold(&[&a.stored, &b.stored], first, |pair, sums| {
        let terms = terms(&a.element(&pair[0])?.value, &b.element(&pair[1])?.value)?;
        sums.iter().zip(&terms).map(|(sum, term)| sum.arithmetic(Add, term)).collect()
    })
}

/// It is NULL for a vector of zeros.
fn cosine_distance(vectors: [&List; 2]) -> Result<Expr> {
    let zero = Expr::from(0.0);
    let products = |a: &Expr, b: &Expr| {
        [(a, b), (a, a), (b, b)].map(|(x, y)| x.arithmetic(Multiply, y)).into_iter().collect()
    };
    let sums = sums(vectors, &[zero.clone(), zero.clone(), zero.clone()], products)?;
    let norm = |squares: &Expr| {
        squares
            .compare(Comparison::NotEqual, &zero)?
            .select(&squares.math(Math::Sqrt, None)?, &Expr::null(&DataType::Float64)?)
    };
    let cosine =
        sums[0].arithmetic(Divide, &norm(&sums[1])?.arithmetic(Multiply, &norm(&sums[2])?)?)?;
    Expr::from(1.0).arithmetic(Subtract, &cosine)
}

fn unequal_lengths(name: &str) -> HostFunction {
    let function = name.to_owned();
    HostFunction::new(name, &DataType::Float64, move |lengths| {
        let [a, b] = [0, 1].map(|side| lengths[side].as_primitive::<UInt32Type>().value(0));
        Err(external(match function.as_str() {
            "array_distance" => exec_datafusion_err!("Both arrays must have the same length"),
            _ => exec_datafusion_err!(
                "{function} requires both list inputs to have the same length, got {a} and {b}"
            ),
        }))
    })
}
