//! Reduces one chunk: gives each group a slot, and updates that slot's cells.

use arrow::datatypes::DataType;

use super::Grouping;
use super::cells::Cells;
use super::placement::Placement;
use crate::accumulator::Accumulator;
use crate::codegen::{Sameness, Translator};
use crate::index::{PerfectHash, RowTable};
use crate::stage::{Binding, Stage, Step};
use crate::tuning::{ACCUMULATORS_PER_KERNEL, DIRECT_SLOTS_ALWAYS, GROUP_SLOTS_PER_ROW};
use crate::{Column, Comparison, Expr, Job, Result};

/// How a group gets its slot.
#[derive(Clone)]
enum Slots {
    Direct(PerfectHash),
    /// A group's slot is the number of its first row in these key columns, so its keys need no copying.
    FirstRows(RowTable, Vec<Column>),
}

impl Grouping {
    /// The stage whose rows are the groups of `stage`. Its rows are slots, and a filter drops
    /// those that no row reached, so whatever follows is fused with reading them out.
    pub(super) fn reduce(&self, job: &Job, stage: Stage) -> Result<Stage> {
        if let Some(reducer) = &self.reducer {
            return self.reduce_sorted(job, stage, reducer);
        }
        if let Some(groups) = self.reduce_in_place(job, &stage)? {
            return Ok(groups);
        }
        // Hashing, and the extremes of wide values, refer to rows by number: write the rows out.
        let chunk = self.written_inputs(job, stage)?;
        let columns = chunk.new_names()?;
        let groups = self.reading(&columns).reduce_in_place(job, &Stage::over(&columns, chunk))?;
        groups.ok_or_else(|| crate::error::invalid!("stored columns were not recognised"))
    }

    /// The same grouping, with `columns` in place of its [inputs](Self::inputs).
    fn reading(&self, columns: &[Expr]) -> Self {
        let mut copy = self.clone();
        let arguments =
            copy.accumulators.iter_mut().filter_map(|(_, accumulator)| accumulator.argument_mut());
        for (input, column) in
            copy.keys.iter_mut().map(|(_, key)| key).chain(arguments).zip(columns)
        {
            *input = column.clone();
        }
        copy
    }

    /// As [`reduce`](Self::reduce), unless that needs stored columns and the inputs are not.
    fn reduce_in_place(&self, job: &Job, stage: &Stage) -> Result<Option<Stage>> {
        let (mut groups, mut slots) = (None, None);
        for accumulators in self.passes() {
            let pass = |slots: &Option<Slots>, pivots: &[Column]| {
                stage.with_kernel(job, |kernel| {
                    self.run_pass(kernel, stage, accumulators, slots.clone(), pivots)
                })
            };
            let Some((used, mut cells, mut states)) = pass(&slots, &[])? else { return Ok(None) };
            // The first value to arrive may be far from the others, and the mean is a better pivot.
            let means = cells.means(job, &states)?;
            if !means.is_empty()
                && let Some(again) = pass(&Some(used.clone()), &means)?
            {
                (_, cells, states) = again;
            }
            let groups = groups.get_or_insert_with(|| self.keys_of(&used, stage.rows));
            self.bind_results(groups, accumulators, &cells, &states)?;
            slots = Some(used);
        }
        Ok(groups)
    }

    /// The accumulators, as many at a time as one kernel has arguments for. There is at least one pass.
    fn passes(&self) -> Vec<&[(Expr, Accumulator)]> {
        let (mut passes, mut rest) = (Vec::new(), &self.accumulators[..]);
        // A spread stays together.
        let can_cut = |rest: &[(Expr, Accumulator)], cut: usize| {
            let mut later = rest[cut..].iter().enumerate();
            later.all(|(after, (_, next))| next.earlier_parts().is_none_or(|parts| parts <= after))
        };
        while let Some(cut) = (ACCUMULATORS_PER_KERNEL..rest.len()).find(|&cut| can_cut(rest, cut))
        {
            passes.extend(rest.split_off(..cut));
        }
        passes.push(rest);
        passes
    }

