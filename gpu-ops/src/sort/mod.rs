//! Sorting, top-k and limits.

mod keys;
mod merge;
mod radix;
mod top_k;

use std::fmt;

use arrow::compute::SortOptions;

use keys::PackedKeys;

use crate::column::COLUMN_CL;
use crate::device::{Buffer, source_file};
use crate::expr::{ColumnSet, columns_of};
use crate::job::Kernels;
use crate::pipeline::{Source, Stage, Stages, list, materialized, only, passing};
use crate::select::SELECT_CL;
use crate::spill::Pile;
use crate::tuning::RANK_SORT_ROWS;
use crate::{Column, Expr, Job, Pipeline, Result};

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
        if !self.keys.is_empty() {
            return self.sort(job, columns);
        }
        let rows = passing(&job, self.input.stages(&job, columns_of(&columns))?, columns);
        let counted = rows
            .inspect(move |stage| job.note_rows_out(stage.as_ref().map_or(0, |stage| stage.rows)));
        Ok(self.cut(Box::new(counted)))
    }

    fn sort(&self, job: Job, mut exprs: Vec<Expr>) -> Result<Stages<'_>> {
        let keys =
            self.keys.iter().map(|key| (key.expr.place_in(&mut exprs), key.options)).collect();
        let names = exprs.iter().map(|expr| match expr.as_column() {
            Some(_) => Ok(expr.clone()),
            None => Expr::new_column("key", expr.data_type()),
        });
        let sorter = Sorter {
            job: job.clone(),
            names: names.collect::<Result<_>>()?,
            keys,
            fetch: self.fetch,
        };

        let (mut pile, mut runs) = (Pile::default(), Vec::new());
        for chunk in materialized(&job, self.input.stages(&job, columns_of(&exprs))?, &exprs) {
            let chunk = chunk?;
            job.note_rows_out(chunk.rows);
            // A top-k holds on to little more than k rows beside the latest chunk.
            if self.fetch.is_some_and(|k| pile.rows() / 2 > k.max(RANK_SORT_ROWS)) {
                let best = sorter.sorted(&mut pile)?.materialize(&job, &sorter.names)?;
                pile.push(&job, best)?;
            }
            if pile.footprint() > job.room() {
                runs.push(sorter.run_of(&mut pile)?);
            }
            pile.push(&job, chunk)?;
        }
        if runs.is_empty() || self.fetch == Some(0) {
            return sorter.sorted(&mut pile).map(only);
        }
        runs.push(sorter.run_of(&mut pile)?);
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
    fetch: Option<usize>,
}

impl Sorter {
    /// A stage that reads the pile's rows in order. Nothing is moved until something asks for it.
    fn sorted(&self, pile: &mut Pile) -> Result<Stage> {
        let chunk = pile.take(&self.job)?;
        let keys: Vec<_> = self
            .keys
            .iter()
            .map(|&(position, options)| (&chunk.columns[position], options))
            .collect();
        let (order, rows) = sorted_rows(&self.job, &keys, chunk.rows, self.fetch)?;
        Ok(Stage { rows, selection: Some(order), ..Stage::over(&self.names, chunk) })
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
pub(crate) fn sorted_rows(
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
