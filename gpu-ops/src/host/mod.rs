//! Expressions on the host, by Arrow's kernels: the twin of what `codegen` writes.
//!
//! An array of length one stands for the same value in every row.

mod lists;
mod numbers;
mod operations;
mod strings;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt32Array, new_empty_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{cast, nullif, take};
use foldhash::HashMap;

use crate::error::{invalid, unsupported};
use crate::expr::{Control, Loop, Op};
use crate::{Expr, Lambda, Result};

impl Lambda {
    /// Its result for each of `rows` rows, computed on the host. An argument has a value for each
    /// row, or one for all.
    pub fn evaluate(&self, arguments: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        self.check_arguments(arguments.iter().map(|argument| argument.data_type()))?;
        let mut bound = Vec::new();
        for (parameter, argument) in self.parameters().iter().zip(arguments) {
            if ![1, rows].contains(&argument.len()) {
                return Err(invalid!("{parameter} has {} values for {rows} rows", argument.len()));
            }
            bound.push((parameter, cast(argument, parameter.data_type())?));
        }
        evaluate(self.body(), bound, rows)
    }
}

/// The values of `expr` in `rows` rows, where the columns that it reads have the `bound` values.
fn evaluate(expr: &Expr, bound: Vec<(&Expr, ArrayRef)>, rows: usize) -> Result<ArrayRef> {
    if rows == 0 {
        return Ok(new_empty_array(expr.data_type()));
    }
    let known = bound.into_iter().map(|(column, values)| (column.address(), values)).collect();
    spread(&Evaluator { rows, scopes: vec![known], skipped: None }.value(expr)?, rows)
}

/// `values` with one for each of `rows` rows.
fn spread(values: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    if values.len() == rows {
        Ok(values.clone())
    } else {
        Ok(take(values, &UInt32Array::from(vec![0; rows]), None)?)
    }
}

struct Evaluator {
    rows: usize,
    /// The values computed so far, by their nodes' addresses: one scope for each branch or iteration.
    scopes: Vec<HashMap<usize, ArrayRef>>,
    /// The rows that have not taken the present branch. Nothing may fail on them.
    skipped: Option<BooleanBuffer>,
}

impl Evaluator {
    fn value(&mut self, expr: &Expr) -> Result<ArrayRef> {
        if let Some(known) = self.scopes.iter().rev().find_map(|scope| scope.get(&expr.address())) {
            return Ok(known.clone());
        }
        let mut operands = match (expr.op(), expr.operands()) {
            (Op::Column(..) | Op::Variable(_), _) => return Err(invalid!("{expr} has no value")),
            (Op::Loop(_) | Op::While, _) => self.repeat(&Loop::of(expr))?,
            (Op::And | Op::Or | Op::If, [condition, branches @ ..]) => {
                self.lazily(expr.op(), condition, branches)?
            }
            (_, operands) => self.values(operands)?,
        };
        if let Some(skipped) = self.skipped.as_ref().filter(|_| may_reject(expr)) {
            let skipped = BooleanArray::from(skipped.clone());
            for operand in &mut operands {
                *operand = nullif(&spread(operand, self.rows)?, &skipped)?;
            }
        }
        let values = operations::apply(expr, operands, self.skipped.as_ref())?;
        // What neither fails nor changes between iterations is the same in every scope.
        let scope = if expr.is_closed() && !expr.can_fail() { 0 } else { self.scopes.len() - 1 };
        self.scopes[scope].insert(expr.address(), values.clone());
        Ok(values)
    }

    fn values(&mut self, exprs: &[Expr]) -> Result<Vec<ArrayRef>> {
        let mut values = Vec::new();
        for expr in exprs {
            values.push(self.value(expr)?);
        }
        Ok(values)
    }

    /// The operands of `AND`, `OR` or a choice. A branch's values are right where it is taken.
    fn lazily(&mut self, op: &Op, condition: &Expr, branches: &[Expr]) -> Result<Vec<ArrayRef>> {
        let mut operands = vec![self.value(condition)?];
        for (position, branch) in branches.iter().enumerate() {
            if !branch.can_fail() {
                operands.push(self.value(branch)?);
                continue;
            }
            let condition = spread(&operands[0], self.rows)?;
            let valid_and = |bits: BooleanBuffer| match condition.nulls() {
                Some(nulls) => &bits & nulls.inner(),
                None => bits,
            };
            let bits = condition.as_boolean().values();
            let not_taken = match (op, position) {
                (Op::And, _) => valid_and(!bits),
                (Op::If, 0) => !&valid_and(bits.clone()),
                _ => valid_and(bits.clone()),
            };
            let outer = self.skipped.take();
            self.skipped = Some(outer.as_ref().map_or(not_taken.clone(), |rows| rows | &not_taken));
            operands.extend(self.in_scope(HashMap::default(), std::slice::from_ref(branch))?);
            self.skipped = outer;
        }
        Ok(operands)
    }

    /// The loop's last values.
    fn repeat(&mut self, parts: &Loop) -> Result<Vec<ArrayRef>> {
        let Control::Counter(counter, count) = parts.control else {
            return Err(unsupported!("a loop over a list cannot be computed on the host"));
        };
        for invariant in parts.invariants() {
            self.value(invariant)?;
        }
        let mut state = self.values(parts.first)?;
        for iteration in 0..count {
            let mut scope: HashMap<_, _> =
                parts.state.iter().map(Expr::address).zip(state).collect();
            scope.insert(counter.address(), Arc::new(UInt32Array::from(vec![iteration])));
            state = self.in_scope(scope, parts.next)?;
        }
        Ok(state)
    }

    fn in_scope(
        &mut self,
        scope: HashMap<usize, ArrayRef>,
        exprs: &[Expr],
    ) -> Result<Vec<ArrayRef>> {
        self.scopes.push(scope);
        let values = self.values(exprs);
        self.scopes.pop();
        values
    }
}

/// Whether the operation itself fails on some values, but never on NULL.
fn may_reject(expr: &Expr) -> bool {
    expr.can_fail()
        && matches!(expr.op(), Op::Arithmetic(_) | Op::Cast { .. } | Op::Lookup(_) | Op::Call(_))
}
