//! Covariance, correlation and the line of least squares, all from the co-moments of pairs `(y, x)`.

use datafusion::arrow::datatypes::DataType::{Float64, UInt64};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use lanesql_gpu_ops::Arithmetic::{Divide, Multiply, Subtract};
use lanesql_gpu_ops::{Aggregate, Comparison, Expr, Math, Result};

use super::expr::{Physical, Scope};
use crate::error::decline;
use crate::udf::own::OwnAggregate;

pub fn is_of_pairs(name: &str) -> bool {
    name == "corr" || name.starts_with("covar_") || name.starts_with("regr_")
}

/// The call's two arguments, each NULL where the other is, or its filter rejects the row.
pub fn arguments(
    call: &AggregateFunctionExpr,
    filter: Option<&Physical>,
    scope: &Scope,
) -> Result<[Expr; 2]> {
    let name = call.fun().name();
    // DataFusion's own have other answers for a NaN and for a level line.
    if matches!(name, "corr" | "regr_r2") && !call.fun().inner().is::<OwnAggregate>() {
        return Err(decline!("{name} has a kernel only with lanesql's corrections"));
    }
    let [y, x] = &scope.lower_all(&call.expressions())?[..] else {
        return Err(decline!("{name} has no kernel for these arguments"));
    };
    let mut is_pair = y.is_null()?.or(&x.is_null()?)?.not()?;
    if let Some(filter) = filter {
        is_pair = scope.lower(filter)?.and(&is_pair)?;
    }
    Ok([y.cast(&Float64)?.only_if(&is_pair)?, x.cast(&Float64)?.only_if(&is_pair)?])
}

pub fn lower(
    name: &str,
    [y, x]: [Expr; 2],
    mut add: impl FnMut(Aggregate) -> Result<Expr>,
) -> Result<Expr> {
    let mut moment = |a: &Expr, b: &Expr| add(Aggregate::CoMoment(a.clone(), b.clone()));
    match name {
        "regr_count" => return add(Aggregate::Count(y))?.convert(&UInt64),
        "regr_avgx" => return add(Aggregate::Average(x)),
        "regr_avgy" => return add(Aggregate::Average(y)),
        "regr_sxx" => return moment(&x, &x),
        "regr_syy" => return moment(&y, &y),
        _ => {}
    }
    // The first has the other two among its accumulators.
    let (xy, xx, yy) = (moment(&x, &y)?, moment(&x, &x)?, moment(&y, &y)?);
    let slope = ratio(&xy, &xx)?;
    match name {
        "regr_sxy" => Ok(xy),
        "regr_slope" => Ok(slope),
        "regr_intercept" => {
            let rise = slope.arithmetic(Multiply, &add(Aggregate::Average(x))?)?;
            add(Aggregate::Average(y))?.arithmetic(Subtract, &rise)
        }
        "regr_r2" => {
            let explained = ratio(&slope.arithmetic(Multiply, &xy)?, &yy)?;
            explained.or_else(&1.0.into())?.only_if(&slope.is_null()?.not()?)
        }
        "corr" => correlation(&xy, &xx, &yy),
        "covar_pop" | "covar_samp" => {
            let lost = Expr::from(i64::from(name == "covar_samp"));
            ratio(&xy, &add(Aggregate::Count(y))?.arithmetic(Subtract, &lost)?.cast(&Float64)?)
        }
        _ => Err(decline!("aggregate {name} has no kernel")),
    }
}

/// As on the CPU, it takes one root where the product has room, and stays from -1 to 1.
fn correlation(xy: &Expr, xx: &Expr, yy: &Expr) -> Result<Expr> {
    use Comparison::{Greater, GreaterOrEqual, Less};
    let is = |value: &Expr, op, bound: f64| value.compare_partially(op, &bound.into());
    let (root, product) =
        (|value: &Expr| value.math(Math::Sqrt, None), xx.arithmetic(Multiply, yy)?);
    let is_normal = is(&product, GreaterOrEqual, f64::MIN_POSITIVE)?.and(&is(
        &product,
        Less,
        f64::INFINITY,
    )?)?;
    let share = ratio(
        xy,
        &is_normal.select(&root(&product)?, &root(xx)?.arithmetic(Multiply, &root(yy)?)?)?,
    )?;
    let share = is(&share, Less, -1.0)?.if_else(&(-1.0).into(), &share)?;
    is(&share, Greater, 1.0)?.if_else(&1.0.into(), &share)
}

/// It is NULL if the divisor is zero.
fn ratio(dividend: &Expr, divisor: &Expr) -> Result<Expr> {
    dividend
        .arithmetic(Divide, divisor)?
        .only_if(&divisor.compare(Comparison::NotEqual, &0.0.into())?)
}
