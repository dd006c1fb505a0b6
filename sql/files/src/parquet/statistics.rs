//! The statistics and the order of a whole file. DataFusion answers `min`, `max` and `count` from these,
//! takes a column with equal bounds for a constant, and leaves out sorts.

use std::cmp::Ordering;

use datafusion::arrow::array::{Array, make_comparator};
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, Statistics, exec_datafusion_err};
use datafusion::datasource::file_format::FileMeta;
use datafusion::datasource::physical_plan::parquet::metadata::DFParquetMetadata;
use datafusion::parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use datafusion::parquet::arrow::{parquet_column, parquet_to_arrow_schema};
use datafusion::parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::expressions::col;
use itertools::Itertools;
use object_store::{ObjectMeta, ObjectStore};

use super::footer::{Trust, check_rows, float_bounds, trust};
use super::reader::remembered;
use crate::Result;

/// The statistics and the order that the footer of `file` proves, for a table with the columns `table`.
pub async fn proven_statistics(
    state: &dyn Session,
    store: &dyn ObjectStore,
    file: &ObjectMeta,
    table: &SchemaRef,
) -> Result<FileMeta> {
    let cache = state.runtime_env().cache_manager.get_file_metadata_cache();
    let read = DFParquetMetadata::new(store, file).with_file_metadata_cache(Some(cache.clone()));
    let footer = read
        .with_metadata_size_hint(state.config_options().execution.parquet.metadata_size_hint)
        .fetch_metadata()
        .await?;
    let size = |_: &FileMeta| table.fields().len() * size_of::<ColumnStatistics>();
    remembered(&cache, file, ("statistics", table), size, || {
        check_rows(&footer).map_err(|error| {
            exec_datafusion_err!("cannot read {}: {}", file.location, error.message())
        })?;
        let leaves = footer.file_metadata().schema_descr();
        let stored = parquet_to_arrow_schema(leaves, footer.file_metadata().key_value_metadata())?;
        let file = File { footer: &footer, stored };
        let mut statistics = DFParquetMetadata::statistics_from_parquet_metadata(&footer, table)?;
        statistics
            .column_statistics
            .iter_mut()
            .zip(table.fields())
            .for_each(|(claimed, field)| file.keep_proven(claimed, field));
        Ok(FileMeta::new(statistics).with_ordering(file.order(table)))
    })
}

/// The statistics of several files together. A file with no rows is left out, since it does not have
/// the partition values that its path gives.
pub fn merged_statistics<'a>(
    files: impl Iterator<Item = &'a Statistics>,
    schema: &SchemaRef,
) -> Result<Statistics> {
    let (empty, others): (Vec<_>, Vec<_>) =
        files.partition(|file| file.num_rows == Precision::Exact(0));
    if others.is_empty() && !empty.is_empty() {
        return Ok(Statistics::new_unknown(schema).with_num_rows(Precision::Exact(0)));
    }
    Statistics::try_merge_iter(others, schema)
}

struct File<'a> {
    footer: &'a ParquetMetaData,
    stored: Schema,
}

