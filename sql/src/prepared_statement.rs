//! Statements with parameters, and scripts. Each has taken effect when it returns, unless it is a query.

use datafusion::arrow::compute::concat_batches;
use datafusion::common::{ScalarValue, plan_datafusion_err};
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::DataFrame;
use futures::TryStreamExt;

use crate::session::Planned;
use crate::statement::{Parameters, Statement, Text};
use crate::{Result, Session, script};

impl Session {
    /// Runs one statement with values for its parameters: `?`, `$1` or `$name`. Each means what its
    /// literal would, and no value can become SQL.
    ///
    /// A query runs when its `DataFrame` is collected or streamed. Any other statement has taken effect
    /// when this returns, and so has an `INSERT`, which [`sql`](Self::sql) only plans.
    ///
    /// ```
    /// # #[tokio::main]
    /// # async fn main() -> lanesql::Result<()> {
    /// let session = lanesql::Session::new();
    /// session.execute("CREATE TABLE t AS SELECT ? AS city", ["O'Fallon".into()]).await?;
    /// session.execute("INSERT INTO t VALUES ($1)", ["Oslo".into()]).await?;
    /// assert_eq!(session.sql("FROM t").await?.count().await?, 2);
    /// # Ok(()) }
    /// ```
    pub async fn execute(&self, sql: &str, values: impl Into<Parameters>) -> Result<DataFrame> {
        let planned = self.plan(Text { sql, parameters: Some(&values.into()) }).await?;
        self.run_at_once(planned).await
    }

    /// Runs the statements of a script in order, up to the first that fails, and gives the last one's
    /// result as [`execute`](Self::execute) does. The rows of earlier queries are dropped.
    pub async fn execute_script(&self, script: &str) -> Result<DataFrame> {
        let mut statements = script::split(script);
        let last = statements
            .pop()
            .ok_or_else(|| plan_datafusion_err!("there is no SQL statement to run"))?;
        for statement in statements {
            let drained = async {
                let mut batches = self.execute(&statement.sql, []).await?.execute_stream().await?;
                while batches.try_next().await?.is_some() {}
                Result::<()>::Ok(())
            };
            drained.await.map_err(|error| error.context(format!("line {}", statement.line)))?;
        }
        self.execute(&last.sql, [])
            .await
            .map_err(|error| error.context(format!("line {}", last.line)))
    }

    /// Checks the syntax of one statement, which can then be run with different values.
    ///
    /// ```
    /// use lanesql::{Parameters, Session};
    ///
    /// # #[tokio::main]
    /// # async fn main() -> lanesql::Result<()> {
    /// let statement = Session::new().prepare("SELECT * FROM range(10) WHERE value >= $least")?;
    /// assert_eq!(statement.parameters(), ["least"]);
    /// let rows = statement.execute(Parameters::named([("least", 7.into())])).await?;
    /// assert_eq!(rows.count().await?, 3);
    /// # Ok(()) }
    /// ```
    pub fn prepare(&self, sql: &str) -> Result<PreparedStatement> {
        let config = self.context().copied_config();
        let options = &config.options().sql_parser;
        let parameters = Text::from(sql).parameter_names(options)?;
        // The parser wants a string and no parameter in some places, such as for the path of a `COPY`.
        let strings =
            Parameters::named(parameters.iter().map(|name| (name, ScalarValue::from(""))));
        let with_strings = Text { sql, parameters: Some(&strings) };
        Statement::read(sql.into(), options).or_else(|_| Statement::read(with_strings, options))?;
        Ok(PreparedStatement { session: self.clone(), sql: sql.to_owned(), parameters })
    }

    /// As `run`, but only a query is left to run later.
    pub(crate) async fn run_at_once(&self, planned: Planned) -> Result<DataFrame> {
        let result = self.run(planned).await?;
        if !matches!(result.logical_plan(), LogicalPlan::Dml(_) | LogicalPlan::Analyze(_)) {
            return Ok(result);
        }
        let columns = result.schema().inner().clone();
        self.context().read_batch(concat_batches(&columns, &result.collect().await?)?)
    }
}

/// A statement whose syntax has been checked. Each run reads the tables that have its tables' names then.
#[derive(Debug, Clone)]
pub struct PreparedStatement {
    session: Session,
    sql: String,
    parameters: Vec<String>,
}

impl PreparedStatement {
    /// The names of its parameters, without their `$`. Those of `?` are `1`, `2` and so on.
    pub fn parameters(&self) -> &[String] {
        &self.parameters
    }

    /// Runs it, as [`Session::execute`] does.
    pub async fn execute(&self, values: impl Into<Parameters>) -> Result<DataFrame> {
        self.session.execute(&self.sql, values).await
    }
}
