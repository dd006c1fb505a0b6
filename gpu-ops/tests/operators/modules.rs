// The operators on Arrow arrays, without DataFusion, against Arrow's kernels or plain Rust. They run once
// on each back end: `compiled.rs` and `interpreted.rs` both include this file.
//
// Each property is checked at the sizes where kernels have borders, and then on a few generated
// cases. `PROPTEST_CASES` asks for more of those, and `PROPTEST_RNG_SEED` for others.

mod aggregate;
mod arrays;
mod calendar;
mod cases;
mod columns;
mod device;
mod expressions;
mod fingerprints;
mod indexes;
mod jobs;
mod join;
mod json;
mod lists;
mod parquet_files;
mod reference;
mod reuse;
mod rows;
mod scheduler;
mod searches;
mod sort;
mod strings;
mod time_formats;
mod watched;
mod window;
mod zones;
