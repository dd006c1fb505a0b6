//! A `WITH` query has the same rows wherever it is read. DataFusion runs it once for each reading, and so
//! draws its samples and its `random()` again.
//!
//! Only the statement shows which of a plan's aliases are such queries, so those are [marked](mark) first.
//! Their rows are kept by a table that is made when the plan is analyzed, and so anew for each run.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::TableReference;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::datasource::provider_as_source;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, SubqueryAlias, TableType};
use datafusion::optimizer::AnalyzerRule;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use tokio::sync::OnceCell;

use super::expressions::{has_expr, rewrite_nodes};
use crate::Result;

/// A mark is an alias in this catalog. Its schema is the number of the query's readings, and its table the
/// query's name.
const MARKS: &str = "__drawn_once";

/// Marks those of the `WITH` queries with these names that are volatile, and are read more than once.
pub fn mark(plan: LogicalPlan, names: &[TableReference]) -> Result<LogicalPlan> {
    if names.is_empty() || count(&plan, is_volatile) == 0 {
        return Ok(plan);
    }
    let name_of = |node: &LogicalPlan| match node {
        LogicalPlan::SubqueryAlias(query) if count(&query.input, is_volatile) > 0 => {
            names.iter().find(|name| **name == query.alias)
        }
        _ => None,
    };
    let readings: HashMap<_, _> =
        names.iter().map(|name| (name, count(&plan, |node| name_of(node) == Some(name)))).collect();
    let marked = plan.transform_up_with_subqueries(|node| match name_of(&node) {
        Some(name) if readings[name] > 1 => {
            let mark = TableReference::full(MARKS, readings[name].to_string(), name.table());
            let marked = LogicalPlanBuilder::from(node.inputs()[0].clone()).alias(mark)?;
            marked.alias(name.clone())?.build().map(Transformed::yes)
        }
        _ => Ok(Transformed::no(node)),
    });
    Ok(marked?.data)
}

/// How often its statement reads the query, if `alias` is a mark.
fn readings(alias: &TableReference) -> Option<usize> {
    alias.schema().filter(|_| alias.catalog() == Some(MARKS))?.parse().ok()
}

fn is_volatile(node: &LogicalPlan) -> bool {
    has_expr(node, Expr::is_volatile_node)
}

/// The nodes of `plan` and of its subqueries that pass `test`.
fn count(plan: &LogicalPlan, test: impl Fn(&LogicalPlan) -> bool) -> usize {
    let mut count = 0;
    let _ = plan.apply_with_subqueries(|node| {
        count += usize::from(test(node));
        Ok(TreeNodeRecursion::Continue)
    });
    count
}

#[derive(Debug)]
pub struct DrawnOnce;

impl AnalyzerRule for DrawnOnce {
    fn name(&self) -> &str {
        "correct_draws"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        // Each query's scan, and the readings that are left to it. A view brings all of its own each time.
        let (mut scans, mut draws) = (HashMap::new(), 0);
        rewrite_nodes(plan, |node| {
            let LogicalPlan::SubqueryAlias(query) = node else { return Ok(None) };
            let Some(readings) = readings(&query.alias) else { return Ok(None) };
            if count(&query.input, is_volatile) == 0 || runs_again(&query.input) {
                return Ok(None);
            }
            let (scan, left) = match scans.remove(node) {
                Some((scan, left @ 1..)) => (scan, left),
                _ => {
                    draws += 1;
                    (scan_of(query, draws)?, readings)
                }
            };
            scans.insert(node.clone(), (scan.clone(), left - 1));
            Ok(Some(scan))
        })
    }
}

/// Whether the query runs for each row of an outer one, or for each round of a recursion around it.
fn runs_again(query: &LogicalPlan) -> bool {
    match query {
        LogicalPlan::RecursiveQuery(_) | LogicalPlan::Subquery(_) => false,
        LogicalPlan::TableScan(scan) => scan.source.table_type() == TableType::Temporary,
        _ => query.contains_outer_reference() || query.inputs().into_iter().any(runs_again),
    }
}

/// It has a name of its own, by which the queries that read it are told apart.
fn scan_of(query: &SubqueryAlias, number: usize) -> Result<LogicalPlan> {
    let fields = query.schema.fields().iter().map(|field| Field::clone(field).with_nullable(true));
    let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
    let table = Drawn { query: query.input.clone(), schema, rows: Arc::default() };
    let source = provider_as_source(Arc::new(table));
    LogicalPlanBuilder::scan(format!("drawn_{number}"), source, None)?
        .alias(query.alias.clone())?
        .build()
}

type Rows = Arc<OnceCell<(Vec<RecordBatch>, MemoryReservation)>>;

#[derive(Debug)]
struct Drawn {
    query: Arc<LogicalPlan>,
    schema: SchemaRef,
    rows: Rows,
}

#[async_trait]
impl TableProvider for Drawn {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let plan = session.create_physical_plan(&self.query).await?;
        let reading = Reading { plan, schema: self.schema(), rows: self.rows.clone() };
        let scan = StreamingTableExec::try_new(
            self.schema(),
            vec![Arc::new(reading)],
            projection,
            [],
            false,
            limit,
        )?;
        Ok(Arc::new(scan))
    }
}

/// The first one to start runs its plan for all.
#[derive(Debug, Clone)]
struct Reading {
    plan: Arc<dyn ExecutionPlan>,
    schema: SchemaRef,
    rows: Rows,
}

impl Reading {
    async fn batches(self, context: Arc<TaskContext>) -> Result<Vec<RecordBatch>> {
        let draw = async || {
            let memory = MemoryConsumer::new("a WITH query's rows").register(context.memory_pool());
            let (mut results, mut batches) = (execute_stream(self.plan, context)?, Vec::new());
            while let Some(batch) = results.try_next().await? {
                memory.try_grow(batch.get_array_memory_size())?;
                let size = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
                let columns = batch.columns().to_vec();
                batches.push(RecordBatch::try_new_with_options(
                    self.schema.clone(),
                    columns,
                    &size,
                )?);
            }
            Result::<_>::Ok((batches, memory))
        };
        Ok(self.rows.get_or_try_init(draw).await?.0.clone())
    }
}

impl PartitionStream for Reading {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = self.clone().batches(context).map_ok(|batches| stream::iter(batches).map(Ok));
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches.try_flatten_stream()))
    }
}
