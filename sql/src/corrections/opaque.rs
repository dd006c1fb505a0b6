//! Functions that give their first argument, and hide all about it from DataFusion's rules.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility,
};
use lanesql_engine::own::{Nulls, OwnScalar};

use super::expressions::Function;
use crate::Result;

pub static OPAQUE: Function = LazyLock::new(|| {
    OwnScalar::udf("opaque", 0, Nulls::Unknown, |call| Ok(ColumnarValue::clone(&call.args[0])))
});

pub fn opaque(value: Expr) -> Expr {
    OPAQUE.call(vec![value])
}

/// The same for the length of one rule, which takes it away again. No name or field shows it.
pub static SHIELD: Function =
    LazyLock::new(|| Arc::new(Shield(Signature::any(1, Volatility::Volatile)).into()));

pub fn shield(value: Expr) -> Expr {
    SHIELD.call(vec![value])
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Shield(Signature);

impl ScalarUDFImpl for Shield {
    fn name(&self) -> &str {
        "shield"
    }

    fn schema_name(&self, arguments: &[Expr]) -> Result<String> {
        Ok(arguments[0].schema_name().to_string())
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(arguments.arg_fields[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(call.args[0].clone())
    }
}
