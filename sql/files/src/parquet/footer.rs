//! A footer with only the statistics that a scan may prune by.
//!
//! | The footer has | Why that is unsafe | So it loses |
//! |---|---|---|
//! | The greatest float | Writers leave NaN out, which SQL puts above all | That, and the pages' bounds |
//! | Bounds in no order or an unknown one | Old writers compared bytes as signed numbers | Those |
//! | No count of NULLs | DataFusion takes that for none | Nothing; it says "some" |
//! | A total of rows that is not its row groups' | The reader stops at the total | The total |

use datafusion::common::exec_err;
use datafusion::parquet::basic::{ColumnOrder, LogicalType, SortOrder, Type};
use datafusion::parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataBuilder,
};
use datafusion::parquet::file::page_index::column_index::ColumnIndexMetaData;
use datafusion::parquet::file::statistics::{Statistics, ValueStatistics};

use crate::Result;

/// What may be believed of a column chunk's statistics.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Trust {
    pub min: bool,
    pub max: bool,
    pub nulls: bool,
}

const WHOLE: Trust = Trust { min: true, max: true, nulls: true };

/// No row of a column that `has_no_nan` matters unless it is a number.
pub fn trust(
    file: &FileMetaData,
    leaf: usize,
    chunk: &ColumnChunkMetaData,
    has_no_nan: bool,
) -> Trust {
    let (column, Some(statistics)) = (chunk.column_descr(), chunk.statistics()) else {
        return WHOLE;
    };
    let order = file
        .column_orders()
        .and_then(|orders| orders.get(leaf))
        .copied()
        .unwrap_or(ColumnOrder::UNDEFINED);
    // Every writer has ordered these alike.
    let is_plain = column.physical_type() == Type::BOOLEAN
        || column.sort_order() == SortOrder::SIGNED
            && matches!(
                column.physical_type(),
                Type::INT32 | Type::INT64 | Type::FLOAT | Type::DOUBLE
            );
    let is_ordered = match order {
        _ if column.logical_type_ref() == Some(&LogicalType::Float16) => false,
        ColumnOrder::TYPE_DEFINED_ORDER(order) => {
            is_plain || order != SortOrder::UNDEFINED && !statistics.is_min_max_deprecated()
        }
        ColumnOrder::UNDEFINED => is_plain,
        _ => false,
    };
    let [min, max] = match float_bounds(statistics) {
        Some([min, max]) => {
            [!min.is_some_and(f64::is_nan), has_no_nan && !max.is_some_and(f64::is_nan)]
        }
        None => [true, true],
    };
    let nulls = statistics.null_count_opt().is_some() || column.max_def_level() == 0;
    Trust { min: min && is_ordered, max: max && is_ordered, nulls }
}

pub fn float_bounds(statistics: &Statistics) -> Option<[Option<f64>; 2]> {
    match statistics {
        Statistics::Float(own) => {
            Some([own.min_opt(), own.max_opt()].map(|bound| bound.map(|&bound| bound.into())))
        }
        Statistics::Double(own) => Some([own.min_opt().copied(), own.max_opt().copied()]),
        _ => None,
    }
}

/// Fails if its row groups contradict their own columns.
pub fn check_rows(footer: &ParquetMetaData) -> Result<()> {
    for group in footer.row_groups() {
        let is_misplaced = |chunk: &ColumnChunkMetaData| {
            chunk
                .data_page_offset()
                .min(chunk.compressed_size())
                .min(chunk.dictionary_page_offset().unwrap_or(0))
                < 0
        };
        if group.num_rows() < 0 || group.columns().iter().any(is_misplaced) {
            return exec_err!("its footer has a negative size or offset");
        }
        let mut flat =
            group.columns().iter().filter(|chunk| chunk.column_descr().max_rep_level() == 0);
        if let Some(chunk) = flat.find(|chunk| chunk.num_values() != group.num_rows()) {
            let (column, values, rows) =
                (chunk.column_descr().name(), chunk.num_values(), group.num_rows());
            return exec_err!(
                "its footer says that a row group has {rows} rows, but {values} in column {column}"
            );
        }
    }
    Ok(())
}

fn total_rows(footer: &ParquetMetaData) -> i64 {
    footer.row_groups().iter().fold(0, |rows, group| rows.saturating_add(group.num_rows()))
}

