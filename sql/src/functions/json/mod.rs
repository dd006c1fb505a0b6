//! Functions of JSON, which is text: there is no type of its own for it.

mod path;
mod value;

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{BooleanArray, Int64Array, StringViewArray};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{ScalarValue, exec_err};
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::logical_expr::{
    Cast, ColumnarValue, Expr, Operator, ScalarFunctionArgs, TryCast, binary_expr, cast, lit, when,
};
use itertools::Itertools;
use lanesql_engine::own::{Nulls, OwnScalar};

use super::macros::{Call, Macro};
use super::patterns::{lists_of_texts, map_rows, no_texts, result};
use crate::Result;
use crate::corrections::expressions::{Function, Scope, map_operands};
use path::{Path, Step};
use value::Value;

pub static AS_JSON: Macro = Macro::new("->", 2..=2, as_json);
pub static AS_TEXT: Macro = Macro::new("->>", 2..=2, as_text);

pub static MACROS: &[Macro] = &[
    Macro::new("json_extract json_extract_path", 2..=2, as_json),
    Macro::new("json_extract_string json_extract_path_text", 2..=2, as_text),
    Macro::new("json_array_length", 1..=2, |call| {
        Ok(Target::of(call)?.call(&ARRAY_LENGTH, Some(lit(0_i64))))
    }),
    Macro::new("json_keys", 1..=2, |call| Ok(Target::of(call)?.call(&KEYS, Some(no_texts())))),
    Macro::new("json_type", 1..=2, |call| Ok(Target::of(call)?.call(&TYPE, None))),
    Macro::new("json_valid", 1..=1, |call| Ok(Target::of(call)?.call(&VALID, Some(lit(true))))),
    Macro::new("json_exists", 2..=2, |call| {
        let is_known = call.arg(0).is_not_null().and(call.arg(1).is_not_null());
        when(is_known, Target::of(call)?.call(&TYPE, None).is_not_null()).end()
    }),
];

fn as_json(call: &Call) -> Result<Expr> {
    Ok(Target::of(call)?.extract(&EXTRACT, &EXTRACT_ALL))
}

fn as_text(call: &Call) -> Result<Expr> {
    Ok(Target::of(call)?.extract(&EXTRACT_STRING, &EXTRACT_STRINGS))
}

/// The part of a document that a call is about.
struct Target {
    document: Expr,
    path: Expr,
    has_wildcard: bool,
}

impl Target {
    fn of(call: &Call) -> Result<Self> {
        let mut document = call.text(0)?;
        let computed = |document, path| Ok(Self { document, path, has_wildcard: false });
        let mut path = match (call.args.get(1).map(Expr::as_literal), call.literal_text(1)) {
            (None, _) => Path(Vec::new()),
            (_, Some(text)) => Path::parse(text)?,
            (Some(Some(ScalarValue::Int64(Some(index)))), _) => Path(vec![Step::Index(*index)]),
            _ if call.types[1].is_integer() => {
                let join = |left, right| binary_expr(left, Operator::StringConcat, right);
                let index = cast(call.arg(1), DataType::Utf8);
                return computed(document, join(join(lit("$["), index), lit("]")));
            }
            _ => return computed(document, call.text(1)?),
        };
        // `j -> 'a' ->> 'b'` reads the document once.
        if let Some([whole, start]) = extraction(&document)
            && let Some(start) = start.as_literal().and_then(|start| start.try_as_str().flatten())
        {
            path.0.splice(..0, Path::parse(start)?.0);
            document = whole.clone();
        }
        Ok(Self { document, has_wildcard: path.has_wildcard(), path: lit(path.to_string()) })
    }

    /// The result has the type of `typed`, or else of the document.
    fn call(self, function: &Function, typed: Option<Expr>) -> Expr {
        function.call([self.document, self.path].into_iter().chain(typed).collect())
    }

    fn extract(self, one: &Function, all: &Function) -> Expr {
        if self.has_wildcard { self.call(all, Some(no_texts())) } else { self.call(one, None) }
    }
}

