//! What a call over a window is a call of: an aggregate, or a window function.

use std::sync::Arc;

use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::window::{
    PlainAggregateWindowExpr, SlidingAggregateWindowExpr, StandardWindowExpr,
    StandardWindowFunctionExpr, WindowExpr,
};

pub fn aggregate_of(call: &dyn WindowExpr) -> Option<&AggregateFunctionExpr> {
    let sliding = call.as_any().downcast_ref().map(SlidingAggregateWindowExpr::get_aggregate_expr);
    sliding.or(call.as_any().downcast_ref().map(PlainAggregateWindowExpr::get_aggregate_expr))
}

pub fn function_of(call: &dyn WindowExpr) -> Option<&Arc<dyn StandardWindowFunctionExpr>> {
    call.as_any().downcast_ref().map(StandardWindowExpr::get_standard_func_expr)
}
