//! A column that the host computes in the middle of a pipeline. Only its arguments cross the link, for the
//! rows that have come so far, and only its values come back.

use std::fmt;
use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use itertools::Itertools;

use crate::column::Download;
use crate::column::nested::{self, encoded_type};
use crate::error::{invalid, unsupported};
use crate::expr::{ColumnSet, Structure, columns_of, list};
use crate::select::in_pieces;
use crate::stage::{Binding, Stage, Stages};
use crate::tuning::{HOST_BATCH_ROWS, HOST_PIECE_ROWS, ROWS_PER_HOST_ENTRY};
use crate::{Column, Encoder, Expr, HostFunction, Job, Result, is_supported};

/// A call of a function that has no kernel, for [`Pipeline::on_host`](crate::Pipeline::on_host).
#[derive(Debug, Clone)]
pub struct HostCall {
    column: Expr,
    function: HostFunction,
    arguments: Vec<Expr>,
    is_volatile: bool,
}

impl HostCall {
    /// A call with at least one argument. Where a lone argument has few values, the function is called
    /// once for each of those.
    pub fn new(function: HostFunction, arguments: Vec<Expr>) -> Result<Self> {
        if arguments.is_empty() {
            return Err(invalid!("{} has no argument to count its rows by", function.name()));
        }
        let parts = arguments.iter().flat_map(Expr::parts).collect_vec();
        parts.iter().try_for_each(|part| Encoder::new(part.data_type()).map(drop))?;
        if let DataType::Struct(_) = function.data_type() {
            return Err(unsupported!(
                "{} gives a struct, which is not one column",
                function.name()
            ));
        }
        let column = Expr::new_column(function.name(), &encoded_type(function.data_type()))?;
        Ok(Self { column, function, arguments, is_volatile: false })
    }

    /// The same, for a function that must be called for each row, whatever its arguments are.
    pub fn volatile(self) -> Self {
        Self { is_volatile: true, ..self }
    }

    /// The column of its results.
    pub fn column(&self) -> &Expr {
        &self.column
    }

    /// Its result, in terms of that column.
    pub fn result(&self) -> Result<Expr> {
        match self.function.data_type() {
            plain if is_supported(plain) => Ok(self.column.clone()),
            other => Expr::nested(other, &self.column, &[]),
        }
    }

    /// What crosses to the host.
    pub fn arguments(&self) -> &[Expr] {
        &self.arguments
    }

    pub(crate) fn add_to(&self, structure: &mut Structure) {
        structure.add_exprs([&self.column].into_iter().chain(&self.arguments));
        structure.add(self.function.name());
        structure.add_constant(self.function.address());
    }

    /// The columns that it reads in order to give its results beside `passed`.
    pub(crate) fn reads(&self, passed: &[Expr]) -> ColumnSet {
        columns_of(passed.iter().chain(&self.arguments))
    }

    /// The rows of `input` in their order, with the columns `passed` and its own.
    pub(crate) fn run<'a>(&'a self, job: Job, input: Stages<'a>, passed: Vec<Expr>) -> Stages<'a> {
        let (fewest, most) = job.piece_sizes().into_inner();
        let most = most.clamp(1, job.threads() * HOST_PIECE_ROWS);
        let parts = self.arguments.iter().flat_map(Expr::parts);
        let (writer, exprs) = (job.clone(), passed.iter().cloned().chain(parts).collect_vec());
        let kept = passed.len();
        let pieces = in_pieces(job.clone(), input, fewest.min(most)..=most, move |stage| {
            let mut piece = stage.materialize(&writer, &exprs)?;
            let arguments = piece.columns.split_off(kept).into_iter();
            Ok((piece, arguments.map(|column| column.for_download(&writer)).try_collect()?))
        });
        Box::new(pieces.map(move |piece| {
            let (piece, arguments): (_, Vec<_>) = piece?;
            self.with_results(&job, Stage::over(&passed, piece), &arguments)
        }))
    }

    fn with_results(&self, job: &Job, mut stage: Stage, arguments: &[Download]) -> Result<Stage> {
        job.note_rows_out(stage.rows);
        let results = match arguments {
            [only] if self.may_tabulate() && has_few_values(only.column()) => {
                let only = only.column();
                let argument = Expr::new_column("argument", only.data_type())?;
                stage.bind(&argument, Binding::Stored(only.clone()));
                Binding::Computed(argument.per_entry(&self.function, None)?)
            }
            _ => Binding::Stored(self.for_each_row(job, arguments, stage.rows)?),
        };
        stage.bind(&self.column, results);
        Ok(stage)
    }

    fn may_tabulate(&self) -> bool {
        let mut types =
            self.arguments.iter().map(Expr::data_type).chain([self.function.data_type()]);
        !self.is_volatile && types.all(is_supported)
    }

    /// Each thread downloads a block of its own, so that its transfers overlap the others' computing.
    fn for_each_row(&self, job: &Job, arguments: &[Download], rows: usize) -> Result<Column> {
        let of_block = |rows| self.of_block(job, arguments, rows);
        Column::computed(job, self.function.data_type(), rows, of_block)
    }

    fn of_block(
        &self,
        job: &Job,
        arguments: &[Download],
        rows: Range<usize>,
    ) -> Result<Vec<ArrayRef>> {
        let parts: Vec<_> =
            arguments.iter().map(|part| part.rows(job, rows.clone())).try_collect()?;
        let (mut parts, types) = (parts.into_iter(), self.arguments.iter().map(Expr::data_type));
        let arguments: Vec<_> = types.map(|own| nested::decoded(own, &mut parts)).try_collect()?;
        let of_batch = |start: usize| {
            let slice =
                |values: &ArrayRef| values.slice(start, HOST_BATCH_ROWS.min(rows.len() - start));
            job.live_device()?;
            self.function.call(&arguments.iter().map(slice).collect_vec())
        };
        (0..rows.len()).step_by(HOST_BATCH_ROWS).map(of_batch).collect()
    }
}

fn has_few_values(column: &Column) -> bool {
    let most = (column.len / ROWS_PER_HOST_ENTRY) as u128;
    column.domain.range().is_some_and(|range| range.span() < most)
}

impl fmt::Display for HostCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "host computes {} from {}", self.column, list(&self.arguments))
    }
}
