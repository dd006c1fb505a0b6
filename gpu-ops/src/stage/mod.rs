//! Rows on the device and the steps that they have yet to take: what `codegen` turns into a kernel.
//!
//! A stage is only data. Operators take stages and give stages, and so each is fused with whatever
//! comes before it.

mod expansion;
mod probe;

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

pub use expansion::Expansion;
pub use probe::{Probe, Yield};

use crate::device::Buffer;
use crate::expr::{ColumnSet, columns_of};
use crate::index::{JoinTable, KeyRange};
use crate::{Chunk, Column, ColumnId, Expr, Result};

/// Where a column's value comes from. Nothing is loaded or computed before it is needed.
#[derive(Debug, Clone)]
pub enum Binding {
    /// This column's value at the current row.
    Stored(Column),
    Computed(Expr),
    /// A group key, worked out from the row's number, which is a slot of a perfect hash.
    KeyOfSlot(KeyRange),
    /// The number of the row that a probe finds.
    Match(Arc<Probe>),
    /// The current row's own number.
    Number,
    /// A random float, which is a hash of that number.
    Random {
        seed: i64,
    },
    /// Part of an element of this list, which its step provides.
    Element(Expr),
    /// The row number that this buffer holds at the current row.
    RowIn(Buffer),
    /// This column's value at another row: a `Match` or a `RowIn`.
    Fetched {
        column: Column,
        row: Expr,
    },
    /// A value of this column that a join has copied to that row of `slots`. Empty slots hold no value.
    Inlined {
        column: Column,
        slots: Column,
        row: Expr,
    },
}

/// Something that drops rows, or multiplies them.
#[derive(Debug, Clone)]
pub enum Step {
    Filter(Expr),
    Probe(Arc<Probe>),
    Expand(Arc<Expansion>),
}

impl Step {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Filter(_) => "filter",
            Self::Probe(_) => "probe",
            Self::Expand(_) => "expand",
        }
    }

    pub fn multiplies(&self) -> bool {
        self.most_rows() > 1
    }

    /// The most rows that it makes of one.
    fn most_rows(&self) -> u64 {
        match self {
            Self::Filter(_) => 1,
            Self::Probe(probe) => probe.most_matches(),
            Self::Expand(expansion) => expansion.most_elements(),
        }
    }

    /// The columns that it gives values to.
    pub fn columns(&self) -> Vec<&Expr> {
        match self {
            Self::Filter(_) => Vec::new(),
            Self::Probe(probe) => vec![&probe.matched],
            Self::Expand(expansion) => expansion.columns.iter().collect(),
        }
    }
}

/// Some rows of one chunk, the columns in scope, and the steps that the rows have yet to take.
#[derive(Debug, Clone, Default)]
pub struct Stage {
    pub rows: usize,
    /// The rows are this far into the selection or, without one, into the chunk.
    pub skip: usize,
    pub selection: Option<Buffer>,
    pub bindings: BTreeMap<ColumnId, (Expr, Binding)>,
    pub steps: Vec<Step>,
    /// Expressions whose distinct values are known already. Listing an expression's values runs the steps
    /// before it again, and those find the values of their own expressions here.
    pub listed: Vec<(Expr, Chunk)>,
}

impl Stage {
    /// All of `chunk`, whose columns are `columns`.
    pub fn over(columns: &[Expr], chunk: Chunk) -> Self {
        let mut stage = Self { rows: chunk.rows, ..Self::default() };
        for (name, column) in columns.iter().zip(chunk.columns) {
            stage.bind(name, Binding::Stored(column));
        }
        stage
    }

    /// All the rows of a join's table.
    pub fn of_table(table: &JoinTable) -> Self {
        let (names, columns): (Vec<_>, _) = table.payload.iter().cloned().unzip();
        Self::over(&names, Chunk { rows: table.rows, columns })
    }

    pub fn bind(&mut self, column: &Expr, binding: Binding) {
        self.bindings.extend(column.as_column().map(|id| (id, (column.clone(), binding))));
    }

    pub fn binding(&self, id: ColumnId) -> Option<&Binding> {
        self.bindings.get(&id).map(|(_, binding)| binding)
    }

    /// The columns that `exprs` are, if they are on the device already, row for row.
    pub fn stored(&self, exprs: &[Expr]) -> Option<Vec<Column>> {
        if !self.steps.is_empty() || self.selection.is_some() {
            return None;
        }
        let stored = |expr: &Expr| match self.binding(expr.as_column()?)? {
            Binding::Stored(column) if column.len == self.rows => Some(column.clone()),
            _ => None,
        };
        exprs.iter().map(stored).collect()
    }

