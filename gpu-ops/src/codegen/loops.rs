//! Loops, of a known length or over a list.
//!
//! What is known of a loop's values must hold in every iteration. The body is written on the assumption
//! that they stay as they start, and written again with a wider one until that proves true.

use std::sync::Arc;

use arrow::datatypes::DataType;

use super::value::type_of;
use super::{Translator, Value};
use crate::column::types::native_range;
use crate::column::{Domain, Range};
use crate::error::unsupported;
use crate::expr::{Control, Loop};
use crate::spec::{Exit, Opcode, Operand, Type};
use crate::{Expr, Result};

/// What one of a loop's values is assumed to be.
#[derive(Clone)]
struct Assumption {
    domain: Domain,
    nullable: bool,
}

impl Assumption {
    /// Makes it hold for `value` too, and says whether it had to change. A range that has grown
    /// before may grow in every iteration, so it becomes all of `data_type`.
    fn widen(&mut self, value: &Value, data_type: &DataType, has_grown: bool) -> Result<bool> {
        let mut changed = value.valid.is_some() && !std::mem::replace(&mut self.nullable, true);
        match (&mut self.domain, &value.domain) {
            (Domain::Integer(range), Domain::Integer(next)) if !next.within(*range) => {
                *range = if has_grown { native_range(data_type) } else { *range }.union(*next);
                changed = true;
            }
            (Domain::Integer(_) | Domain::Float, _) => {}
            (Domain::Codes(ours), Domain::Codes(theirs)) if Arc::ptr_eq(ours, theirs) => {}
            (Domain::Text(ours), Domain::Text(theirs)) if ours.same_as(theirs) => {}
            _ => return Err(unsupported!("a loop that changes a string has no kernel")),
        }
        Ok(changed)
    }
}

impl Translator<'_> {
    /// Writes the loop. Afterwards its variables are known, with their last values.
    pub(super) fn repeat(&mut self, parts: &Loop) -> Result<()> {
        self.values(parts.invariants())?;
        let first = self.values(parts.first)?;
        let assume = |value: &Value| Assumption {
            domain: value.domain.clone(),
            nullable: value.valid.is_some(),
        };
        let (mut assumed, mut has_grown): (Vec<_>, _) = (first.iter().map(assume).collect(), false);
        loop {
            let (block, (variables, next)) =
                self.aside(|this| this.write_loop(parts, &first, &assumed))?;
            let mut changed = false;
            for ((assumption, next), state) in assumed.iter_mut().zip(&next).zip(parts.state) {
                changed |= assumption.widen(next, state.data_type(), has_grown)?;
            }
            if !changed {
                self.spec.extend(block);
                self.read_variables(parts.state, &variables);
                return Ok(());
            }
            has_grown = true;
        }
    }

    /// Returns the loop's variables, and the values that its body gives them.
    fn write_loop(
        &mut self,
        parts: &Loop,
        first: &[Value],
        assumed: &[Assumption],
    ) -> Result<(Vec<Value>, Vec<Value>)> {
        let mut variables = Vec::new();
        for ((value, Assumption { domain, nullable }), state) in
            first.iter().zip(assumed).zip(parts.state)
        {
            let ty =
                if *state.data_type() == DataType::Float32 { Type::Float } else { type_of(domain) };
            let first = self.in_domain(value, domain).read_as(ty);
            let operand = self.spec.variable("state", first);
            let valid = nullable.then(|| self.spec.variable("valid", value.is_valid()));
            variables.push(Value { operand, valid, domain: domain.clone() });
        }
        match parts.control {
            Control::Counter(counter, count) => {
                let iterations = self.count("iterations", count as usize);
                let number = self.open_counting_loop(Some(iterations), count.into());
                self.remember(counter, number);
                self.read_variables(parts.state, &variables);
            }
            Control::Condition(condition) => {
                self.spec.open_loop(|_| {});
                self.read_variables(parts.state, &variables);
                let goes_on = self.value(condition)?;
                let goes_on = self.is_true(&goes_on);
                self.spec.leave_unless(goes_on, Exit::Break);
            }
        }
        let next = self.values(parts.next)?;
        for (variable, value) in variables.iter().zip(&next) {
            let operand = self.in_domain(value, &variable.domain);
            self.spec.set(variable.operand, operand);
            variable.valid.inspect(|&valid| self.spec.set(valid, value.is_valid()));
        }
        self.spec.close();
        Ok((variables, next))
    }

    /// Opens a loop, and gives the number of its iteration, which is below `most`. The loop ends by itself
    /// after `count` iterations, if that is given.
    pub(super) fn open_counting_loop(&mut self, count: Option<Operand>, most: i128) -> Value {
        let counter = self.spec.variable("n", Operand::constant(Type::Uint, 0));
        self.spec.open_loop(|spec| {
            let next = spec.compute(Opcode::Add, &[counter, Operand::int(1)]);
            spec.set(counter, next);
        });
        if let Some(count) = count {
            let goes_on = self.compute(Opcode::Less, &[counter.read_as(count.ty), count]);
            self.spec.leave_unless(goes_on, Exit::Break);
        }
        self.plain_value(counter, Range::new(0, (most - 1).max(0)))
    }

    /// Makes `state` copies of the variables, which stay as they are while those are assigned.
    fn read_variables(&mut self, state: &[Expr], variables: &[Value]) {
        for (name, variable) in state.iter().zip(variables) {
            let operand = self.spec.copy(variable.operand.read_as(type_of(&variable.domain)));
            let valid = variable.valid.map(|valid| self.spec.copy(valid));
            self.remember(name, Value { operand, valid, domain: variable.domain.clone() });
        }
    }
}
