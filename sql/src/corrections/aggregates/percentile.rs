//! `percentile_cont`. DataFusion cuts the weight between two values to millionths, so that a third of the
//! way from 0 to 3,000,000 is 999,999.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type, Schema};
use datafusion::common::ScalarValue;
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDF, EmitTo, GroupsAccumulator};
use lanesql_engine::own::Accumulators;

use crate::Result;

#[derive(Debug)]
pub struct Percentile;

impl Accumulators for Percentile {
    fn single(&self, stock: &AggregateUDF, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Values { call: Call::new(stock, call)?, values: VecDeque::new() }))
    }

    fn sliding(&self, stock: &AggregateUDF, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.single(stock, call)
    }

    fn grouped(
        &self,
        stock: &AggregateUDF,
        call: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        let lists = stock.create_groups_accumulator(call.clone())?;
        Ok(Box::new(Groups { call: Call::new(stock, call)?, lists }))
    }
}

#[derive(Debug)]
struct Call {
    /// Of the way from the least value to the greatest.
    fraction: f64,
    is_distinct: bool,
    data_type: DataType,
}

impl Call {
    fn new(stock: &AggregateUDF, call: AccumulatorArgs) -> Result<Self> {
        // That refuses any fraction but a constant from 0 to 1.
        stock.accumulator(call.clone())?;
        let no_rows = RecordBatch::new_empty(Arc::new(Schema::empty()));
        let fraction = doubles(&call.exprs[1].evaluate(&no_rows)?.to_array(1)?)?.value(0);
        let descends = call.order_bys.first().is_some_and(|key| key.options.descending);
        Ok(Self {
            fraction: if descends { 1.0 - fraction } else { fraction },
            is_distinct: call.is_distinct,
            data_type: call.return_type().clone(),
        })
    }

    fn of(&self, mut values: Vec<f64>) -> Option<f64> {
        if self.is_distinct {
            values.sort_unstable_by(f64::total_cmp);
            values.dedup_by_key(|value| value.to_bits());
        }
        let place = self.fraction * values.len().checked_sub(1)? as f64;
        let (_, &mut low, above) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
        if place.fract() == 0.0 {
            return Some(low);
        }
        let high = above.iter().copied().min_by(f64::total_cmp)?;
        Some(low + (high - low) * place.fract())
    }
}

fn doubles(floats: &dyn Array) -> Result<Float64Array> {
    Ok(cast(floats, &DataType::Float64)?.as_primitive::<Float64Type>().clone())
}

/// Those of one group or frame, oldest first.
#[derive(Debug)]
struct Values {
    call: Call,
    values: VecDeque<f64>,
}

impl Accumulator for Values {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.values.extend(doubles(&values[0])?.iter().flatten());
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.values.drain(..values[0].len() - values[0].null_count());
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let values = Float64Array::from(Vec::from(std::mem::take(&mut self.values)));
        let values = cast(&values, &self.call.data_type)?;
        Ok(vec![SingleRowListArrayBuilder::new(values).build_list_scalar()])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        states[0].as_list::<i32>().iter().flatten().try_for_each(|list| self.update_batch(&[list]))
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::Float64(self.call.of(self.values.clone().into())).cast_to(&self.call.data_type)
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.values.capacity() * size_of::<f64>()
    }
}

struct Groups {
    call: Call,
    /// DataFusion's accumulator, whose state is a list of each group's values.
    lists: Box<dyn GroupsAccumulator>,
}

impl GroupsAccumulator for Groups {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.lists.update_batch(values, groups, filter, count)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.lists.merge_batch(states, groups, count)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        self.lists.state(emit_to)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        self.lists.convert_to_state(values, filter)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let state = self.lists.state(emit_to)?;
        let lists = state[0].as_list::<i32>();
        let values = doubles(lists.values())?;
        let of_group = |ends: &[i32]| {
            self.call.of(values.values()[ends[0] as usize..ends[1] as usize].to_vec())
        };
        let results: Float64Array = lists.offsets().windows(2).map(of_group).collect();
        Ok(cast(&results, &self.call.data_type)?)
    }

    fn size(&self) -> usize {
        self.lists.size()
    }
}
