//! The operators, on the interpreter.

mod backends;

const BACKEND: lanesql_gpu_ops::Backend = lanesql_gpu_ops::Backend::Interpreted;

include!("modules.rs");
