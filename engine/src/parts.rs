//! An input's columns as the device takes them.
//!
//! A column of a type that has no device encoding stays on the host, and a number for each of its
//! rows, a *handle*, goes in its place. The fields of a struct follow all the columns.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::compute::{is_null, nullif};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::arrow::error::ArrowError;
use lanesql_gpu_ops::{Expr, Result, is_supported};

/// A column, or a field of a struct however deep.
#[derive(Debug, Clone)]
pub struct Part {
    /// The column's position, and then each field's.
    path: Vec<usize>,
    name: String,
    data_type: DataType,
}

impl Part {
    pub fn is_handle(&self) -> bool {
        !is_supported(&self.data_type)
    }

    /// What goes to the device.
    pub fn field(&self) -> Field {
        Field::new(
            &self.name,
            if self.is_handle() { DataType::Int64 } else { self.data_type.clone() },
            true,
        )
    }

    /// Its values. A field is NULL where its struct is.
    pub fn values(&self, batch: &RecordBatch) -> Result<ArrayRef, ArrowError> {
        self.path[1..].iter().try_fold(batch.column(self.path[0]).clone(), |whole, &position| {
            let field = whole.as_struct().column(position);
            if whole.null_count() == 0 {
                Ok(field.clone())
            } else {
                nullif(field, &is_null(&whole)?)
            }
        })
    }
}

/// Whether any of its columns stays on the host.
pub fn has_handles(schema: &Schema) -> bool {
    schema.fields().iter().any(|field| !is_supported(field.data_type()))
}

pub fn of(schema: &Schema) -> Vec<Part> {
    let part = |whole: Option<&Part>, position, field: &Field| Part {
        path: [whole.map_or(&[][..], |whole| &whole.path), &[position]].concat(),
        name: whole.map_or_else(
            || field.name().clone(),
            |whole| format!("{}.{}", whole.name, field.name()),
        ),
        data_type: field.data_type().clone(),
    };
    let columns = schema.fields().iter().enumerate();
    let (mut parts, mut done) =
        (Vec::from_iter(columns.map(|(position, field)| part(None, position, field))), 0);
    while done < parts.len() {
        if let DataType::Struct(fields) = &parts[done].data_type {
            let own = fields
                .iter()
                .enumerate()
                .map(|(position, field)| part(Some(&parts[done]), position, field));
            parts.extend(Vec::from_iter(own));
        }
        done += 1;
    }
    parts
}

/// A new column for each part, and the schema's columns in terms of those.
pub fn columns(schema: &Schema) -> Result<(Vec<Expr>, Vec<Expr>)> {
    let parts = of(schema);
    let columns = parts.iter().map(|part| Expr::new_column(&part.name, part.field().data_type()));
    let columns: Vec<_> = columns.collect::<Result<_>>()?;
    let mut values = columns.clone();
    for (position, whole) in parts.iter().enumerate().rev().filter(|(_, part)| part.is_handle()) {
        let is_own =
            |part: &Part| part.path.split_last().is_some_and(|(_, above)| above == whole.path);
        let fields = parts
            .iter()
            .zip(&values)
            .filter(|(part, _)| is_own(part))
            .map(|(_, value)| value.clone());
        values[position] =
            Expr::opaque(&whole.data_type, &columns[position], &Vec::from_iter(fields))?;
    }
    values.truncate(schema.fields().len());
    Ok((columns, values))
}
