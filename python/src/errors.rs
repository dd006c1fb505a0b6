//! The session's errors as the package's exceptions.

use lanesql::display::{ErrorKind, ErrorReport};
use pyo3::prelude::*;

/// One of the classes of `lanesql.errors`.
pub fn exception(py: Python, class: &str, message: &str) -> PyErr {
    let made =
        py.import("lanesql.errors").and_then(|errors| errors.call_method1(class, (message,)));
    made.map_or_else(|failure| failure, PyErr::from_value)
}

/// The error of `sql`, which starts at `first_line` of the text that it came in. Its `position` is within `sql`.
pub fn of_statement(py: Python, error: &lanesql::Error, sql: &str, first_line: usize) -> PyErr {
    let report = ErrorReport::of(error);
    let class = match report.kind {
        ErrorKind::Syntax => "ParserError",
        ErrorKind::Statement => "ProgrammingError",
        ErrorKind::Unsupported => "NotSupportedError",
        ErrorKind::Data => "DataError",
        ErrorKind::Io => "OperationalError",
        ErrorKind::Resources => "OutOfMemoryError",
        _ => "InternalError",
    };
    let raised = exception(py, class, &report.describe(sql, first_line, None));
    raised.value(py).setattr("position", report.offset(sql)).err().unwrap_or(raised)
}

/// An error that has no place in a statement.
pub fn of(py: Python, error: impl Into<lanesql::Error>) -> PyErr {
    of_statement(py, &error.into(), "", 1)
}

/// An exception of Python's, as the error of the statement that has met it.
pub fn from_python(error: PyErr) -> lanesql::Error {
    lanesql::Error::Execution(error.to_string())
}
