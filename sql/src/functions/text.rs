//! `if`, and other names for functions of strings.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{ScalarValue, plan_datafusion_err};
use datafusion::functions::expr_fn::{
    ends_with, levenshtein, lower, octet_length, starts_with, upper,
};
use datafusion::functions_nested::expr_fn::make_array;
use datafusion::functions_nested::string::string_to_array_udf;
use datafusion::logical_expr::type_coercion::other::get_coerce_type_for_case_expression;
use datafusion::logical_expr::{Expr, cast, lit, when};

use super::macros::{Call, Macro};
use crate::Result;

pub static MACROS: &[Macro] = &[
    Macro::new("if", 3..=3, choose),
    Macro::new("strlen", 1..=1, |call| Ok(octet_length(call.text(0)?))),
    Macro::new("lcase", 1..=1, |call| Ok(lower(call.text(0)?))),
    Macro::new("ucase", 1..=1, |call| Ok(upper(call.text(0)?))),
    Macro::new("prefix", 2..=2, |call| Ok(starts_with(call.text(0)?, call.text(1)?))),
    Macro::new("suffix", 2..=2, |call| Ok(ends_with(call.text(0)?, call.text(1)?))),
    Macro::new("editdist3", 2..=2, |call| Ok(levenshtein(call.text(0)?, call.text(1)?))),
    Macro::new("string_split str_split split", 2..=2, split),
];

fn choose(call: &Call) -> Result<Expr> {
    let (first, second) = (&call.types[1], &call.types[2]);
    let common = get_coerce_type_for_case_expression(&call.types[1..], None)
        .ok_or_else(|| plan_datafusion_err!("if cannot choose between {first} and {second}"))?;
    let branch = |position| cast(call.arg(position), common.clone());
    when(cast(call.arg(0), DataType::Boolean), branch(1)).otherwise(branch(2))
}

/// DataFusion's splits into characters at NULL rather than at '', and finds no part in an empty text.
fn split(call: &Call) -> Result<Expr> {
    let text = call.text(0)?;
    let separator = match call.literal_text(1) {
        Some("") => lit(ScalarValue::Utf8(None)),
        _ => call.text(1)?,
    };
    let parts = string_to_array_udf().call(vec![text.clone(), separator]);
    when(text.clone().eq(lit("")), make_array(vec![text])).otherwise(parts)
}
