//! Makes and reads [packed](crate::column::nested) lists.

use std::ops::Range;

use arrow::datatypes::DataType;
use itertools::{Itertools, chain};

use super::compound::list_of;
use super::nested::Frame;
use super::{Arithmetic, Comparison, Expr, Op, TextFunction, WHOLE};
use crate::Result;
use crate::column::nested::{PACKED, element_field, fixed_width};
use crate::error::unsupported;

/// Which of the lists that have no element still give a row, whose element is NULL.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keeps {
    /// None of them.
    Neither,
    /// Those that are NULL.
    Nulls,
    /// Those that are NULL, and those that are empty.
    Both,
}

/// What it takes to make a row of each element of a list.
#[derive(Debug, Clone)]
pub struct Elements {
    /// The list for [`Pipeline::expand`](crate::Pipeline::expand).
    pub offsets: Expr,
    /// The element for that.
    pub offset: Expr,
    /// The list's own element, in terms of that one.
    pub value: Expr,
}

/// A list's bytes, and the type of its elements.
struct Packed<'a>(&'a Expr, &'a DataType);

impl<'a> Packed<'a> {
    fn of(list: &'a Expr) -> Result<Self> {
        match (list.encoded(), element_field(list.data_type())) {
            (Some(bytes), Some(field)) => Ok(Self(bytes, field.data_type())),
            _ => Err(unsupported!("the elements of {list} have no kernel")),
        }
    }

    fn frame_bytes(&self) -> Option<u32> {
        fixed_width(self.1).map(|width| 1 + width as u32)
    }

    fn has_frame_at(&self, offset: &Expr) -> Result<Expr> {
        offset.compare(Comparison::Less, &self.0.byte_length()?)
    }

    /// Where an element starts, or the end of the list if it has none that far on. NULL for a negative position.
    fn offset_of(&self, position: &Expr) -> Result<Expr> {
        if position.is_zero_literal() {
            return Ok(0_u32.into());
        }
        let offset = if let Some(bytes) = self.frame_bytes() {
            let end = self.0.byte_length()?.wrapped(&WHOLE)?;
            position.times(bytes)?.least(&end)?.wrapped(&DataType::UInt32)?
        } else {
            let step = |state: &[Expr]| {
                let (offset, passed) = (&state[0], &state[1]);
                let goes_on = passed.is_below(position)?.and(&self.has_frame_at(offset)?)?;
                Ok((goes_on, vec![self.read(offset)?.1, incremented(passed)?]))
            };
            Expr::repeat_while(&[0_u32.into(), 0_u32.into()], step)?.remove(0)
        };
        offset.only_if(&position.is_below(0)?.not()?)
    }

    fn read(&self, offset: &Expr) -> Result<(Expr, Expr)> {
        self.0.read_frame(offset, self.1)
    }
}

impl Expr {
    /// A list of `items`, which has this type.
    pub fn list(data_type: &DataType, items: &[Self]) -> Result<Self> {
        let field = made_element(data_type)?;
        let items: Vec<_> = items.iter().map(|item| item.cast(field)).try_collect()?;
        Self::nested(data_type, &Self::frames(&items)?, &[])
    }

    /// The number of a list's elements, as a `UInt32`.
    pub fn list_length(&self) -> Result<Self> {
        let list = Packed::of(self)?;
        if let Some(bytes) = list.frame_bytes() {
            return list.0.byte_length()?.over(bytes)?.wrapped(&DataType::UInt32);
        }
        let count = |_: &[Self], count: &[Self]| Ok(vec![incremented(&count[0])?]);
        Ok(Self::fold(&[self], &[0_u32.into()], count)?.remove(0))
    }

    /// The element at a position that counts from 0, or NULL if there is none.
    ///
    /// ```text
    /// l: [[4, 5], [6], NULL]   element(1)   [5, NULL, NULL]
    /// ```
    pub fn element(&self, position: &Self) -> Result<Self> {
        let list = Packed::of(self)?;
        Ok(list.read(&list.offset_of(position)?)?.0)
    }

    /// The list of those of its elements whose positions, counted from 0, are in a range.
    pub fn sublist(&self, positions: Range<u32>) -> Result<Self> {
        let (list, end) = (Packed::of(self)?, positions.end.max(positions.start));
        let start = list.offset_of(&positions.start.into())?;
        let length = list.offset_of(&end.into())?.arithmetic(Arithmetic::Subtract, &start)?;
        self.with_operands(&[Self::node(Op::Slice, &[list.0, &start, &length], &PACKED, false)?])
    }

    /// The numbers that `first` has become after the elements of some lists, side by side, until the shortest
    /// ends. They are NULL where a list is. `body` is called once, with an element of each list and the
    /// numbers so far, and gives the next ones.
    ///
    /// ```text
    /// l: [[4, 5], [], NULL]   fold([l], [0], |[x], [sum]| [sum + x])   [9, 0, NULL]
    /// ```
    pub fn fold(
        lists: &[&Self],
        first: &[Self],
        body: impl FnOnce(&[Self], &[Self]) -> Result<Vec<Self>>,
    ) -> Result<Vec<Self>> {
        let lists: Vec<_> = lists.iter().map(|list| Packed::of(list)).try_collect()?;
        let starts = chain![first.iter().cloned(), lists.iter().map(|_| 0_u32.into())];
        let last = Self::repeat_while(&starts.collect_vec(), |state| {
            let (values, offsets) = state.split_at(first.len());
            let places = || lists.iter().zip(offsets);
            let (elements, next): (Vec<_>, Vec<_>) =
                places().map(|(list, offset)| list.read(offset)).try_collect()?;
            let goes_on = all(places().map(|(list, offset)| list.has_frame_at(offset)))?;
            Ok((goes_on, [body(&elements, values)?, next].concat()))
        })?;
        let are_there = all(lists.iter().map(|list| list.0.is_null()?.not()))?;
        // The loop comes before the choice, so that all of its values share it.
        let masked = |value: &Self| {
            let null = Self::null(value.data_type())?;
            Self::node(Op::Select, &[&are_there, value, &null], value.data_type(), false)
        };
        last[..first.len()].iter().map(masked).collect()
    }

