//! The type in which dates, timestamps and text meet.
//!
//! DataFusion's is nanoseconds as soon as a date, text or a literal takes part, and with a date it drops
//! the zone. Here it has the zone of the first operand that has one, and is microseconds unless some
//! value needs nanoseconds.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::functions::core::coalesce;
use datafusion::functions::datetime::{date_part, date_trunc};
use datafusion::logical_expr::expr::{InSubquery, SetComparison};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator, binary_expr, cast, lit, try_cast, when,
};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use itertools::Itertools;

use super::plans::with_types;
use super::zones::{is_utc, ticks_per_second};
use crate::Result;
use crate::corrections::casts::CAST;
use crate::corrections::expressions::{Scope, has_expr, is_constant, map_operands, stock_call};

pub fn is_comparison(op: Operator) -> bool {
    use Operator::*;
    matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom)
}

/// For the columns of some relations, if DataFusion's would be nanoseconds, or lack the zone.
pub fn common_of_columns<'a>(types: impl Iterator<Item = &'a DataType>) -> Option<DataType> {
    let types = types.filter(|own| !own.is_null()).unique().collect_vec();
    let is_coarse = |own: &&DataType| {
        is_date(own) || matches!(own, DataType::Timestamp(unit, _) if *unit != TimeUnit::Nanosecond)
    };
    let zone = types
        .iter()
        .find_map(|own| if let DataType::Timestamp(_, zone) = own { zone.clone() } else { None });
    let are_mixed =
        types.len() > 1 && !types.iter().all(|own| is_date(own)) && types.iter().all(is_coarse);
    are_mixed.then_some(DataType::Timestamp(TimeUnit::Microsecond, zone))
}

/// Brings a value and the column of the subquery that it is compared with to one type.
pub fn common_with_subquery(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let (Expr::InSubquery(InSubquery { expr: value, subquery, .. })
    | Expr::SetComparison(SetComparison { expr: value, subquery, .. })) = expr
    else {
        return Ok(None);
    };
    let ([column], own) = (&subquery.subquery.schema().fields()[..], scope.type_of(value)?) else {
        return Ok(None);
    };
    // A constant such as `now()` has no digits that microseconds lack.
    let own = match &own {
        DataType::Timestamp(_, zone)
            if is_constant(value)
                && nanoseconds(value).flatten().is_none_or(|count| count % 1000 == 0)
                && *column.data_type() != own =>
        {
            DataType::Timestamp(TimeUnit::Second, zone.clone())
        }
        _ => own,
    };
    let Some(common) = common_of_columns([&own, column.data_type()].into_iter()) else {
        return Ok(None);
    };
    let mut corrected = expr.clone();
    if let Expr::InSubquery(InSubquery { expr: value, subquery, .. })
    | Expr::SetComparison(SetComparison { expr: value, subquery, .. }) = &mut corrected
    {
        **value = value.clone().cast_to(&common, &*scope.schema)?;
        subquery.subquery = with_types(&subquery.subquery, &[Some(common)])?;
    }
    Ok(Some(corrected))
}

pub fn common_type(expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
    let (operands, only_compares): (Vec<&Expr>, _) = match (expr, stock_call(expr)) {
        (Expr::BinaryExpr(BinaryExpr { left, op, right }), _)
            if is_comparison(*op) || *op == Operator::Minus =>
        {
            (vec![left, right], is_comparison(*op))
        }
        (Expr::Between(between), _) => (vec![&between.expr, &between.low, &between.high], true),
        (Expr::InList(list), _) => ([&*list.expr].into_iter().chain(&list.list).collect(), true),
        (Expr::Case(case), _) => {
            let results = case.when_then_expr.iter().map(|(_, then)| &**then);
            (results.chain(case.else_expr.as_deref()).collect(), false)
        }
        (_, Some(("coalesce" | "nvl" | "nullif" | "greatest" | "least", arguments))) => {
            (arguments.iter().collect(), false)
        }
        (_, Some(("date_trunc", [unit, value]))) if is_date(&scope.type_of(value)?) => {
            let value = cast(value.clone(), DataType::Timestamp(TimeUnit::Microsecond, None));
            return Ok(Some(date_trunc().call(vec![unit.clone(), value])));
        }
        _ => return Ok(None),
    };
    let Some(common) = common(&operands, scope) else { return Ok(None) };
    let convert = |operand: Expr| {
        let own = scope.type_of(&operand)?;
        match &common {
            DataType::Timestamp(TimeUnit::Nanosecond, zone)
                if only_compares && own != common && !own.is_null() =>
            {
                saturating(operand, &own, zone)
            }
            _ => operand.cast_to(&common, &*scope.schema),
        }
    };
    let Expr::Case(case) = expr else { return map_operands(expr, convert).map(Some) };
    let mut case = case.clone();
    for result in case.when_then_expr.iter_mut().map(|(_, then)| then).chain(&mut case.else_expr) {
        **result = convert(std::mem::take(result))?;
    }
    Ok(Some(Expr::Case(case)))
}

fn is_date(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Date32 | DataType::Date64)
}

