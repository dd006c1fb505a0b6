//! The scan, by pairs: combine neighbours, scan those results, and fill in the rows between.
//!
//! Each sweep is an ordinary projection, so a reducer may use anything that an expression can.
//! The host takes the same steps, and so rounds its floats alike.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, UInt64Array};
use arrow::compute::{cast, interleave, take};
use arrow::datatypes::DataType;

use super::Reducer;
use crate::stage::{Binding, Stage, Step};
use crate::{Arithmetic, Chunk, Column, Comparison, Expr, Job, Result};

/// One operand of a sweep on the host: some columns, and where in them its n-th row is.
type Side<'a> = (&'a [ArrayRef], fn(u64) -> u64);

/// A stage of some rows, each of which reads other rows of columns.
pub struct Sweep {
    pub stage: Stage,
    /// A row's own number.
    pub row: Expr,
}

impl Sweep {
    pub fn new(rows: usize) -> Result<Self> {
        let (mut stage, row) =
            (Stage { rows, ..Stage::default() }, Expr::new_column("row", &DataType::Int32)?);
        stage.bind(&row, Binding::Number);
        Ok(Self { stage, row })
    }

    pub fn fetch(&mut self, columns: &[Column], row: &Expr) -> Result<Vec<Expr>> {
        columns.iter().map(|column| self.fetch_one(column, row)).collect()
    }

    pub fn fetch_one(&mut self, column: &Column, row: &Expr) -> Result<Expr> {
        let name = Expr::new_column("fetched", column.data_type())?;
        self.stage.bind(&name, Binding::Fetched { column: column.clone(), row: row.clone() });
        Ok(name)
    }

    pub fn write(self, job: &Job, exprs: &[Expr]) -> Result<Vec<Column>> {
        Ok(self.stage.materialize(job, exprs)?.columns)
    }
}

fn with(row: &Expr, op: Arithmetic, number: i32) -> Result<Expr> {
    row.arithmetic(op, &number.into())
}

impl Reducer {
    /// For each row, the reduction of it and the rows just before it that have its keys. The keys
    /// are the first `key_count` columns of `chunk`, and the values the rest.
    pub(crate) fn scan(&self, job: &Job, chunk: &Chunk, key_count: usize) -> Result<Vec<Column>> {
        let (keys, values) = chunk.columns.split_at(key_count);
        // Ranges would otherwise grow from sweep to sweep, and each width needs another kernel.
        let mut columns: Vec<_> =
            values.iter().map(|column| column.widened(job)).collect::<Result<_>>()?;
        columns.push(edges(job, keys, chunk.rows, -1)?);
        columns = self.scan_segments(job, columns)?;
        columns.pop();
        Ok(columns)
    }

    /// As [`scan`](Self::scan), but the stage has only the last row of each key, and it has the
    /// keys too. Its columns are `names`.
    pub(crate) fn reduce_runs(
        &self,
        job: &Job,
        chunk: &Chunk,
        key_count: usize,
        names: &[Expr],
    ) -> Result<Stage> {
        let (keys, is_last) =
            (&chunk.columns[..key_count], Expr::new_column("last", &DataType::Boolean)?);
        let columns = [keys, &self.scan(job, chunk, key_count)?].concat();
        let mut stage = Stage::over(names, Chunk::new(chunk.rows, columns)?);
        stage.bind(&is_last, Binding::Stored(edges(job, keys, chunk.rows, 1)?));
        stage.push(Step::Filter(is_last));
        Ok(stage)
    }

