//! Intervals. The device has no such type, so one must be made of constants and durations.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{
    DataType, IntervalMonthDayNano, IntervalUnit::MonthDayNano, Schema, TimeUnit,
};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_plan::expressions::{BinaryExpr, CaseExpr, CastExpr, NegativeExpr};
use lanesql_gpu_ops::Arithmetic::{Add, Multiply};
use lanesql_gpu_ops::{Comparison, Expr, Result};

use super::{Physical, Scope, constant};
use crate::error::{decline, external};

const NANOSECONDS: DataType = DataType::Duration(TimeUnit::Nanosecond);
const NANOSECONDS_PER_DAY: i64 = 86_400_000_000_000;

/// A row that fails can record three values, and one of those may be a time.
const MOST_DURATIONS: usize = 2;

/// [`Expr::add_interval`] or its like.
pub type Addition = fn(&Expr, &Expr, &Expr, &Expr) -> Result<Expr>;

pub fn interval_constant(expr: &Physical) -> Option<IntervalMonthDayNano> {
    let interval =
        constant(expr).filter(|value| matches!(value.data_type(), DataType::Interval(_)))?;
    match interval.cast_to(&DataType::Interval(MonthDayNano)) {
        Ok(ScalarValue::IntervalMonthDayNano(interval)) => interval,
        _ => None,
    }
}

/// An interval as a part of a [template](Expr::shown_as), with a place for each of its durations.
pub fn shown(interval: &Physical) -> String {
    if let Some(sum) = interval.downcast_ref::<BinaryExpr>() {
        return format!("({} {} {})", shown(sum.left()), sum.op(), shown(sum.right()));
    }
    if let Some(negative) = interval.downcast_ref::<NegativeExpr>() {
        return format!("-{}", shown(negative.arg()));
    }
    let array = constant(interval).and_then(|value| value.to_array().ok());
    let text = array.and_then(|array| array_value_to_string(&array, 0).ok());
    text.map_or_else(|| "{}".to_owned(), |text| format!("INTERVAL '{text}'"))
}

/// A part of an expression, and what it has been lowered to.
type Operand<'a> = (&'a Physical, Expr);

struct Interval<'a> {
    months: i32,
    days: i32,
    /// An `Int64`, which is NULL where it overflows.
    nanoseconds: Expr,
    durations: Vec<Operand<'a>>,
}

impl Interval<'_> {
    fn counts(&self) -> [Expr; 3] {
        [self.months.into(), self.days.into(), self.nanoseconds.clone()]
    }

    fn plus(mut self, other: Self) -> Result<Self> {
        self.durations.extend(other.durations);
        let (months, days) =
            fitting(self.months.checked_add(other.months), self.days.checked_add(other.days))?;
        Ok(Self { months, days, nanoseconds: sum(&self.nanoseconds, &other.nanoseconds)?, ..self })
    }
}

fn fitting(months: Option<i32>, days: Option<i32>) -> Result<(i32, i32)> {
    months.zip(days).ok_or_else(|| decline!("an interval has too many months or days"))
}

