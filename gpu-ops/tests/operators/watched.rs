//! Inputs whose reads a test can count, hold up or fail, and the plans that the scheduler's tests share.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::SchemaRef;
use lanesql_gpu_ops::{
    Aggregate, Chunks, Comparison, Executor, Expr, Grouping, Input, Job, Join, JoinKind, Pipeline,
    Result, Table, Union,
};

use crate::arrays::batch;
use crate::device::sorted_lines;

type Hook = dyn Fn(&Job) -> Result<()> + Send + Sync;

/// A table of the columns `k` and `v`. Its clones share the count of its reads.
#[derive(Clone)]
pub struct Watched {
    table: Table,
    reads: Arc<AtomicUsize>,
    on_read: Arc<Hook>,
    pub has_source_id: bool,
}

impl Watched {
    /// In the row with the number `n`, `k` is `n % keys` and `v` is `n`.
    pub fn new(job: &Job, rows: i64, keys: i64) -> Self {
        let column = |modulus| {
            Arc::new(Int64Array::from_iter_values((0..rows).map(|row| row % modulus))) as ArrayRef
        };
        let table = Table::upload(job, &batch([("k", column(keys)), ("v", column(rows))])).unwrap();
        Self { table, reads: Arc::default(), on_read: Arc::new(|_| Ok(())), has_source_id: true }
    }

    /// Calls `hook` at the start of each read.
    pub fn on_read(&self, hook: impl Fn(&Job) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { on_read: Arc::new(hook), ..self.clone() }
    }

    /// The number of reads since this was last asked.
    pub fn take_reads(&self) -> usize {
        self.reads.swap(0, Ordering::SeqCst)
    }

    pub fn scan(&self) -> Rows {
        let pipeline = Pipeline::scan(self.clone()).unwrap();
        Rows { k: pipeline.column("k").unwrap(), v: pipeline.column("v").unwrap(), pipeline }
    }
}

impl fmt::Debug for Watched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table.fmt(f)
    }
}

impl Input for Watched {
    fn name(&self) -> &str {
        "watched"
    }

    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn read<'a>(&'a self, job: &Job, columns: &[usize]) -> Result<Chunks<'a>> {
        self.reads.fetch_add(1, Ordering::SeqCst);
        (self.on_read)(job)?;
        self.table.read(job, columns)
    }

    fn source_id(&self) -> Option<u64> {
        self.table.source_id().filter(|_| self.has_source_id)
    }
}

/// A pipeline with a key and a value.
#[derive(Clone)]
pub struct Rows {
    pub pipeline: Pipeline,
    pub k: Expr,
    pub v: Expr,
}

impl Rows {
    /// The rows whose `v` is below `limit`.
    pub fn below(self, limit: i64) -> Self {
        let is_below = self.v.compare(Comparison::Less, &limit.into()).unwrap();
        Self { pipeline: self.pipeline.filter(&is_below).unwrap(), ..self }
    }

    /// `sum(v)` by `k`.
    pub fn summed(self) -> Self {
        let mut grouping = Grouping::new();
        let k = grouping.key(&self.k).unwrap();
        let v = grouping.aggregate(Aggregate::Sum(self.v)).unwrap();
        Self { pipeline: self.pipeline.aggregate(grouping).unwrap(), k, v }
    }

    /// An inner join in which `key`, of these rows, equals the `k` of `right`.
    pub fn joined(self, key: &Expr, right: &Self) -> Self {
        self.joined_by(Join::new(JoinKind::Inner).on(key, &right.k), right)
    }

    pub fn joined_by(self, join: Join, right: &Self) -> Self {
        Self { pipeline: self.pipeline.join(right.pipeline.clone(), join).unwrap(), ..self }
    }

    /// The rows of all of `parts`.
    pub fn united(parts: &[Self]) -> Self {
        let mut union = Union::new();
        let k = union.value(&Vec::from_iter(parts.iter().map(|part| part.k.clone()))).unwrap();
        let v = union.value(&Vec::from_iter(parts.iter().map(|part| part.v.clone()))).unwrap();
        let inputs = parts.iter().map(|part| part.pipeline.clone()).collect();
        Self { pipeline: Pipeline::union(inputs, union).unwrap(), k, v }
    }

    /// Each row as `k|v`, in the order of that text.
    pub fn lines(&self, job: &Job) -> Result<Vec<String>> {
        Ok(sorted_lines(self.pipeline.collect(job, &[self.k.clone(), self.v.clone()])?.columns()))
    }

    /// What EXPLAIN ANALYZE says of a run by `job`, without the times.
    pub fn analysis(&self, job: &Job) -> Vec<String> {
        let lines = self.pipeline.explain(&[], Some(&job.report()));
        lines.iter().map(|line| line.split(", kernels=").next().unwrap().to_owned()).collect()
    }
}

/// What [`Rows::lines`] gives for these keys and values.
pub fn lines(rows: impl IntoIterator<Item = (i64, i64)>) -> Vec<String> {
    let mut lines = Vec::from_iter(rows.into_iter().map(|(k, v)| format!("{k}|{v}")));
    lines.sort();
    lines
}

/// Starts a thread for each piece of work.
#[derive(Debug)]
struct Spawner;

impl Executor for Spawner {
    fn execute(&self, work: Box<dyn FnOnce() + Send>) {
        std::thread::spawn(work);
    }
}

pub fn with_threads(job: Job) -> Job {
    job.with_executor(Arc::new(Spawner))
}

/// Keeps its work instead of starting it, for a test to run or drop.
#[derive(Default)]
pub struct Stalled(pub Mutex<Vec<Box<dyn FnOnce() + Send>>>);

impl fmt::Debug for Stalled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Stalled")
    }
}

impl Executor for Stalled {
    fn execute(&self, work: Box<dyn FnOnce() + Send>) {
        self.0.lock().unwrap().push(work);
    }
}
