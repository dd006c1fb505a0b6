//! The settings that lanesql changes itself, since DataFusion has no such name or cannot reset it.

use std::num::NonZeroUsize;

use datafusion::common::config::{ConfigOptions, ExtensionOptions};
use datafusion::common::config_datafusion_err;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionContext;
use lanesql_engine::parse_bytes;

use crate::{GpuOptions, Result, memory};

/// Each thread has partitions and buffers of its own in every operator.
const MOST_THREADS: usize = 1024;

/// A `SET` or, with no value, a `RESET`.
#[derive(Debug)]
pub enum Change {
    Threads(Option<String>),
    MemoryLimit(Option<String>),
    /// The name starts with `gpu.`.
    ResetGpu(String),
}

impl Change {
    /// None if it is DataFusion's to make. `name` is in lower case.
    pub fn of(name: &str, value: Option<String>) -> Option<Self> {
        let is_reset = value.is_none();
        let chosen = value.filter(|value| !value.eq_ignore_ascii_case("auto"));
        match name {
            "threads" => Some(Self::Threads(chosen)),
            "memory_limit" => Some(Self::MemoryLimit(chosen)),
            _ if is_reset && name.starts_with("gpu.") => Some(Self::ResetGpu(name.to_owned())),
            _ => None,
        }
    }

    pub fn apply(&self, context: &SessionContext) -> Result<()> {
        let state = context.state_ref();
        let mut state = state.write();
        match self {
            Self::Threads(count) => {
                let default = || Ok(ConfigOptions::new().execution.target_partitions);
                let count = count.as_deref().map_or_else(default, parse_threads)?;
                state.config_mut().options_mut().execution.target_partitions = count;
            }
            Self::MemoryLimit(size) => {
                let bytes =
                    size.as_ref().map(|size| parse_bytes("memory_limit", size)).transpose()?;
                let runtime = memory::with_limit(state.runtime_env(), bytes)?;
                *state = SessionStateBuilder::from(state.clone()).with_runtime_env(runtime).build();
            }
            Self::ResetGpu(name) => {
                let default =
                    GpuOptions::default().entries().into_iter().find(|it| it.key == *name);
                let value = default.and_then(|entry| entry.value).unwrap_or_default();
                state.config_mut().options_mut().set(name, &value)?;
            }
        }
        Ok(())
    }
}

fn parse_threads(text: &str) -> Result<usize> {
    let count = text.parse().ok().map(NonZeroUsize::get).filter(|count| *count <= MOST_THREADS);
    count.ok_or_else(|| {
        config_datafusion_err!("threads is a number from 1 to {MOST_THREADS}, not '{text}'")
    })
}