fn trust_in(
    file: &FileMetaData,
    leaf: usize,
    chunk: &ColumnChunkMetaData,
    without_nan: &[String],
) -> Trust {
    trust(
        file,
        leaf,
        chunk,
        without_nan.iter().any(|name| chunk.column_path().parts() == [name.as_str()]),
    )
}

/// Whether [`safe`] would change anything.
pub fn is_safe(footer: &ParquetMetaData, without_nan: &[String]) -> bool {
    let (file, groups) = (footer.file_metadata(), footer.row_groups());
    let mut chunks = groups.iter().flat_map(|group| group.columns().iter().enumerate());
    file.num_rows() == total_rows(footer)
        && chunks.all(|(leaf, chunk)| {
            trust_in(file, leaf, chunk, without_nan) == WHOLE && !hides_a_zero(chunk)
        })
}

/// A Bloom filter has the bits of floats, and so says of `-0.0` that it is not `0.0`.
fn hides_a_zero(chunk: &ColumnChunkMetaData) -> bool {
    let is_far_from_zero =
        |[min, max]: [Option<f64>; 2]| min > Some(0.0) || max.is_some_and(|max| max < 0.0);
    chunk.bloom_filter_offset().is_some()
        && matches!(chunk.column_type(), Type::FLOAT | Type::DOUBLE)
        && !chunk.statistics().and_then(float_bounds).is_some_and(is_far_from_zero)
}

/// The scan's filter keeps no row in which one of the columns `without_nan` is NaN.
pub fn safe(footer: &ParquetMetaData, without_nan: &[String]) -> Result<ParquetMetaData> {
    let (file, mut groups, mut pages) =
        (footer.file_metadata(), footer.row_groups().to_vec(), footer.column_index().cloned());
    for (index, group) in groups.iter_mut().enumerate() {
        let rows = group.num_rows();
        for (leaf, chunk) in group.columns_mut().iter_mut().enumerate() {
            let (trust, mut safe) = (
                trust_in(file, leaf, chunk, without_nan),
                chunk.clone().into_builder().clear_statistics(),
            );
            if let Some(statistics) = chunk.statistics().filter(|_| trust.nulls || rows > 1) {
                safe = safe.set_statistics(believed(statistics, trust));
            }
            if !(trust.min && trust.max) {
                safe = safe.set_column_index_offset(None).set_column_index_length(None);
                let bounds = pages.as_mut().and_then(|pages| pages.get_mut(index)?.get_mut(leaf));
                bounds.into_iter().for_each(|bounds| *bounds = ColumnIndexMetaData::NONE);
            }
            if hides_a_zero(chunk) {
                safe = safe.set_bloom_filter_offset(None).set_bloom_filter_length(None);
            }
            *chunk = safe.build()?;
        }
    }
    let (creator, pairs) =
        (file.created_by().map(str::to_owned), file.key_value_metadata().cloned());
    let file = FileMetaData::new(
        file.version(),
        total_rows(footer),
        creator,
        pairs,
        file.schema_descr_ptr(),
        file.column_orders().cloned(),
    );
    let safe = ParquetMetaDataBuilder::new(file).set_row_groups(groups).set_column_index(pages);
    Ok(safe.set_offset_index(footer.offset_index().cloned()).build())
}

fn believed(statistics: &Statistics, trust: Trust) -> Statistics {
    fn trusted_part<T: Clone>(own: &ValueStatistics<T>, trust: Trust) -> ValueStatistics<T> {
        let (min, max) = (
            own.min_opt().filter(|_| trust.min).cloned(),
            own.max_opt().filter(|_| trust.max).cloned(),
        );
        // One NULL among several rows rules out neither NULLs nor values.
        ValueStatistics::new(
            min,
            max,
            own.distinct_count(),
            if trust.nulls { own.null_count_opt() } else { Some(1) },
            false,
        )
    }
    use Statistics::*;
    match statistics {
        Boolean(own) => Boolean(trusted_part(own, trust)),
        Int32(own) => Int32(trusted_part(own, trust)),
        Int64(own) => Int64(trusted_part(own, trust)),
        Int96(own) => Int96(trusted_part(own, trust)),
        Float(own) => Float(trusted_part(own, trust)),
        Double(own) => Double(trusted_part(own, trust)),
        ByteArray(own) => ByteArray(trusted_part(own, trust)),
        FixedLenByteArray(own) => FixedLenByteArray(trusted_part(own, trust)),
    }
}
