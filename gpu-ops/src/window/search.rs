//! Where a value would stand among the sorted keys of a partition, by a binary search from each row.

use arrow::compute::SortOptions;
use arrow::datatypes::DataType;

use super::{Position, Window};
use crate::reduce::Sweep;
use crate::stage::Stage;
use crate::tuning::SEARCH_STEPS_PER_KERNEL;
use crate::{Column, Comparison, Expr, Job, Result, SortKey};

/// Which end of a frame is [searched for](Window::search). Keys that equal the limit are in the frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Edge {
    /// Its first row.
    Start,
    /// Its last row.
    End,
}

#[derive(Debug, Clone)]
pub struct Search {
    pub key: SortKey,
    pub limit: Expr,
    pub edge: Edge,
    /// The number of the partition's rows before the edge.
    pub position: Expr,
}

impl Search {
    /// The values of its position, for the rows of `stage`, which have these keys and limits.
    pub fn run(
        &self,
        job: &Job,
        window: &Window,
        stage: &Stage,
        [keys, limits]: &[Column; 2],
    ) -> Result<Column> {
        let new_sweep = || Sweep { stage: stage.clone(), row: window.row.clone() };
        let (rows, mut found) = (window.position(Position::End)?, None::<Column>);
        let kernels = (stage.rows.max(1).ilog2() + 1).div_ceil(SEARCH_STEPS_PER_KERNEL);
        for kernel in (0..kernels).rev() {
            let mut sweep = new_sweep();
            let limit = sweep.fetch_one(limits, &window.row)?;
            let mut position = match &found {
                Some(found) => sweep.fetch_one(found, &window.row)?,
                None => 0_i64.into(),
            };
            for step in (0..SEARCH_STEPS_PER_KERNEL).rev() {
                let further = position.plus(1_i64 << (kernel * SEARCH_STEPS_PER_KERNEL + step))?;
                let is_inside = rows.is_below(&further)?.not()?;
                let row = window.partition.start.plus(&further)?.minus(1)?.only_if(&is_inside)?;
                let moves =
                    is_inside.and(&self.is_before(&sweep.fetch_one(keys, &row)?, &limit)?)?;
                position = moves.select(&further.wrapped(&DataType::Int64)?, &position)?;
            }
            found = sweep.write(job, &[position.least(&rows)?])?.pop();
        }
        found.ok_or_else(|| crate::error::invalid!("a search has no steps"))
    }

    /// Whether a row with `key` comes before the edge. It is never NULL.
    fn is_before(&self, key: &Expr, limit: &Expr) -> Result<Expr> {
        let SortOptions { descending, nulls_first } = self.key.options();
        let ascending = match self.edge {
            Edge::Start => Comparison::Less,
            Edge::End => Comparison::LessOrEqual,
        };
        let turned = |is_turned| if is_turned { ascending.mirrored() } else { ascending };
        let of_nulls = key.is_null()?.compare(turned(nulls_first), &limit.is_null()?)?;
        key.compare_totally(turned(descending), limit)?.or_else(&of_nulls)
    }
}
