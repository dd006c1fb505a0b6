//! The engine's side of `CACHE TABLE` and `UNCACHE TABLE`.

use std::sync::Arc;

use crate::route::planned_memory;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::empty::EmptyExec;
use lanesql_gpu_ops::Encoder;

use super::{Loader, Source};
use crate::error::into_datafusion;
use crate::input::ReadContext;
use crate::options::{GpuOptions, Mode};
use crate::plans::{Plan, source_rows};
use crate::runtime::{Dependence, DeviceState, Request, Start, TaskGroup};

/// What is reserved at first for each value that is loaded, with what decoding it takes.
const BYTES_PER_VALUE: usize = 16;

/// Loads the columns of a table's scan into the cache, listed under the name `table`.
///
/// It returns false unless the scan is of Parquet or of memory. Any other is slow on the CPU too, and
/// so is better kept in memory first.
/// Where the settings select no device, nothing is loaded, which is an error only in `require` mode.
pub async fn cache_scan(table: &str, scan: Plan, session: Arc<TaskContext>) -> Result<bool> {
    if !matches!(Source::of(&scan, None), Some(Source::Parquet(_) | Source::Memory(_))) {
        // A table without files has nothing to load, now, and nothing to take a snapshot of.
        return Ok(scan.is::<EmptyExec>());
    }
    let (table, options) = (table.to_owned(), GpuOptions::of(session.session_config().options()));
    let loaded = options.runtime().task_group().run(move |tasks| match options.select_device() {
        Ok(state) => {
            load(&table, &scan, &state, &options, &ReadContext::new(session, tasks.clone()))?;
            prepare_for_queries(&state, &options, tasks);
            Ok(())
        }
        Err(error) if options.mode() == Mode::Require => Err(error),
        Err(_) => Ok(()),
    });
    loaded.await.map(|()| true).map_err(into_datafusion)
}

/// So that the first query in `auto` mode finds the device ready, unless that takes compiling.
fn prepare_for_queries(state: &DeviceState, options: &GpuOptions, tasks: &TaskGroup) {
    if options.mode() != Mode::Auto {
        return;
    }
    if !state.device.has_fixed_programs() {
        options.prepare_in_background(Start::SOON);
    } else if let Err(error) = options.prepare_here(tasks) {
        tracing::debug!(%error, "the device was not prepared");
    }
}

fn load(
    table: &str,
    scan: &Plan,
    state: &DeviceState,
    options: &GpuOptions,
    context: &ReadContext,
) -> lanesql_gpu_ops::Result<()> {
    let DeviceState { device, cache, admission } = state;
    let Some(source) = Source::of(scan, Some(cache)) else { return Ok(()) };
    let can_load =
        |&position: &usize| Encoder::of_any(source.column(position).0.data_type()).is_ok();
    let positions = Vec::from_iter((0..source.width()).filter(can_load));
    let values = source_rows(scan).unwrap_or(usize::MAX).saturating_mul(positions.len());
    let wanted = values.saturating_mul(BYTES_PER_VALUE).min(planned_memory(device.memory_limit()));
    let request = Request::new(device, wanted, Dependence::None);
    let permit = context.tasks.wait(admission.clone().admit(request))?;
    let job = options.job(device, &context.tasks).with_reservation(Arc::new(permit));
    let pinned = Loader { job: &job, context, cache }.load(&source, &positions, table, |_| true)?;
    // Those that were there already may be listed under another name.
    for (&position, chunks) in positions.iter().zip(pinned.into_iter().flat_map(|all| all.columns))
    {
        let (field, key) = source.column(position);
        cache.insert(key, table, field, chunks);
    }
    Ok(())
}

/// Drops the columns of a table's scan, and of earlier versions of its data, from the caches of the
/// runtime that `options` have.
pub fn uncache_scan(scan: &Plan, options: &GpuOptions) {
    for DeviceState { cache, .. } in options.runtime().listed() {
        let source = Source::of(scan, Some(cache));
        source.iter().flat_map(Source::keys).for_each(|key| cache.remove(&key));
    }
}
