//! The threads and the memory that a writer may use.

use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryLimit;

/// The rows that wait to be written take at most this share of the memory limit, and so many bytes.
const SHARE_OF_LIMIT: usize = 8;
const MOST_BYTES: usize = 2 << 30;

#[derive(Debug, Clone, Copy)]
pub struct Budget {
    pub threads: usize,
    pub bytes: usize,
}

impl Budget {
    pub fn of(context: &TaskContext) -> Self {
        let bytes = match context.memory_pool().memory_limit() {
            MemoryLimit::Finite(limit) => MOST_BYTES.min(limit / SHARE_OF_LIMIT),
            _ => MOST_BYTES,
        };
        Self { threads: context.session_config().target_partitions(), bytes }
    }

    /// For one of so many files that are written side by side, of rows that are in memory already.
    pub fn shared_by(self, files: usize) -> Self {
        Self { threads: self.threads.div_ceil(files.max(1)), ..self }
    }
}