    /// Updates some of the accumulators, in the `slots` of the pass before if there was one.
    fn run_pass(
        &self,
        mut kernel: Translator,
        stage: &Stage,
        accumulators: &[(Expr, Accumulator)],
        slots: Option<Slots>,
        pivots: &[Column],
    ) -> Result<Option<(Slots, Cells, Vec<Column>)>> {
        let job = kernel.job;
        let key_exprs: Vec<_> = self.keys.iter().map(|(_, key)| key.clone()).collect();
        let keys = kernel.values(&key_exprs)?;
        let Some(cells) = Cells::plan(&mut kernel, stage, accumulators, pivots)? else {
            return Ok(None);
        };

        let bytes_per_slot = cells.bytes_per_slot() * self.passes().len();
        let max_slots = (GROUP_SLOTS_PER_ROW * stage.rows as u128).max(DIRECT_SLOTS_ALWAYS);
        let max_slots = max_slots.min((job.scratch_bytes() / bytes_per_slot) as u128);
        let perfect_hash = || {
            PerfectHash::fit(keys.iter().map(|key| (&key.domain, key.valid.is_some())), max_slots)
        };
        let slots =
            match (slots.or_else(|| perfect_hash().map(Slots::Direct)), stage.stored(&key_exprs)) {
                (Some(slots), _) => slots,
                (None, Some(stored)) => Slots::FirstRows(RowTable::new(job, stage.rows)?, stored),
                (None, None) => return Ok(None),
            };
        let (slot, count) = match &slots {
            Slots::Direct(perfect_hash) => {
                (kernel.perfect_slot(perfect_hash, &keys), perfect_hash.slots)
            }
            Slots::FirstRows(table, stored) => {
                (kernel.claim(table, stored, &keys, Sameness::Group)?, stage.rows)
            }
        };
        let placement = cells.placement(job, count);
        job.note_strategy(match (&slots, placement) {
            (Slots::FirstRows(..), Placement::Frequent { .. }) => "hash with frequent groups",
            (Slots::FirstRows(..), _) => "hash",
            (Slots::Direct(_), Placement::Frequent { .. }) => "direct with frequent groups",
            (Slots::Direct(_), Placement::Global) => "direct",
            (Slots::Direct(_), Placement::Local { .. }) => "local",
        });
        let states = cells.write(&mut kernel, slot, count, placement)?;
        // In global memory, neighbouring work-items gain by having rows of the same group.
        if let Placement::Local { .. } = placement {
            kernel.take_neighbours_if_narrow();
        }
        kernel.run("aggregate")?;
        Ok(Some((slots, cells, states)))
    }

    /// The stage whose rows are the slots, with just the keys.
    fn keys_of(&self, slots: &Slots, input_rows: usize) -> Stage {
        let (rows, bindings): (_, Vec<_>) = match slots {
            Slots::Direct(perfect_hash) => (
                perfect_hash.slots,
                perfect_hash.key_ranges.iter().cloned().map(Binding::KeyOfSlot).collect(),
            ),
            Slots::FirstRows(_, keys) => {
                (input_rows, keys.iter().cloned().map(Binding::Stored).collect())
            }
        };
        let mut groups = Stage { rows, ..Stage::default() };
        for ((column, _), binding) in self.keys.iter().zip(bindings) {
            groups.bind(column, binding);
        }
        groups
    }

    fn bind_results(
        &self,
        groups: &mut Stage,
        accumulators: &[(Expr, Accumulator)],
        cells: &Cells,
        states: &[Column],
    ) -> Result<()> {
        let mut names = Vec::new();
        for (position, state) in states.iter().enumerate() {
            let name = Expr::new_column("state", &state.data_type)?;
            let binding = match cells.compared_column(position) {
                None => Binding::Stored(state.clone()),
                Some(column) => {
                    let row = Expr::new_column("best", &DataType::UInt32)?;
                    groups.bind(&row, Binding::RowIn(state.values.clone()));
                    Binding::Fetched { column: column.clone(), row }
                }
            };
            groups.bind(&name, binding);
            names.push(name);
        }
        let is_not_zero = |cell: usize| {
            names[cell].compare(Comparison::NotEqual, &Expr::integer(0, names[cell].data_type()))
        };
        let has_any = |count: usize| match cells.witness().filter(|_| count == Cells::ROW_COUNT) {
            Some(witness) => is_not_zero(witness)?.or(&is_not_zero(count)?),
            None => is_not_zero(count),
        };
        if !self.keys.is_empty() && groups.steps.is_empty() {
            groups.push(Step::Filter(has_any(Cells::ROW_COUNT)?));
        }
        for ((column, accumulator), &(state, count)) in accumulators.iter().zip(cells.results()) {
            let never_empty = count == Cells::ROW_COUNT && !self.keys.is_empty();
            let result = match accumulator {
                Accumulator::Count(_) | Accumulator::Total(_) => names[state].clone(),
                _ if never_empty => names[state].clone(),
                _ => has_any(count)?.if_else(&names[state], &Expr::null(column.data_type())?)?,
            };
            groups.bind(column, Binding::Computed(result));
        }
        Ok(())
    }
}
