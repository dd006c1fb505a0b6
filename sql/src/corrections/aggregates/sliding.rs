//! Aggregates over a frame that rows leave.
//!
//! DataFusion subtracts each value that leaves. With floats that keeps the rounding error of a large
//! value, and an infinity or a NaN, for the rest of the partition. Here a frame's result comes only of
//! the values that are in it.

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::common::{ScalarValue, internal_err};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDF};
use lanesql_engine::own::Accumulators;

use super::moments::{Formula, Moments, formula};
use crate::Result;

/// The functions that have a [`formula`].
#[derive(Debug)]
pub struct Floats;

impl Accumulators for Floats {
    fn sliding(&self, stock: &AggregateUDF, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        match formula(stock.name()).filter(|_| !call.is_distinct) {
            Some(formula) => Ok(Box::new(Frame {
                formula,
                older: Vec::new(),
                newer: Vec::new(),
                all_newer: Moments::default(),
            })),
            None => stock.create_sliding_accumulator(call),
        }
    }
}

/// A queue made of two stacks, so that a row takes constant time however wide the frame is.
#[derive(Debug)]
struct Frame {
    formula: Formula,
    /// The oldest row is last. Each entry covers its row and all before it in this list.
    older: Vec<Moments>,
    /// One entry for each row.
    newer: Vec<Moments>,
    all_newer: Moments,
}

impl Accumulator for Frame {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for row in Moments::of_rows(values) {
            self.all_newer = self.all_newer.and(row);
            self.newer.push(row);
        }
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for _ in 0..values[0].len() {
            if self.older.is_empty() {
                let mut later = Moments::default();
                self.older.extend(self.newer.drain(..).rev().map(|row| {
                    later = row.and(later);
                    later
                }));
                self.all_newer = Moments::default();
            }
            self.older.pop();
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let all = self.older.last().copied().unwrap_or_default().and(self.all_newer);
        Ok(ScalarValue::Float64(all.result(self.formula)))
    }

    fn size(&self) -> usize {
        size_of::<Self>() + (self.older.capacity() + self.newer.capacity()) * size_of::<Moments>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a frame has one phase")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        internal_err!("a frame has one phase")
    }
}

/// DataFusion's `bit_xor` gives 0 for a frame that its values have left, and ignores `DISTINCT` in groups.
#[derive(Debug)]
pub struct BitXor;

impl Accumulators for BitXor {
    fn sliding(&self, stock: &AggregateUDF, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Counted { inner: stock.create_sliding_accumulator(call)?, values: 0 }))
    }

    fn has_grouped(&self, stock: &AggregateUDF, call: AccumulatorArgs) -> bool {
        !call.is_distinct && stock.groups_accumulator_supported(call)
    }
}

/// It is NULL while it has no values.
#[derive(Debug)]
struct Counted {
    inner: Box<dyn Accumulator>,
    values: usize,
}

impl Accumulator for Counted {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.values += values[0].len() - values[0].logical_null_count();
        self.inner.update_batch(values)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.values -= values[0].len() - values[0].logical_null_count();
        self.inner.retract_batch(values)
    }

    fn supports_retract_batch(&self) -> bool {
        self.inner.supports_retract_batch()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let result = self.inner.evaluate()?;
        if self.values == 0 { ScalarValue::try_new_null(&result.data_type()) } else { Ok(result) }
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.inner.size()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a frame has one phase")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        internal_err!("a frame has one phase")
    }
}