/// Of two `Int64`s, or NULL if that is none.
fn sum(a: &Expr, b: &Expr) -> Result<Expr> {
    let wide = DataType::Decimal128(20, 0);
    a.cast(&wide)?.arithmetic(Add, &b.cast(&wide)?)?.try_cast(&DataType::Int64)
}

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
        sign: i32,
        add: Addition,
    ) -> Result<Expr> {
        let template = format!("{{}} {} {}", if sign < 0 { '-' } else { '+' }, shown(interval));
        let (interval, value) = (self.interval(interval, sign)?, self.lower(time)?);
        let [months, days, nanoseconds] = interval.counts();
        let moved = add(&value, &months, &days, &nanoseconds)?;
        self.strictly(expr, &moved, &template, &[vec![(time, value)], interval.durations].concat())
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
            let length =
                |of: &Physical| expr.clone().with_new_children(vec![of.clone(), like.clone()]);
            return self.lower(&map_results(case, length).map_err(external)?);
        }
        let Interval { months, days, nanoseconds, durations } = self.interval(interval, 1)?;
        let whole_days =
            (30 * i64::from(months) + i64::from(days)).checked_mul(NANOSECONDS_PER_DAY);
        let whole_days =
            whole_days.ok_or_else(|| decline!("an interval is too long for a kernel"))?;
        let length = sum(&nanoseconds, &whole_days.into())?.cast(&NANOSECONDS)?;
        self.strictly(expr, &length.cast(&self.type_of(like)?)?, &shown(interval), &durations)
    }

    /// A comparison of intervals. Arrow's is by months, then days, and only then nanoseconds.
    pub(super) fn compare_intervals(
        &self,
        expr: &Physical,
        binary: &BinaryExpr,
        op: Comparison,
    ) -> Result<Expr> {
        let (left, right) = (self.interval(binary.left(), 1)?, self.interval(binary.right(), 1)?);
        let (ours, theirs) = (left.counts(), right.counts());
        let mut holds = ours[2].compare(op, &theirs[2])?;
        let is_known = holds.is_null()?.not()?;
        for (ours, theirs) in ours.iter().zip(&theirs).take(2).rev() {
            let differ = ours.compare(Comparison::NotEqual, theirs)?;
            holds = differ.if_else(&ours.compare(op, theirs)?, &holds)?;
        }
        let template =
            format!("{} {} {}", shown(binary.left()), binary.op(), shown(binary.right()));
        let durations = few([left.durations, right.durations].concat())?;
        self.strictly(expr, &holds.only_if(&is_known)?, &template, &durations)
    }

    /// `kernel`, which is NULL where `expr` has an error for its `operands`.
    fn strictly(
        &self,
        expr: &Physical,
        kernel: &Expr,
        template: &str,
        operands: &[Operand],
    ) -> Result<Expr> {
        let parts = Vec::from_iter(operands.iter().map(|(part, value)| (*part, value)));
        let guarded = self.failing_if(expr, &parts, kernel, &kernel.is_null()?)?;
        Ok(guarded.shown_as(template, operands.iter().map(|(_, value)| value)))
    }

    /// `expr` times `sign`.
    fn interval<'e>(&self, expr: &'e Physical, sign: i32) -> Result<Interval<'e>> {
        if let Some(IntervalMonthDayNano { months, days, nanoseconds }) = interval_constant(expr)
            && let Some(nanoseconds) = nanoseconds.checked_mul(sign.into())
        {
            let (months, days) = fitting(months.checked_mul(sign), days.checked_mul(sign))?;
            return Ok(Interval {
                months,
                days,
                nanoseconds: nanoseconds.into(),
                durations: vec![],
            });
        }
        if let Some(negative) = expr.downcast_ref::<NegativeExpr>() {
            return self.interval(negative.arg(), -sign);
        }
        if let Some(both) = expr.downcast_ref::<BinaryExpr>()
            && let op @ (Operator::Plus | Operator::Minus) = *both.op()
        {
            let right =
                self.interval(both.right(), if op == Operator::Plus { sign } else { -sign })?;
            let sum = self.interval(both.left(), sign)?.plus(right)?;
            return Ok(Interval { durations: few(sum.durations)?, ..sum });
        }
        match expr.downcast_ref::<CastExpr>().map(CastExpr::expr) {
            Some(duration) if matches!(self.type_of(duration)?, DataType::Duration(_)) => {
                let value = self.lower(duration)?;
                let nanoseconds = value.try_cast(&NANOSECONDS)?.cast(&DataType::Int64)?;
                let nanoseconds = nanoseconds.arithmetic(Multiply, &i64::from(sign).into())?;
                Ok(Interval { months: 0, days: 0, nanoseconds, durations: vec![(duration, value)] })
            }
            _ => Err(decline!(
                "an interval has a kernel only if it is made of constants and durations"
            )),
        }
    }
}

fn few(durations: Vec<Operand>) -> Result<Vec<Operand>> {
    if durations.len() > MOST_DURATIONS {
        return Err(decline!("intervals of over {MOST_DURATIONS} durations have no kernel"));
    }
    Ok(durations)
}

/// The `CASE` that gives `change` of what this one gives.
fn map_results(
    case: &CaseExpr,
    change: impl Fn(&Physical) -> datafusion::error::Result<Physical>,
) -> datafusion::error::Result<Physical> {
    let arms = case.when_then_expr().iter().map(|(when, then)| Ok((when.clone(), change(then)?)));
    let arms = arms.collect::<datafusion::error::Result<_>>()?;
    let otherwise = case.else_expr().map(&change).transpose()?;
    Ok(Arc::new(CaseExpr::try_new(case.expr().cloned(), arms, otherwise)?))
}
