//! Expressions of several values: records, loops, and lists that are never written out.
//!
//! No device column holds one. A record is taken apart by [`Expr::field`], and a list by
//! [`Pipeline::expand`](crate::Pipeline::expand).

use arrow::datatypes::{DataType, Field, Fields};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Expr, Op, fresh_number};
use crate::Result;
use crate::column::nested::fixed_width;
use crate::column::types::Family;
use crate::error::{invalid, unsupported};

/// Where [`Expr::split`] cuts a string.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Split {
    /// At each of these, as [`str::split`] does.
    At(char),
    /// As [`str::split_whitespace`] does.
    Whitespace,
    /// Into the runs of [alphanumeric](char::is_alphanumeric) characters.
    Words,
}

impl Split {
    pub(crate) fn separates(self, character: char) -> bool {
        match self {
            Self::At(separator) => character == separator,
            Self::Whitespace => character.is_whitespace(),
            Self::Words => !character.is_alphanumeric(),
        }
    }

    pub(crate) fn keeps_empty_pieces(self) -> bool {
        matches!(self, Self::At(_))
    }
}

/// What ends a loop.
#[derive(Clone, Copy)]
pub(crate) enum Control<'a> {
    /// It has so many iterations, which this variable counts.
    Counter(&'a Expr, u32),
    /// It goes on while this is true.
    Condition(&'a Expr),
}

/// The operands of [`Op::Loop`] or [`Op::While`].
pub(crate) struct Loop<'a> {
    pub control: Control<'a>,
    pub state: &'a [Expr],
    pub first: &'a [Expr],
    pub next: &'a [Expr],
}

impl<'a> Loop<'a> {
    pub fn of(expr: &'a Expr) -> Self {
        Self::of_operands(expr.op(), expr.operands())
    }

    fn of_operands(op: &Op, operands: &'a [Expr]) -> Self {
        let control = match op {
            Op::Loop(count) => Control::Counter(&operands[0], *count),
            _ => Control::Condition(&operands[0]),
        };
        let (state, rest) = operands[1..].split_at(operands.len() / 3);
        let (first, next) = rest.split_at(state.len());
        Self { control, state, first, next }
    }

    /// The largest parts of its body that are the same in every iteration, and may be computed before it.
    pub fn invariants(&self) -> Vec<&'a Expr> {
        let mut pending: Vec<_> = match self.control {
            Control::Counter(..) => self.next.iter().map(|next| (next, true)).collect(),
            Control::Condition(condition) => {
                self.next.iter().map(|next| (next, false)).chain([(condition, true)]).collect()
            }
        };
        let (mut seen, mut found) = (foldhash::HashSet::default(), Vec::new());
        while let Some((expr, is_always_reached)) = pending.pop() {
            if !seen.insert((expr.address(), is_always_reached)) {
                continue;
            }
            // An outer loop's variables count as changing: its own invariants are known already.
            if expr.is_closed() && (is_always_reached || !expr.can_fail()) {
                found.push(expr);
            } else {
                let is_lazy = matches!(expr.op(), Op::And | Op::Or | Op::If);
                let operands = expr.operands().iter().enumerate();
                pending.extend(operands.map(|(position, operand)| {
                    (operand, is_always_reached && (position == 0 || !is_lazy))
                }));
            }
        }
        found
    }
}

pub(crate) fn record_fields<'a>(types: impl IntoIterator<Item = &'a DataType>) -> Fields {
    let field = |(position, data_type): (usize, &DataType)| {
        Field::new(position.to_string(), data_type.clone(), true)
    };
    types.into_iter().enumerate().map(field).collect()
}

pub(super) fn list_of(types: &[DataType]) -> DataType {
    DataType::new_large_list(DataType::Struct(record_fields(types)), true)
}

impl Expr {
    /// A struct of `fields`, which are named by their positions.
    pub fn record(fields: &[Self]) -> Result<Self> {
        let data_type = DataType::Struct(record_fields(fields.iter().map(Self::data_type)));
        Self::node(Op::Record, &Vec::from_iter(fields), &data_type, false)
    }

    /// The field of a struct at this position.
    pub fn field(&self, position: usize) -> Result<Self> {
        let field = match self.data_type() {
            DataType::Struct(fields) => fields.get(position),
            _ => None,
        };
        let field = field.ok_or_else(|| invalid!("{self} has no field {position}"))?;
        match self.op() {
            Op::Record => Ok(self.operands()[position].clone()),
            Op::Nested => Ok(self.operands()[position + 1].clone()),
            _ => Self::node(Op::Field(position), &[self], field.data_type(), false),
        }
    }

