//! Cached datasets: the result of a plan, left on the device that computed it.
//!
//! Its columns line up only with those of the same run, so it is evicted whole. It keeps its plan,
//! and is computed again when it is next scanned, provided that its sources have not changed.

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
use parking_lot::Mutex;

use super::resident::Recipe;
use super::resident::{Resident, ResidentScan};
use super::{CachedColumn, cache_scan, direct};
use crate::fragment::Plan;
use crate::provided::ProvidedTable;
use crate::{GpuExec, GpuOptions, Mode};

/// What `SHOW CACHE` calls each.
const TABLE_NAME: &str = "dataset";

/// Rows in a batch of a result that stays on the host. Planning visits every batch.
const BATCH_ROWS: usize = 1 << 20;

/// In `auto` mode fewer rows are not uploaded ahead of need, since that may start the driver.
const FEWEST_UPLOADED_ROWS: usize = 1 << 17;

/// A loop caches each result in terms of the one before. When computing one again would take more
/// runs than this, it stays on the host instead, which ends the chain.
const LONGEST_CHAIN: usize = 64;

/// Least recently used first.
static SLOTS: Mutex<Vec<Weak<Slot>>> = Mutex::new(Vec::new());

/// Empty after eviction.
type Slot = Mutex<Option<Held>>;

#[derive(Debug, Clone)]
enum Held {
    Device(Arc<Resident>),
    Host(Arc<MemTable>),
}

#[derive(Debug)]
struct Kept {
    recipe: Arc<Recipe>,
    /// The runs that computing it from nothing would take.
    runs: usize,
    slot: Weak<Slot>,
    /// None in the plan of a later dataset, which must not keep this one's rows alive.
    _owner: Option<Arc<Slot>>,
}

/// Runs `plan`, and returns a table of its rows.
pub async fn keep(state: &Arc<SessionState>, plan: LogicalPlan) -> Result<Arc<dyn TableProvider>> {
    let (without_rows, runs) = without_rows(plan.clone())?;
    // A cached dataset never changes.
    let recipe = Recipe::new(without_rows, state, |table| !table.is::<Kept>()).await?;
    // Rows that could not be computed again with certainty wait on the host, where nothing evicts them.
    let may_stay = runs <= LONGEST_CHAIN && recipe.check_sources(state).await.is_ok();
    Ok(match compute(state, &plan, may_stay).await? {
        Held::Host(table) => table,
        on_device => {
            let slot = Arc::new(Slot::new(Some(on_device)));
            touch(&slot);
            Arc::new(Kept {
                recipe: recipe.into(),
                runs,
                slot: Arc::downgrade(&slot),
                _owner: Some(slot),
            })
        }
    })
}

/// Drops the least recently used result on `device` that no plan is reading, and says whether there was one.
pub fn evict(device: usize) -> bool {
    let is_idle = |held: &mut Held| match held {
        Held::Device(rows) => rows.device.index() == device && Arc::strong_count(rows) == 1,
        Held::Host(_) => false,
    };
    live_slots().iter().any(|slot| slot.lock().take_if(is_idle).is_some())
}

/// Those of the results that are on a device.
pub fn columns() -> Vec<CachedColumn> {
    let mut columns = Vec::new();
    for slot in live_slots() {
        let Some(Held::Device(rows)) = &*slot.lock() else { continue };
        let Some(first) = rows.chunks.first() else { continue };
        for (position, column) in first.columns().iter().enumerate() {
            let field = Field::new(format!("_{position}"), column.data_type().clone(), true);
            let chunks = rows.chunks.iter().map(|chunk| chunk.columns()[position].clone());
            columns.push(CachedColumn::of(
                rows.device.index(),
                TABLE_NAME,
                &field,
                &Vec::from_iter(chunks),
            ));
        }
    }
    columns
}

fn live_slots() -> Vec<Arc<Slot>> {
    SLOTS.lock().iter().filter_map(Weak::upgrade).collect()
}

fn touch(slot: &Arc<Slot>) {
    let mut slots = SLOTS.lock();
    slots.retain(|other| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(slot));
    slots.push(Arc::downgrade(slot));
}

/// `plan` with no hold on the rows of the cached datasets that it reads, and its runs from nothing.
fn without_rows(plan: LogicalPlan) -> Result<(LogicalPlan, usize)> {
    let mut runs = 1;
    let plan = plan.transform_up(|mut node| {
        if let LogicalPlan::TableScan(scan) = &mut node
            && let Ok(table) = source_as_provider(&scan.source)
            && let Some(kept) = table.downcast_ref::<Kept>()
        {
            runs += kept.runs;
            let (recipe, slot) = (kept.recipe.clone(), kept.slot.clone());
            scan.source =
                provider_as_source(Arc::new(Kept { recipe, runs: kept.runs, slot, _owner: None }));
            return Ok(Transformed::yes(node));
        }
        Ok(Transformed::no(node))
    })?;
    Ok((plan.data, runs))
}

/// A table's rows, if it is a cached dataset that is on a device now.
fn on_device(state: &Arc<SessionState>, table: &dyn TableProvider) -> Option<ProvidedTable> {
    let kept = table.downcast_ref::<Kept>()?;
    let slot = kept.slot.upgrade()?;
    let Held::Device(rows) = slot.lock().clone()? else { return None };
    touch(&slot);
    Some(kept.table_of(rows, state))
}

impl Kept {
    fn table_of(&self, rows: Arc<Resident>, state: &Arc<SessionState>) -> ProvidedTable {
        ProvidedTable(Arc::new(ResidentScan {
            rows,
            schema: self.schema(),
            recipe: self.recipe.clone(),
            state: state.clone(),
        }))
    }
}

async fn compute(state: &Arc<SessionState>, plan: &LogicalPlan, may_stay: bool) -> Result<Held> {
    let direct = if may_stay {
        direct::fragment(state, plan, |table| on_device(state, table)).await?
    } else {
        None
    };
    let mut physical = match direct {
        Some(fragment) => fragment,
        None => state.create_physical_plan(plan).await?,
    };
    if let Some(fragment) = physical.downcast_ref::<GpuExec>().filter(|_| may_stay) {
        if let Some((device, chunks)) = fragment.run_in_place(state.task_ctx()).await? {
            return Ok(Held::Device(Arc::new(Resident { device, chunks })));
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
impl TableProvider for Kept {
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
        let held = slot.lock().clone();
        let held = match held {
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
                slot.lock().insert(held).clone()
            }
        };
        touch(&slot);
        match held {
            Held::Host(table) => table.scan(&**state, columns, &[], None).await,
            Held::Device(rows) => {
                self.table_of(rows, state).scan(&**state, columns, &[], None).await
            }
        }
    }
}
