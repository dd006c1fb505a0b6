//! The integration tests, in one binary since each takes a while to link.
//!
//! Kernels really run, on a GPU if there is one. Without any OpenCL device the tests fail.

mod answers;
mod cache;
mod cluster;
mod compatibility;
mod concurrency;
mod connections;
mod corrections;
mod datasets;
mod dice;
mod differential;
mod drafts;
mod duckdb;
mod embedding;
mod exactness;
mod examples;
mod failures;
mod faults;
mod files;
mod host_calls;
#[cfg(unix)]
mod host_limits;
mod http;
mod layers;
mod limits;
mod names;
mod oracle;
mod order;
mod parameters;
mod parquet;
mod placement;
mod program;
mod queries;
mod results;
mod routing;
mod runtimes;
mod shell;
mod shortcuts;
mod sources;
mod spilling;
mod statements;
mod streaming;
mod tpcds;
mod tpcds_tables;
mod tpch;
