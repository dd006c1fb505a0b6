//! `RANGE` frames of months, or of days in a zone with summer time.
//!
//! Their bounds can move back as the rows go on: a month before both 29 March at 23:00 and 30 March at 01:00
//! is 28 February. DataFusion only ever searches ahead, so such a call is given the whole partition, and finds
//! each row's frame itself.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, make_comparator};
use datafusion::arrow::datatypes::{DataType, FieldRef, Schema};
use datafusion::common::{ScalarValue, internal_err, not_impl_err};
use datafusion::error::Result;
use datafusion::logical_expr::WindowFrameBound::{self, CurrentRow, Following, Preceding};
use datafusion::logical_expr::{
    Accumulator, LimitEffect, Operator, PartitionEvaluator, WindowFrame, WindowFrameUnits,
};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::{BinaryExpr, lit};
use datafusion::physical_expr::window::{
    StandardWindowExpr, StandardWindowFunctionExpr, WindowExpr,
};
use datafusion::physical_expr::{PhysicalExpr, PhysicalSortExpr, ScalarFunctionExpr};
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};

use super::window_calls::{aggregate_of, function_of};
use super::{Plan, debug_output};
use crate::udf::calendar::{ADD_IN_ZONE, has_changing_offset};

type Call = Arc<dyn WindowExpr>;

/// The value of `key` that is `offset` ahead of the current row's, or behind it.
pub fn limit(
    key: &PhysicalSortExpr,
    offset: &ScalarValue,
    is_ahead: bool,
    schema: &Schema,
) -> Result<Arc<dyn PhysicalExpr>> {
    let (adds, key) = (is_ahead != key.options.descending, key.expr.clone());
    if has_changing_offset(&key.data_type(schema)?) {
        let offset = if adds { offset.clone() } else { offset.arithmetic_negate()? };
        let (function, arguments) = (ADD_IN_ZONE.clone(), vec![key, lit(offset)]);
        let sum = ScalarFunctionExpr::try_new(function, arguments, schema, Arc::default())?;
        return Ok(Arc::new(sum));
    }
    let op = if adds { Operator::Plus } else { Operator::Minus };
    Ok(Arc::new(BinaryExpr::new(key, op, lit(offset.clone()))))
}

/// What stands in place of `node`, if it is a window with such a frame.
pub fn searching(node: &Plan) -> Result<Option<Plan>> {
    let bounded = node.downcast_ref::<BoundedWindowAggExec>();
    let (calls, input, keys) = match (node.downcast_ref::<WindowAggExec>(), bounded) {
        (Some(whole), _) => (whole.window_expr(), whole.input(), whole.partition_keys()),
        (_, Some(bounded)) => (bounded.window_expr(), bounded.input(), bounded.partition_keys()),
        _ => return Ok(None),
    };
    let schema = input.schema();
    if !calls.iter().any(|call| may_move_back(call, &schema)) {
        return Ok(None);
    }
    let calls = calls.iter().map(|call| Searching::instead_of(call, &schema));
    let (calls, input) = (calls.collect::<Result<_>>()?, input.clone());
    Ok(Some(match bounded.map(|bounded| bounded.input_order_mode.clone()) {
        Some(order) => {
            Arc::new(BoundedWindowAggExec::try_new(calls, input, order, !keys.is_empty())?)
        }
        None => Arc::new(WindowAggExec::try_new(calls, input, !keys.is_empty())?),
    }))
}

/// The call that DataFusion planned, whether or not it has been made [`searching`].
pub fn as_planned(call: &Call) -> &Call {
    let searching = function_of(&**call).and_then(|function| function.as_any().downcast_ref());
    searching.map_or(call, |Searching { call, .. }| call)
}

fn bounds(call: &Call) -> [&WindowFrameBound; 2] {
    [&call.get_window_frame().start_bound, &call.get_window_frame().end_bound]
}

fn may_move_back(call: &Call, schema: &Schema) -> bool {
    let key = call.order_by().first().map(|key| key.expr.data_type(schema));
    let Some(Ok(key @ DataType::Timestamp(..))) = key else { return false };
    let is_uneven = |bound: &WindowFrameBound| match bound {
        Preceding(ScalarValue::IntervalMonthDayNano(Some(offset)))
        | Following(ScalarValue::IntervalMonthDayNano(Some(offset))) => {
            offset.months != 0 || offset.days != 0 && has_changing_offset(&key)
        }
        _ => false,
    };
    let reads_frame = |function: &Arc<dyn StandardWindowFunctionExpr>| {
        function.create_evaluator().is_ok_and(|evaluator| evaluator.uses_window_frame())
    };
    bounds(call).into_iter().any(is_uneven) && function_of(&**call).is_none_or(reads_frame)
}

/// Takes the arguments of `call`, and then the two limits of each row's frame.
#[derive(Debug)]
struct Searching {
    call: Call,
    arguments: Vec<Arc<dyn PhysicalExpr>>,
}

