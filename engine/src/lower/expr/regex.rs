//! Functions of regular expressions. The pattern and its flags must be constants.

use lanesql_gpu_ops::{Expr, Matches, Result};

use super::functions::Call;
use super::{Physical, integer_constant, text_constant};
use crate::error::decline;
use crate::udf::replacement::Reading;

pub fn lower(call: &Call) -> Option<Result<Expr>> {
    let function: fn(&Expr, &[&str]) -> Option<Result<Expr>> = match call.name {
        "regexp_like" => |text, rest| Some(text.matches(&with_flags(rest)?)),
        "regexp_match" => |text, rest| Some(text.groups(&with_flags(rest)?)),
        "regexp_replace" => |text, rest| replace(text, rest, Reading::Stock),
        "regexp_replace_text" => |text, rest| replace(text, rest, Reading::Sql),
        _ => return None,
    };
    let constants = call.arguments.iter().skip(1).map(text_constant).collect::<Option<Vec<_>>>();
    let text = call.values.first()?;
    let kernel = constants.and_then(|constants| function(text, &constants)).unwrap_or_else(|| {
        Err(decline!("function {} has a kernel only for constant patterns and flags", call.name))
    });
    // Groups and replacements are found once for each entry of a dictionary already.
    Some(if call.name == "regexp_like" {
        kernel.and_then(|it| call.or_per_entry(it))
    } else {
        kernel
    })
}

/// `regexp_match(text, pattern)[number]`. The list itself is never made.
pub fn group(groups: &Expr, number: &Physical) -> Result<Expr> {
    match integer_constant(number).map(i32::try_from) {
        Some(Ok(number)) => Ok(groups.group(number)?.shown_as("{}[{}]", [groups, &number.into()])),
        _ => Err(decline!("a group of a match has a kernel only if its number is a constant")),
    }
}

fn with_flags(arguments: &[&str]) -> Option<String> {
    match arguments {
        [pattern] => Some((*pattern).to_owned()),
        [pattern, flags] => Some(format!("(?{flags}){pattern}")),
        _ => None,
    }
}

fn replace(text: &Expr, rest: &[&str], reading: Reading) -> Option<Result<Expr>> {
    let (pattern, replacement, matches) = match *rest {
        [pattern, replacement] => (pattern.to_owned(), replacement, Matches::First),
        [pattern, replacement, "g"] => (pattern.to_owned(), replacement, Matches::All),
        [pattern, replacement, flags] => {
            let matches = if flags.contains('g') { Matches::All } else { Matches::First };
            (with_flags(&[pattern, &flags.replace('g', "")])?, replacement, matches)
        }
        _ => return None,
    };
    Some(text.replace_matches(&pattern, &reading.template(replacement), matches))
}
