//! Expressions as SQL, for people to read.

use std::fmt::{self, Display};

use arrow::util::display::array_value_to_string;

use super::{Comparison, Expr, Literal, Loop, Op, SMALL_TREE, Split};
use crate::expr::WHOLE;

/// An operand, in parentheses unless it is plain where it ends.
struct Operand<'a>(&'a Expr);

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.op() {
            Op::Arithmetic(_)
            | Op::Checked(_)
            | Op::Compare(_)
            | Op::And
            | Op::Or
            | Op::Not
            | Op::IsNull
            | Op::Bitwise(_)
            | Op::CompareFloats(_)
            | Op::CompareTotally(_)
            | Op::Whole(_)
            | Op::Floored(_)
            | Op::Among(_)
            | Op::Regex(_)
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
        let call =
            |f: &mut fmt::Formatter, name: &str| write!(f, "{name}({})", list(self.operands()));
        match self.op() {
            _ if self.0.tree_size > SMALL_TREE => {
                write!(f, "function({})", list(self.column_exprs()))
            }
            Op::Column(_, name) => f.write_str(name),
            Op::Literal(Literal::Null) => f.write_str("NULL"),
            Op::Literal(Literal::Text(text)) => {
                f.write_str(&quoted(&String::from_utf8_lossy(text)))
            }
            Op::Literal(Literal::Float(bits)) => write!(f, "{:?}", f64::from_bits(*bits)),
            Op::Literal(Literal::Integer(value)) => {
                let array = Literal::Integer(*value).to_array(self.data_type()).ok();
                let text = array.and_then(|array| array_value_to_string(&array, 0).ok());
                f.write_str(&text.unwrap_or_else(|| value.to_string()))
            }
            Op::Deferred(_) => f.write_str("?"),
            Op::Arithmetic(op) | Op::Checked(op) | Op::Whole(op) | Op::Floored(op) => {
                write!(f, "{} {} {}", operand(0), op.symbol(), operand(1))
            }
            // Widening for exact arithmetic is not of the query.
            Op::Convert if *self.data_type() == WHOLE => plain(0).fmt(f),
            Op::Negate => write!(f, "-{}", operand(0)),
            Op::Compare(Comparison::Equal) | Op::CompareFloats(Comparison::Equal) => {
                write!(f, "{} = {}", operand(0), operand(1))
            }
            Op::Compare(op) | Op::CompareFloats(op) | Op::CompareTotally(op) => {
                write!(f, "{} {} {}", operand(0), op.c_symbol(), operand(1))
            }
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
            Op::If | Op::Select => call(f, "if"),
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
            Op::Bucket => call(f, "bucket"),
            Op::Bitwise(op) => write!(f, "{} {} {}", operand(0), op.symbol(), operand(1)),
            Op::Math(function) => call(f, &format!("{function:?}").to_lowercase()),
            Op::Extreme(Comparison::Less) => call(f, "least"),
            Op::Extreme(_) => call(f, "greatest"),
            Op::Convert => call(f, &self.data_type().to_string()),
            Op::Required(_) | Op::Guard(_) | Op::Within(_) | Op::Confined(..) | Op::Opaque => {
                plain(0).fmt(f)
            }
            Op::PerEntry(_) if self.operands().len() > 1 => plain(1).fmt(f),
            Op::PerEntry(function) => {
                write!(f, "{} for each entry of {}", function.name(), plain(0))
            }
            Op::Text(function) => call(f, function.definition().0),
            Op::Regex(automaton) => write!(f, "{} ~ {}", operand(0), quoted(automaton.pattern())),
            Op::Among(items) => write!(f, "{} IN ({} values)", operand(0), items.len()),
            Op::ParsePlain => call(f, "parse"),
            Op::FirstOfMonth => call(f, "first_of_month"),
            Op::ByteLength => call(f, "octet_length"),
            Op::Recase(case) => call(f, &format!("{case:?}").to_lowercase()),
            Op::Lookup(_) => write!(f, "array[{}]", plain(0)),
            Op::Call(function) => call(f, function.name()),
            Op::Record => call(f, ""),
            Op::Field(position) => write!(f, "{}.{position}", plain(0)),
            Op::Loop(count) => write!(f, "repeat({count}, {})", list(Loop::of(self).first)),
            Op::Variable(_) => f.write_str("variable"),
            Op::Split(Split::At(separator)) => {
                write!(f, "split({}, {})", plain(0), quoted(&separator.to_string()))
            }
            Op::Split(Split::Whitespace) => call(f, "split_whitespace"),
            Op::Split(Split::Words) => call(f, "words"),
            Op::Positions => call(f, "range"),
            Op::DatePart(part) => write!(f, "{}({})", format!("{part:?}").to_lowercase(), plain(0)),
        }
    }
}

/// The items with commas between them.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
