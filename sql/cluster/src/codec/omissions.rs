//! Parts of a node that `datafusion-proto` silently omits, though the answer depends on them. Each is
//! added to the serialised plan, or else the node is refused.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{ScalarValue, plan_err};
use datafusion::datasource::physical_plan::{CsvSource, FileGroup, FileScanConfig};
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_expr::window::{
    PlainAggregateWindowExpr, SlidingAggregateWindowExpr, StandardWindowExpr,
};
use datafusion::physical_plan::expressions::{Literal, lit};
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::memory::LazyMemoryExec;
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec, WindowUDFExpr};
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr, WindowExpr};
use datafusion_proto::protobuf::PhysicalWindowExprNode;
use datafusion_proto::protobuf::physical_plan_node::PhysicalPlanType as Kind;
use lanesql_engine::plans::debug_output::{self, WindowFlags};
use prost::Message;

use super::{Encode, damaged};
use crate::{Plan, Result};

/// Completes `node`, which is `plan` as DataFusion has serialised it.
pub fn fill(node: &mut Kind, plan: &Plan, encode: Encode) -> Result<()> {
    let scan = plan.downcast_ref::<DataSourceExec>();
    if let Some(files) = scan.and_then(|scan| scan.data_source().downcast_ref()) {
        return check_scan(files);
    }
    let whole = plan.downcast_ref().map(WindowAggExec::window_expr);
    let calls = whole.or(plan.downcast_ref().map(BoundedWindowAggExec::window_expr));
    let (Kind::Window(window), Some(calls)) = (node, calls) else { return Ok(()) };
    let mut calls = window.window_expr.iter_mut().zip(calls);
    calls.try_for_each(|(node, call)| fill_call(node, &**call, encode))
}

/// A node's whole limit. For most nodes, DataFusion sends only the low 32 bits.
#[derive(Message)]
pub struct Limit {
    #[prost(uint64, tag = 1)]
    skip: u64,
    #[prost(uint64, optional, tag = 2)]
    fetch: Option<u64>,
}

impl Limit {
    /// None if no bits would be lost.
    pub fn of(plan: &Plan) -> Option<Self> {
        let skip = plan.downcast_ref().map_or(0, GlobalLimitExec::skip) as u64;
        let fetch = plan.fetch().map(|fetch| fetch as u64);
        (skip.max(fetch.unwrap_or(0)) > u32::MAX.into()).then_some(Self { skip, fetch })
    }

    pub fn restore(self, plan: &Plan) -> Result<Plan> {
        let (skip, fetch) = (self.skip as usize, self.fetch.map(|fetch| fetch as usize));
        if let Some(limit) = plan.downcast_ref::<GlobalLimitExec>() {
            return Ok(Arc::new(GlobalLimitExec::new(limit.input().clone(), skip, fetch)));
        }
        if let Some((limit, fetch)) = plan.downcast_ref::<LocalLimitExec>().zip(fetch) {
            return Ok(Arc::new(LocalLimitExec::new(limit.input().clone(), fetch)));
        }
        plan.with_fetch(fetch).ok_or_else(|| damaged(format!("{} has no limit", plan.name())))
    }
}

/// DataFusion omits the projection of a series. So a series that gives no column is sent with its
/// column, under a projection that drops it. None for any other series.
pub fn with_its_column(series: &LazyMemoryExec) -> Result<Option<Plan>> {
    let ([generator], true) = (&series.generators()[..], series.schema().fields().is_empty())
    else {
        return Ok(None);
    };
    // Only its batches show the column's type.
    let first = generator.read().reset_state().write().generate_next_batch()?;
    let Some(first) = first else { return Ok(None) };
    let whole = Arc::new(LazyMemoryExec::try_new(first.schema(), vec![generator.clone()])?);
    Ok(Some(Arc::new(ProjectionExec::try_new(Vec::<ProjectionExpr>::new(), whole)?)))
}

fn check_scan(files: &FileScanConfig) -> Result<()> {
    let csv = files.file_source().downcast_ref::<CsvSource>();
    if files.file_compression_type.is_compressed() || csv.and_then(CsvSource::terminator).is_some()
    {
        return plan_err!(
            "an external table that is compressed or has its own line ends cannot be sent to a \
             worker; use read_csv or read_json"
        );
    }
    if !files.file_source().table_schema().virtual_columns().is_empty() {
        return plan_err!(
            "file_row_index cannot be sent to a worker; use a session without workers"
        );
    }
    let mut parts = files.file_groups.iter().flat_map(FileGroup::iter);
    if files.expr_adapter_factory.is_some() || parts.any(|part| !part.extensions.is_empty()) {
        return plan_err!("a scan with an adapter or an access plan cannot be sent to a worker");
    }
    Ok(())
}

/// Adds a call's flags, and refuses one that has a filter.
fn fill_call(
    node: &mut PhysicalWindowExprNode,
    call: &dyn WindowExpr,
    encode: Encode,
) -> Result<()> {
    let any = call.as_any();
    if any.is::<PlainAggregateWindowExpr>() || any.is::<SlidingAggregateWindowExpr>() {
        if debug_output::has_filter(call) {
            return plan_err!("FILTER in a window cannot be sent to a worker; use CASE");
        }
        return Ok(());
    }
    let function = any.downcast_ref().map(StandardWindowExpr::get_standard_func_expr);
    let function = function.and_then(|function| function.as_any().downcast_ref::<WindowUDFExpr>());
    let Some(function) = function else { return Ok(()) };
    let Some(WindowFlags { is_reversed, ignores_nulls }) = debug_output::window_flags(function)
    else {
        return plan_err!("{} cannot be sent to a worker", call.name());
    };
    node.ignore_nulls = ignores_nulls;
    // A call that DataFusion has reversed, to avoid a sort, counts its rows in the other direction.
    if is_reversed && matches!(function.fun().name(), "lag" | "lead" | "nth_value") {
        let Some(count) = function.args().get(1).map_or(Some(1), integer) else {
            return plan_err!("{} needs a whole number to be sent to a worker", call.name());
        };
        let place = 1..node.args.len().min(2);
        node.args.splice(place, [encode(&lit(count.wrapping_neg()))?]);
    }
    Ok(())
}

fn integer(expr: &Arc<dyn PhysicalExpr>) -> Option<i64> {
    let value = expr.downcast_ref::<Literal>()?.value();
    match value.cast_to(&DataType::Int64) {
        Ok(ScalarValue::Int64(count)) => count,
        _ => None,
    }
}
