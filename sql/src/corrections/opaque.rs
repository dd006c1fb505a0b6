//! Functions that give their first argument, and hide all about it from DataFusion's rules.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::physical_expr::expressions::{Column, lit};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use lanesql_engine::own::{Nulls, OwnScalar};

use super::expressions::Function;
use crate::Result;

pub static OPAQUE: Function = LazyLock::new(|| {
    OwnScalar::udf("opaque", 0, Nulls::Unknown, |call| {
        Ok(call.args.into_iter().next().unwrap_or(ColumnarValue::Scalar(ScalarValue::Null)))
    })
});

pub fn opaque(value: Expr) -> Expr {
    OPAQUE.call(vec![value])
}

/// The same in a physical plan, where a function of constants counts as constant and a function of equal
/// values as equal. So it is also given its position, and a call that has no arguments.
pub fn unrelated(column: Column, field: &FieldRef) -> Arc<dyn PhysicalExpr> {
    let call = |arguments, field| -> Arc<dyn PhysicalExpr> {
        Arc::new(ScalarFunctionExpr::new(
            OPAQUE.name(),
            OPAQUE.clone(),
            arguments,
            field,
            Arc::default(),
        ))
    };
    let position = lit(column.index() as u64);
    let unknown = call(Vec::new(), Arc::new(Field::new("", DataType::Null, true)));
    call(vec![Arc::new(column), position, unknown], field.clone())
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
