//! Runs of rows with equal keys.

use arrow::datatypes::DataType;

use crate::column::{Domain, Range};
use crate::device::{Buffer, FixedProgram, args, source_file};
use crate::reduce::edges;
use crate::spec::Library;
use crate::stage::{Binding, Stage, Step};
use crate::{Chunk, Column, Expr, Job, Result};

pub const PROGRAM: FixedProgram = &[Library::Characters.file(), source_file!("segments.cl")];

/// The columns that say which run a row is in, and at which rows that begins and ends.
#[derive(Debug, Clone)]
pub struct Segments {
    pub number: Expr,
    pub start: Expr,
    pub end: Expr,
}

impl Segments {
    pub fn new(name: &str) -> Result<Self> {
        let column = |part| Expr::new_column(&format!("{name}_{part}"), &DataType::Int64);
        Ok(Self { number: column("number")?, start: column("start")?, end: column("end")? })
    }

    pub fn columns(&self) -> [&Expr; 3] {
        [&self.number, &self.start, &self.end]
    }

    /// Binds the columns in `stage`, whose rows have these `keys`, and returns that of the numbers.
    pub fn bind(&self, job: &Job, stage: &mut Stage, keys: &[Column]) -> Result<Column> {
        let (rows, (starts, count)) = (stage.rows, starts(job, keys, stage.rows)?);
        let column = || {
            let (data_type, domain) =
                (DataType::Int64, Domain::Integer(Range::new(0, rows as i128)));
            Result::<_>::Ok(Column {
                data_type,
                len: rows,
                domain,
                values: job.allocate(rows, 4)?,
                width: 4,
                validity: None,
            })
        };
        let [number, start, end] = [column()?, column()?, column()?];
        let args = args![&starts, count, rows, &number.values, &start.values, &end.values];
        job.kernels(PROGRAM)?.for_rows("locate_rows", rows, args)?;
        for (name, column) in self.columns().into_iter().zip([number.clone(), start, end]) {
            stage.bind(name, Binding::Stored(column));
        }
        Ok(number)
    }
}

/// The rows at which runs begin, and how many those are.
pub fn starts(job: &Job, keys: &[Column], rows: usize) -> Result<(Buffer, usize)> {
    let begins = Expr::new_column("begins", &DataType::Boolean)?;
    let mut stage = Stage::over(
        std::slice::from_ref(&begins),
        Chunk::new(rows, vec![edges(job, keys, rows, -1)?])?,
    );
    stage.push(Step::Filter(begins));
    let Stage { selection, rows, .. } = stage.run_steps(job)?;
    Ok((selection.ok_or_else(|| crate::error::invalid!("a filter gave no selection"))?, rows))
}
