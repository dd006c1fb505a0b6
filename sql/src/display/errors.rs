//! Errors as a person reads them.

use console::measure_text_width;
use datafusion::arrow::error::ArrowError;
use datafusion::common::Span;

use super::printable;
use crate::Error;

/// The characters of a long line that are shown on either side of a mistake's start.
const CONTEXT: usize = 35;

/// Whose fault an error is, which decides its class in Python and its code in PostgreSQL's protocol.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is not SQL.
    Syntax,
    /// The statement cannot be planned: a name is unknown, types do not fit, or a setting is wrong.
    Statement,
    /// It is SQL that lanesql does not have.
    Unsupported,
    /// A value cannot be computed or stored.
    Data,
    /// A file or a store has failed.
    Io,
    /// There is too little memory.
    Resources,
    /// It is a bug in lanesql or DataFusion.
    Internal,
}

/// An error without the planner's own wording around it.
///
/// ```
/// use lanesql::display::{ErrorKind, ErrorReport};
///
/// # #[tokio::main]
/// # async fn main() {
/// let sql = "SELECT 1 +* 2 FROM";
/// let report = ErrorReport::of(&lanesql::Session::new().sql(sql).await.unwrap_err());
/// assert_eq!(report.kind, ErrorKind::Syntax);
/// assert!(report.describe(sql, 1, None).contains("1 | SELECT 1 +* 2 FROM"));
/// # }
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ErrorReport {
    /// Whose fault it is.
    pub kind: ErrorKind,
    /// What is wrong.
    pub message: String,
    /// Where in the statement, if that is known.
    pub span: Option<Span>,
    /// More about it.
    pub notes: Vec<String>,
    /// What may have been meant.
    pub hints: Vec<String>,
}

impl ErrorReport {
    /// The report of `error`.
    pub fn of(error: &Error) -> Self {
        let diagnostic = error.diagnostic();
        let notes = diagnostic.iter().flat_map(|found| &found.notes);
        let hints = diagnostic.iter().flat_map(|found| &found.helps);
        Self {
            kind: kind(error),
            message: diagnostic.map_or_else(|| message(error), |found| found.message.clone()),
            span: diagnostic.and_then(|found| found.span),
            notes: notes.map(|note| note.message.clone()).collect(),
            hints: hints.map(|hint| hint.message.clone()).collect(),
        }
    }

    /// All of it in a few lines, for a statement that starts at line `first_line`, of `file` if it is in one.
    pub fn describe(&self, sql: &str, first_line: usize, file: Option<&str>) -> String {
        let mut lines = vec![self.message.clone()];
        let line =
            first_line + self.span.map_or(0, |span| span.start.line.saturating_sub(1) as usize);
        lines.extend(file.map(|file| format!("In {file}, line {line}")));
        if let Some((excerpt, marks)) = self.span.and_then(|span| point_at(sql, span)) {
            let number = line.to_string();
            lines.push(format!("  {number} | {excerpt}"));
            lines.push(format!("  {} | {marks}", " ".repeat(number.len())));
        }
        lines.extend(self.notes.iter().map(|note| format!("Note: {note}")));
        lines.extend(self.hints.iter().map(|hint| format!("Hint: {hint}")));
        lines.join("\n")
    }

    /// How many characters of `sql` come before the mistake, if its place is known.
    pub fn offset(&self, sql: &str) -> Option<usize> {
        let start = self.span?.start;
        let earlier = sql.split_inclusive('\n').take((start.line as usize).checked_sub(1)?);
        Some(earlier.flat_map(str::chars).count() + (start.column as usize).checked_sub(1)?)
    }
}

fn kind(error: &Error) -> ErrorKind {
    use Error::*;
    match error.find_root() {
        SQL(..) => ErrorKind::Syntax,
        Plan(_) | SchemaError(..) | Configuration(_) => ErrorKind::Statement,
        NotImplemented(_) => ErrorKind::Unsupported,
        IoError(_) | ObjectStore(_) | ParquetError(_) => ErrorKind::Io,
        ArrowError(error, _) if matches!(**error, self::ArrowError::IoError(..)) => ErrorKind::Io,
        ResourcesExhausted(_) => ErrorKind::Resources,
        Internal(_) | ExecutionJoin(_) => ErrorKind::Internal,
        _ => ErrorKind::Data,
    }
}

/// The error without the names of the planner's rules that it passed through.
fn message(error: &Error) -> String {
    use Error::*;
    match error {
        Context(_, cause) | Diagnostic(_, cause) => message(cause),
        Shared(cause) => message(cause),
        Collection(causes) if let [first, ..] = &causes[..] => message(first),
        Plan(text) | Execution(text) | Configuration(text) => text.clone(),
        // Such a text is a whole sentence, and needs no "This feature is not implemented" before it.
        NotImplemented(text) if text.contains(" supported") => text.clone(),
        // DataFusion would show it in its debugging form.
        SQL(error, limit) => format!("{error}{}", limit.as_deref().unwrap_or_default()),
        _ => error.to_string(),
    }
}

/// The line that `span` starts in, and marks to put under it.
fn point_at(sql: &str, Span { start, end }: Span) -> Option<(String, String)> {
    let line = sql.lines().nth((start.line as usize).checked_sub(1)?)?.replace('\t', " ");
    let characters = Vec::from_iter(line.chars());
    let from = (start.column as usize).checked_sub(1)?.min(characters.len());
    let shown = from.saturating_sub(CONTEXT)..characters.len().min(from.max(CONTEXT) + CONTEXT);
    let to =
        if end.line == start.line { (end.column as usize).saturating_sub(1) } else { shown.end };
    let to = to.clamp(from, shown.end);
    let part = |range: std::ops::Range<usize>| {
        printable(&String::from_iter(&characters[range])).into_owned()
    };
    let cut = |is_cut| if is_cut { "..." } else { "" };

    let before = cut(shown.start > 0).to_owned() + &part(shown.start..from);
    let (marked, after) = (part(from..to), part(to..shown.end) + cut(shown.end < characters.len()));
    let marks =
        " ".repeat(measure_text_width(&before)) + &"^".repeat(measure_text_width(&marked).max(1));
    Some((before + &marked + &after, marks))
}
