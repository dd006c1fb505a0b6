//! A reducer as a window function: each row gets the reduction of its partition up to it.

use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::arrow::datatypes::{Field, FieldRef};
use datafusion::error::Result;
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{PartitionEvaluator, Signature, Volatility, WindowUDFImpl};
use lanesql_gpu_ops::Reducer;

use super::Unique;
use super::reduce::as_struct;
use crate::error::into_datafusion;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Running {
    signature: Signature,
    pub reducer: Unique<Reducer>,
}

impl Running {
    pub fn new(reducer: Reducer) -> Self {
        Self {
            signature: Signature::variadic_any(Volatility::Immutable),
            reducer: Unique::new(reducer),
        }
    }
}

impl WindowUDFImpl for Running {
    fn name(&self) -> &str {
        "scan"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn field(&self, args: WindowUDFFieldArgs) -> Result<FieldRef> {
        Ok(Field::new(args.name(), self.reducer.data_type().clone(), true).into())
    }

    fn partition_evaluator(
        &self,
        _: PartitionEvaluatorArgs,
    ) -> Result<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(Scan(self.reducer.clone())))
    }
}

#[derive(Debug)]
struct Scan(Reducer);

impl PartitionEvaluator for Scan {
    fn evaluate_all(&mut self, values: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let starts = BooleanArray::from(Vec::from_iter((0..rows).map(|row| row == 0)));
        as_struct(&self.0, self.0.scan_on_host(values, starts).map_err(into_datafusion)?)
    }
}
