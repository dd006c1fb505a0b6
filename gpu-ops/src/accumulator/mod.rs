//! What a group or a window's frame remembers of its rows, and the aggregates that are made of that.

mod functions;

use std::fmt;
use std::mem::discriminant;
use std::ops::{Deref, DerefMut};

use arrow::datatypes::DataType;

pub use functions::Aggregate;

use crate::error::invalid;
use crate::expr::Structure;
use crate::{Arithmetic, Bitwise, Comparison, Expr, Result};

/// The accumulators in a [spread](Accumulator::spread), and in a [joint one](Accumulator::joint_spread).
pub const SPREAD: usize = 4;
pub const JOINT_SPREAD: usize = 2 * SPREAD + 1;

/// The state behind an aggregate.
#[derive(Debug, Clone, PartialEq)]
pub enum Accumulator {
    /// Of an expression's values, or of rows.
    Count(Option<Expr>),
    Sum(Expr),
    /// A sum of counts: zero rather than NULL where there are none.
    Total(Expr),
    Min(Expr),
    Max(Expr),
    /// Of `UInt32`s.
    Bits(Bitwise, Expr),
    /// Any one of the values. It is part of a [spread](Self::spread).
    Pivot(Expr),
    /// The sum of the values' distances from the pivot, to the power of 1 or 2.
    Deviations(u8, Expr),
    /// The sum of the products of the distances in the two spreads before it.
    Products(Expr),
    /// One column of the rows that the grouping's reducer takes.
    Reduced(Expr),
}

macro_rules! argument {
    ($accumulator:expr, $as_option:ident) => {
        match $accumulator {
            Self::Count(value) => value.$as_option(),
            Self::Sum(value)
            | Self::Total(value)
            | Self::Min(value)
            | Self::Max(value)
            | Self::Bits(_, value)
            | Self::Pivot(value)
            | Self::Deviations(_, value)
            | Self::Products(value)
            | Self::Reduced(value) => Some(value),
        }
    };
}

impl Accumulator {
    /// What a variance is worked out from: a count, a pivot, and the deviations from that.
    ///
    /// Squares of the values themselves would cancel where those are large and close together.
    /// A row is a spread of its own, whose deviations are zero.
    pub fn spread(value: &Expr) -> Result<[(Self, DataType); SPREAD]> {
        let (count, none) = (value.is_null()?.not()?.cast(&DataType::Int64)?, Expr::from(0.0));
        Ok([
            (Self::Total(count), DataType::Int64),
            (Self::Pivot(value.clone()), DataType::Float64),
            (Self::Deviations(1, none.clone()), DataType::Float64),
            (Self::Deviations(2, none), DataType::Float64),
        ])
    }

    /// What a covariance is worked out from: the spreads of two values that are NULL in the same rows, and
    /// the products of their deviations.
    pub fn joint_spread(x: &Expr, y: &Expr) -> Result<[(Self, DataType); JOINT_SPREAD]> {
        let ([a, b, c, d], [e, f, g, h]) = (Self::spread(x)?, Self::spread(y)?);
        Ok([a, b, c, d, e, f, g, h, (Self::Products(0.0.into()), DataType::Float64)])
    }

    /// For a sum of deviations or their products: how many accumulators of its spread come before it.
    pub fn earlier_parts(&self) -> Option<usize> {
        match self {
            Self::Deviations(power, _) => Some(usize::from(*power) + 1),
            Self::Products(_) => Some(JOINT_SPREAD - 1),
            _ => None,
        }
    }

    pub fn argument(&self) -> Option<&Expr> {
        argument!(self, as_ref)
    }

    pub fn argument_mut(&mut self) -> Option<&mut Expr> {
        argument!(self, as_mut)
    }

    fn add_to(&self, structure: &mut Structure) {
        structure.add(discriminant(self));
        match self {
            Self::Bits(op, _) => structure.add(discriminant(op)),
            Self::Deviations(power, _) => structure.add(power),
            _ => {}
        }
        structure.add_exprs(self.argument());
    }

    /// The accumulator that combines this one's results, which are in `partial`.
    pub fn merging(&self, partial: &Expr) -> Self {
        let mut merging = match self {
            Self::Count(_) => Self::Total(partial.clone()),
            other => other.clone(),
        };
        merging.argument_mut().into_iter().for_each(|argument| *argument = partial.clone());
        merging
    }

    /// Its value, as this type, for a group of just the current row.
    pub fn of_one_row(&self, data_type: &DataType) -> Result<Expr> {
        match self {
            Self::Count(value) => value
                .as_ref()
                .map_or(Ok(true.into()), |value| value.is_null()?.not())?
                .cast(data_type),
            // A sum starts from 0.0, which takes the sign off a -0.0.
            Self::Sum(value) if data_type.is_floating() => {
                value.cast(data_type)?.arithmetic(Arithmetic::Add, &0.0.into())
            }
            Self::Sum(value) => value.wrapped(data_type),
            other => {
                other.argument().ok_or_else(|| invalid!("{other} has no argument"))?.cast(data_type)
            }
        }
    }

