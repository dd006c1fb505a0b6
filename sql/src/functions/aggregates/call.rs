//! The clauses of an aggregate's call, which are handed on to the calls that it is rewritten into.

use std::sync::Arc;

use datafusion::common::not_impl_err;
use datafusion::functions::core::expr_fn::{get_field, r#struct};
use datafusion::functions_aggregate::first_last::{first_value_udaf, last_value_udaf};
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::functions_window::nth_value::{first_value_udwf, last_value_udwf};
use datafusion::logical_expr::expr::{
    AggregateFunction, NullTreatment, WindowFunction, WindowFunctionParams,
};
use datafusion::logical_expr::planner::{RawAggregateExpr, RawWindowExpr};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{
    AggregateUDF, Expr, SortExpr, WindowFrame, WindowFunctionDefinition, when,
};

use crate::Result;
use crate::corrections::expressions::has_part;

/// An end of the rows, in ascending order.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    First,
    Last,
}

#[derive(Clone)]
pub struct Call {
    distinct: bool,
    filter: Option<Box<Expr>>,
    /// The aggregate's own order, which a call with a window cannot have.
    order_by: Vec<SortExpr>,
    null_treatment: Option<NullTreatment>,
    window: Option<Window>,
}

#[derive(Clone)]
struct Window {
    partition_by: Vec<Expr>,
    order_by: Vec<SortExpr>,
    frame: WindowFrame,
}

impl Window {
    fn is_whole_partition(&self) -> bool {
        self.frame.start_bound.is_unbounded() && self.frame.end_bound.is_unbounded()
    }
}

impl From<&RawAggregateExpr> for Call {
    fn from(raw: &RawAggregateExpr) -> Self {
        let RawAggregateExpr { distinct, filter, order_by, null_treatment, .. } = raw.clone();
        Self { distinct, filter, order_by, null_treatment, window: None }
    }
}

impl From<&RawWindowExpr> for Call {
    fn from(raw: &RawWindowExpr) -> Self {
        let RawWindowExpr {
            distinct,
            filter,
            null_treatment,
            partition_by,
            order_by,
            window_frame: frame,
            ..
        } = raw.clone();
        let window = Some(Window { partition_by, order_by, frame });
        Self { distinct, filter, order_by: Vec::new(), null_treatment, window }
    }
}

impl Call {
    /// A call of `function` with these clauses.
    pub fn of(&self, function: Arc<AggregateUDF>, args: impl Into<Vec<Expr>>) -> Expr {
        let Self { distinct, filter, order_by, null_treatment, window } = self.clone();
        match window {
            Some(window) => self.over(window, function.into(), args.into()),
            None => Expr::AggregateFunction(AggregateFunction::new_udf(
                function,
                args.into(),
                distinct,
                filter,
                order_by,
                null_treatment,
            )),
        }
    }

    fn over(&self, window: Window, fun: WindowFunctionDefinition, args: Vec<Expr>) -> Expr {
        let params = WindowFunctionParams {
            args,
            partition_by: window.partition_by,
            order_by: window.order_by,
            window_frame: window.frame,
            filter: self.filter.clone(),
            null_treatment: self.null_treatment,
            distinct: self.distinct,
        };
        WindowFunction { fun, params }.into()
    }

    pub fn distinct(self) -> Self {
        Self { distinct: true, ..self }
    }

    /// Leaves out the rows in which `value` is NULL.
    pub fn skipping_null(self, value: &Expr) -> Self {
        let condition = value.clone().is_not_null();
        let earlier = self.filter.iter().flat_map(|filter| split_conjunction(filter));
        let earlier = earlier.filter(|earlier| **earlier != condition).cloned();
        let filter = conjunction(earlier.chain([condition.clone()])).map(Box::new);
        Self { filter, ..self }
    }

    /// The same for [`value_at`](Self::value_at), whose window function takes no filter.
    pub fn ignoring_nulls(self, value: &Expr) -> Self {
        match self.window {
            Some(_) => Self { null_treatment: Some(NullTreatment::IgnoreNulls), ..self },
            None => self.skipping_null(value),
        }
    }

    /// Takes the rows from one end of `key`. The call's own order then breaks ties.
    pub fn ordered_by(mut self, end: End, key: &Expr) -> Result<Self> {
        if self.window.is_some() {
            return not_impl_err!("the top values of a window are not supported");
        }
        self.order_by.insert(0, key.clone().sort(end == End::First, false));
        Ok(self)
    }

    /// Whether it has `WITHIN GROUP (ORDER BY value DESC)`.
    pub fn descends(&self) -> bool {
        self.order_by.first().is_some_and(|key| !key.asc)
    }

    /// For the function `name`, which orders its values itself and counts each.
    pub fn unordered(self, name: &str) -> Result<Self> {
        if self.distinct {
            return not_impl_err!("DISTINCT with {name} is not supported");
        }
        Ok(Self { order_by: Vec::new(), ..self })
    }

    /// `value` in the row at one end.
    pub fn value_at(&self, end: End, value: &Expr) -> Result<Expr> {
        let (aggregate, of_window) = match end {
            End::First => (first_value_udaf(), first_value_udwf()),
            End::Last => (last_value_udaf(), last_value_udwf()),
        };
        match self.window.clone() {
            None => Ok(self.of(aggregate, [value.clone()])),
            Some(_) if self.filter.is_some() => {
                not_impl_err!("FILTER is not supported for the first or last value of a window")
            }
            Some(window) => Ok(self.over(window, of_window.into(), vec![value.clone()])),
        }
    }

    /// `value` in the row that has the least or the greatest `key`.
    pub fn value_by_key(mut self, end: End, value: &Expr, key: &Expr) -> Result<Expr> {
        if self.window.is_none() {
            return Ok(self.ordered_by(end, key)?.of(first_value_udaf(), [value.clone()]));
        }
        if let Some(window) = self.window.clone().filter(Window::is_whole_partition) {
            let filter = self.filter.take();
            let passing = |value: &Expr| match &filter {
                Some(filter) => when(*filter.clone(), value.clone()).end(),
                None => Ok(value.clone()),
            };
            let order_by = vec![passing(key)?.sort(end == End::First, false)];
            let sorted = Window { order_by, frame: WindowFrame::new(None), ..window };
            return Ok(self.over(sorted, first_value_udwf().into(), vec![passing(value)?]));
        }
        // A window's aggregate takes no order, but structs compare by their first field.
        let mut pair = r#struct(vec![key.clone(), value.clone()]);
        // Its filter could not be sent to a worker.
        if let Some(filter) = self.filter.take() {
            pair = when(*filter, pair).end()?;
        }
        let extreme = if end == End::First { min_udaf() } else { max_udaf() };
        Ok(get_field(self.of(extreme, [pair]), "c1"))
    }

    /// Whether `argument` has a call that cannot stand inside this one.
    pub fn would_nest(&self, argument: &Expr) -> bool {
        has_part(argument, |part| match part {
            Expr::AggregateFunction(_) => self.window.is_none(),
            other => matches!(other, Expr::WindowFunction(_)),
        })
    }
}
