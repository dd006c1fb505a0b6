//! Makes a copy's columns fit to be written.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::logical_expr::Expr;
use datafusion::prelude::DataFrame;

use crate::Result;
use crate::schemas::distinct_names;

/// The rows with a name of its own for each column, as a file needs: a second `id` becomes `id_1`.
pub fn with_distinct_names(rows: DataFrame) -> Result<DataFrame> {
    let names = Vec::from_iter(rows.schema().fields().iter().map(|field| field.name().clone()));
    let distinct = distinct_names(&names);
    if distinct == names {
        return Ok(rows);
    }
    let columns = rows.schema().columns().into_iter().zip(distinct);
    rows.select(columns.map(|(column, name)| match column.name == name {
        true => Expr::from(column),
        false => Expr::from(column).alias(name),
    }))
}

/// `field` with `change` applied to its type, and to each type inside that, innermost first.
pub fn map_types(
    field: &FieldRef,
    change: &impl Fn(DataType) -> Result<DataType>,
) -> Result<FieldRef> {
    use DataType::*;
    let inner = |field: &FieldRef| map_types(field, change);
    let data_type = match field.data_type() {
        List(item) => List(inner(item)?),
        LargeList(item) => LargeList(inner(item)?),
        FixedSizeList(item, size) => FixedSizeList(inner(item)?, *size),
        Map(entry, is_sorted) => Map(inner(entry)?, *is_sorted),
        Struct(fields) => Struct(fields.iter().map(inner).collect::<Result<_>>()?),
        RunEndEncoded(_, values) => inner(values)?.data_type().clone(),
        other => other.clone(),
    };
    Ok(Arc::new(field.as_ref().clone().with_data_type(change(data_type)?)))
}
