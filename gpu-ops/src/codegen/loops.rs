//! Bounded loops.
//!
//! What is known of a loop's values must hold in every iteration. The body is written on the assumption
//! that they stay as they start, and written again with a wider one until that proves true.

use std::sync::Arc;

use arrow::datatypes::DataType;

use super::value::c_type;
use super::{Class, Generator, Value};
use crate::column::types::native_range;
use crate::column::{Domain, Range};
use crate::error::unsupported;
use crate::expr::Loop;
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

impl Generator<'_> {
    /// Writes the loop. Afterwards its variables are known, with their last values.
    pub(super) fn repeat(&mut self, count: u32, parts: &Loop) -> Result<()> {
        self.values(parts.invariants())?;
        let first = self.values(parts.first)?;
        let assume = |value: &Value| Assumption {
            domain: value.domain.clone(),
            nullable: value.valid.is_some(),
        };
        let (mut assumed, mut has_grown): (Vec<_>, _) = (first.iter().map(assume).collect(), false);
        loop {
            let start = self.checkpoint();
            let (variables, next) = self.write_loop(count, parts, &first, &assumed)?;
            let mut changed = false;
            for ((assumption, next), state) in assumed.iter_mut().zip(&next).zip(parts.state) {
                changed |= assumption.widen(next, state.data_type(), has_grown)?;
            }
            if !changed {
                self.read_variables(parts.state, &variables);
                return Ok(());
            }
            self.roll_back(start);
            has_grown = true;
        }
    }

    /// Returns the loop's variables, and the values that its body gives them.
    fn write_loop(
        &mut self,
        count: u32,
        parts: &Loop,
        first: &[Value],
        assumed: &[Assumption],
    ) -> Result<(Vec<Value>, Vec<Value>)> {
        let mut variables = Vec::new();
        for ((value, Assumption { domain, nullable }), state) in
            first.iter().zip(assumed).zip(parts.state)
        {
            let is_float = *state.data_type() == DataType::Float32;
            let c_type = if is_float { "float" } else { c_type(domain) };
            let code = self.variable(c_type, "state", in_domain(value, domain));
            let valid = nullable.then(|| self.variable("bool", "valid", value.is_valid()));
            variables.push(Value { code, valid, domain: domain.clone() });
        }
        let (iteration, iterations) =
            (self.name("iteration"), self.count("iterations", count as usize));
        self.open(format!("for (uint {iteration} = 0; {iteration} < {iterations}; {iteration}++)"));
        let counter = self.plain_value(&iteration, Range::new(0, i128::from(count) - 1));
        self.remember(parts.counter, counter);
        self.read_variables(parts.state, &variables);
        let next = self.values(parts.next)?;
        for (variable, value) in variables.iter().zip(&next) {
            self.line(format!("{} = {};", variable.code, in_domain(value, &variable.domain)));
            if let Some(valid) = &variable.valid {
                self.line(format!("{valid} = {};", value.is_valid()));
            }
        }
        self.close();
        Ok((variables, next))
    }

    /// Makes `state` copies of the variables, which stay as they are while those are assigned.
    fn read_variables(&mut self, state: &[Expr], variables: &[Value]) {
        for (name, variable) in state.iter().zip(variables) {
            let code = self.define(c_type(&variable.domain), "v", &variable.code);
            let valid = variable.valid.as_ref().map(|valid| self.define("bool", "valid", valid));
            self.remember(name, Value { code, valid, domain: variable.domain.clone() });
        }
    }
}

fn in_domain(value: &Value, domain: &Domain) -> String {
    match domain {
        Domain::Integer(range) => value.as_class(Class::of(*range)),
        _ => value.code.clone(),
    }
}
