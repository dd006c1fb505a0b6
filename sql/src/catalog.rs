//! Carries out a plan by DataFusion, and makes the tables and views that are lanesql's own.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::Schema;
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::common::runtime::SpawnedTask;
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{
    CreateMemoryTable, CreateView, DdlStatement, DmlStatement, EmptyRelation, LogicalPlan,
    LogicalPlanBuilder, UNNAMED_TABLE, WriteOp,
};
use datafusion::physical_plan::execute_stream_partitioned;
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::Statement as DataFusionStatement;
use futures::TryStreamExt;
use futures::future::try_join_all;
use itertools::Itertools;
use lanesql_engine::GpuExec;
use lanesql_engine::plans::guard::{TABLE, metered};
use lanesql_files::copy::with_distinct_names;
use sqlparser::ast;

use crate::borrowed::{copied, is_borrowed};
use crate::corrections::keys::KeyedTable;
use crate::corrections::views::View;
use crate::statement::Statement;
use crate::{Error, Result};

/// As [`SessionContext::execute_logical_plan`]. DataFusion still decides whether a name may be taken, and
/// lanesql's table then replaces the one that it has made.
pub async fn execute(context: &SessionContext, mut plan: LogicalPlan) -> Result<DataFrame> {
    if let LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(create)) = &mut plan
        && is_made(context, create)?
        && !matches!(*create.input, LogicalPlan::EmptyRelation(_))
    {
        let is_plain =
            create.constraints.is_empty() && !(create.if_not_exists && create.or_replace);
        let table = computed(context, &create.input, is_plain.then_some(&create.name)).await?;
        if is_plain {
            return register(context, create, table).await;
        }
        create.input = scan_of(table)?;
    }
    if let LogicalPlan::Dml(DmlStatement { op: WriteOp::Insert(_), input, .. }) = &mut plan
        && is_borrowed(input)
    {
        *input = scan_of(computed(context, input, None).await?)?;
    }
    let own: Option<(_, Arc<dyn TableProvider>)> = match &mut plan {
        LogicalPlan::Ddl(DdlStatement::CreateView(create)) => {
            Some((create.name.clone(), Arc::new(view(context, create).await?)))
        }
        LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(create))
            if !create.constraints.is_empty() && is_made(context, create)? =>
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
    let _replaced = match &plan {
        LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(create)) => {
            Replaced::by(create, context).await
        }
        _ => None,
    };
    let result = context.execute_logical_plan(plan).await?;
    if let Some((name, table)) = own {
        context.deregister_table(name.clone())?;
        context.register_table(name, table)?;
    }
    Ok(result)
}

fn is_made(context: &SessionContext, create: &CreateMemoryTable) -> Result<bool> {
    Ok(create.or_replace || !context.table_exist(create.name.clone())?)
}

/// DataFusion would cut the table's batches up, and the device's cache would no longer know them.
async fn register(
    context: &SessionContext,
    create: &CreateMemoryTable,
    table: MemTable,
) -> Result<DataFrame> {
    let table = table.with_column_defaults(create.column_defaults.iter().cloned().collect());
    let _replaced = Replaced::by(create, context).await;
    if create.or_replace {
        context.deregister_table(create.name.clone())?;
    }
    // Another statement may have taken the name meanwhile.
    if !(create.if_not_exists && context.table_exist(create.name.clone())?) {
        context.register_table(create.name.clone(), Arc::new(table))?;
    }
    Ok(DataFrame::new(context.state(), LogicalPlan::default()))
}

fn scan_of(table: MemTable) -> Result<Arc<LogicalPlan>> {
    let scan = LogicalPlanBuilder::scan(UNNAMED_TABLE, provider_as_source(Arc::new(table)), None);
    scan?.build().map(Arc::new)
}

/// The rows of `query`, which are computed now, within the memory limit. As in any new
/// table, each column may be NULL, whether or not the query's can, and has a name of its own.
async fn computed(
    context: &SessionContext,
    query: &LogicalPlan,
    name: Option<&TableReference>,
) -> Result<MemTable> {
    let rows = with_distinct_names(DataFrame::new(context.state(), query.clone()))?;
    let columns = rows.schema().inner().clone();
    let fields = columns.fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
    let schema =
        Arc::new(Schema::new_with_metadata(fields.collect_vec(), columns.metadata().clone()));
    let mut plan = rows.create_physical_plan().await?;
    if let Some((fragment, name)) =
        plan.downcast_ref::<GpuExec>().zip(name.filter(|_| !is_borrowed(query)))
    {
        plan = Arc::new(fragment.for_new_table(name.table()));
    }
    let partitions = execute_stream_partitioned(plan, Arc::new(rows.task_ctx()))?;
    let keep = if is_borrowed(query) { copied } else { Arc::clone };
    let gather = |batches| {
        let (mut batches, schema) = (metered(batches, TABLE, &context.task_ctx()), schema.clone());
        SpawnedTask::spawn(async move {
            let mut gathered = Vec::new();
            while let Some(batch) = batches.try_next().await? {
                let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
                gathered.push(RecordBatch::try_new_with_options(
                    schema.clone(),
                    batch.columns().iter().map(keep).collect(),
                    &rows,
                )?);
            }
            // The stream counts the rows for as long as it lasts.
            Result::<_>::Ok((gathered, batches))
        })
    };
    let joined = |task: SpawnedTask<_>| async {
        task.join_unwind().await.map_err(|error| Error::ExecutionJoin(error.into()))?
    };
    let gathered = try_join_all(partitions.into_iter().map(gather).map(joined)).await?;
    MemTable::try_new(schema, gathered.into_iter().map(|(batches, _)| batches).collect())
}

async fn view(context: &SessionContext, create: &CreateView) -> Result<View> {
    let (state, sql) = (context.state(), create.definition.clone().unwrap_or_default());
    let names = tables_of_view(&state, &sql)?;
    View::new(&state, &create.name, sql, names, LogicalPlan::clone(&create.input)).await
}

/// The tables that `sql` reads, if it is a `CREATE VIEW`.
pub fn tables_of_view(state: &SessionState, sql: &str) -> Result<Vec<TableReference>> {
    if let Statement::DataFusion(statement) =
        Statement::read(sql.into(), &state.config_options().sql_parser)?
        && let DataFusionStatement::Statement(statement) = *statement
        && let ast::Statement::CreateView(view) = *statement
    {
        let query = DataFusionStatement::Statement(Box::new(ast::Statement::Query(view.query)));
        return state.resolve_table_references(&query);
    }
    Ok(Vec::new())
}

/// Puts back the table that `CREATE OR REPLACE TABLE` has dropped, if the new one never comes.
struct Replaced<'a> {
    context: &'a SessionContext,
    name: TableReference,
    table: Arc<dyn TableProvider>,
}

impl<'a> Replaced<'a> {
    async fn by(create: &CreateMemoryTable, context: &'a SessionContext) -> Option<Self> {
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
