//! SQL that sqlparser misreads, or that DataFusion parses and then ignores. Each form is given its
//! meaning, or refused by name.

mod long_numbers;
mod misplaced;
mod namesakes;
mod null_treatment;
mod precedence;
mod refusals;
mod rows;
mod synonyms;
mod tokens;
mod windows;

use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use sqlparser::ast::{
    self, AccessExpr, BinaryOperator, ExactNumberInfo, Expr, GroupByExpr, GroupByWithModifier,
    Ident, Select, Set, Value, VisitorMut,
};

pub use namesakes::{NamedParts, stock_name};
pub use tokens::correct_tokens;

use crate::ast::{binary, flow, outcome, visit_mut};
use crate::{Error, Result};

/// An operator that no one can type. On its left is a list, and on its right an `ANY` over that list.
pub const ANY_ELEMENT: &str = "ANY ELEMENT";

pub fn correct(statement: &mut Statement, state: &SessionState) -> Result<()> {
    synonyms::rename_deep_calls(statement, state);
    outcome(visit_mut(statement, &mut Corrector(state)))?;
    refusals::check(statement, state)?;
    misplaced::check(statement, state)
}

struct Corrector<'a>(&'a SessionState);

impl VisitorMut for Corrector<'_> {
    type Break = Error;

    fn pre_visit_statement(&mut self, statement: &mut ast::Statement) -> ControlFlow<Error> {
        if let ast::Statement::Set(set) = statement
            && let Set::SetTimeZone { local: false, value } = set
        {
            let (variable, values) = (Ident::new("timezone").into(), vec![value.clone()]);
            *set = Set::SingleAssignment { scope: None, hivevar: false, variable, values };
        }
        if let ast::Statement::CreateTable(table) = statement {
            table.columns.iter_mut().for_each(|column| widen_float(&mut column.data_type));
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        long_numbers::keep_digits(expr);
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        match expr {
            Expr::Cast { data_type, .. } => widen_float(data_type),
            Expr::Function(call) => null_treatment::lift(call),
            Expr::CompoundFieldAccess { root, access_chain } => quote_fields(root, access_chain),
            _ => {}
        }
        precedence::correct(expr);
        mark_any_of_list(expr);
        flow(rows::compare_by_columns(expr))
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        apply_modifier(&mut select.group_by);
        namesakes::tell_apart(select, |name| self.0.aggregate_functions().contains_key(name));
        flow(windows::inherit(select))
    }
}

fn mark_any_of_list(expr: &mut Expr) {
    if let Expr::AnyOp { right: list, .. } = &*expr
        && !matches!(**list, Expr::Subquery(_))
    {
        let operator = BinaryOperator::Custom(ANY_ELEMENT.to_owned());
        *expr = Expr::Nested(Box::new(binary(Expr::clone(list), &operator, expr.clone())));
    }
}

/// `GROUP BY a, b WITH ROLLUP` is `GROUP BY ROLLUP (a, b)`.
fn apply_modifier(group_by: &mut GroupByExpr) {
    let GroupByExpr::Expressions(keys, modifiers) = group_by else { return };
    let sets = match modifiers[..] {
        [GroupByWithModifier::Rollup] => Expr::Rollup,
        [GroupByWithModifier::Cube] => Expr::Cube,
        _ => return,
    };
    *keys = vec![sets(keys.drain(..).map(|key| vec![key]).collect())];
    modifiers.clear();
}

/// `FLOAT(p)` has at least `p` bits of mantissa.
fn widen_float(data_type: &mut ast::DataType) {
    if matches!(data_type, ast::DataType::Float(ExactNumberInfo::Precision(bits)) if *bits > f32::MANTISSA_DIGITS.into())
    {
        *data_type = ast::DataType::DoublePrecision;
    }
}

/// After anything but a column's name, as in `list[1].field`, DataFusion takes a field's name only as text.
fn quote_fields(root: &Expr, chain: &mut [AccessExpr]) {
    let is_name = |access: &AccessExpr| matches!(access, AccessExpr::Dot(Expr::Identifier(_)));
    let starts_with_names = matches!(root, Expr::Identifier(_));
    for access in chain.iter_mut().skip_while(|access| starts_with_names && is_name(access)) {
        if let AccessExpr::Dot(Expr::Identifier(name)) = access {
            *access = AccessExpr::Dot(Expr::value(Value::SingleQuotedString(name.value.clone())));
        }
    }
}
