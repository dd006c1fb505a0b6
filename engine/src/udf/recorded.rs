//! A function of one row.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility,
};
use lanesql_gpu_ops::Lambda;

use super::Unique;
use crate::error::into_datafusion;

/// Beyond this many operations, a function is not to be computed twice.
const CHEAP: u64 = 50;

/// What EXPLAIN calls a function that has no name.
const CLOSURE: &str = "closure";

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Recorded {
    name: String,
    signature: Signature,
    pub lambda: Unique<Lambda>,
}

impl Recorded {
    pub fn new(lambda: Lambda) -> Self {
        let body = lambda.body();
        match body.can_fail() || body.cost() > CHEAP || body.data_type().is_nested() {
            true => Self::staying_put(lambda),
            false => Self::with_volatility(CLOSURE, lambda, Volatility::Immutable),
        }
    }

    /// One that says it is volatile, so that DataFusion neither moves it nor replaces it by its value.
    pub fn staying_put(lambda: Lambda) -> Self {
        Self::with_volatility(CLOSURE, lambda, Volatility::Volatile)
    }

    pub fn with_volatility(name: &str, lambda: Lambda, volatility: Volatility) -> Self {
        let signature = match lambda.parameters() {
            [] => Signature::nullary(volatility),
            _ => Signature::user_defined(volatility),
        };
        Self { name: name.to_owned(), signature, lambda: Unique::new(lambda) }
    }

    /// For SQL, which folds names to lower case.
    pub fn named(name: &str, lambda: Lambda) -> Self {
        let signature = Signature::user_defined(Volatility::Immutable);
        Self { name: name.to_lowercase(), signature, lambda: Unique::new(lambda) }
    }
}

impl ScalarUDFImpl for Recorded {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        let parameters = self.lambda.parameters();
        if given.len() != parameters.len() {
            return plan_err!("{} takes {} arguments", self.name, parameters.len());
        }
        Ok(parameters.iter().map(|parameter| parameter.data_type().clone()).collect())
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.lambda.body().data_type().clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let array = |argument| match argument {
            ColumnarValue::Array(values) => Ok(values),
            ColumnarValue::Scalar(value) => value.to_array(),
        };
        let arguments: Vec<ArrayRef> = call.args.into_iter().map(array).collect::<Result<_>>()?;
        Ok(self.lambda.evaluate(&arguments, call.number_rows).map_err(into_datafusion)?.into())
    }
}
