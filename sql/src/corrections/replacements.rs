//! DataFusion hands the replacement of `regexp_replace` to the `regex` crate, which takes `$1` and `$x` for groups.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{AsArray, StringViewArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::functions::regex::regexp_replace;
use datafusion::logical_expr::{ColumnarValue, Expr, ScalarFunctionArgs};
use lanesql_engine::own::replacement::Reading;
use lanesql_engine::own::{Nulls, OwnScalar};

use super::expressions::{Function, Scope, stock_call};
use crate::Result;

/// Takes the arguments of `regexp_replace`.
pub static REPLACE: Function =
    LazyLock::new(|| OwnScalar::udf("regexp_replace_text", 0, Nulls::AtLeastStrict, replace));

pub fn as_text(expr: &Expr, _: &Scope) -> Result<Option<Expr>> {
    let Some(("regexp_replace", arguments @ [_, _, replacement, ..])) = stock_call(expr) else {
        return Ok(None);
    };
    let written = match replacement {
        Expr::Cast(cast) => &cast.expr,
        plain => plain,
    };
    let is_right = |text: &str| Reading::Sql.template(text) == Reading::Stock.template(text);
    let text = written.as_literal().and_then(|text| text.try_as_str().flatten());
    Ok((!text.is_some_and(is_right)).then(|| REPLACE.call(arguments.to_vec())))
}

fn replace(mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    let (given, result) = (call.args[2].data_type(), call.return_type().clone());
    let template = |text: &str| Reading::Sql.template(text);
    let templates = match call.args[2].cast_to(&DataType::Utf8View, None)? {
        ColumnarValue::Scalar(text) => {
            ColumnarValue::Scalar(ScalarValue::Utf8View(text.try_as_str().flatten().map(template)))
        }
        ColumnarValue::Array(texts) => {
            let templates = texts.as_string_view().iter().map(|text| text.map(template));
            ColumnarValue::Array(Arc::new(StringViewArray::from_iter(templates)))
        }
    };
    call.args[2] = templates.cast_to(&given, None)?;
    regexp_replace().inner().invoke_with_args(call)?.cast_to(&result, None)
}