    /// The list, of this type, of what `change` makes of each element. It may give a condition too, and then
    /// only the elements for which that is true are kept. It is called twice.
    ///
    /// ```text
    /// l: [[4, 5], [], NULL]   map_elements(|x| (x * 2, x > 4))   [[10], [], NULL]
    /// ```
    pub fn map_elements(
        &self,
        to: &DataType,
        change: impl Fn(&Self) -> Result<(Self, Option<Self>)>,
    ) -> Result<Self> {
        let field = made_element(to)?;
        let end = |advance: &Advance| {
            let body = |element: &[Self], at: &[Self]| {
                let (value, is_kept) = change(&element[0])?;
                let next = advance(&Frame::of(&value.cast(field)?)?, &at[0])?;
                Ok(vec![
                    is_kept.map_or(Ok(next.clone()), |is_kept| is_kept.if_else(&next, &at[0]))?,
                ])
            };
            Ok(Self::fold(&[self], &[0_u32.into()], body)?.remove(0))
        };
        let size = fixed_width(field).map(|width| self.list_length()?.times(1 + width as u32));
        collected(to, size.transpose()?, end)
    }

    /// The list, of this type, of a string's pieces between each `separator`, which is not empty. An empty
    /// string has none.
    ///
    /// ```text
    /// s: ["a,,b", "", NULL]   pieces(",")   [[a, "", b], [], NULL]
    /// ```
    pub fn pieces(&self, to: &DataType, separator: &str) -> Result<Self> {
        let (field, length) = (made_element(to)?, self.byte_length()?);
        let end = |advance: &Advance| {
            let last = Self::repeat_while(&[0_u32.into(), 0_u32.into()], |state| {
                let (from, at) = (&state[0], &state[1]);
                let left = length.arithmetic(Arithmetic::Subtract, from)?;
                let rest = Self::node(Op::Slice, &[self, from, &left], self.data_type(), false)?;
                let piece =
                    rest.text(TextFunction::SplitPart, &[separator.into(), 1_i64.into()])?;
                let next = from.plus(piece.byte_length()?)?.plus(separator.len() as i64)?;
                let goes_on =
                    length.is_below(from)?.not()?.and(&Self::whole(0).is_below(&length)?)?;
                Ok((
                    goes_on,
                    vec![
                        next.wrapped(&DataType::UInt32)?,
                        advance(&Frame::of(&piece.cast(field)?)?, at)?,
                    ],
                ))
            })?;
            last[1].only_if(&self.is_null()?.not()?)
        };
        collected(to, None, end)
    }

    /// The elements of a list, as rows.
    pub fn elements(&self, keeps: Keeps) -> Result<Elements> {
        let (list, one) = (Packed::of(self)?, Self::from(1_u32));
        let length = list.0.byte_length()?;
        let end = match keeps {
            Keeps::Neither => length,
            Keeps::Nulls => length.or_else(&one)?,
            Keeps::Both => length.greatest(&one)?.or_else(&one)?,
        };
        let (op, data_type) = (Op::Offsets(list.frame_bytes()), list_of(&[DataType::UInt32]));
        let offsets = Self::node(op, &[&end, list.0], &data_type, false)?;
        let offset = offsets.new_element()?;
        Ok(Elements { value: list.read(&offset.field(0)?)?.0, offsets, offset })
    }
}

/// Gives the offset that follows a frame at some offset.
type Advance<'a> = dyn Fn(&Frame, &Expr) -> Result<Expr> + 'a;

/// The list of this type whose frames the loop `end` passes, from offset zero to the one that it gives. It runs
/// once to write them, and once before to measure them unless their `size` is known.
fn collected(
    to: &DataType,
    size: Option<Expr>,
    end: impl Fn(&Advance) -> Result<Expr>,
) -> Result<Expr> {
    // A size that stops at the limit is still too long for the heap.
    let most = Expr::whole(u32::MAX.into());
    let measure =
        |frame: &Frame, at: &Expr| at.plus(&frame.size)?.least(&most)?.wrapped(&DataType::UInt32);
    let size = size.map_or_else(|| end(&measure), Ok)?;
    Expr::nested(to, &Expr::written(&size, |space| end(&|frame, at| frame.put(space, at)))?, &[])
}

/// The type of the elements, if a kernel can make such a list.
fn made_element(list: &DataType) -> Result<&DataType> {
    match list {
        DataType::List(field) | DataType::LargeList(field) => Ok(field.data_type()),
        _ => Err(unsupported!("making {list} has no kernel")),
    }
}

fn incremented(count: &Expr) -> Result<Expr> {
    count.arithmetic(Arithmetic::Add, &1_u32.into())
}

fn all(conditions: impl Iterator<Item = Result<Expr>>) -> Result<Expr> {
    conditions.reduce(|all, next| all?.and(&next?)).unwrap_or(Ok(false.into()))
}
