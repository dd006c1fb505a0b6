//! `nth_value` with `IGNORE NULLS`, in time that does not depend on the width of the frame.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{Field, FieldRef, Int64Type};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{
    PartitionEvaluator, Signature, Volatility, WindowUDF, WindowUDFImpl,
};

/// Of a value and an `Int64`: the frame's n-th value that is not NULL, counted from 1 or back from -1.
pub static NTH_VALID: LazyLock<Arc<WindowUDF>> =
    LazyLock::new(|| Arc::new(NthValid(Signature::any(2, Volatility::Immutable)).into()));

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct NthValid(Signature);

impl WindowUDFImpl for NthValid {
    fn name(&self) -> &str {
        "nth_valid"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn field(&self, args: WindowUDFFieldArgs) -> Result<FieldRef> {
        Ok(Field::new(args.name(), args.input_fields()[0].data_type().clone(), true).into())
    }

    fn partition_evaluator(
        &self,
        _: PartitionEvaluatorArgs,
    ) -> Result<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(ValidRows(None)))
    }
}

/// The rows of a partition whose value is not NULL, once it has been seen.
#[derive(Debug)]
struct ValidRows(Option<Vec<usize>>);

impl PartitionEvaluator for ValidRows {
    fn uses_window_frame(&self) -> bool {
        true
    }

    fn evaluate(&mut self, values: &[ArrayRef], frame: &Range<usize>) -> Result<ScalarValue> {
        let all = self.0.get_or_insert_with(|| match values[0].logical_nulls() {
            Some(nulls) => nulls.valid_indices().collect(),
            None => (0..values[0].len()).collect(),
        });
        let [from, to] =
            [frame.start, frame.end].map(|edge| all.partition_point(|&row| row < edge));
        let mut rows = all[from..to.max(from)].iter();
        let row = match values[1].as_primitive::<Int64Type>().iter().next().flatten() {
            Some(nth @ 1..) => rows.nth(nth as usize - 1),
            Some(nth @ ..=-1) => rows.nth_back(nth.unsigned_abs() as usize - 1),
            _ => None,
        };
        match row {
            Some(&row) => ScalarValue::try_from_array(&values[0], row),
            None => ScalarValue::try_new_null(values[0].data_type()),
        }
    }
}
