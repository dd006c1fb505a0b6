//! A file whose footer has been read, and the two ways to a column of one of its row groups.

use std::fmt::Display;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, new_null_array};
use datafusion::arrow::compute::CastOptions;
use datafusion::arrow::datatypes::{DataType, Schema, TimeUnit};
use datafusion::common::config::ParquetOptions;
use datafusion::common::nested_struct::cast_column;
use datafusion::common::{ScalarValue, exec_datafusion_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::ParquetFileReaderFactory;
use datafusion::datasource::physical_plan::parquet::Int96Coercer;
use datafusion::datasource::physical_plan::parquet::apply_file_schema_type_coercions;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::{DataFusionError, Result as DataFusionResult};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use datafusion::parquet::arrow::async_reader::AsyncFileReader;
use datafusion::parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use datafusion::parquet::file::metadata::RowGroupMetaData;
use datafusion::parquet::schema::types::SchemaDescriptor;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::{FutureExt, TryStreamExt};
use lanesql_gpu_ops::parquet::{ColumnChunk, Location};
use lanesql_gpu_ops::{Result, field_values, is_supported, plain_type};
use object_store::{GetOptions, GetRange, GetResultPayload, ObjectMeta, ObjectStore};

use crate::error::{decline, into_datafusion};
use crate::identity::{CHANGED, has_validator, local_e_tag};
use crate::parts::Part;

/// Rows decoded at a time: large enough that the encoder's work per array is negligible.
const BATCH_ROWS: usize = 1 << 16;

const MAGIC: [u8; 4] = *b"PAR1";

/// How a scan reads `INT96` timestamps. Without a unit they are nanoseconds.
#[derive(Debug, Clone)]
pub struct Int96 {
    unit: Option<TimeUnit>,
    zone: Option<Arc<str>>,
}

impl Int96 {
    pub fn of(options: &ParquetOptions) -> Result<Self> {
        let unit = match options.coerce_int96.as_deref().map(str::to_lowercase).as_deref() {
            None => None,
            Some("ns") => Some(TimeUnit::Nanosecond),
            Some("us") => Some(TimeUnit::Microsecond),
            Some("ms") => Some(TimeUnit::Millisecond),
            Some("s") => Some(TimeUnit::Second),
            Some(other) => return Err(decline!("{other} is not a unit of time")),
        };
        Ok(Self { unit, zone: options.coerce_int96_tz.as_deref().map(Arc::from) })
    }

    /// `stored`, with those of its columns in the unit, if that changes any.
    fn coerce(self, leaves: &SchemaDescriptor, stored: &Schema) -> Option<Schema> {
        Int96Coercer::new(leaves, stored, &self.unit?).with_timezone(self.zone).coerce()
    }
}

pub struct File {
    factory: Arc<dyn ParquetFileReaderFactory>,
    file: PartitionedFile,
    /// For errors: its URL, or its path if it is on this machine.
    name: String,
    /// Where it can be read without the factory.
    local: Option<Arc<Path>>,
    pub footer: ArrowReaderMetadata,
    table: TableSchema,
}

impl File {
    pub async fn open(
        factory: Arc<dyn ParquetFileReaderFactory>,
        (url, store): (ObjectStoreUrl, Option<Arc<dyn ObjectStore>>),
        file: PartitionedFile,
        table: TableSchema,
        int96: Int96,
    ) -> DataFusionResult<Arc<Self>> {
        let name = format!("{url}{}", file.object_meta.location);
        let name = name.trim_start_matches("file://").to_owned();
        let failed = |error| unreadable(&name, error);
        let mut reader = reader(&*factory, &file)?;
        let footer = ArrowReaderMetadata::load_async(&mut reader, ArrowReaderOptions::new());
        let mut footer = footer.await.map_err(failed)?;
        // The reader then decodes strings straight into the table's kind of array.
        let strings = apply_file_schema_type_coercions(table.file_schema(), footer.schema());
        let stored = strings.as_ref().unwrap_or(footer.schema());
        if let Some(coerced) = int96.coerce(footer.parquet_schema(), stored).or(strings) {
            let options = ArrowReaderOptions::new().with_schema(Arc::new(coerced));
            footer =
                ArrowReaderMetadata::try_new(footer.metadata().clone(), options).map_err(failed)?;
        }
        let local = match store {
            Some(store) => local_path(&*store, &file.object_meta).await,
            None => None,
        };
        Ok(Arc::new(Self { factory, file, name, local, footer, table }))
    }

    /// Those that have rows. DataFusion reads none of a file whose footer gives a total of 0.
    pub fn row_groups(self: Arc<Self>) -> impl Iterator<Item = RowGroup> {
        let is_empty = self.footer.metadata().file_metadata().num_rows() == 0;
        let all = 0..self.footer.metadata().num_row_groups();
        let all = all.map(move |index| RowGroup { file: self.clone(), index });
        all.filter(move |group| !is_empty && group.metadata().num_rows() != 0)
    }

    /// Fails if what has been read of a local file may be of another version than the scan's.
    pub fn check_unchanged(&self) -> DataFusionResult<()> {
        let Some(path) = &self.local else { return Ok(()) };
        let now = path.metadata().map_err(|error| unreadable(&self.name, error))?;
        if self.file.object_meta.e_tag == Some(local_e_tag(&now)) {
            return Ok(());
        }
        Err(unreadable(&self.name, CHANGED))
    }

    /// The value of the column with this name, if the file's path gives it.
    pub fn partition_value(&self, name: &str) -> Option<&ScalarValue> {
        let columns = self.table.table_partition_cols();
        self.file.partition_values.get(columns.iter().position(|column| column.name() == name)?)
    }
}

fn reader(
    factory: &dyn ParquetFileReaderFactory,
    file: &PartitionedFile,
) -> DataFusionResult<Box<dyn AsyncFileReader>> {
    Ok(factory.create_reader(0, file.clone(), None, &ExecutionPlanMetricsSet::new())?)
}

fn unreadable(name: &str, why: impl Display) -> DataFusionError {
    exec_datafusion_err!("cannot read {name}: {why}")
}

/// A factory may unpack or decrypt what the store has, so that has to be Parquet of the same size.
async fn local_path(store: &dyn ObjectStore, meta: &ObjectMeta) -> Option<Arc<Path>> {
    let options = GetOptions::new().with_range(Some(GetRange::Suffix(MAGIC.len() as u64)));
    let got = store.get_opts(&meta.location, options).await.ok()?;
    let GetResultPayload::File(mut file, path) = got.payload else { return None };
    let mut last = [0; MAGIC.len()];
    file.seek(SeekFrom::Start(got.range.start)).and_then(|_| file.read_exact(&mut last)).ok()?;
    (last == MAGIC && got.meta.size == meta.size && has_validator(meta)).then(|| path.into())
}

#[derive(Clone)]
pub struct RowGroup {
    pub(super) file: Arc<File>,
    pub(super) index: usize,
}

impl RowGroup {
    fn metadata(&self) -> &RowGroupMetaData {
        self.file.footer.metadata().row_group(self.index)
    }

    pub fn rows(&self) -> usize {
        self.metadata().num_rows().max(0) as usize
    }

    /// The byte by which DataFusion gives it to a range of its file.
    pub(super) fn start(&self) -> u64 {
        self.metadata().columns().first().map_or(0, |first| {
            first.dictionary_page_offset().unwrap_or(first.data_page_offset()).max(0) as u64
        })
    }

    pub(super) fn is_local(&self) -> bool {
        self.file.local.is_some()
    }

    /// The leaves that it takes to read `part`. Any one of a struct's shows where that is NULL. So does any one
    /// of the innermost struct that the file has, if it lacks the part itself. A repeated leaf is never read
    /// alone, since it may be half of a map.
    fn leaves(&self, part: &Part) -> Vec<usize> {
        let (names, all) = (part.names(), self.file.footer.parquet_schema().columns());
        let shared = |leaf: usize| {
            all[leaf]
                .path()
                .parts()
                .iter()
                .zip(&names)
                .take_while(|(own, name)| own == *name)
                .count()
        };
        let most = (0..all.len()).map(shared).max().unwrap_or(0);
        let needs_all = most == names.len() && !is_struct(part.field.data_type());
        let nearest = (0..all.len()).filter(|&leaf| most > 0 && shared(leaf) == most);
        match nearest.clone().find(|&leaf| all[leaf].max_rep_level() == 0) {
            Some(leaf) if !needs_all => vec![leaf],
            _ => nearest.collect(),
        }
    }

    /// About the size of a part in Arrow.
    pub(super) fn arrow_bytes(&self, part: &Part) -> usize {
        let width = part.field.data_type().primitive_width();
        let leaves = if width.is_none() { self.leaves(part) } else { Vec::new() };
        let size = |leaf: usize| {
            usize::try_from(self.metadata().columns().get(leaf)?.uncompressed_size()).ok()
        };
        let fixed = self.rows().saturating_mul(width.unwrap_or(size_of::<u128>()));
        leaves.into_iter().filter_map(size).fold(fixed, usize::saturating_add)
    }

    /// A column for the device to decode, or why it cannot.
    pub(super) fn chunk(&self, part: &Part) -> Result<ColumnChunk> {
        let field = &part.root;
        if !is_supported(field.data_type()) {
            return Err(decline!("type {} has no kernel", field.data_type()));
        }
        if self.file.partition_value(field.name()).is_some() {
            return Err(decline!("it is in the files' paths"));
        }
        let own = self.file.footer.schema().fields().find(field.name());
        let ((_, own), leaf) =
            own.zip(self.leaves(part).pop()).ok_or_else(|| decline!("a file lacks it"))?;
        if plain_type(own.data_type()) != plain_type(field.data_type()) {
            return Err(decline!("a file has it as {}", own.data_type()));
        }
        let File { name, file, .. } = &*self.file;
        ColumnChunk::new(name, file.object_meta.size, self.metadata(), leaf, field.data_type())
    }

    pub(super) fn local_location(&self) -> Option<Location> {
        self.file.local.clone().map(Location::File)
    }

    /// Where these bytes of its file are, once they have been fetched if they have to be.
    pub(super) async fn locate(self, range: Range<u64>) -> DataFusionResult<Location> {
        if let Some(location) = self.local_location() {
            return Ok(location);
        }
        let File { factory, file, name, .. } = &*self.file;
        let bytes = reader(&**factory, file)?.get_bytes(range).await;
        bytes.map(Location::Memory).map_err(|error| unreadable(name, error))
    }

    /// A column that repeats `batch`. Only the footer vouches for its rows, so they get no memory.
    fn throughout(&self, batch: ArrayRef) -> Vec<ArrayRef> {
        let starts = (0..self.rows()).step_by(BATCH_ROWS);
        starts.map(|start| batch.slice(0, BATCH_ROWS.min(self.rows() - start))).collect()
    }

    /// A column that the CPU decodes. As DataFusion does, this takes one that the file lacks to be
    /// NULL, and casts one of another type.
    pub(super) async fn read(self, part: Part) -> DataFusionResult<Vec<ArrayRef>> {
        let (File { factory, file, name, footer, .. }, field) = (&*self.file, &part.field);
        if let Some(value) = self.file.partition_value(part.root.name()) {
            return Ok(self.throughout(value.to_array_of_size(self.rows().min(BATCH_ROWS))?));
        }
        let leaves = self.leaves(&part);
        if leaves.is_empty() {
            return match field.is_nullable() {
                true => {
                    Ok(self
                        .throughout(new_null_array(field.data_type(), self.rows().min(BATCH_ROWS))))
                }
                false => Err(exec_datafusion_err!(
                    "{name} lacks the non-nullable column {}",
                    field.name()
                )),
            };
        }
        let failed = |error| unreadable(name, error);
        let reader = reader(&**factory, file)?;
        let batches = ParquetRecordBatchStreamBuilder::new_with_metadata(reader, footer.clone())
            .with_row_groups(vec![self.index])
            .with_projection(ProjectionMask::leaves(footer.parquet_schema(), leaves))
            .with_batch_size(BATCH_ROWS)
            .build();
        // The crate panics at some kinds of damage.
        let read = AssertUnwindSafe(batches.map_err(failed)?.try_collect::<Vec<_>>());
        let read = read.catch_unwind().await.map_err(|_| unreadable(name, "a page is damaged"))?;
        let batches = read.map_err(failed)?;
        let rows = batches.iter().map(|batch| batch.num_rows() as i64).sum::<i64>();
        if rows != self.metadata().num_rows() {
            return Err(unreadable(name, "it has other rows than its footer says"));
        }
        batches.iter().map(|batch| values_of(&part, batch.column(0))).collect()
    }
}

fn is_struct(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Struct(_))
}

/// The values of `part` in a column as a file has it, of which only some leaves have been read.
fn values_of(part: &Part, column: &ArrayRef) -> DataFusionResult<ArrayRef> {
    let (mut values, wanted) = (column.clone(), part.field.data_type());
    for name in &part.names()[1..] {
        let Some((structs, (position, _))) = values
            .as_struct_opt()
            .and_then(|structs| Some((structs, structs.fields().find(name)?)))
        else {
            return Ok(new_null_array(wanted, values.len()));
        };
        values = field_values(structs, position).map_err(into_datafusion)?;
    }
    // Of a struct, the encoder reads only where it is NULL.
    if values.data_type() == wanted || is_struct(values.data_type()) && is_struct(wanted) {
        return Ok(values);
    }
    cast_column(&values, wanted, &CastOptions { safe: false, ..Default::default() })
}
