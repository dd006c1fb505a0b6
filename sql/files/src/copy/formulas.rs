//! Keeps a spreadsheet from taking text for formulas.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr, Operator, binary_expr, cast, lit, when};
use datafusion::prelude::DataFrame;

use crate::Result;

const SIGNS: &str = "=+@-";

/// The rows with an apostrophe before each text and column name that a spreadsheet would read as
/// a formula: one that starts with `=`, `+`, `-` or `@`, after any spaces, or with a tab or a
/// carriage return. Numbers stay as they are.
pub fn guard_formulas(rows: DataFrame) -> Result<DataFrame> {
    let pattern = format!("^([\t\r]|[ \n]*[{SIGNS}])");
    let mut guarded = Vec::new();
    for (table, field) in rows.schema().iter() {
        let mut value = Expr::from((table, field));
        if is_text(field.data_type()) {
            let text = cast(value, DataType::Utf8View);
            let is_formula = binary_expr(text.clone(), Operator::RegexMatch, lit(&pattern));
            let quoted = binary_expr(lit("'"), Operator::StringConcat, text.clone());
            value = when(is_formula, quoted).otherwise(text)?;
        }
        let name = field.name();
        let is_formula = name.starts_with(['\t', '\r'])
            || name.trim_start_matches([' ', '\n']).starts_with(|first| SIGNS.contains(first));
        let name = if is_formula { format!("'{name}") } else { name.clone() };
        guarded.push(value.alias_qualified(table.cloned(), name));
    }
    rows.select(guarded)
}

fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_text(values),
        DataType::RunEndEncoded(_, values) => is_text(values.data_type()),
        _ => data_type.is_string(),
    }
}
