//! The nodes that only datasets bring: expansion of a recorded list, and running reductions.

use datafusion::common::NullHandling;
use datafusion::physical_expr::window::StandardWindowExpr;
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::windows::{WindowAggExec, WindowUDFExpr};
use lanesql_gpu_ops::{Expr, Result};

use super::expr::lower_exprs;
use super::{lower_input, order};
use crate::error::decline;
use crate::fragment::{Fragment, Node, RunningReduction};
use crate::udf::Running;

pub fn lower_unnest(unnest: &UnnestExec) -> Result<Fragment> {
    let drops_empty = unnest.options().null_handling == NullHandling::Drop;
    let ([column], [], true) =
        (unnest.list_column_indices(), unnest.struct_column_indices(), drops_empty)
    else {
        return Err(decline!(
            "unnesting has a kernel only in flat_map, and none after an _on_cpu closure"
        ));
    };
    let mut input = lower_input(unnest.input())?;
    let output = &mut input.outputs[column.index_in_input_schema];
    let list = std::mem::replace(output, output.new_element()?);
    let element = output.clone();
    Ok(input.wrap(|input| Node::Expand { input, element, list }))
}

pub fn lower_window(window: &WindowAggExec) -> Result<Fragment> {
    let mut fragment = order::in_owed_order(lower_input(window.input())?)?;
    for call in window.window_expr() {
        let standard = call.as_any().downcast_ref::<StandardWindowExpr>();
        let function = standard.and_then(|call| {
            call.get_standard_func_expr().as_any().downcast_ref::<WindowUDFExpr>()
        });
        let running =
            function.and_then(|function| function.fun().inner().downcast_ref::<Running>());
        let reducer = running.ok_or_else(|| decline!("it has no kernel"))?.reducer.clone();
        let keys = lower_exprs(call.partition_by(), &fragment.outputs)?;
        let values = lower_exprs(&call.expressions(), &fragment.outputs)?;
        let results = reducer.new_results(&values)?;
        fragment.outputs.push(Expr::record(&results)?);
        let reduction = Box::new(RunningReduction { keys, reducer, values, results });
        fragment = fragment.wrap(|input| Node::Running(input, reduction));
    }
    Ok(fragment)
}
