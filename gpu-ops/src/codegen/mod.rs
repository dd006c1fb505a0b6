//! Translates a stage and its sink into a [`KernelSpec`](crate::spec::KernelSpec), and runs that.
//!
//! Range analysis happens here: each [`Value`] carries what is known of it, which picks its width and
//! drops the checks that cannot fire. Literals, bases and tables become the spec's parameters.

mod arguments;
mod arithmetic;
mod calendar;
mod cast;
mod compare;
mod entries;
mod expand;
mod expression;
mod fault;
mod functions;
mod index;
mod keyed;
mod keys;
mod load;
mod logic;
mod loops;
mod native;
mod probe;
mod sets;
mod steps;
mod strings;
mod value;

use std::cell::Cell;

use itertools::Itertools;

use entries::{ListValues, Lists};
pub use keys::Sameness;
use strings::NewStrings;
pub use strings::{RECASE_PROGRAM, character_set};
pub use value::{Class, Value};

use crate::backends::{self, Bindings, LocalCells};
use crate::device::Buffer;
use crate::error::unsupported;
use crate::spec::{Block, Builder, Exit, LocalSlots, Opcode, Operand};
use crate::stage::{Stage, Step};
use crate::tuning::{FEWEST_MADE_BYTES, MADE_BYTES_GROWTH, MADE_BYTES_PER_ROW, NARROW_ROW_BYTES};
use crate::{Expr, Function, Job, Result};

/// A compiler can take a minute over a kernel of twice this length.
const MOST_STATEMENTS: usize = 20_000;

/// A kernel being translated. It starts among a row's statements, after the stage's last step.
pub struct Translator<'a> {
    pub job: &'a Job,
    stage: &'a Stage,
    pub spec: Builder,
    bindings: Bindings,
    /// The number of the current row in the stage's source.
    pub row: Operand,
    scope: Scope,
    lists: Lists,
    faults: fault::Faults,
    new_strings: NewStrings<'a>,
    /// The users' functions that it calls.
    functions: Vec<Function>,
}

/// What the statements so far have read and computed.
#[derive(Default)]
struct Scope {
    /// The values that have been computed in the open blocks.
    known: Vec<(Expr, Value)>,
    /// The values that lookups have brought along. Each is in scope wherever its match is.
    held: Vec<keyed::Held>,
    /// The most bytes that are read of the stage's own columns for one row.
    scanned_bytes: usize,
}

impl<'a> Translator<'a> {
    /// Starts a kernel over `stage` that computes no expressions.
    pub fn new(job: &'a Job, stage: &'a Stage) -> Result<Self> {
        Self::start(job, stage, None, NewStrings::default())
    }

    /// Has `write` finish and run a kernel that computes expressions. How long the strings that those
    /// make will be is not known beforehand, so `write` is called again, with a larger heap, if they did
    /// not fit.
    pub fn fitting<T>(
        job: &Job,
        stage: &Stage,
        list_values: ListValues,
        write: impl Fn(Translator) -> Result<T>,
    ) -> Result<T> {
        let most = job.scratch_bytes().min(u32::MAX as usize).max(FEWEST_MADE_BYTES);
        let mut bytes = (MADE_BYTES_PER_ROW * stage.rows).clamp(FEWEST_MADE_BYTES, most);
        loop {
            let ran_out = Cell::new(false);
            let new_strings = NewStrings::new(bytes, &ran_out);
            let outcome =
                Translator::start(job, stage, Some(list_values), new_strings).and_then(&write);
            if !ran_out.get() || bytes == most {
                return outcome;
            }
            bytes = most.min(bytes * MADE_BYTES_GROWTH);
        }
    }

    fn start(
        job: &'a Job,
        stage: &'a Stage,
        list_values: Option<ListValues>,
        new_strings: NewStrings<'a>,
    ) -> Result<Self> {
        let mut this = Self {
            job,
            stage,
            spec: Builder::new(),
            bindings: Bindings {
                rows: stage.rows,
                skip: stage.skip,
                loop_cost: 1,
                ..Bindings::default()
            },
            row: Operand::ROW,
            scope: Scope::default(),
            lists: Lists::new(stage, list_values),
            faults: fault::Faults::default(),
            new_strings,
            functions: Vec::new(),
        };
        if let Some(selection) = &stage.selection {
            this.row = this.word_at("selection", selection, Operand::ROW);
        }
        for step in &stage.steps {
            match step {
                Step::Filter(condition) => this.keep_if(condition)?,
                Step::Probe(probe) => probe.write_step(&mut this)?,
                Step::Expand(expansion) => expansion.write_step(&mut this)?,
            }
            this.lists.steps_taken += 1;
        }
        Ok(this)
    }

