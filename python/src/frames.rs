//! Python's frames as tables.
//!
//! Each is wrapped in a `lanesql._frames.Source`, and is exported again for every scan, since it may have
//! been changed in place. Python is called only on blocking threads, since they must wait for the GIL.

use std::sync::Arc;

use arrow_array::ffi_stream::ArrowArrayStreamReader;
use arrow_pyarrow::FromPyArrow;
use async_trait::async_trait;
use lanesql::arrow::array::{RecordBatch, RecordBatchReader};
use lanesql::arrow::datatypes::{Field, Schema, SchemaRef};
use lanesql::datafusion::catalog::{
    MemorySchemaProvider, SchemaProvider, Session, TableProvider, UrlTableFactory,
};
use lanesql::datafusion::common::runtime::SpawnedTask;
use lanesql::datafusion::common::{exec_err, internal_datafusion_err};
use lanesql::datafusion::datasource::TableType;
use lanesql::datafusion::datasource::memory::MemorySourceConfig;
use lanesql::datafusion::logical_expr::Expr;
use lanesql::datafusion::physical_plan::ExecutionPlan;
use lanesql::datafusion::prelude::SessionContext;
use lanesql::{BorrowedTable, Error, Result};
use pyo3::prelude::*;

use crate::errors::from_python;
use crate::imported::Imported;
use crate::query::Query;

type Table = Arc<dyn TableProvider>;

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    SpawnedTask::spawn_blocking(work)
        .join_unwind()
        .await
        .map_err(|error| Error::ExecutionJoin(error.into()))?
}

fn with_gil<T>(work: impl FnOnce(Python) -> PyResult<T>) -> Result<T> {
    Python::attach(|py| work(py).map_err(from_python))
}

/// A view of a `Query`, or the table of a source.
pub async fn table_of(source: Py<PyAny>) -> Result<Table> {
    blocking(move || {
        let view =
            with_gil(|py| Ok(source.cast_bound::<Query>(py).ok().map(|it| it.get().view())))?;
        view.map_or_else(|| Ok(Frame::open(Arc::new(source))?.into_table()), Ok)
    })
    .await
}

#[derive(Debug, Clone)]
struct Frame {
    source: Arc<Py<PyAny>>,
    schema: SchemaRef,
}

impl Frame {
    fn open(source: Arc<Py<PyAny>>) -> Result<Self> {
        let heading = with_gil(|py| {
            ArrowArrayStreamReader::from_pyarrow_bound(&source.bind(py).call_method0("heading")?)
        })?;
        let (found, nullable) =
            (heading.schema(), |field: &Arc<Field>| field.as_ref().clone().with_nullable(true));
        Ok(Self {
            source,
            schema: Arc::new(Schema::new(Vec::from_iter(found.fields().iter().map(nullable)))),
        })
    }

    fn into_table(self) -> Table {
        Arc::new(BorrowedTable(Arc::new(self)))
    }

    fn of(table: &Table) -> Option<Self> {
        table.downcast_ref::<BorrowedTable>()?.0.downcast_ref().cloned()
    }

    /// The present values of these columns, after a first one that only gives each batch an identity.
    fn read(&self, columns: &[usize]) -> Result<(SchemaRef, Vec<RecordBatch>)> {
        // Something must be exported to count the rows by.
        let exported = if columns.is_empty() { &[0] } else { columns };
        let (stream, imported) = with_gil(|py| {
            let source = self.source.bind(py);
            let stream = ArrowArrayStreamReader::from_pyarrow_bound(
                &source.call_method1("export", (exported,))?,
            )?;
            Ok((stream, source.getattr("imported")?.cast_into::<Imported>()?.get().clone()))
        })?;
        let (wanted, found) = (self.schema.project(exported)?, stream.schema());
        let describe = |field: &Arc<Field>| (field.name().clone(), field.data_type().clone());
        if !wanted.fields().iter().map(describe).eq(found.fields().iter().map(describe)) {
            return exec_err!(
                "a frame's columns have changed since the query was planned; run its SQL again"
            );
        }
        let batches: Vec<_> = stream.collect::<Result<_, _>>()?;
        imported.update(&self.schema, columns, &batches)
    }
}

#[async_trait]
impl TableProvider for Frame {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns =
            projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let (frame, shown) = (self.clone(), Vec::from_iter(1..=columns.len()));
        let (schema, batches) = blocking(move || frame.read(&columns)).await?;
        Ok(MemorySourceConfig::try_new_exec(&[batches], schema, Some(shown))?)
    }
}

/// Asks a Python function for the variable that has a name.
#[derive(Debug)]
pub struct Scope(Arc<Py<PyAny>>);

impl Scope {
    pub fn of(find: Py<PyAny>) -> Arc<Self> {
        Arc::new(Self(Arc::new(find)))
    }
}

#[async_trait]
impl UrlTableFactory for Scope {
    async fn try_new(&self, name: &str) -> Result<Option<Table>> {
        let (find, name) = (self.0.clone(), name.to_owned());
        match blocking(move || with_gil(|py| Ok(find.call1(py, (name,))?.extract(py)?))).await? {
            Some(source) => table_of(source).await.map(Some),
            None => Ok(None),
        }
    }
}

/// The default schema. A frame in it has the columns that it has when it is looked up.
#[derive(Debug, Default)]
pub struct Tables(MemorySchemaProvider);

impl Tables {
    pub fn install(context: &SessionContext) -> Result<()> {
        let defaults = context.copied_config().options().catalog.clone();
        let catalog = context.catalog(&defaults.default_catalog);
        let catalog =
            catalog.ok_or_else(|| internal_datafusion_err!("a session has no catalog"))?;
        catalog.register_schema(&defaults.default_schema, Arc::new(Self::default())).map(drop)
    }
}

#[async_trait]
impl SchemaProvider for Tables {
    fn table_names(&self) -> Vec<String> {
        self.0.table_names()
    }

    async fn table(&self, name: &str) -> Result<Option<Table>> {
        let table = self.0.table(name).await?;
        let Some(Frame { source, schema }) = table.as_ref().and_then(Frame::of) else {
            return Ok(table);
        };
        let now = blocking(move || Frame::open(source)).await?;
        // A view is planned again if one of its tables is not the very same.
        Ok(if now.schema == schema { table } else { Some(now.into_table()) })
    }

    fn register_table(&self, name: String, table: Table) -> Result<Option<Table>> {
        self.0.register_table(name, table)
    }

    fn deregister_table(&self, name: &str) -> Result<Option<Table>> {
        self.0.deregister_table(name)
    }

    fn table_exist(&self, name: &str) -> bool {
        self.0.table_exist(name)
    }
}
