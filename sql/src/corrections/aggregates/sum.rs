//! A sum of integers, decimals or durations that does not fit its type is an error. DataFusion wraps it.
//!
//! Sums are kept in 128 bits, and checked only at the end, so the order of the rows does not matter.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Decimal128Array, PrimitiveArray,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal32Type, Decimal64Type, Decimal128Type, Field, FieldRef,
    Int64Type, UInt64Type,
};
use datafusion::arrow::error::ArrowError;
use datafusion::common::ScalarValue;
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::functions_aggregate::count::count;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::format_state_name;
use datafusion::logical_expr::{Accumulator, AggregateUDF, EmitTo, Expr, GroupsAccumulator};
use datafusion::physical_expr::NullState;
use datafusion_functions_aggregate_common::aggregate::groups_accumulator::nulls::{
    filtered_null_mask, set_nulls,
};
use lanesql_engine::own::Accumulators;

use super::sliding::Floats;
use super::wide_sum::{self, is_wide};
use crate::Result;
use crate::corrections::overflow::{ADD, MULTIPLY};

/// A sum has ten digits more than its decimals, and with this many it needs 10^16 rows to wrap.
const SAFE_DIGITS: u8 = 22;

pub fn can_overflow(argument: &DataType) -> bool {
    use DataType::*;
    matches!(*argument, Int64 | UInt64 | Duration(_) | Decimal32(..) | Decimal64(..))
        || matches!(*argument, Decimal128(digits, _) if digits > SAFE_DIGITS)
        || is_wide(argument)
}

#[derive(Debug)]
pub struct Sum;

impl Accumulators for Sum {
    fn single(&self, stock: &AggregateUDF, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let to = call.return_type().clone();
        if to.is_floating() {
            return stock.accumulator(call);
        }
        if is_wide(&to) {
            return wide_sum::accumulator(&call);
        }
        let copies = call.is_distinct.then(HashMap::new);
        Ok(Box::new(Single { to, total: Total::default(), values: 0, copies }))
    }

    fn sliding(&self, stock: &AggregateUDF, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        if call.return_type().is_floating() {
            Floats.sliding(stock, call)
        } else {
            self.single(stock, call)
        }
    }

    fn has_grouped(&self, stock: &AggregateUDF, call: AccumulatorArgs) -> bool {
        !is_wide(call.return_type()) && stock.groups_accumulator_supported(call)
    }

    fn grouped(
        &self,
        stock: &AggregateUDF,
        call: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        let to = call.return_type().clone();
        if to.is_floating() {
            return stock.create_groups_accumulator(call);
        }
        Ok(Box::new(Grouped { to, sums: Vec::new(), wraps: Vec::new(), nulls: NullState::new() }))
    }

    fn state_fields(&self, stock: &AggregateUDF, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        if call.return_type().is_floating() || is_wide(call.return_type()) {
            return stock.state_fields(call);
        }
        let partial = partial_type(call.return_type());
        let state = if call.is_distinct { DataType::new_list(partial, true) } else { partial };
        Ok(vec![Arc::new(Field::new(format_state_name(call.name, "sum"), state, true))])
    }

    /// Many sums of `value + constant` then share one sum and one count.
    fn of_shifted(&self, call: &AggregateFunction, value: &Expr, constant: &Expr) -> Option<Expr> {
        matches!(constant.as_literal()?, ScalarValue::Int64(Some(_))).then(|| {
            let shift = MULTIPLY.call(vec![constant.clone(), count(value.clone())]);
            ADD.call(vec![call.func.call(vec![value.clone()]), shift])
        })
    }
}

/// The type in which a sum goes from one phase to the next.
fn partial_type(result: &DataType) -> DataType {
    match *result {
        DataType::Decimal32(_, scale)
        | DataType::Decimal64(_, scale)
        | DataType::Decimal128(_, scale) => DataType::Decimal128(38, scale),
        _ => DataType::Decimal128(38, 0),
    }
}

/// The whole numbers that `values` are stored as.
fn widened(values: &dyn Array) -> Result<Decimal128Array> {
    fn widen<T: ArrowPrimitiveType<Native: Into<i128>>>(values: &dyn Array) -> Decimal128Array {
        values.as_primitive::<T>().unary(Into::into)
    }
    Ok(match values.data_type() {
        DataType::Decimal128(..) => values.as_primitive().clone(),
        DataType::Decimal64(..) => widen::<Decimal64Type>(values),
        DataType::Decimal32(..) => widen::<Decimal32Type>(values),
        DataType::UInt64 => widen::<UInt64Type>(values),
        _ => widen::<Int64Type>(&cast(values, &DataType::Int64)?),
    })
}

/// `sums` as values of the type `to`, or the error that one does not fit.
fn narrowed(sums: Decimal128Array, to: &DataType) -> Result<ArrayRef> {
    fn narrow<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(
        sums: &Decimal128Array,
        digits: u8,
    ) -> Option<PrimitiveArray<T>> {
        let bound = 10_u128.pow(digits.into());
        sums.try_unary(|sum| {
            T::Native::try_from(sum).ok().filter(|_| sum.unsigned_abs() < bound).ok_or(())
        })
        .ok()
    }
    fn typed<T: ArrowPrimitiveType>(
        sums: Option<PrimitiveArray<T>>,
        to: &DataType,
    ) -> Option<ArrayRef> {
        Some(Arc::new(sums?.with_data_type(to.clone())))
    }
    let narrowed = match *to {
        DataType::Decimal128(digits, _) => typed(narrow::<Decimal128Type>(&sums, digits), to),
        DataType::Decimal64(digits, _) => typed(narrow::<Decimal64Type>(&sums, digits), to),
        DataType::Decimal32(digits, _) => typed(narrow::<Decimal32Type>(&sums, digits), to),
        DataType::UInt64 => typed(narrow::<UInt64Type>(&sums, 20), to),
        _ => narrow::<Int64Type>(&sums, 19).map(|sums| cast(&sums, to)).transpose()?,
    };
    narrowed.ok_or_else(|| overflow(to))
}

