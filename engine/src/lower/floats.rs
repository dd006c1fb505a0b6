//! Whether a fragment has floats, which a device without 64-bit ones cannot compute with.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_plan::expressions::{CastExpr, Literal, TryCastExpr};

use super::expr::Physical;
use crate::plans::Plan;

/// For the nodes of `plan` down to its `inputs`. Every float comes from a column, a constant, a cast or a call.
pub fn has_floats(plan: &Plan, inputs: &[Plan]) -> bool {
    if plan.schema().flattened_fields().iter().any(|field| field.data_type().is_floating()) {
        return true;
    }
    if inputs.iter().any(|input| Arc::ptr_eq(input, plan)) {
        return false;
    }
    let search = |expr: &Physical| {
        expr.apply(|part| {
            Ok(if makes_a_float(part) {
                TreeNodeRecursion::Stop
            } else {
                TreeNodeRecursion::Continue
            })
        })
    };
    matches!(plan.apply_expressions(&mut { search }), Ok(TreeNodeRecursion::Stop))
        || plan.children().into_iter().any(|child| has_floats(child, inputs))
}

fn makes_a_float(expr: &Physical) -> bool {
    let made = (expr.downcast_ref::<CastExpr>().map(CastExpr::cast_type))
        .or_else(|| expr.downcast_ref::<TryCastExpr>().map(TryCastExpr::cast_type))
        .or_else(|| expr.downcast_ref::<ScalarFunctionExpr>().map(ScalarFunctionExpr::return_type));
    made.is_some_and(DataType::is_floating)
        || expr
            .downcast_ref::<Literal>()
            .is_some_and(|constant| constant.value().data_type().is_floating())
}