    /// The last of `columns` says where segments start, as one does at the first row.
    fn scan_segments(&self, job: &Job, columns: Vec<Column>) -> Result<Vec<Column>> {
        let rows = columns[0].len;
        if rows <= 1 {
            return Ok(columns);
        }
        let mut up = Sweep::new(rows / 2)?;
        let even = with(&up.row, Arithmetic::Multiply, 2)?;
        let pair =
            [up.fetch(&columns, &even)?, up.fetch(&columns, &with(&even, Arithmetic::Add, 1)?)?];
        let pairs = up.write(job, &self.segmented.apply(&pair.concat())?.fields()?)?;
        let pairs = self.scan_segments(job, pairs)?;

        let mut down = Sweep::new(rows)?;
        let row = down.row.clone();
        let before = with(&with(&row, Arithmetic::Subtract, 1)?, Arithmetic::Divide, 2)?;
        let (earlier, own) = (down.fetch(&pairs, &before)?, down.fetch(&columns, &row)?);
        let combined = self.segmented.apply(&[&earlier[..], &own].concat())?.fields()?;
        let ends_pair =
            with(&row, Arithmetic::Remainder, 2)?.compare(Comparison::Equal, &1.into())?;
        let results =
            earlier.iter().zip(&combined).map(|(pair, both)| ends_pair.select(pair, both));
        down.write(job, &results.collect::<Result<Vec<_>>>()?)
    }

    /// The scan on the host: for each row of `values`, the reduction of its segment up to it.
    /// `starts` is true at the first row of each segment.
    pub fn scan_on_host(&self, values: &[ArrayRef], starts: BooleanArray) -> Result<Vec<ArrayRef>> {
        let typed = values.iter().zip(self.function.parameters());
        let typed = typed.map(|(values, parameter)| cast(values, parameter.data_type()));
        let mut columns: Vec<_> = typed.collect::<Result<_, _>>()?;
        columns.push(Arc::new(starts));
        columns = self.scan_segments_on_host(columns)?;
        columns.pop();
        Ok(columns)
    }

    fn scan_segments_on_host(&self, columns: Vec<ArrayRef>) -> Result<Vec<ArrayRef>> {
        let rows = columns[0].len();
        if rows <= 1 {
            return Ok(columns);
        }
        let combine = |count: usize, sides: [Side; 2]| {
            let mut arguments = Vec::new();
            for (columns, place) in sides {
                let places = UInt64Array::from_iter_values((0..count as u64).map(place));
                for column in columns {
                    arguments.push(take(column, &places, None)?);
                }
            }
            Result::<_>::Ok(
                self.segmented.evaluate(&arguments, count)?.as_struct().columns().to_vec(),
            )
        };
        let pairs = combine(rows / 2, [(&columns, |n| 2 * n), (&columns, |n| 2 * n + 1)])?;
        let pairs = self.scan_segments_on_host(pairs)?;
        let evens =
            combine(rows.div_ceil(2), [(&pairs, |n| n.saturating_sub(1)), (&columns, |n| 2 * n)])?;
        let places: Vec<_> = (0..rows).map(|row| (row % 2, row / 2)).collect();
        evens.iter().zip(&pairs).map(|(even, odd)| Ok(interleave(&[even, odd], &places)?)).collect()
    }
}

/// For each row, whether the one that is `step` away has other keys, or does not exist. As in a
/// sort, the two zeros of a float differ.
pub fn edges(job: &Job, keys: &[Column], rows: usize, step: i32) -> Result<Column> {
    let mut sweep = Sweep::new(rows)?;
    let row = sweep.row.clone();
    let end = if step < 0 { 0 } else { rows as i32 - 1 };
    let mut is_edge = row.compare(Comparison::Equal, &end.into())?;
    let neighbours = sweep.fetch(keys, &with(&row, Arithmetic::Add, step)?)?;
    for (key, neighbour) in sweep.fetch(keys, &row)?.iter().zip(&neighbours) {
        let one_is_null = key.is_null()?.compare(Comparison::NotEqual, &neighbour.is_null()?)?;
        is_edge = is_edge
            .or(&key.compare_totally(Comparison::NotEqual, neighbour)?.or_else(&one_is_null)?)?;
    }
    Ok(sweep.write(job, &[is_edge])?.remove(0))
}
