//! One client's session, and what it does with each statement. It knows nothing of the protocol's messages.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{DataType, SchemaRef, UInt64Type};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{ScalarValue, not_impl_err, plan_err};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::{Expr, LogicalPlan, WriteOp};
use datafusion::prelude::DataFrame;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::pg_catalog::PgCatalog;
use super::request::{Control, Request, Words};
use super::variables::Variables;
use crate::session::Planned;
use crate::statement::{Parameters, Text};
use crate::{Result, Session};

pub struct Client {
    session: Session,
    pub variables: Arc<Variables>,
    /// It is set up when it is first asked.
    catalog: OnceCell<PgCatalog>,
    /// Between `BEGIN` and its end.
    block: Mutex<Option<Block>>,
}

/// There are no transactions, and each statement takes effect at once. But clients begin and commit them
/// unasked, so that is accepted.
#[derive(Default)]
struct Block {
    is_read_only: bool,
    has_written: bool,
}

/// A statement that has had no effect yet.
pub struct Step {
    /// The name by which its end is reported.
    command: String,
    work: Work,
}

enum Work {
    Control(Control),
    Rows(Box<DataFrame>),
    Session(Box<Planned>),
}

pub enum Outcome {
    Rows(SendableRecordBatchStream),
    Done {
        command: String,
        rows: Option<u64>,
    },
    /// The protocol is to forget this statement.
    Deallocated(String),
}

impl Step {
    fn plan(&self) -> Option<&LogicalPlan> {
        match &self.work {
            Work::Rows(rows) => Some(rows.logical_plan()),
            Work::Session(planned) if let Planned::Plan { plan, .. } = &**planned => Some(plan),
            _ => None,
        }
    }

    /// None if it gives no rows. Of one that writes, only the count is reported.
    pub fn columns(&self) -> Option<SchemaRef> {
        use LogicalPlan::{Copy, Ddl, Dml, Statement};
        let plan =
            self.plan().filter(|plan| !matches!(plan, Copy(_) | Ddl(_) | Dml(_) | Statement(_)));
        Some(plan?.schema().inner().clone())
    }

    /// The type that the statement implies for a parameter that has no value yet, counted from 1.
    pub fn parameter_type(&self, number: usize) -> Option<DataType> {
        let (plan, name, mut stated) = (self.plan()?, format!("${number}"), None);
        let is_it = |expr: &Expr| matches!(expr, Expr::Placeholder(found) if found.id == name);
        // DataFusion infers none for the operand of a cast, or for a limit.
        let visit = |node: &LogicalPlan| {
            let mut visit_part = |expr: &Expr| {
                match expr {
                    Expr::Cast(cast) if is_it(&cast.expr) => {
                        stated = Some(cast.field.data_type().clone())
                    }
                    _ if is_it(expr) && matches!(node, LogicalPlan::Limit(_)) => {
                        stated = Some(DataType::Int64)
                    }
                    _ => {}
                }
                Ok(TreeNodeRecursion::Continue)
            };
            node.apply_expressions(|expr| expr.apply(&mut visit_part))
        };
        plan.apply_with_subqueries(visit).ok()?;
        stated.or_else(|| plan.get_parameter_types().ok()?.remove(&name)?)
    }

    fn writes(&self) -> bool {
        let plan = match self.plan() {
            Some(LogicalPlan::Analyze(explained)) => Some(&*explained.input),
            plan => plan,
        };
        matches!(plan, Some(LogicalPlan::Copy(_) | LogicalPlan::Ddl(_) | LogicalPlan::Dml(_)))
    }
}

impl Client {
    pub fn new(shared: &Session) -> Self {
        let session = shared.connect();
        let variables = Arc::new(Variables::new(session.clone()));
        Self { session, variables, catalog: OnceCell::new(), block: Mutex::default() }
    }

    pub fn is_in_block(&self) -> bool {
        self.block.lock().is_some()
    }

