//! A prepared statement is corrected as any other is, and reads the tables that have its tables' names
//! when it runs. DataFusion optimizes one when it is prepared, which is before the corrections, and keeps
//! the tables that it had then.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use datafusion::common::{exec_datafusion_err, exec_err};
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::{LogicalPlan, Statement};
use datafusion::prelude::SessionContext;
use parking_lot::Mutex;

use crate::{Error, Result};

/// The text of each of a session's `PREPARE` statements, by its name.
#[derive(Clone, Default)]
pub struct Prepared(Arc<Mutex<HashMap<String, String>>>);

impl Prepared {
    /// The plan that `plan` runs, if it is an `EXECUTE`, and otherwise `plan` itself. `plan_again` gives the
    /// plan of a statement's text.
    pub async fn resolve<F: Future<Output = Result<LogicalPlan>>>(
        &self,
        plan: LogicalPlan,
        plan_again: impl FnOnce(String) -> F,
    ) -> Result<LogicalPlan> {
        let LogicalPlan::Statement(Statement::Execute(execute)) = &plan else { return Ok(plan) };
        let text =
            self.0.lock().get(&execute.name).cloned().ok_or_else(|| missing(&execute.name))?;
        // DataFusion puts the arguments in, in a context that has no optimizer.
        let context = SessionContext::from(
            SessionStateBuilder::new().with_optimizer_rules(Vec::new()).build(),
        );
        context.execute_logical_plan(plan_again(text).await?).await?;
        Ok(context.execute_logical_plan(plan).await?.into_unoptimized_plan())
    }

    /// What is left to run of `plan`, whose text is `sql`, once any `PREPARE` or `DEALLOCATE` has been carried out.
    pub fn record(&self, sql: &str, plan: LogicalPlan) -> Result<LogicalPlan> {
        match &plan {
            LogicalPlan::Statement(Statement::Prepare(prepare)) => {
                match self.0.lock().entry(prepare.name.clone()) {
                    Entry::Occupied(_) => {
                        return exec_err!("Prepared statement '{}' already exists", prepare.name);
                    }
                    Entry::Vacant(new) => drop(new.insert(sql.to_owned())),
                }
            }
            LogicalPlan::Statement(Statement::Deallocate(deallocate)) => {
                self.0.lock().remove(&deallocate.name).ok_or_else(|| missing(&deallocate.name))?;
            }
            _ => return Ok(plan),
        }
        Ok(LogicalPlan::default())
    }
}

fn missing(name: &str) -> Error {
    exec_datafusion_err!("Prepared statement '{name}' does not exist")
}
