//! Sorting, top-k and limits.

mod keys;
mod radix;
mod top_k;

use std::fmt;

use arrow::compute::SortOptions;

use keys::PackedKeys;

use crate::column::COLUMN_CL;
use crate::device::{Buffer, source_file};
use crate::expr::{ColumnSet, columns_of};
use crate::job::Kernels;
use crate::pipeline::{Source, Stage, Stages, list};
use crate::select::SELECT_CL;
use crate::tuning::{PARTIALS_BEFORE_MERGE, RANK_SORT_ROWS};
use crate::{Chunk, Column, Expr, Job, Pipeline, Result};

/// One key of a sort.
#[derive(Debug, Clone)]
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
}

impl Pipeline {
    /// The rows in the order of `keys`. Rows with equal keys keep their order.
    ///
    /// Strings sort by bytes and may have 1,024 of them. Floats sort by total order.
    ///
    /// ```text
    /// a: [2, NULL, 1]   sort(ascending(a))   a: [1, 2, NULL]
    /// ```
    pub fn sort(self, keys: Vec<SortKey>) -> Result<Self> {
        self.ordered(keys, 0, None)
    }

    /// The first `k` rows that [`sort`](Self::sort) would give, found without sorting the others.
    ///
    /// ```text
    /// a: [2, 9, 4, 7]   top_k(descending(a), 2)   a: [9, 7]
    /// ```
    pub fn top_k(self, keys: Vec<SortKey>, k: usize) -> Result<Self> {
        self.ordered(keys, 0, Some(k))
    }

    /// At most `fetch` rows, after the first `skip`. The input is read no further than that.
    pub fn limit(self, skip: usize, fetch: Option<usize>) -> Result<Self> {
        self.ordered(Vec::new(), skip, fetch)
    }

    fn ordered(self, keys: Vec<SortKey>, skip: usize, fetch: Option<usize>) -> Result<Self> {
        self.check_in_scope(keys.iter().map(|key| &key.expr))?;
        let columns = self.columns.clone();
        Ok(Self::starting_at(Source::Ordered(Ordering { input: self, keys, skip, fetch }), columns))
    }
}

/// A sort, a top-k or, without keys, a limit.
#[derive(Debug)]
pub(crate) struct Ordering {
    pub input: Pipeline,
    keys: Vec<SortKey>,
    skip: usize,
    fetch: Option<usize>,
}

impl Ordering {
    pub fn run(&self, job: &Job, needed: ColumnSet) -> Result<Stages<'_>> {
        let job = job.charged_to(self.input.id);
        let columns = self.input.columns_among(&needed);
        if self.keys.is_empty() {
            return self.cut(job, columns);
        }
        Ok(Box::new([self.sort(&job, columns)].into_iter()))
    }

    /// A stage that reads the rows in order. Nothing is moved until something asks for it.
    fn sort(&self, job: &Job, mut exprs: Vec<Expr>) -> Result<Stage> {
        let keys: Vec<_> = self.keys.iter().map(|key| key.expr.place_in(&mut exprs)).collect();
        let names = exprs.iter().map(|expr| match expr.as_column() {
            Some(_) => Ok(expr.clone()),
            None => Expr::new_column("key", expr.data_type()),
        });
        let names: Vec<_> = names.collect::<Result<_>>()?;
        let sorted = |chunks| {
            let chunk = Chunk::concat(job, chunks)?;
            let keys = keys
                .iter()
                .zip(&self.keys)
                .map(|(&position, key)| (&chunk.columns[position], key.options));
            let (order, rows) =
                sorted_rows(job, &keys.collect::<Vec<_>>(), chunk.rows, self.fetch)?;
            Ok::<_, crate::Error>(Stage {
                rows,
                selection: Some(order),
                ..Stage::over(&names, chunk)
            })
        };

        let mut chunks: Vec<Chunk> = Vec::new();
        for stage in self.input.stages(job, columns_of(&exprs))? {
            // A top-k holds on to no more than one whole chunk, and k rows for each earlier one.
            if let Some(k) = self.fetch
                && let Some(latest) = chunks.last()
            {
                let keep = if chunks.len() >= PARTIALS_BEFORE_MERGE { 0 } else { chunks.len() - 1 };
                if latest.rows > k
                    || keep == 0 && chunks.iter().map(Chunk::rows).sum::<usize>() / 2 > k
                {
                    let best = sorted(chunks.split_off(keep))?.materialize(job, &names)?;
                    chunks.push(best);
                }
            }
            let chunk = stage?.materialize(job, &exprs)?;
            job.note_rows_out(chunk.rows);
            chunks.push(chunk);
        }
        sorted(chunks)
    }

    fn cut(&self, job: Job, columns: Vec<Expr>) -> Result<Stages<'_>> {
        let mut stages = self.input.stages(&job, columns_of(&columns))?;
        let (mut to_skip, mut to_fetch, mut done) =
            (self.skip, self.fetch.unwrap_or(usize::MAX), false);
        Ok(Box::new(std::iter::from_fn(move || {
            let stage = if done { None } else { stages.next() }?;
            Some(stage.and_then(|stage| stage.run_steps(&job, &columns)).map(|mut stage| {
                job.note_rows_out(stage.rows);
                let skipped = to_skip.min(stage.rows);
                stage.skip += skipped;
                stage.rows = to_fetch.min(stage.rows - skipped);
                to_skip -= skipped;
                to_fetch -= stage.rows;
                done = to_fetch == 0;
                stage
            }))
        })))
    }
}

impl fmt::Display for Ordering {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = list(self.keys.iter().map(|key| format!("{} {}", key.expr, key.options)));
        match (self.keys.is_empty(), self.fetch) {
            (false, None) => write!(f, "sort by {keys}"),
            (false, Some(k)) => write!(f, "top {k} by {keys}"),
            (true, None) => write!(f, "offset {}", self.skip),
            (true, Some(fetch)) => write!(f, "limit {fetch} offset {}", self.skip),
        }
    }
}

fn sort_kernels(job: &Job) -> Result<Kernels<'_>> {
    let files = [
        COLUMN_CL,
        SELECT_CL,
        source_file!("keys.cl"),
        source_file!("radix.cl"),
        source_file!("top_k.cl"),
    ];
    job.kernels(&files, "")
}

/// The numbers of the first `fetch` rows in sorted order, and how many that is.
fn sorted_rows(
    job: &Job,
    keys: &[(&Column, SortOptions)],
    rows: usize,
    fetch: Option<usize>,
) -> Result<(Buffer, usize)> {
    let wanted = fetch.unwrap_or(rows).min(rows);
    if wanted == 0 {
        return Ok((job.allocate(0, 4)?, 0));
    }
    let mut packed = PackedKeys::new(job, keys, rows)?;
    let mut candidates = None;
    if rows > RANK_SORT_ROWS && wanted < rows / 2 {
        job.note_strategy("radix select");
        let (selected, count) = top_k::candidates(job, &packed, wanted)?;
        packed = packed.take(job, &selected, count)?;
        candidates = Some(selected);
    } else {
        job.note_strategy(if rows > RANK_SORT_ROWS { "radix sort" } else { "rank sort" });
    }
    Ok((radix::sort(job, &packed, candidates.as_ref())?, wanted))
}
