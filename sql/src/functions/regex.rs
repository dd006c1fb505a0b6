//! Regular expressions: matching, extracting and splitting.

use std::sync::LazyLock;

use datafusion::common::{ScalarValue, exec_datafusion_err, plan_datafusion_err, plan_err};
use datafusion::functions::expr_fn::{coalesce, regexp_like, regexp_match};
use datafusion::functions_nested::expr_fn::array_element;
use datafusion::logical_expr::{
    ColumnarValue, Expr, Operator, ScalarFunctionArgs, binary_expr, lit, when,
};
use lanesql_engine::own::{Nulls, OwnScalar};
use regex::Regex;
use regex_syntax::ast::{self, Ast};

use super::macros::{Call, Macro};
use super::patterns::{lists_of_texts, map_rows, no_texts};
use crate::Result;
use crate::corrections::expressions::Function;

pub static MACROS: &[Macro] = &[
    Macro::new("regexp_matches", 2..=3, |call| {
        Ok(regexp_like(call.text(0)?, pattern(call, 2)?, None))
    }),
    Macro::new("regexp_full_match", 2..=3, |call| {
        Ok(regexp_like(call.text(0)?, enclosed("^(?:", pattern(call, 2)?, ")$"), None))
    }),
    Macro::new("regexp_extract", 2..=4, extract),
    Macro::new("regexp_extract_all", 2..=4, |call| {
        let (pattern, group) = pattern_and_group(call)?;
        Ok(extract_all(call.text(0)?, pattern, group))
    }),
    Macro::new("regexp_split_to_array string_split_regex str_split_regex", 2..=3, |call| {
        Ok(SPLIT.call(vec![call.text(0)?, pattern(call, 2)?, no_texts()]))
    }),
];

fn literal(pattern: &Expr) -> Option<&str> {
    pattern.as_literal()?.try_as_str()?
}

fn enclosed(before: &str, pattern: Expr, after: &str) -> Expr {
    let join = |left, right| binary_expr(left, Operator::StringConcat, right);
    match literal(&pattern) {
        Some(pattern) => lit(format!("{before}{pattern}{after}")),
        None => join(join(lit(before), pattern), lit(after)),
    }
}

/// The second argument, with the options written into it that the call may have at `options`.
fn pattern(call: &Call, options: usize) -> Result<Expr> {
    let mut pattern = call.text(1)?;
    let options =
        if options < call.args.len() { call.constant_text(options, "its options")? } else { "" };
    if let Some(unknown) = options.chars().find(|option| !"cilmnps".contains(*option)) {
        return plan_err!("{} has no option '{unknown}'", call.name);
    }
    if options.contains('l') {
        pattern = lit(regex::escape(call.constant_text(1, "a literal pattern")?));
    }
    // Each of these two is undone by any of its opposites that comes after it.
    for (flag, opposites) in [('i', "c"), ('s', "mnp")] {
        if options.chars().rfind(|it| *it == flag || opposites.contains(*it)) == Some(flag) {
            pattern = enclosed(&format!("(?{flag})"), pattern, "");
        }
    }
    Ok(pattern)
}

/// Group 0 is the whole match. The options may stand in the group's place.
fn pattern_and_group(call: &Call) -> Result<(Expr, u32)> {
    let group = match call.args.get(2).map(Expr::as_literal) {
        None => 0,
        Some(_) if call.args.len() == 3 && call.literal_text(2).is_some() => {
            return Ok((pattern(call, 2)?, 0));
        }
        Some(Some(ScalarValue::Int64(Some(group)))) if let Ok(group) = u32::try_from(*group) => {
            group
        }
        Some(_) => return plan_err!("{} takes the number of a group, such as 0 or 1", call.name),
    };
    Ok((pattern(call, 3)?, group))
}

