//! A fragment's inputs: columns from the cache, or a plan's batches, uploaded as they come.

pub mod cached;
pub mod parquet;
mod stream;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::options::GpuOptions;
use crate::route::Decoding;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::datasource::physical_plan::FileSource;
use datafusion::execution::TaskContext;
use lanesql_gpu_ops::{Chunk, Chunks, Column, Error, HostMemory, Input, Job, Result, is_supported};
use parking_lot::Mutex;

use cached::{Pinned, Source};
use parquet::Accounts;

use crate::error::bug;
use crate::parts::{self, Part};
use crate::plans::Plan;
use crate::plans::scans::{parquet_source, source_name, table_source};
use crate::runtime::TaskGroup;

/// What it takes to read inputs, beside a job. Clones share it.
#[derive(Debug, Clone)]
pub struct ReadContext {
    pub session: Arc<TaskContext>,
    pub tasks: TaskGroup,
    pub host: Arc<dyn HostMemory>,
    /// Set when a plan is executed, after which it may not give the same rows again.
    pub has_executed: Arc<AtomicBool>,
    pub accounts: Accounts,
}

impl ReadContext {
    pub fn new(session: Arc<TaskContext>, tasks: TaskGroup) -> Self {
        let (has_executed, accounts) = Default::default();
        let host = crate::host_memory::Pool::of(&session);
        Self { session, tasks, host, has_executed, accounts }
    }

    fn decoding(&self) -> Decoding {
        let settings = self.session.session_config();
        let options = GpuOptions::of(settings.options());
        Decoding::new(&options, options.rates(), settings.target_partitions())
    }
}

/// The inputs of one run of a fragment. Its [`FragmentInput`]s find this as the state of their job.
pub struct RunInputs {
    pub context: ReadContext,
    pub plans: Vec<Plan>,
    /// For each plan, its columns if they are in the cache.
    pub pinned: Vec<Option<Pinned>>,
    /// For each plan, what is to be dropped as soon as its last rows have come.
    pub holds: Mutex<Vec<Option<InputHold>>>,
}

pub type InputHold = Arc<dyn Send + Sync>;

/// Stands for one of a run's inputs: a plan's [parts], and after them the number of each row.
#[derive(Debug)]
pub struct FragmentInput {
    position: usize,
    /// The position of the first input that has the same rows, if any other has them.
    same_as: Option<usize>,
    parts: Vec<Part>,
    name: String,
}

impl FragmentInput {
    /// One for each of `plans`.
    pub fn all(plans: &[Plan]) -> Vec<Arc<dyn Input>> {
        let input = |(position, plan): (usize, &Plan)| {
            let is_twin = |&other: &usize| other != position && have_same_rows(plan, &plans[other]);
            let same_as = (0..plans.len()).find(is_twin).map(|other| other.min(position));
            let (parts, name) = (parts::of(&plan.schema()), source_name(plan));
            Arc::new(Self { position, same_as, parts, name }) as _
        };
        plans.iter().enumerate().map(input).collect()
    }

    fn read_columns(&self, job: &Job, columns: &[usize]) -> Result<Chunks<'static>> {
        let run = job.state::<RunInputs>().ok_or_else(|| bug("an input is read outside a run"))?;
        let (chunks, mut hold) =
            (self.open(run, job, columns)?, run.holds.lock()[self.position].take());
        Ok(Box::new(chunks.chain(std::iter::from_fn(move || hold.take().and(None)))))
    }

    fn open(&self, run: &RunInputs, job: &Job, columns: &[usize]) -> Result<Chunks<'static>> {
        let (plan, context) = (&run.plans[self.position], &run.context);
        if let Some(pinned) = &run.pinned[self.position] {
            return Ok(pinned.chunks(columns));
        }
        let is_flat = || self.parts.iter().all(|part| is_supported(part.field.data_type()));
        if let Some(source) = table_source(plan).filter(|_| is_flat())
            && let Some(chunks) = source.chunks(job, columns)
        {
            return Ok(chunks);
        }
        // What does not fit the device can still pass through it.
        if parquet_source(plan).is_some() {
            match parquet::chunks(plan, context, job, columns) {
                Err(obstacle @ Error::Unsupported(_)) => {
                    context.accounts.note_all(&self.name, plan, &obstacle);
                }
                chunks => return chunks,
            }
        }
        let wanted = columns.iter().map(|&position| self.parts[position].clone());
        stream::chunks(plan, context, job, wanted.collect())
    }
}

/// Whether two scans read the same columns of the same data, and skip the same row groups.
fn have_same_rows(a: &Plan, b: &Plan) -> bool {
    let predicate = |plan| parquet_source(plan).and_then(|(_, source)| source.filter());
    let keys = |plan| Source::of(plan, None).map(|source| source.keys());
    a.schema() == b.schema()
        && predicate(a) == predicate(b)
        && keys(a).is_some_and(|own| !own.is_empty() && Some(own) == keys(b))
}

impl Input for FragmentInput {
    fn name(&self) -> &str {
        &self.name
    }

    fn source_id(&self) -> Option<u64> {
        self.same_as.map(|position| position as u64)
    }

    fn schema(&self) -> SchemaRef {
        let mut fields = Vec::from_iter(self.parts.iter().map(Part::encoded_field));
        fields.push(Field::new("row", DataType::Int64, false));
        Arc::new(Schema::new(fields))
    }

    fn read<'a>(&'a self, job: &Job, columns: &[usize]) -> Result<Chunks<'a>> {
        let Some(stored) = columns.strip_suffix(&[self.parts.len()]) else {
            return self.read_columns(job, columns);
        };
        let (chunks, job) = (self.read_columns(job, stored)?, job.clone());
        let mut start = 0;
        Ok(Box::new(chunks.map(move |chunk| {
            let chunk = chunk?;
            let numbers = Column::sequence(&job, &DataType::Int64, start, chunk.rows())?;
            start += chunk.rows() as i128;
            Chunk::new(chunk.rows(), [chunk.columns(), &[numbers]].concat())
        })))
    }
}
