//! Reduces one chunk: gives each group a slot, and updates that slot's cells.

use arrow::datatypes::DataType;

use super::cells::{Cells, Placement};
use super::{Accumulator, Grouping};
use crate::codegen::{Generator, Grid, RowTable, Sameness};
use crate::pipeline::{Binding, Stage, Step};
use crate::tuning::{DIRECT_SLOTS_ALWAYS, GROUP_SLOTS_PER_ROW};
use crate::{Column, Comparison, Expr, Job, Result};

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
        let inputs: Vec<_> = self.inputs().cloned().collect();
        let chunk = stage.materialize(job, &inputs)?;
        job.note_rows_out(chunk.rows);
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
        Generator::fitting(job, stage, |kernel| self.write(kernel, stage))
    }

    fn write(&self, mut kernel: Generator, stage: &Stage) -> Result<Option<Stage>> {
        let job = kernel.job;
        let key_exprs: Vec<_> = self.keys.iter().map(|(_, key)| key.clone()).collect();
        let keys = kernel.values(&key_exprs)?;
        let Some(cells) = Cells::plan(&mut kernel, stage, &self.accumulators)? else {
            return Ok(None);
        };

        let max_slots = (GROUP_SLOTS_PER_ROW * stage.rows as u128).max(DIRECT_SLOTS_ALWAYS);
        let max_slots = max_slots.min((job.scratch_bytes() / cells.bytes_per_slot()) as u128);
        let grid = Grid::fit(keys.iter().map(|key| (&key.domain, key.valid.is_some())), max_slots);
        let (slot, slots, key_bindings): (_, _, Vec<_>) = match (&grid, stage.stored(&key_exprs)) {
            (Some(grid), _) => {
                let slot = kernel.grid_slot(grid, &keys);
                let bindings = grid.axes.iter().cloned().map(Binding::Coordinate);
                (kernel.define("uint", "slot", slot), grid.slots, bindings.collect())
            }
            // A group's slot is the number of its first row, so its keys are already in place.
            (None, Some(stored)) => {
                let owner = kernel.claim(
                    &RowTable::new(job, stage.rows)?,
                    &stored,
                    &keys,
                    Sameness::Group,
                )?;
                (owner, stage.rows, stored.into_iter().map(Binding::Stored).collect())
            }
            (None, None) => return Ok(None),
        };
        let placement = Placement::choose(job, &cells, slots);
        job.note_strategy(match (&grid, placement) {
            (None, _) => "hash",
            (Some(_), Placement::Global) => "direct",
            (Some(_), Placement::Local { .. }) => "local",
        });
        let states = cells.write(&mut kernel, &slot, slots, placement)?;
        kernel.run("aggregate")?;

        let mut groups = Stage { rows: slots, ..Stage::default() };
        for ((column, _), binding) in self.keys.iter().zip(key_bindings) {
            groups.bind(column, binding);
        }
        self.bind_results(&mut groups, &cells, &states)?;
        Ok(Some(groups))
    }

    fn bind_results(&self, groups: &mut Stage, cells: &Cells, states: &[Column]) -> Result<()> {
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
        let is_positive = |count: usize| names[count].compare(Comparison::Greater, &0_i64.into());
        if !self.keys.is_empty() {
            groups.push(Step::Filter(is_positive(Cells::ROW_COUNT)?));
        }
        for ((column, accumulator), &(state, count)) in
            self.accumulators.iter().zip(cells.results())
        {
            let never_empty = count == Cells::ROW_COUNT && !self.keys.is_empty();
            let result = match accumulator {
                Accumulator::Count(_) | Accumulator::Total(_) => names[state].clone(),
                _ if never_empty => names[state].clone(),
                _ => {
                    is_positive(count)?.if_else(&names[state], &Expr::null(column.data_type())?)?
                }
            };
            groups.bind(column, Binding::Computed(result));
        }
        Ok(())
    }
}
