//! Gives the planner's errors a `Diagnostic`: a plain message, the place in the SQL, and what may
//! have been meant.

use std::path::Path;

use datafusion::common::utils::datafusion_strsim::levenshtein;
use datafusion::common::utils::quote_identifier;
use datafusion::common::{Column, Diagnostic, Span};
use datafusion::execution::SessionState;
use itertools::Itertools;
use lanesql_files::similar::nearest;

use crate::Error;

/// The most columns that a message lists.
const LISTED: usize = 12;

fn with_hint(diagnostic: Diagnostic, hint: Option<String>) -> Diagnostic {
    hint.into_iter().fold(diagnostic, |diagnostic, hint| diagnostic.with_help(hint, None))
}

pub fn explained(error: Error, state: &SessionState) -> Error {
    in_tables(in_functions(in_arguments(error), state), state)
}

/// DataFusion offers the nearest of its functions for one that it lacks, however far that is.
fn in_functions(error: Error, state: &SessionState) -> Error {
    let Some(Diagnostic { message, span, .. }) = error.diagnostic() else { return error };
    let name = message.strip_prefix("Invalid function '").and_then(|rest| rest.strip_suffix('\''));
    let Some(name) = name else { return error };
    if state.window_functions().contains_key(name) {
        let message = format!("{name} is a window function, and needs OVER");
        return Error::Plan(message.clone()).with_diagnostic(Diagnostic::new_error(message, *span));
    }
    let functions = itertools::chain![
        state.scalar_functions().keys(),
        state.higher_order_functions().keys(),
        state.aggregate_functions().keys(),
        state.window_functions().keys(),
    ];
    // Among so many names, one is near to any short word, and many share a long prefix.
    let is_near = |function: &&String| name.len() > 3 && levenshtein(name, function) <= 2;
    let meant = nearest(name, functions.filter(is_near).cloned());
    let message = format!("there is no function {name}");
    let diagnostic = Diagnostic::new_error(&message, *span);
    Error::Plan(message)
        .with_diagnostic(with_hint(diagnostic, meant.map(|meant| format!("did you mean {meant}?"))))
}

/// DataFusion calls it a bug of its own when a function has several signatures and none fits.
fn in_arguments(error: Error) -> Error {
    const CAUSE: &str = "No function matches the given name and argument types";
    match error.find_root().message().split_once(CAUSE) {
        Some((_, call)) => Error::Plan(format!("{CAUSE}{}", call.replace("\t", "  "))),
        None => error,
    }
}

/// `error`, with a hint if it is about a table that is not there.
fn in_tables(error: Error, state: &SessionState) -> Error {
    let Some(Diagnostic { message, span, .. }) = error.diagnostic() else { return error };
    let name = message.strip_prefix("table '").and_then(|rest| rest.strip_suffix("' not found"));
    let Some(name) = name else { return error };
    let tables = state.schema_for_ref(name).map(|schema| schema.table_names()).unwrap_or_default();
    let table = nearest(name.rsplit('.').next().unwrap_or(name), tables);
    let file = || {
        let mut paths = ["parquet", "csv"].into_iter().map(|ending| format!("{name}.{ending}"));
        paths.find(|path| Path::new(path).is_file()).map(|path| format!("'{path}'"))
    };
    let meant = table.map(|table| quote_identifier(&table).into_owned()).or_else(file);
    let diagnostic = Diagnostic::new_error(format!("there is no table {name}"), *span);
    error
        .with_diagnostic(with_hint(diagnostic, meant.map(|meant| format!("did you mean {meant}?"))))
}

/// `spellings` are the columns whose names differ from the missing one's only in letter case.
pub fn unknown_column(
    (column, present): (&Column, &[Column]),
    spellings: &[&str],
    span: Option<Span>,
) -> Diagnostic {
    // A lone spelling is still missing only if the name was respelt for the other side of a `USING`.
    if let [spelling] = spellings {
        let message = format!("one table has {} where another has {spelling}", column.name);
        return Diagnostic::new_error(message, span).with_help("join them with ON", None);
    }
    if spellings.len() > 1 {
        let choices = spellings.iter().map(|spelling| format!("\"{spelling}\"")).join(" or ");
        let message = format!("more than one column may be meant by {}", column.name);
        return Diagnostic::new_error(message, span).with_help(format!("write {choices}"), None);
    }
    let names = || present.iter().map(|column| column.name.clone()).unique();
    let near = nearest(&column.name, names());
    let hint = match present.iter().find(|other| Some(&other.name) == near.as_ref()) {
        Some(near) if column.relation.is_some() => Some(format!("did you mean {}?", written(near))),
        Some(near) => {
            Some(format!("did you mean {}?", written(&Column::new_unqualified(&near.name))))
        }
        None if present.is_empty() => None,
        None => {
            let more = if names().count() > LISTED { ", ..." } else { "" };
            Some(format!("the columns are {}{more}", names().take(LISTED).join(", ")))
        }
    };
    with_hint(Diagnostic::new_error(format!("there is no column {column}"), span), hint)
}

/// The column's name as the user can type it. Letter case alone needs no quotes.
fn written(column: &Column) -> String {
    match quote_identifier(&column.name.to_lowercase()).starts_with('"') {
        true => column.quoted_flat_name(),
        false => column.flat_name(),
    }
}