    /// The device memory that its columns keep in use.
    pub fn size_in_bytes(&self) -> usize {
        let size = |(_, binding): &(Expr, Binding)| match binding {
            Binding::Stored(column) | Binding::Fetched { column, .. } => column.size_in_bytes(),
            Binding::Inlined { slots, .. } => slots.size_in_bytes(),
            Binding::RowIn(rows) => rows.len(),
            _ => 0,
        };
        self.bindings.values().map(size).sum::<usize>()
            + self.selection.as_ref().map_or(0, Buffer::len)
    }

    pub fn multiplies(&self) -> bool {
        self.steps.iter().any(Step::multiplies)
    }

    /// The most rows that the steps can make of so many.
    pub fn row_bound(&self, rows: usize) -> u64 {
        self.steps.iter().map(Step::most_rows).fold(rows as u64, u64::saturating_mul)
    }

    /// Adds a step, ahead of the probes that it does not depend on and that keep more rows.
    ///
    /// The tables have been built by now, so this order comes from counts, not from estimates. The join
    /// order cannot wait for counts, since a streamed input is read only once.
    pub fn push(&mut self, step: Step) {
        let (reads, can_fail) = match &step {
            Step::Filter(condition) => self.trace([condition]),
            Step::Probe(probe) => self.trace(probe.exprs()),
            Step::Expand(_) => return self.steps.push(step),
        };
        let looks_up = reads.iter().any(
            |id| matches!(self.binding(*id), Some(Binding::Match(probe)) if probe.is_optional()),
        );
        let share_kept = match &step {
            _ if can_fail => f64::INFINITY,
            Step::Probe(probe) => probe.share_kept(),
            Step::Filter(_) if looks_up => 1.0,
            Step::Filter(_) | Step::Expand(_) => 0.0,
        };
        let needed = |step: &Step| !columns_of(step.columns()).is_disjoint(&reads);
        let weaker = |step: &Step| match step {
            Step::Filter(_) => false,
            Step::Probe(probe) => probe.share_kept() > share_kept,
            Step::Expand(_) => share_kept < f64::MAX,
        };
        let earliest = self.steps.iter().rposition(needed).map_or(0, |last| last + 1);
        let ahead_of = self.steps[earliest..].iter().position(weaker);
        self.steps.insert(ahead_of.map_or(self.steps.len(), |position| earliest + position), step);
    }

    /// Every column that computing `exprs` touches, however indirectly, and whether that can fail.
    fn trace<'a>(&'a self, exprs: impl IntoIterator<Item = &'a Expr>) -> (ColumnSet, bool) {
        let mut pending: Vec<_> = exprs.into_iter().collect();
        let (mut reads, mut can_fail) = (ColumnSet::new(), false);
        while let Some(expr) = pending.pop() {
            can_fail |= expr.can_fail();
            for id in columns_of([expr]).into_iter().filter(|id| reads.insert(*id)) {
                match self.binding(id) {
                    Some(
                        Binding::Computed(expr)
                        | Binding::Element(expr)
                        | Binding::Fetched { row: expr, .. }
                        | Binding::Inlined { row: expr, .. },
                    ) => pending.push(expr),
                    Some(Binding::Match(probe)) => pending.extend(probe.exprs()),
                    _ => {}
                }
            }
        }
        (reads, can_fail)
    }
}

/// A pipeline's chunks, each with its steps still to run. There is always at least one.
pub type Stages<'a> = Box<dyn Iterator<Item = Result<Stage>> + 'a>;

/// A stage over each of `chunks`, whose columns are `columns`.
pub fn stages_over<'a>(
    columns: &[Expr],
    chunks: impl Iterator<Item = Result<Chunk>> + 'a,
) -> Stages<'a> {
    let columns = columns.to_vec();
    Box::new(chunks.map_ok(move |chunk| Stage::over(&columns, chunk)))
}

/// The stages of each of `parts` in turn.
pub fn chained<'a>(parts: impl Iterator<Item = Result<Stages<'a>>> + 'a) -> Stages<'a> {
    Box::new(parts.flatten_ok().map(Result::flatten))
}

pub fn only(stage: Stage) -> Stages<'static> {
    Box::new([Ok(stage)].into_iter())
}
