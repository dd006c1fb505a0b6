//! The aggregate functions, each as an expression over accumulators.

use arrow::datatypes::DataType::{self, Decimal128, Duration, Float64, Int64, UInt32, UInt64};
use arrow::error::ArrowError;

use super::{Accumulator, Accumulators};
use crate::column::Range;
use crate::column::types::native_range;
use crate::column::types::{decimal_digits, decimal_like, exact_number};
use crate::error::unsupported;
use crate::expr::WHOLE;
use crate::{Arithmetic, Bitwise, Comparison, Expr, HostFunction, Result, SortKey};

/// Decimals of up to this many digits leave space in 128 bits for a sum of 10^12, with four digits more.
const SUMMED_DIGITS: u8 = 22;

/// Longer ones are summed as their multiples of this and their remainders.
const LOW_PART: i128 = 1 << 62;

/// A checked sum of longer ones also counts their multiples of this, which shows whether it has wrapped.
const HIGH_PART: i128 = 1 << 87;

/// A function of all the rows in a group. All but `CountRows`, `First` and `Last` skip NULLs, and all but the counts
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
    /// The exact sum of integers, decimals or durations, as this type of the same scale. It is an error
    /// if the type cannot hold it, whatever the order of the rows.
    CheckedSum(Expr, DataType),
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
    /// The sum of the products of two values' distances from their means, as a `Float64`. Both must be
    /// NULL in the same rows. Of a value and itself, it is the sum of the squared distances.
    CoMoment(Expr, Expr),
    /// The value in the row that is first by these keys, which is NULL if it is there.
    First(Expr, Vec<SortKey>),
    /// The same for the last row. Of tied rows, it is the one that comes last.
    Last(Expr, Vec<SortKey>),
    /// The strings in the order of these keys, with this one between them.
    Joined(Expr, Vec<SortKey>, String),
    /// One list of the elements of these lists, in the order of these keys. Distinct lists are in the
    /// order of their first elements instead, in the direction of the one key.
    Flattened(Expr, Vec<SortKey>),
    /// The middle number, or the mean of the middle two, truncated if they are exact.
    Median(Expr),
    /// The float that lies this fraction of the way through them all, interpolated.
    Percentile(Expr, f64),
    /// The same, with the weight of the interpolation cut to millionths, as DataFusion has it.
    CoarsePercentile(Expr, f64),
}

impl Aggregate {
    /// The value that it aggregates, if it is one whose distinct values it can take.
    pub fn argument_mut(&mut self) -> Option<&mut Expr> {
        match self {
            Self::CountRows | Self::CoMoment(..) | Self::First(..) | Self::Last(..) => None,
            Self::Count(value)
            | Self::Sum(value)
            | Self::CheckedSum(value, _)
            | Self::Average(value)
            | Self::Min(value)
            | Self::Max(value)
            | Self::Bits(_, value)
            | Self::Variance(value)
            | Self::PopulationVariance(value)
            | Self::Flattened(value, _)
            | Self::Joined(value, ..)
            | Self::Median(value)
            | Self::Percentile(value, _)
            | Self::CoarsePercentile(value, _) => Some(value),
        }
    }
}

impl Accumulators {
    /// Adds an aggregate, and returns its value as an expression over the accumulators.
    pub fn aggregate(&mut self, aggregate: Aggregate) -> Result<Expr> {
        match aggregate {
            Aggregate::CountRows => self.accumulate(Accumulator::Count(None), &Int64),
            Aggregate::Count(value) => {
                let counted = value.encoded().unwrap_or(&value).clone();
                self.accumulate(Accumulator::Count(Some(counted)), &Int64)
            }
            Aggregate::Sum(value) => {
                self.accumulate(Accumulator::Sum(value.clone()), &sum_type(value.data_type())?)
            }
            Aggregate::CheckedSum(value, to) => self.checked_sum(&value, &to),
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
            Aggregate::CoMoment(x, y) => self.co_moment(&x.cast(&Float64)?, &y.cast(&Float64)?),
            // These need sorted rows, which only a grouping can arrange.
            Aggregate::Median(_)
            | Aggregate::Percentile(..)
            | Aggregate::CoarsePercentile(..)
            | Aggregate::First(..)
            | Aggregate::Last(..)
            | Aggregate::Flattened(..)
            | Aggregate::Joined(..) => {
                Err(unsupported!("an aggregate that sorts its values has no kernel in a window"))
            }
        }
    }

    fn checked_sum(&mut self, value: &Expr, to: &DataType) -> Result<Expr> {
        let bounds = exact_number(to).map_or_else(|| native_range(to), |(bounds, _)| bounds);
        let message = format!("a sum does not fit {to}");
        let mut sum = |part: Expr| self.accumulate(Accumulator::Sum(part), &WHOLE);
        let total = sum(value.wrapped(&WHOLE)?)?;
        if decimal_digits(value.data_type()).is_none_or(|(digits, _)| digits <= SUMMED_DIGITS) {
            return total.confined(bounds, to, &message);
        }
        // Each row takes less than one from the count of multiples, and each wrap moves it by 2^41.
        let drift = sum(value.over(HIGH_PART)?)?.minus(total.over(HIGH_PART)?)?;
        let wraps = drift.over(1_i64 << 40)?.confined(Range::single(0), &WHOLE, &message)?;
        total.plus(wraps)?.confined(bounds, to, &message)
    }

