//! Fitting the columns of a file, a batch or a query to a Rust type.

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::{plan_datafusion_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr as Logical, LogicalPlan, LogicalPlanBuilder, cast};
use datafusion::prelude::SessionContext;

use super::Data;
use super::rows::{Key, Rows, planning};
use crate::symbolic::fields_of;

/// Each of `T`'s fields, with its column's position in `schema`. A struct finds its columns by
/// name. Any other type does too if it can, and otherwise takes them all, in order.
pub fn positions<T: Data>(schema: &Schema) -> Result<Vec<(Field, usize)>> {
    let fields = fields_of::<T>();
    let by_name: Result<Vec<_>, _> = fields
        .iter()
        .map(|field| schema.index_of(field.name()).map_err(|_| field.name()))
        .collect();
    let is_unnamed = |field: &Field| {
        field.name().starts_with('_') || fields.len() == 1 && field.name() == "value"
    };
    let names =
        || Vec::from_iter(schema.fields().iter().map(|field| field.name().as_str())).join(", ");
    let (wanted, given) = (std::any::type_name::<T>(), schema.fields().len());
    let positions = match by_name {
        Ok(positions) => positions,
        Err(missing) if !fields.iter().all(is_unnamed) => {
            return plan_err!("{wanted} needs a column {missing}, but there are only: {}", names());
        }
        Err(_) if fields.len() == given => (0..given).collect(),
        Err(_) => {
            return plan_err!(
                "{wanted} takes {} columns, but there are {given}: {}",
                fields.len(),
                names()
            );
        }
    };
    Ok(fields.into_iter().zip(positions).collect())
}

/// The rows of `plan` as `T`s. A NULL that `T` cannot hold fails the job, and is looked for unless
/// the column's position is one that `has_no_nulls`.
pub fn bind<T: Data>(
    context: &SessionContext,
    plan: LogicalPlan,
    has_no_nulls: impl Fn(usize) -> bool,
) -> Result<Rows> {
    let schema = plan.schema().clone();
    let (plan, order) = with_sort_keys(plan)?;
    let (mut outputs, mut checks) = (Vec::new(), Vec::new());
    for (wanted, position) in positions::<T>(schema.as_arrow())? {
        let (given, column) =
            (schema.field(position), Logical::from(schema.qualified_field(position)));
        if !converts(given.data_type(), wanted.data_type()) {
            return Err(plan_datafusion_err!(
                "column {} is {}, which cannot be read as {}",
                given.name(),
                given.data_type(),
                wanted.data_type()
            ));
        }
        outputs.push(match given.data_type() == wanted.data_type() {
            true => column,
            false => cast(column, wanted.data_type().clone()),
        });
        let is_checked = given.is_nullable() && !wanted.is_nullable() && !has_no_nulls(position);
        checks.push(
            is_checked.then(|| format!("column {} has a NULL: read it as an Option", given.name())),
        );
    }
    outputs.extend(
        plan.schema().columns().split_off(schema.fields().len()).into_iter().map(Logical::from),
    );
    let (rows, mut columns) = Rows::start(context, plan).project(outputs)?;
    let keys = columns.split_off(checks.len()).into_iter().zip(order);
    let order = keys.map(|(value, options)| Key { value, options }).collect();
    let rows = Rows { order, has_ties: true, ..rows };
    let checked = columns.iter().zip(checks).map(|(column, check)| match check {
        Some(message) => column.required(&message).map_err(planning),
        None => Ok(column.clone()),
    });
    rows.select(&checked.collect::<Result<Vec<_>>>()?)
}

/// A query with a column more for each key of its `ORDER BY`, and how those are sorted.
fn with_sort_keys(plan: LogicalPlan) -> Result<(LogicalPlan, Vec<SortOptions>)> {
    let input = match &plan {
        LogicalPlan::Sort(sort) => {
            let keys = (0..)
                .zip(&sort.expr)
                .map(|(position, key)| key.expr.clone().alias(format!("sort key {position}")));
            let outputs: Vec<_> =
                plan.schema().columns().into_iter().map(Logical::from).chain(keys).collect();
            let order =
                sort.expr.iter().map(|key| SortOptions::new(!key.asc, key.nulls_first)).collect();
            return Ok((LogicalPlanBuilder::from(plan).project(outputs)?.build()?, order));
        }
        LogicalPlan::Projection(projection) => &projection.input,
        LogicalPlan::Limit(limit) => &limit.input,
        _ => return Ok((plan, Vec::new())),
    };
    let (longer, order) = with_sort_keys(LogicalPlan::clone(input))?;
    let keys = longer.schema().columns().split_off(input.schema().fields().len());
    let plan = match &plan {
        _ if order.is_empty() => plan,
        LogicalPlan::Projection(projection) => {
            let outputs =
                projection.expr.iter().cloned().chain(keys.into_iter().map(Logical::from));
            LogicalPlanBuilder::from(longer).project(outputs)?.build()?
        }
        _ => plan.with_new_exprs(plan.expressions(), vec![longer])?,
    };
    Ok((plan, order))
}

/// Whether a cast keeps a value's meaning, or else fails.
fn converts(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (DataType::Null, _) => true,
        (DataType::Dictionary(_, values), _) => converts(values, to),
        (DataType::Decimal128(_, 0), _) if to.is_integer() => true,
        (DataType::Date64, DataType::Date32)
        | (DataType::Timestamp(..), DataType::Timestamp(..)) => true,
        _ if to.is_floating() => from.is_numeric(),
        _ => {
            from == to || from.is_integer() && to.is_integer() || from.is_string() && to.is_string()
        }
    }
}
