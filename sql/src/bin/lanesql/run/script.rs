//! Cuts a script into statements and commands, as its lines arrive.

use std::ops::Range;

use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::{Location, Token, Tokenizer};

/// A statement longer than this is not waited for. It is longer than a session takes.
const LONGEST: usize = 16 << 20;

#[derive(Debug, PartialEq)]
pub enum Piece {
    /// A statement, and the line that it starts in.
    Sql(String, usize),
    /// A line such as `.tables`.
    Command(String),
}

#[derive(Default)]
pub struct Script {
    /// The statement that has not ended yet.
    pending: String,
    /// How much of that is whole tokens.
    scanned: usize,
    /// Whether those are more than spaces and comments.
    has_words: bool,
    /// The lines before it.
    lines: usize,
}

impl Script {
    /// The pieces that end in `line`, which comes with its line end if it has one.
    pub fn add(&mut self, line: &str) -> Vec<Piece> {
        let command =
            line.trim().strip_prefix('.').filter(|rest| rest.starts_with(char::is_alphabetic));
        if let Some(command) = command.filter(|_| !self.is_open()) {
            self.pending.push_str(line);
            self.take(self.pending.len());
            return vec![Piece::Command(command.to_owned())];
        }
        // A long text or comment is not scanned again until it may have ended.
        let opener = self.pending[self.scanned..].chars().find(|it| "'\"`/$".contains(*it));
        self.pending.push_str(line);
        let mut pieces = Vec::new();
        if opener.is_none_or(|opener| line.contains(opener)) {
            let (start, mut taken) = (self.scanned, 0);
            for (token, place) in tokens(&self.pending[start..]) {
                match token {
                    Token::Whitespace(_) => {}
                    Token::SemiColon => {
                        pieces.extend(self.piece(taken..start + place.start));
                        taken = start + place.end;
                    }
                    _ => self.has_words = true,
                }
                self.scanned = start + place.end;
            }
            self.pending.drain(..taken);
            self.scanned -= taken;
        }
        if self.pending.len() > LONGEST {
            pieces.extend(self.finish());
        }
        pieces
    }

    /// Whether a statement has started and not ended.
    pub fn is_open(&self) -> bool {
        self.has_words || self.scanned < self.pending.len()
    }

    /// The statement that has not ended. Text that is no token is left for the parser to report.
    pub fn finish(&mut self) -> Option<Piece> {
        self.has_words = self.is_open();
        self.take(self.pending.len())
    }

    fn take(&mut self, length: usize) -> Option<Piece> {
        let piece = self.piece(0..length);
        (self.pending, self.scanned) = (String::new(), 0);
        piece
    }

    fn piece(&mut self, range: Range<usize>) -> Option<Piece> {
        let text = &self.pending[range];
        let line_ends = |text: &str| text.matches('\n').count();
        self.lines += line_ends(text);
        let sql = text.trim_start();
        let piece = Piece::Sql(sql.trim_end().to_owned(), 1 + self.lines - line_ends(sql));
        std::mem::take(&mut self.has_words).then_some(piece)
    }
}

/// The tokens of `text` with their places, up to the first that is not whole.
pub fn tokens(text: &str) -> Vec<(Token, Range<usize>)> {
    let mut tokens = Vec::new();
    // What it fails on is left out, which is all that callers need to know.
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
    use super::{Piece, Script};

    fn pieces(text: &str) -> Vec<Piece> {
        let mut script = Script::default();
        let mut pieces =
            Vec::from_iter(text.split_inclusive('\n').flat_map(|line| script.add(line)));
        pieces.extend(script.finish());
        pieces
    }

    fn sql(text: &str, line: usize) -> Piece {
        Piece::Sql(text.to_owned(), line)
    }

    #[test]
    fn only_a_bare_semicolon_ends_a_statement() {
        assert_eq!(
            pieces("select 'é;\n;\n' -- a;\n as \";\"; /* ;\n */ ;; select 2"),
            [sql("select 'é;\n;\n' -- a;\n as \";\"", 1), sql("select 2", 5)]
        );
    }

    #[test]
    fn comments_alone_are_no_statement() {
        assert_eq!(pieces("select 1; -- done\n"), [sql("select 1", 1)]);
        assert_eq!(pieces(""), []);
    }

    #[test]
    fn an_unclosed_string_is_kept_for_the_parser() {
        assert_eq!(pieces("select 1;'a; b"), [sql("select 1", 1), sql("'a; b", 1)]);
    }

    #[test]
    fn a_command_is_a_line_between_statements() {
        assert_eq!(
            pieces("-- it's\n.mode csv\nselect t\n.a;\n"),
            [Piece::Command("mode csv".to_owned()), sql("select t\n.a", 3)]
        );
    }
}
