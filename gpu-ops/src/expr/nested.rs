//! Values of the [nested](crate::column::nested) types, and their frames.

use arrow::datatypes::DataType;
use itertools::{Itertools, chain};

use super::{Expr, Literal, Op};
use crate::Result;
use crate::column::nested::{
    HEADER_BYTES, PACKED, encoded_type, fixed_width, is_encodable, own_fields, packs_as,
};
use crate::column::types::{is_supported, plain_type};
use crate::error::{invalid, unsupported};

/// A value that is ready to be written.
pub(super) struct Frame {
    /// The value itself, or its length and its bytes.
    pieces: Vec<Expr>,
    pub size: Expr,
}

impl Frame {
    pub fn of(value: &Expr) -> Result<Self> {
        if let Some(width) = fixed_width(value.data_type()) {
            return Ok(Self { pieces: vec![value.clone()], size: Expr::whole(1 + width as i128) });
        }
        let packed = value.packed()?;
        let length = packed.byte_length()?;
        let size = length.or_else(&0_u32.into())?.plus(HEADER_BYTES as u32)?;
        Ok(Self { pieces: vec![length, packed], size })
    }

    /// The offset after it, once it has been written at `offset` of `space`.
    pub fn put(&self, space: &Expr, offset: &Expr) -> Result<Expr> {
        let put =
            |at: Expr, piece| Expr::node(Op::Put, &[space, &at, piece], &DataType::UInt32, false);
        self.pieces.iter().try_fold(offset.clone(), put)
    }
}

impl Expr {
    /// A list, a struct, or a value of another type that is not [supported](crate::is_supported) as it is.
    /// `encoded` is of its [`encoded_type`], and is NULL where the value is. A struct's is otherwise true,
    /// and it has its `fields` too.
    pub fn nested(data_type: &DataType, encoded: &Self, fields: &[Self]) -> Result<Self> {
        if !is_encodable(data_type) {
            return Err(unsupported!("type {data_type} has no kernel"));
        }
        let expected = own_fields(data_type).iter().map(|field| plain_type(field.data_type()));
        if *encoded.data_type() != encoded_type(data_type)
            || !fields.iter().map(Self::data_type).eq(expected)
        {
            return Err(invalid!(
                "{encoded} and its fields cannot stand for a value of {data_type}"
            ));
        }
        Self::node(Op::Nested, &chain![[encoded], fields].collect_vec(), data_type, false)
    }

    /// A value of any type. `part` is given the positions of a field, however deep, and its type, and gives
    /// that field's encoding.
    pub(super) fn of_parts(
        data_type: &DataType,
        path: &[usize],
        part: &impl Fn(&[usize], &DataType) -> Result<Self>,
    ) -> Result<Self> {
        let encoded = part(path, &encoded_type(data_type))?;
        if is_supported(data_type) {
            return Ok(encoded);
        }
        let fields = own_fields(data_type).iter().enumerate().map(|(position, field)| {
            Self::of_parts(field.data_type(), &[path, &[position]].concat(), part)
        });
        Self::nested(data_type, &encoded, &fields.collect::<Result<Vec<_>>>()?)
    }

    /// The encoding of a [nested](Self::nested) value.
    pub fn encoded(&self) -> Option<&Self> {
        self.operands().first().filter(|_| *self.op() == Op::Nested)
    }

    /// What its device columns would hold: itself or, if it is [nested](Self::nested), its encoding and then
    /// the parts of its fields.
    pub fn parts(&self) -> Vec<Self> {
        match self.op() {
            Op::Nested => self.operands().iter().flat_map(Self::parts).collect(),
            _ => vec![self.clone()],
        }
    }

    /// The same value, with what `change` makes of each of its [parts](Self::parts).
    pub fn map_parts(&self, change: &mut dyn FnMut(&Self) -> Result<Self>) -> Result<Self> {
        if self.encoded().is_none() {
            return change(self);
        }
        let parts = self.operands().iter().map(|part| part.map_parts(change));
        self.with_operands(&parts.collect::<Result<Vec<_>>>()?)
    }

    /// A nested value as another type, if that only names it differently.
    pub(super) fn retyped(&self, to: &DataType) -> Result<Self> {
        let Some(encoded) = self.encoded().filter(|_| packs_as(self.data_type(), to)) else {
            return Err(unsupported!("a cast from {} to {to} has no kernel", self.data_type()));
        };
        let fields = self.operands()[1..].iter().zip(own_fields(to));
        let fields: Vec<_> =
            fields.map(|(own, field)| own.cast(field.data_type())).try_collect()?;
        Self::nested(to, encoded, &fields)
    }

    /// The frames of `values`, one after another.
    pub(super) fn frames(values: &[Self]) -> Result<Self> {
        let frames: Vec<_> = values.iter().map(Frame::of).try_collect()?;
        let size = frames.iter().try_fold(Self::whole(0), |size, frame| size.plus(&frame.size))?;
        Self::written(&size, |space| {
            frames.iter().try_fold(0_u32.into(), |at, frame| frame.put(space, &at))
        })
    }

    /// The bytes that `write` puts in a space of this size, up to the offset that it gives.
    pub(super) fn written(size: &Self, write: impl FnOnce(&Self) -> Result<Self>) -> Result<Self> {
        let space = Self::node(Op::Space, &[size], &PACKED, false)?;
        Self::node(Op::Slice, &[&space, &0_u32.into(), &write(&space)?], &PACKED, false)
    }

    pub(crate) fn no_bytes() -> Self {
        Self::leaf(Op::Literal(Literal::Text(Vec::new())), &PACKED)
    }

    /// For a type whose values differ in size.
    fn packed(&self) -> Result<Self> {
        match (self.encoded(), self.data_type()) {
            (Some(is_there), DataType::Struct(_)) => {
                Self::frames(&self.fields()?)?.only_if(is_there)
            }
            (Some(packed), _) => Ok(packed.clone()),
            (None, _) => self.cast(&PACKED),
        }
    }

    /// The value of this type whose frame is at `offset` of these bytes, and the offset that follows it. Past
    /// their end, the value is NULL.
    pub(super) fn read_frame(&self, offset: &Self, data_type: &DataType) -> Result<(Self, Self)> {
        let framed = |to| Self::node(Op::Framed, &[self, offset], to, false);
        let after = |bytes: Self| offset.plus(bytes)?.wrapped(&DataType::UInt32);
        if let Some(width) = fixed_width(data_type) {
            let value = if data_type.is_null() {
                Self::null(data_type)
            } else {
                framed(plain_type(data_type))
            };
            return Ok((value?, after((1 + width as u32).into())?));
        }
        let (length, start) = (framed(&DataType::UInt32)?, after((HEADER_BYTES as u32).into())?);
        let next = start.plus(length.or_else(&0_u32.into())?)?.wrapped(&DataType::UInt32)?;
        let slice = |to| Self::node(Op::Slice, &[self, &start, &length], to, false);
        let value = match data_type {
            _ if is_supported(data_type) => slice(plain_type(data_type))?,
            DataType::Struct(fields) => {
                let (packed, mut offset, mut values) =
                    (slice(&PACKED)?, Self::from(0_u32), Vec::new());
                for field in fields {
                    let (value, next) = packed.read_frame(&offset, field.data_type())?;
                    values.push(value);
                    offset = next;
                }
                Self::nested(
                    data_type,
                    &Self::from(true).only_if(&length.is_null()?.not()?)?,
                    &values,
                )?
            }
            _ => Self::nested(data_type, &slice(&PACKED)?, &[])?,
        };
        Ok((value, next))
    }
}