/// None unless a timestamp meets some other kind of time.
fn common(operands: &[&Expr], scope: &Scope) -> Option<DataType> {
    let mut types = Vec::new();
    for operand in operands {
        let own = scope.type_of(operand).ok()?;
        if !(matches!(own, DataType::Timestamp(..) | DataType::Null)
            || is_date(&own)
            || own.is_string())
        {
            return None;
        }
        types.push(own);
    }
    let timestamps = || {
        types.iter().filter_map(|own| {
            if let DataType::Timestamp(unit, zone) = own { Some((*unit, zone)) } else { None }
        })
    };
    timestamps().next()?;
    let is_coarse = |own: &DataType| {
        is_date(own) || matches!(own, DataType::Timestamp(unit, _) if *unit != TimeUnit::Nanosecond)
    };
    let is_far_text = |(operand, own): (&&Expr, &DataType)| {
        own.is_string() && matches!(nanoseconds(operand), Some(None))
    };
    let is_mixed = !types.iter().filter(|own| !own.is_null()).all_equal();
    if !is_mixed || !(types.iter().any(is_coarse) || operands.iter().zip(&types).any(is_far_text)) {
        return None;
    }
    let needs_nanoseconds = |(operand, own): (&&Expr, &DataType)| match own {
        _ if is_coarse(own) || own.is_null() => false,
        DataType::Timestamp(..) if !is_constant(operand) => true,
        _ => nanoseconds(operand).flatten().is_some_and(|count| count % 1000 != 0),
    };
    let unit = if operands.iter().zip(&types).any(needs_nanoseconds) {
        TimeUnit::Nanosecond
    } else {
        TimeUnit::Microsecond
    };
    Some(DataType::Timestamp(unit, timestamps().find_map(|(_, zone)| zone.clone())))
}

/// A constant's nanoseconds, or `Some(None)` if it has none. None for `now()`, and for what varies.
fn nanoseconds(operand: &Expr) -> Option<Option<i64>> {
    let simplifier = ExprSimplifier::new(SimplifyContext::default());
    let count = try_cast(
        Some(operand).filter(|operand| is_constant(operand))?.clone(),
        DataType::Timestamp(TimeUnit::Nanosecond, None),
    );
    match simplifier.simplify(simplifier.coerce(count, &DFSchema::empty()).ok()?).ok()? {
        Expr::Literal(ScalarValue::TimestampNanosecond(count, _), _) => Some(count),
        _ => None,
    }
}

/// `value` in nanoseconds, or the first or the last of them if it lies beyond those.
fn saturating(value: Expr, own: &DataType, zone: &Option<Arc<str>>) -> Result<Expr> {
    let to = DataType::Timestamp(TimeUnit::Nanosecond, zone.clone());
    let coarse = if own.is_string() {
        cast(value.clone(), DataType::Timestamp(TimeUnit::Microsecond, zone.clone()))
    } else {
        value.clone()
    };
    let year = date_part().call(vec![lit("year"), coarse]);
    let end = |count| lit(ScalarValue::TimestampNanosecond(Some(count), zone.clone()));
    let beyond = when(year.clone().gt(lit(1970)), end(i64::MAX))
        .when(year.is_not_null(), end(i64::MIN))
        .end()?;
    Ok(coalesce().call(vec![try_cast(value, to), beyond]))
}

/// Takes a cast to a finer unit out of a comparison with a constant, so that statistics can answer that.
/// DataFusion would cut the constant short, whichever the comparison.
pub fn compare_in_own_unit(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let is_timestamp = |expr: &Expr| {
        expr.as_literal().is_some_and(|value| matches!(value.data_type(), DataType::Timestamp(..)))
    };
    if !matches!(node, LogicalPlan::Filter(_)) || !has_expr(&node, is_timestamp) {
        return Ok(Transformed::no(node));
    }
    let schema = merge_schema(&node.inputs());
    node.map_expressions(|expr| {
        expr.transform_up(|expr| {
            Ok(in_own_unit(&expr, &schema).map_or(Transformed::no(expr), Transformed::yes))
        })
    })
}

fn in_own_unit(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = expr else { return None };
    let (Expr::ScalarFunction(call), Expr::Literal(constant, _)) = (&**left, &**right) else {
        return None;
    };
    let value = call.args.first().filter(|_| call.func == *CAST)?;
    let (DataType::Timestamp(unit, zone), DataType::Timestamp(finer, its_zone)) =
        (value.get_type(schema).ok()?, constant.data_type())
    else {
        return None;
    };
    if finer <= unit || zone.is_none() && !its_zone.as_deref().is_none_or(is_utc) {
        return None;
    }
    let (ticks, step) = (
        i64::try_from(constant.cast_to(&DataType::Int64).ok()?).ok()?,
        ticks_per_second(finer) / ticks_per_second(unit),
    );
    let op = match op {
        _ if ticks % step == 0 && is_comparison(*op) => *op,
        Operator::Gt | Operator::GtEq => Operator::Gt,
        Operator::Lt | Operator::LtEq => Operator::LtEq,
        _ => return None,
    };
    let floor =
        ScalarValue::from(ticks.div_euclid(step)).cast_to(&DataType::Timestamp(unit, zone)).ok()?;
    Some(binary_expr(value.clone(), op, lit(floor)))
}