impl Searching {
    fn instead_of(call: &Call, schema: &Schema) -> Result<Call> {
        if !may_move_back(call, schema) {
            return Ok(call.clone());
        }
        if let Some(aggregate) = aggregate_of(&**call).filter(|_| debug_output::has_filter(&**call))
        {
            return not_impl_err!(
                "{} takes no FILTER over a frame of months, or of days in a time zone",
                aggregate.fun().name()
            );
        }
        let (mut arguments, key) = (call.expressions(), &call.order_by()[0]);
        for bound in bounds(call) {
            arguments.push(match bound {
                Preceding(offset) if !offset.is_null() => limit(key, offset, false, schema)?,
                Following(offset) if !offset.is_null() => limit(key, offset, true, schema)?,
                Preceding(_) | Following(_) | CurrentRow => key.expr.clone(),
            });
        }
        let all = || ScalarValue::UInt64(None);
        let frame =
            WindowFrame::new_bounds(WindowFrameUnits::Rows, Preceding(all()), Following(all()));
        Ok(Arc::new(StandardWindowExpr::new(
            Arc::new(Self { call: call.clone(), arguments }),
            call.partition_by(),
            call.order_by(),
            Arc::new(frame),
        )))
    }
}

impl StandardWindowFunctionExpr for Searching {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn field(&self) -> Result<FieldRef> {
        self.call.field()
    }

    fn expressions(&self) -> Vec<Arc<dyn PhysicalExpr>> {
        self.arguments.clone()
    }

    fn name(&self) -> &str {
        self.call.name()
    }

    fn create_evaluator(&self) -> Result<Box<dyn PartitionEvaluator>> {
        let function = match (function_of(&*self.call), aggregate_of(&*self.call)) {
            (Some(function), _) => function.create_evaluator()?,
            (_, Some(aggregate)) => Box::new(Accumulating {
                aggregate: aggregate.clone(),
                slides: !bounds(&self.call)[0].is_unbounded(),
                held: None,
            }),
            _ => return internal_err!("{} is no known kind of window call", self.name()),
        };
        let (call, arguments) = (self.call.clone(), self.arguments.len() - 2);
        Ok(Box::new(Partition { call, arguments, function, frames: None }))
    }

    fn limit_effect(&self) -> LimitEffect {
        LimitEffect::Unknown
    }
}

/// It is asked for each row's value in turn, once the partition is complete.
#[derive(Debug)]
struct Partition {
    call: Call,
    /// How many the call itself has.
    arguments: usize,
    function: Box<dyn PartitionEvaluator>,
    /// Those of the rows that are still to come.
    frames: Option<std::vec::IntoIter<Range<usize>>>,
}

impl Partition {
    /// The place of each row's start (side 0) or end (side 1) among the sorted `keys`.
    fn edges(&self, side: usize, keys: &ArrayRef, limits: &ArrayRef) -> Result<Vec<usize>> {
        if bounds(&self.call)[side].is_unbounded() {
            return Ok(vec![side * keys.len(); keys.len()]);
        }
        let compare = make_comparator(keys, limits, self.call.order_by()[0].options)?;
        let comes_before = |other, row| match side {
            0 => compare(other, row).is_lt(),
            _ => compare(other, row).is_le(),
        };
        let rows = Vec::from_iter(0..keys.len());
        Ok(rows
            .iter()
            .map(|&row| rows.partition_point(|&other| comes_before(other, row)))
            .collect())
    }
}

impl PartitionEvaluator for Partition {
    fn uses_window_frame(&self) -> bool {
        true
    }

    fn evaluate(&mut self, values: &[ArrayRef], _: &Range<usize>) -> Result<ScalarValue> {
        let (arguments, [starts, ends, keys, ..]) = values.split_at(self.arguments) else {
            return internal_err!("a frame has no limits");
        };
        if self.frames.is_none() {
            let edges = self.edges(0, keys, starts)?.into_iter().zip(self.edges(1, keys, ends)?);
            let frames = edges.map(|(start, end)| start..end.max(start));
            self.frames = Some(Vec::from_iter(frames).into_iter());
        }
        match self.frames.as_mut().and_then(Iterator::next) {
            Some(frame) => self.function.evaluate(arguments, &frame),
            None => internal_err!("a partition has grown after its end"),
        }
    }
}

/// An aggregate over frames that mostly move ahead. It starts again where one moves back.
#[derive(Debug)]
struct Accumulating {
    aggregate: AggregateFunctionExpr,
    slides: bool,
    held: Option<(Box<dyn Accumulator>, Range<usize>)>,
}

impl PartitionEvaluator for Accumulating {
    fn evaluate(&mut self, values: &[ArrayRef], frame: &Range<usize>) -> Result<ScalarValue> {
        if frame.is_empty() {
            return self.aggregate.default_value(self.aggregate.field().data_type());
        }
        let (mut accumulator, held) = match self.held.take() {
            Some((accumulator, held)) if held.contains(&frame.start) && held.end <= frame.end => {
                (accumulator, held)
            }
            _ if self.slides => {
                (self.aggregate.create_sliding_accumulator()?, frame.start..frame.start)
            }
            _ => (self.aggregate.create_accumulator()?, 0..0),
        };
        let rows = |rows: Range<usize>| {
            Vec::from_iter(values.iter().map(|values| values.slice(rows.start, rows.len())))
        };
        if held.end < frame.end {
            accumulator.update_batch(&rows(held.end..frame.end))?;
        }
        if held.start < frame.start {
            accumulator.retract_batch(&rows(held.start..frame.start))?;
        }
        self.held.insert((accumulator, frame.clone())).0.evaluate()
    }
}
