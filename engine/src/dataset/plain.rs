//! An ordinary Rust closure, which only the CPU can run.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, LargeListArray, StructArray, UInt32Array};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::{DataType, Field, Fields};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility,
};

use crate::symbolic::{Data, fields_of, read_row, to_arrays};
use crate::udf::Unique;

/// Gives each row a list of structs: a position, and then the columns of one of its results.
#[derive(PartialEq, Eq, Hash)]
pub struct Plain {
    signature: Signature,
    element: Fields,
    function: Unique<Box<OnBatch>>,
}

/// From a batch's columns and rows to each row's number of results, and the columns of all of them.
type OnBatch = dyn Fn(&[ArrayRef], usize) -> Result<(Vec<usize>, Vec<ArrayRef>)> + Send + Sync;

impl Plain {
    pub fn new<T: Data, I: IntoIterator<Item: Data>>(
        function: impl Fn(T) -> I + Send + Sync + 'static,
    ) -> Self {
        let on_batch = move |columns: &[ArrayRef], rows| {
            let (mut lengths, mut results) = (Vec::with_capacity(rows), Vec::new());
            for row in 0..rows {
                let before = results.len();
                results.extend(function(read_row(row, columns)?));
                lengths.push(results.len() - before);
            }
            Ok((lengths, to_arrays(&results)))
        };
        let fields = fields_of::<(u32, I::Item)>().into_iter().enumerate();
        Self {
            signature: Signature::variadic_any(Volatility::Volatile),
            element: fields
                .map(|(position, field)| field.with_name(position.to_string()))
                .collect(),
            function: Unique::new(Box::new(on_batch)),
        }
    }
}

impl fmt::Debug for Plain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ScalarUDFImpl for Plain {
    fn name(&self) -> &str {
        "closure_on_cpu"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::new_large_list(DataType::Struct(self.element.clone()), true))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let columns = call.args.iter().map(|argument| argument.to_array(call.number_rows));
        let (lengths, mut results) =
            (self.function)(&columns.collect::<Result<Vec<_>>>()?, call.number_rows)?;
        let positions = lengths.iter().flat_map(|&length| 0..length as u32);
        results.insert(0, Arc::new(UInt32Array::from(Vec::from_iter(positions))));
        let elements = StructArray::try_new(self.element.clone(), results, None)?;
        let field = Field::new_list_field(DataType::Struct(self.element.clone()), true);
        let offsets = OffsetBuffer::from_lengths(lengths);
        let lists = LargeListArray::try_new(field.into(), offsets, Arc::new(elements), None)?;
        Ok(ColumnarValue::Array(Arc::new(lists)))
    }
}
