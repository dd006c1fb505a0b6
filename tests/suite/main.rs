//! The integration tests, in one binary since each takes a while to link.
//!
//! Kernels really run, on a GPU if there is one. Without any OpenCL device the tests fail.

mod cache;
mod embedding;
mod operators;
mod placement;
mod program;
mod queries;
mod results;
mod statements;
mod streaming;
mod tpch;
