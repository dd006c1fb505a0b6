//! The operations on numbers that Arrow has no kernel for.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, downcast_integer_array};
use arrow::buffer::NullBuffer;
use arrow::compute::{binary, cast};
use arrow::datatypes::DataType;

use crate::column::types::{array_from_bits, native_range};
use crate::error::invalid;
use crate::{Bitwise, Comparison, Result};

/// The values of any integer type, with arbitrary ones for NULLs.
pub fn integers(values: &dyn Array) -> Result<Vec<i128>> {
    downcast_integer_array!(
        values => Ok(values.values().iter().map(|&value| value.into()).collect()),
        other => Err(invalid!("{other} is not an integer")),
    )
}

fn doubles(values: &ArrayRef) -> Result<Float64Array> {
    Ok(cast(values, &DataType::Float64)?.as_primitive().clone())
}

/// `function`, computed in doubles as it is on the device.
pub fn of_floats(function: fn(f64, f64) -> f64, a: &ArrayRef, b: &ArrayRef) -> Result<ArrayRef> {
    let results: Float64Array = binary(&doubles(a)?, &doubles(b)?, function)?;
    Ok(Arc::new(results))
}

pub fn compare_floats(op: Comparison, a: &ArrayRef, b: &ArrayRef) -> Result<BooleanArray> {
    let (a, b) = (&doubles(a)?, &doubles(b)?);
    Ok(match op {
        Comparison::Equal => BooleanArray::from_binary(a, b, |a, b| a == b),
        Comparison::NotEqual => BooleanArray::from_binary(a, b, |a, b| a != b),
        Comparison::Less => BooleanArray::from_binary(a, b, |a, b| a < b),
        Comparison::LessOrEqual => BooleanArray::from_binary(a, b, |a, b| a <= b),
        Comparison::Greater => BooleanArray::from_binary(a, b, |a, b| a > b),
        Comparison::GreaterOrEqual => BooleanArray::from_binary(a, b, |a, b| a >= b),
    })
}

pub fn bitwise(op: Bitwise, a: &ArrayRef, b: &ArrayRef) -> Result<ArrayRef> {
    let last_bit = native_range(a.data_type()).bits() as i128 - 1;
    let results = integers(a)?.into_iter().zip(integers(b)?).map(|(a, b)| match op {
        Bitwise::And => a & b,
        Bitwise::Or => a | b,
        Bitwise::Xor => a ^ b,
        Bitwise::ShiftLeft => a << (b & last_bit),
        Bitwise::ShiftRight => a >> (b & last_bit),
    });
    array_from_bits(a.data_type(), results, NullBuffer::union(a.nulls(), b.nulls()))
}

/// `values as to`, which is an integer type.
pub fn convert(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let (bounds, nulls) = (native_range(to), values.nulls().cloned());
    if values.data_type().is_integer() {
        return array_from_bits(to, integers(values)?.into_iter(), nulls);
    }
    let floats = doubles(values)?;
    let saturated =
        floats.values().iter().map(|&float| (float as i128).clamp(bounds.lo, bounds.hi));
    array_from_bits(to, saturated, nulls)
}
