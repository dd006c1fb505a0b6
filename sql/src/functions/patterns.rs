//! What the functions share that take a text and a pattern: a JSON path, a regular expression or a format.

use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, ListBuilder, StringBuilder};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{ColumnarValue, Expr, ScalarFunctionArgs, lit};

use crate::Result;

/// `apply` of each row's first two arguments, or None where either is NULL. A pattern is compiled only
/// when it differs from the one before.
pub fn map_rows<Pattern, Value>(
    call: &ScalarFunctionArgs,
    compile: impl Fn(&str) -> Result<Pattern>,
    apply: impl Fn(&str, &Pattern) -> Result<Option<Value>>,
) -> Result<Vec<Option<Value>>> {
    let strings = |position: usize| {
        call.args[position].cast_to(&DataType::Utf8View, None)?.into_array(call.number_rows)
    };
    let (texts, patterns) = (strings(0)?, strings(1)?);
    let mut last: Option<(&str, Pattern)> = None;
    let mut values = Vec::with_capacity(call.number_rows);
    for row in texts.as_string_view().iter().zip(patterns.as_string_view()) {
        let (Some(text), Some(source)) = row else {
            values.push(None);
            continue;
        };
        let pattern = match &mut last {
            Some((known, pattern)) if *known == source => pattern,
            other => &mut other.insert((source, compile(source)?)).1,
        };
        values.push(apply(text, pattern)?);
    }
    Ok(values)
}

/// `values` as the result of `call`, in the type that it has promised.
pub fn result(call: &ScalarFunctionArgs, values: impl Array + 'static) -> Result<ColumnarValue> {
    Ok(ColumnarValue::Array(cast(&values, call.return_type())?))
}

/// The result of a function whose type is that of [`no_texts`].
pub fn lists_of_texts(rows: Vec<Option<Vec<Option<String>>>>) -> ColumnarValue {
    let mut lists = ListBuilder::new(StringBuilder::new());
    lists.extend(rows);
    ColumnarValue::Array(Arc::new(lists.finish()))
}

/// An empty list of strings, as the argument that gives a function its type.
pub fn no_texts() -> Expr {
    lit(ScalarValue::List(ScalarValue::new_list_nullable(&[], &DataType::Utf8)))
}
