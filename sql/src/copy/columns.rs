//! Makes a copy's columns fit to be written.

use std::path::Path;
use std::{fs, io};

use datafusion::arrow::datatypes::DataType;
use datafusion::common::plan_err;
use datafusion::logical_expr::{Expr, cast, lit, when};
use datafusion::prelude::DataFrame;

use crate::Result;
use crate::files::{HIVE_NULL, distinct_names};

/// Stands for [`HIVE_NULL`] until the folders are written, since DataFusion refuses that.
const NULL_MARK: &str = "__LANESQL_NULL_PARTITION__";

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

/// The rows with `keys` as folders' names. DataFusion would write a NULL as 0, false or nothing.
pub fn with_folder_names(rows: DataFrame, keys: &[String]) -> Result<DataFrame> {
    if rows.schema().fields().iter().all(|field| keys.contains(field.name())) {
        return plan_err!("every column is partitioned by, which leaves none for the files");
    }
    let mut columns = Vec::new();
    for (table, field) in rows.schema().iter() {
        let mut value = Expr::from((table, field));
        if keys.contains(field.name()) {
            let text = cast(value.clone(), DataType::Utf8);
            value = when(value.is_null(), lit(NULL_MARK)).otherwise(text)?.alias(field.name());
        }
        columns.push(value);
    }
    rows.select(columns)
}

/// Gives the folders of NULL keys under `folder` the name that other programs know.
pub fn name_null_folders(folder: &Path) -> io::Result<()> {
    if !folder.is_dir() {
        return Ok(());
    }
    for entry in folder.read_dir()?.collect::<io::Result<Vec<_>>>()? {
        name_null_folders(&entry.path())?;
        if let Some(key) = entry.file_name().to_string_lossy().strip_suffix(NULL_MARK) {
            fs::rename(entry.path(), folder.join(format!("{key}{HIVE_NULL}")))?;
        }
    }
    Ok(())
}
