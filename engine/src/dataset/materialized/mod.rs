//! Cached datasets: the result of a plan, left on the device that computed it.
//!
//! Its columns line up only with those of the same run, so it is evicted whole. It keeps its plan,
//! and is computed again when it is next scanned, provided that its sources have not changed.

mod resident;
mod unoptimized;

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use datafusion::arrow::compute::BatchCoalescer;
use datafusion::arrow::datatypes::{Field, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::internal_datafusion_err;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::{MemTable, TableType, provider_as_source, source_as_provider};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use lanesql_gpu_ops::Evictable;
use parking_lot::Mutex;

use resident::{Recipe, Resident, ResidentScan};

use crate::exec::GpuExec;
use crate::input::cached::cache_scan;
use crate::options::{GpuOptions, Mode};
use crate::plans::Plan;
use crate::plans::table_source::SourceTable;
use crate::runtime::cache::{CachedColumn, DatasetRows};

/// What `SHOW CACHE` calls each.
const TABLE_NAME: &str = "dataset";

/// Rows in a batch of a result that stays on the host. Planning visits every batch.
const BATCH_ROWS: usize = 1 << 20;

/// In `auto` mode fewer rows are not uploaded ahead of need, since that may start the driver.
const FEWEST_UPLOADED_ROWS: usize = 1 << 17;

/// A loop caches each result in terms of the one before. When computing one again would take more
/// runs than this, it stays on the host instead, which ends the chain.
const LONGEST_CHAIN: usize = 64;

/// Empty after eviction.
#[derive(Debug, Default)]
struct Slot(Mutex<Option<Held>>);

#[derive(Debug, Clone)]
enum Held {
    Device(Arc<Resident>),
    Host(Arc<MemTable>),
}

#[derive(Debug)]
struct Materialized {
    recipe: Arc<Recipe>,
    /// The runs that computing it from nothing would take.
    runs: usize,
    slot: Weak<Slot>,
    /// None in the plan of a later dataset, which must not keep this one's rows alive.
    _owner: Option<Arc<Slot>>,
}

/// Runs `plan`, and returns a table of its rows.
pub async fn materialize(
    state: &Arc<SessionState>,
    plan: LogicalPlan,
) -> Result<Arc<dyn TableProvider>> {
    let (without_rows, runs) = without_rows(plan.clone())?;
    // A cached dataset never changes.
    let recipe = Recipe::new(without_rows, state, |table| !table.is::<Materialized>()).await?;
    // Rows that could not be computed again with certainty wait on the host, where nothing evicts them.
    let may_stay = runs <= LONGEST_CHAIN && recipe.check_sources(state).await.is_ok();
    Ok(match compute(state, &plan, may_stay).await? {
        Held::Host(table) => table,
        on_device => {
            let slot = Arc::<Slot>::default();
            slot.fill(on_device);
            Arc::new(Materialized {
                recipe: recipe.into(),
                runs,
                slot: Arc::downgrade(&slot),
                _owner: Some(slot),
            })
        }
    })
}

impl Slot {
    /// What it holds. That counts as a use.
    fn get(self: &Arc<Self>) -> Option<Held> {
        let held = self.0.lock().clone();
        if let Some(Held::Device(rows)) = &held {
            rows.state.cache.touch_dataset(Arc::<Self>::downgrade(self));
        }
        held
    }

    fn fill(self: &Arc<Self>, held: Held) -> Held {
        *self.0.lock() = Some(held.clone());
        self.get().unwrap_or(held)
    }
}

impl Evictable for Slot {
    fn evict(&self) -> bool {
        let is_idle =
            |held: &mut Held| matches!(held, Held::Device(rows) if Arc::strong_count(rows) == 1);
        self.0.lock().take_if(is_idle).is_some()
    }
}

impl DatasetRows for Slot {
    fn columns(&self) -> Vec<CachedColumn> {
        let Some(Held::Device(rows)) = &*self.0.lock() else { return Vec::new() };
        let width = rows.chunks.first().map_or(0, |first| first.columns().len());
        let column = |position: usize| {
            let chunks =
                Vec::from_iter(rows.chunks.iter().map(|chunk| chunk.columns()[position].clone()));
            let field = Field::new(format!("_{position}"), chunks[0].data_type().clone(), true);
            CachedColumn::of(rows.state.device.index(), TABLE_NAME, &field, &chunks)
        };
        (0..width).map(column).collect()
    }
}

/// `plan` with no hold on the rows of the cached datasets that it reads, and its runs from nothing.
fn without_rows(plan: LogicalPlan) -> Result<(LogicalPlan, usize)> {
    let mut runs = 1;
    let plan = plan.transform_up(|mut node| {
        if let LogicalPlan::TableScan(scan) = &mut node
            && let Ok(table) = source_as_provider(&scan.source)
            && let Some(dataset) = table.downcast_ref::<Materialized>()
        {
            runs += dataset.runs;
            let (recipe, slot) = (dataset.recipe.clone(), dataset.slot.clone());
            scan.source = provider_as_source(Arc::new(Materialized {
                recipe,
                runs: dataset.runs,
                slot,
                _owner: None,
            }));
            return Ok(Transformed::yes(node));
        }
        Ok(Transformed::no(node))
    })?;
    Ok((plan.data, runs))
}

/// A table's rows, if it is a cached dataset that is on a device now.
fn on_device(state: &Arc<SessionState>, table: &dyn TableProvider) -> Option<SourceTable> {
    let dataset = table.downcast_ref::<Materialized>()?;
    let Held::Device(rows) = dataset.slot.upgrade()?.get()? else { return None };
    Some(dataset.table_of(rows, state))
}

impl Materialized {
    fn table_of(&self, rows: Arc<Resident>, state: &Arc<SessionState>) -> SourceTable {
        SourceTable(Arc::new(ResidentScan {
            rows,
            schema: self.schema(),
            recipe: self.recipe.clone(),
            state: state.clone(),
        }))
    }
}

async fn compute(state: &Arc<SessionState>, plan: &LogicalPlan, may_stay: bool) -> Result<Held> {
    let unoptimized = if may_stay {
        unoptimized::fragment(state, plan, |table| on_device(state, table)).await?
    } else {
        None
    };
    let mut physical = match unoptimized {
        Some(fragment) => fragment,
        None => state.create_physical_plan(plan).await?,
    };
    if let Some(fragment) = physical.downcast_ref::<GpuExec>().filter(|_| may_stay) {
        if let Some((device, chunks)) = fragment.run_in_place(state.task_ctx()).await? {
            return Ok(Held::Device(Arc::new(Resident { state: device, chunks })));
        }
        physical = state.create_physical_plan(plan).await?;
    }
    let schema = physical.schema();
    let (mut batches, mut joined) = (
        execute_stream(physical, state.task_ctx())?,
        BatchCoalescer::new(schema.clone(), BATCH_ROWS),
    );
    let mut rows = 0;
    while let Some(batch) = batches.try_next().await? {
        rows += batch.num_rows();
        joined.push_batch(batch)?;
    }
    joined.finish_buffered_batch()?;
    let table = MemTable::try_new(
        schema,
        vec![std::iter::from_fn(|| joined.next_completed_batch()).collect()],
    )?;
    let options = GpuOptions::of(state.config_options());
    if options.cache() && (options.mode() != Mode::Auto || rows >= FEWEST_UPLOADED_ROWS) {
        // What cannot be uploaded now is streamed by the jobs that read it, or fails them with its reason.
        let uploaded =
            cache_scan(TABLE_NAME, table.scan(&**state, None, &[], None).await?, state.task_ctx())
                .await;
        let _ = uploaded.inspect_err(
            |error: &DataFusionError| tracing::debug!(%error, "a dataset stays on the host"),
        );
    }
    Ok(Held::Host(Arc::new(table)))
}

#[async_trait]
impl TableProvider for Materialized {
    fn schema(&self) -> SchemaRef {
        self.recipe.plan.schema().inner().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        session: &dyn Session,
        columns: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Plan> {
        let state = session.as_any().downcast_ref::<SessionState>();
        let state = state
            .ok_or_else(|| internal_datafusion_err!("a cached dataset needs a SessionState"))?;
        let (state, slot) = (&Arc::new(state.clone()), self.slot.upgrade().unwrap_or_default());
        let held = match slot.get() {
            Some(held) => held,
            None => {
                // A task of its own, since a chain of these would otherwise nest planning deeply.
                let (state, recipe) = (state.clone(), self.recipe.clone());
                let task = SpawnedTask::spawn(async move {
                    let held = compute(&state, &recipe.plan, true).await;
                    recipe.check_sources(&state).await.and(held)
                });
                let held = task
                    .join_unwind()
                    .await
                    .map_err(|error| DataFusionError::ExecutionJoin(error.into()))??;
                slot.fill(held)
            }
        };
        match held {
            Held::Host(table) => table.scan(&**state, columns, &[], None).await,
            Held::Device(rows) => {
                self.table_of(rows, state).scan(&**state, columns, &[], None).await
            }
        }
    }
}
