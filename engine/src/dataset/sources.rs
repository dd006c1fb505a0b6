//! Where a dataset's rows come from.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt64Array};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::TableProvider;
use datafusion::common::stats::Precision;
use datafusion::common::{Column, plan_datafusion_err};
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr as Logical, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::{DataFrame, SessionContext};

use super::binding::{bind, positions};
use super::lines::{FileLister, TextFiles};
use super::range::Counting;
use super::rows::{Key, Rows};
use super::{Data, Dataset, Integer};
use crate::plans::scans::statistics;
use crate::symbolic::{fields_of, to_arrays};

/// Rows in a batch of a table in memory. Planning visits every batch.
const BATCH_ROWS: usize = 1 << 20;

pub(super) fn scan(table: Arc<dyn TableProvider>) -> Result<LogicalPlan> {
    LogicalPlanBuilder::scan("dataset", provider_as_source(table), None)?.build()
}

impl<T: Data> Dataset<T> {
    /// The values of a `Vec`, in order.
    pub fn from_vec(context: &SessionContext, values: Vec<T>) -> Self {
        let fields = fields_of::<T>().into_iter().enumerate();
        let mut fields: Vec<_> = fields
            .map(|(position, field)| {
                let name = format!("{}#{position}", field.name());
                field.with_name(name)
            })
            .collect();
        let width = fields.len();
        fields.push(Field::new("index", DataType::UInt64, false));
        let schema = Arc::new(Schema::new(fields));
        let batch = |(rows, first): (&[T], u64)| {
            let mut columns = to_arrays(rows);
            columns.push(Arc::new(UInt64Array::from_iter_values(first..first + rows.len() as u64)));
            Ok(RecordBatch::try_new(schema.clone(), columns)?)
        };
        let batches: Result<_> =
            values.chunks(BATCH_ROWS).zip((0..).step_by(BATCH_ROWS)).map(batch).collect();
        Self::new(batches.and_then(|batches| {
            let order = Logical::from(Column::new_unqualified("index")).sort(true, true);
            let table = MemTable::try_new(schema.clone(), vec![batches])?
                .with_sort_order(vec![vec![order]]);
            Rows::of(context, scan(Arc::new(table))?, width)
        }))
    }

    /// The rows of Arrow batches, of which there must be at least one. Their columns are matched as
    /// for [`from_dataframe`](Self::from_dataframe), and are not copied.
    pub fn from_batches(context: &SessionContext, batches: Vec<RecordBatch>) -> Self {
        let schema = batches.first().map(RecordBatch::schema);
        let schema = schema
            .ok_or_else(|| plan_datafusion_err!("there is no batch to take the columns from"));
        Self::new(schema.and_then(|schema| {
            let plan = scan(Arc::new(MemTable::try_new(schema, vec![batches.clone()])?))?;
            bind::<T>(context, plan, |position| {
                batches.iter().all(|batch| batch.column(position).logical_null_count() == 0)
            })
        }))
    }

    /// The rows of a query, in the order of its `ORDER BY` if it has one.
    ///
    /// A struct takes the columns that have its fields' names, and any other type takes all of them
    /// in order. Numbers are converted, except floats to integers. A value that does not fit, or
    /// a NULL outside an `Option`, fails the job.
    pub fn from_dataframe(context: &SessionContext, query: DataFrame) -> Self {
        Self::new(bind::<T>(context, query.into_unoptimized_plan(), |_| false))
    }

    /// As [`from_dataframe`](Self::from_dataframe), for a scan whose statistics may show that a
    /// column has no NULLs to look for.
    pub async fn from_scan(context: &SessionContext, scan: DataFrame) -> Result<Self> {
        let known = statistics(&scan.clone().create_physical_plan().await?);
        let has_no_nulls = |position: usize| {
            known
                .column_statistics
                .get(position)
                .is_some_and(|column| column.null_count == Precision::Exact(0))
        };
        Ok(Self::new(Ok(bind::<T>(context, scan.into_unoptimized_plan(), has_no_nulls)?)))
    }

    /// Each of `T`'s fields, with the position of the column of `schema` that it would take.
    pub fn columns_in(schema: &Schema) -> Result<Vec<(Field, usize)>> {
        positions::<T>(schema)
    }
}

impl<T: Integer + Into<i128>> Dataset<T> {
    /// The integers of a range, in order. The device counts them itself, so nothing is uploaded.
    pub fn from_range(context: &SessionContext, range: Range<T>) -> Self {
        let counting = Counting::table(T::DATA_TYPE, range.start.into()..range.end.into());
        Self::new(scan(Arc::new(counting)).and_then(|plan| {
            let rows = Rows::of(context, plan, 1)?;
            Ok(Rows { order: vec![Key::ascending(rows.values[0].clone())], ..rows })
        }))
    }
}

impl Dataset<String> {
    /// The lines of the UTF-8 text files that `files` lists, in its order. A line ends at `\n` or
    /// `\r\n`, which is left out. The files are listed once here, so that a wrong path fails at once.
    pub async fn read_lines(context: &SessionContext, files: Arc<dyn FileLister>) -> Result<Self> {
        files.list(&context.state()).await?;
        Ok(Self::new(Ok(Rows::of(context, scan(Arc::new(TextFiles(files)))?, 1)?)))
    }
}
