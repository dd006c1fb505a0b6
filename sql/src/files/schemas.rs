//! Brings files with different columns together, by name.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use datafusion::arrow::compute::CastOptions;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::nested_struct::cast_column;
use datafusion::logical_expr::binary::type_union_resolution;

use super::File;
use crate::Result;

/// Gives each name that an earlier one has a number: a second `id` becomes `id_1`.
pub fn distinct_names(names: &[String]) -> Vec<String> {
    let (mut taken, mut seen) = (HashSet::<_>::from_iter(names.iter().cloned()), HashSet::new());
    let mut suffixes = HashMap::new();
    let distinct = |name| {
        if seen.insert(name) {
            return String::clone(name);
        }
        let suffixes = suffixes.entry(name).or_insert(1_usize..);
        let mut others = suffixes.map(|suffix| format!("{name}_{suffix}"));
        others.find(|other| taken.insert(other.clone())).unwrap_or_default()
    };
    names.iter().map(distinct).collect()
}

/// A type that holds the values of both, if they are of one family.
pub fn wider(a: &DataType, b: &DataType) -> Option<DataType> {
    let both = |is: fn(&DataType) -> bool| is(a) && is(b);
    if a == b || b.is_null() {
        Some(a.clone())
    } else if a.is_null() {
        Some(b.clone())
    } else if both(DataType::is_numeric) || both(DataType::is_string) || both(DataType::is_temporal)
    {
        type_union_resolution(&[a.clone(), b.clone()])
    } else {
        let mut merged = Field::new("", a.clone(), true);
        merged.try_merge(&Field::new("", b.clone(), true)).ok()?;
        Some(merged.data_type().clone())
    }
}

/// Every column of any of the files, in order of first appearance.
pub fn union(files: &[File], schemas: &[SchemaRef]) -> Result<SchemaRef> {
    if schemas.iter().all(|schema| *schema == schemas[0]) {
        return Ok(schemas[0].clone());
    }
    // Each with the first file that has it, and the number that do.
    let mut columns: Vec<(Field, &File, usize)> = Vec::new();
    let mut positions = HashMap::new();
    for (file, schema) in files.iter().zip(schemas) {
        for field in schema.fields() {
            let position = *positions.entry(field.name()).or_insert(columns.len());
            if position == columns.len() {
                columns.push((Field::clone(field), file, 0));
            }
            let (known, first, count) = &mut columns[position];
            let data_type = wider(known.data_type(), field.data_type()).ok_or_else(|| {
                file.fault(format_args!(
                    "column {} is {}, but in {} it is {}",
                    field.name(),
                    field.data_type(),
                    first.name,
                    known.data_type()
                ))
            })?;
            known.set_data_type(data_type);
            known.set_nullable(known.is_nullable() || field.is_nullable());
            *count += 1;
        }
    }
    let field = |(field, _, count): (Field, _, usize)| {
        let is_nullable = field.is_nullable() || count < files.len();
        field.with_nullable(is_nullable)
    };
    Ok(Arc::new(Schema::new(columns.into_iter().map(field).collect::<Vec<_>>())))
}

/// `batch` with just the columns of `schema`. One that it lacks is NULL.
pub fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let strict = CastOptions { safe: false, ..Default::default() };
    let columns = schema.fields().iter().map(|field| match batch.column_by_name(field.name()) {
        Some(column) if column.data_type() == field.data_type() => Ok(column.clone()),
        Some(column) => cast_column(column, field.data_type(), &strict),
        None => Ok(new_null_array(field.data_type(), batch.num_rows())),
    });
    let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_>>()?, &rows)?)
}
