//! Refuses SQL that would overflow the stack, or take minutes to plan.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Diagnostic, Span, plan_datafusion_err};
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;
use sqlparser::ast::{Expr, Query, Select, TableFactor, Visitor};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::ast::visit;
use crate::{Error, Result};

const BYTES: usize = 8 << 20;
/// Brackets inside one another.
const DEPTH: usize = 40;
/// Of those, the brackets after `CAST`, `NOT` and their like. On a mistake inside one the parser
/// tries again, taking the word for a function's name, so each doubles its time.
const RETRIES: usize = 14;
/// Operators that apply one to the result of another, as in `a + b + c`.
const CHAINED: usize = 1000;
/// `UNION`, `INTERSECT` and `EXCEPT` in a statement.
const SET_OPERATIONS: usize = 500;
/// Tables in one `FROM`.
const JOINED: usize = 64;
/// Tables in a statement, with those of a `WITH` query counted at each use.
const TABLES: usize = 1000;
/// Expressions in a `CUBE`, each of which doubles its groupings.
const CUBED: usize = 12;
/// Operators in a plan, with those of a view counted at each use.
const OPERATORS: usize = 10_000;

fn refusal(limit: usize, what: &str, at: Option<&TokenWithSpan>) -> Error {
    let message = format!("the statement is over the limit of {limit} {what}");
    let span = at.and_then(|token| Span::try_from_sqlparser_span(token.span));
    plan_datafusion_err!("{message}").with_diagnostic(Diagnostic::new_error(message, span))
}

pub fn check_text(sql: &str) -> Result<()> {
    if sql.len() > BYTES { Err(refusal(BYTES >> 20, "MiB", None)) } else { Ok(()) }
}

/// What is between a pair of brackets, or between `CASE` and `END`.
#[derive(Default)]
struct Level {
    is_case: bool,
    /// How often the parser may start over, here and further out.
    retries: usize,
    /// The words in the present item that do as those brackets do.
    prefixes: usize,
    /// In the present item of a list.
    operators: usize,
    /// The longest chain in the present item's brackets.
    inside: usize,
    /// The longest chain in the items before.
    longest: usize,
}

impl Level {
    fn chain(&self) -> usize {
        self.longest.max(self.operators + self.inside)
    }
}

fn retries_after(keyword: Keyword) -> usize {
    use Keyword::*;
    match keyword {
        POSITION => 2,
        ARRAY | CAST | CEIL | CONVERT | EXTRACT | FLOOR | INTERVAL | NOT | OVERLAY | SAFE_CAST
        | STRUCT | SUBSTR | SUBSTRING | TRIM | TRY_CAST | TRY_CONVERT => 1,
        _ => 0,
    }
}

/// The parser builds a chain of operators in a loop, so its own limit does not see how deep that is.
pub fn check_tokens(tokens: &[TokenWithSpan]) -> Result<()> {
    use Keyword::*;
    let (mut level, mut outer, mut set_operations) = (Level::default(), Vec::new(), 0);
    let mut previous = NoKeyword;
    for token in tokens.iter().filter(|token| !matches!(token.token, Token::Whitespace(_))) {
        let keyword = match &token.token {
            Token::Word(word) => word.keyword,
            _ => NoKeyword,
        };
        let is_value = matches!(token.token, Token::Number(..) | Token::SingleQuotedString(_));
        level.prefixes += usize::from(previous == EXPLAIN || previous == INTERVAL && !is_value);
        match (&token.token, keyword) {
            (Token::LParen | Token::LBracket | Token::LBrace, _) | (_, CASE) => {
                level.operators += usize::from(token.token == Token::LBracket);
                let retries = level.retries + level.prefixes + retries_after(previous);
                outer.push(level);
                level = Level { is_case: keyword == CASE, retries, ..Level::default() };
            }
            (Token::RParen | Token::RBracket | Token::RBrace, _) | (_, END)
                if keyword != END || level.is_case =>
            {
                let around = outer.pop().unwrap_or_default();
                level = Level { inside: around.inside.max(level.chain()), ..around };
            }
            (Token::Comma, _) | (_, WHEN | THEN | ELSE | SELECT | WHERE | ON | HAVING) => {
                level =
                    Level { longest: level.chain(), prefixes: 0, operators: 0, inside: 0, ..level };
            }
            (_, UNION | INTERSECT | EXCEPT | MINUS) => set_operations += 1,
            (_, AND | OR | XOR | IS | NOT | IN | LIKE | ILIKE | RLIKE | REGEXP | SIMILAR)
            | (_, AT | COLLATE | DIV | OPERATOR | OVERLAPS | NOTNULL | MEMBER | PIVOT | UNPIVOT) => {
                level.operators += 1
            }
            (Token::Word(_) | Token::Number(..) | Token::SingleQuotedString(_), _)
            | (Token::Period | Token::Placeholder(_), _) => {}
            _ => level.operators += 1,
        }
        previous = keyword;
        for (count, limit, what) in [
            (level.retries + level.prefixes, RETRIES, "levels of CAST, NOT and their like"),
            (outer.len(), DEPTH, "levels of nesting"),
            (level.chain(), CHAINED, "operators in one expression"),
            (set_operations, SET_OPERATIONS, "set operations"),
        ] {
            if count > limit {
                return Err(refusal(limit, what, Some(token)));
            }
        }
    }
    Ok(())
}

pub fn check_tables(statement: &Statement) -> Result<()> {
    visit(statement, &mut Tables::default()).break_value().map_or(Ok(()), Err)
}

#[derive(Default)]
struct Tables {
    count: usize,
    /// How many tables each `WITH` query reads.
    in_named: HashMap<String, usize>,
    /// The queries being visited: its name if it has one, and the count before it.
    open: Vec<(Option<String>, usize)>,
    /// The names of the `WITH` queries that are yet to be visited, by their addresses.
    names: HashMap<*const Query, String>,
}

impl Visitor for Tables {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Error> {
        for named in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.names.insert(&raw const *named.query, named.alias.name.value.to_lowercase());
        }
        self.open.push((self.names.remove(&std::ptr::from_ref(query)), self.count));
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<Error> {
        if let Some((Some(name), before)) = self.open.pop() {
            self.in_named.insert(name, self.count - before);
            self.count = before;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Error> {
        match select.from.iter().map(|from| 1 + from.joins.len()).sum::<usize>() > JOINED {
            true => ControlFlow::Break(refusal(JOINED, "tables in one FROM", None)),
            false => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<Error> {
        match expression {
            Expr::Cube(sets) if sets.len() > CUBED => {
                ControlFlow::Break(refusal(CUBED, "expressions in a CUBE", None))
            }
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<Error> {
        self.count += 1;
        if let TableFactor::Table { name, .. } = table
            && let Some(name) = name.0.last().and_then(|part| part.as_ident())
        {
            self.count += self.in_named.get(&name.value.to_lowercase()).unwrap_or(&0);
        }
        match self.count > TABLES {
            true => ControlFlow::Break(refusal(TABLES, "tables and subqueries read", None)),
            false => ControlFlow::Continue(()),
        }
    }
}

pub fn check_plan(plan: &LogicalPlan) -> Result<()> {
    let mut counts = 1..;
    let count = |_: &LogicalPlan| match counts.next() > Some(OPERATORS) {
        true => Err(refusal(OPERATORS, "operators in its plan", None)),
        false => Ok(TreeNodeRecursion::Continue),
    };
    plan.apply_with_subqueries(count).map(drop)
}
