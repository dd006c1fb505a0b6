//! Functions and operators of strings.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::expressions::BinaryExpr;
use lanesql_gpu_ops::{Arithmetic, Case, Comparison, Expr, Result, TextFunction};

use super::functions::Call;
use super::{Physical, Scope, as_type, integer_constant, negated_if, text_constant};
use crate::error::{decline, external};

/// Those that are one function on the device too.
const PLAIN: [(&str, TextFunction); 11] = [
    ("ascii", TextFunction::Ascii),
    ("character_length", TextFunction::Length),
    ("ends_with", TextFunction::EndsWith),
    ("left", TextFunction::Left),
    ("levenshtein", TextFunction::EditDistance),
    ("md5", TextFunction::Md5),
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
        "initcap" => |_, text, _| text.recase(Case::Title),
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
        "lpad" => |call, text, rest| pad(call, text, rest, |[text, fill]| [fill, text]),
        "rpad" => |call, text, rest| pad(call, text, rest, |[text, fill]| [text, fill]),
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

/// It is NULL if one of `items` is.
fn concatenated(items: &[Expr]) -> Result<Expr> {
    let mut has_null = Expr::from(false);
    for item in items {
        has_null = item.is_null()?.select(&true.into(), &has_null)?;
    }
    join(&Expr::from("").only_if(&has_null.not()?)?, items)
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

/// The two parts of `lpad` or `rpad`, which `arrange` puts in order.
fn pad(
    call: &Call,
    text: &Expr,
    rest: &[Expr],
    arrange: fn([Expr; 2]) -> [Expr; 2],
) -> Result<Expr> {
    const LONGEST: i64 = i32::MAX as i64;
    let length = rest[0].greatest(&0_i64.into())?;
    let own_length = text.text(TextFunction::Length, &[])?.cast(&DataType::Int64)?;
    let missing = length.arithmetic(Arithmetic::Subtract, &own_length)?;
    let fill = rest.get(1).cloned().unwrap_or_else(|| " ".into());
    let parts =
        [text.text(TextFunction::Left, &[length])?, fill.text(TextFunction::Cycle, &[missing])?];
    let padded = concatenated(&arrange(parts))?;
    match integer_constant(&call.arguments[1]) {
        Some(..=LONGEST) => Ok(padded),
        Some(_) => call.no_kernel(),
        None => call.failing_if(&padded, &rest[0].compare(Comparison::Greater, &LONGEST.into())?),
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
            (Some(pattern), true) => Ok(text
                .like_in_any_case(pattern)?
                .shown_as("{} ILIKE {}", [&text, &pattern.into()])),
            (None, false) => {
                let pattern = [self.lower(pattern)?];
                let found = text.text(TextFunction::Like, &pattern)?;
                Ok(found.shown_as("{} LIKE {}", [&text, &pattern[0]]))
            }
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
        let (flags, template) = if in_any_case { ("(?i)", "{} ~* {}") } else { ("", "{} ~ {}") };
        let text = self.lower(text)?;
        Ok(text.matches(&format!("{flags}{pattern}"))?.shown_as(template, [&text, &pattern.into()]))
    }

    /// A whole chain of `||` is one string, which is written once.
    fn concatenation(&self, binary: &BinaryExpr) -> Result<Expr> {
        let items = self.lower_all(super::chain(binary))?;
        let data_type = binary.data_type(self.schema).map_err(external)?;
        let whole = as_type(&concatenated(&items)?, &data_type)?;
        Ok(whole.shown_as(&vec!["{}"; items.len()].join(" || "), &items))
    }
}
