//! Colours the text being typed.

use std::borrow::Cow;

use console::Style;
use lanesql::script::tokens;
use rustyline::highlight::{CmdKind, Highlighter};
use sqlparser::tokenizer::{Token, Whitespace};

use super::Assistant;
use super::complete::KEYWORDS;

/// A longer text is not coloured, since each key would have it scanned and drawn again.
const LONGEST: usize = 16 << 10;

impl Highlighter for Assistant {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        if line.len() > LONGEST || line.starts_with('.') {
            return line.into();
        }
        let (plain, mut coloured, mut end) = (Style::new, String::new(), 0);
        for (token, place) in tokens(line) {
            let style = match token {
                Token::Word(word)
                    if word.quote_style.is_none()
                        && KEYWORDS.contains(&&*word.value.to_uppercase()) =>
                {
                    plain().green()
                }
                Token::SingleQuotedString(_) | Token::Number(..) => plain().yellow(),
                Token::Whitespace(
                    Whitespace::SingleLineComment { .. } | Whitespace::MultiLineComment(_),
                ) => plain().dim(),
                _ => plain(),
            };
            coloured += &style.apply_to(&line[end..place.end]).to_string();
            end = place.end;
        }
        if end < line.len() {
            coloured += &plain().yellow().apply_to(&line[end..]).to_string();
        }
        coloured.into()
    }

    fn highlight_char(&self, line: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor && line.len() <= LONGEST
    }
}
