//! `USING SAMPLE`, which draws from the whole of a `FROM` before its `WHERE`, and DuckDB's spellings of a
//! sample's size: `10%`, `10 PERCENT (bernoulli)` and `reservoir(50 ROWS)`.

use datafusion::common::{internal_err, not_impl_err, plan_err};
use datafusion::logical_expr::LogicalPlan;
use sqlparser::ast::{TableFactor, TableSampleKind};
use sqlparser::tokenizer::Token;

use super::tokens::{Edit, Words};
use crate::Result;
use crate::corrections::sample::sampled;

/// The name of an empty table that carries the sample as its `TABLESAMPLE`.
const MARK: &str = "\0sample";

const METHODS: [&str; 3] = ["BERNOULLI", "SYSTEM", "RESERVOIR"];

pub fn respell(words: &Words, at: usize) -> Result<Vec<Edit>> {
    if words.is(at, &["TABLESAMPLE"]) {
        return Ok(Vec::from_iter(sample(words, at + 1)?.map(|(size, end)| (at + 1..end, size))));
    }
    if !words.is(at, &["USING"]) || !words.is(at + 1, &["SAMPLE"]) {
        return Ok(Vec::new());
    }
    let Some((size, end)) = sample(words, at + 2)? else {
        return plan_err!("USING SAMPLE takes a size, such as 10% or 100 ROWS");
    };
    let from = words
        .same_level((0..at).rev(), [Token::RParen, Token::LParen])
        .take_while(|word| !words.is(*word, &["UNION", "INTERSECT"]))
        .find(|word| words.is(*word, &["FROM"]) && !words.is(word.wrapping_sub(1), &["DISTINCT"]));
    let Some(from) = from else { return plan_err!("USING SAMPLE needs a FROM before it") };
    let table = format!(" (SELECT 1) AS \"{MARK}\" TABLESAMPLE {size}, ");
    Ok(vec![(from + 1..from + 1, table), (at..end, String::new())])
}

/// The sample that starts at `start` in the standard's spelling, and the position after it.
fn sample(words: &Words, start: usize) -> Result<Option<(String, usize)>> {
    let mut at = start + usize::from(words.is(start, &METHODS));
    let has_brackets = words.has(at, &Token::LParen);
    at += usize::from(has_brackets);
    let Some(Token::Number(amount, _)) = words.0.get(at) else { return Ok(None) };
    at += 1;
    let has_percent = words.has(at, &Token::Mod) || words.is(at, &["PERCENT"]);
    let has_rows = words.is(at, &["ROWS"]);
    at += usize::from(has_percent || has_rows);
    if has_brackets && !words.has(at, &Token::RParen) {
        return Ok(None);
    }
    at += usize::from(has_brackets);
    if words.has(at, &Token::LParen) && words.is(at + 1, &METHODS) {
        at += if words.has(at + 2, &Token::RParen) { 3 } else { 2 };
    }
    let has_seed = words.is(at, &["REPEATABLE"]) || words.is(at - 1, &METHODS);
    if has_seed {
        return not_impl_err!("a sample with a seed is not supported");
    }
    // The standard's methods take a percentage, and any other bare number is one of rows.
    let is_percent = has_percent || !has_rows && words.is(start, &["BERNOULLI", "SYSTEM"]);
    Ok(Some((format!("({amount} {})", if is_percent { "PERCENT" } else { "ROWS" }), at)))
}

pub fn is_mark(table: &TableFactor) -> bool {
    matches!(table, TableFactor::Derived { alias: Some(alias), .. } if alias.name.value == MARK)
}

pub fn plan(rows: LogicalPlan, mark: &TableFactor) -> Result<LogicalPlan> {
    match mark {
        TableFactor::Derived { sample: Some(TableSampleKind::AfterTableAlias(sample)), .. } => {
            sampled(rows, sample)
        }
        _ => internal_err!("a sample has lost its size"),
    }
}
