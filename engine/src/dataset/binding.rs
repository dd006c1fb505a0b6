//! Fitting the columns of a file, a batch or a query to a Rust type.

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr as Logical, LogicalPlan, LogicalPlanBuilder, cast};
use datafusion::prelude::SessionContext;

use super::Data;
use super::nesting::{self, Place};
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
    let wanted = fields_of::<T>();
    let places = match nesting::places(&wanted, &schema) {
        Some(places) => places,
        None => {
            let positions = positions::<T>(schema.as_arrow())?.into_iter();
            positions.map(|(_, position)| Place::column(&schema, position)).collect()
        }
    };
    let mut outputs = places.iter().zip(&wanted).map(converted).collect::<Result<Vec<_>>>()?;
    let keys = plan.schema().columns().split_off(schema.fields().len());
    outputs.extend(keys.into_iter().map(Logical::from));
    let mut fit_position = |fits: Logical| {
        let known = outputs.iter().position(|output| *output == fits);
        known.unwrap_or_else(|| {
            outputs.push(fits);
            outputs.len() - 1
        })
    };
    let fits = Vec::from_iter(places.iter().map(|place| place.fits().map(&mut fit_position)));
    let (rows, columns) = Rows::start(context, plan).project(outputs)?;
    let keys = columns[wanted.len()..].iter().cloned().zip(order);
    let order = keys.map(|(value, options)| Key { value, options }).collect();
    let checked = |position: usize| {
        let (place, mut value) = (&places[position], columns[position].clone());
        let (name, is_nullable) = (place.field.name(), place.field.is_nullable());
        if is_nullable
            && !wanted[position].is_nullable()
            && !place.column.is_some_and(&has_no_nulls)
        {
            value = value.required(&format!("column {name} has a NULL: read it as an Option"))?;
        }
        let Some(fits) = fits[position] else { return Ok(value) };
        let misfit =
            format!("the list of {name} has another length than the array that it is read as");
        value.only_if(&columns[fits].required(&misfit)?)
    };
    let checked = (0..wanted.len()).map(|position| checked(position).map_err(planning));
    Rows { order, has_ties: true, ..rows }.select(&checked.collect::<Result<Vec<_>>>()?)
}

fn converted((place, wanted): (&Place, &Field)) -> Result<Logical> {
    let (name, from, to) = (place.field.name(), place.field.data_type(), wanted.data_type());
    if !converts(from, to) {
        return plan_err!("column {name} is {from}, which cannot be read as {to}");
    }
    Ok(if from == to { place.value.clone() } else { cast(place.value.clone(), to.clone()) })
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
