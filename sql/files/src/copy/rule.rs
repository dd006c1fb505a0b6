//! Has a plan that writes files write them through lanesql's sink.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{SchemaExt, TableReference, internal_datafusion_err, plan_err};
use datafusion::datasource::file_format::file_type_to_format;
use datafusion::datasource::listing::ListingTable;
use datafusion::datasource::sink::DataSinkExec;
use datafusion::datasource::{TableType, provider_as_source, source_as_provider};
use datafusion::execution::SessionState;
use datafusion::logical_expr::dml::{CopyTo, InsertOp};
use datafusion::logical_expr::{DmlStatement, Expr, LogicalPlan, LogicalPlanBuilder, WriteOp};
use datafusion::optimizer::AnalyzerRule;
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use super::options::{APPEND, KEEP_KEYS, OVERWRITE, SINGLE_FILE, take_flag};
use super::sink::{Destination, Sink};
use super::target::Existing;
use crate::Result;

type Plan = Arc<dyn ExecutionPlan>;

/// An analyzer rule by which files are written to a hidden folder, and moved into place when whole.
#[derive(Debug)]
pub struct StagedWrites;

impl AnalyzerRule for StagedWrites {
    fn name(&self) -> &str {
        "staged_writes"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let staged = plan.transform_down(|node| {
            let (name, rows, write) = match &node {
                LogicalPlan::Analyze(_) | LogicalPlan::Explain(_) => {
                    return Ok(Transformed::no(node));
                }
                LogicalPlan::Copy(copy) => (
                    TableReference::bare(copy.output_url.as_str()),
                    &copy.input,
                    Write::Copy(copy.clone()),
                ),
                LogicalPlan::Dml(DmlStatement {
                    op: WriteOp::Insert(InsertOp::Append),
                    table_name,
                    target,
                    input,
                    ..
                }) if let Some(table) = source_as_provider(target)
                    .ok()
                    .and_then(|table| table.downcast_ref().cloned()) =>
                {
                    (table_name.clone(), input, Write::Insert(table))
                }
                _ => return Ok(Transformed::new(node, false, TreeNodeRecursion::Stop)),
            };
            let files = provider_as_source(Arc::new(Files {
                schema: rows.schema().inner().clone(),
                write,
            }));
            let insert = LogicalPlanBuilder::insert_into(
                LogicalPlan::clone(rows),
                name,
                files,
                InsertOp::Append,
            )?;
            Ok(Transformed::new(insert.build()?, true, TreeNodeRecursion::Stop))
        });
        Ok(staged?.data)
    }
}

/// The files that are to be written, as a table to insert into.
#[derive(Debug)]
struct Files {
    schema: SchemaRef,
    write: Write,
}

#[derive(Debug)]
enum Write {
    Copy(CopyTo),
    Insert(ListingTable),
}

fn copying(mut copy: CopyTo, state: &SessionState, rows: &Plan) -> Result<Destination> {
    let existing = match (take_flag(&mut copy, APPEND)?, take_flag(&mut copy, OVERWRITE)?) {
        (Some(true), Some(true)) => return plan_err!("a copy cannot both append and overwrite"),
        (_, Some(true)) => Existing::Overwrite,
        (Some(false), _) => Existing::Refuse,
        (Some(true), _) => Existing::Append,
        (None, _) => Existing::Keep,
    };
    let has_extension = copy.output_url.rsplit('/').next().is_some_and(|name| name.contains('.'));
    let is_single_file = take_flag(&mut copy, SINGLE_FILE)?.unwrap_or(has_extension);
    let keeps_keys = take_flag(&mut copy, KEEP_KEYS)?;
    Ok(Destination {
        format: file_type_to_format(&copy.file_type)?.create(state, &copy.options)?,
        is_folder: !is_single_file
            || !copy.partition_by.is_empty()
            || copy.output_url.ends_with('/'),
        path: copy.output_url,
        existing,
        is_table: false,
        keys: copy.partition_by,
        keeps_keys: keeps_keys
            .unwrap_or(state.config_options().execution.keep_partition_by_columns),
        schema: rows.schema(),
        order: rows.output_ordering().cloned(),
    })
}

fn inserting(table: &ListingTable, state: &SessionState, rows: &Plan) -> Result<Destination> {
    table.schema().logically_equivalent_names_and_types(&rows.schema())?;
    let Some(folder) = table.table_paths().first().filter(|path| path.is_collection()) else {
        return plan_err!("a table of one file cannot be inserted into; end its LOCATION with a /");
    };
    let orders: Vec<LexOrdering> =
        table.try_create_output_ordering(state.execution_props(), &[])?;
    let path = match folder.scheme() {
        "file" => folder.as_str().to_owned(),
        _ => format!("{}{}/", folder.object_store(), folder.prefix()),
    };
    Ok(Destination {
        format: table.options().format.clone(),
        path,
        is_folder: true,
        existing: Existing::Append,
        is_table: true,
        keys: table.options().table_partition_cols.iter().map(|(name, _)| name.clone()).collect(),
        keeps_keys: state.config_options().execution.keep_partition_by_columns,
        schema: table.schema(),
        order: orders.into_iter().next(),
    })
}

#[async_trait]
impl TableProvider for Files {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Plan> {
        Err(internal_datafusion_err!("files that are being written are never read"))
    }

    async fn insert_into(&self, session: &dyn Session, rows: Plan, _: InsertOp) -> Result<Plan> {
        let state = session.as_any().downcast_ref::<SessionState>();
        let state =
            state.ok_or_else(|| internal_datafusion_err!("a write needs a SessionState"))?;
        let destination = match &self.write {
            Write::Copy(copy) => copying(copy.clone(), state, &rows)?,
            Write::Insert(table) => inserting(table, state, &rows)?,
        };
        let order = destination.order.clone().map(Into::into);
        let sink = Sink::new(destination, rows.schema(), state)?;
        Ok(Arc::new(DataSinkExec::new(rows, Arc::new(sink), order)))
    }
}