    /// Goes on to the next row, or the next match, unless `condition` is true.
    pub fn keep_if(&mut self, condition: &Expr) -> Result<()> {
        for conjunct in condition.conjuncts() {
            let holds = self.value(&conjunct)?;
            let holds = self.is_true(&holds);
            self.spec.leave_unless(holds, Exit::Continue);
        }
        Ok(())
    }

    pub fn compute(&mut self, opcode: Opcode, operands: &[Operand]) -> Operand {
        self.spec.compute(opcode, operands)
    }

    /// From here to the end of the block, `expr` is `value`.
    pub fn remember(&mut self, expr: &Expr, value: Value) {
        self.scope.known.push((expr.clone(), value));
    }

    /// Forgets the values that `write` computes. It must close the blocks that it opens.
    fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let known = self.scope.known.len();
        let written = write(self);
        self.scope.known.truncate(known);
        written
    }

    /// Has `write` add statements for the rows that meet `condition`, or for all if there is none.
    pub fn when<T>(
        &mut self,
        condition: Option<Operand>,
        write: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let Some(condition) = condition else { return write(self) };
        self.spec.open_if(condition);
        let written = self.scoped(write)?;
        self.spec.close();
        Ok(written)
    }

    /// What `write` computes for the rows that meet `condition`, and `otherwise` for the rest.
    pub fn guarded(
        &mut self,
        condition: Option<Operand>,
        otherwise: Operand,
        write: impl FnOnce(&mut Self) -> Result<Operand>,
    ) -> Result<Operand> {
        if condition.is_none() {
            return write(self);
        }
        let result = self.spec.variable("v", otherwise);
        self.when(condition, |this| write(this).map(|value| this.spec.set(result, value)))?;
        Ok(self.spec.freeze(result))
    }

    /// The statements that `write` makes, set aside to become the body of a block.
    fn aside<T>(&mut self, write: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Block, T)> {
        self.spec.open_aside();
        let written = self.scoped(write)?;
        Ok((self.spec.set_aside(), written))
    }

    /// A row may take about this many operations, which bounds the rows of one launch.
    pub fn note_cost(&mut self, operations: u64) {
        self.bindings.loop_cost = self.bindings.loop_cost.max(operations);
    }

    /// Gives each row a byte of `flags`, which is one if it gets to the end of its statements.
    pub fn flag_rows(&mut self, flags: &Buffer) {
        (self.spec.sink.flags_rows, self.bindings.flags) = (true, Some(flags.clone()));
    }

    pub fn keep_local_cells(&mut self, slots: LocalSlots, cells: LocalCells) {
        (self.spec.sink.local_slots, self.bindings.cells) = (Some(slots), cells);
    }

    /// Gives each work-item a few neighbouring rows, if the statements so far would gain by it.
    ///
    /// A work-item waits for one load at a time, so with narrow columns too few bytes are under way. With
    /// neighbouring rows, loading the first brings the others into the cache.
    pub fn take_neighbours_if_narrow(&mut self) {
        // A probe wants the cache for its table.
        let is_light = self.bindings.loop_cost == 1 && !self.stage.multiplies() && !self.probes();
        let is_narrow =
            self.stage.selection.is_none() && self.scope.scanned_bytes <= NARROW_ROW_BYTES;
        self.spec.sink.takes_neighbours = is_light && is_narrow;
    }

    /// Gives up early on a kernel that will be too long. The builder also counts the loops that have been
    /// translated again, and the statements that will be dropped.
    fn check_progress(&self) -> Result<()> {
        check_length(self.scope.known.len().max(self.spec.length() / 10))
    }

    /// Runs the kernel over the stage. `sink` titles it.
    pub fn run(self, sink: &'static str) -> Result<()> {
        let Self { job, stage, spec, mut bindings, faults, new_strings, functions, .. } = self;
        let steps = stage.steps.iter().map(Step::name);
        let title = ["scan"].into_iter().chain(steps).chain([sink]).join(" -> ");
        let (spec, kept) = spec.finish(title, functions::preamble(job, &functions));
        if let Some(obstacle) =
            spec.libraries().find_map(|library| library.obstacle(job.device().info()))
        {
            return Err(unsupported!("{obstacle}"));
        }
        if stage.rows == 0 {
            return Ok(());
        }
        check_length(spec.statements().count())?;
        #[cfg(test)]
        tests::SPECS.with_borrow_mut(|specs| specs.push(spec.clone()));
        bindings.arguments = kept.iter().map(|&old| bindings.arguments[old].clone()).collect();
        backends::launch(job, spec, bindings)
            .map_err(|error| functions::blame(job, &functions, error))?;
        new_strings.check(job)?;
        faults.check(job)
    }
}

fn check_length(statements: usize) -> Result<()> {
    if statements > MOST_STATEMENTS {
        return Err(unsupported!("a kernel is over the limit of {MOST_STATEMENTS} instructions"));
    }
    Ok(())
}

#[cfg(test)]
mod tests;
