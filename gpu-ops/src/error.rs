//! What can go wrong on the way to a result.

use arrow::error::ArrowError;

/// The result of any fallible operation in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No OpenCL device fits the request. The message says how to get one.
    #[error("{0}")]
    NoDevice(String),

    /// The request is well formed, but has no kernel or passes a stated limit.
    #[error("{0}")]
    Unsupported(String),

    /// The request is ill formed: mismatched types, say, or a column out of scope.
    #[error("{0}")]
    Invalid(String),

    /// The memory budget or the device's largest allocation is too small.
    #[error("out of device memory: {0}")]
    OutOfMemory(String),

    /// The [host's memory](crate::HostMemory) has no room for spilled rows or a result of this size.
    #[error("out of memory: the host's memory limit leaves no room for {0} more bytes")]
    OutOfHostMemory(usize),

    /// The driver refused a call.
    #[error("OpenCL driver: {0}")]
    Driver(String),

    /// The driver could not compile a kernel. This is its compiler's log.
    #[error("OpenCL driver: cannot compile a kernel: {0}")]
    Build(String),

    /// OpenCL C of your own does not compile. The message shows the line.
    #[error("{0}")]
    Source(String),

    /// A file is damaged. The message names it.
    #[error("{0}")]
    Damaged(String),

    /// A row's value cannot be computed. It is the error that Arrow's own kernel gives.
    #[error(transparent)]
    Arrow(#[from] ArrowError),

    /// An [`Input`](crate::Input), or the receiver of the result, failed.
    #[error(transparent)]
    External(Box<dyn std::error::Error + Send + Sync>),

    /// [`Job::cancel`](crate::Job::cancel) was called.
    #[error("the job was cancelled")]
    Cancelled,
}

impl Error {
    /// Whether the same work on fewer rows might succeed.
    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::OutOfMemory(_) | Self::OutOfHostMemory(_))
    }
}

macro_rules! unsupported {
    ($($message:tt)*) => { $crate::Error::Unsupported(format!($($message)*)) };
}

macro_rules! invalid {
    ($($message:tt)*) => { $crate::Error::Invalid(format!($($message)*)) };
}

pub(crate) use {invalid, unsupported};
