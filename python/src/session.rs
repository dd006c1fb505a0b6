//! A connection's session.

use std::sync::Arc;

use arrow_pyarrow::PyArrowType;
use lanesql::arrow::array::{ArrayData, make_array};
use lanesql::datafusion::common::{ScalarValue, TableReference};
use lanesql::{Calibration, Cluster, GpuOptions, Parameters, script};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::frames::{self, Scope, Tables};
use crate::query::Query;
use crate::runner::{PlanSlot, Runner};
use crate::{errors, runtime};

#[pyclass(frozen, module = "lanesql._lanesql")]
pub struct Session {
    runner: Runner,
}

/// A parameter's value.
#[derive(FromPyObject)]
enum Value {
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    /// An array of one row.
    Row(Option<PyArrowType<ArrayData>>),
}

impl TryFrom<Value> for ScalarValue {
    type Error = lanesql::Error;

    fn try_from(value: Value) -> lanesql::Result<Self> {
        match value {
            Value::Boolean(value) => Ok(value.into()),
            Value::Integer(value) => Ok(value.into()),
            Value::Float(value) => Ok(value.into()),
            Value::Text(value) => Ok(value.into()),
            Value::Row(row) => {
                row.map_or(Ok(Self::Null), |row| Self::try_from_array(&make_array(row.0), 0))
            }
        }
    }
}

#[pymethods]
impl Session {
    #[new]
    fn new(
        py: Python,
        reporter: Py<PyAny>,
        workers: Vec<String>,
        token: Option<&str>,
    ) -> PyResult<Self> {
        runtime::handle(py)?;
        let notes = Arc::<Mutex<Vec<String>>>::default();
        let session =
            start(notes.clone(), &workers, token).map_err(|error| errors::of(py, error))?;
        Ok(Self { runner: Runner { session, notes, reporter: Arc::new(reporter) } })
    }

    /// Runs a statement, unless it is a query. `scope` finds
    /// the variable for a name that no table has.
    fn execute(
        &self,
        py: Python,
        sql: &str,
        first_line: usize,
        values: Vec<(String, Value)>,
        scope: Py<PyAny>,
    ) -> PyResult<Query> {
        let values = values.into_iter().map(|(name, value)| Ok((name, value.try_into()?)));
        let values: lanesql::Result<Vec<_>> = values.collect();
        let parameters = Parameters::named(values.map_err(|error| errors::of(py, error))?);
        let (session, text) =
            (self.runner.session.with_table_factory(Scope::of(scope)), sql.to_owned());
        let rows = self.runner.wait(py, PlanSlot::default(), async move {
            match session.execute(&text, parameters).await {
                Err(error) => Err(session.name_damaged_footer(error, &text).await),
                rows => rows,
            }
        })?;
        let rows = rows.map_err(|error| errors::of_statement(py, &error, sql, first_line))?;
        Ok(Query::new(self.runner.clone(), rows))
    }

    /// Makes a table of a `Query` or a frame's source, in place of any table of this name. With None it only drops that.
    fn register(&self, py: Python, name: &str, source: Option<Py<PyAny>>) -> PyResult<()> {
        let (context, name) =
            (self.runner.session.context().clone(), TableReference::parse_str(name));
        self.runner.complete(py, async move {
            let table = match source {
                Some(source) => Some(frames::table_of(source).await?),
                None => None,
            };
            context.deregister_table(name.clone())?;
            table.map(|table| context.register_table(name, table)).transpose().map(drop)
        })
    }

    /// Announces that so many bytes are about to be queried, which may start the driver.
    fn expect(&self, py: Python, bytes: u64) -> PyResult<()> {
        let _inside = runtime::handle(py)?.enter();
        self.options().expect_files(bytes);
        Ok(())
    }

    fn prepare_device(&self, py: Python) -> PyResult<()> {
        let options = self.options();
        self.runner.complete(py, async move {
            options.prepare_full_interpreter().await?;
            if Calibration::stored(&options).is_none() {
                Calibration::measure(&options).await?;
            }
            Ok(())
        })
    }

    fn wait_for_background_work(&self, py: Python) -> PyResult<()> {
        self.runner.wait(py, PlanSlot::default(), lanesql::background_work_done())
    }

    /// In a forked child it does nothing.
    fn release_memory(&self, py: Python) {
        let gpu = self.options().runtime().clone();
        if runtime::handle(py).is_ok() {
            py.detach(|| gpu.release_memory());
        }
    }
}

impl Session {
    fn options(&self) -> GpuOptions {
        GpuOptions::of(self.runner.session.context().copied_config().options())
    }
}

fn start(
    notes: Arc<Mutex<Vec<String>>>,
    workers: &[String],
    token: Option<&str>,
) -> lanesql::Result<lanesql::Session> {
    let mut builder = lanesql::Session::builder();
    if !workers.is_empty() {
        let cluster = token.into_iter().try_fold(Cluster::new(workers)?, Cluster::with_token)?;
        builder = builder.with_cluster(cluster);
    }
    let session = builder.with_notes(move |note| notes.lock().push(note.to_owned())).build();
    Tables::install(session.context())?;
    Ok(session)
}

/// The statements of a script, each with the line in which it starts.
#[pyfunction]
pub fn split(text: &str) -> Vec<(String, usize)> {
    script::split(text).into_iter().map(|found| (found.sql, found.line)).collect()
}

/// Whether the result of a script's last statement is the count of the rows that it has changed.
#[pyfunction]
pub fn gives_count(text: &str) -> bool {
    script::split(text).last().is_some_and(|last| script::gives_count(&last.sql))
}
