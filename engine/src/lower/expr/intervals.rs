//! Intervals. The device has no such type, so one must be a constant or a duration.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{
    DataType, IntervalMonthDayNano, IntervalUnit::MonthDayNano, Schema, TimeUnit,
};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_plan::expressions::{BinaryExpr, CaseExpr, CastExpr, NegativeExpr};
use lanesql_gpu_ops::Arithmetic::Multiply;
use lanesql_gpu_ops::{Comparison, Expr, Result};

use super::{Physical, Scope, constant};
use crate::error::{decline, external};

pub fn interval_constant(expr: &Physical) -> Option<IntervalMonthDayNano> {
    let interval =
        constant(expr).filter(|value| matches!(value.data_type(), DataType::Interval(_)))?;
    match interval.cast_to(&DataType::Interval(MonthDayNano)) {
        Ok(ScalarValue::IntervalMonthDayNano(interval)) => interval,
        _ => None,
    }
}

/// A part of a [template](Expr::shown_as): a constant itself, and otherwise the place for what varies.
pub fn shown(interval: &Physical) -> String {
    let array = constant(interval).and_then(|value| value.to_array().ok());
    match array.and_then(|array| array_value_to_string(&array, 0).ok()) {
        Some(text) => format!("INTERVAL '{text}'"),
        None if interval.is::<NegativeExpr>() => "-{}".to_owned(),
        None => "{}".to_owned(),
    }
}

/// [`Expr::add_interval`] or its like.
pub type Addition = fn(&Expr, &Expr, &Expr, &Expr) -> Result<Expr>;

/// An interval's months, days and nanoseconds, and the part of it that varies, if one does.
type Interval<'a> = ([Expr; 3], Option<(&'a Physical, Expr)>);

impl Scope<'_> {
    pub(super) fn is_interval(&self, expr: &Physical) -> bool {
        matches!(self.type_of(expr), Ok(DataType::Interval(_)))
    }

    /// A date, time or timestamp plus or minus an interval.
    pub(super) fn interval_operator(
        &self,
        expr: &Physical,
        binary: &BinaryExpr,
    ) -> Option<Result<Expr>> {
        let (time, interval, sign) = match (binary.op(), binary.left(), binary.right()) {
            (Operator::Plus, left, right) if self.is_interval(right) => (left, right, 1),
            (Operator::Minus, left, right) if self.is_interval(right) => (left, right, -1),
            (Operator::Plus, left, right) if self.is_interval(left) => (right, left, 1),
            _ => return None,
        };
        Some(self.moved(expr, [time, interval], sign, Expr::add_interval))
    }

    /// `expr`, which is `time` plus `sign` times `interval`.
    pub(super) fn moved(
        &self,
        expr: &Physical,
        [time, interval]: [&Physical; 2],
        sign: i64,
        add: Addition,
    ) -> Result<Expr> {
        let ([months, days, nanoseconds], varying) = self.interval(interval, sign)?;
        let value = self.lower(time)?;
        let moved = add(&value, &months, &days, &nanoseconds)?;
        let mut operands = vec![(time, &value)];
        operands.extend(varying.iter().map(|(part, value)| (*part, value)));
        let template = format!("{{}} {} {}", if sign < 0 { '-' } else { '+' }, shown(interval));
        let moved = self.failing_if(expr, &operands, &moved, &moved.is_null()?)?;
        Ok(moved.shown_as(&template, operands.iter().map(|(_, value)| *value)))
    }

    /// `expr`, which is the length of `interval` as a duration of the type that `like` has. That is how a
    /// session compares intervals.
    pub(super) fn interval_length(
        &self,
        expr: &Physical,
        [interval, like]: [&Physical; 2],
    ) -> Result<Expr> {
        if constant(interval).is_some() {
            let one_row = RecordBatchOptions::new().with_row_count(Some(1));
            let row =
                RecordBatch::try_new_with_options(Arc::new(Schema::empty()), vec![], &one_row)?;
            let length = expr.evaluate(&row).and_then(|length| length.into_array(1));
            return Expr::literal(&length.map_err(external)?);
        }
        if let Some(case) = interval.downcast_ref::<CaseExpr>() {
            let length = |of: &Physical| {
                expr.clone().with_new_children(vec![of.clone(), like.clone()]).map_err(external)
            };
            let arms = case.when_then_expr().iter();
            let arms = arms.map(|(when, then)| Ok((when.clone(), length(then)?)));
            let otherwise = case.else_expr().map(length).transpose()?;
            let lengths =
                CaseExpr::try_new(case.expr().cloned(), arms.collect::<Result<_>>()?, otherwise);
            return self.lower(&(Arc::new(lengths.map_err(external)?) as Physical));
        }
        let ([.., nanoseconds], Some((part, value))) = self.interval(interval, 1)? else {
            return Err(decline!("the length of {interval} has no kernel"));
        };
        let length = nanoseconds.cast(&DataType::Duration(TimeUnit::Nanosecond))?;
        let length = length.cast(&self.type_of(like)?)?;
        let length = self.failing_if(expr, &[(part, &value)], &length, &length.is_null()?)?;
        Ok(length.shown_as(&shown(interval), [&value]))
    }

    /// A comparison of intervals. Arrow's is by months, then days, and only then nanoseconds.
    pub(super) fn compare_intervals(
        &self,
        expr: &Physical,
        binary: &BinaryExpr,
        op: Comparison,
    ) -> Result<Expr> {
        let (ours, left) = self.interval(binary.left(), 1)?;
        let (theirs, right) = self.interval(binary.right(), 1)?;
        let mut holds = ours[2].compare(op, &theirs[2])?;
        let is_null = holds.is_null()?;
        for (ours, theirs) in ours.iter().zip(&theirs).take(2).rev() {
            let differ = ours.compare(Comparison::NotEqual, theirs)?;
            holds = differ.if_else(&ours.compare(op, theirs)?, &holds)?;
        }
        let operands =
            Vec::from_iter(left.iter().chain(&right).map(|(part, value)| (*part, value)));
        let holds = self.failing_if(expr, &operands, &holds.only_if(&is_null.not()?)?, &is_null)?;
        let template =
            format!("{} {} {}", shown(binary.left()), binary.op(), shown(binary.right()));
        Ok(holds.shown_as(&template, operands.iter().map(|(_, value)| *value)))
    }

    /// `expr` times `sign`.
    fn interval<'e>(&self, expr: &'e Physical, sign: i64) -> Result<Interval<'e>> {
        if let Some(IntervalMonthDayNano { months, days, nanoseconds }) = interval_constant(expr)
            && nanoseconds > i64::MIN
        {
            return Ok((
                [months.into(), days.into(), nanoseconds].map(|count| Expr::from(sign * count)),
                None,
            ));
        }
        if let Some(negative) = expr.downcast_ref::<NegativeExpr>() {
            return self.interval(negative.arg(), -sign);
        }
        match expr.downcast_ref::<CastExpr>().map(CastExpr::expr) {
            Some(duration) if matches!(self.type_of(duration)?, DataType::Duration(_)) => {
                let value = self.lower(duration)?;
                let nanoseconds = value
                    .try_cast(&DataType::Duration(TimeUnit::Nanosecond))?
                    .cast(&DataType::Int64)?;
                let nanoseconds = nanoseconds.arithmetic(Multiply, &sign.into())?;
                Ok(([0_i64.into(), 0_i64.into(), nanoseconds], Some((duration, value))))
            }
            _ => Err(decline!("an interval has a kernel only if it is a constant or a duration")),
        }
    }
}
