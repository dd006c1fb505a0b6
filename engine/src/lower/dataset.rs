//! The running reductions that datasets bring.

use datafusion::physical_expr::window::WindowExpr;
use lanesql_gpu_ops::{Expr, Reducer, Result};

use super::expr::Scope;
use crate::fragment::RunningReduction;
use crate::udf::Running;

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
