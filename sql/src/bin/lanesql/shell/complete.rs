//! Completes commands, paths, keywords, functions, tables and columns.

use std::path::Path;
use std::time::Duration;

use itertools::Itertools;
use lanesql::datafusion::common::utils::quote_identifier;
use lanesql::script::tokens;
use rustyline::Context;
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use super::Assistant;
use crate::output::printable;
use crate::run::COMMANDS;

/// How long a file's columns are waited for.
const TIMEOUT: Duration = Duration::from_secs(1);

/// The parser knows a thousand, most of which DataFusion does not use and many of which are
/// columns' names.
#[rustfmt::skip]
pub const KEYWORDS: &[&str] = &[
    "ALL", "ANALYZE", "AND", "ANTI", "AS", "ASC", "BETWEEN", "BIGINT", "BOOLEAN", "BY", "CACHE", "CASE",
    "CAST", "COPY", "CREATE", "CROSS", "CUBE", "DATE", "DECIMAL", "DELETE", "DESC", "DESCRIBE", "DEVICES",
    "DISTINCT", "DOUBLE", "DROP", "ELSE", "END", "EXCEPT", "EXCLUDE", "EXISTS", "EXPLAIN", "EXTERNAL",
    "EXTRACT", "FALSE", "FILTER", "FIRST", "FOLLOWING", "FORMAT", "FROM", "FULL", "GROUP", "GROUPING",
    "HAVING", "ILIKE", "IN", "INNER", "INSERT", "INT", "INTERSECT", "INTERVAL", "INTO", "IS", "JOIN",
    "LAST", "LEFT", "LIKE", "LIMIT", "LOCATION", "NOT", "NULL", "NULLS", "OFFSET", "ON", "OPTIONS", "OR",
    "ORDER", "OUTER", "OVER", "PARTITION", "PARTITIONED", "PRECEDING", "QUALIFY", "RECURSIVE", "REPLACE",
    "RESET", "RIGHT", "ROLLUP", "ROWS", "SELECT", "SEMI", "SET", "SHOW", "STORED", "TABLE", "THEN",
    "TIMESTAMP", "TO", "TRUE", "UNBOUNDED", "UNCACHE", "UNION", "UPDATE", "USING", "VALUES", "VARCHAR",
    "VIEW", "WHEN", "WHERE", "WINDOW", "WITH",
];

const READERS: [&str; 4] = ["read_arrow", "read_csv", "read_json", "read_parquet"];

impl Completer for Assistant {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let typed = &line[..at];
        let before = tokens(typed);
        let unclosed = &typed[before.last().map_or(0, |(_, place)| place.end)..];
        let (start, mut found) = if unclosed.starts_with('\'') || typed.starts_with(".read ") {
            FilenameCompleter::new().complete_path(line, at)?
        } else {
            let word = match unclosed.is_empty() {
                true => {
                    typed.rsplit(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap_or("")
                }
                false => unclosed,
            };
            let start = at - word.len();
            let pair = |name: String| Pair { display: name.clone(), replacement: name };
            (start, self.words(line, start, word).into_iter().map(pair).collect())
        };
        found.retain(|pair| printable(&pair.replacement) == pair.replacement);
        Ok((start, found))
    }
}

impl Assistant {
    /// What `word`, which is at `start` in `line`, may be the beginning of.
    fn words(&self, line: &str, start: usize, word: &str) -> Vec<String> {
        let prefix = word.trim_start_matches('"').to_lowercase();
        let fitting = |names: Vec<String>| {
            let fits =
                |name: &String| name.trim_start_matches('"').to_lowercase().starts_with(&prefix);
            names.into_iter().filter(fits).sorted().dedup().collect_vec()
        };
        let owned = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect_vec();
        let before = tokens(&line[..start]).into_iter().map(|(token, _)| token);
        match before.rev().find(|token| !matches!(token, Token::Whitespace(_))) {
            _ if &line[..start] == "." => return fitting(owned(&COMMANDS.map(|(name, ..)| name))),
            _ if line.starts_with('.') => return fitting(self.runner.tables()),
            _ if word.starts_with('"') => {
                return fitting([self.runner.tables(), self.columns(line)].concat());
            }
            Some(Token::Period) => return fitting(self.columns(line)),
            Some(Token::Word(last))
                if matches!(
                    last.keyword,
                    Keyword::FROM | Keyword::JOIN | Keyword::TABLE | Keyword::INTO
                ) =>
            {
                let tables = fitting([self.runner.tables(), owned(&READERS)].concat());
                if !tables.is_empty() {
                    return tables;
                }
            }
            _ => {}
        }
        let in_its_case = |keyword: &&str| match word.contains(char::is_lowercase) {
            true => keyword.to_lowercase(),
            false => (*keyword).to_owned(),
        };
        let keywords = KEYWORDS.iter().map(in_its_case).collect();
        let found = fitting([keywords, self.runner.tables(), self.columns(line)].concat());
        // The hundreds of functions would bury those.
        if found.is_empty() { fitting(self.functions()) } else { found }
    }

    fn functions(&self) -> Vec<String> {
        let state = self.runner.session.context().state();
        let names = state.scalar_functions().keys().chain(state.aggregate_functions().keys());
        names.chain(state.window_functions().keys()).cloned().collect()
    }

    /// The columns of the tables and files that `line` names or, if it names none, of all tables.
    fn columns(&self, line: &str) -> Vec<String> {
        let (tables, mut named) = (self.runner.tables(), Vec::new());
        for (token, place) in tokens(line) {
            let text = &line[place];
            let is_table = |table: &&String| {
                table.rsplit('.').next().is_some_and(|name| name.eq_ignore_ascii_case(text))
            };
            match token {
                Token::SingleQuotedString(path) if is_data(&path) => named.push(text.to_owned()),
                _ => named.extend(tables.iter().find(is_table).cloned()),
            }
        }
        let mut names = Vec::new();
        for table in if named.is_empty() { tables } else { named }.into_iter().unique() {
            let sql = format!("SELECT * FROM {table}");
            let planned =
                async { tokio::time::timeout(TIMEOUT, self.runner.session.sql(&sql)).await };
            if let Ok(Ok(rows)) = self.runner.runtime.block_on(planned) {
                names.extend(rows.schema().fields().iter().map(|field| as_typed(field.name())));
            }
        }
        names
    }
}

/// Whether it may be a local file, folder or pattern. A pipe would be used up, and a server asked.
fn is_data(path: &str) -> bool {
    let is_pattern = path.contains('*') && path.contains('.') && !path.contains("://");
    is_pattern
        || Path::new(path).is_file()
        || Path::new(path).is_dir() && path.contains(char::is_alphanumeric)
}

/// In quotes, if its letter case is not all that is special about it.
fn as_typed(column: &str) -> String {
    match quote_identifier(&column.to_lowercase()).starts_with('"') {
        true => quote_identifier(column).into_owned(),
        false => column.to_owned(),
    }
}
