//! Restores the [`LeafProperties`] of the two kinds of leaf that arrive without them: a reader of another
//! stage, and a series.

use std::fmt;
use std::sync::Arc;

use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Statistics, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::memory::LazyMemoryExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PhysicalExpr, PlanProperties,
};
use datafusion_distributed::{
    BroadcastExec, NetworkBoundary, NetworkBoundaryExt, NetworkBroadcastExec, NetworkCoalesceExec,
    NetworkShuffleExec, Stage,
};
use lanesql_engine::leaf_methods;

use super::{Decode, LeafProperties, damaged};
use crate::{Plan, Result};

/// The `bare` leaf that was decoded, with the properties that it had on the client.
pub fn restore(bare: &Plan, properties: &LeafProperties, decode: Decode) -> Result<Plan> {
    let known = properties.equivalences(bare, decode)?;
    if let Some(series) = bare.downcast_ref::<LazyMemoryExec>() {
        let mut series = LazyMemoryExec::try_new(bare.schema(), series.generators().clone())?;
        known.oeq_class().iter().for_each(|ordering| series.add_ordering(ordering.clone()));
        return Ok(Arc::new(series));
    }
    let boundary = bare.as_network_boundary().ok_or_else(|| damaged("a stage is missing"))?;
    let mut stage = boundary.input_stage().clone();
    if let (Stage::Remote(stage), Some(rows)) = (&mut stage, properties.rows) {
        let unknown = Statistics::new_unknown(&bare.schema());
        stage.runtime_stats = Some(unknown.with_num_rows(Precision::Inexact(rows as usize)).into());
    }
    Ok(boundary_with(bare, known, stage.task_count())?.with_input_stage(stage)?)
}

/// A boundary like `bare`, with the properties `known`. A boundary takes its properties from its input,
/// which a worker does not have, so it is built over a stand-in.
fn boundary_with(
    bare: &Plan,
    known: EquivalenceProperties,
    tasks: usize,
) -> Result<Box<dyn NetworkBoundary>> {
    let partitioning = bare.output_partitioning().clone();
    let input = |partitioning| -> Plan {
        let (emission, bounds) = (bare.pipeline_behavior(), bare.boundedness());
        let properties = PlanProperties::new(known, partitioning, emission, bounds).into();
        Arc::new(StandInExec { properties })
    };
    Ok(if bare.is::<NetworkShuffleExec>() {
        let whole = input(Partitioning::UnknownPartitioning(1));
        let spread = Arc::new(RepartitionExec::try_new(whole, partitioning)?);
        Box::new(NetworkShuffleExec::try_new(spread, tasks)?)
    } else if bare.is::<NetworkBroadcastExec>() {
        let copied = Arc::new(BroadcastExec::new(input(partitioning), 1));
        Box::new(NetworkBroadcastExec::try_new(copied, tasks)?)
    } else {
        Box::new(NetworkCoalesceExec::try_new(input(partitioning), tasks, tasks)?)
    })
}

#[derive(Debug)]
struct StandInExec {
    properties: Arc<PlanProperties>,
}

impl DisplayAs for StandInExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for StandInExec {
    leaf_methods!("StandInExec");

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        internal_err!("another stage has these rows")
    }
}
