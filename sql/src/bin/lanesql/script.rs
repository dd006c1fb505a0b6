//! Cuts a script into statements.

use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::{Location, Token, Tokenizer};

/// The statements of `script`. Each comes after blank lines in place of what preceded it, so that
/// an error's line is the script's. Text that cannot be tokenized is left for the parser to report.
pub fn statements(script: &str) -> impl Iterator<Item = String> {
    let mut tokens = Vec::new();
    let ends_badly = Tokenizer::new(&GenericDialect, script)
        .tokenize_with_location_into_buf(&mut tokens)
        .is_err();
    let mut characters = located_characters(script);
    let (mut found, mut start, mut line, mut is_empty) = (Vec::new(), 0, 1, true);
    for token in tokens {
        match token.token {
            Token::Whitespace(_) => {}
            Token::SemiColon => {
                let end = characters
                    .find(|(_, location)| *location == token.span.start)
                    .map_or(script.len(), |(offset, _)| offset);
                found.extend((!is_empty).then(|| (line, &script[start..end])));
                (start, line, is_empty) = (script.len().min(end + 1), token.span.start.line, true);
            }
            _ => is_empty = false,
        }
    }
    found.extend((!is_empty || ends_badly).then(|| (line, &script[start..])));
    found.into_iter().map(|(line, text)| "\n".repeat(line as usize - 1) + text)
}

/// Each character's offset, and its place as the tokenizer counts.
fn located_characters(text: &str) -> impl Iterator<Item = (usize, Location)> {
    text.char_indices().scan(Location::new(1, 1), |next, (offset, character)| {
        let here = *next;
        *next = match character {
            '\n' => Location::new(here.line + 1, 1),
            _ => Location::new(here.line, here.column + 1),
        };
        Some((offset, here))
    })
}

#[cfg(test)]
mod tests {
    fn statements(script: &str) -> Vec<String> {
        super::statements(script).collect()
    }

    #[test]
    fn only_a_bare_semicolon_ends_a_statement() {
        assert_eq!(
            statements("select 'é;' -- a;\n as \";\"; /* ; */ ;; select 2"),
            ["select 'é;' -- a;\n as \";\"", "\n select 2"]
        );
    }

    #[test]
    fn comments_alone_are_no_statement() {
        assert_eq!(statements("select 1; -- done\n"), ["select 1"]);
        assert_eq!(statements(""), [""; 0]);
    }

    #[test]
    fn an_unclosed_string_is_kept_for_the_parser() {
        assert_eq!(statements("select 1;'a; b"), ["select 1", "'a; b"]);
    }
}
