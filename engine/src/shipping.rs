//! What it takes to run a plan in another process: the engine's own functions and tables as bytes,
//! and the routing of what has arrived. The transport is the caller's.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, Volatility, WindowUDF};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use lanesql_gpu_ops::{Lambda, Reducer};
use object_store::ObjectMeta;
use serde::{Deserialize, Serialize};

use crate::dataset::Plain;
use crate::error::into_datafusion;
pub use crate::lower::computes;
use crate::planner::{self, Stage};
pub use crate::planner::{can_be_partitioned_again, partitioned_like};
use crate::plans::Plan;
use crate::plans::guard::guarded;
use crate::plans::scans::{statistics, table_source};
use crate::plans::table_source::{Origin, Share, TableSourceExec};
use crate::udf::own::{NTH_VALID, OwnAggregate, OwnScalar};
use crate::udf::{Recorded, Reduce, Running, built_in};

/// Guards a finished plan, and routes its fragments. Its rows may then come in fewer partitions.
pub fn route(plan: Plan, config: &ConfigOptions) -> Result<Plan> {
    let routed = |plan: &Plan| {
        Ok(planner::plan(plan, Stage::Finished, config)?.unwrap_or_else(|| plan.clone()))
    };
    let plan = guarded(plan)?;
    match plan.downcast_ref::<CoalescePartitionsExec>() {
        Some(all) if plan.fetch().is_none() => {
            let input = routed(all.input())?;
            replace_children_if_necessary(plan, vec![input])
        }
        _ => routed(&plan),
    }
}

/// The rows that `plan` is expected to give.
pub fn estimated_rows(plan: &Plan) -> Option<usize> {
    statistics(plan).num_rows.get_value().copied()
}

/// The bytes of a function of [lanesql's own](crate::own), which is known by its name.
pub const OWN_FUNCTION: &[u8] = b"own";

/// The bytes of a function, or none if it is DataFusion's own and known by its name.
pub fn pack_scalar(function: &ScalarUDF) -> Result<Vec<u8>> {
    if function.inner().is::<OwnScalar>() {
        return Ok(OWN_FUNCTION.to_vec());
    }
    if function.inner().is::<Plain>() {
        return plan_err!(
            "a Rust closure of an _on_cpu method cannot be sent to a worker; \
             use a recorded closure, or a session without workers"
        );
    }
    let Some(recorded) = function.inner().downcast_ref::<Recorded>() else {
        return by_name(built_in::scalar(function).is_ok(), function.name());
    };
    let mut bytes = recorded.lambda.to_bytes().map_err(into_datafusion)?;
    bytes.push((function.signature().volatility == Volatility::Volatile).into());
    Ok(bytes)
}

/// As [`pack_scalar`].
pub fn pack_aggregate(function: &AggregateUDF) -> Result<Vec<u8>> {
    if function.inner().is::<OwnAggregate>() {
        return Ok(OWN_FUNCTION.to_vec());
    }
    match function.inner().downcast_ref::<Reduce>() {
        Some(reduce) => reduce.reducer.function().to_bytes().map_err(into_datafusion),
        None => by_name(built_in::aggregate(function).is_ok(), function.name()),
    }
}

/// As [`pack_scalar`].
pub fn pack_window(function: &WindowUDF) -> Result<Vec<u8>> {
    if *function == **NTH_VALID {
        return Ok(OWN_FUNCTION.to_vec());
    }
    match function.inner().downcast_ref::<Running>() {
        Some(running) => running.reducer.function().to_bytes().map_err(into_datafusion),
        None => by_name(built_in::window(function).is_ok(), function.name()),
    }
}

fn by_name(is_built_in: bool, name: &str) -> Result<Vec<u8>> {
    match is_built_in {
        true => Ok(Vec::new()),
        false => plan_err!("function {name} is Rust code, which cannot be sent to a worker"),
    }
}

/// A function that has arrived, and is yet to be accepted.
#[derive(Debug)]
pub struct Unpacked<T> {
    /// The function.
    pub function: T,
    /// Whether it calls a user's own source, which only a device can run.
    pub has_opencl_c: bool,
}

fn unpack<T>(
    bytes: &[u8],
    function: impl FnOnce(Lambda) -> lanesql_gpu_ops::Result<T>,
) -> Result<Unpacked<T>> {
    let lambda = Lambda::from_bytes(bytes).map_err(into_datafusion)?;
    let has_opencl_c = lambda.has_opencl_c();
    Ok(Unpacked { function: function(lambda).map_err(into_datafusion)?, has_opencl_c })
}

/// Undoes [`pack_scalar`].
pub fn unpack_scalar(name: &str, bytes: &[u8]) -> Result<Unpacked<ScalarUDF>> {
    let (volatility, bytes) = match bytes.split_last() {
        Some((0, bytes)) => (Volatility::Immutable, bytes),
        Some((_, bytes)) => (Volatility::Volatile, bytes),
        None => return plan_err!("there is no function {name}"),
    };
    unpack(bytes, |lambda| Ok(Recorded::with_volatility(name, lambda, volatility).into()))
}

/// Undoes [`pack_aggregate`].
pub fn unpack_aggregate(bytes: &[u8]) -> Result<Unpacked<AggregateUDF>> {
    unpack(bytes, |lambda| Ok(Reduce::new(Reducer::new(lambda)?).into()))
}

/// Undoes [`pack_window`].
pub fn unpack_window(bytes: &[u8]) -> Result<Unpacked<WindowUDF>> {
    if bytes == OWN_FUNCTION {
        return Ok(Unpacked { function: WindowUDF::clone(&NTH_VALID), has_opencl_c: false });
    }
    unpack(bytes, |lambda| Ok(Running::new(Reducer::new(lambda)?).into()))
}

/// One of `count` parts of the rows of a [`DatasetScan`], to be sent on.
pub fn dataset_part(plan: &Plan, index: usize, count: usize) -> Result<Plan> {
    let scan = table_source(plan);
    let part = scan.and_then(|scan| Some((scan.rows.part(Share::new(index, count))?, scan)));
    let Some((rows, scan)) = part else { return plan_err!("{} cannot be divided", plan.name()) };
    let partitions = plan.properties().partitioning.partition_count();
    Ok(Arc::new(TableSourceExec::new(rows, scan.columns.clone(), partitions)?))
}

/// A scan of a range, or of the lines of text files.
#[derive(Debug, Serialize, Deserialize)]
pub struct DatasetScan {
    origin: Origin,
    columns: Vec<usize>,
    partitions: usize,
}

impl DatasetScan {
    /// None if `plan` is anything else.
    pub fn of(plan: &Plan) -> Option<Self> {
        let scan = table_source(plan)?;
        let partitions = plan.properties().partitioning.partition_count();
        Some(Self { origin: scan.rows.origin()?, columns: scan.columns.clone(), partitions })
    }

    /// Its plan, which reads through the object stores of `context`. `find` gives the identity of each of
    /// its files, from the URL of the store, the path and the size.
    pub fn into_plan(
        self,
        context: &TaskContext,
        find: impl Fn(&str, &str, u64) -> Result<ObjectMeta>,
    ) -> Result<Plan> {
        let rows = self.origin.open(context, find)?;
        Ok(Arc::new(TableSourceExec::new(rows, self.columns, self.partitions)?))
    }
}
