//! From a statement to its logical plan, with forgiveness for letter case and help with mistakes.

mod binding;
mod columns;
pub mod mistakes;
mod scopes;
mod similar;

use std::sync::Arc;

use datafusion::execution::SessionState;
use datafusion::logical_expr::{DdlStatement, LogicalPlan};
use datafusion::sql::parser::Statement as DataFusionStatement;

pub use similar::{did_you_mean, nearest};

use crate::files::{Files, Mentions};
use crate::statement::tokenize;
use crate::{Result, copy, limits};

pub struct Planner<'a> {
    state: &'a SessionState,
    mentions: Mentions<'a>,
}

impl<'a> Planner<'a> {
    pub fn new(files: &'a Arc<Files>, state: &'a SessionState) -> Self {
        Self { state, mentions: Mentions::new(files, state) }
    }

    /// The plan of `statement`, whose text is `sql`.
    pub async fn plan(&self, sql: &str, statement: DataFusionStatement) -> Result<LogicalPlan> {
        limits::check_tables(&statement)?;
        let planned = match self.attempt(statement).await {
            Ok(plan) => Ok(plan),
            Err(error) => {
                let tokens = tokenize(sql, &self.state.config_options().sql_parser)?;
                Box::pin(self.respell(tokens, error)).await
            }
        };
        let mut plan = planned.map_err(|error| mistakes::in_tables(error, self.state))?;
        if let LogicalPlan::Ddl(DdlStatement::CreateView(view)) = &mut plan {
            view.definition = Some(sql.trim().trim_end_matches(';').to_owned());
        }
        Ok(plan)
    }

    async fn attempt(&self, mut statement: DataFusionStatement) -> Result<LogicalPlan> {
        copy::settle_options(self.state, &mut statement)?;
        let state = self.mentions.lend(&mut statement)?;
        if let Some(trial) = binding::reading_replaced_columns(&statement)
            && let Err(error) = state.statement_to_plan(trial).await
            && columns::missing(&error).next().is_some()
        {
            return Err(error);
        }
        let risks = binding::Risks::of(&statement);
        let plan = state.statement_to_plan(statement).await?;
        limits::check_plan(&plan)?;
        risks.check(&plan)?;
        Ok(plan)
    }
}
