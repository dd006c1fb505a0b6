//! `SIMILAR TO` matches a whole string, with `%` and `_` as its wildcards. DataFusion takes the pattern
//! for a regular expression that may match anywhere.
//!
//! Upstream: apache/datafusion#22292.

use std::sync::LazyLock;

use datafusion::arrow::array::{AsArray, StringArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::exec_err;
use datafusion::logical_expr::{ColumnarValue, Expr, Operator, binary_expr, lit};
use lanesql_engine::own::{Nulls, OwnScalar};

use super::expressions::{Function, Scope};
use crate::Result;

/// Of a pattern and its escape character.
pub static TO_REGEX: Function = LazyLock::new(|| {
    OwnScalar::udf("similar_to_regex", 0, Nulls::Strict, |call| {
        let text = |position: usize| {
            Result::<_>::Ok(cast(
                &call.args[position].to_array(call.number_rows)?,
                &DataType::Utf8,
            )?)
        };
        let (patterns, escapes) = (text(0)?, text(1)?);
        let rows = patterns.as_string::<i32>().iter().zip(escapes.as_string::<i32>());
        let regexes = rows.map(|(pattern, escape)| {
            pattern.zip(escape).map(|(pattern, escape)| regex(pattern, escape)).transpose()
        });
        let regexes: StringArray = regexes.collect::<Result<_>>()?;
        Ok(ColumnarValue::Array(cast(&regexes, call.return_type())?))
    })
});

pub fn as_regex(expr: &Expr, _: &Scope) -> Result<Option<Expr>> {
    let Expr::SimilarTo(like) = expr else { return Ok(None) };
    let op = match (like.negated, like.case_insensitive) {
        (false, false) => Operator::RegexMatch,
        (false, true) => Operator::RegexIMatch,
        (true, false) => Operator::RegexNotMatch,
        (true, true) => Operator::RegexNotIMatch,
    };
    let escape = lit(like.escape_char.unwrap_or('\\').to_string());
    let regex = TO_REGEX.call(vec![Expr::clone(&like.pattern), escape]);
    Ok(Some(binary_expr(Expr::clone(&like.expr), op, regex)))
}

fn regex(pattern: &str, escape: &str) -> Result<String> {
    let (mut regex, mut characters, mut brackets) =
        ("(?s)^(?:".to_owned(), pattern.chars(), 0_usize);
    while let Some(character) = characters.next() {
        match character {
            _ if escape.starts_with(character) => match characters.next() {
                // As in PostgreSQL, these are a regular expression's classes of characters.
                Some(class @ ('d' | 'D' | 's' | 'S' | 'w' | 'W')) => regex.extend(['\\', class]),
                Some(literal) => regex += &format!(r"\x{{{:x}}}", u32::from(literal)),
                None => {
                    return exec_err!(
                        "the pattern {pattern} of SIMILAR TO ends with its escape character"
                    );
                }
            },
            '[' | ']' => {
                brackets = if character == '[' { brackets + 1 } else { brackets.saturating_sub(1) };
                regex.push(character);
            }
            '%' if brackets == 0 => regex += ".*",
            '_' if brackets == 0 => regex.push('.'),
            '.' | '^' | '$' if brackets == 0 => regex.extend(['\\', character]),
            '\\' => regex += r"\\",
            _ => regex.push(character),
        }
    }
    Ok(regex + ")$")
}
