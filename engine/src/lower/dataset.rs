//! The nodes that only datasets bring: expansion of a recorded list, and running reductions.

use datafusion::common::NullHandling;
use datafusion::physical_expr::window::WindowExpr;
use datafusion::physical_plan::unnest::UnnestExec;
use lanesql_gpu_ops::{Expr, Reducer, Result};

use super::Context;
use super::expr::Scope;
use super::lower_input;
use crate::error::decline;
use crate::fragment::{Fragment, Node, RunningReduction};
use crate::udf::Running;

pub fn lower_unnest(unnest: &UnnestExec, context: Context) -> Result<Fragment> {
    let drops_empty = unnest.options().null_handling == NullHandling::Drop;
    let ([column], [], true) =
        (unnest.list_column_indices(), unnest.struct_column_indices(), drops_empty)
    else {
        return Err(decline!(
            "unnesting has a kernel only in flat_map, and none after an _on_cpu closure"
        ));
    };
    let mut input = lower_input(unnest.input(), context)?;
    let output = &mut input.outputs[column.index_in_input_schema];
    let list = std::mem::replace(output, output.new_element()?);
    let element = output.clone();
    Ok(input.wrap(|input| Node::Expand { input, element, list }))
}

/// The reduction that a call of `running` is, and its result.
pub fn lower_running(
    running: &Running,
    call: &dyn WindowExpr,
    scope: &Scope,
) -> Result<(RunningReduction, Expr)> {
    let (keys, values) =
        (scope.lower_all(call.partition_by())?, scope.lower_all(&call.expressions())?);
    let (reducer, results) =
        (Reducer::clone(&running.reducer), running.reducer.new_results(&values)?);
    let result = Expr::record(&results)?;
    Ok((RunningReduction { keys, reducer, values, results }, result))
}
