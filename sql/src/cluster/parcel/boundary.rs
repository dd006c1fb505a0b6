//! A node that reads another stage, with what the planner knew of its rows.
//!
//! The library sends only their schema and partitioning. But the nodes above were planned for more: a
//! sort leaves out a key that is constant, and rows in the order of `a` are in that of an equal `b`.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Statistics, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{
    AcrossPartitions, ConstExpr, EquivalenceProperties, PhysicalSortExpr,
};
use datafusion::physical_plan::expressions::{Literal, lit};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PhysicalExpr, PlanProperties,
};
use datafusion_distributed::{
    BroadcastExec, NetworkBoundary, NetworkBoundaryExt, NetworkBroadcastExec, NetworkCoalesceExec,
    NetworkShuffleExec, Stage,
};
use datafusion_proto::protobuf::PhysicalExprNode;
use itertools::Itertools;
use prost::Message;

use super::{Decode, Encode, damaged};
use crate::Result;
use crate::cluster::{Plan, interleaves, leaf_methods};

/// What is known of the rows.
#[derive(Message)]
pub struct Facts {
    /// An estimate, which routing and the order of joins go by.
    #[prost(uint64, optional, tag = 1)]
    rows: Option<u64>,
    #[prost(message, repeated, tag = 2)]
    classes: Vec<Class>,
    #[prost(message, repeated, tag = 3)]
    constants: Vec<Constant>,
    #[prost(message, repeated, tag = 4)]
    orderings: Vec<Ordering>,
}

/// Expressions that are equal in every row.
#[derive(Message)]
struct Class {
    #[prost(message, repeated, tag = 1)]
    members: Vec<PhysicalExprNode>,
}

#[derive(Message)]
struct Constant {
    #[prost(message, required, tag = 1)]
    expr: PhysicalExprNode,
    /// Whether all partitions have the same value.
    #[prost(bool, tag = 2)]
    is_uniform: bool,
    #[prost(message, optional, tag = 3)]
    value: Option<PhysicalExprNode>,
}

#[derive(Message)]
struct Ordering {
    #[prost(message, repeated, tag = 1)]
    keys: Vec<Key>,
}

#[derive(Message)]
struct Key {
    #[prost(message, required, tag = 1)]
    expr: PhysicalExprNode,
    #[prost(bool, tag = 2)]
    descending: bool,
    #[prost(bool, tag = 3)]
    nulls_first: bool,
}

impl Facts {
    pub fn of(boundary: &Plan, rows: Option<usize>, encode: Encode) -> Result<Self> {
        let constant = |ConstExpr { expr, across_partitions }| {
            let (is_uniform, value) = match across_partitions {
                AcrossPartitions::Uniform(value) => (true, value.map(|value| encode(&lit(value)))),
                AcrossPartitions::Heterogeneous => (false, None),
            };
            Result::<_>::Ok(Constant {
                expr: encode(&expr)?,
                is_uniform,
                value: value.transpose()?,
            })
        };
        let key = |PhysicalSortExpr { expr, options }: &_| {
            let (descending, nulls_first) = (options.descending, options.nulls_first);
            Result::<_>::Ok(Key { expr: encode(expr)?, descending, nulls_first })
        };
        let known = boundary.equivalence_properties();
        let mut facts = Self { rows: rows.map(|rows| rows as u64), ..Self::default() };
        for members in known.eq_group().iter() {
            facts.classes.push(Class { members: members.iter().map(encode).try_collect()? });
        }
        facts.constants = known.constants().into_iter().map(constant).try_collect()?;
        for keys in known.oeq_class().iter().filter(|_| !interleaves(boundary)) {
            facts.orderings.push(Ordering { keys: keys.iter().map(key).try_collect()? });
        }
        Ok(facts)
    }

    /// `bare` is the boundary as the library has decoded it.
    pub fn restore(&self, bare: &Plan, decode: Decode) -> Result<Plan> {
        let boundary = bare.as_network_boundary().ok_or_else(|| damaged("a stage is missing"))?;
        let mut stage = boundary.input_stage().clone();
        if let (Stage::Remote(stage), Some(rows)) = (&mut stage, self.rows) {
            let (unknown, rows) = (Statistics::new_unknown(&bare.schema()), rows as usize);
            stage.runtime_stats = Some(unknown.with_num_rows(Precision::Inexact(rows)).into());
        }
        let known = self.added_to(EquivalenceProperties::new(bare.schema()), decode)?;
        Ok(knowing(bare, known, stage.task_count())?.with_input_stage(stage)?)
    }

    fn added_to(
        &self,
        mut known: EquivalenceProperties,
        decode: Decode,
    ) -> Result<EquivalenceProperties> {
        for class in &self.classes {
            for (a, b) in class.members.iter().tuple_windows() {
                known.add_equal_conditions(decode(a)?, decode(b)?)?;
            }
        }
        for constant in &self.constants {
            let value = constant.value.as_ref().map(decode).transpose()?;
            let value =
                value.and_then(|value| Some(value.downcast_ref::<Literal>()?.value().clone()));
            let across = match constant.is_uniform {
                true => AcrossPartitions::Uniform(value),
                false => AcrossPartitions::Heterogeneous,
            };
            known.add_constants([ConstExpr::new(decode(&constant.expr)?, across)])?;
        }
        for ordering in &self.orderings {
            let key = |&Key { ref expr, descending, nulls_first }: &_| {
                Ok(PhysicalSortExpr::new(decode(expr)?, SortOptions { descending, nulls_first }))
            };
            known.add_ordering(ordering.keys.iter().map(key).collect::<Result<Vec<_>>>()?);
        }
        Ok(known)
    }
}

/// A boundary like `bare`. It takes its properties from its input, which a worker does not have.
fn knowing(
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
