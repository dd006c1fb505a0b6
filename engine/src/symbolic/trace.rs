//! The recording of one closure.
//!
//! Expressions live here rather than in the symbolic values, so that those can be `Copy`, and an
//! operation that fails leaves its error here, so that operators need not return a `Result`.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

use datafusion::common::plan_datafusion_err;
use lanesql_gpu_ops::{Error, Expr, Result};

use super::Symbolic;

thread_local! {
    /// Innermost last: a closure may build another dataset.
    static TRACES: RefCell<Vec<Trace>> = const { RefCell::new(Vec::new()) };
}

struct Trace {
    number: u64,
    exprs: Vec<Expr>,
    error: Option<Error>,
}

/// Where a trace holds an expression.
#[derive(Debug, Clone, Copy)]
pub struct Slot {
    trace: u64,
    index: usize,
}

impl Slot {
    /// No trace has this number.
    const NOWHERE: Self = Self { trace: 0, index: 0 };

    pub(crate) fn new(build: impl FnOnce() -> Result<Expr>) -> Self {
        let built = build();
        TRACES.with_borrow_mut(|traces| match (traces.last_mut(), built) {
            (Some(trace), Ok(expr)) => {
                trace.exprs.push(expr);
                Self { trace: trace.number, index: trace.exprs.len() - 1 }
            }
            (Some(trace), Err(error)) => {
                trace.error.get_or_insert(error);
                Self::NOWHERE
            }
            (None, _) => Self::NOWHERE,
        })
    }

    pub(crate) fn expr(self) -> Result<Expr> {
        TRACES.with_borrow(|traces| {
            let own = traces.last().filter(|trace| trace.number == self.trace);
            own.map(|trace| trace.exprs[self.index].clone()).ok_or_else(|| {
                Error::Invalid("a symbolic value was made outside the closure that uses it: capture the plain value, and call `lit` inside".to_owned())
            })
        })
    }
}

/// Ends the innermost trace, even if its closure panics.
struct Ending;

impl Drop for Ending {
    fn drop(&mut self) {
        TRACES.with_borrow_mut(Vec::pop);
    }
}

/// Runs `record` with a trace of its own. The first operation in it to fail fails the whole.
pub fn trace<T>(record: impl FnOnce() -> Result<T>) -> datafusion::error::Result<T> {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let number = NEXT.fetch_add(1, Ordering::Relaxed);
    TRACES.with_borrow_mut(|traces| traces.push(Trace { number, exprs: Vec::new(), error: None }));
    let _ending = Ending;
    let outcome = record();
    let first_error = TRACES.with_borrow_mut(|traces| traces.last_mut()?.error.take());
    first_error.map_or(outcome, Err).map_err(|error| plan_datafusion_err!("in a closure: {error}"))
}

/// The expression of each of the value's columns.
pub fn exprs_of(value: impl Symbolic) -> Result<Vec<Expr>> {
    let mut slots = Vec::new();
    value.slots(&mut slots);
    slots.into_iter().map(Slot::expr).collect()
}

/// The value whose columns are `exprs`.
pub fn from_exprs<S: Symbolic>(exprs: Result<Vec<Expr>>) -> S {
    let slots: Vec<_> = match exprs {
        Ok(exprs) => exprs.into_iter().map(|expr| Slot::new(|| Ok(expr))).collect(),
        Err(error) => vec![Slot::new(|| Err(error))],
    };
    let mut slots = slots.into_iter();
    S::from_slots(&mut || slots.next().unwrap_or(Slot::NOWHERE))
}
