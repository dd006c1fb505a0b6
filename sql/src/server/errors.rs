//! Errors with PostgreSQL's codes.

use datafusion_postgres::pgwire::error::{ErrorInfo, PgWireError};

use crate::Error;
use crate::display::{ErrorKind, ErrorReport};

pub const PROTOCOL_VIOLATION: &str = "08P01";
pub const NOT_AUTHORIZED: &str = "28000";
pub const CANCELLED: &str = "57014";

pub fn coded(code: &str, message: &str) -> PgWireError {
    PgWireError::UserError(Box::new(info(code, message)))
}

fn info(code: &str, message: &str) -> ErrorInfo {
    ErrorInfo::new("ERROR".to_owned(), code.to_owned(), without_nul(message))
}

/// The protocol ends each name and message at the first NUL.
pub fn without_nul(text: &str) -> String {
    text.replace('\0', "\\0")
}

/// The error of the statement `sql`, which has so many characters `before` it in the client's message.
pub fn of_statement(error: &Error, sql: &str, before: usize) -> PgWireError {
    let report = ErrorReport::of(error);
    let code = match report.kind {
        ErrorKind::Syntax => "42601",
        ErrorKind::Statement => "42000",
        ErrorKind::Unsupported => "0A000",
        ErrorKind::Data => "22000",
        ErrorKind::Io => "58030",
        ErrorKind::Resources => "53200",
        ErrorKind::Internal => "XX000",
    };
    let joined = |lines: &[String]| (!lines.is_empty()).then(|| without_nul(&lines.join("\n")));
    let mut info = info(code, &report.message);
    info.position = report.offset(sql).map(|offset| (before + offset + 1).to_string());
    (info.detail, info.hint) = (joined(&report.notes), joined(&report.hints));
    PgWireError::UserError(Box::new(info))
}

/// An error that has no place in a statement.
pub fn of(error: impl Into<Error>) -> PgWireError {
    of_statement(&error.into(), "", 0)
}
