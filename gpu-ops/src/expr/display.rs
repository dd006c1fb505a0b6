//! Expressions as SQL, for people to read.

use std::fmt::{self, Display};
use std::sync::Arc;

use arrow::util::display::array_value_to_string;

use super::search::Wanted;
use super::{Comparison, Expr, Literal, Loop, Op, SMALL_TREE, Split};
use crate::expr::WHOLE;

/// What is shown in place of an expression's own operations.
pub(super) struct Label {
    /// With `{}` for each argument.
    template: String,
    arguments: Vec<Expr>,
}

impl Label {
    fn is_operator(&self) -> bool {
        self.template.starts_with("{}")
    }
}

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut arguments = self.arguments.iter();
        for text in self.template.splitn(self.arguments.len() + 1, "{}") {
            f.write_str(text)?;
            match arguments.next() {
                Some(argument) if self.is_operator() => Operand(argument).fmt(f)?,
                Some(argument) => argument.fmt(f)?,
                None => {}
            }
        }
        Ok(())
    }
}

impl Expr {
    /// The same expression, which is displayed as `template` with one of `arguments` for each `{}`. That is
    /// for a function that takes many operations. A constant, or one that has other owners, stays as it is.
    ///
    /// ```
    /// # use arrow::datatypes::DataType;
    /// # use lanesql_gpu_ops::{DatePart, Expr};
    /// let day = Expr::new_column("day", &DataType::Date32)?;
    /// let week = day.date_part(DatePart::Week)?.shown_as("week({})", [&day]);
    /// assert_eq!(week.to_string(), "week(day)");
    /// # Ok::<(), lanesql_gpu_ops::Error>(())
    /// ```
    pub fn shown_as<'a>(
        mut self,
        template: &str,
        arguments: impl IntoIterator<Item = &'a Self>,
    ) -> Self {
        if let Some(node) = Arc::get_mut(&mut self.0).filter(|node| !node.operands.is_empty()) {
            let arguments = Vec::from_iter(arguments.into_iter().cloned());
            node.shown_size = shown_size(&arguments);
            node.label = Some(Box::new(Label { template: template.to_owned(), arguments }));
        }
        self
    }
}

/// How many operations are displayed for one that shows these.
pub(super) fn shown_size<'a>(shown: impl IntoIterator<Item = &'a Expr>) -> usize {
    shown.into_iter().fold(1, |sum, next| sum.saturating_add(next.0.shown_size))
}

/// An operand, in parentheses unless it is plain where it ends.
struct Operand<'a>(&'a Expr);

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.op() {
            _ if let Some(label) = &self.0.0.label => {
                if label.is_operator() {
                    write!(f, "({})", self.0)
                } else {
                    self.0.fmt(f)
                }
            }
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
            _ if self.0.shown_size > SMALL_TREE => {
                write!(f, "function({})", list(self.column_exprs()))
            }
            _ if let Some(label) = &self.0.label => label.fmt(f),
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
            Op::Random(_) => f.write_str("random()"),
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
            Op::Required(_) | Op::Guard(_) | Op::Within(_) | Op::Confined(..) | Op::Nested => {
                plain(0).fmt(f)
            }
            Op::PerEntry(_) if self.operands().len() > 1 => plain(1).fmt(f),
            Op::PerEntry(function) => {
                write!(f, "{} for each entry of {}", function.name(), plain(0))
            }
            Op::Text(function) => call(f, function.definition().0),
            Op::Regex(automaton) => write!(f, "{} ~ {}", operand(0), quoted(automaton.pattern())),
            Op::Groups(pattern) => write!(f, "groups({}, {})", plain(0), quoted(pattern)),
            Op::Search(search) => {
                let (text, pattern) = (plain(0), quoted(&search.pattern));
                match &search.wanted {
                    Wanted::Group(number) => write!(f, "groups({text}, {pattern})[{number}]"),
                    Wanted::Replacement(with, _) => {
                        write!(f, "replace_matches({text}, {pattern}, {})", quoted(with))
                    }
                }
            }
            Op::Json(_) => call(f, "json_part"),
            Op::Spell(_) => call(f, "spell"),
            Op::Steps(_) => call(f, "steps"),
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
            Op::While => write!(f, "fold({})", list(self.column_exprs())),
            Op::Space | Op::Put => write!(f, "list({})", list(self.column_exprs())),
            Op::Framed | Op::Slice => write!(f, "element({})", plain(0)),
            Op::Offsets(_) => write!(f, "unnest({})", plain(1)),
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
