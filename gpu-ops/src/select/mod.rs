//! Selection and projection: finding the rows that pass a stage, and writing their values.
//!
//! Rows are counted before they are written, so the output has its exact size and keeps the
//! input's order.

mod distinct;
mod pieces;
mod random;

use arrow::datatypes::DataType;

pub use pieces::{in_pieces, left_whole, materialized, passing};
pub use random::drawing;

use crate::codegen::{Translator, Value};
use crate::column::{Domain, Range, check_rows};
use crate::device::Buffer;
use crate::prefix_sum::{flagged_rows, prefix_sum};
use crate::spec::{Opcode, Operand, Section, Type};
use crate::stage::Stage;
use crate::tuning::COLUMNS_PER_KERNEL;
use crate::{Chunk, Column, Error, Expr, Job, Result};

/// Where the values of a stage's rows go.
#[derive(Clone, Copy)]
enum Places<'a> {
    /// There are no steps, and each row has the place of its number.
    All,
    /// Each row that passes has the place of its number, and gets a 1 in this buffer of bytes. The places
    /// of the other rows are set to zero.
    Own(&'a Buffer),
    /// A row's matches follow each other, from its entry in this buffer on.
    From(&'a Buffer),
}

impl Stage {
    /// Has `write` finish and run a kernel that computes expressions for the rows that pass. It may be
    /// [asked more than once](Translator::fitting).
    pub fn with_kernel<T>(&self, job: &Job, write: impl Fn(Translator) -> Result<T>) -> Result<T> {
        Translator::fitting(job, self, distinct::values, write)
    }

    /// The rows that pass, as a stage with no steps left. The steps must not multiply rows.
    pub fn run_steps(self, job: &Job) -> Result<Self> {
        if self.steps.is_empty() {
            return Ok(self);
        }
        let flags = job.allocate(self.rows, 1)?;
        self.with_kernel(job, |mut kernel| {
            kernel.flag_rows(&flags);
            kernel.take_neighbours_if_narrow();
            kernel.run("select")
        })?;
        let (selection, rows) =
            flagged_rows(job, &flags, self.rows, self.selection.as_ref(), self.skip)?;
        Ok(Self { rows, skip: 0, selection: Some(selection), steps: Vec::new(), ..self })
    }

    /// The values of `exprs` for the rows that pass.
    pub fn materialize(self, job: &Job, exprs: &[Expr]) -> Result<Chunk> {
        if let Some(columns) = self.stored(exprs) {
            return Chunk::new(self.rows, columns);
        }
        let (stage, starts, rows) = if self.multiplies() {
            let (starts, rows) = self.count_matches(job)?;
            (self, Some(starts), rows)
        } else {
            let selected = self.run_steps(job)?;
            let rows = selected.rows;
            (selected, None, rows)
        };
        let places = starts.as_ref().map_or(Places::All, Places::From);
        Chunk::new(rows, stage.write_columns(job, exprs, places, rows, COLUMNS_PER_KERNEL)?)
    }

    /// The values of `exprs` in the places of their rows, and last a column that says which rows pass.
    /// Nothing is counted, so nothing is waited for. The steps must not multiply rows, and there must be
    /// at least one expression.
    pub fn materialize_in_place(&self, job: &Job, exprs: &[Expr]) -> Result<Chunk> {
        let passed = Column {
            data_type: DataType::Boolean,
            len: self.rows,
            domain: Domain::Integer(Range::BOOLEAN),
            values: job.allocate(self.rows, 1)?,
            width: 1,
            validity: None,
        };
        let places = Places::Own(&passed.values);
        let mut columns = self.write_columns(job, exprs, places, self.rows, COLUMNS_PER_KERNEL)?;
        columns.push(passed);
        Chunk::new(self.rows, columns)
    }

    /// Writes so many columns with each kernel, or fewer if together they pass a kernel's limits.
    fn write_columns(
        &self,
        job: &Job,
        exprs: &[Expr],
        places: Places,
        rows: usize,
        per_kernel: usize,
    ) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        for exprs in exprs.chunks(per_kernel) {
            columns.extend(
                match self.with_kernel(job, |kernel| write(kernel, exprs, places, rows)) {
                    Err(Error::Unsupported(_)) if exprs.len() > 1 => {
                        self.write_columns(job, exprs, places, rows, exprs.len().div_ceil(2))
                    }
                    written => written,
                }?,
            );
        }
        Ok(columns)
    }

    /// Where each row's output starts, and the size of all of it.
    fn count_matches(&self, job: &Job) -> Result<(Buffer, usize)> {
        let counts = self.with_kernel(job, |mut kernel| {
            let counts = job.filled(self.rows, 4, 0)?;
            let operands = [Operand::POSITION, kernel.output("counts", &counts)];
            kernel.spec.perform(Opcode::Count, &operands);
            kernel.run("count").map(|()| counts)
        })?;
        let rows = prefix_sum(job, &counts, self.rows)?;
        let multipliers = self.steps.iter().filter(|step| step.multiplies()).count();
        if rows > job.rows_per_piece() as u64 && (self.rows > 1 || multipliers > 1) {
            return Err(Error::OutOfMemory(format!("a join gives {rows} rows in one piece")));
        }
        Ok((counts, check_rows(rows)?))
    }
}

impl Chunk {
    /// Some of its rows. Unless those are all, they are copied.
    pub fn slice(&self, job: &Job, rows: std::ops::Range<usize>) -> Result<Self> {
        let names = self.new_names()?;
        Stage { skip: rows.start, rows: rows.len(), ..Stage::over(&names, self.clone()) }
            .materialize(job, &names)
    }
}

fn write(
    mut kernel: Translator,
    exprs: &[Expr],
    places: Places,
    rows: usize,
) -> Result<Vec<Column>> {
    let mut out = Operand::POSITION;
    if let Places::From(starts) = places {
        // A row's matches are all found by one work-item, one after another.
        let none = Operand::constant(Type::Uint, 0);
        let written =
            kernel.spec.write_in(Section::StartOfRow, |spec| spec.variable("written", none));
        let start = kernel.word_at("starts", starts, Operand::POSITION);
        out = kernel.compute(Opcode::Add, &[start, written]);
        let one_more = kernel.compute(Opcode::Add, &[written, Operand::int(1)]);
        kernel.spec.set(written, one_more);
    }
    // All the loads come before the first store, so that they can be in flight together.
    let values = kernel.values(exprs)?;
    let mut columns = Vec::new();
    for (expr, value) in exprs.iter().zip(&values) {
        let column = columns.push_mut(column_for(kernel.job, expr, value, rows)?);
        kernel.store(value, column, out);
    }
    if let Places::Own(passed) = places {
        kernel.flag_rows(passed);
        // Zero is a value of every domain. To fill each buffer first would take longer than this kernel does.
        columns.iter().for_each(|column| kernel.clear_first(column));
    }
    kernel.run("write")?;
    Ok(columns)
}

fn column_for(job: &Job, expr: &Expr, value: &Value, len: usize) -> Result<Column> {
    let width = value.domain.width(expr.data_type());
    Ok(Column {
        data_type: expr.data_type().clone(),
        len,
        domain: value.domain.clone(),
        values: job.allocate(len, width)?,
        width,
        validity: value.valid.as_ref().map(|_| job.bitmap(len, true)).transpose()?,
    })
}
