//! A query that has been planned, its batches as they come, and those that have come.

use std::sync::Arc;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use futures::TryStreamExt;
use lanesql::arrow::array::{RecordBatch, RecordBatchIterator};
use lanesql::arrow::datatypes::SchemaRef;
use lanesql::arrow::error::ArrowError;
use lanesql::datafusion::catalog::TableProvider;
use lanesql::datafusion::execution::SendableRecordBatchStream;
use lanesql::datafusion::physical_plan::execute_stream;
use lanesql::datafusion::prelude::DataFrame;
use lanesql::display::{printable, sql_type, text_rows};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};

use crate::errors::{self, exception};
use crate::runner::{PlanSlot, Runner};
use crate::{rows, runtime};

#[pyclass(frozen, module = "lanesql._lanesql")]
pub struct Query {
    runner: Runner,
    rows: Arc<DataFrame>,
}

impl Query {
    pub fn new(runner: Runner, rows: DataFrame) -> Self {
        Self { runner, rows: Arc::new(rows) }
    }

    pub fn view(&self) -> Arc<dyn TableProvider> {
        DataFrame::clone(&self.rows).into_view()
    }

    fn then(
        &self,
        py: Python,
        step: impl FnOnce(DataFrame) -> lanesql::Result<DataFrame>,
    ) -> PyResult<Self> {
        let rows = step(DataFrame::clone(&self.rows)).map_err(|error| errors::of(py, error))?;
        Ok(Self::new(self.runner.clone(), rows))
    }
}

#[pymethods]
impl Query {
    /// Each one's name and type.
    #[getter]
    fn columns(&self) -> Vec<(String, String)> {
        let fields = self.rows.schema().fields().iter();
        fields.map(|field| (field.name().clone(), sql_type(field.data_type()))).collect()
    }

    fn limit(&self, py: Python, count: usize) -> PyResult<Self> {
        self.then(py, |rows| rows.limit(0, Some(count)))
    }

    fn explain(&self, py: Python, analyze: bool) -> PyResult<Self> {
        self.then(py, |rows| rows.explain(false, analyze))
    }

    fn with_distinct_names(&self, py: Python) -> PyResult<Self> {
        self.then(py, lanesql::with_distinct_names)
    }

    /// A new run, which starts when its first batch is wanted.
    fn start(&self) -> Batches {
        let run = Run::Planned(self.rows.clone());
        let (runner, schema) = (self.runner.clone(), self.rows.schema().inner().clone());
        Batches { runner, schema, plan: PlanSlot::default(), run: Arc::new(Mutex::new(Some(run))) }
    }
}

/// Clones share the run.
#[pyclass(frozen, weakref, skip_from_py_object, module = "lanesql._lanesql")]
#[derive(Clone)]
pub struct Batches {
    runner: Runner,
    schema: SchemaRef,
    plan: PlanSlot,
    /// None while a caller is reading, and after a failure, which must not pass for the end.
    run: Arc<Mutex<Option<Run>>>,
}

enum Run {
    Planned(Arc<DataFrame>),
    Streaming(SendableRecordBatchStream),
    Ended,
}

impl Run {
    /// Up to `most` batches, and what is left.
    async fn advance(
        self,
        most: usize,
        slot: &PlanSlot,
    ) -> lanesql::Result<(Vec<RecordBatch>, Self)> {
        let mut stream = match self {
            Self::Planned(rows) => {
                let plan = rows.create_physical_plan().await?;
                *slot.lock() = Some(plan.clone());
                execute_stream(plan, Arc::new(rows.task_ctx()))?
            }
            Self::Streaming(stream) => stream,
            Self::Ended => return Ok((Vec::new(), Self::Ended)),
        };
        let mut batches = Vec::new();
        while batches.len() < most {
            let Some(batch) = stream.try_next().await? else { return Ok((batches, Self::Ended)) };
            batches.extend((batch.num_rows() > 0).then_some(batch));
            // A stream that is always ready would keep a cancellation from being seen.
            lanesql::tokio::task::coop::consume_budget().await;
        }
        Ok((batches, Self::Streaming(stream)))
    }
}

#[pymethods]
impl Batches {
    /// The next `most` batches, or all that are left. There are none at the end.
    fn take(&self, py: Python, most: Option<usize>) -> PyResult<Rows> {
        let run = self.run.lock().take().ok_or_else(|| {
            exception(
                py,
                "InterfaceError",
                "this run of the query has failed, was closed, or is being read by another thread",
            )
        })?;
        let (session, slot) = (self.runner.session.clone(), self.plan.clone());
        let advanced = self.runner.wait(py, slot.clone(), async move {
            let outcome = run.advance(most.unwrap_or(usize::MAX), &slot).await;
            let plan = slot.lock().clone();
            match (outcome, plan) {
                (Err(error), Some(plan)) => Err(session.name_damaged_file(error, &plan).await),
                (outcome, _) => outcome,
            }
        })?;
        let (batches, rest) = advanced.map_err(|error| errors::of(py, error))?;
        if let Run::Ended = rest {
            runtime::discard(py, self.plan.lock().take())?;
        }
        *self.run.lock() = Some(rest);
        Ok(Rows {
            schema: batches.first().map_or(self.schema.clone(), RecordBatch::schema),
            batches,
        })
    }

    fn close(&self) {
        let run = self.run.lock().take();
        drop(run);
    }

    fn export<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let (source, schema) = (self.clone(), self.schema.clone());
        // The consumer may call on any thread, with the GIL or without.
        let next = move || match Python::attach(|py| {
            source.take(py, Some(1)).map_err(|it| it.to_string())
        }) {
            Ok(mut rows) => rows.batches.pop().map(Ok),
            Err(message) => Some(Err(ArrowError::ExternalError(message.replace('\0', "").into()))),
        };
        capsule(py, schema, std::iter::from_fn(next))
    }
}

#[pyclass(frozen, module = "lanesql._lanesql")]
pub struct Rows {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

#[pymethods]
impl Rows {
    fn tuples<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let tuples = PyList::empty(py);
        for batch in &self.batches {
            py.check_signals()?;
            rows::append(&tuples, batch)?;
        }
        Ok(tuples)
    }

    /// The names and then the rows, as the program prints them.
    fn texts(&self, py: Python) -> PyResult<Vec<Vec<String>>> {
        let rows: lanesql::Result<Vec<_>> = self.batches.iter().map(text_rows).collect();
        let show =
            |value: &Option<String>| printable(value.as_deref().unwrap_or("NULL")).into_owned();
        let rows = rows.map_err(|error| errors::of(py, error))?.concat();
        let names = self.schema.fields().iter().map(|field| Some(field.name().clone())).collect();
        Ok([names].iter().chain(&rows).map(|row| row.iter().map(show).collect()).collect())
    }

    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The protocol lets a producer keep its own schema.
        drop(requested_schema);
        capsule(py, self.schema.clone(), self.batches.clone().into_iter().map(Ok))
    }
}

fn capsule<'py>(
    py: Python<'py>,
    schema: SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send + 'static,
) -> PyResult<Bound<'py, PyCapsule>> {
    let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, schema)));
    PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
}
