//! Carries out a plan by DataFusion, and makes the tables and views that are lanesql's own.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::logical_expr::{
    CreateMemoryTable, CreateView, DdlStatement, EmptyRelation, LogicalPlan,
};
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::Statement as DataFusionStatement;
use sqlparser::ast;

use crate::Result;
use crate::corrections::keys::KeyedTable;
use crate::corrections::views::View;
use crate::statement::Statement;

/// As [`SessionContext::execute_logical_plan`]. DataFusion still decides whether a name may be taken, and
/// lanesql's table then replaces the one that it has made.
pub async fn execute(context: &SessionContext, mut plan: LogicalPlan) -> Result<DataFrame> {
    let own: Option<(_, Arc<dyn TableProvider>)> = match &mut plan {
        LogicalPlan::Ddl(DdlStatement::CreateView(create)) => {
            Some((create.name.clone(), Arc::new(view(context, create).await?)))
        }
        LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(create))
            if needs_keys(context, create)? =>
        {
            let table = Arc::new(KeyedTable::new(create, context).await?);
            let schema = create.input.schema().clone();
            create.input = Arc::new(LogicalPlan::EmptyRelation(EmptyRelation {
                produce_one_row: false,
                schema,
            }));
            Some((create.name.clone(), table))
        }
        _ => None,
    };
    let _replaced = Replaced::by(&plan, context).await;
    let result = context.execute_logical_plan(plan).await?;
    if let Some((name, table)) = own {
        context.deregister_table(name.clone())?;
        context.register_table(name, table)?;
    }
    Ok(result)
}

fn needs_keys(context: &SessionContext, create: &CreateMemoryTable) -> Result<bool> {
    Ok(!create.constraints.is_empty()
        && (create.or_replace || !context.table_exist(create.name.clone())?))
}

async fn view(context: &SessionContext, create: &CreateView) -> Result<View> {
    let (state, sql) = (context.state(), create.definition.clone().unwrap_or_default());
    let mut names = Vec::new();
    if let Statement::DataFusion(statement) =
        Statement::read(&sql, &state.config_options().sql_parser)?
        && let DataFusionStatement::Statement(statement) = *statement
        && let ast::Statement::CreateView(view) = *statement
    {
        let query = DataFusionStatement::Statement(Box::new(ast::Statement::Query(view.query)));
        names = state.resolve_table_references(&query)?;
    }
    View::new(&state, &create.name, sql, names, LogicalPlan::clone(&create.input)).await
}

/// Puts back the table that `CREATE OR REPLACE TABLE` has dropped, if the new one never comes.
struct Replaced<'a> {
    context: &'a SessionContext,
    name: TableReference,
    table: Arc<dyn TableProvider>,
}

impl<'a> Replaced<'a> {
    async fn by(plan: &LogicalPlan, context: &'a SessionContext) -> Option<Self> {
        let LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(create)) = plan else { return None };
        let table = context.table_provider(create.name.clone()).await.ok()?;
        Some(Self { context, name: create.name.clone(), table })
    }
}

impl Drop for Replaced<'_> {
    fn drop(&mut self) {
        if let Ok(false) = self.context.table_exist(self.name.clone()) {
            // This fails only if another has just taken the name.
            let _ = self.context.register_table(self.name.clone(), self.table.clone());
        }
    }
}
