//! Each operation, on its operands' values.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Datum, Scalar, StringViewArray, StructArray,
    UInt32Array, UInt64Array,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::{boolean, cmp, numeric, zip::zip};
use arrow::compute::{self, CastOptions, cast, cast_with_options, is_null, like, nullif, take};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

use super::{lists, numbers, spread, strings};
use crate::column::text::substring;
use crate::error::unsupported;
use crate::expr::{Op, record_fields};
use crate::{Comparison, DatePart, Expr, Lookup, Result};

/// `skipped` has the rows whose results nothing will read.
pub fn apply(
    expr: &Expr,
    mut operands: Vec<ArrayRef>,
    skipped: Option<&BooleanBuffer>,
) -> Result<ArrayRef> {
    let (op, data_type) = (expr.op(), expr.data_type());
    for operand in operands.iter_mut().filter(|operand| operand.data_type().is_string()) {
        *operand = cast(operand, &DataType::Utf8View)?;
    }
    // Arrow's arithmetic takes a lone value as it is.
    if !matches!(op, Op::Arithmetic(_)) {
        let rows = operands.iter().map(|operand| operand.len()).max().unwrap_or(1);
        operands = operands.iter().map(|operand| spread(operand, rows)).collect::<Result<_>>()?;
    }
    let values: ArrayRef = match (op, &operands[..]) {
        (Op::Literal(literal), _) => literal.to_array(data_type)?,
        (Op::Deferred(deferred), _) => deferred.resolve(data_type)?.to_array(data_type)?,
        (Op::Arithmetic(op), [a, b]) => op.on_host(&*datum(a), &*datum(b))?,
        (Op::Negate, [value]) => numeric::neg_wrapping(value)?,
        (Op::Bitwise(op), [a, b]) => numbers::bitwise(*op, a, b)?,
        (Op::Math(function), [a, ..]) => {
            numbers::of_floats(function.definition().2, a, &operands[operands.len() - 1])?
        }
        (Op::Convert, [value]) if data_type.is_integer() => numbers::convert(value, data_type)?,
        (Op::Cast { null_on_failure }, [value]) => {
            let options = CastOptions { safe: *null_on_failure, ..Default::default() };
            cast_with_options(value, data_type, &options)?
        }
        (Op::Compare(op), [a, b]) => Arc::new(compare(*op, a, b)?),
        (Op::CompareTotally(op), [a, b]) => Arc::new(compare_totally(*op, a, b)?),
        (Op::CompareFloats(op), [a, b]) => Arc::new(numbers::compare_floats(*op, a, b)?),
        (Op::Extreme(order), [a, b]) => extreme(*order, a, b)?,
        (Op::And, [a, b]) => Arc::new(boolean::and_kleene(a.as_boolean(), b.as_boolean())?),
        (Op::Or, [a, b]) => Arc::new(boolean::or_kleene(a.as_boolean(), b.as_boolean())?),
        (Op::Not, [value]) => Arc::new(boolean::not(value.as_boolean())?),
        (Op::IsNull, [value]) => Arc::new(is_null(value)?),
        (Op::If | Op::Select, [condition, a, b]) => zip(condition.as_boolean(), a, b)?,
        (Op::Required(message), [value]) => required(value, message, skipped)?,
        (Op::Like(pattern), [text]) => Arc::new(like(text, &StringViewArray::new_scalar(pattern))?),
        (Op::Substring { skip, take }, [text]) => {
            each_string::<_, StringViewArray>(text, |text| substring(text, *skip, *take))
        }
        (Op::Recase(case), [text]) => {
            each_string::<_, StringViewArray>(text, |text| case.apply(text))
        }
        (Op::ByteLength, [text]) if text.data_type().is_string() => {
            each_string::<_, UInt32Array>(text, |text| text.len() as u32)
        }
        (Op::Text(function), _) => strings::apply(*function, &operands)?,
        (Op::DatePart(part), [date]) => compute::date_part(date, arrow_part(*part))?,
        (Op::Lookup(lookup), [index]) => look_up(lookup, index)?,
        (Op::Call(function), _) => {
            let arguments = operands.iter().zip(function.parameters());
            let arguments = arguments.map(|(values, data_type)| cast(values, data_type));
            function.on_host(&arguments.collect::<Result<Vec<_>, _>>()?)?
        }
        (Op::Record | Op::Loop(_), _) => return record(operands, data_type),
        (Op::Field(position), [record]) => {
            nullif(record.as_struct().column(*position), &is_null(record)?)?
        }
        (Op::Split(split), [text]) => lists::pieces(text.as_string_view(), *split)?,
        (Op::Positions, [count]) => lists::positions(count.as_primitive())?,
        _ => return Err(unsupported!("{expr} cannot be computed on the host")),
    };
    Ok(cast(&values, data_type)?)
}

