//! Expressions: the dispatch on their operation, and constants.

use arrow::datatypes::DataType;

use super::{Class, Translator, Value};
use crate::column::types::Family;
use crate::column::{Dictionary, Domain, Range};
use crate::error::{invalid, unsupported};
use crate::expr::{Literal, Loop, Op};
use crate::spec::Operand;
use crate::{Expr, Result, TextFunction};

impl Translator<'_> {
    /// Computes `expr` here, unless an enclosing block already has.
    pub fn value(&mut self, expr: &Expr) -> Result<Value> {
        if let Some(value) = self.known(expr) {
            return Ok(value.clone());
        }
        self.check_progress()?;
        let value = match (expr.op(), expr.operands()) {
            (Op::Column(id, _), _) => self.column(expr, *id)?,
            (Op::Literal(literal), _) => self.literal(literal, expr.data_type())?,
            (Op::Deferred(deferred), _) => {
                self.literal(&deferred.resolve(expr.data_type())?, expr.data_type())?
            }
            (Op::Random(_), _) => return Err(invalid!("random() is not a column of its own")),
            (Op::And, [left, right]) => self.connective(left, right, false)?,
            (Op::Or, [left, right]) => self.connective(left, right, true)?,
            (Op::If, [condition, then, otherwise]) => self.choose(condition, then, otherwise)?,
            (Op::Select, [condition, then, otherwise]) => {
                self.values(expr.operands())?;
                self.choose(condition, then, otherwise)?
            }
            (Op::Field(position), [whole]) => self.field(whole, *position)?,
            (Op::PerEntry(function), [operand, alternative @ ..]) => {
                self.per_entry(function, operand, alternative.first())?
            }
            (Op::Guard(function), [value, condition, arguments @ ..]) => {
                self.guard(function, condition, arguments)?;
                self.value(value)?
            }
            (
                Op::Record
                | Op::Nested
                | Op::Loop(_)
                | Op::While
                | Op::Offsets(_)
                | Op::Split(_)
                | Op::Positions
                | Op::Groups(_),
                _,
            ) => {
                return Err(unsupported!("type {} has no device encoding", expr.data_type()));
            }
            (_, operands) => {
                let operands = self.values(operands)?;
                self.apply(expr, &operands)?
            }
        };
        self.remember(expr, value.clone());
        Ok(value)
    }

    /// It goes by identity. If equal expressions were shared, the spec would depend on the constants.
    fn known(&self, expr: &Expr) -> Option<&Value> {
        let known = self.scope.known.iter().rev().find(|(known, _)| known.is_same_node(expr));
        known.map(|(_, value)| value)
    }

    pub fn values<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Value>> {
        exprs.into_iter().map(|expr| self.value(expr)).collect()
    }

    /// One of a loop's last values.
    fn field(&mut self, whole: &Expr, position: usize) -> Result<Value> {
        let (Op::Loop(_) | Op::While) = whole.op() else {
            return Err(unsupported!("type {} has no device encoding", whole.data_type()));
        };
        let parts = Loop::of(whole);
        let variable = &parts.state[position];
        if self.known(variable).is_none() {
            self.note_cost(whole.cost());
            self.repeat(&parts)?;
        }
        self.value(variable)
    }

    /// An operation that needs all of its operands.
    fn apply(&mut self, expr: &Expr, operands: &[Value]) -> Result<Value> {
        let result = match (expr.op(), operands) {
            (Op::IsNull, [value]) => return Ok(Value::boolean(self.spec.not(value.is_valid()))),
            (Op::Space, [size]) => return self.space(size),
            (Op::Put, [space, offset, value]) => {
                return self.put(space, offset, value, expr.operands()[2].data_type());
            }
            (Op::Framed, [bytes, offset]) => self.framed(bytes, offset, expr.data_type())?,
            (Op::Slice, [bytes, start, length]) => self.slice(bytes, start, length)?,
            (Op::Bucket, keys) => return self.bucket(keys),
            (Op::Required(_), [value]) => {
                let is_null = value.valid.map(|valid| self.spec.not(valid));
                self.fail_if(is_null, expr, &[])?;
                return Ok(value.clone().with_valid(None));
            }
            (Op::Lookup(lookup), [index]) => return self.look_up(expr, lookup, index),
            (Op::Text(TextFunction::Join), [separator, items @ ..]) => {
                return self.join(separator, items);
            }
            (Op::Text(TextFunction::EditDistance), [a, b]) => self.edit_distance(a, b)?,
            (Op::Text(function), _) => self.text_function(*function, operands)?,
            (Op::ParsePlain, [text]) => self.parse_plain(text, expr.data_type())?,
            (Op::Regex(automaton), [value]) => self.regex(value, automaton)?,
            (Op::Search(search), [value]) => self.search_text(value, search)?,
            (Op::Json(path), [value]) => self.json_part(value, path)?,
            (Op::Spell(pieces), numbers) => self.spell(pieces, numbers)?,
            (Op::Steps(steps), [value]) => self.step_of(steps, value)?,
            (Op::Among(items), [value]) => self.among(value, items)?,
            (Op::Whole(op), [a, b]) => self.whole(*op, a, b),
            (Op::Floored(op), [a, b]) => self.floored(*op, a, b),
            (Op::Within(bounds), [value]) => self.null_outside(value, *bounds),
            (Op::Confined(bounds, _), [value]) => {
                let (confined, outside) = self.confine(value, *bounds);
                self.fail_if(outside, expr, &[value])?;
                confined
            }
            (Op::FirstOfMonth, [month]) => self.first_of_month(month),
            (Op::CompareTotally(op), [a, b]) => Value::boolean(self.compare_totally(*op, a, b)?),
            (Op::Bitwise(op), [a, b]) => self.bitwise(*op, a, b, expr.data_type()),
            (Op::Math(function), _) => self.math(*function, operands, expr.data_type()),
            (Op::CompareFloats(op), [a, b]) => Value::boolean(self.compare_floats(*op, a, b)),
            (Op::Extreme(order), [a, b]) => self.extreme(expr, *order, a, b)?,
            (Op::Convert, [value]) => self.convert_as_in_rust(value, expr.data_type()),
            (Op::ByteLength, [value]) => self.byte_length(value)?,
            (Op::Recase(case), [value]) => self.recase(value, *case)?,
            (Op::Call(function), _) => self.call(expr, function, operands)?,
            (Op::Not, [value]) => Value::boolean(self.spec.not(value.operand)),
            (Op::Arithmetic(op) | Op::Checked(op), [left, right]) => {
                self.arithmetic(expr, *op, left, right)?
            }
            (Op::Negate, [value]) => self.negate(value, expr.data_type()),
            (Op::Compare(op), [left, right]) => Value::boolean(self.compare(*op, left, right)?),
            (Op::Cast { null_on_failure }, [value]) => self.cast(expr, value, *null_on_failure)?,
            (Op::Like(pattern), [value]) => self.like(value, pattern)?,
            (Op::Substring { skip, take }, [value]) => self.substring(value, *skip, *take)?,
            (Op::DatePart(part), [value]) => self.date_part(*part, value)?,
            _ => return Err(invalid!("{expr} has the wrong number of operands")),
        };
        let valid = self.all_valid(operands.iter().chain([&result]));
        Ok(result.with_valid(valid))
    }

    fn literal(&mut self, literal: &Literal, data_type: &DataType) -> Result<Value> {
        Ok(match literal {
            Literal::Integer(value) => self.integer_value(*value),
            Literal::Float(bits) => Value::float(self.double(f64::from_bits(*bits))),
            Literal::Text(text) => {
                Value::new(Operand::ZERO, Domain::Codes(Dictionary::new([&text[..]])))
            }
            Literal::Null => {
                let stand_in = match Family::of(data_type)? {
                    Family::Integer(_) => Value::constant(0),
                    Family::Float => self.literal(&Literal::Float(0), data_type)?,
                    Family::Text => self.literal(&Literal::Text(Vec::new()), data_type)?,
                };
                stand_in.with_valid(Some(Operand::FALSE))
            }
        })
    }

    pub(super) fn integer_value(&mut self, value: i128) -> Value {
        let range = Range::single(value);
        Value::integer(self.integer("p", Class::of(range), value), range)
    }
}
