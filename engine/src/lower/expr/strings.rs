//! Functions and operators of strings.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::Operator;
use datafusion::physical_plan::expressions::BinaryExpr;
use lanesql_gpu_ops::{Arithmetic, Case, Comparison, Expr, Result, TextFunction};

use super::functions::Call;
use super::{Physical, Scope, as_type, integer_constant, negated_if, text_constant};
use crate::error::decline;

/// Those that are one function on the device too.
const PLAIN: [(&str, TextFunction); 9] = [
    ("ascii", TextFunction::Ascii),
    ("character_length", TextFunction::Length),
    ("ends_with", TextFunction::EndsWith),
    ("left", TextFunction::Left),
    ("replace", TextFunction::Replace),
    ("reverse", TextFunction::Reverse),
    ("right", TextFunction::Right),
    ("starts_with", TextFunction::StartsWith),
    ("strpos", TextFunction::Position),
];

pub fn lower(call: &Call) -> Option<Result<Expr>> {
    let function: fn(&Call, &Expr, &[Expr]) -> Result<Expr> = match call.name {
        "octet_length" => |_, text, _| text.byte_length(),
        "bit_length" => {
            |_, text, _| text.byte_length()?.arithmetic(Arithmetic::Multiply, &8_u32.into())
        }
        "upper" => |_, text, _| text.recase(Case::Upper),
        "lower" => |_, text, _| text.recase(Case::Lower),
        "ltrim" => |_, text, set| trim(text, TextFunction::TrimStart, set),
        "rtrim" => |_, text, set| trim(text, TextFunction::TrimEnd, set),
        "btrim" => |_, text, set| {
            trim(&trim(text, TextFunction::TrimStart, set)?, TextFunction::TrimEnd, set)
        },
        "contains" => |_, text, part| {
            text.text(TextFunction::Position, part)?.compare(Comparison::Greater, &0.into())
        },
        "concat" => |call, _, _| join(&"".into(), &call.values),
        "concat_ws" => |_, separator, items| join(separator, items),
        "split_part" => split_part,
        "substr" => substr,
        "regexp_like" => regexp_like,
        name => {
            let &(_, function) = PLAIN.iter().find(|(known, _)| *known == name)?;
            let (text, rest) = call.values.split_first()?;
            return Some(text.text(function, rest).and_then(|result| typed(call, &result)));
        }
    };
    let (text, rest) = call.values.split_first()?;
    Some(function(call, text, rest).and_then(|result| typed(call, &result)))
}

/// A count is an `Int64` for a `LargeUtf8`.
fn typed(call: &Call, result: &Expr) -> Result<Expr> {
    match result.data_type().is_integer() {
        true => result.convert(lanesql_gpu_ops::plain_type(call.data_type)),
        false => Ok(result.clone()),
    }
}

fn trim(text: &Expr, side: TextFunction, set: &[Expr]) -> Result<Expr> {
    text.text(side, &[set.first().cloned().unwrap_or_else(|| " ".into())])
}

fn join(separator: &Expr, items: &[Expr]) -> Result<Expr> {
    let items = items.iter().map(|item| as_type(item, &DataType::Utf8View));
    as_type(separator, &DataType::Utf8View)?
        .text(TextFunction::Join, &items.collect::<Result<Vec<_>>>()?)
}

fn split_part(call: &Call, text: &Expr, rest: &[Expr]) -> Result<Expr> {
    let part = text.text(TextFunction::SplitPart, rest)?;
    match call.arguments.last().and_then(integer_constant) {
        Some(number) if number != 0 => Ok(part),
        _ => call.failing_if(&part, &rest[1].compare(Comparison::Equal, &0_i64.into())?),
    }
}

fn substr(call: &Call, text: &Expr, rest: &[Expr]) -> Result<Expr> {
    const FIRST_START: i64 = i64::MIN + 1;
    match Vec::from_iter(call.arguments[1..].iter().map(integer_constant))[..] {
        [Some(start @ FIRST_START..)] => return text.substring(start, None),
        [Some(start @ FIRST_START..), Some(count @ 0..)] => {
            return text.substring(start, Some(count as u64));
        }
        _ => {}
    }
    let part = text
        .text(if rest.len() == 1 { TextFunction::From } else { TextFunction::Substring }, rest)?;
    let mut is_wrong = rest[0].compare(Comparison::Less, &FIRST_START.into())?;
    if let Some(count) = rest.get(1) {
        is_wrong = is_wrong.or(&count.compare(Comparison::Less, &0_i64.into())?)?;
    }
    call.failing_if(&part, &is_wrong)
}

fn regexp_like(call: &Call, text: &Expr, _: &[Expr]) -> Result<Expr> {
    match Vec::from_iter(call.arguments[1..].iter().map(text_constant))[..] {
        [Some(pattern)] => text.matches(pattern),
        [Some(pattern), Some(flags)] if !flags.is_empty() => {
            text.matches(&format!("(?{flags}){pattern}"))
        }
        _ => call.no_kernel(),
    }
}

impl Scope<'_> {
    pub(super) fn like(
        &self,
        text: &Physical,
        pattern: &Physical,
        in_any_case: bool,
    ) -> Result<Expr> {
        let text = self.lower(text)?;
        match (text_constant(pattern), in_any_case) {
            (Some(pattern), false) => text.like(pattern),
            (Some(pattern), true) => text.like_in_any_case(pattern),
            (None, false) => text.text(TextFunction::Like, &[self.lower(pattern)?]),
            (None, true) => Err(decline!("ILIKE has a kernel only for a constant pattern")),
        }
    }

    pub(super) fn string_operator(&self, binary: &BinaryExpr) -> Option<Result<Expr>> {
        use Operator::*;
        let (op, left, right) = (*binary.op(), binary.left(), binary.right());
        let in_any_case = matches!(op, ILikeMatch | NotILikeMatch | RegexIMatch | RegexNotIMatch);
        let found = match op {
            StringConcat => return Some(self.concatenation(binary)),
            LikeMatch | ILikeMatch | NotLikeMatch | NotILikeMatch => {
                self.like(left, right, in_any_case)
            }
            RegexMatch | RegexIMatch | RegexNotMatch | RegexNotIMatch => {
                self.regex(left, right, in_any_case)
            }
            _ => return None,
        };
        let is_negated =
            matches!(op, NotLikeMatch | NotILikeMatch | RegexNotMatch | RegexNotIMatch);
        Some(found.and_then(|found| negated_if(is_negated, found)))
    }

    fn regex(&self, text: &Physical, pattern: &Physical, in_any_case: bool) -> Result<Expr> {
        let pattern = text_constant(pattern)
            .ok_or_else(|| decline!("a regular expression has a kernel only if it is constant"))?;
        self.lower(text)?.matches(&format!("{}{pattern}", if in_any_case { "(?i)" } else { "" }))
    }

    /// A whole chain of `||` is one string, which is written once.
    fn concatenation(&self, binary: &BinaryExpr) -> Result<Expr> {
        let items = self.lower_all(super::chain(binary))?;
        let mut separator = Expr::from("");
        for item in &items {
            separator = separator.only_if(&item.is_null()?.not()?)?;
        }
        join(&separator, &items)
    }
}
