//! Sorting, top-k, k-th largest and limits.

mod keys;
mod merge;
mod pass;
mod radix;
mod ranks;
mod top_k;
mod whole_rows;

use std::fmt;
use std::ops::Range;

use arrow::compute::SortOptions;

use top_k::Candidates;

use crate::column::STORED_CL;
use crate::device::{Buffer, FixedProgram, source_file};
use crate::expr::{ColumnSet, Structure, columns_of, list};
use crate::job::Kernels;
use crate::select::{materialized, passing};
use crate::stage::{Stage, Stages, only};
use crate::table::ChunkList;
use crate::tuning::RANK_SORT_ROWS;
use crate::{Chunk, Column, Expr, Job, Result};

/// One key of a sort.
#[derive(Debug, Clone, PartialEq)]
pub struct SortKey {
    expr: Expr,
    options: SortOptions,
}

impl SortKey {
    /// A key with this direction and this place for NULLs.
    pub fn new(expr: &Expr, options: SortOptions) -> Self {
        Self { expr: expr.clone(), options }
    }

    /// Smallest first, and NULLs last.
    pub fn ascending(expr: &Expr) -> Self {
        Self::new(expr, SortOptions::new(false, false))
    }

    /// Largest first, and NULLs before those.
    pub fn descending(expr: &Expr) -> Self {
        Self::new(expr, SortOptions::new(true, true))
    }

    /// The opposite order, for NULLs too.
    pub fn reversed(&self) -> Self {
        Self::new(&self.expr, !self.options)
    }

    /// The value that is sorted by.
    pub fn expr(&self) -> &Expr {
        &self.expr
    }

    /// Its direction, and the place of its NULLs.
    pub fn options(&self) -> SortOptions {
        self.options
    }
}

/// A sort, a top-k or, without keys, a limit.
#[derive(Debug)]
pub(crate) struct Ordering {
    pub keys: Vec<SortKey>,
    pub skip: usize,
    pub fetch: Option<usize>,
}

impl Ordering {
    pub fn add_to(&self, structure: &mut Structure) {
        structure.add_exprs(self.keys.iter().map(|key| &key.expr));
        self.keys.iter().for_each(|key| structure.add(key.options));
        structure.add(self.fetch.is_some());
        structure.add_constant((self.skip, self.fetch));
    }

    /// The columns that it reads in order to give `columns`.
    pub fn reads(&self, columns: &[Expr]) -> ColumnSet {
        columns_of(columns.iter().chain(self.keys.iter().map(SortKey::expr)))
    }

    /// The `columns` of the rows of `input` that it keeps, in its order.
    pub fn run<'a>(&self, job: Job, input: Stages<'a>, columns: Vec<Expr>) -> Result<Stages<'a>> {
        if !self.keys.is_empty() {
            return self.sort(job, input, columns);
        }
        let rows = passing(&job, input, columns);
        let counted = rows
            .inspect(move |stage| job.note_rows_out(stage.as_ref().map_or(0, |stage| stage.rows)));
        Ok(self.cut(Box::new(counted)))
    }

    fn sort(&self, job: Job, input: Stages, mut exprs: Vec<Expr>) -> Result<Stages<'static>> {
        let keys =
            self.keys.iter().map(|key| (key.expr.place_in(&mut exprs), key.options)).collect();
        let names = exprs.iter().map(|expr| match expr.as_column() {
            Some(_) => Ok(expr.clone()),
            None => Expr::new_column("key", expr.data_type()),
        });
        let sorter = Sorter { job: job.clone(), names: names.collect::<Result<_>>()?, keys };
        let end = self.fetch.map_or(usize::MAX, |fetch| self.skip.saturating_add(fetch));

        let has_surplus = |rows: usize| rows / 2 > end.max(RANK_SORT_ROWS);
        let (mut gathered, mut runs) = (ChunkList::default(), Vec::new());
        for chunk in materialized(&job, input, &exprs) {
            let mut chunk = chunk?;
            job.note_rows_out(chunk.rows);
            // A top-k holds on to little more than k rows, unless there is only one chunk.
            if has_surplus(gathered.rows()) {
                let best = sorter.with_first(gathered.take(&job)?, end)?;
                gathered.push(&job, best)?;
            }
            if has_surplus(chunk.rows) && gathered.rows() > 0 {
                chunk = sorter.with_first(chunk, end)?;
            }
            if !job.fits(gathered.footprint()) {
                runs.push(sorter.run_of(&mut gathered, end)?);
            }
            gathered.push(&job, chunk)?;
        }
        if runs.is_empty() || self.fetch == Some(0) {
            return sorter.at_places(gathered, self.skip..end).map(only);
        }
        runs.push(sorter.run_of(&mut gathered, end)?);
        Ok(self.cut(sorter.merged(runs)?))
    }

    /// Applies the offset and the limit to stages that have no steps left.
    fn cut<'a>(&self, stages: Stages<'a>) -> Stages<'a> {
        let (mut to_skip, mut to_fetch) = (self.skip, self.fetch.unwrap_or(usize::MAX));
        let mut stages = Some(stages);
        Box::new(std::iter::from_fn(move || {
            Some(stages.as_mut()?.next()?.map(|mut stage| {
                let skipped = to_skip.min(stage.rows);
                stage.skip += skipped;
                stage.rows = to_fetch.min(stage.rows - skipped);
                to_skip -= skipped;
                to_fetch -= stage.rows;
                // Dropping the input stops whatever feeds it.
                stages.take_if(|_| to_fetch == 0);
                stage
            }))
        }))
    }
}

