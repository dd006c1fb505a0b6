//! The operations that mean what they do in Rust.

use arrow::datatypes::DataType;

use super::{Class, Generator, Value};
use crate::column::types::{native_range, plain_c_type};
use crate::column::{Domain, Range};
use crate::expr::list;
use crate::{Bitwise, Comparison, Expr, Lookup, Math, Result};

impl Generator<'_> {
    pub(super) fn bitwise(&mut self, op: Bitwise, a: &Value, b: &Value, to: &DataType) -> Value {
        let (native, c_type) = (native_range(to), plain_c_type(to).unwrap_or("long"));
        let (x, mut y) = (plain(a, c_type), plain(b, c_type));
        let last_bit = native.bits() as i128 - 1;
        if matches!(op, Bitwise::ShiftLeft | Bitwise::ShiftRight) {
            y = format!("({y} & {last_bit})");
        }
        let (ours, theirs) = (a.range(), b.range());
        let range = match op {
            Bitwise::And if ours.lo >= 0 && theirs.lo >= 0 => Range::new(0, ours.hi.min(theirs.hi)),
            Bitwise::And if theirs.lo >= 0 => Range::new(0, theirs.hi),
            Bitwise::Or | Bitwise::Xor if ours.lo >= 0 && theirs.lo >= 0 => {
                Range::unsigned(Range::new(0, ours.hi | theirs.hi).bits() as u32)
            }
            Bitwise::ShiftRight if theirs.span() == 0 => {
                Range::new(ours.lo >> (theirs.lo & last_bit), ours.hi >> (theirs.lo & last_bit))
            }
            _ => native,
        };
        self.plain_value(&format!("({c_type})({x} {} {y})", op.symbol()), range)
    }

    pub(super) fn math(
        &mut self,
        function: Math,
        operands: &[Value],
        to: &DataType,
    ) -> Result<Value> {
        let codes = operands.iter().map(|operand| self.kept_double(&operand.code, to));
        let codes = list(codes.collect::<Result<Vec<_>>>()?);
        Ok(self.rounded(to, &format!("{}({codes})", function.definition().0)))
    }

    /// The one of `a` and `b`, the operands of `expr`, that is first in this `order`.
    pub(super) fn extreme(
        &mut self,
        expr: &Expr,
        order: Comparison,
        a: &Value,
        b: &Value,
    ) -> Result<Value> {
        let is_least = order == Comparison::Less;
        match a.domain {
            Domain::Float => {
                let name = if is_least { "fmin" } else { "fmax" };
                Ok(self.rounded(expr.data_type(), &format!("{name}({}, {})", a.code, b.code)))
            }
            Domain::Integer(ours) => {
                let (pick, theirs) = (if is_least { i128::min } else { i128::max }, b.range());
                let range = Range::new(pick(ours.lo, theirs.lo), pick(ours.hi, theirs.hi));
                let (wins, class) = (self.compare(order, a, b)?, Class::of(range));
                let code = format!("{wins} ? {} : {}", a.as_class(class), b.as_class(class));
                Ok(Value::integer(self.define(class.c_type(), "v", code), range))
            }
            Domain::Codes(_) | Domain::Text(_) => {
                let (a, b) = (&expr.operands()[0], &expr.operands()[1]);
                Ok(self.value(&a.compare(order, b)?.if_else(a, b)?)?.with_valid(None))
            }
        }
    }

    /// `value as to`, which is an integer type.
    pub(super) fn convert(&mut self, value: &Value, to: &DataType) -> Value {
        let Domain::Float = value.domain else { return self.wrap(value, to) };
        let (c_type, float) = (plain_c_type(to).unwrap_or("long"), &value.code);
        // Not every driver makes zero of a NaN.
        let code = format!("convert_{c_type}_sat(isnan({float}) ? 0.0 : {float})");
        self.plain_value(&code, native_range(to))
    }

    pub(super) fn look_up(&mut self, expr: &Expr, lookup: &Lookup, index: &Value) -> Result<Value> {
        let column = lookup.on_device(self.job)?;
        let outside = match column.len {
            0 => Some("true".to_owned()),
            len => self.outside(index, Range::new(0, len as i128 - 1)),
        };
        self.fail_if(outside, expr, &[index]);
        self.load_if(&column, &index.as_class(Class::Int), index.valid.as_deref())
    }

    /// The integer in `range` that `code`, of one of C's own types, gives.
    pub fn plain_value(&mut self, code: &str, range: Range) -> Value {
        let class = Class::of(range);
        let code =
            if class == Class::Wide { format!("(wide)({code}, 0)") } else { code.to_owned() };
        Value::integer(self.define(class.c_type(), "v", code), range)
    }
}

/// The code for a number as this type of C's own.
pub(super) fn plain(value: &Value, c_type: &str) -> String {
    match value.class() {
        Class::Wide => format!("({c_type}){}.x", value.code),
        _ => format!("({c_type}){}", value.code),
    }
}
