//! Expressions: the dispatch on their operation, constants and logic.

use arrow::datatypes::DataType;

use super::arithmetic::null_where;
use super::value::c_type;
use super::{Class, Generator, Value};
use crate::column::types::Family;
use crate::column::{Dictionary, Domain, Range, Recode, unify};
use crate::error::{invalid, unsupported};
use crate::expr::{Literal, Loop, Op};
use crate::{Expr, Result, TextFunction};

/// In bytes of source.
const LONGEST_UNNAMED: usize = 200;

impl Generator<'_> {
    /// Computes `expr` here, unless an enclosing block already has.
    pub fn value(&mut self, expr: &Expr) -> Result<Value> {
        // By identity: if equal expressions were shared, the source would depend on the constants.
        if let Some((_, value)) =
            self.known.iter().rev().find(|(known, _)| known.is_same_node(expr))
        {
            return Ok(value.clone());
        }
        self.check_length()?;
        let value = match (expr.op(), expr.operands()) {
            (Op::Column(id, _), _) => self.column(expr, *id)?,
            (Op::Literal(literal), _) => self.literal(literal, expr.data_type())?,
            (Op::Deferred(deferred), _) => {
                self.literal(&deferred.resolve(expr.data_type())?, expr.data_type())?
            }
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
            (Op::Record | Op::Opaque | Op::Loop(_) | Op::Split(_) | Op::Positions, _) => {
                return Err(unsupported!("type {} has no device encoding", expr.data_type()));
            }
            (_, operands) => {
                let operands = self.values(operands)?;
                self.apply(expr, &operands)?
            }
        };
        let value = self.shortened(value);
        self.remember(expr, value.clone());
        Ok(value)
    }

    /// Gives long code a name. Each use repeats a value's code, which in a chain of operations
    /// that use their operands several times would grow exponentially.
    fn shortened(&mut self, mut value: Value) -> Value {
        if value.code.len() > LONGEST_UNNAMED {
            value.code = self.define(c_type(&value.domain), "v", &value.code);
        }
        if let Some(valid) = value.valid.as_mut().filter(|valid| valid.len() > LONGEST_UNNAMED) {
            *valid = self.define("bool", "valid", &valid);
        }
        value
    }

    pub fn values<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Value>> {
        exprs.into_iter().map(|expr| self.value(expr)).collect()
    }

    /// One of a loop's last values.
    fn field(&mut self, whole: &Expr, position: usize) -> Result<Value> {
        let Op::Loop(count) = whole.op() else {
            return Err(unsupported!("type {} has no device encoding", whole.data_type()));
        };
        let parts = Loop::of(whole);
        let variable = &parts.state[position];
        if !self.known.iter().any(|(known, _)| known.is_same_node(variable)) {
            self.note_cost(whole.cost());
            self.repeat(*count, &parts)?;
        }
        self.value(variable)
    }

    /// An operation that needs all of its operands.
    fn apply(&mut self, expr: &Expr, operands: &[Value]) -> Result<Value> {
        let result = match (expr.op(), operands) {
            (Op::IsNull, [value]) => return Ok(Value::boolean(format!("(!{})", value.is_valid()))),
            (Op::Bucket, keys) => return self.bucket(keys),
            (Op::Required(_), [value]) => {
                self.fail_if(value.valid.as_ref().map(|valid| format!("!{valid}")), expr, &[]);
                return Ok(value.clone().with_valid(None));
            }
            (Op::Lookup(lookup), [index]) => return self.look_up(expr, lookup, index),
            (Op::Text(TextFunction::Join), [separator, items @ ..]) => {
                return self.join(separator, items);
            }
            (Op::Text(function), _) => self.text_function(*function, operands)?,
            (Op::ParsePlain, [text]) => self.parse_plain(text, expr.data_type())?,
            (Op::Regex(automaton), [value]) => self.regex(value, automaton)?,
            (Op::Among(items), [value]) => self.among(value, items)?,
            (Op::Whole(op), [a, b]) => self.whole(*op, a, b),
            (Op::Floored(op), [a, b]) => self.floored(*op, a, b),
            (Op::Within(bounds), [value]) => null_where(self.confine(value, *bounds)),
            (Op::Confined(bounds, _), [value]) => {
                let (confined, outside) = self.confine(value, *bounds);
                self.fail_if(outside, expr, &[value]);
                confined
            }
            (Op::FirstOfMonth, [month]) => self.first_of_month(month),
            (Op::CompareTotally(op), [a, b]) => Value::boolean(self.compare_totally(*op, a, b)?),
            (Op::Bitwise(op), [a, b]) => self.bitwise(*op, a, b, expr.data_type()),
            (Op::Math(function), _) => self.math(*function, operands, expr.data_type())?,
            (Op::CompareFloats(op), [a, b]) => {
                Value::boolean(format!("({} {} {})", a.code, op.c_symbol(), b.code))
            }
            (Op::Extreme(order), [a, b]) => self.extreme(expr, *order, a, b)?,
            (Op::Convert, [value]) => self.convert(value, expr.data_type()),
            (Op::ByteLength, [value]) => self.byte_length(value)?,
            (Op::Recase(case), [value]) => self.recase(value, *case)?,
            (Op::Call(function), _) => self.call(expr, function, operands)?,
            (Op::Not, [value]) => Value::boolean(format!("(!{})", value.code)),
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
        let valid = Value::all_valid(operands.iter().chain([&result]));
        Ok(result.with_valid(valid))
    }

    fn literal(&mut self, literal: &Literal, data_type: &DataType) -> Result<Value> {
        Ok(match literal {
            Literal::Integer(value) => self.integer_value(*value),
            Literal::Float(bits) => Value::float(self.double(f64::from_bits(*bits))?),
            Literal::Text(text) => Value {
                code: "0".to_owned(),
                valid: None,
                domain: Domain::Codes(Dictionary::new([&text[..]])),
            },
            Literal::Null => {
                let stand_in = match Family::of(data_type)? {
                    Family::Integer(_) => Value::integer("0", Range::single(0)),
                    Family::Float => self.literal(&Literal::Float(0), data_type)?,
                    Family::Text => self.literal(&Literal::Text(Vec::new()), data_type)?,
                };
                stand_in.with_valid(Some("false".to_owned()))
            }
        })
    }

    pub(super) fn integer_value(&mut self, value: i128) -> Value {
        let range = Range::single(value);
        Value::integer(self.integer("p", Class::of(range), value), range)
    }

    /// `AND` or `OR`: an operand that is `decisive` settles it, whatever the other is.
    fn connective(&mut self, left: &Expr, right: &Expr, decisive: bool) -> Result<Value> {
        let decides = |value: &Value| {
            value.valid_and(&format!("{}{}", if decisive { "" } else { "!" }, value.code))
        };
        let left = self.value(left)?;
        let (lines, right) = self.aside(|this| this.value(right))?;
        let settled = self.variable("bool", "settled", decides(&left));
        let valid = Value::all_valid([&left, &right])
            .map(|both| (self.variable("bool", "valid", "true"), both));
        self.open(format!("if (!{settled})"));
        self.lines.extend(lines);
        self.line(format!("{settled} = {};", decides(&right)));
        if let Some((valid, both)) = &valid {
            self.line(format!("{valid} = {settled} || {both};"));
        }
        self.close();
        let code = if decisive { settled } else { format!("(!{settled})") };
        Ok(Value::boolean(code).with_valid(valid.map(|(valid, _)| valid)))
    }

    fn choose(&mut self, condition: &Expr, then: &Expr, otherwise: &Expr) -> Result<Value> {
        let condition = self.value(condition)?.is_true();
        let mut branches =
            [self.aside(|this| this.value(then))?, self.aside(|this| this.value(otherwise))?];
        // `IS NOT NULL` guards it, as in a coalesce.
        branches[0]
            .1
            .valid
            .take_if(|valid| condition == format!("(!(!{valid}))") && valid != "false");
        // A branch that is plain NULL adds nothing to the domain: it borrows the other's.
        let domain_of = |own: usize| {
            &branches[if branches[own].1.is_always_null() { 1 - own } else { own }].1.domain
        };
        // Strings that this kernel makes are not there to be merged with others: those join them.
        let made = [domain_of(0), domain_of(1)].into_iter().find(|domain| self.is_made(domain));
        let (domain, recodes) = match made {
            Some(made) => (made.clone(), vec![Recode::Keep, Recode::Keep]),
            None => unify(self.job, &[domain_of(0), domain_of(1)])?,
        };

        let lowest = match domain {
            Domain::Integer(range) if branches.iter().any(|(_, value)| value.is_always_null()) => {
                self.integer("lowest", Class::of(range), range.lo)
            }
            _ => "0".to_owned(),
        };
        let result = self.variable(c_type(&domain), "v", lowest);
        let nullable = branches.iter().any(|(_, value)| value.valid.is_some());
        let valid = nullable.then(|| self.variable("bool", "valid", "false"));
        let headers = [format!("if ({condition})"), "else".to_owned()];
        for ((header, (lines, value)), recode) in headers.into_iter().zip(branches).zip(recodes) {
            self.open(header);
            self.lines.extend(lines);
            if !value.is_always_null() {
                let code = match (recode, &domain) {
                    (Recode::Keep, Domain::Integer(range)) => value.as_class(Class::of(*range)),
                    (Recode::Keep, _) if self.is_made(&domain) => self.as_made(&value)?.code,
                    (Recode::Keep, _) => value.code.clone(),
                    (Recode::Lookup(table), _) => {
                        format!("{}[{}]", self.table("ulong", &table), value.code)
                    }
                    (Recode::Shift(shift), _) => format!(
                        "{} + {}",
                        value.code,
                        self.integer("shift", Class::Long, shift.into())
                    ),
                };
                self.line(format!("{result} = {code};"));
                if let Some(valid) = &valid {
                    self.line(format!("{valid} = {};", value.is_valid()));
                }
            }
            self.close();
        }
        Ok(Value { code: result, valid, domain })
    }
}