    /// The values of `accumulators` for two groups together. NULL stands for a group with no values.
    /// A spread's pivot is its mean here, as it is for one row.
    pub fn combined(
        accumulators: &[(Expr, Self)],
        ours: &[Expr],
        theirs: &[Expr],
    ) -> Result<Vec<Expr>> {
        use Arithmetic::{Add, Divide, Multiply, Subtract};
        let shift =
            |pivot: usize| theirs[pivot].arithmetic(Subtract, &ours[pivot])?.or_else(&0.0.into());
        let their_share = |pivot: usize| {
            let all =
                ours[pivot - 1].arithmetic(Add, &theirs[pivot - 1])?.greatest(&1_i64.into())?;
            theirs[pivot - 1]
                .cast(&DataType::Float64)?
                .arithmetic(Divide, &all.cast(&DataType::Float64)?)
        };
        // What the distance between the two groups' means adds to a sum of products.
        let gained = |pivot: usize, other_pivot: usize| {
            let weight = ours[pivot - 1]
                .cast(&DataType::Float64)?
                .arithmetic(Multiply, &their_share(pivot)?)?;
            shift(pivot)?.arithmetic(Multiply, &shift(other_pivot)?.arithmetic(Multiply, &weight)?)
        };
        let combine = |(at, (_, accumulator)): (usize, &(Expr, Self))| {
            let (a, b) = (&ours[at], &theirs[at]);
            let both = match accumulator {
                Self::Min(_) => b.compare_totally(Comparison::Less, a)?.select(b, a)?,
                Self::Max(_) => b.compare_totally(Comparison::Greater, a)?.select(b, a)?,
                Self::Bits(op, _) => a.bitwise(*op, b)?,
                Self::Pivot(_) => {
                    a.arithmetic(Add, &shift(at)?.arithmetic(Multiply, &their_share(at)?)?)?
                }
                // It stays zero, unless a value is infinite.
                Self::Deviations(1, _) => a
                    .arithmetic(Add, b)?
                    .arithmetic(Add, &shift(at - 1)?.arithmetic(Multiply, &0.0.into())?)?,
                Self::Deviations(..) => {
                    a.arithmetic(Add, b)?.arithmetic(Add, &gained(at - 2, at - 2)?)?
                }
                Self::Products(_) => {
                    let pivot = at + 1 - SPREAD;
                    a.arithmetic(Add, b)?.arithmetic(Add, &gained(pivot - SPREAD, pivot)?)?
                }
                _ if a.data_type().is_floating() => a.arithmetic(Add, b)?,
                _ => a.plus(b)?.wrapped(a.data_type())?,
            };
            a.is_null()?.select(b, &b.is_null()?.select(a, &both)?)
        };
        accumulators.iter().enumerate().map(combine).collect()
    }
}

impl fmt::Display for Accumulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(None) => f.write_str("count(*)"),
            Self::Count(Some(value)) => write!(f, "count({value})"),
            Self::Sum(value) | Self::Total(value) => write!(f, "sum({value})"),
            Self::Min(value) => write!(f, "min({value})"),
            Self::Max(value) => write!(f, "max({value})"),
            Self::Bits(op, value) => write!(f, "bit_{}({value})", format!("{op:?}").to_lowercase()),
            Self::Pivot(value) => write!(f, "pivot({value})"),
            Self::Deviations(1, _) => f.write_str("deviations"),
            Self::Deviations(..) => f.write_str("squares"),
            Self::Products(_) => f.write_str("products"),
            Self::Reduced(value) => write!(f, "reduced({value})"),
        }
    }
}

/// Accumulators, each with its column. Aggregates share them: a sum and an average need one sum.
#[derive(Debug, Clone, Default)]
pub struct Accumulators(pub Vec<(Expr, Accumulator)>);

impl Accumulators {
    pub fn add_to(&self, structure: &mut Structure) {
        structure.add(self.len());
        for (column, accumulator) in self.iter() {
            structure.add_expr(column);
            accumulator.add_to(structure);
        }
    }

    fn accumulate(&mut self, accumulator: Accumulator, data_type: &DataType) -> Result<Expr> {
        let [column] = self.accumulate_together([(accumulator, data_type.clone())])?;
        Ok(column)
    }

    /// The columns of accumulators that must stand one after another.
    fn accumulate_together<const N: usize>(
        &mut self,
        wanted: [(Accumulator, DataType); N],
    ) -> Result<[Expr; N]> {
        let are_wanted = |known: &[(Expr, Accumulator)]| {
            known.iter().zip(&wanted).all(|((column, known), (new, data_type))| {
                known == new && column.data_type() == data_type
            })
        };
        let first = self.0.windows(N).position(are_wanted).unwrap_or(self.0.len());
        if first == self.0.len() {
            for (accumulator, data_type) in wanted {
                self.0.push((Expr::new_column(&accumulator.to_string(), &data_type)?, accumulator));
            }
        }
        Ok(std::array::from_fn(|offset| self.0[first + offset].0.clone()))
    }
}

impl Deref for Accumulators {
    type Target = Vec<(Expr, Accumulator)>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Accumulators {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
