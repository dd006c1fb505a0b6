//! The aggregate functions, each as an expression over accumulators.

use arrow::datatypes::DataType::{self, Decimal128, Duration, Float64, Int64, UInt32, UInt64};

use super::{Accumulator, Grouping};
use crate::column::types::{decimal_digits, decimal_like};
use crate::error::unsupported;
use crate::{Arithmetic, Bitwise, Comparison, Expr, Result};

/// A function of all the rows in a group. All but `CountRows` skip NULLs, and all but the counts
/// are NULL where there are no values.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Aggregate {
    /// The number of rows, as `Int64`.
    CountRows,
    /// The number of values, as `Int64`.
    Count(Expr),
    /// The sum, which wraps: an `Int64`, `UInt64`, `Float64`, duration, or decimal of ten more digits.
    Sum(Expr),
    /// The mean: a `Float64`, or a duration or a decimal of four more digits of scale, truncated.
    Average(Expr),
    /// The least value. Of Booleans, whether all are true.
    Min(Expr),
    /// The greatest value. Of Booleans, whether any is true.
    Max(Expr),
    /// The `And`, `Or` or `Xor` of integers.
    Bits(Bitwise, Expr),
    /// The variance of a sample, as a `Float64`. It takes two values.
    Variance(Expr),
    /// The variance of a whole population, as a `Float64`.
    PopulationVariance(Expr),
    /// The middle number, or the mean of the middle two, truncated if they are exact.
    Median(Expr),
    /// The float that lies this fraction of the way through them all, interpolated.
    Percentile(Expr, f64),
}

impl Aggregate {
    pub(super) fn argument_mut(&mut self) -> Option<&mut Expr> {
        match self {
            Self::CountRows => None,
            Self::Count(value)
            | Self::Sum(value)
            | Self::Average(value)
            | Self::Min(value)
            | Self::Max(value)
            | Self::Bits(_, value)
            | Self::Variance(value)
            | Self::PopulationVariance(value)
            | Self::Median(value)
            | Self::Percentile(value, _) => Some(value),
        }
    }
}

impl Grouping {
    /// Adds an aggregate, and returns its value as an expression over the groups.
    pub fn aggregate(&mut self, aggregate: Aggregate) -> Result<Expr> {
        match aggregate {
            Aggregate::CountRows => self.accumulate(Accumulator::Count(None), &Int64),
            Aggregate::Count(value) => {
                let counted = value.handle().unwrap_or(&value).clone();
                self.accumulate(Accumulator::Count(Some(counted)), &Int64)
            }
            Aggregate::Sum(value) => {
                self.accumulate(Accumulator::Sum(value.clone()), &sum_type(value.data_type())?)
            }
            Aggregate::Min(value) => {
                self.accumulate(Accumulator::Min(value.clone()), value.data_type())
            }
            Aggregate::Max(value) => {
                self.accumulate(Accumulator::Max(value.clone()), value.data_type())
            }
            Aggregate::Average(value) => self.average(value),
            Aggregate::Bits(op, value) => self.bits(op, &value),
            Aggregate::Variance(value) => self.variance(&value, 1),
            Aggregate::PopulationVariance(value) => self.variance(&value, 0),
            Aggregate::Median(value) => self.median(&value),
            Aggregate::Percentile(value, fraction) => self.percentile(&value, fraction),
        }
    }

    fn average(&mut self, value: Expr) -> Result<Expr> {
        let own = &value.data_type().clone();
        let (value, count_type, mean_type) = match (own, decimal_digits(own)) {
            (_, Some((precision, scale))) => {
                let mean_type = decimal_like(own, precision + 4, scale + 4);
                (value.cast(&Decimal128(precision, scale))?, Decimal128(20, 0), mean_type)
            }
            (Duration(_), _) => (value.cast(&Int64)?, Int64, own.clone()),
            _ => (value.cast(&Float64)?, Float64, Float64),
        };
        let sum = self.aggregate(Aggregate::Sum(value.clone()))?;
        let count = self.aggregate(Aggregate::Count(value))?.cast(&count_type)?;
        let mean = sum.arithmetic(Arithmetic::Divide, &count)?;
        match decimal_digits(&mean_type).zip(decimal_digits(mean.data_type())) {
            // A narrow decimal may have no room for all four digits, and a cast would round.
            Some(((_, wanted), (_, scale))) if wanted < scale => {
                mean.over(10_i128.pow((scale - wanted) as u32))?.wrapped(&Decimal128(38, wanted))
            }
            _ => Ok(mean),
        }?
        .cast(&mean_type)
    }

    /// Word by word, since not every device has atomic operations on 64 bits.
    fn bits(&mut self, op: Bitwise, value: &Expr) -> Result<Expr> {
        let data_type = value.data_type();
        if !data_type.is_integer() || matches!(op, Bitwise::ShiftLeft | Bitwise::ShiftRight) {
            return Err(unsupported!("the {op:?} of all {data_type} values has no kernel"));
        }
        let mut word =
            |value: &Expr| self.accumulate(Accumulator::Bits(op, value.wrapped(&UInt32)?), &UInt32);
        let mut result = word(value)?;
        if data_type.primitive_width() == Some(8) {
            result = word(&value.floor_div(1_i64 << 32)?)?.times(1_i64 << 32)?.plus(result)?;
        }
        result.wrapped(data_type)
    }

    /// The squared distances from the mean, over `lost` fewer than their number.
    fn variance(&mut self, value: &Expr, lost: i64) -> Result<Expr> {
        use Arithmetic::{Divide, Multiply, Subtract};
        let [count, _, sum, squares] =
            self.accumulate_together(Accumulator::spread(&value.cast(&Float64)?)?)?;
        let mean = sum.arithmetic(Divide, &count.cast(&Float64)?)?;
        let (squares, zero) =
            (squares.arithmetic(Subtract, &sum.arithmetic(Multiply, &mean)?)?, 0.0.into());
        let squares =
            squares.compare_partially(Comparison::Less, &zero)?.select(&zero, &squares)?;
        let freedom = count.arithmetic(Subtract, &lost.into())?;
        squares
            .arithmetic(Divide, &freedom.cast(&Float64)?)?
            .only_if(&Expr::whole(0).is_below(freedom)?)
    }
}

fn sum_type(data_type: &DataType) -> Result<DataType> {
    Ok(match decimal_digits(data_type) {
        Some((precision, scale)) => decimal_like(data_type, precision + 10, scale),
        None if data_type.is_signed_integer() => Int64,
        None if data_type.is_unsigned_integer() => UInt64,
        None if data_type.is_floating() => Float64,
        None if matches!(data_type, Duration(_)) => data_type.clone(),
        None => return Err(unsupported!("the sum of {data_type} has no kernel")),
    })
}