    /// How many parameters `sql` has. This also refuses a statement that is past a limit.
    pub fn count_parameters(&self, sql: &str) -> Result<usize> {
        let config = self.session.context().copied_config();
        Ok(Text::from(sql).parameter_names(&config.options().sql_parser)?.len())
    }

    /// A parameter with no value stays a placeholder. `is_prepared` says whether the protocol has prepared a
    /// statement of some name.
    pub async fn plan(
        &self,
        sql: &str,
        values: Vec<Option<ScalarValue>>,
        is_prepared: impl Fn(&str) -> bool,
    ) -> Result<Step> {
        let words = Words::of(sql);
        let work = match words.request(is_prepared)? {
            Request::Control(control) => Work::Control(control),
            Request::Show(name) => {
                let value: ArrayRef = Arc::new(StringArray::from(vec![self.variables.get(&name)]));
                let row = RecordBatch::try_from_iter([(name, value)])?;
                Work::Rows(Box::new(self.session.context().read_batch(row)?))
            }
            Request::MaybeCatalog if let Some(rows) = self.ask_catalog(sql, &values).await? => {
                Work::Rows(Box::new(rows))
            }
            Request::MaybeCatalog | Request::Session => {
                let text = Text { sql, parameters: Some(&Parameters::partial(values)) };
                Work::Session(Box::new(self.session.plan(text).await?))
            }
        };
        Ok(Step { command: words.command(), work })
    }

    async fn ask_catalog(
        &self,
        sql: &str,
        values: &[Option<ScalarValue>],
    ) -> Result<Option<DataFrame>> {
        self.count_parameters(sql)?;
        let start = || PgCatalog::new(&self.session, self.variables.clone());
        let catalog = self.catalog.get_or_try_init(start).await?;
        let plan = catalog.plan(sql).await?;
        plan.map(|plan| catalog.rows(plan, values.iter().cloned().collect())).transpose()
    }

    pub async fn run(&self, step: Step) -> Result<Outcome> {
        let (gives_rows, writes) = (step.columns().is_some(), step.writes());
        let command = match step.plan() {
            Some(LogicalPlan::Dml(change)) if matches!(change.op, WriteOp::Insert(_)) => {
                "INSERT 0".to_owned()
            }
            _ => step.command,
        };
        if writes && self.block.lock().as_ref().is_some_and(|block| block.is_read_only) {
            return plan_err!("the transaction is read-only");
        }
        let result = match step.work {
            Work::Control(control) => return self.control(control, command),
            Work::Rows(rows) => *rows,
            Work::Session(planned) => self.session.run_at_once(*planned).await?,
        };
        self.block.lock().iter_mut().for_each(|block| block.has_written |= writes);
        if gives_rows {
            return result.execute_stream().await.map(Outcome::Rows);
        }
        let counts = result.collect().await?;
        let count = |batch: &RecordBatch| {
            batch.columns().first()?.as_primitive_opt::<UInt64Type>()?.iter().next()?
        };
        Ok(Outcome::Done { command, rows: counts.first().and_then(count) })
    }

    fn control(&self, control: Control, command: String) -> Result<Outcome> {
        let mut block = self.block.lock();
        let mut is_too_late = false;
        match control {
            Control::Begin { is_read_only } => {
                block.get_or_insert_default().is_read_only = is_read_only
            }
            Control::Commit => *block = None,
            Control::Rollback => is_too_late = block.take().is_some_and(|block| block.has_written),
            Control::RollbackToSavepoint => {
                is_too_late = block.as_ref().is_some_and(|it| it.has_written)
            }
            Control::Set { name, value } => self.variables.set(&name, value.as_deref())?,
            Control::Deallocate(name) => return Ok(Outcome::Deallocated(name)),
            Control::ResetAll => self.variables.reset_all(),
            Control::Nothing => {}
        }
        if is_too_late {
            return not_impl_err!(
                "ROLLBACK is not supported: each statement took effect at once, and its changes stay"
            );
        }
        Ok(Outcome::Done { command, rows: None })
    }
}
