//! The sums whose values do not fit the 128 bits in which [others](super::sum) are kept: those of intervals,
//! and of decimals with over 38 digits. A step that overflows is an error.

use datafusion::arrow::array::{Array, ArrayRef, ArrowNativeTypeOp, ArrowNumericType, AsArray};
use datafusion::arrow::compute::sum_checked;
use datafusion::arrow::datatypes::{
    DataType, Decimal256Type, DecimalType, IntervalDayTimeType, IntervalMonthDayNanoType,
    IntervalUnit, IntervalYearMonthType,
};
use datafusion::common::{ScalarValue, not_impl_err};
use datafusion::logical_expr::Accumulator;
use datafusion::logical_expr::function::AccumulatorArgs;

use crate::Result;

pub fn is_wide(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Decimal256(..) | DataType::Interval(_))
}

pub fn accumulator(call: &AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
    fn of<T: ArrowNumericType + std::fmt::Debug>(to: &DataType) -> Box<dyn Accumulator> {
        Box::new(WideSum::<T> { to: to.clone(), sum: T::Native::ZERO, values: 0 })
    }
    let to = call.return_type();
    Ok(match to {
        _ if call.is_distinct => {
            return not_impl_err!(
                "sum(DISTINCT) of {to} cannot stand here; use SELECT DISTINCT first"
            );
        }
        DataType::Interval(IntervalUnit::YearMonth) => of::<IntervalYearMonthType>(to),
        DataType::Interval(IntervalUnit::DayTime) => of::<IntervalDayTimeType>(to),
        DataType::Interval(IntervalUnit::MonthDayNano) => of::<IntervalMonthDayNanoType>(to),
        _ => of::<Decimal256Type>(to),
    })
}

#[derive(Debug)]
struct WideSum<T: ArrowNumericType> {
    to: DataType,
    sum: T::Native,
    values: usize,
}

impl<T: ArrowNumericType + std::fmt::Debug> Accumulator for WideSum<T> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let values = values[0].as_primitive::<T>();
        self.sum = self.sum.add_checked(sum_checked(values)?.unwrap_or_default())?;
        self.values += values.len() - values.null_count();
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let values = values[0].as_primitive::<T>();
        self.sum = self.sum.sub_checked(sum_checked(values)?.unwrap_or_default())?;
        self.values -= values.len() - values.null_count();
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![ScalarValue::new_primitive::<T>((self.values > 0).then_some(self.sum), &self.to)?])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.update_batch(states)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        match self.state()?.remove(0) {
            ScalarValue::Decimal256(Some(sum), digits, _)
                if !Decimal256Type::is_valid_decimal_precision(sum, digits) =>
            {
                Err(super::sum::overflow(&self.to))
            }
            sum => Ok(sum),
        }
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}
