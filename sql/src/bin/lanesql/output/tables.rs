//! The formats for people: a table that is whole for a pipe or cut down for a terminal, and rows one below the other.

use std::collections::VecDeque;

use console::{Alignment, measure_text_width, pad_str};
use indicatif::HumanCount;
use lanesql::arrow::array::RecordBatch;
use lanesql::arrow::datatypes::Schema;

use super::formats::Encoder;
use super::grid::{Cell, Column, ELLIPSIS, FRAME, Grid, Rule};
use super::{printable, sql_type, text_rows};
use crate::Result;

/// The rows of a whole table that are held back to find its columns' widths.
const HELD_ROWS: usize = 10_000;

/// Rather than make a column narrower than this, others are left out.
const NARROWEST: usize = 16;

fn grid(schema: &Schema) -> Grid {
    let fields = schema.fields().iter();
    Grid::new(fields.map(|field| (field.name().as_str(), field.data_type().is_numeric())))
}

fn add_rows(grid: &mut Grid, batch: &RecordBatch) -> Result<()> {
    let cell =
        |text: &Option<String>| text.as_deref().map_or_else(|| Cell::faint("NULL"), Cell::new);
    text_rows(batch)?.iter().for_each(|row| grid.add_cells(row.iter().map(cell).collect()));
    Ok(())
}

/// Every row and character. A column widens where a value far down needs it to.
pub struct Whole(Grid);

impl Whole {
    pub fn new(schema: &Schema) -> Self {
        Self(grid(schema))
    }
}

impl Encoder for Whole {
    fn batch(&mut self, batch: &RecordBatch) -> Result<String> {
        add_rows(&mut self.0, batch)?;
        if self.0.rows.len() < HELD_ROWS {
            return Ok(String::new());
        }
        let lines = self.0.lines();
        (self.0.rows, self.0.heading) = (Vec::new(), 0);
        Ok(lines)
    }

    fn finish(&mut self) -> Result<String> {
        Ok(format!("{}{}\n", self.0.lines(), self.0.rule(Rule::Bottom)))
    }
}

/// The first rows and the last, of as many columns as there is room for.
pub struct Fitted {
    grid: Grid,
    width: usize,
    most_rows: usize,
    rows: usize,
    /// Enough of the latest batches to hold the last rows.
    last: VecDeque<RecordBatch>,
}

impl Fitted {
    pub fn new(schema: &Schema, width: usize, most_rows: usize) -> Self {
        let mut grid = Grid { heading: 2, is_boxed: true, ..grid(schema) };
        let types = schema.fields().iter().map(|field| sql_type(field.data_type()).to_lowercase());
        grid.add_cells(types.map(|name| Cell::faint(&name)).collect());
        Self { grid, width, most_rows, rows: 0, last: VecDeque::new() }
    }

    /// Leaves out the middle columns that there is no room for, and says how many those are.
    fn drop_columns(&mut self) -> usize {
        let Grid { columns, rows, .. } = &mut self.grid;
        let need = |column: &Column| least_width(column) + FRAME;
        let (mut needed, mut gap) = (1 + columns.iter().map(need).sum::<usize>(), 0..0);
        while needed > self.width && gap.len() + 1 < columns.len() {
            let start = (columns.len() - gap.len() - 1).div_ceil(2);
            gap = start..start + gap.len() + 1;
            let kept = columns[..gap.start].iter().chain(&columns[gap.end..]);
            needed = 2 + FRAME + kept.map(need).sum::<usize>();
        }
        if !gap.is_empty() {
            columns.splice(gap.clone(), [Column { width: 1, is_numeric: false }]);
            rows.iter_mut().for_each(|row| drop(row.splice(gap.clone(), [Cell::faint(ELLIPSIS)])));
        }
        gap.len()
    }

    /// Takes from the widest columns of text until the table fits.
    fn narrow_columns(&mut self) {
        let columns = &mut self.grid.columns;
        let width_at =
            |column: &Column, most: usize| column.width.min(most.max(least_width(column)));
        let total =
            |most| 1 + columns.iter().map(|column| width_at(column, most) + FRAME).sum::<usize>();
        let most = (0..self.width).rfind(|&most| total(most) <= self.width);
        for column in columns {
            let alone = column.width.min(self.width.saturating_sub(2 * FRAME + 2).max(2));
            column.width = most.map_or(alone, |most| width_at(column, most));
        }
    }
}

/// A number that has lost its last digits would mislead.
fn least_width(column: &Column) -> usize {
    column.width.min(if column.is_numeric { 3 * NARROWEST } else { NARROWEST })
}

impl Encoder for Fitted {
    fn batch(&mut self, batch: &RecordBatch) -> Result<String> {
        let first = self.most_rows.div_ceil(2).saturating_sub(self.rows).min(batch.num_rows());
        add_rows(&mut self.grid, &batch.slice(0, first))?;
        self.rows += batch.num_rows();
        self.last.extend(
            (first < batch.num_rows()).then(|| batch.slice(first, batch.num_rows() - first)),
        );

        let held: usize = self.last.iter().map(RecordBatch::num_rows).sum();
        let mut excess = held.saturating_sub(self.most_rows / 2);
        while excess > 0
            && let Some(oldest) = self.last.pop_front()
        {
            if let Some(left @ 1..) = oldest.num_rows().checked_sub(excess) {
                self.last.push_front(oldest.slice(excess, left));
            }
            excess = excess.saturating_sub(oldest.num_rows());
        }
        Ok(String::new())
    }

    fn finish(&mut self) -> Result<String> {
        let columns = self.grid.columns.len();
        let mut summary = format!(
            "{} row{}",
            HumanCount(self.rows as u64),
            if self.rows == 1 { "" } else { "s" }
        );
        if self.rows > self.most_rows {
            self.grid.add_cells(vec![Cell::faint("⋮"); columns]);
            summary += &format!(" ({} shown)", self.most_rows);
        }
        self.last.iter().try_for_each(|batch| add_rows(&mut self.grid, batch))?;
        if let dropped @ 1.. = self.drop_columns() {
            summary += &format!(", {columns} columns ({} shown)", columns - dropped);
        }
        self.narrow_columns();
        Ok(format!("{}\n{}\n", self.grid, console::style(summary).dim()))
    }
}

/// Each row under its number, with a line for each of its values.
#[derive(Default)]
pub struct Vertical {
    rows: usize,
}

impl Encoder for Vertical {
    fn batch(&mut self, batch: &RecordBatch) -> Result<String> {
        let names =
            Vec::from_iter(batch.schema_ref().fields().iter().map(|it| printable(it.name())));
        let width = names.iter().map(|name| measure_text_width(name)).max().unwrap_or(0);
        let mut printed = String::new();
        for row in text_rows(batch)? {
            self.rows += 1;
            printed += &format!("-[ row {} ]-\n", self.rows);
            for (name, value) in names.iter().zip(row) {
                let name = pad_str(name, width, Alignment::Left, None);
                printed += &format!("{name} | {}\n", printable(value.as_deref().unwrap_or("NULL")));
            }
        }
        Ok(printed)
    }
}

/// What `EXPLAIN` gives: each row is a title and a text of many lines.
pub struct Plans;

impl Encoder for Plans {
    fn batch(&mut self, batch: &RecordBatch) -> Result<String> {
        let mut printed = String::new();
        for row in text_rows(batch)? {
            for (indent, text) in ["", "  "].into_iter().zip(row.iter().flatten()) {
                text.lines().for_each(|line| printed.extend([indent, &printable(line), "\n"]));
            }
        }
        Ok(printed)
    }
}
