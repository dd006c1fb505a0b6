//! Functions of lists, and those that take either a list or a string.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{AsArray, Decimal128Array};
use datafusion::arrow::compute::sum_checked;
use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Decimal128Type};
use datafusion::common::{ScalarValue, plan_err};
use datafusion::functions::core::get_field;
use datafusion::functions::expr_fn::{character_length, contains};
use datafusion::functions_nested::expr_fn::{
    array_avg, array_compact, array_distinct, array_element, array_has, array_length, array_max,
    array_min, array_sort, array_sum, cosine_distance, inner_product, make_array,
};
use datafusion::logical_expr::{ColumnarValue, Expr, ScalarFunctionArgs, cast, lit};
use lanesql_engine::own::{Nulls, OwnScalar};

use super::macros::{Call, Macro};
use crate::Result;
use crate::corrections::expressions::Function;
use crate::corrections::list_searches::is_plain;

pub static MACROS: &[Macro] = &[
    // DataFusion's `length` and `contains` would look at a list's text.
    Macro::new("len length char_length character_length", 1..=1, |call| match element_type(call) {
        Some(_) => Ok(length(call.arg(0))),
        None => Ok(character_length(call.arg(0))),
    }),
    Macro::new("contains", 2..=2, |call| match element_type(call) {
        Some(_) => Ok(array_has(call.arg(0), call.arg(1))),
        None => Ok(contains(call.arg(0), call.arg(1))),
    }),
    Macro::new("list_value list_pack array_value", 1..=usize::MAX, |call| {
        Ok(make_array(call.args.clone()))
    }),
    Macro::new("struct_extract", 2..=2, |call| Ok(get_field().call(call.args.clone()))),
    Macro::new("list_sum array_sum", 1..=1, |call| aggregate(call, "sum")),
    Macro::new("list_count list_first list_last list_min", 1..=1, |call| {
        aggregate(call, call.name.trim_start_matches("list_"))
    }),
    Macro::new("list_aggregate list_aggr array_aggregate array_aggr", 2..=2, |call| {
        aggregate(call, &call.constant_text(1, "the name of an aggregate")?.to_lowercase())
    }),
    Macro::new("list_unique array_unique", 1..=1, |call| {
        Ok(length(array_distinct(array_compact(list(call)?))))
    }),
    Macro::new("list_reverse_sort array_reverse_sort", 1..=1, |call| {
        Ok(array_sort(list(call)?, lit("DESC"), lit("NULLS LAST")))
    }),
    Macro::new("list_cosine_distance array_cosine_distance", 2..=2, |call| {
        Ok(cosine_distance(list(call)?, call.arg(1)))
    }),
    Macro::new("list_cosine_similarity array_cosine_similarity", 2..=2, |call| {
        Ok(lit(1.0) - cosine_distance(list(call)?, call.arg(1)))
    }),
    Macro::new(
        "list_dot_product list_inner_product array_dot_product array_inner_product",
        2..=2,
        |call| Ok(inner_product(list(call)?, call.arg(1))),
    ),
    Macro::new(
        "list_negative_dot_product list_negative_inner_product \
         array_negative_dot_product array_negative_inner_product",
        2..=2,
        |call| Ok(-inner_product(list(call)?, call.arg(1))),
    ),
];

/// Takes a list, and DataFusion's answer to `x = ANY (list)` or another such comparison. That answer overlooks
/// NULL elements, and is NULL for a NULL `x` even if there are no elements.
pub static ANY_ELEMENT: Macro = Macro::new("any_element", 2..=2, |call| {
    let (list, answer) = (call.arg(0), call.arg(1));
    if element_type(call).is_none() || is_plain(&list) {
        return Ok(answer);
    }
    let has_null = length(array_compact(list.clone())).lt(length(list.clone()));
    let of_nulls = has_null.and(lit(ScalarValue::Boolean(None)));
    Ok(answer.or(of_nulls).and(length(list).gt(lit(0_i64))))
});

/// None unless the first argument is a list.
fn element_type(call: &Call) -> Option<&DataType> {
    element_of(&call.types[0])
}

pub fn element_of(list: &DataType) -> Option<&DataType> {
    use DataType::*;
    match list {
        List(element) | LargeList(element) | FixedSizeList(element, _) => Some(element.data_type()),
        _ => None,
    }
}

/// The first argument, which must be a list.
fn list(call: &Call) -> Result<Expr> {
    match element_type(call) {
        Some(_) => Ok(call.arg(0)),
        None if call.types[0].is_null() => {
            Ok(cast(call.arg(0), DataType::new_list(DataType::Int64, true)))
        }
        None => Err(call.wrong_type(0, "a list")),
    }
}

fn length(list: Expr) -> Expr {
    cast(array_length(list), DataType::Int64)
}

fn aggregate(call: &Call, name: &str) -> Result<Expr> {
    let list = list(call)?;
    Ok(match name {
        "sum" => sum(list, element_type(call).unwrap_or(&DataType::Int64)),
        "avg" | "mean" => array_avg(list),
        "min" => array_min(list),
        "max" => array_max(list),
        "count" => length(array_compact(list)),
        "first" => array_element(list, lit(1_i64)),
        "last" => array_element(list, lit(-1_i64)),
        _ => {
            return plan_err!(
                "{} takes sum, avg, min, max, count, first or last, not {name}",
                call.name
            );
        }
    })
}

/// DataFusion's sum is always a float, which would round integers and decimals.
fn sum(list: Expr, element: &DataType) -> Expr {
    use DataType::*;
    let exact = |list, scale| {
        let zero = ScalarValue::Decimal128(Some(0), DECIMAL128_MAX_PRECISION, scale);
        EXACT_SUM.call(vec![cast(list, DataType::new_list(zero.data_type(), true)), lit(zero)])
    };
    match *element {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) => exact(list, scale),
        Boolean => sum(cast(list, DataType::new_list(Int64, true)), &Int64),
        _ if element.is_integer() => cast(exact(list, 0), Int64),
        _ => array_sum(list),
    }
}

/// Takes a list of decimals, and any value of their type.
pub static EXACT_SUM: Function =
    LazyLock::new(|| OwnScalar::udf("list_sum", 1, Nulls::AtLeastStrict, exact_sum));

fn exact_sum(call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    let lists = call.args[0].to_array(call.number_rows)?;
    let sums = lists.as_list::<i32>().iter().map(|list| {
        list.map_or(Ok(None), |list| sum_checked(list.as_primitive::<Decimal128Type>()))
    });
    let sums = sums.collect::<Result<Decimal128Array, _>>()?;
    sums.validate_decimal_precision(DECIMAL128_MAX_PRECISION)?;
    Ok(ColumnarValue::Array(Arc::new(sums.with_data_type(call.return_type().clone()))))
}
