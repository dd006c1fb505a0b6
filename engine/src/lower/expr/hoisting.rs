//! An expression that has no kernel becomes a column that the host computes first. The rest of its node,
//! and all above it, stays on the device.

use std::cell::RefCell;

use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use lanesql_gpu_ops::{Error, Expr, HostCall, Result};

use super::host::Guarded;
use super::{Physical, Scope, is_operation};
use crate::fragment::OnHost;
use crate::lower::Context;

#[derive(Default)]
pub struct Hoisted {
    calls: RefCell<Vec<OnHost>>,
    /// The conditions of `CASE`s under which the expression that is being lowered is computed, outermost
    /// first. Each must be true or, if its flag is not set, anything else.
    guards: RefCell<Vec<(Expr, bool)>>,
}

impl Scope<'_> {
    /// The same scope, in which expressions are left to the host if `context` allows that. Whoever reads them
    /// must come [after](crate::fragment::Fragment::after) its [calls](Self::into_host_calls).
    pub fn with_host(self, context: Context) -> Self {
        Self { hoisted: context.may_call_host.then(Hoisted::default), ..self }
    }

    pub fn into_host_calls(self) -> Vec<OnHost> {
        self.hoisted.map(|hoisted| hoisted.calls.into_inner()).unwrap_or_default()
    }

    /// What `lower` makes of `expr`. If that fails, the host computes all of `expr`, and so none of its parts.
    pub(super) fn or_on_host(
        &self,
        expr: &Physical,
        lower: impl FnOnce() -> Result<Expr>,
    ) -> Result<Expr> {
        let Some(hoisted) = &self.hoisted else { return lower() };
        let earlier = hoisted.calls.borrow().len();
        lower().or_else(|reason| {
            hoisted.calls.borrow_mut().truncate(earlier);
            match &reason {
                Error::Unsupported(_) if is_operation(expr) => {
                    self.hoist(expr, hoisted, &reason).or(Err(reason))
                }
                _ => Err(reason),
            }
        })
    }

    /// What `lower` gives, which is computed only where each of `conditions` is as its flag says.
    pub(super) fn under<T>(
        &self,
        conditions: impl Iterator<Item = (Expr, bool)>,
        lower: impl FnOnce() -> T,
    ) -> T {
        let Some(Hoisted { guards, .. }) = &self.hoisted else { return lower() };
        let outer = guards.borrow().len();
        guards.borrow_mut().extend(conditions);
        let lowered = lower();
        guards.borrow_mut().truncate(outer);
        lowered
    }

    fn hoist(&self, expr: &Physical, hoisted: &Hoisted, reason: &Error) -> Result<Expr> {
        let mut types = vec![None; self.columns.len()];
        for column in collect_columns(expr) {
            types[column.index()] = Some(self.schema.field(column.index()).data_type().clone());
        }
        let read = self.columns.iter().zip(&types).filter(|(_, data_type)| data_type.is_some());
        let mut arguments = Vec::from_iter(read.map(|(column, _)| column.clone()));
        let guards = hoisted.guards.borrow();
        let guarded =
            if guards.is_empty() && !arguments.is_empty() { Guarded::No } else { Guarded::Yes };
        if guarded == Guarded::Yes {
            arguments.push(guards.iter().rev().try_fold(true.into(), is_reached)?);
        }
        let call =
            HostCall::new(self.host_function(expr, expr.clone(), types, guarded)?, arguments)?;
        let call = if is_volatile(expr) { call.volatile() } else { call };
        let column = call.column().clone();
        hoisted.calls.borrow_mut().push(OnHost { call, reason: reason.to_string() });
        Ok(column)
    }
}

/// An inner condition may fail where an outer one does not hold, so it is not computed there.
fn is_reached(inner: Expr, (condition, must_hold): &(Expr, bool)) -> Result<Expr> {
    let unreached = &false.into();
    if *must_hold {
        condition.if_else(&inner, unreached)
    } else {
        condition.if_else(unreached, &inner)
    }
}
