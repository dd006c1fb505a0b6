//! Errors on their way between DataFusion and the device operators.

use datafusion::error::DataFusionError;
use lanesql_gpu_ops::Error;

/// Declines something, for the reason that EXPLAIN will print.
macro_rules! decline {
    ($($reason:tt)*) => { lanesql_gpu_ops::Error::Unsupported(format!($($reason)*)) };
}
pub(crate) use decline;

/// Carries an error of DataFusion's through the operators, to come out unchanged.
pub fn external(error: impl Into<DataFusionError>) -> Error {
    Error::External(Box::new(error.into()))
}

/// Whether the CPU could succeed where the device has failed.
pub fn is_device_fault(error: &Error) -> bool {
    !matches!(error, Error::Arrow(_) | Error::External(_) | Error::Source(_) | Error::Cancelled)
}

pub fn into_datafusion(error: Error) -> DataFusionError {
    match error {
        Error::Arrow(error) => error.into(),
        Error::External(error) => {
            error.downcast().map_or_else(DataFusionError::External, |error| *error)
        }
        Error::OutOfMemory(_) => DataFusionError::ResourcesExhausted(error.to_string()),
        _ => DataFusionError::Execution(error.to_string()),
    }
}