pub fn overflow(to: &DataType) -> crate::Error {
    ArrowError::ArithmeticOverflow(format!("a sum does not fit {to}")).into()
}

/// A sum in 128 bits, and how often it has wrapped upwards less how often downwards.
#[derive(Debug, Clone, Copy, Default)]
struct Total {
    sum: i128,
    wraps: i64,
}

fn add(sum: &mut i128, wraps: &mut i64, value: i128) {
    let has_wrapped;
    (*sum, has_wrapped) = sum.overflowing_add(value);
    if has_wrapped {
        *wraps += value.signum() as i64;
    }
}

#[derive(Debug)]
struct Single {
    to: DataType,
    total: Total,
    values: usize,
    /// For `DISTINCT`: how often each value is there.
    copies: Option<HashMap<i128, usize>>,
}

impl Single {
    fn result(&self, to: &DataType) -> Result<ScalarValue> {
        if self.total.wraps != 0 {
            return Err(overflow(to));
        }
        let sum = Decimal128Array::from(vec![(self.values > 0).then_some(self.total.sum)]);
        ScalarValue::try_from_array(&narrowed(sum, to)?, 0)
    }
}

impl Accumulator for Single {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let values = widened(&values[0])?;
        self.values += values.len() - values.null_count();
        let Total { mut sum, mut wraps } = self.total;
        match &mut self.copies {
            None if values.null_count() == 0 => {
                values.values().iter().for_each(|&value| add(&mut sum, &mut wraps, value))
            }
            None => values.iter().flatten().for_each(|value| add(&mut sum, &mut wraps, value)),
            Some(copies) => {
                for value in values.iter().flatten() {
                    if *copies.entry(value).and_modify(|copies| *copies += 1).or_insert(1) == 1 {
                        add(&mut sum, &mut wraps, value);
                    }
                }
            }
        }
        self.total = Total { sum, wraps };
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for value in widened(&values[0])?.iter().flatten() {
            self.values -= 1;
            if let Some(copies) = &mut self.copies
                && let Some(left @ 1..) = copies.remove(&value).map(|copies| copies - 1)
            {
                copies.insert(value, left);
                continue;
            }
            add(&mut self.total.sum, &mut self.total.wraps, value.wrapping_neg());
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let partial = partial_type(&self.to);
        let Some(copies) = &self.copies else { return Ok(vec![self.result(&partial)?]) };
        let values =
            Decimal128Array::from_iter_values(copies.keys().copied()).with_data_type(partial);
        Ok(vec![SingleRowListArrayBuilder::new(Arc::new(values)).build_list_scalar()])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        match states[0].as_list_opt::<i32>() {
            Some(lists) => {
                lists.iter().flatten().try_for_each(|values| self.update_batch(&[values]))
            }
            None => self.update_batch(states),
        }
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.result(&self.to)
    }

    fn size(&self) -> usize {
        size_of::<Self>()
            + self.copies.as_ref().map_or(0, HashMap::capacity) * size_of::<(i128, usize)>()
    }
}

#[derive(Debug)]
struct Grouped {
    to: DataType,
    sums: Vec<i128>,
    /// As in [`Total`]. They are apart from the sums because they are next to never touched.
    wraps: Vec<i64>,
    nulls: NullState,
}

impl Grouped {
    fn emit(&mut self, groups: EmitTo, to: &DataType) -> Result<ArrayRef> {
        let sums = Decimal128Array::new(
            groups.take_needed(&mut self.sums).into(),
            self.nulls.build(groups),
        );
        if groups.take_needed(&mut self.wraps).iter().any(|&wraps| wraps != 0) {
            return Err(overflow(to));
        }
        narrowed(sums, to)
    }
}

impl GroupsAccumulator for Grouped {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.sums.resize(group_count, 0);
        self.wraps.resize(group_count, 0);
        let update =
            |group: usize, value| add(&mut self.sums[group], &mut self.wraps[group], value);
        self.nulls.accumulate(groups, &widened(&values[0])?, filter, group_count, update);
        Ok(())
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        groups: &[usize],
        group_count: usize,
    ) -> Result<()> {
        self.update_batch(states, groups, None, group_count)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let states = widened(&values[0])?.with_data_type(partial_type(&self.to));
        let nulls = filtered_null_mask(filter, &states);
        Ok(vec![Arc::new(set_nulls(states, nulls))])
    }

    fn state(&mut self, groups: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.emit(groups, &partial_type(&self.to))?])
    }

    fn evaluate(&mut self, groups: EmitTo) -> Result<ArrayRef> {
        self.emit(groups, &self.to.clone())
    }

    fn size(&self) -> usize {
        self.sums.capacity() * size_of::<i128>()
            + self.wraps.capacity() * size_of::<i64>()
            + self.nulls.size()
    }
}