/// Sorts rows that have been written out.
#[derive(Clone)]
struct Sorter {
    job: Job,
    /// The rows' columns.
    names: Vec<Expr>,
    /// Each key's position among those.
    keys: Vec<(usize, SortOptions)>,
}

impl Sorter {
    /// A stage of the gathered rows that have these places in the sorted order.
    fn at_places(&self, mut gathered: ChunkList, places: Range<usize>) -> Result<Stage> {
        let Self { job, names, keys } = self;
        let places = places.start..places.end.min(gathered.rows());
        if places.len() < gathered.rows() / 2 {
            return self.sorted(gathered.take(job)?, places);
        }
        let (chunk, passes_made) = match whole_rows::first_pass(job, gathered.chunks(), keys)? {
            Some(joined) => (joined, 1),
            None => (gathered.take(job)?, 0),
        };
        drop(gathered);
        if !whole_rows::can_sort(job, &chunk, keys) {
            return self.sorted(chunk, places);
        }
        let sorted = Stage::over(names, whole_rows::sort(job, chunk, keys, passes_made)?);
        Ok(Stage { skip: places.start, rows: places.len(), ..sorted })
    }

    /// The chunk's rows at these places, as a stage whose selection is their order. Nothing is moved
    /// until something asks for it.
    fn sorted(&self, chunk: Chunk, places: Range<usize>) -> Result<Stage> {
        let (order, places) = rows_at(&self.job, &self.keys_of(&chunk), chunk.rows, places)?;
        let (skip, rows) = (places.start, places.len());
        Ok(Stage { skip, rows, selection: Some(order), ..Stage::over(&self.names, chunk) })
    }

    /// The chunk's first `k` rows and few others, not sorted.
    fn with_first(&self, chunk: Chunk, k: usize) -> Result<Chunk> {
        let Candidates { keys, rows: selection, .. } =
            Candidates::select(&self.job, &self.keys_of(&chunk), chunk.rows, 0..k.max(1))?;
        Stage { rows: keys.rows, selection, ..Stage::over(&self.names, chunk) }
            .materialize(&self.job, &self.names)
    }

    fn keys_of<'a>(&self, chunk: &'a Chunk) -> Vec<(&'a Column, SortOptions)> {
        self.keys.iter().map(|&(position, options)| (&chunk.columns[position], options)).collect()
    }
}

impl fmt::Display for Ordering {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = list(self.keys.iter().map(|key| format!("{} {}", key.expr, key.options)));
        let offset = if self.skip > 0 { format!(" offset {}", self.skip) } else { String::new() };
        match (self.keys.is_empty(), self.fetch) {
            (false, None) => write!(f, "sort by {keys}{offset}"),
            (false, Some(k)) => write!(f, "top {k} by {keys}{offset}"),
            (true, None) => write!(f, "offset {}", self.skip),
            (true, Some(fetch)) => write!(f, "limit {fetch} offset {}", self.skip),
        }
    }
}

const KEYS_PROGRAM: FixedProgram = &[
    STORED_CL,
    source_file!("keys.cl"),
    source_file!("order.cl"),
    source_file!("ranks.cl"),
    source_file!("top_k.cl"),
];

pub(crate) const PROGRAMS: [FixedProgram; 3] =
    [KEYS_PROGRAM, pass::RADIX_PROGRAM, pass::TIES_PROGRAM];

fn sort_kernels(job: &Job) -> Result<Kernels<'_>> {
    job.kernels(KEYS_PROGRAM)
}

/// The numbers of the first `fetch` rows in sorted order, and how many that is.
pub(crate) fn sorted_rows(
    job: &Job,
    keys: &[(&Column, SortOptions)],
    rows: usize,
    fetch: Option<usize>,
) -> Result<(Buffer, usize)> {
    let (order, places) = rows_at(job, keys, rows, 0..fetch.unwrap_or(rows))?;
    Ok((order, places.end))
}

/// The numbers of some rows in sorted order, and where among them those at `places` of all are.
fn rows_at(
    job: &Job,
    keys: &[(&Column, SortOptions)],
    rows: usize,
    places: Range<usize>,
) -> Result<(Buffer, Range<usize>)> {
    let places = places.start..places.end.min(rows);
    if places.is_empty() {
        return Ok((job.allocate(0, 4)?, 0..0));
    }
    let candidates = Candidates::select(job, keys, rows, places)?;
    job.note_strategy(match candidates.rows {
        Some(_) => "radix select",
        None if radix::are_few(job, rows) => "rank sort",
        None => "radix sort",
    });
    Ok((radix::sort(job, &candidates.keys, candidates.rows.as_ref())?, candidates.wanted))
}
