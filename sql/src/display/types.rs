//! The names of types.

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::utils::quote_identifier;
use itertools::Itertools;

/// The type's name in SQL, or Arrow's where SQL has none.
pub fn sql_type(data_type: &DataType) -> String {
    use DataType::*;
    match data_type {
        Boolean => "BOOLEAN",
        Int8 => "TINYINT",
        Int16 => "SMALLINT",
        Int32 => "INT",
        Int64 => "BIGINT",
        UInt8 => "TINYINT UNSIGNED",
        UInt16 => "SMALLINT UNSIGNED",
        UInt32 => "INT UNSIGNED",
        UInt64 => "BIGINT UNSIGNED",
        Float32 => "FLOAT",
        Float64 => "DOUBLE",
        Utf8 | LargeUtf8 | Utf8View => "VARCHAR",
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => "BYTEA",
        Date32 | Date64 => "DATE",
        Time32(_) | Time64(_) => "TIME",
        Timestamp(_, None) => "TIMESTAMP",
        Timestamp(_, Some(_)) => "TIMESTAMPTZ",
        Interval(_) | Duration(_) => "INTERVAL",
        Decimal32(digits, scale)
        | Decimal64(digits, scale)
        | Decimal128(digits, scale)
        | Decimal256(digits, scale) => {
            return format!("DECIMAL({digits}, {scale})");
        }
        Dictionary(_, values) => return sql_type(values),
        List(item) | LargeList(item) => return sql_type(item.data_type()) + "[]",
        FixedSizeList(item, len) => return format!("{}[{len}]", sql_type(item.data_type())),
        Struct(fields) => {
            let field = |field: &FieldRef| {
                format!("{} {}", quote_identifier(field.name()), sql_type(field.data_type()))
            };
            return format!("STRUCT({})", fields.iter().map(field).join(", "));
        }
        Map(entries, _) if let Struct(parts) = entries.data_type() => {
            return format!(
                "MAP({})",
                parts.iter().map(|part| sql_type(part.data_type())).join(", ")
            );
        }
        _ => return data_type.to_string(),
    }
    .to_owned()
}
