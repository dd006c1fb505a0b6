//! What is left to DataFusion's own code: a function of a dictionary, and the wording of errors.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, NullArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::expressions::{BinaryExpr, CastExpr, Column, LikeExpr, TryCastExpr};
use lanesql_gpu_ops::{Expr, HostFunction, Result};

use super::{Physical, Scope, constant};
use crate::error::external;
use crate::lower::scan::has_few_values;

/// Parts of an expression, each with what it has been lowered to.
pub type Operands<'a> = [(&'a Physical, &'a Expr)];

impl Scope<'_> {
    /// `expr`, which has no kernel, once for each entry, if all that it reads is one dictionary.
    pub(super) fn over_dictionary(&self, expr: &Physical) -> Option<Expr> {
        let is_call =
            expr.is::<ScalarFunctionExpr>() || expr.is::<BinaryExpr>() || expr.is::<LikeExpr>();
        if !(is_call || expr.is::<CastExpr>() || expr.is::<TryCastExpr>())
            || is_volatile(expr)
            || !self.parameters.is_empty()
        {
            return None;
        }
        let [column] = &Vec::from_iter(collect_columns(expr))[..] else { return None };
        let (value, field) =
            (self.columns.get(column.index())?, self.schema.fields().get(column.index())?);
        let origin = || self.sources.iter().find_map(|source| source.origin(value));
        if !matches!(field.data_type(), DataType::Dictionary(..))
            && !origin().is_some_and(|(scan, position)| has_few_values(scan, position))
        {
            return None;
        }
        let mut types = vec![None; self.columns.len()];
        types[column.index()] = Some(field.data_type().clone());
        value.per_entry(&self.host_function(expr, expr.clone(), types).ok()?, None).ok()
    }

    /// `kernel`, which computes `expr`. If one string is all that varies among its `operands`, and
    /// that comes as dictionary codes, DataFusion computes it for each entry instead.
    pub(super) fn or_per_entry(
        &self,
        expr: &Physical,
        operands: &Operands,
        kernel: Expr,
    ) -> Result<Expr> {
        match varying(operands)[..] {
            [operand @ (_, value)] if value.data_type().is_string() => {
                value.per_entry(&self.on_host(expr, &[operand])?, Some(&kernel))
            }
            _ => Ok(kernel),
        }
    }

    /// `kernel`, except where `condition` holds: there `expr` has an error for its `operands`.
    pub(super) fn failing_if(
        &self,
        expr: &Physical,
        operands: &Operands,
        kernel: &Expr,
        condition: &Expr,
    ) -> Result<Expr> {
        if operands
            .iter()
            .any(|(operand, _)| constant(operand).is_some_and(|value| value.is_null()))
        {
            return Ok(kernel.clone());
        }
        let operands = varying(operands);
        let values = Vec::from_iter(operands.iter().map(|&(_, value)| value.clone()));
        kernel.failing_if(condition, &self.on_host(expr, &operands)?, &values)
    }

    /// `expr` as a function of these parts of it.
    pub(super) fn on_host(&self, expr: &Physical, operands: &Operands) -> Result<HostFunction> {
        let body = expr.clone().transform_down(|part| {
            Ok(match operands.iter().position(|(operand, _)| Arc::ptr_eq(operand, &part)) {
                Some(position) => Transformed::new(
                    Arc::new(Column::new("", position)),
                    true,
                    TreeNodeRecursion::Jump,
                ),
                None => Transformed::no(part),
            })
        });
        let types = operands.iter().map(|(operand, _)| self.type_of(operand).map(Some));
        self.host_function(expr, body.map_err(external)?.data, types.collect::<Result<_>>()?)
    }

    /// `body`, which computes `expr` from the columns that have `types`. Those are its arguments. If it is given
    /// one more, that says for which rows it is computed, and it is NULL for the others.
    pub(super) fn host_function(
        &self,
        expr: &Physical,
        body: Physical,
        types: Vec<Option<DataType>>,
    ) -> Result<HostFunction> {
        let name = expr
            .downcast_ref::<ScalarFunctionExpr>()
            .map_or_else(|| expr.to_string(), |call| call.name().to_owned());
        Ok(HostFunction::new(&name, &self.type_of(expr)?, move |arguments| {
            let (rows, mut arguments) =
                (arguments.first().map_or(1, |first| first.len()), arguments.iter());
            let mut columns = Vec::<ArrayRef>::new();
            for data_type in &types {
                columns.push(
                    match data_type
                        .as_ref()
                        .and_then(|data_type| Some((arguments.next()?, data_type)))
                    {
                        Some((values, to)) => cast_with_options(
                            values,
                            to,
                            &CastOptions { safe: false, ..Default::default() },
                        )?,
                        None => Arc::new(NullArray::new(rows)),
                    },
                );
            }
            let fields =
                columns.iter().map(|values| Field::new("", values.data_type().clone(), true));
            let (schema, size) = (
                Schema::new(Vec::from_iter(fields)),
                RecordBatchOptions::new().with_row_count(Some(rows)),
            );
            let batch = RecordBatch::try_new_with_options(Arc::new(schema), columns, &size)?;
            let results = match arguments.next() {
                Some(is_reached) => body.evaluate_selection(&batch, is_reached.as_boolean()),
                None => body.evaluate(&batch),
            };
            results.and_then(|results| results.into_array(rows)).map_err(external)
        }))
    }
}

fn varying<'a>(operands: &Operands<'a>) -> Vec<(&'a Physical, &'a Expr)> {
    operands.iter().copied().filter(|(operand, _)| constant(operand).is_none()).collect()
}
