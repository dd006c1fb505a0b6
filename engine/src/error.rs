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

/// Whether the CPU may take over where the device has failed. Bad input would fail there too, and
/// an ill-formed request is a bug in lanesql, which falling back would hide.
pub fn allows_fallback(error: &Error) -> bool {
    use Error::{Build, Driver, NoDevice, Unsupported};
    error.is_out_of_memory() || matches!(error, NoDevice(_) | Unsupported(_) | Driver(_) | Build(_))
}

/// Something that only a bug in lanesql can bring about.
pub fn bug(what: &str) -> Error {
    Error::Invalid(what.to_owned())
}

pub fn into_datafusion(error: Error) -> DataFusionError {
    match error {
        Error::Arrow(error) => error.into(),
        Error::External(error) => {
            error.downcast().map_or_else(DataFusionError::External, |error| *error)
        }
        _ if error.is_out_of_memory() => DataFusionError::ResourcesExhausted(error.to_string()),
        _ => DataFusionError::Execution(error.to_string()),
    }
}

#[test]
fn a_bug_is_not_a_device_fault() {
    assert!(allows_fallback(&Error::Driver("the device is lost".to_owned())));
    assert!(!allows_fallback(&Error::Invalid("a column is out of scope".to_owned())));
}
