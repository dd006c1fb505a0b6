//! Two kinds of expression become a column of their own, which comes before the node that reads it: one that
//! has no kernel, which the host computes while the rest stays on the device, and `random()`, which must be
//! the same wherever it is read.

use std::cell::RefCell;

use datafusion::arrow::datatypes::DataType;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use lanesql_gpu_ops::{Error, Expr, HostCall, Result};

use super::{Physical, Scope, is_operation};
use crate::error::decline;
use crate::fragment::{Hoisted, OnHost};
use crate::lower::Context;

pub struct Hoisting {
    may_call_host: bool,
    columns: RefCell<Vec<Hoisted>>,
    /// The conditions of `CASE`s under which the expression that is being lowered is computed, outermost
    /// first. Each must be true or, if its flag is not set, anything else.
    guards: RefCell<Vec<(Expr, bool)>>,
}

impl Scope<'_> {
    /// The same scope, in which expressions may be hoisted. Whatever reads them must come
    /// [after](crate::fragment::Fragment::after) its [columns](Self::into_hoisted).
    pub fn hoisting(self, Context { may_call_host, .. }: Context) -> Self {
        let (columns, guards) = Default::default();
        Self { hoisted: Some(Hoisting { may_call_host, columns, guards }), ..self }
    }

    pub fn into_hoisted(self) -> Vec<Hoisted> {
        self.hoisted.map(|hoisted| hoisted.columns.into_inner()).unwrap_or_default()
    }

    pub(super) fn random(&self) -> Result<Expr> {
        let hoisted =
            self.hoisted.as_ref().ok_or_else(|| decline!("function random has no kernel here"))?;
        let column = Expr::new_column("random", &DataType::Float64)?;
        hoisted.columns.borrow_mut().push(Hoisted::Random(column.clone()));
        Ok(column)
    }

    /// What `lower` makes of `expr`. If that fails, the host computes all of `expr`, and so none of its parts.
    pub(super) fn or_on_host(
        &self,
        expr: &Physical,
        lower: impl FnOnce() -> Result<Expr>,
    ) -> Result<Expr> {
        let Some(hoisted) = &self.hoisted else { return lower() };
        let earlier = hoisted.columns.borrow().len();
        lower().or_else(|reason| {
            hoisted.columns.borrow_mut().truncate(earlier);
            match &reason {
                Error::Unsupported(_) if hoisted.may_call_host && is_operation(expr) => {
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
        let Some(Hoisting { guards, .. }) = &self.hoisted else { return lower() };
        let outer = guards.borrow().len();
        guards.borrow_mut().extend(conditions);
        let lowered = lower();
        guards.borrow_mut().truncate(outer);
        lowered
    }

    fn hoist(&self, expr: &Physical, hoisted: &Hoisting, reason: &Error) -> Result<Expr> {
        let mut types = vec![None; self.columns.len()];
        for column in collect_columns(expr) {
            types[column.index()] = Some(self.schema.field(column.index()).data_type().clone());
        }
        let read = self.columns.iter().zip(&types).filter(|(_, data_type)| data_type.is_some());
        let mut arguments = Vec::from_iter(read.map(|(column, _)| column.clone()));
        let guards = hoisted.guards.borrow();
        // A call needs an argument to count its rows by.
        if !guards.is_empty() || arguments.is_empty() {
            arguments.push(guards.iter().rev().try_fold(true.into(), is_reached)?);
        }
        let call = HostCall::new(self.host_function(expr, expr.clone(), types)?, arguments)?;
        let call = if is_volatile(expr) { call.volatile() } else { call };
        let result = call.result()?;
        hoisted
            .columns
            .borrow_mut()
            .push(Hoisted::OnHost(OnHost { call, reason: reason.to_string() }));
        Ok(result)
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