impl File<'_> {
    /// The leaf that is the column `field`, if the file has that with the table's type.
    fn leaf(&self, field: &Field) -> Option<usize> {
        let (leaf, own) =
            parquet_column(self.footer.file_metadata().schema_descr(), &self.stored, field.name())?;
        let both = |test: fn(&DataType) -> bool| test(own.data_type()) && test(field.data_type());
        (own.data_type() == field.data_type()
            || both(DataType::is_string)
            || both(DataType::is_binary))
        .then_some(leaf)
    }

    fn chunks(&self, leaf: usize) -> impl Iterator<Item = (&ColumnChunkMetaData, Trust)> {
        let groups = self.footer.row_groups().iter().filter(|group| group.num_rows() > 0);
        groups.map(move |group| {
            (
                group.column(leaf),
                trust(self.footer.file_metadata(), leaf, group.column(leaf), false),
            )
        })
    }

    fn keep_proven(&self, claimed: &mut ColumnStatistics, field: &Field) {
        let Some(leaf) = self.leaf(field) else {
            *claimed = ColumnStatistics::new_unknown().with_byte_size(claimed.byte_size);
            return;
        };
        let (mut has_min, mut has_max, mut has_nulls) = (true, true, true);
        for (chunk, trust) in self.chunks(leaf) {
            let statistics = chunk.statistics();
            let nulls = statistics.and_then(|statistics| statistics.null_count_opt());
            has_nulls &= nulls.is_some();
            if nulls != Some(chunk.num_values() as u64) {
                // A writer may give either zero for the other.
                let is_zero =
                    statistics.and_then(float_bounds).is_some_and(|[min, _]| min == Some(0.0));
                has_min &= trust.min
                    && !is_zero
                    && statistics.is_some_and(|statistics| statistics.min_bytes_opt().is_some());
                has_max &= trust.max
                    && statistics.is_some_and(|statistics| statistics.max_bytes_opt().is_some());
            }
        }
        for (bound, is_proven) in
            [(&mut claimed.min_value, has_min), (&mut claimed.max_value, has_max)]
        {
            if !is_proven || bound.get_value().is_some_and(|bound| bound.is_null()) {
                *bound = Precision::Absent;
            }
        }
        if !has_nulls {
            claimed.null_count = Precision::Absent;
        }
        claimed.distinct_count = claimed.distinct_count.to_inexact();
    }

    /// A footer gives the order within each row group. It is the file's only if their bounds follow one
    /// another, and a table's only if there is no NULL, which would lie between one file and the next.
    fn order(&self, table: &SchemaRef) -> Option<LexOrdering> {
        let groups =
            self.footer.row_groups().iter().filter(|group| group.num_rows() > 0).collect_vec();
        let declared =
            groups.iter().map(|group| group.sorting_columns()).all_equal_value().ok()??;
        let leaves = self.footer.file_metadata().schema_descr().columns();
        let keys = declared.iter().map_while(|key| {
            let leaf = usize::try_from(key.column_idx).ok()?;
            let field = table
                .field_with_name(leaves.get(leaf)?.name())
                .ok()
                .filter(|field| self.leaf(field) == Some(leaf))?;
            let has_no_null = |chunk: &ColumnChunkMetaData| {
                chunk.column_descr().max_def_level() == 0
                    || chunk.statistics().and_then(|statistics| statistics.null_count_opt())
                        == Some(0)
            };
            let is_proven = self
                .chunks(leaf)
                .all(|(chunk, trust)| trust.min && trust.max && has_no_null(chunk));
            let options = SortOptions { descending: key.descending, nulls_first: key.nulls_first };
            (is_proven && !field.data_type().is_floating()).then_some((field.name(), options))
        });
        let mut keys = keys.collect_vec();
        if groups.len() > 1 {
            match self
                .compare_boundaries(&groups, keys.first()?.0, keys[0].1.descending)?
                .into_iter()
                .max()?
            {
                Ordering::Less => {}
                // The later keys may start again where two row groups share a value of the first.
                Ordering::Equal => keys.truncate(1),
                Ordering::Greater => return None,
            }
        }
        LexOrdering::new(keys.into_iter().filter_map(|(name, options)| {
            Some(PhysicalSortExpr::new(col(name, table).ok()?, options))
        }))
    }

    /// How the last value of each row group compares with the first of the next, in the order of the sort.
    fn compare_boundaries(
        &self,
        groups: &[&RowGroupMetaData],
        column: &str,
        descending: bool,
    ) -> Option<Vec<Ordering>> {
        let bounds = StatisticsConverter::try_new(
            column,
            &self.stored,
            self.footer.file_metadata().schema_descr(),
        )
        .ok()?;
        let (least, greatest) = (
            bounds.row_group_mins(groups.iter().copied()).ok()?,
            bounds.row_group_maxes(groups.iter().copied()).ok()?,
        );
        let (first, last) = if descending { (greatest, least) } else { (least, greatest) };
        let compare =
            make_comparator(&last, &first, SortOptions { descending, nulls_first: false }).ok()?;
        (first.null_count() + last.null_count() == 0)
            .then(|| (1..groups.len()).map(|next| compare(next - 1, next)).collect())
    }
}
