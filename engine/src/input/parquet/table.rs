//! The files and columns that a Parquet scan reads.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::parquet::DefaultParquetFileReaderFactory;
use datafusion::datasource::physical_plan::{FileSource, ParquetFileReaderFactory};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::functions::core::getfield::GetFieldFunc;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::expressions::{Column, Literal};
use futures::FutureExt;
use lanesql_gpu_ops::{Chunk, Job, Result};

use super::file::Int96;
use super::file::{File, RowGroup};
use crate::error::{decline, external};
use crate::input::ReadContext;
use crate::parts::{self, Part};
use crate::plans::Plan;
use crate::plans::scans::{parquet_source, source_name};
use crate::runtime::cache::FilePart;

#[derive(Debug)]
pub struct ParquetTable {
    pub name: String,
    pub url: ObjectStoreUrl,
    /// In the order of their paths.
    pub files: Arc<[FilePart]>,
    /// The table's schema, and the scan's parts of it.
    pub schema: TableSchema,
    pub parts: Vec<Part>,
    int96: Int96,
    factory: Option<Arc<dyn ParquetFileReaderFactory>>,
}

impl ParquetTable {
    /// The table under a scan that gives every row of its row groups, with columns as they are stored.
    pub fn of(plan: &Plan) -> Result<Self> {
        let (config, source) = parquet_source(plan).ok_or_else(|| decline!("it is not Parquet"))?;
        let options = source.table_parquet_options();
        // Without pushdown, a predicate only prunes, and the filter above it is still in the plan.
        if config.limit.is_some() || options.global.pushdown_filters && source.filter().is_some() {
            return Err(decline!("the scan has a limit or a filter of its own"));
        }
        if options.crypto.file_decryption.is_some() || options.crypto.factory_id.is_some() {
            return Err(decline!("the files are encrypted"));
        }
        if config.expr_adapter_factory.is_some() {
            return Err(decline!("the scan converts what it reads"));
        }
        let schema = source.table_schema().clone();
        let int96 = Int96::of(&options.global)?;
        let columns = source.projection().and_then(|projection| {
            let outputs = projection.iter().enumerate();
            outputs.map(|(column, output)| stored_part(column, &output.expr, &schema)).collect()
        });
        let columns = columns.ok_or_else(|| decline!("the scan computes its columns"))?;
        let parts = || config.file_groups.iter().flat_map(|group| group.iter());
        // Files are read in the order of their paths; that of a lone partition may mean something.
        if config.file_groups.len() == 1
            && !parts().is_sorted_by_key(|part| (&part.object_meta.location, part.range()))
        {
            return Err(decline!("the scan has its own order of files"));
        }
        let files = by_file(parts()).ok_or_else(|| decline!("the scan picks rows of its files"))?;
        Ok(Self {
            name: source_name(plan),
            url: config.object_store_url.clone(),
            files: files.into(),
            parts: with_distinct_names(parts::with_fields(columns))?,
            schema,
            int96,
            factory: source.parquet_file_reader_factory().cloned(),
        })
    }

    /// Reads the files' footers, and lists the row groups that have rows.
    pub fn open(&self, job: &Job, context: &ReadContext) -> Result<Vec<RowGroup>> {
        let ReadContext { session, tasks, .. } = context;
        let store = session.runtime_env().object_store(&self.url);
        let (factory, store) = match (self.factory.clone(), store) {
            (Some(factory), store) => (factory, store.ok()),
            (None, store) => {
                let store = store.map_err(external)?;
                (Arc::new(DefaultParquetFileReaderFactory::new(store.clone())) as _, Some(store))
            }
        };
        let opened = (0..self.files.len()).map(|index| {
            let store = (self.url.clone(), store.clone());
            File::open(
                factory.clone(),
                store,
                self.file(index),
                self.schema.clone(),
                self.int96.clone(),
            )
        });
        let threads = session.session_config().target_partitions().min(job.threads());
        let files = tasks.in_parallel(opened, threads)?.into_iter().zip(&*self.files);
        let row_groups = Vec::from_iter(files.flat_map(|(file, part)| row_groups_in(file, part)));
        match row_groups.iter().map(RowGroup::rows).max() {
            // A row group is never divided.
            Some(rows) if rows > Chunk::MAX_ROWS => Err(decline!("a row group claims {rows} rows")),
            _ => Ok(row_groups),
        }
    }

