//! The step that makes a row for each element of a list.

use crate::Expr;
use crate::expr::{Literal, Op};

#[derive(Debug)]
pub struct Expansion {
    pub list: Expr,
    /// An element's position or offset and then, for a string, the piece.
    pub columns: Vec<Expr>,
}

impl Expansion {
    pub fn most_elements(&self) -> u64 {
        match self.list.operands()[0].op() {
            // Even one element takes a loop, as a step that multiplies rows does.
            Op::Literal(Literal::Integer(count)) => (*count as u64).max(2),
            _ => u32::MAX.into(),
        }
    }
}