/// The document and the path, if it is a call of [`EXTRACT`].
fn extraction(expr: &Expr) -> Option<&[Expr]> {
    match expr {
        Expr::ScalarFunction(call) if call.func == *EXTRACT => Some(&call.args),
        _ => None,
    }
}

/// A cast of JSON to anything but text is one of its value: `"12"` is 12, and `null` is NULL.
pub fn cast_of_value(expr: &Expr, _: &Scope) -> Result<Option<Expr>> {
    if let Expr::Cast(Cast { expr: json, field }) | Expr::TryCast(TryCast { expr: json, field }) =
        expr
        && let Some(args) = extraction(json).filter(|_| !field.data_type().is_string())
    {
        return map_operands(expr, |_| Ok(EXTRACT_STRING.call(args.to_vec()))).map(Some);
    }
    Ok(None)
}

/// Makes `JSON` another name for `VARCHAR`.
#[derive(Debug)]
pub struct JsonType;

impl TypePlanner for JsonType {
    fn plan_type_field(&self, written: &sqlparser::ast::DataType) -> Result<Option<FieldRef>> {
        let is_json = *written == sqlparser::ast::DataType::JSON;
        Ok(is_json.then(|| Arc::new(Field::new("", DataType::Utf8View, true))))
    }
}

/// Defines functions of a document and a path. The number is that of the argument whose type they have.
macro_rules! functions {
    ($($function:ident = $name:literal, $typed_as:literal, $invoke:expr;)*) => {$(
        pub static $function: Function =
            LazyLock::new(|| OwnScalar::udf($name, $typed_as, Nulls::AtLeastStrict, $invoke));
    )*};
}

functions! {
    EXTRACT = "json_extract", 0, |call| texts(&call, |value| Ok(Some(value.to_json())));
    EXTRACT_STRING = "json_extract_string", 0, |call| texts(&call, |value| value.to_text());
    EXTRACT_ALL = "json_extract_all", 2, |call| lists(&call, |value| Ok(Some(value.to_json())));
    EXTRACT_STRINGS = "json_extract_strings", 2, |call| lists(&call, |value| value.to_text());
    TYPE = "json_type", 0, |call| texts(&call, |value| Ok(Some(value.type_name().to_owned())));
    ARRAY_LENGTH = "json_array_length", 2, array_length;
    KEYS = "json_keys", 2, keys;
    VALID = "json_valid", 2, valid;
}

/// `read` of the one value that each row's path leads to.
fn map_values<T>(
    call: &ScalarFunctionArgs,
    read: fn(Value) -> Result<Option<T>>,
) -> Result<Vec<Option<T>>> {
    let single = |text: &str| match Path::parse(text)? {
        path if path.has_wildcard() => {
            exec_err!("the * of '{text}' needs json_extract, ->, or ->>, and a path in quotes")
        }
        path => Ok(path),
    };
    map_rows(call, single, |document, path| {
        Value::parse(document)?.find(path)?.pop().map_or(Ok(None), read)
    })
}

type Show = fn(Value) -> Result<Option<String>>;

fn texts(call: &ScalarFunctionArgs, show: Show) -> Result<ColumnarValue> {
    result(call, StringViewArray::from(map_values(call, show)?))
}

fn lists(call: &ScalarFunctionArgs, show: Show) -> Result<ColumnarValue> {
    let rows = map_rows(call, Path::parse, |document, path| {
        Value::parse(document)?.find(path)?.into_iter().map(show).try_collect().map(Some)
    });
    rows.map(lists_of_texts)
}

fn array_length(call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    let lengths = map_values(&call, |value| Ok(Some(value.elements()?.len() as i64)))?;
    result(&call, Int64Array::from(lengths))
}

fn keys(call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    let rows = map_values(&call, |value| {
        let mut keys = Vec::new();
        value.members(|key| {
            keys.push(Some(key.to_owned()));
            false
        })?;
        Ok(Some(keys))
    });
    rows.map(lists_of_texts)
}

fn valid(call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    let rows = map_rows(&call, |_| Ok(()), |text, ()| Ok(Some(Value::parse(text).is_ok())))?;
    result(&call, BooleanArray::from(rows))
}
