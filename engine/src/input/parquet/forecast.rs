//! What planning can tell of a scan: which columns the device will decode, and how much the CPU would read.

use datafusion::datasource::physical_plan::FileSource;

use super::prune::prune;
use super::{Accounts, ParquetTable, RowGroup};
use crate::fragment::Scan;
use crate::plans::scans::{parquet_source, source_name};
use crate::route::Decoding;

/// The statistics of a smaller scan are not looked at: it has few row groups, and takes little time.
const FEWEST_ROWS_TO_SKIP: f64 = 1e6;

/// The statistics of at most so many files stand for the rest.
const SAMPLED_FILES: usize = 16;

/// The share of a scan's rows that are in row groups which its filter cannot rule out. Where that is
/// not known, it is all of them.
pub fn unskipped_share(scan: &Scan) -> f64 {
    let has_filter =
        parquet_source(&scan.plan).is_some_and(|(_, source)| source.filter().is_some());
    if !has_filter || scan.rows < FEWEST_ROWS_TO_SKIP {
        return 1.0;
    }
    let Ok(table) = ParquetTable::of(&scan.plan) else { return 1.0 };
    let count = table.files.len();
    let sampled = (0..count).step_by(count.div_ceil(SAMPLED_FILES).max(1));
    let all = Vec::from_iter(sampled.filter_map(|file| table.row_groups_at_hand(file)).flatten());
    let rows = |groups: &[RowGroup]| groups.iter().map(|group| group.rows() as f64).sum::<f64>();
    if all.is_empty() { 1.0 } else { rows(&prune(&scan.plan, &all)) / rows(&all) }
}

/// Notes each column of a Parquet scan in `accounts`, and counts those that are the device's.
/// It goes by the first row group, and takes all columns to be covered if that is not at hand.
pub fn forecast(scan: &Scan, decoding: Decoding, accounts: &Accounts) -> usize {
    if parquet_source(&scan.plan).is_none() {
        return 0;
    }
    let name = source_name(&scan.plan);
    let table = ParquetTable::of(&scan.plan);
    let table = match table.and_then(|table| decoding.check(scan.rows).map(|()| table)) {
        Ok(table) => table,
        Err(obstacle) => {
            accounts.note_all(&name, &scan.plan, &obstacle);
            return 0;
        }
    };
    let first = table.row_groups_at_hand(0).and_then(|mut groups| groups.next());
    let mut count = 0;
    for part in &table.parts {
        let obstacle = first.as_ref().and_then(|group| group.chunk(part).err());
        accounts.note(&name, &part.field, obstacle.as_ref());
        count += usize::from(obstacle.is_none());
    }
    count
}
