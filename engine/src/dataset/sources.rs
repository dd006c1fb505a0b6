//! Where a dataset's rows come from.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt64Array};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::TableProvider;
use datafusion::common::stats::Precision;
use datafusion::common::{Column, plan_datafusion_err, plan_err};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::csv::CsvFormat;
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr as Logical, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::{
    CsvReadOptions, DataFrame, ParquetReadOptions, SessionContext, coalesce, ident, lit,
};

use super::binding::{bind, positions};
use super::lines::{Lines, TextFiles};
use super::range::Counting;
use super::rows::{Key, Rows};
use super::{Data, Dataset, Integer};
use crate::lower::statistics;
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

    /// The rows of a Parquet file, a folder of them, or a glob, matched as for
    /// [`from_dataframe`](Self::from_dataframe).
    pub async fn read_parquet(context: &SessionContext, path: &str) -> Result<Self> {
        let mut options = ParquetReadOptions::default();
        // In a folder only Parquet files count. A file that is named may be called anything.
        if !ListingTableUrl::parse(path)?.is_collection() {
            options.file_extension = "";
        }
        let files = context.read_parquet(path, options).await?;
        let known = statistics(&files.clone().create_physical_plan().await?);
        let has_no_nulls = |position: usize| {
            known
                .column_statistics
                .get(position)
                .is_some_and(|column| column.null_count == Precision::Exact(0))
        };
        Ok(Self::new(Ok(bind::<T>(context, files.into_unoptimized_plan(), has_no_nulls)?)))
    }

    /// The rows of comma-separated files with one header line. Their columns are matched as for
    /// [`from_dataframe`](Self::from_dataframe) and parsed as `T` says. An empty field is None, or
    /// else an empty `String`.
    pub async fn read_csv(context: &SessionContext, path: &str) -> Result<Self> {
        let header = common_header(context, path).await?;
        let as_text = |field: &Arc<Field>| Field::new(field.name(), DataType::Utf8, true);
        let mut fields: Vec<_> = header.fields().iter().map(as_text).collect();
        let mut columns: Vec<_> = fields.iter().map(|field| ident(field.name())).collect();
        for (wanted, position) in positions::<T>(&header)? {
            fields[position].set_data_type(wanted.data_type().clone());
            if wanted.data_type().is_string() && !wanted.is_nullable() {
                columns[position] = coalesce(vec![columns[position].clone(), lit("")])
                    .alias(fields[position].name());
            }
        }
        let schema = Schema::new(fields);
        let files = context
            .read_csv(path, CsvReadOptions::new().file_extension("").schema(&schema))
            .await?;
        Ok(Self::new(Ok(bind::<T>(
            context,
            files.select(columns)?.into_unoptimized_plan(),
            |_| false,
        )?)))
    }
}

/// DataFusion reads every file's columns by position, so their names have to agree.
async fn common_header(context: &SessionContext, path: &str) -> Result<Schema> {
    let (state, format) =
        (context.state(), CsvFormat::default().with_has_header(true).with_schema_infer_max_rec(0));
    let Lines { store, files } = TextFiles::new(path)?.list(&state).await?;
    let mut common = None;
    for file in files.iter().filter(|file| file.size > 0) {
        let header = format.infer_schema(&state, &store, std::slice::from_ref(file)).await?;
        let (first, expected) = common.get_or_insert((&file.location, header.clone()));
        if *expected != header {
            return plan_err!("{} has another header line than {first}", file.location);
        }
    }
    common
        .map(|(_, header)| Schema::clone(&header))
        .ok_or_else(|| plan_datafusion_err!("{path} has no header line"))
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
    /// The lines of a UTF-8 text file, a folder of them, or a glob, in order of path. Subfolders are read
    /// only by a glob with `**`. A line
    /// ends at `\n` or `\r\n`, which is left out.
    pub async fn read_lines(context: &SessionContext, path: &str) -> Result<Self> {
        let files = TextFiles::new(path)?;
        files.list(&context.state()).await?;
        Ok(Self::new(Ok(Rows::of(context, scan(Arc::new(files))?, 1)?)))
    }
}
