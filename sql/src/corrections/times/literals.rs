//! The types that `TIMESTAMP`, `TIMESTAMPTZ` and `AT TIME ZONE` stand for in a statement.
//!
//! Their unit is the microsecond, but for a literal with finer digits and a cast of nanoseconds.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{DFSchema, ScalarValue, not_impl_err};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::functions::datetime::to_local_time;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, cast, try_cast};
use datafusion::sql::parser::Statement;
use sqlparser::ast::{self, BinaryOperator, ColumnDef, TimezoneInfo, Value, VisitorMut};

use super::zones::UTC;
use crate::Result;
use crate::ast::visit_mut;

const MICROSECOND_DIGITS: u64 = 6;

/// Operators that no one can type. They bring these forms to [`Operators`], which knows the operand's type.
const CAST: &str = "AS TIMESTAMP";
const AT_TIME_ZONE: &str = "AT TIME ZONE";
/// Its right side has the type of `TIMESTAMPTZ`, whose zone an instant on its left is given.
const IN_SESSION_ZONE: &str = "IN SESSION ZONE";

/// Gives a state that only plans statements the zone UTC, if it has none. `TIMESTAMPTZ` and `now()` would
/// otherwise be times with no zone, and be taken for local ones.
pub fn with_a_zone(mut state: SessionState) -> Result<SessionState> {
    if state.config_options().execution.time_zone.is_none() {
        state.config_mut().options_mut().execution.time_zone = Some(UTC.to_owned());
        let now = state
            .udf("now")
            .ok()
            .and_then(|now| now.inner().with_updated_config(state.config_options()));
        now.map(|now| state.register_udf(Arc::new(now))).transpose()?;
    }
    Ok(state)
}

pub fn choose_types(statement: &mut Statement) {
    if let Statement::CreateExternalTable(table) = statement {
        in_microseconds(&mut table.columns);
    }
    let _ = visit_mut(statement, &mut Chooser);
}

fn in_microseconds(columns: &mut [ColumnDef]) {
    for digits in columns.iter_mut().filter_map(|column| unstated_digits(&mut column.data_type)) {
        *digits = Some(MICROSECOND_DIGITS);
    }
}

fn unstated_digits(data_type: &mut ast::DataType) -> Option<&mut Option<u64>> {
    match data_type {
        ast::DataType::Timestamp(digits @ None, _) => Some(digits),
        _ => None,
    }
}

fn text_of(expr: &ast::Expr) -> Option<&str> {
    let (ast::Expr::Value(value) | ast::Expr::TypedString(ast::TypedString { value, .. })) = expr
    else {
        return None;
    };
    match &value.value {
        Value::SingleQuotedString(text) => Some(text),
        _ => None,
    }
}

struct Chooser;

impl VisitorMut for Chooser {
    type Break = ();

