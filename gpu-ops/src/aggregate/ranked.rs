//! Medians and percentiles. The rows are sorted and numbered within their groups, and then each
//! value that is wanted is the least of the one row that has its number. Those are an ordinary sort,
//! window and aggregate, so they stream and spill as those do.

use arrow::datatypes::DataType::{Float64, Int64};

use super::Grouping;
use crate::column::types::exact_number;
use crate::error::unsupported;
use crate::{
    Aggregate, Arithmetic, Bound, Comparison, Expr, Math, Position, Result, SortKey, Window,
};

/// DataFusion cuts the weight of an interpolation to millionths.
const WEIGHT_STEPS: f64 = 1e6;

/// The rows of each group in the order of one value.
#[derive(Debug, Clone)]
pub struct Ranking {
    value: Expr,
    keys: Vec<SortKey>,
    window: Window,
    /// The number of values in a row's group.
    count: Expr,
}

impl Grouping {
    /// Takes out the sorts that its rows need first, each with the window that then numbers them.
    pub(crate) fn take_rankings(&mut self) -> Vec<(Vec<SortKey>, Window)> {
        self.rankings.drain(..).map(|ranking| (ranking.keys, ranking.window)).collect()
    }

    pub(super) fn median(&mut self, value: &Expr) -> Result<Expr> {
        let data_type = value.data_type();
        if !data_type.is_floating() && exact_number(data_type).is_none() {
            return Err(unsupported!("the median of {data_type} has no kernel"));
        }
        let low = self.ranked(value, |count| count.minus(1)?.over(2)?.wrapped(&Int64))?;
        let high = self.ranked(value, |count| count.over(2)?.wrapped(&Int64))?;
        if !data_type.is_floating() {
            // The sum of two decimals may not fit 128 bits, so they are halved first.
            let twice_rest = low.floor_mod(2)?.plus(high.floor_mod(2)?)?;
            let floor = low.floor_div(2)?.plus(high.floor_div(2)?)?.plus(twice_rest.over(2)?)?;
            return floor
                .is_below(0)?
                .if_else(&floor.plus(twice_rest.floor_mod(2)?)?, &floor)?
                .wrapped(data_type);
        }
        let mean = low
            .arithmetic(Arithmetic::Add, &high)?
            .arithmetic(Arithmetic::Divide, &Expr::from(2.0).cast(data_type)?)?;
        let is_even = self.aggregate(Aggregate::Count(value.clone()))?.floor_mod(2)?.is_below(1)?;
        is_even.select(&mean, &low)
    }

    pub(super) fn percentile(&mut self, value: &Expr, fraction: f64) -> Result<Expr> {
        use Arithmetic::{Add, Divide, Multiply, Subtract};
        if !value.data_type().is_floating() || !(0.0..=1.0).contains(&fraction) {
            return Err(unsupported!("a percentile has a kernel only for floats, from 0 to 1"));
        }
        let place = |count: &Expr| {
            count
                .arithmetic(Subtract, &1_i64.into())?
                .cast(&Float64)?
                .arithmetic(Multiply, &fraction.into())
        };
        let mut nearest =
            |side| self.ranked(value, |count| place(count)?.math(side, None)?.convert(&Int64));
        let (low, high) = (nearest(Math::Floor)?, nearest(Math::Ceil)?);
        let place = place(&self.aggregate(Aggregate::Count(value.clone()))?)?;
        let beyond = place.arithmetic(Subtract, &place.math(Math::Floor, None)?)?;
        let steps = beyond.arithmetic(Multiply, &WEIGHT_STEPS.into())?.math(Math::Trunc, None)?;
        let (start, weight) =
            (low.cast(&Float64)?, steps.arithmetic(Divide, &WEIGHT_STEPS.into())?);
        let gained =
            high.cast(&Float64)?.arithmetic(Subtract, &start)?.arithmetic(Multiply, &weight)?;
        let between = start.arithmetic(Add, &gained)?.cast(value.data_type())?;
        beyond.compare(Comparison::Equal, &0.0.into())?.select(&low, &between)
    }

    /// The value whose place among its group's, counted from 0, `place` makes of their number.
    fn ranked(&mut self, value: &Expr, place: impl Fn(&Expr) -> Result<Expr>) -> Result<Expr> {
        let ranking = match self.rankings.iter().position(|ranking| ranking.value == *value) {
            Some(known) => &self.rankings[known],
            None => {
                let groups = Vec::from_iter(self.keys.iter().map(|(_, key)| key.clone()));
                let keys = groups.iter().chain([value]).map(SortKey::ascending).collect();
                let mut window = Window::new(&groups, &[])?;
                let count = window.aggregate(
                    Aggregate::Count(value.clone()),
                    Bound::Unbounded,
                    Bound::Unbounded,
                )?;
                self.rankings.push_mut(Ranking { value: value.clone(), keys, window, count })
            }
        };
        let is_wanted = ranking
            .window
            .position(Position::Row)?
            .compare(Comparison::Equal, &place(&ranking.count)?)?;
        self.aggregate(Aggregate::Min(value.only_if(&is_wanted)?))
    }
}