    /// All the fields of a struct.
    pub fn fields(&self) -> Result<Vec<Self>> {
        let DataType::Struct(fields) = self.data_type() else {
            return Err(invalid!("{self} is not a struct"));
        };
        (0..fields.len()).map(|position| self.field(position)).collect()
    }

    /// A bounded loop: the values that `first` has become after `count` iterations. `body` is called
    /// once, with the iteration's number as a `UInt32` and the values so far, and gives the next ones.
    ///
    /// ```text
    /// a: [1, 5]   repeat(3, [a], |iteration, [x]| [x * 2])   [8, 40]
    /// ```
    pub fn repeat(
        count: u32,
        first: &[Self],
        body: impl FnOnce(&Self, &[Self]) -> Result<Vec<Self>>,
    ) -> Result<Vec<Self>> {
        let counter = Self::variable(&DataType::UInt32);
        let state: Vec<_> = first.iter().map(|value| Self::variable(value.data_type())).collect();
        let next = body(&counter, &state)?;
        if next.len() != first.len() {
            return Err(invalid!("a loop's body changes the types of its values"));
        }
        Self::looping(count, &[&[counter], &state[..], first, &next].concat())?.fields()
    }

    /// The values that `first` has become once a loop has ended. `body` is called once, with the values so
    /// far, and gives the condition under which the loop goes on, and the next values.
    pub(super) fn repeat_while(
        first: &[Self],
        body: impl FnOnce(&[Self]) -> Result<(Self, Vec<Self>)>,
    ) -> Result<Vec<Self>> {
        let state = first.iter().map(|value| Self::variable(value.data_type())).collect_vec();
        let (condition, next) = body(&state)?;
        let types = || first.iter().map(Self::data_type);
        if !next.iter().map(Self::data_type).eq(types()) {
            return Err(invalid!("a loop's body changes the types of its values"));
        }
        if let Some(other) = types().find(|data_type| fixed_width(data_type).is_none()) {
            return Err(unsupported!("a loop that changes {other} has no kernel"));
        }
        let operands = itertools::chain![[&condition], &state, first, &next].collect_vec();
        Self::node(Op::While, &operands, &DataType::Struct(record_fields(types())), false)?.fields()
    }

    /// The record of a loop's last values. `operands` are as in [`Loop`].
    pub(super) fn looping(count: u32, operands: &[Self]) -> Result<Self> {
        let variables = operands.iter().take(1 + operands.len() / 3);
        if operands.len() % 3 != 1
            || *operands[0].data_type() != DataType::UInt32
            || !variables.clone().all(|variable| matches!(variable.op(), Op::Variable(_)))
            || !variables.map(Self::address).all_unique()
        {
            return Err(invalid!("a loop needs a counter, and a variable for each value"));
        }
        let Loop { state, first, next, .. } = Loop::of_operands(&Op::Loop(count), operands);
        let types = || first.iter().map(Self::data_type);
        types().try_for_each(|data_type| Family::of(data_type).map(drop))?;
        if ![state, next].iter().all(|values| values.iter().map(Self::data_type).eq(types())) {
            return Err(invalid!("a loop's body changes the types of its values"));
        }
        if count == 0 {
            return Self::record(first);
        }
        let data_type = DataType::Struct(record_fields(types()));
        Self::node(Op::Loop(count), &Vec::from_iter(operands), &data_type, false)
    }

    /// A list of a string's pieces: records of a position, as a `UInt32`, and a `Utf8View`.
    pub fn split(&self, split: Split) -> Result<Self> {
        self.check_text()?;
        let data_type = list_of(&[DataType::UInt32, DataType::Utf8View]);
        Self::node(Op::Split(split), &[self], &data_type, false)
    }

    /// A list of as many elements as this `UInt32` says: records of just a position.
    pub fn positions(&self) -> Result<Self> {
        if *self.data_type() != DataType::UInt32 {
            return Err(invalid!("{self} is {}, not UInt32", self.data_type()));
        }
        Self::node(Op::Positions, &[self], &list_of(&[DataType::UInt32]), false)
    }

    /// For a list, a record of [new columns](Self::new_column) that can stand for its elements.
    pub fn new_element(&self) -> Result<Self> {
        let position = Self::new_column("position", &DataType::UInt32)?;
        match self.op() {
            Op::Split(_) => {
                Self::record(&[position, Self::new_column("piece", &DataType::Utf8View)?])
            }
            Op::Positions | Op::Offsets(_) => Self::record(&[position]),
            _ => Err(invalid!("{self} is not a list that can be expanded")),
        }
    }

    pub(super) fn variable(data_type: &DataType) -> Self {
        Self::leaf(Op::Variable(fresh_number()), data_type)
    }
}
