//! Brings files with different columns together, by name.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use datafusion::arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use datafusion::common::exec_datafusion_err;

use crate::Result;
use crate::file::File;
use crate::spellings::Spellings;
use crate::widening::{widen, wider, with_wide_keys};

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

/// The columns of some files as one table.
#[derive(Debug)]
pub struct Union {
    pub schema: SchemaRef,
    pub spellings: Spellings,
}

impl Union {
    /// A file's columns under the table's names.
    pub fn respell(&self, stored: &Schema) -> SchemaRef {
        let field = |field: &FieldRef| {
            field.as_ref().clone().with_name(self.spellings.of_table(field.name()))
        };
        Arc::new(Schema::new(stored.fields().iter().map(field).collect::<Vec<_>>()))
    }

    /// A file's rows under the table's names.
    pub fn respell_rows(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let count = RecordBatchOptions::new().with_row_count(Some(rows.num_rows()));
        Ok(RecordBatch::try_new_with_options(
            self.respell(rows.schema_ref()),
            rows.columns().to_vec(),
            &count,
        )?)
    }
}

/// Every column of any of the files, in order of first appearance.
pub fn union(files: &[File], schemas: &[SchemaRef]) -> Result<Union> {
    if schemas.iter().all(|schema| *schema == schemas[0]) {
        let fields = schemas[0].fields().iter().map(|field| with_wide_keys(Field::clone(field)));
        let schema = Schema::new_with_metadata(Vec::from_iter(fields), schemas[0].metadata.clone());
        return Ok(Union { schema: Arc::new(schema), spellings: Spellings::default() });
    }
    let spellings = Spellings::of(
        schemas.iter().map(|schema| schema.fields().iter().map(|field| field.name())),
    );
    // Each with the first file that has it, and the number that do.
    let mut columns: Vec<(Field, &File, usize)> = Vec::new();
    let mut positions = HashMap::new();
    for (file, schema) in files.iter().zip(schemas) {
        for field in schema.fields() {
            let position =
                *positions.entry(spellings.of_table(field.name())).or_insert(columns.len());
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
        with_wide_keys(field).with_nullable(is_nullable)
    };
    Ok(Union {
        schema: Arc::new(Schema::new(columns.into_iter().map(field).collect::<Vec<_>>())),
        spellings,
    })
}

/// `batch` with just the columns of `schema`. One that it lacks is NULL.
pub fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = schema.fields().iter().map(|field| match batch.column_by_name(field.name()) {
        Some(column) if column.data_type() == field.data_type() => Ok(column.clone()),
        Some(column) => widen(column, field.data_type())
            .map_err(|error| exec_datafusion_err!("column {}: {}", field.name(), error.message())),
        None => Ok(new_null_array(field.data_type(), batch.num_rows())),
    });
    let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_>>()?, &rows)?)
}
