//! Constants. They reach a kernel as arguments, never as source.

use std::fmt;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, LargeBinaryArray, make_array, new_null_array,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use arrow::util::display::array_value_to_string;

use super::{Expr, Op};
use crate::Result;
use crate::column::nested::{encoded, field_values};
use crate::column::types::{Family, array_from_bits, is_supported, plain_type};
use crate::error::invalid;

#[derive(Debug, Clone, PartialEq, Hash)]
pub enum Literal {
    Null,
    Integer(i128),
    /// A double's bits, so that equal literals are the very same number.
    Float(u64),
    Text(Vec<u8>),
}

impl Literal {
    pub fn to_array(&self, data_type: &DataType) -> Result<ArrayRef> {
        Ok(match self {
            Self::Null => new_null_array(data_type, 1),
            Self::Integer(value) => array_from_bits(data_type, [*value].into_iter(), None)?,
            Self::Float(bits) => cast(&Float64Array::from(vec![f64::from_bits(*bits)]), data_type)?,
            Self::Text(text) => cast(&LargeBinaryArray::from(vec![&text[..]]), data_type)?,
        })
    }

    fn from_array(array: &dyn Array) -> Result<Self> {
        let family = Family::of(array.data_type())?;
        if array.len() != 1 {
            return Err(invalid!("a literal is one value, not {}", array.len()));
        }
        let array = &cast(array, plain_type(array.data_type()))?;
        if array.logical_null_count() > 0 {
            return Ok(Self::Null);
        }
        Ok(match (family, array.data_type().primitive_width()) {
            (Family::Integer(_), None) => Self::Integer(array.as_boolean().value(0).into()),
            (Family::Integer(range), Some(width)) => {
                let data = array.to_data();
                let bytes = &data.buffers()[0][data.offset() * width..][..width];
                let negative = range.lo < 0 && bytes[width - 1] >= 0x80;
                let mut extended = [if negative { 0xFF } else { 0 }; 16];
                extended[..width].copy_from_slice(bytes);
                Self::Integer(i128::from_le_bytes(extended))
            }
            (Family::Float, _) => {
                let double = cast(array, &DataType::Float64)?;
                Self::Float(double.as_primitive::<Float64Type>().value(0).to_bits())
            }
            (Family::Text, _) => {
                let bytes = cast(array, &DataType::LargeBinary)?;
                Self::Text(bytes.as_binary::<i64>().value(0).to_owned())
            }
        })
    }
}

/// A constant that is not known until its pipeline runs.
#[derive(Clone)]
pub struct Deferred(Arc<dyn Fn() -> Result<ArrayRef> + Send + Sync>);

impl Deferred {
    /// The same for its clones, and for no other while it lives.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub fn resolve(&self, data_type: &DataType) -> Result<Literal> {
        let value = self.0()?;
        if plain_type(value.data_type()) != data_type {
            return Err(invalid!("a deferred {data_type} turned out to be {}", value.data_type()));
        }
        Literal::from_array(&value)
    }
}

impl PartialEq for Deferred {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Deferred {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Deferred")
    }
}

impl Expr {
    /// The constant held by an array of length one.
    pub fn literal(value: &dyn Array) -> Result<Self> {
        if is_supported(value.data_type()) {
            return Ok(Self::leaf(
                Op::Literal(Literal::from_array(value)?),
                plain_type(value.data_type()),
            ));
        }
        let (whole, text) = (make_array(value.to_data()), array_value_to_string(value, 0)?);
        let part = |path: &[usize], _: &DataType| Self::literal(&part_of(whole.clone(), path)?);
        Ok(Self::of_parts(value.data_type(), &[], &part)?.shown_as(&text, []))
    }

    /// The constant of a whole-number type that has these bits.
    pub(crate) fn integer(value: i128, data_type: &DataType) -> Self {
        Self::leaf(Op::Literal(Literal::Integer(value)), data_type)
    }

    /// The NULL of a type.
    pub fn null(data_type: &DataType) -> Result<Self> {
        let null = |_: &[usize], own: &DataType| {
            Ok(Self::leaf(Op::Literal(Literal::Null), plain_type(own)))
        };
        Self::of_parts(data_type, &[], &null)
    }

    /// A constant that `value` supplies, as an array of length one, when the pipeline runs.
    pub fn deferred(
        data_type: &DataType,
        value: impl Fn() -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Self> {
        let whole = Arc::new(value);
        Self::of_parts(data_type, &[], &|path, own| {
            let (whole, path) = (whole.clone(), path.to_vec());
            let part = Deferred(Arc::new(move || part_of(whole()?, &path)));
            Ok(Self::leaf(Op::Deferred(part), plain_type(own)))
        })
    }
}

/// The encoding of the field at `path`.
fn part_of(whole: ArrayRef, path: &[usize]) -> Result<ArrayRef> {
    encoded(
        &path
            .iter()
            .try_fold(whole, |whole, &position| field_values(whole.as_struct(), position))?,
    )
}

macro_rules! literal_from {
    ($($native:ty => $data_type:ident, |$value:ident| $literal:expr;)*) => {$(
        impl From<$native> for Expr {
            fn from($value: $native) -> Self {
                Self::leaf(Op::Literal($literal), &DataType::$data_type)
            }
        }
    )*};
}

literal_from! {
    bool => Boolean, |value| Literal::Integer(value.into());
    i32 => Int32, |value| Literal::Integer(value.into());
    u32 => UInt32, |value| Literal::Integer(value.into());
    i64 => Int64, |value| Literal::Integer(value.into());
    f64 => Float64, |value| Literal::Float(value.to_bits());
    &str => Utf8, |value| Literal::Text(value.into());
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Self {
        expr.clone()
    }
}
