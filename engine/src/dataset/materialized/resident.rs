//! Reading a cached dataset: in place on its device, and by download anywhere else.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::common::exec_err;
use datafusion::error::Result;
use datafusion::execution::{SessionState, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use futures::{StreamExt, TryStreamExt, future, stream};
use lanesql_gpu_ops::{Chunk, Chunks, Device, Job};

use crate::error::{allows_fallback, into_datafusion};
use crate::plans::Versions;
use crate::plans::table_source::{Batches, Share, TableSource, projected};
use crate::runtime::DeviceState;
use crate::{GpuOptions, Mode};

#[derive(Debug)]
pub struct Resident {
    pub state: DeviceState,
    pub chunks: Vec<Chunk>,
}

/// The means to compute a dataset's rows again.
#[derive(Debug)]
pub struct Recipe {
    pub plan: LogicalPlan,
    /// As they were for the first run.
    sources: Versions,
    follows: fn(&dyn TableProvider) -> bool,
}

impl Recipe {
    /// It `follows` those of the plan's tables that can change.
    pub async fn new(
        plan: LogicalPlan,
        state: &SessionState,
        follows: fn(&dyn TableProvider) -> bool,
    ) -> Result<Self> {
        Ok(Self { sources: Versions::of(&plan, state, follows).await?, plan, follows })
    }

    /// Fails unless the plan still gives the rows that it first gave.
    pub async fn check_sources(&self, state: &SessionState) -> Result<()> {
        if Versions::of(&self.plan, state, self.follows).await?.are(&self.sources) {
            return Ok(());
        }
        exec_err!(
            "a cached dataset is no longer on the device, and its source has changed since; \
             call cache() again"
        )
    }
}

/// While one of these lasts, the rows cannot be evicted.
#[derive(Debug)]
pub struct ResidentScan {
    pub rows: Arc<Resident>,
    pub schema: SchemaRef,
    /// For when the device is lost.
    pub recipe: Arc<Recipe>,
    pub state: Arc<SessionState>,
}

fn of_columns(chunk: &Chunk, columns: &[usize]) -> lanesql_gpu_ops::Result<Chunk> {
    Chunk::new(
        chunk.rows(),
        columns.iter().map(|&column| chunk.columns()[column].clone()).collect(),
    )
}

impl ResidentScan {
    /// Downloads a chunk when its rows are asked for. If the first cannot be, the CPU computes them all.
    async fn download(
        self: Arc<Self>,
        columns: Vec<usize>,
        context: Arc<TaskContext>,
    ) -> Result<Batches> {
        let schema = Arc::new(self.schema.project(&columns)?);
        let (rows, wanted) = (self.rows.clone(), columns.clone());
        let options = GpuOptions::of(self.state.config_options());
        let fetch = move |index: usize| {
            let (rows, wanted, schema) = (rows.clone(), wanted.clone(), schema.clone());
            let options = options.clone();
            options.runtime().task_group().run(move |tasks| {
                of_columns(&rows.chunks[index], &wanted)?
                    .to_arrow(&options.job(&rows.state.device, tasks), schema)
            })
        };
        let mut batches = stream::iter(0..self.rows.chunks.len()).then(fetch).boxed();
        match batches.next().await {
            Some(Err(error)) if allows_fallback(&error) => {
                tracing::warn!(%error, "a cached dataset is computed again on the CPU");
                let mut state = SessionState::clone(&self.state);
                let off = GpuOptions::of(state.config_options()).with_mode(Mode::Off);
                state.config_mut().options_mut().extensions.insert(off);
                let plan = state.create_physical_plan(&self.recipe.plan).await?;
                self.recipe.check_sources(&state).await?;
                let batches = execute_stream(plan, context)?;
                Ok(batches
                    .and_then(move |batch| future::ready(projected(&batch, &columns)))
                    .boxed())
            }
            first => Ok(stream::iter(first).chain(batches).map_err(into_datafusion).boxed()),
        }
    }
}

impl TableSource for ResidentScan {
    fn name(&self) -> &str {
        "cached"
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn rows(&self) -> usize {
        self.rows.chunks.iter().map(Chunk::rows).sum()
    }

    fn is_divisible(&self) -> bool {
        false
    }

    fn batches(
        self: Arc<Self>,
        _: Share,
        columns: Vec<usize>,
        context: Arc<TaskContext>,
    ) -> Batches {
        stream::once(self.download(columns, context)).try_flatten().boxed()
    }

    fn is_on(&self, device: Option<&Device>) -> bool {
        device.is_some_and(|device| device.is_same(&self.rows.state.device))
    }

    fn resident_bytes(&self) -> Option<usize> {
        Some(self.rows.chunks.iter().map(Chunk::size_in_bytes).sum())
    }

    fn chunks(&self, job: &Job, columns: &[usize]) -> Option<Chunks<'static>> {
        let chunks: Vec<_> =
            self.rows.chunks.iter().map(|chunk| of_columns(chunk, columns)).collect();
        self.is_on(Some(job.device())).then(|| Box::new(chunks.into_iter()) as _)
    }
}
