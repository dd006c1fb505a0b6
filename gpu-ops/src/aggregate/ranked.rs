//! Medians, percentiles and aggregates with an order. The rows are sorted and numbered within their groups,
//! and then each value that is wanted is the least of the one row that has its number. Those are an
//! ordinary sort, window and aggregate, so they stream and spill as those do.

use arrow::datatypes::DataType::{Float64, Int64};

use super::Grouping;
use crate::column::types::exact_number;
use crate::error::unsupported;
use crate::{
    Aggregate, Arithmetic, Bound, Comparison, Expr, Math, Position, Result, SortKey, TextFunction,
    Window, element_field,
};

/// The rows of each group in some order.
#[derive(Debug, Clone)]
pub struct Ranking {
    /// The groups' keys, and then that order's.
    keys: Vec<SortKey>,
    window: Window,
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

    /// With `steps`, the way from one value to the next has only so many.
    pub(super) fn percentile(
        &mut self,
        value: &Expr,
        fraction: f64,
        steps: Option<f64>,
    ) -> Result<Expr> {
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
        let weight = match steps.map(Expr::from) {
            Some(steps) => beyond
                .arithmetic(Multiply, &steps)?
                .math(Math::Trunc, None)?
                .arithmetic(Divide, &steps)?,
            None => beyond.clone(),
        };
        let start = low.cast(&Float64)?;
        let gained =
            high.cast(&Float64)?.arithmetic(Subtract, &start)?.arithmetic(Multiply, &weight)?;
        let between = start.arithmetic(Add, &gained)?.cast(value.data_type())?;
        beyond.compare(Comparison::Equal, &0.0.into())?.select(&low, &between)
    }

    pub(super) fn first(&mut self, value: &Expr, order: &[SortKey]) -> Result<Expr> {
        let is_first = self.window(order)?.position(Position::Row)?.is_below(1)?;
        self.only(value, &is_first)
    }

    pub(super) fn last(&mut self, value: &Expr, order: &[SortKey]) -> Result<Expr> {
        let window = self.window(order)?;
        let rows_left = window.position(Position::End)?.minus(window.position(Position::Row)?)?;
        self.only(value, &rows_left.is_below(2)?)
    }

    pub(super) fn joined(
        &mut self,
        value: &Expr,
        order: &[SortKey],
        separator: &str,
    ) -> Result<Expr> {
        // Each string has the separator before it, and a NULL gives nothing.
        let part = Expr::from(separator).text(TextFunction::Join, &["".into(), value.clone()])?;
        let all = self.window(order)?.concatenation(&part)?;
        let all = self.first(&all, order)?.substring(separator.chars().count() as i64 + 1, None)?;
        all.only_if(&Expr::whole(0).is_below(self.aggregate(Aggregate::Count(value.clone()))?)?)
    }

    pub(super) fn flattened(&mut self, lists: &Expr, order: &[SortKey]) -> Result<Expr> {
        if lists.encoded().and(element_field(lists.data_type())).is_none() {
            return Err(unsupported!("flattening {} has no kernel", lists.data_type()));
        }
        lists.map_parts(&mut |packed| {
            let all = self.window(order)?.concatenation(&packed.or_else(&Expr::no_bytes())?)?;
            let count = self.aggregate(Aggregate::Count(packed.clone()))?;
            self.first(&all, order)?.only_if(&Expr::whole(0).is_below(count)?)
        })
    }

    /// The value whose place among its group's, counted from 0, `place` makes of their number.
    fn ranked(&mut self, value: &Expr, place: impl Fn(&Expr) -> Result<Expr>) -> Result<Expr> {
        let window = self.window(&[SortKey::ascending(value)])?;
        let count = window.aggregate(
            Aggregate::Count(value.clone()),
            Bound::Unbounded,
            Bound::Unbounded,
        )?;
        let is_wanted =
            window.position(Position::Row)?.compare(Comparison::Equal, &place(&count)?)?;
        self.only(value, &is_wanted)
    }

    /// The value in the one row of its group that `is_wanted`.
    fn only(&mut self, value: &Expr, is_wanted: &Expr) -> Result<Expr> {
        value.map_parts(&mut |part| self.aggregate(Aggregate::Min(part.only_if(is_wanted)?)))
    }

    /// The window whose partitions are the groups, each in `order`.
    fn window(&mut self, order: &[SortKey]) -> Result<&mut Window> {
        let groups = Vec::from_iter(self.keys.iter().map(|(_, key)| key.clone()));
        let keys =
            Vec::from_iter(groups.iter().map(SortKey::ascending).chain(order.iter().cloned()));
        let known = self.rankings.iter().position(|ranking| ranking.keys == keys);
        let ranking = match known {
            Some(known) => &mut self.rankings[known],
            None => self.rankings.push_mut(Ranking { keys, window: Window::new(&groups, &[])? }),
        };
        Ok(&mut ranking.window)
    }
}
