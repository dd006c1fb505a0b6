//! Splits a script into statements, for a program that wants each one's result.
//! [`Session::execute_script`](crate::Session::execute_script) gives only the last.
//!
//! ```
//! # #[tokio::main]
//! # async fn main() -> lanesql::Result<()> {
//! let script = "CREATE TABLE t AS SELECT 'a;b' AS s; -- one row;\nSELECT s FROM t;";
//! let (session, statements) = (lanesql::Session::new(), lanesql::script::split(script));
//! assert_eq!(statements.len(), 2);
//! for statement in statements {
//!     session.sql(&statement.sql).await?.collect().await?;
//! }
//! # Ok(()) }
//! ```

use std::ops::Range;

use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Token, Tokenizer};

/// A statement that grows beyond this is given out unfinished, since a session would refuse it anyway.
const MAX_STATEMENT_BYTES: usize = 16 << 20;

/// One statement of a script.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Statement {
    /// Its text, with any comments that come before it, and without its semicolon.
    pub sql: String,
    /// The line of the script in which that text starts, counted from 1.
    pub line: usize,
}

/// The statements of a whole script. The last needs no semicolon, and comments alone are no statement.
///
/// This never fails. Text that is not SQL stays in its statement, for the session to report.
pub fn split(script: &str) -> Vec<Statement> {
    let mut splitter = Splitter::default();
    let mut statements = splitter.add(script);
    statements.extend(splitter.finish());
    statements
}

/// Whether a statement's result is the count of the rows that it has written or changed.
///
/// ```
/// assert!(lanesql::script::gives_count("/* one */ insert into t values (1)"));
/// ```
pub fn gives_count(sql: &str) -> bool {
    use Keyword::{COPY, DELETE, INSERT, UPDATE};
    let first = tokens(sql).into_iter().find(|(token, _)| !matches!(token, Token::Whitespace(_)));
    matches!(first, Some((Token::Word(word), _)) if [COPY, DELETE, INSERT, UPDATE].contains(&word.keyword))
}

/// Splits a script as its lines arrive, so that each statement can run as soon as it has ended.
///
/// ```
/// let mut splitter = lanesql::script::Splitter::default();
/// assert!(splitter.add("SELECT 1,\n").is_empty() && splitter.is_open());
/// assert_eq!(splitter.add("  2; SELECT 3")[0].sql, "SELECT 1,\n  2");
/// assert_eq!(splitter.finish().unwrap().line, 2);
/// ```
#[derive(Debug, Default)]
pub struct Splitter {
    /// The text of the statement that has not ended yet.
    pending: String,
    /// How many bytes at the start of `pending` are whole tokens.
    scanned: usize,
    /// Whether any of those tokens is neither a space nor a comment.
    has_words: bool,
    /// How many lines come before `pending`.
    lines: usize,
}

impl Splitter {
    /// Takes one or more whole lines, with their line ends, and returns the statements that end in them.
    pub fn add(&mut self, lines: &str) -> Vec<Statement> {
        // A long string or comment is not scanned again until it may have ended.
        let opener = self.pending[self.scanned..].chars().find(|it| "'\"`/$".contains(*it));
        self.pending.push_str(lines);
        let mut statements = Vec::new();
        if opener.is_none_or(|opener| lines.contains(opener)) {
            let (start, mut taken) = (self.scanned, 0);
            for (token, place) in tokens(&self.pending[start..]) {
                match token {
                    Token::Whitespace(_) => {}
                    Token::SemiColon => {
                        statements.extend(self.statement(taken..start + place.start));
                        taken = start + place.end;
                    }
                    _ => self.has_words = true,
                }
                self.scanned = start + place.end;
            }
            self.pending.drain(..taken);
            self.scanned -= taken;
        }
        if self.pending.len() > MAX_STATEMENT_BYTES {
            statements.extend(self.finish());
        }
        statements
    }

    /// Counts a line that is not SQL, such as a command of a shell, and drops the comments before it.
    /// A statement that [is open](Self::is_open) is dropped too.
    pub fn skip(&mut self, line: &str) {
        self.pending.push_str(line);
        self.finish();
    }

    /// Whether a statement has started and not ended.
    pub fn is_open(&self) -> bool {
        self.has_words || self.scanned < self.pending.len()
    }

    /// Ends the script, and returns the statement that was open, if one was.
    pub fn finish(&mut self) -> Option<Statement> {
        self.has_words = self.is_open();
        let statement = self.statement(0..self.pending.len());
        (self.pending, self.scanned) = (String::new(), 0);
        statement
    }

    /// Counts the lines in a range of `pending`, and returns its text unless that has no words.
    fn statement(&mut self, range: Range<usize>) -> Option<Statement> {
        let text = &self.pending[range];
        let line_ends = |text: &str| text.matches('\n').count();
        self.lines += line_ends(text);
        let sql = text.trim_start();
        let line = 1 + self.lines - line_ends(sql);
        std::mem::take(&mut self.has_words)
            .then(|| Statement { sql: sql.trim_end().to_owned(), line })
    }
}

/// The tokens of `text`, each with its range of bytes, for highlighting or completing SQL. They end
/// before the first that is not whole, such as a string with no closing quote.
///
/// ```
/// let text = "SELECT 'é', 'unfinished";
/// let ranges = lanesql::script::tokens(text).into_iter().map(|(_, range)| range);
/// assert_eq!(Vec::from_iter(ranges.map(|range| &text[range])), ["SELECT", " ", "'é'", ",", " "]);
/// ```
pub fn tokens(text: &str) -> Vec<(Token, Range<usize>)> {
    let mut tokens = Vec::new();
    // After an error, the buffer has the tokens that came before it.
    let _ = Tokenizer::new(&GenericDialect, text).tokenize_with_location_into_buf(&mut tokens);
    let (mut characters, mut at, mut offset) = (text.chars(), Location::new(1, 1), 0);
    let mut offset_of = |location: Location| {
        while at < location
            && let Some(character) = characters.next()
        {
            offset += character.len_utf8();
            at = match character {
                '\n' => Location::new(at.line + 1, 1),
                _ => Location::new(at.line, at.column + 1),
            };
        }
        offset
    };
    tokens
        .into_iter()
        .map(|found| (found.token, offset_of(found.span.start)..offset_of(found.span.end)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::{Splitter, split};

    /// The script must give these statements and lines, both whole and line by line.
    fn check(script: &str, expected: &[(&str, usize)]) {
        let mut splitter = Splitter::default();
        let mut by_line =
            Vec::from_iter(script.split_inclusive('\n').flat_map(|line| splitter.add(line)));
        by_line.extend(splitter.finish());
        assert_eq!(by_line, split(script));
        assert_eq!(Vec::from_iter(by_line.iter().map(|found| (&*found.sql, found.line))), expected);
    }

    #[test]
    fn only_a_bare_semicolon_ends_a_statement() {
        check(
            "select 'é;\n;\n' -- a;\n as \";\"; /* ;\n */ ;; select 2",
            &[("select 'é;\n;\n' -- a;\n as \";\"", 1), ("select 2", 5)],
        );
    }

    #[test]
    fn comments_alone_are_no_statement() {
        check("select 1; -- done\n", &[("select 1", 1)]);
        check("", &[]);
    }

    #[test]
    fn an_unclosed_string_is_kept_for_the_parser() {
        check("select 1;'a; b", &[("select 1", 1), ("'a; b", 1)]);
    }
}