fn datum(values: &ArrayRef) -> Box<dyn Datum> {
    match values.len() {
        1 => Box::new(Scalar::new(values.clone())),
        _ => Box::new(values.clone()),
    }
}

fn compare_totally(op: Comparison, a: &ArrayRef, b: &ArrayRef) -> Result<BooleanArray> {
    let kernel = match op {
        Comparison::Equal => cmp::eq,
        Comparison::NotEqual => cmp::neq,
        Comparison::Less => cmp::lt,
        Comparison::LessOrEqual => cmp::lt_eq,
        Comparison::Greater => cmp::gt,
        Comparison::GreaterOrEqual => cmp::gt_eq,
    };
    Ok(kernel(a, b)?)
}

fn compare(op: Comparison, a: &ArrayRef, b: &ArrayRef) -> Result<BooleanArray> {
    let one_zero = |values: &ArrayRef| {
        if values.data_type().is_floating() {
            numbers::of_floats(|x, _| if x == 0.0 { 0.0 } else { x }, values, values)
        } else {
            Ok(values.clone())
        }
    };
    compare_totally(op, &one_zero(a)?, &one_zero(b)?)
}

fn extreme(order: Comparison, a: &ArrayRef, b: &ArrayRef) -> Result<ArrayRef> {
    if a.data_type().is_floating() {
        let function = if order == Comparison::Less { f64::min } else { f64::max };
        return numbers::of_floats(function, a, b);
    }
    let wins = compare(order, a, b)?;
    Ok(nullif(&zip(&wins, a, b)?, &is_null(&wins)?)?)
}

fn required(values: &ArrayRef, message: &str, skipped: Option<&BooleanBuffer>) -> Result<ArrayRef> {
    let is_missing = match (values.nulls(), skipped) {
        (Some(nulls), Some(skipped)) if nulls.len() == skipped.len() => {
            (nulls.inner() | skipped).has_false()
        }
        _ => values.null_count() > 0 && skipped.is_none_or(BooleanBuffer::has_false),
    };
    if is_missing {
        Err(ArrowError::InvalidArgumentError(message.to_owned()).into())
    } else {
        Ok(values.clone())
    }
}

fn each_string<'a, T, A: FromIterator<Option<T>> + Array + 'static>(
    strings: &'a ArrayRef,
    function: impl Fn(&'a str) -> T,
) -> ArrayRef {
    Arc::new(strings.as_string_view().iter().map(|text| text.map(&function)).collect::<A>())
}

fn arrow_part(part: DatePart) -> compute::DatePart {
    match part {
        DatePart::Year => compute::DatePart::Year,
        DatePart::Quarter => compute::DatePart::Quarter,
        DatePart::Month => compute::DatePart::Month,
        _ => compute::DatePart::Day,
    }
}

fn look_up(lookup: &Lookup, indices: &ArrayRef) -> Result<ArrayRef> {
    let (wide, len) = (numbers::integers(indices)?, lookup.values().len() as i128);
    let mut valid = wide.iter().enumerate().filter(|&(row, _)| indices.is_valid(row));
    if let Some((_, &index)) = valid.find(|(_, index)| !(0..len).contains(index)) {
        return Err(lookup.out_of_bounds(index));
    }
    let rows = wide.into_iter().map(|index| index as u64).collect();
    Ok(take(lookup.values(), &UInt64Array::new(rows, indices.nulls().cloned()), None)?)
}

fn record(values: Vec<ArrayRef>, data_type: &DataType) -> Result<ArrayRef> {
    let DataType::Struct(fields) = data_type else {
        return Err(unsupported!("{data_type} is not a record"));
    };
    let typed = values.iter().zip(fields).map(|(values, field)| cast(values, field.data_type()));
    let typed: Vec<_> = typed.collect::<Result<_, _>>()?;
    let (fields, rows) = (
        record_fields(typed.iter().map(|values| values.data_type())),
        typed.first().map_or(1, |values| values.len()),
    );
    Ok(Arc::new(StructArray::try_new_with_length(fields, typed, None, rows)?))
}
