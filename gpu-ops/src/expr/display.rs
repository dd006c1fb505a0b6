//! Expressions as SQL, for people to read.

use std::fmt::{self, Display};

use arrow::util::display::array_value_to_string;

use super::{Comparison, Expr, Literal, Op};
use crate::column::types::array_from_bits;

/// An operand, in parentheses unless it is plain where it ends.
struct Operand<'a>(&'a Expr);

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.op() {
            Op::Arithmetic(_)
            | Op::Compare(_)
            | Op::And
            | Op::Or
            | Op::Not
            | Op::IsNull
            | Op::Like(_) => {
                write!(f, "({})", self.0)
            }
            _ => self.0.fmt(f),
        }
    }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

impl Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = |position: usize| &self.operands()[position];
        let operand = |position| Operand(plain(position));
        match self.op() {
            Op::Column(_, name) => f.write_str(name),
            Op::Literal(Literal::Null) => f.write_str("NULL"),
            Op::Literal(Literal::Text(text)) => f.write_str(&quoted(text)),
            Op::Literal(Literal::Float(bits)) => write!(f, "{:?}", f64::from_bits(*bits)),
            Op::Literal(Literal::Integer(value)) => {
                let array = array_from_bits(self.data_type(), [*value].into_iter(), None).ok();
                let text = array.and_then(|array| array_value_to_string(&array, 0).ok());
                f.write_str(&text.unwrap_or_else(|| value.to_string()))
            }
            Op::Deferred(_) => f.write_str("?"),
            Op::Arithmetic(op) => write!(f, "{} {} {}", operand(0), op.symbol(), operand(1)),
            Op::Negate => write!(f, "-{}", operand(0)),
            Op::Compare(Comparison::Equal) => write!(f, "{} = {}", operand(0), operand(1)),
            Op::Compare(op) => write!(f, "{} {} {}", operand(0), op.c_symbol(), operand(1)),
            Op::And | Op::Or => {
                // Only the other connective needs parentheses.
                let side = |position| match plain(position).op() {
                    op @ (Op::And | Op::Or) if op != self.op() => operand(position).to_string(),
                    _ => plain(position).to_string(),
                };
                let word = if *self.op() == Op::And { "AND" } else { "OR" };
                write!(f, "{} {word} {}", side(0), side(1))
            }
            Op::Not => write!(f, "NOT {}", operand(0)),
            Op::IsNull => write!(f, "{} IS NULL", operand(0)),
            Op::If => write!(f, "if({}, {}, {})", plain(0), plain(1), plain(2)),
            Op::Cast { null_on_failure } => {
                let prefix = if *null_on_failure { "TRY_" } else { "" };
                write!(f, "{prefix}CAST({} AS {})", plain(0), self.data_type())
            }
            Op::Like(pattern) => write!(f, "{} LIKE {}", operand(0), quoted(pattern)),
            Op::Substring { skip, take: u32::MAX } => {
                write!(f, "substr({}, {})", plain(0), u64::from(*skip) + 1)
            }
            Op::Substring { skip, take } => {
                write!(f, "substr({}, {}, {take})", plain(0), u64::from(*skip) + 1)
            }
            Op::Bucket => write!(f, "bucket({})", crate::pipeline::list(self.operands())),
            Op::DatePart(part) => write!(f, "{}({})", format!("{part:?}").to_lowercase(), plain(0)),
        }
    }
}
