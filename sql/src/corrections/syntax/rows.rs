//! Rows compare column by column, with three-valued logic. DataFusion compares them as structs, in which
//! NULL is a value like any other.

use datafusion::common::plan_err;
use itertools::Itertools;
use sqlparser::ast::{BinaryOperator, Expr, UnaryOperator, Value};

use crate::Result;
use crate::ast::{binary, if_else};

/// A longer list of constant rows is still searched as structs, for each row that has no NULL.
const COMPARED_ROWS: usize = 32;

pub fn compare_by_columns(expr: &mut Expr) -> Result<()> {
    use BinaryOperator::*;
    let compared = match &*expr {
        Expr::BinaryOp { left, op: op @ (Eq | NotEq | Lt | LtEq | Gt | GtEq), right } => {
            match (&**left, &**right) {
                (Expr::Tuple(left), Expr::Tuple(right)) => compare(left, op, right)?,
                _ => return Ok(()),
            }
        }
        Expr::InList { expr: row, list, negated } if let Expr::Tuple(columns) = &**row => {
            let items = list
                .iter()
                .map(|item| if let Expr::Tuple(item) = item { Some(item) } else { None });
            let Some(items) = items.collect::<Option<Vec<_>>>() else { return Ok(()) };
            let matches: Vec<_> =
                items.iter().map(|item| compare(columns, &Eq, item)).try_collect()?;
            let mut found = connected(matches, &Or);
            if items.len() > COMPARED_ROWS
                && columns.iter().all(is_name)
                && items.iter().copied().flatten().all(is_given)
            {
                let has_null = connected(
                    columns.iter().map(|column| Expr::IsNull(Box::new(column.clone()))).collect(),
                    &Or,
                );
                let as_structs =
                    Expr::InList { expr: row.clone(), list: list.clone(), negated: false };
                found = if_else(has_null, found, as_structs);
            }
            if *negated {
                Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(nested(found)) }
            } else {
                found
            }
        }
        _ => return Ok(()),
    };
    *expr = nested(compared);
    Ok(())
}

fn is_name(column: &Expr) -> bool {
    matches!(column, Expr::Identifier(_) | Expr::CompoundIdentifier(_))
}

fn is_given(value: &Expr) -> bool {
    matches!(value, Expr::Value(value) if value.value != Value::Null)
}

fn compare(left: &[Expr], op: &BinaryOperator, right: &[Expr]) -> Result<Expr> {
    use BinaryOperator::*;
    if left.len() != right.len() {
        return plan_err!(
            "a row of {} values cannot be compared with one of {}",
            left.len(),
            right.len()
        );
    }
    let pair = |column: usize, op: &BinaryOperator| {
        binary(left[column].clone(), op, right[column].clone())
    };
    let strictly = match op {
        Eq => return Ok(connected((0..left.len()).map(|column| pair(column, op)).collect(), &And)),
        NotEq => {
            return Ok(connected((0..left.len()).map(|column| pair(column, op)).collect(), &Or));
        }
        Lt | LtEq => Lt,
        _ => Gt,
    };
    // The first columns that are not equal decide.
    let last = left.len() - 1;
    Ok((0..last).rfold(pair(last, op), |later, column| {
        binary(pair(column, &strictly), &Or, binary(pair(column, &Eq), &And, later))
    }))
}

/// A balanced tree, which keeps a long list shallow.
fn connected(operands: Vec<Expr>, op: &BinaryOperator) -> Expr {
    let none = || Expr::value(Value::Boolean(*op == BinaryOperator::And));
    operands.into_iter().tree_reduce(|left, right| binary(left, op, right)).unwrap_or_else(none)
}

fn nested(expr: Expr) -> Expr {
    Expr::Nested(Box::new(expr))
}