    /// The row groups of the file at `index`, if that needs no waiting: planning has usually cached
    /// the footers.
    pub fn row_groups_at_hand(&self, index: usize) -> Option<impl Iterator<Item = RowGroup>> {
        // Without a runtime, a store that has to wait may panic.
        tokio::runtime::Handle::try_current().ok()?;
        let part = self.files.get(index)?;
        let store = (self.url.clone(), None);
        let file = File::open(
            self.factory.clone()?,
            store,
            self.file(index),
            self.schema.clone(),
            self.int96.clone(),
        );
        Some(row_groups_in(file.now_or_never()?.ok()?, part))
    }

    fn file(&self, index: usize) -> PartitionedFile {
        PartitionedFile::new_from_meta(self.files[index].meta.clone())
            .with_partition_values(self.files[index].partition_values.clone())
    }
}

/// The column of the table, or the field of one, that is the scan's column at this position.
fn stored_part(column: usize, expr: &Arc<dyn PhysicalExpr>, table: &TableSchema) -> Option<Part> {
    let Some(call) = ScalarFunctionExpr::try_downcast_func::<GetFieldFunc>(&**expr) else {
        let mut fields = table.file_schema().fields().iter().chain(table.table_partition_cols());
        return Some(Part::whole(column, fields.nth(expr.downcast_ref::<Column>()?.index())?));
    };
    let (whole, names) = call.args().split_first()?;
    names.iter().try_fold(stored_part(column, whole, table)?, |whole, name| {
        let name = name.downcast_ref::<Literal>()?.value().try_as_str()??;
        whole.fields().into_iter().find(|field| field.names().last() == Some(&name))
    })
}

/// A file's fields are found by their names.
fn with_distinct_names(parts: Vec<Part>) -> Result<Vec<Part>> {
    let mut paths = HashMap::new();
    for part in parts.iter().filter(|part| !part.path.is_empty()) {
        if *paths.entry(part.names()).or_insert(&part.path) != &part.path {
            return Err(decline!("two fields are named {}", part.field.name()));
        }
    }
    Ok(parts)
}

fn row_groups_in(file: Arc<File>, part: &FilePart) -> impl Iterator<Item = RowGroup> {
    let has = |start| part.ranges.iter().any(|range| range.contains(&start));
    file.row_groups().filter(move |group| has(group.start()))
}

/// What `parts` take of each file, if they take each row group whole and once.
fn by_file<'a>(parts: impl Iterator<Item = &'a PartitionedFile>) -> Option<Vec<FilePart>> {
    let mut files = BTreeMap::new();
    for part in parts {
        // An extension may select some of the rows.
        part.extensions.is_empty().then_some(())?;
        files.entry(&part.object_meta.location).or_insert((part, Vec::new())).1.push(part.range());
    }
    let part = |(file, ranges): (&PartitionedFile, _)| {
        let (meta, partition_values) = (file.object_meta.clone(), file.partition_values.clone());
        Some(FilePart { ranges: joined(ranges, meta.size)?, meta, partition_values })
    };
    files.into_values().map(part).collect()
}

/// The fewest ranges that cover the same bytes of a file of `size`, unless some overlap.
fn joined(mut ranges: Vec<(u64, u64)>, size: u64) -> Option<Vec<Range<u64>>> {
    ranges.sort_unstable();
    let mut joined = Vec::<Range<u64>>::new();
    for (start, end) in ranges {
        let end = if end >= size { u64::MAX } else { end };
        match joined.last_mut() {
            Some(last) if start < last.end => return None,
            Some(last) if start == last.end => last.end = end,
            _ => joined.push(start..end),
        }
    }
    Some(joined)
}
