//! Values that SQL calls equal, and DataFusion tells apart by their bits.
//!
//! | Type | Equal values | Their canonical form |
//! |---|---|---|
//! | Float | The two zeros | `0.0` |
//! | Float | NaNs of either sign and any payload | The NaN that Arrow puts above every number |
//! | Interval | `1 month`, `30 days` and `720 hours` | Under 30 days and under 24 hours, neither negative |
//!
//! Canonical forms compare by their bits as SQL says. So they stand in wherever values are compared: as the
//! `operands` of expressions, and as the `keys` of sorts, groups, joins and windows.

mod keys;
mod operands;

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, make_array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    DataType, Float32Type, Float64Type, IntervalDayTime, IntervalDayTimeType, IntervalMonthDayNano,
    IntervalMonthDayNanoType, IntervalUnit,
};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{ColumnarValue, Expr};
use lanesql_engine::own::{BY_BITS, Nulls, OwnScalar};

pub use keys::Keys;
pub use operands::operands;

use super::expressions::{Function, Scope};
use crate::Result;

const DAYS_IN_MONTH: i128 = 30;
const MILLISECONDS_IN_DAY: i32 = 86_400_000;
const NANOSECONDS_IN_DAY: i128 = 86_400_000_000_000;

pub static CANONICAL: Function = LazyLock::new(|| {
    OwnScalar::udf("canonical", 0, Nulls::Strict, |call| {
        of_array(&call.args[0].to_array(call.number_rows)?).map(ColumnarValue::Array)
    })
});

/// The canonical form of each value, at any depth.
pub fn of_array(values: &ArrayRef) -> Result<ArrayRef> {
    // Adding zero takes the sign off a zero, and changes no other number.
    Ok(match values.data_type() {
        DataType::Float64 => Arc::new(
            (values.as_primitive::<Float64Type>())
                .unary::<_, Float64Type>(|x| if x.is_nan() { f64::NAN } else { x + 0.0 }),
        ),
        DataType::Float32 => Arc::new(
            (values.as_primitive::<Float32Type>())
                .unary::<_, Float32Type>(|x| if x.is_nan() { f32::NAN } else { x + 0.0 }),
        ),
        half @ DataType::Float16 => cast(&of_array(&cast(values, &DataType::Float32)?)?, half)?,
        DataType::Interval(IntervalUnit::MonthDayNano) => Arc::new(
            (values.as_primitive::<IntervalMonthDayNanoType>())
                .unary::<_, IntervalMonthDayNanoType>(carry_into_months),
        ),
        DataType::Interval(IntervalUnit::DayTime) => Arc::new(
            (values.as_primitive::<IntervalDayTimeType>())
                .unary::<_, IntervalDayTimeType>(carry_into_days),
        ),
        nested if has_synonyms(nested) => {
            let data = values.to_data();
            let parts = data.child_data().iter();
            let parts = parts.map(|part| Ok(of_array(&make_array(part.clone()))?.to_data()));
            let parts = parts.collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(parts).build()?)
        }
        _ => Arc::clone(values),
    })
}

fn carry_into_months(interval: IntervalMonthDayNano) -> IntervalMonthDayNano {
    let nanoseconds = i128::from(interval.nanoseconds);
    let days = i128::from(interval.months) * DAYS_IN_MONTH
        + i128::from(interval.days)
        + nanoseconds.div_euclid(NANOSECONDS_IN_DAY);
    let months = days.div_euclid(DAYS_IN_MONTH).clamp(i32::MIN.into(), i32::MAX.into());
    IntervalMonthDayNano::new(
        months as i32,
        (days - months * DAYS_IN_MONTH).clamp(i32::MIN.into(), i32::MAX.into()) as i32,
        nanoseconds.rem_euclid(NANOSECONDS_IN_DAY) as i64,
    )
}

fn carry_into_days(IntervalDayTime { days, milliseconds }: IntervalDayTime) -> IntervalDayTime {
    IntervalDayTime::new(
        days.saturating_add(milliseconds.div_euclid(MILLISECONDS_IN_DAY)),
        milliseconds.rem_euclid(MILLISECONDS_IN_DAY),
    )
}

/// Whether the type, or any that it is made of, passes `test`.
fn has_leaf(data_type: &DataType, test: fn(&DataType) -> bool) -> bool {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => {
            has_leaf(item.data_type(), test)
        }
        Struct(fields) => fields.iter().any(|field| has_leaf(field.data_type(), test)),
        Dictionary(_, values) => has_leaf(values, test),
        leaf => test(leaf),
    }
}

/// Equal intervals still mean different things, so a result must not show their canonical form.
fn has_intervals(data_type: &DataType) -> bool {
    use IntervalUnit::{DayTime, MonthDayNano};
    has_leaf(data_type, |leaf| matches!(leaf, DataType::Interval(DayTime | MonthDayNano)))
}

/// Whether the type has equal values with different bits.
fn has_synonyms(data_type: &DataType) -> bool {
    has_leaf(data_type, DataType::is_floating) || has_intervals(data_type)
}

/// The value of a float that is a literal, or the cast of one.
fn float_constant(value: &Expr) -> Option<f64> {
    let constant = match value {
        Expr::Cast(cast) => cast.expr.as_literal()?.cast_to(cast.field.data_type()).ok()?,
        _ => value.as_literal()?.clone(),
    };
    match constant {
        ScalarValue::Float64(constant) => constant,
        ScalarValue::Float32(constant) => constant.map(f64::from),
        _ => None,
    }
}

/// Whether `value` has to be made canonical before it is compared.
fn is_raw(value: &Expr, scope: &Scope) -> bool {
    let is_exact = |value: &Expr| matches!(scope.type_of(value), Ok(own) if own.is_integer() || own.is_decimal() || own.is_null());
    let is_done = match value {
        Expr::Alias(alias) => return alias.name != BY_BITS && is_raw(&alias.expr, scope),
        Expr::ScalarFunction(call) => call.func == *CANONICAL,
        Expr::Cast(cast) if is_exact(&cast.expr) => true,
        _ => {
            float_constant(value).is_some_and(|x| !x.is_nan() && x.to_bits() == (x + 0.0).to_bits())
        }
    };
    !is_done && scope.type_of(value).is_ok_and(|own| has_synonyms(&own))
}

/// Makes those of `values` canonical that have to be, and says whether there were any.
fn make_canonical<'a>(values: impl IntoIterator<Item = &'a mut Expr>, scope: &Scope) -> bool {
    let mut has_changed = false;
    for value in values.into_iter().filter(|value| is_raw(value, scope)) {
        *value = CANONICAL.call(vec![std::mem::take(value).unalias()]);
        has_changed = true;
    }
    has_changed
}
