//! A prepared statement is corrected as any other is. DataFusion optimizes one when it is prepared, which
//! is before the analyzer, and so before the corrections.

use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::{LogicalPlan, Statement};
use datafusion::prelude::SessionContext;

use crate::Result;

/// A session's prepared statements. They are kept by a context of their own, which has no optimizer.
#[derive(Clone)]
pub struct Prepared(SessionContext);

impl Default for Prepared {
    fn default() -> Self {
        Self(SessionStateBuilder::new().with_optimizer_rules(Vec::new()).build().into())
    }
}

impl Prepared {
    /// What is left to run of `plan`, once any `PREPARE`, `EXECUTE` or `DEALLOCATE` has been carried out.
    pub async fn resolve(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        match plan {
            LogicalPlan::Statement(
                Statement::Prepare(_) | Statement::Execute(_) | Statement::Deallocate(_),
            ) => Ok(self.0.execute_logical_plan(plan).await?.into_unoptimized_plan()),
            other => Ok(other),
        }
    }
}
