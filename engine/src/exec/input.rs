//! A fragment's inputs: columns from the cache, or a plan's batches, uploaded as they come.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::execution::TaskContext;
use lanesql_gpu_ops::{Chunk, Chunks, Column, Error, HostMemory, Input, Job, Result};

use super::riders::Riders;
use super::stream;
use crate::cache::{self, Source};
use crate::error::decline;
use crate::fragment::{Fragment, Plan};
use crate::parquet::{self, Accounts};
use crate::parts::{self, Part};
use crate::source::{parquet_source, provided_source};
use crate::worker::Stop;

/// What it takes to read an input rather than only describe it.
#[derive(Debug, Clone)]
pub struct Reading {
    pub context: Arc<TaskContext>,
    pub stop: Stop,
    pub host: Arc<dyn HostMemory>,
    /// The bytes that the fragment's inputs may yet hold in the cache, if they use it at all.
    pub cache_allowance: Option<Arc<AtomicUsize>>,
    /// Set when a plan is executed, after which it may not give the same rows again.
    pub executed: Arc<AtomicBool>,
    pub riders: Arc<Riders>,
    pub accounts: Accounts,
}

/// A plan's [parts], and after them the number of each row.
#[derive(Debug)]
pub struct PlanInput {
    plan: Plan,
    parts: Vec<Part>,
    name: String,
    encoded_bytes: usize,
    reading: Option<Reading>,
}

impl PlanInput {
    /// An input for each scan of `fragment`, reading these plans in place of the scans' own.
    pub fn all(
        fragment: &Fragment,
        plans: &[Plan],
        reading: Option<&Reading>,
    ) -> Vec<Arc<dyn Input>> {
        let inputs = fragment.root.scans().into_iter().zip(plans).map(|(scan, plan)| Self {
            name: cache::source_name(plan),
            plan: plan.clone(),
            parts: parts::of(&plan.schema()),
            encoded_bytes: scan.encoded_bytes() as usize,
            reading: reading.cloned(),
        });
        inputs.map(|input| Arc::new(input) as _).collect()
    }

    fn read_columns(&self, job: &Job, columns: &[usize]) -> Result<Chunks<'static>> {
        let reading =
            self.reading.as_ref().ok_or_else(|| decline!("this input is only for EXPLAIN"))?;
        let has_handles = parts::has_handles(&self.plan.schema());
        if let Some(source) = provided_source(&self.plan).filter(|_| !has_handles)
            && let Some(chunks) = source.chunks(job, columns)
        {
            return Ok(chunks);
        }
        if let Some(allowance) = &reading.cache_allowance
            && let Some(source) = Source::of(&self.plan)
        {
            let Reading { context, stop, accounts, .. } = reading;
            let loader = cache::Loader { job, context, stop, accounts };
            if let Some(chunks) =
                loader.read_within(allowance, &source, self.encoded_bytes, columns)?
            {
                return Ok(chunks);
            }
        }
        // What does not fit the device can still pass through it.
        if parquet_source(&self.plan).is_some() {
            match parquet::chunks(&self.plan, reading, job, columns) {
                Err(obstacle @ Error::Unsupported(_)) => {
                    reading.accounts.note_all(&self.name, &self.plan, &obstacle);
                }
                chunks => return chunks,
            }
        }
        if has_handles {
            let wanted = columns.iter().map(|&position| self.parts[position].clone()).collect();
            return stream::chunks_of_parts(&self.plan, reading, job, wanted);
        }
        stream::chunks(&self.plan, reading, job, columns)
    }
}

impl Input for PlanInput {
    fn name(&self) -> &str {
        &self.name
    }

    fn schema(&self) -> SchemaRef {
        let mut fields = Vec::from_iter(self.parts.iter().map(Part::field));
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