    fn pre_visit_statement(&mut self, statement: &mut ast::Statement) -> ControlFlow<()> {
        if let ast::Statement::CreateTable(table) = statement {
            in_microseconds(&mut table.columns);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut ast::Expr) -> ControlFlow<()> {
        let null = || Box::new(ast::Expr::value(Value::Null));
        let operation = |left, name: &str, right| ast::Expr::BinaryOp {
            left,
            op: BinaryOperator::Custom(name.to_owned()),
            right,
        };
        let literal = text_of(if let ast::Expr::Cast { expr, .. } = &*expr { expr } else { expr });
        let fraction = literal.and_then(|text| text.split_once('.')).map_or("", |(_, rest)| rest);
        let is_fine =
            fraction.bytes().take_while(u8::is_ascii_digit).count() as u64 > MICROSECOND_DIGITS;
        let (is_literal, digits) = (literal.is_some(), (!is_fine).then_some(MICROSECOND_DIGITS));
        match expr {
            ast::Expr::TypedString(ast::TypedString { data_type, .. })
            | ast::Expr::Cast { data_type, .. }
                if is_literal =>
            {
                unstated_digits(data_type).into_iter().for_each(|unstated| *unstated = digits);
            }
            ast::Expr::Cast {
                expr: value,
                data_type: ast::DataType::Timestamp(unstated @ None, _),
                ..
            } => {
                *unstated = digits;
                let value = std::mem::replace(value, null());
                *expr = operation(value, CAST, Box::new(expr.clone()));
            }
            ast::Expr::AtTimeZone { timestamp, time_zone } => {
                let moved = operation(
                    std::mem::replace(timestamp, null()),
                    AT_TIME_ZONE,
                    time_zone.clone(),
                );
                let zoned = ast::Expr::TypedString(ast::TypedString {
                    data_type: ast::DataType::Timestamp(None, TimezoneInfo::Tz),
                    value: Value::SingleQuotedString("1970-01-01".to_owned()).into(),
                    uses_odbc_syntax: false,
                });
                *expr = operation(Box::new(moved), IN_SESSION_ZONE, Box::new(zoned));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

/// Plans the operators that [`choose_types`] has put into a statement.
#[derive(Debug)]
pub struct Operators;

impl ExprPlanner for Operators {
    fn plan_binary_op(
        &self,
        raw: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        let name = match &raw.op {
            BinaryOperator::Custom(name)
                if [CAST, AT_TIME_ZONE, IN_SESSION_ZONE].contains(&name.as_str()) =>
            {
                name.as_str()
            }
            BinaryOperator::Plus | BinaryOperator::Minus => {
                return Ok(PlannerResult::Original(keeping_hours(raw, schema)));
            }
            _ => return Ok(PlannerResult::Original(raw)),
        };
        let (from, mut value) = (raw.left.get_type(schema)?, raw.left);
        let is_fine = matches!(from, DataType::Timestamp(TimeUnit::Nanosecond, _))
            || from.is_numeric() && from != DataType::Int64;
        let unit = if is_fine { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
        let zone = raw.right.as_literal().and_then(|zone| zone.try_as_str().flatten());
        Ok(PlannerResult::Planned(match (name, raw.right.get_type(schema)?, zone) {
            (CAST, DataType::Timestamp(_, zone), _) if matches!(raw.right, Expr::TryCast(_)) => {
                try_cast(value, DataType::Timestamp(unit, zone))
            }
            (CAST, DataType::Timestamp(_, zone), _) => {
                // As in DataFusion, a number counts seconds.
                if from == DataType::Int64 {
                    value = cast(value, DataType::Timestamp(TimeUnit::Second, zone.clone()));
                }
                cast(value, DataType::Timestamp(unit, zone))
            }
            (IN_SESSION_ZONE, DataType::Timestamp(_, zone), _) => match from {
                DataType::Timestamp(_, Some(_)) => cast(value, DataType::Timestamp(unit, zone)),
                _ => value,
            },
            (_, _, Some(zone)) => {
                let zoned = cast(value, DataType::Timestamp(unit, Some(zone.into())));
                // An instant becomes what the zone's clocks show, and such a time becomes an instant.
                if matches!(from, DataType::Timestamp(_, Some(_))) {
                    to_local_time().call(vec![zoned])
                } else {
                    zoned
                }
            }
            _ => return not_impl_err!("AT TIME ZONE takes the name of a zone in quotes"),
        }))
    }
}

/// A date to which an interval is added becomes a timestamp, unless that is a constant of whole days.
fn keeping_hours(mut sum: RawBinaryExpr, schema: &DFSchema) -> RawBinaryExpr {
    let may_have_hours = |expr: &Expr| match expr {
        Expr::Literal(ScalarValue::IntervalMonthDayNano(interval), _) => {
            interval.is_some_and(|interval| interval.nanoseconds != 0)
        }
        Expr::Literal(..) => false,
        other => {
            matches!(other.get_type(schema), Ok(DataType::Interval(_) | DataType::Duration(_)))
        }
    };
    let is_date =
        |expr: &Expr| matches!(expr.get_type(schema), Ok(DataType::Date32 | DataType::Date64));
    let date = if may_have_hours(&sum.right) && is_date(&sum.left) {
        &mut sum.left
    } else if is_date(&sum.right) && may_have_hours(&sum.left) {
        &mut sum.right
    } else {
        return sum;
    };
    *date = cast(std::mem::take(date), DataType::Timestamp(TimeUnit::Microsecond, None));
    sum
}
