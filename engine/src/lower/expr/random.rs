//! `random()`. Each call becomes a column, which is drawn for the rows that come to its node.

use std::cell::RefCell;

use datafusion::arrow::datatypes::DataType;
use lanesql_gpu_ops::{Expr, Result};

use super::Scope;
use crate::error::decline;
use crate::fragment::{Fragment, Node};

/// The columns of random numbers that some expressions read.
pub struct Draws(Vec<Expr>);

impl Draws {
    /// `input`, with those columns.
    pub fn added_to(self, input: Fragment) -> Fragment {
        let define =
            |input: Fragment, column| input.wrap(|rows| Node::Define(rows, column, Expr::random()));
        self.0.into_iter().fold(input, define)
    }
}

impl Scope<'_> {
    /// What `lower` makes of expressions that may call `random()`.
    pub fn drawing<T>(self, lower: impl FnOnce(&Self) -> Result<T>) -> Result<(T, Draws)> {
        let scope = Self { draws: Some(RefCell::default()), ..self };
        Ok((lower(&scope)?, Draws(scope.draws.unwrap_or_default().into_inner())))
    }

    pub(super) fn random(&self) -> Result<Expr> {
        let draws = (self.draws.as_ref()).ok_or_else(|| {
            decline!("function random has a kernel only in a filter or a projection")
        })?;
        Ok(draws.borrow_mut().push_mut(Expr::new_column("random", &DataType::Float64)?).clone())
    }
}
