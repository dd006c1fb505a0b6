//! `DELETE` and `UPDATE` change just the rows that the same `WHERE` selects, and only when they run.
//!
//! DataFusion picks what filters it can out of the optimized plan, and changes the table while it plans.
//! Any other condition, and one that has been optimized away, then holds for every row.
//!
//! Here the statement's query runs as any other does, over the table with a column of row numbers, and
//! its result says which rows to change. The table is then changed in one step, or not at all.

pub mod alias;
mod memory;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::{SchemaRef, UInt64Type};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{internal_datafusion_err, not_impl_err};
use datafusion::datasource::{TableType, provider_as_source, source_as_provider};
use datafusion::execution::SessionState;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{
    DmlStatement, Expr, LogicalPlan, LogicalPlanBuilder, WriteOp, ident,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_plan::{ExecutionPlan, collect};

use super::expressions::has_part;
use super::sink;
use crate::Result;
use memory::{Edit, ROW_NUMBER, Target};

#[derive(Debug)]
pub struct Edits;

impl AnalyzerRule for Edits {
    fn name(&self) -> &str {
        "correct_edits"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let corrected = plan.transform_down(|node| match node {
            LogicalPlan::Analyze(_) | LogicalPlan::Explain(_) => Ok(Transformed::no(node)),
            LogicalPlan::Dml(
                statement @ DmlStatement { op: WriteOp::Delete | WriteOp::Update, .. },
            ) => Ok(Transformed::new(as_insert(statement)?, true, TreeNodeRecursion::Stop)),
            _ => Ok(Transformed::new(node, false, TreeNodeRecursion::Stop)),
        });
        Ok(corrected?.data)
    }
}

/// The rows that a statement selects, and the new value of each column that it sets, by its position.
fn parts(statement: &DmlStatement) -> (&LogicalPlan, Vec<(usize, Expr)>) {
    let LogicalPlan::Projection(new_row) = &*statement.input else {
        return (&statement.input, Vec::new());
    };
    let is_set = |(position, value): &(usize, Expr)| {
        value.try_as_col().is_none_or(|column| {
            new_row.input.schema().maybe_index_of_column(column) != Some(*position)
        })
    };
    (
        &new_row.input,
        new_row
            .expr
            .iter()
            .map(|value| value.clone().unalias())
            .enumerate()
            .filter(is_set)
            .collect(),
    )
}

/// The statement as an insertion of its changes into a [`Writer`], which DataFusion plans as it should.
fn as_insert(statement: DmlStatement) -> Result<LogicalPlan> {
    let (table, (selected, assignments)) =
        (source_as_provider(&statement.target)?, parts(&statement));
    let (changes, edit) = match Target::of(&table) {
        Some(target) => {
            let columns = (statement.op == WriteOp::Update)
                .then(|| assignments.iter().map(|(column, _)| *column).collect());
            let edit = Arc::new(Edit::new(target, columns));
            let values = assignments
                .into_iter()
                .map(|(column, value)| value.alias(format!("__new_{column}")));
            let changes = LogicalPlanBuilder::from(numbered(selected.clone(), &edit)?);
            (changes.project([ident(ROW_NUMBER)].into_iter().chain(values))?, Some(edit))
        }
        None => (LogicalPlanBuilder::empty(false), None),
    };
    let (changes, name) = (changes.build()?, statement.table_name.clone());
    let writer = Writer { schema: changes.schema().inner().clone(), statement, edit };
    LogicalPlanBuilder::insert_into(
        changes,
        name,
        provider_as_source(Arc::new(writer)),
        InsertOp::Append,
    )?
    .build()
}

/// `selected`, with the number of each row in its table.
fn numbered(selected: LogicalPlan, edit: &Arc<Edit>) -> Result<LogicalPlan> {
    let numbered = selected.transform_up(|node| match node {
        LogicalPlan::TableScan(scan) => {
            LogicalPlanBuilder::scan(scan.table_name, provider_as_source(edit.clone()), None)?
                .build()
                .map(Transformed::yes)
        }
        _ => node.recompute_schema().map(Transformed::yes),
    });
    Ok(numbered?.data)
}

#[derive(Debug, Clone)]
struct Writer {
    schema: SchemaRef,
    statement: DmlStatement,
    /// None for a table that is not in memory, which edits itself.
    edit: Option<Arc<Edit>>,
}

type Plan = Arc<dyn ExecutionPlan>;

impl Writer {
    async fn write(self, changes: Vec<RecordBatch>, state: SessionState) -> Result<u64> {
        let plan = match &self.edit {
            Some(edit) => match edit.apply(&changes).await? {
                Some(rows) => return Ok(rows),
                // Another statement has changed the rows meanwhile, so this one starts again.
                None => state.create_physical_plan(&LogicalPlan::Dml(self.statement)).await?,
            },
            None => self.by_the_table(&state).await?,
        };
        let counts = collect(plan, state.task_ctx()).await?;
        Ok(counts
            .iter()
            .filter_map(|batch| batch.column(0).as_primitive_opt::<UInt64Type>())
            .flatten()
            .flatten()
            .sum())
    }

    /// Has a table of the user's own carry the statement out. Its interface takes only plain expressions.
    async fn by_the_table(&self, state: &SessionState) -> Result<Plan> {
        let (table, name) =
            (source_as_provider(&self.statement.target)?, &self.statement.table_name);
        let (selected, assignments) = parts(&self.statement);
        let simplifier = ExprSimplifier::new(
            SimplifyContext::builder()
                .with_schema(selected.schema().clone())
                .with_current_time()
                .build(),
        );
        let plain = |expr: Expr| {
            if has_part(&expr, |part| {
                matches!(
                    part,
                    Expr::ScalarSubquery(_)
                        | Expr::Exists(_)
                        | Expr::InSubquery(_)
                        | Expr::SetComparison(_)
                )
            }) {
                return not_impl_err!(
                    "{name} is not in memory, so a statement that changes it cannot have a subquery"
                );
            }
            Ok(unnormalize_col(simplifier.simplify(simplifier.coerce(expr, selected.schema())?)?))
        };
        let filters = match selected {
            LogicalPlan::Filter(filter) => {
                split_conjunction_owned(plain(filter.predicate.clone())?)
            }
            LogicalPlan::Limit(_) => {
                return not_impl_err!(
                    "{name} is not in memory, so DELETE from it cannot have a LIMIT"
                );
            }
            _ => Vec::new(),
        };
        if self.statement.op == WriteOp::Delete {
            return table.delete_from(state, filters).await;
        }
        let schema = table.schema();
        let assignments = assignments
            .into_iter()
            .map(|(column, value)| Ok((schema.field(column).name().clone(), plain(value)?)));
        table.update(state, assignments.collect::<Result<_>>()?, filters).await
    }
}

#[async_trait]
impl TableProvider for Writer {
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
        Err(internal_datafusion_err!("the changes to a table are never read"))
    }

    async fn insert_into(&self, session: &dyn Session, changes: Plan, _: InsertOp) -> Result<Plan> {
        let state = session.as_any().downcast_ref::<SessionState>().cloned();
        let (state, writer) = (
            state.ok_or_else(|| internal_datafusion_err!("an edit needs a SessionState"))?,
            self.clone(),
        );
        let name = if self.statement.op == WriteOp::Delete { "delete" } else { "update" };
        Ok(sink::writing(changes, name, move |changes| {
            writer.clone().write(changes, state.clone())
        }))
    }
}
