//! Aggregates over a frame that rows leave.
//!
//! DataFusion subtracts each value that leaves. With floats that keeps the rounding error of a large
//! value, and an infinity or a NaN, for the rest of the partition. Here a frame's result comes only of
//! the values that are in it.

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::Float64Type;
use datafusion::common::{ScalarValue, internal_err};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDF};
use lanesql_engine::own::Accumulators;

use crate::Result;

/// What all the functions need to know of some pairs `(y, x)`. A lone argument is both.
#[derive(Debug, Clone, Copy, Default)]
pub struct Moments {
    count: f64,
    sum_y: f64,
    mean_y: f64,
    mean_x: f64,
    /// The sums of the products of distances from the means.
    yy: f64,
    xx: f64,
    xy: f64,
}

impl Moments {
    fn of_pair(y: f64, x: f64) -> Self {
        let spread = |value: f64| if value.is_finite() { 0.0 } else { f64::NAN };
        let (yy, xx) = (spread(y), spread(x));
        Self { count: 1.0, sum_y: 0.0 + y, mean_y: y, mean_x: x, yy, xx, xy: yy + xx }
    }

    /// Those of both sets together, by the formula of Chan, Golub and LeVeque.
    fn and(self, other: Self) -> Self {
        if self.count == 0.0 || other.count == 0.0 {
            return if self.count == 0.0 { other } else { self };
        }
        let (count, dy, dx) =
            (self.count + other.count, other.mean_y - self.mean_y, other.mean_x - self.mean_x);
        let share = other.count / count;
        Self {
            count,
            sum_y: self.sum_y + other.sum_y,
            mean_y: self.mean_y + dy * share,
            mean_x: self.mean_x + dx * share,
            yy: self.yy + other.yy + dy * dy * self.count * share,
            xx: self.xx + other.xx + dx * dx * self.count * share,
            xy: self.xy + other.xy + dx * dy * self.count * share,
        }
    }
}

/// A function's result for at least one pair.
type Formula = fn(Moments) -> Option<f64>;

pub fn formula(name: &str) -> Option<Formula> {
    fn ratio(dividend: f64, divisor: f64) -> Option<f64> {
        (divisor != 0.0).then(|| dividend / divisor)
    }
    Some(match name {
        "sum" => |m| Some(m.sum_y),
        "avg" => |m| ratio(m.sum_y, m.count),
        "var" => |m| ratio(m.yy, m.count - 1.0),
        "var_pop" => |m| ratio(m.yy, m.count),
        "stddev" => |m| ratio(m.yy, m.count - 1.0).map(f64::sqrt),
        "stddev_pop" => |m| ratio(m.yy, m.count).map(f64::sqrt),
        "covar_samp" => |m| ratio(m.xy, m.count - 1.0),
        "covar_pop" => |m| ratio(m.xy, m.count),
        "corr" => |m| ratio(m.xy, m.xx.sqrt() * m.yy.sqrt()),
        "regr_avgx" => |m| Some(m.mean_x),
        "regr_avgy" => |m| Some(m.mean_y),
        "regr_sxx" => |m| Some(m.xx),
        "regr_syy" => |m| Some(m.yy),
        "regr_sxy" => |m| Some(m.xy),
        "regr_slope" => |m| ratio(m.xy, m.xx),
        "regr_intercept" => |m| Some(m.mean_y - ratio(m.xy, m.xx)? * m.mean_x),
        "regr_r2" => |m| ratio(m.xy * m.xy, m.xx * m.yy),
        _ => return None,
    })
}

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
        let [ys, xs] =
            [0, values.len() - 1].map(|position| values[position].as_primitive::<Float64Type>());
        for (y, x) in ys.iter().zip(xs) {
            let row = y.zip(x).map_or_else(Moments::default, |(y, x)| Moments::of_pair(y, x));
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
        Ok(ScalarValue::Float64((self.formula)(all).filter(|_| all.count > 0.0)))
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
