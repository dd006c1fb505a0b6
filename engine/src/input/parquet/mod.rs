//! Parquet scans that are read here, by row group and column, rather than executed.
//!
//! DataFusion's own scan hands rows out in a different order each time, so columns read through it
//! would not line up in the cache. It also has no way to give pages that are still compressed.

mod account;
mod decode;
mod file;
mod forecast;
mod prune;
mod stream;
mod table;

pub use account::Accounts;
pub use decode::{Decoder, Wanted};
pub use file::RowGroup;
pub use forecast::{forecast, unskipped_share};
pub use stream::chunks;
pub use table::ParquetTable;
