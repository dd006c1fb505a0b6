//! The operators, with each kernel compiled.

const BACKEND: lanesql_gpu_ops::Backend = lanesql_gpu_ops::Backend::Compiled;

include!("modules.rs");
