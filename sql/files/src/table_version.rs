//! A table's files as one listing has found them, with all that their scans share.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, FieldRef, Schema};
use datafusion::common::stats::Precision;
use datafusion::common::{ScalarValue, Statistics, TableReference, plan_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::table_schema::TableSchema;
use itertools::Itertools;

use crate::file::{File, describe};
use crate::inspection::Access;
use crate::options::Options;
use crate::parquet::merged_statistics;
use crate::registry::Inspected;
use crate::{Result, hive, widening};

/// The column that the option of this name adds.
pub const FILENAME: &str = "filename";

/// What stays the same when a table's files change.
#[derive(Debug)]
pub struct Definition {
    /// What `SHOW CACHE` and `EXPLAIN` call it.
    pub name: TableReference,
    pub options: Options,
    /// The stored columns, and then those from the files' paths.
    pub schema: TableSchema,
}

#[derive(Debug)]
pub struct TableVersion {
    pub files: Vec<File>,
    pub inspected: Arc<Inspected>,
    /// Each file, with what is known of it.
    pub parts: Vec<PartitionedFile>,
    /// Those of all the parts.
    pub statistics: Statistics,
}

impl TableVersion {
    pub fn new(table: &Definition, files: Vec<File>, inspected: Arc<Inspected>) -> Result<Self> {
        table.check_fit(&files, &inspected.contents.schema)?;
        let parts = files.iter().enumerate().map(|(at, file)| table.part(&inspected, at, file));
        let parts: Vec<_> = parts.try_collect()?;
        Ok(Self { statistics: table.statistics_of(&parts)?, files, inspected, parts })
    }

    /// Whether these are its files, unchanged.
    pub fn has(&self, files: &[File]) -> bool {
        let is_same = |(a, b): (&File, &File)| a.meta == b.meta && a.name == b.name;
        self.files.len() == files.len() && self.files.iter().zip(files).all(is_same)
    }

    /// Whether one of its files is a copy of a pipe or of a download.
    pub fn has_copy(&self) -> bool {
        self.files.iter().any(|file| file.copy.is_some())
    }
}

impl Definition {
    pub fn statistics_of(&self, parts: &[PartitionedFile]) -> Result<Statistics> {
        merged_statistics(
            parts.iter().filter_map(|part| part.statistics.as_deref()),
            self.schema.table_schema(),
        )
    }

    /// Files that have changed since the table was made must still fit its columns.
    fn check_fit(&self, files: &[File], now: &Schema) -> Result<()> {
        for field in self.schema.file_schema().fields() {
            let (name, was) = (field.name(), field.data_type());
            let change = match now.field_with_name(name).map(Field::data_type) {
                Ok(is)
                    if was.is_string()
                        || widening::wider(was, is).as_ref() == Some(was) && !is.is_decimal() =>
                {
                    continue;
                }
                Ok(is) if is == was => continue,
                Ok(is) => format!("has changed from {was} to {is}"),
                Err(_) => "is gone".to_owned(),
            };
            return plan_err!("{}: column {name} {change}; make the table again", describe(files));
        }
        Ok(())
    }

    /// The file at `position`, with what is known of it.
    fn part(&self, inspected: &Inspected, position: usize, file: &File) -> Result<PartitionedFile> {
        let Inspected { contents, reading } = inspected;
        let value = |field: &FieldRef| match self.options.adds_filename && field.name() == FILENAME
        {
            true => Ok(ScalarValue::Utf8View(Some(file.name.clone()))),
            false => hive::value(file, field),
        };
        let values = self.schema.table_partition_cols().iter().map(value).try_collect()?;
        let mut part = PartitionedFile::new_from_meta(file.meta.clone())
            .with_partition_values(values)
            .with_table_reference(Some(self.name.clone()));
        let stored = self.schema.file_schema();
        let unknown = Statistics::new_unknown(stored);
        let (statistics, ordering) = match &contents.access {
            Access::Parquet(footers) => match footers.proven.get(position) {
                Some(proven) if contents.schema == *stored => {
                    (proven.statistics.clone(), proven.ordering.clone())
                }
                Some(proven) => (unknown.with_num_rows(proven.statistics.num_rows), None),
                None => (unknown, None),
            },
            Access::Decoded(decoder) => {
                part = part.with_extension(*reading);
                let rows = decoder.rows(position).map_or(Precision::Absent, Precision::Exact);
                let bytes = Precision::Inexact(file.meta.size as usize);
                (unknown.with_num_rows(rows).with_total_byte_size(bytes), None)
            }
        };
        Ok(part.with_statistics(Arc::new(statistics)).with_ordering(ordering))
    }
}
