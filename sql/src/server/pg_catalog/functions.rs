//! The functions that clients call in their catalog queries, and that `datafusion-postgres` lacks.

use std::sync::Arc;

use datafusion::arrow::array::{StringArray, new_null_array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::common::cast::as_string_array;
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Signature, SimpleScalarUDF, Volatility};

use crate::Result;
use crate::server::variables::{SERVER_VERSION, Variables};

/// Functions about what lanesql does not have, such as comments and extensions, with their numbers of arguments.
const ALWAYS_NULL: [(&str, usize, DataType); 13] = [
    ("col_description", 2, DataType::Utf8),
    ("obj_description", 2, DataType::Utf8),
    ("pg_collation_is_visible", 1, DataType::Boolean),
    ("pg_function_is_visible", 1, DataType::Boolean),
    ("pg_get_function_arguments", 1, DataType::Utf8),
    ("pg_get_function_result", 1, DataType::Utf8),
    ("pg_get_serial_sequence", 2, DataType::Utf8),
    ("pg_get_viewdef", 2, DataType::Utf8),
    ("pg_size_pretty", 1, DataType::Utf8),
    ("pg_table_size", 1, DataType::Int64),
    ("pg_type_is_visible", 1, DataType::Boolean),
    ("shobj_description", 2, DataType::Utf8),
    ("to_regtype", 1, DataType::Int32),
];

pub fn all(variables: Arc<Variables>) -> Vec<ScalarUDF> {
    let version =
        function("version", Signature::nullary(Volatility::Stable), DataType::Utf8, |_| {
            Ok(ScalarValue::from(format!("PostgreSQL {SERVER_VERSION}")).into())
        });
    // Pools call it when they take a connection back.
    let unlock = function(
        "pg_advisory_unlock_all",
        Signature::nullary(Volatility::Stable),
        DataType::Utf8,
        |_| Ok(ScalarValue::from("").into()),
    );
    let any = |count| Signature::any(count, Volatility::Stable);
    let setting = function("current_setting", any(1), DataType::Utf8, move |arguments| {
        let names = cast(&arguments[0].to_array(1)?, &DataType::Utf8)?;
        let values =
            as_string_array(&names)?.iter().map(|name| variables.get(&name?.to_lowercase()));
        Ok(ColumnarValue::Array(Arc::new(StringArray::from_iter(values))))
    });
    let always_null = ALWAYS_NULL.map(|(name, count, result)| {
        function(name, any(count), result.clone(), move |arguments| {
            let rows = ColumnarValue::values_to_arrays(arguments)?[0].len();
            Ok(ColumnarValue::Array(new_null_array(&result, rows)))
        })
    });
    [version, unlock, setting].into_iter().chain(always_null).collect()
}

fn function(
    name: &str,
    signature: Signature,
    result: DataType,
    body: impl Fn(&[ColumnarValue]) -> Result<ColumnarValue> + Send + Sync + 'static,
) -> ScalarUDF {
    SimpleScalarUDF::new_with_signature(name, signature, result, Arc::new(body)).into()
}
