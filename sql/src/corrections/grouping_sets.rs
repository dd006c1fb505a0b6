//! Keys that are equal or constant in the input of grouping sets are not so in the output, where each
//! set makes some of them NULL. DataFusion carries those facts over, and drops sorts by them.

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan, lit};
use datafusion::optimizer::AnalyzerRule;

use super::expressions::{has_expr, rewrite_nodes};
use super::opaque::OPAQUE;
use crate::Result;

#[derive(Debug)]
pub struct Keys;

impl AnalyzerRule for Keys {
    fn name(&self) -> &str {
        "correct_grouping_sets"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        Ok(plan)
    }
}