/// A group of the first match, or '' if there is none.
fn extract(call: &Call) -> Result<Expr> {
    let (text, (pattern, group)) = (call.text(0)?, pattern_and_group(call)?);
    let mut is_known = text.clone().is_not_null();
    let found = match literal(&pattern) {
        Some(pattern) => match capturing_only(pattern, group)? {
            Some(pattern) => regexp_match(text, lit(pattern), None),
            None => return when(is_known, lit("")).end(),
        },
        None => {
            is_known = is_known.and(pattern.clone().is_not_null());
            extract_all(text, pattern, group)
        }
    };
    when(is_known, coalesce(vec![array_element(found, lit(1_i64)), lit("")])).end()
}

/// `pattern` with `group` as its one capturing group, or None if it has no such group. DataFusion leaves
/// out the groups that took no part in a match, so only the place of a lone one is certain.
fn capturing_only(pattern: &str, group: u32) -> Result<Option<String>> {
    let tree = ast::parse::Parser::new().parse(pattern).map_err(|error| {
        plan_datafusion_err!("'{pattern}' is no regular expression: {}", error.kind())
    })?;
    let mut groups = Vec::new();
    capturing_groups(&tree, &mut groups);
    if group as usize > groups.len() {
        return Ok(None);
    }
    let mut lone = pattern.to_owned();
    for other in groups.into_iter().rev().filter(|other| other.capture_index() != Some(group)) {
        lone.replace_range(other.span.start.offset..other.ast.span().start.offset, "(?:");
    }
    Ok(Some(if group == 0 { format!("({lone})") } else { lone }))
}

/// In the order of their opening brackets. The parser limits the depth.
fn capturing_groups<'a>(tree: &'a Ast, groups: &mut Vec<&'a ast::Group>) {
    let parts = match tree {
        Ast::Group(group) => {
            groups.extend(group.is_capturing().then_some(&**group));
            std::slice::from_ref(&*group.ast)
        }
        Ast::Repetition(repetition) => std::slice::from_ref(&*repetition.ast),
        Ast::Alternation(choices) => &choices.asts[..],
        Ast::Concat(sequence) => &sequence.asts[..],
        _ => &[],
    };
    parts.iter().for_each(|part| capturing_groups(part, groups));
}

fn extract_all(text: Expr, pattern: Expr, group: u32) -> Expr {
    EXTRACT_ALL.call(vec![text, pattern, no_texts(), lit(group)])
}

fn compile(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|error| {
        let error = error.to_string();
        let cause = error.rsplit("error: ").next().unwrap_or(&error);
        exec_datafusion_err!("'{pattern}' is no regular expression: {cause}")
    })
}

pub static EXTRACT_ALL: Function =
    LazyLock::new(|| OwnScalar::udf("regexp_extract_all", 2, Nulls::Strict, each_match));

fn each_match(call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    let group = match call.args.get(3) {
        Some(ColumnarValue::Scalar(ScalarValue::UInt32(Some(group)))) => *group as usize,
        _ => return plan_err!("regexp_extract_all takes the number of a group"),
    };
    let rows = map_rows(&call, compile, |text, regex| {
        let groups = regex.captures_iter(text).map(|found| Some(found.get(group)?.as_str().into()));
        Ok(Some(groups.collect()))
    });
    rows.map(lists_of_texts)
}

pub static SPLIT: Function =
    LazyLock::new(|| OwnScalar::udf("regexp_split_to_array", 2, Nulls::Strict, split));

fn split(call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    let rows = map_rows(&call, compile, |text, regex| {
        let (mut parts, mut start) = (Vec::new(), 0);
        for separator in regex.find_iter(text) {
            // An empty match separates two characters, and is not found at either end.
            if !separator.is_empty() || (start < separator.start() && separator.end() < text.len())
            {
                parts.push(Some(text[start..separator.start()].to_owned()));
                start = separator.end();
            }
        }
        parts.push(Some(text[start..].to_owned()));
        Ok(Some(parts))
    });
    rows.map(lists_of_texts)
}
