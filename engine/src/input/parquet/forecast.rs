//! Which columns of a scan the device will decode, as far as planning can tell.

use super::{Accounts, ParquetTable};
use crate::fragment::Scan;
use crate::plans::scans::{parquet_source, source_name};
use crate::route::Decoding;

/// Notes each column of a Parquet scan in `accounts`, and counts those that are the device's.
/// It goes by the first row group, and takes all columns to be covered if that is not at hand.
pub fn forecast(scan: &Scan, decoding: Decoding, accounts: &Accounts) -> usize {
    if parquet_source(&scan.plan).is_none() {
        return 0;
    }
    let name = source_name(&scan.plan);
    let table = ParquetTable::for_streaming(&scan.plan);
    let table = match table.and_then(|table| decoding.check(scan.rows).map(|()| table)) {
        Ok(table) => table,
        Err(obstacle) => {
            accounts.note_all(&name, &scan.plan, &obstacle);
            return 0;
        }
    };
    let first = table.first_row_group();
    let mut count = 0;
    for field in &table.fields {
        let obstacle = first.as_ref().and_then(|group| group.chunk(field).err());
        accounts.note(&name, field, obstacle.as_ref());
        count += usize::from(obstacle.is_none());
    }
    count
}
