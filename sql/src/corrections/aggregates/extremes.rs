//! The grouped `min` and `max` of floats. DataFusion starts each group from the largest finite float, so
//! that a group of infinities or NaNs gives that, and skips a NaN or not by where it comes.

use std::cmp::Ordering;

use datafusion::arrow::array::{ArrowNativeTypeOp, ArrowPrimitiveType};
use datafusion::arrow::datatypes::{DataType, Float16Type, Float32Type, Float64Type};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{AggregateUDF, GroupsAccumulator};
use datafusion_functions_aggregate_common::aggregate::groups_accumulator::prim_op::PrimitiveGroupsAccumulator;
use lanesql_engine::own::Accumulators;

use crate::Result;

#[derive(Debug)]
pub struct Extremes;

impl Accumulators for Extremes {
    fn grouped(
        &self,
        stock: &AggregateUDF,
        call: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        let wins =
            if stock.is_descending() == Some(true) { Ordering::Greater } else { Ordering::Less };
        Ok(match call.return_type() {
            DataType::Float16 => in_total_order::<Float16Type>(wins),
            DataType::Float32 => in_total_order::<Float32Type>(wins),
            _ => in_total_order::<Float64Type>(wins),
        })
    }
}

fn in_total_order<T: ArrowPrimitiveType + Send>(wins: Ordering) -> Box<dyn GroupsAccumulator> {
    let keep_better = move |best: &mut T::Native, value: T::Native| {
        if value.compare(*best) == wins {
            *best = value;
        }
    };
    let worst = if wins == Ordering::Less {
        T::Native::MAX_TOTAL_ORDER
    } else {
        T::Native::MIN_TOTAL_ORDER
    };
    Box::new(
        PrimitiveGroupsAccumulator::<T, _>::new(&T::DATA_TYPE, keep_better)
            .with_starting_value(worst),
    )
}
