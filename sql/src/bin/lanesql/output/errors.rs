//! Errors as a person reads them.

use std::io::Write;

use console::{measure_text_width, style};
use lanesql::datafusion::common::Span;

use super::printable;
use crate::Failure;

/// The characters of a long line that are shown on either side of a mistake's start.
const CONTEXT: usize = 35;

/// The error without the names of the planner's rules that it passed through.
fn message(error: &lanesql::Error) -> String {
    use lanesql::Error::*;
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

/// The error of a statement that starts at line `first_line`, of `file` if it is in one.
pub fn describe(
    error: &lanesql::Error,
    sql: &str,
    first_line: usize,
    file: Option<&str>,
) -> String {
    let diagnostic = error.diagnostic();
    let mut lines = vec![diagnostic.map_or_else(|| message(error), |found| found.message.clone())];
    let span = diagnostic.and_then(|found| found.span);
    let line = first_line + span.map_or(0, |span| span.start.line.saturating_sub(1) as usize);
    lines.extend(file.map(|file| format!("In {file}, line {line}")));
    if let Some((excerpt, marks)) = span.and_then(|span| point_at(sql, span)) {
        let number = line.to_string();
        lines.push(format!("  {number} | {excerpt}"));
        lines.push(format!("  {} | {marks}", " ".repeat(number.len())));
    }
    for found in diagnostic.into_iter() {
        lines.extend(found.notes.iter().map(|note| format!("Note: {}", note.message)));
        lines.extend(found.helps.iter().map(|help| format!("Hint: {}", help.message)));
    }
    lines.join("\n")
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

/// Prints it on stderr.
pub fn report(error: &Failure) {
    let text = error.downcast_ref().map_or_else(|| error.to_string(), message);
    let text = itertools::join(text.lines().map(printable), "\n");
    let _ = writeln!(std::io::stderr(), "{} {text}", style("Error:").for_stderr().red().bold());
}
