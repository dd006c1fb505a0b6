//! Recorded closures, and functions of lanesql's [`own`], as DataFusion's user-defined functions.
//!
//! A closure's holds an expression of the operators. Lowering takes that out again for the device, and on
//! the CPU the function evaluates it with Arrow's kernels.

pub mod built_in;
mod nth_valid;
pub mod own;
mod recorded;
mod reduce;
mod running;

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};

pub use recorded::Recorded;
pub use reduce::Reduce;
pub use running::Running;

use crate::plans::{Plan, nodes};

/// The functions whose kernels only the larger interpreter has, which `auto` mode does not use.
const COMPILED: [&str; 9] = [
    "regexp_replace",
    "regexp_match",
    "json_extract",
    "json_extract_string",
    "lpad",
    "rpad",
    "initcap",
    "md5",
    "levenshtein",
];

/// Whether `plan` calls one of those, or OpenCL C of the user's own. Its first run then waits for the compiler.
pub fn needs_compiler(plan: &Plan) -> bool {
    let is_call = |expr: &Arc<dyn PhysicalExpr>| {
        let Some(call) = expr.downcast_ref::<ScalarFunctionExpr>() else { return Ok(false) };
        let recorded = call.fun().inner().downcast_ref::<Recorded>();
        Ok(COMPILED.contains(&call.name()) || recorded.is_some_and(|own| own.lambda.has_opencl_c()))
    };
    let mut stop_at_call = |expr: &Arc<dyn PhysicalExpr>| {
        Ok(if expr.exists(is_call)? {
            TreeNodeRecursion::Stop
        } else {
            TreeNodeRecursion::Continue
        })
    };
    nodes(plan).any(|node| {
        matches!(node.apply_expressions(&mut stop_at_call), Ok(TreeNodeRecursion::Stop))
    })
}

/// DataFusion compares functions, to compute equal calls once. One of these equals only its clones.
#[derive(Debug)]
pub struct Unique<T>(Arc<T>);

impl<T> Unique<T> {
    pub fn new(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> Deref for Unique<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> PartialEq for Unique<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Eq for Unique<T> {}

impl<T> Hash for Unique<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}