    fn average(&mut self, value: Expr) -> Result<Expr> {
        let own = &value.data_type().clone();
        if let Some((precision, scale)) = decimal_digits(own) {
            return self.decimal_average(
                &value,
                precision,
                &decimal_like(own, precision + 4, scale + 4),
            );
        }
        let is_duration = matches!(own, Duration(_));
        let value = value.cast(if is_duration { &Int64 } else { &Float64 })?;
        let count = self.aggregate(Aggregate::Count(value.clone()))?.cast(value.data_type())?;
        let mean = self.aggregate(Aggregate::Sum(value))?.arithmetic(Arithmetic::Divide, &count)?;
        if is_duration { mean.cast(own) } else { Ok(mean) }
    }

    /// Only a mean that does not fit its type is an error, however large the sum.
    fn decimal_average(&mut self, value: &Expr, precision: u8, to: &DataType) -> Result<Expr> {
        let exact = |data_type| {
            exact_number(data_type).ok_or_else(|| unsupported!("a mean as {to} has no kernel"))
        };
        let ((bounds, new_scale), (_, scale)) = (exact(to)?, exact(value.data_type())?);
        let (factor, count) =
            (10_i128.pow(new_scale - scale), self.aggregate(Aggregate::Count(value.clone()))?);
        let mut sum = |part: Expr| self.aggregate(Aggregate::Sum(part));
        if precision <= SUMMED_DIGITS {
            let value = if matches!(to, Decimal128(..)) {
                value.clone()
            } else {
                value.wrapped(&Decimal128(38, 0))?
            };
            let mean = sum(value)?.times(factor)?.divided(&count)?.0.within(bounds, to)?;
            return if decimal_digits(to)
                .is_some_and(|(digits, _)| digits - precision >= (new_scale - scale) as u8)
            {
                Ok(mean)
            } else {
                or_overflow(&mean, &count)
            };
        }
        // Long division, of a sum that is kept as two.
        let (high, low) = value.divided(&Expr::whole(LOW_PART))?;
        let (high, remainder) = sum(high)?.divided(&count)?;
        let (low, rest) = remainder.times(LOW_PART)?.plus(sum(low)?)?.divided(&count)?;
        let whole = high.times(LOW_PART)?.plus(low)?;
        // The rest must have the sign of the whole, for the fraction to be cut toward zero.
        let is_opposed = |a: &Expr, b: &Expr| a.is_below(0)?.and(&Expr::whole(0).is_below(b)?);
        let (up, down) = (is_opposed(&whole, &rest)?, is_opposed(&rest, &whole)?);
        let shift = |by: &Expr| up.select(by, &down.select(&by.times(-1)?, &Expr::whole(0))?);
        let (whole, rest) =
            (whole.plus(shift(&Expr::whole(1))?)?, rest.minus(shift(&count.times(1)?)?)?);
        let whole =
            whole.within(Range::new(bounds.lo / factor, bounds.hi / factor), rest.data_type())?;
        or_overflow(
            &whole.times(factor)?.plus(rest.times(factor)?.divided(&count)?.0)?.wrapped(to)?,
            &count,
        )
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
        let (count, squares) = self.squares(&value.cast(&Float64)?)?;
        let freedom = count.arithmetic(Arithmetic::Subtract, &lost.into())?;
        squares
            .arithmetic(Arithmetic::Divide, &freedom.cast(&Float64)?)?
            .only_if(&Expr::whole(0).is_below(freedom)?)
    }

    /// The number of values, and the sum of their squared distances from their mean.
    fn squares(&mut self, value: &Expr) -> Result<(Expr, Expr)> {
        let [count, _, sum, squares] = self.accumulate_together(Accumulator::spread(value)?)?;
        let (squares, zero) = (about_means(&squares, [&sum, &sum], &count)?, 0.0.into());
        Ok((count, squares.compare_partially(Comparison::Less, &zero)?.select(&zero, &squares)?))
    }

    fn co_moment(&mut self, x: &Expr, y: &Expr) -> Result<Expr> {
        let (count, products) = if x == y {
            self.squares(x)?
        } else {
            let [count, _, sum_x, _, _, _, sum_y, _, products] =
                self.accumulate_together(Accumulator::joint_spread(x, y)?)?;
            (count.clone(), about_means(&products, [&sum_x, &sum_y], &count)?)
        };
        products.only_if(&Expr::whole(0).is_below(count)?)
    }
}

/// A sum of the `products` of distances from two pivots, as it would be if those were the means. `sums`
/// are those of the distances.
fn about_means(products: &Expr, sums: [&Expr; 2], count: &Expr) -> Result<Expr> {
    let mean = sums[1].arithmetic(Arithmetic::Divide, &count.cast(&Float64)?)?;
    products.arithmetic(Arithmetic::Subtract, &sums[0].arithmetic(Arithmetic::Multiply, &mean)?)
}

/// `mean`, which is NULL if there are no values or it does not fit.
fn or_overflow(mean: &Expr, count: &Expr) -> Result<Expr> {
    let overflow = HostFunction::new("avg", mean.data_type(), |_| {
        Err(ArrowError::ComputeError("Arithmetic Overflow in AvgAccumulator".to_owned()).into())
    });
    mean.failing_if(&mean.is_null()?.and(&Expr::whole(0).is_below(count)?)?, &overflow, &[])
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
