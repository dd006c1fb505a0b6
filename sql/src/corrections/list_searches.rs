//! A search of a list is NULL just where the list or what is sought is.
//!
//! DataFusion forgets a NULL list if a batch seeks only empty ones. It also turns `array_has` of a list that
//! is written out into `IN`, which is NULL where an element is, and false for NULL among no elements.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{AsArray, BooleanArray};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::common::ScalarValue;
use datafusion::functions_nested::array_has::{
    array_has_all_udf, array_has_any_udf, array_has_udf,
};
use datafusion::logical_expr::{ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, lit};
use lanesql_engine::own::{Nulls, OwnScalar};

use super::expressions::{Function, Scope, stock_call};
use crate::Result;

/// Each takes the arguments of DataFusion's function, and then any Boolean.
pub static HAS: Function = LazyLock::new(|| {
    OwnScalar::udf("array_has", 2, Nulls::Strict, |call| search(&array_has_udf(), call))
});
pub static HAS_ALL: Function = LazyLock::new(|| {
    OwnScalar::udf("array_has_all", 2, Nulls::Strict, |call| search(&array_has_all_udf(), call))
});
pub static HAS_ANY: Function = LazyLock::new(|| {
    OwnScalar::udf("array_has_any", 2, Nulls::Strict, |call| search(&array_has_any_udf(), call))
});

fn search(stock: &ScalarUDF, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    call.args.truncate(2);
    call.arg_fields.truncate(2);
    let (rows, mut nulls) = (call.number_rows, None);
    for argument in &call.args {
        let own = match argument {
            ColumnarValue::Array(values) => values.logical_nulls(),
            ColumnarValue::Scalar(value) => value.is_null().then(|| NullBuffer::new_null(rows)),
        };
        nulls = NullBuffer::union(nulls.as_ref(), own.as_ref());
    }
    let found = stock.invoke_with_args(call)?.into_array(rows)?;
    Ok(ColumnarValue::Array(Arc::new(BooleanArray::new(
        found.as_boolean().values().clone(),
        nulls,
    ))))
}

pub fn strict(expr: &Expr, _: &Scope) -> Result<Option<Expr>> {
    let Some((name, [list, sought])) = stock_call(expr) else { return Ok(None) };
    let function = match name {
        "array_has" if !is_plain(list) => &HAS,
        "array_has_all" => &HAS_ALL,
        "array_has_any" => &HAS_ANY,
        _ => return Ok(None),
    };
    Ok(Some(function.call(vec![list.clone(), sought.clone(), lit(true)])))
}

/// Whether it is one or more constants, none of them NULL. `IN` is then the same, and can skip row groups.
pub fn is_plain(list: &Expr) -> bool {
    let is_value = |item: &Expr| uncast(item).as_literal().is_some_and(|value| !value.is_null());
    match (uncast(list).as_literal(), stock_call(uncast(list))) {
        (Some(ScalarValue::List(only)), _) => {
            only.iter().flatten().any(|items| !items.is_empty() && items.logical_null_count() == 0)
        }
        (_, Some(("make_array", items @ [_, ..]))) => items.iter().all(is_value),
        _ => false,
    }
}

fn uncast(expr: &Expr) -> &Expr {
    if let Expr::Cast(cast) = expr { uncast(&cast.expr) } else { expr }
}
