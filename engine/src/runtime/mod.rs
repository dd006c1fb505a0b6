//! The one owner of what outlives a query: for each device its cache and its reservations, and for
//! all of them the threads, the routing history and the calibration.

mod admission;
mod background;
pub mod cache;
mod calibration;
mod compiler;
mod history;
mod readiness;
mod tasks;

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, OnceLock};

use datafusion::error::Result as DataFusionResult;
use lanesql_gpu_ops::{Device, Error, Executor, Result};

pub use admission::{Admission, Demand, Dependence, Permit, Request, SMALLEST_REQUEST};
use background::Background;
pub use background::Start;
use cache::{Cache, CachedColumn};
use calibration::Calibrations;
pub use calibration::{Calibration, Operators, Rates};
use compiler::{CompileQueue, Compiler};
use history::History;
pub use history::{Fingerprint, Record};
use readiness::Preparations;
pub use readiness::Readiness;
pub use tasks::TaskGroup;
use tasks::Threads;

use crate::error::into_datafusion;

static DEFAULT: LazyLock<GpuRuntime> = LazyLock::new(|| GpuRuntime::with(Devices::Shared, None));

/// Owns what outlives a query: each device's memory, cached columns and loaded kernels, the threads
/// that drive it, and what routing has learnt. Clones share all of it.
///
/// Sessions share the [default](Self::default) one unless they are given another. Making one starts
/// no driver.
///
/// ```
/// use lanesql_engine::{GpuOptions, GpuRuntime};
///
/// let runtime = GpuRuntime::builder().build();
/// let options = GpuOptions::default().with_runtime(runtime.clone());
/// assert!(runtime.cached_columns().is_empty());
/// ```
#[derive(Clone)]
pub struct GpuRuntime(Arc<Parts>);

struct Parts {
    source: Devices,
    cache_folder: Option<PathBuf>,
    /// Or why there are none.
    devices: OnceLock<Result<Vec<DeviceState>, String>>,
    threads: Arc<Threads>,
    background: Arc<Background>,
    compile_queue: CompileQueue,
    preparations: Preparations,
    history: History,
    calibrations: Calibrations,
}

/// Which devices a runtime has.
#[derive(Debug, Clone, Default)]
enum Devices {
    /// The machine's, as [`Device::all`] gives them.
    Shared,
    /// The machine's, each opened again.
    #[default]
    Reopened,
    Given(Vec<Device>),
}

/// A device, and what a runtime keeps for it.
#[derive(Clone)]
pub struct DeviceState {
    pub device: Device,
    pub cache: Arc<Cache>,
    pub admission: Arc<Admission>,
}

/// The settings of a new [`GpuRuntime`].
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct GpuRuntimeBuilder {
    devices: Devices,
    cache_folder: Option<PathBuf>,
}

impl GpuRuntimeBuilder {
    /// Gives it just these devices, rather than all of the machine's. No other runtime should have
    /// them: see [`Device::reopened`].
    pub fn with_devices(self, devices: Vec<Device>) -> Self {
        Self { devices: Devices::Given(devices), ..self }
    }

    /// Keeps compiled kernels and the calibration in `folder`, whatever `LANESQL_CACHE_DIR` says.
    pub fn with_cache_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache_folder: Some(folder.into()), ..self }
    }

    /// The runtime.
    pub fn build(self) -> GpuRuntime {
        GpuRuntime::with(self.devices, self.cache_folder)
    }
}

impl GpuRuntime {
    /// Settings for a runtime that shares nothing with any other but the files of the kernel cache.
    /// Memory limits hold within a runtime, so those of two on one card must add up to no more than it has.
    pub fn builder() -> GpuRuntimeBuilder {
        GpuRuntimeBuilder::default()
    }

    fn with(source: Devices, cache_folder: Option<PathBuf>) -> Self {
        let cache_folder = cache_folder.or_else(lanesql_gpu_ops::cache_folder);
        Self(Arc::new(Parts {
            source,
            calibrations: Calibrations::new(cache_folder.as_deref()),
            cache_folder,
            devices: OnceLock::new(),
            threads: Arc::default(),
            background: Arc::default(),
            compile_queue: CompileQueue::default(),
            preparations: Preparations::default(),
            history: History::default(),
        }))
    }

    /// Its devices. The first call loads the drivers. Having none is an error that says why.
    pub fn devices(&self) -> DataFusionResult<Vec<Device>> {
        self.handles().map_err(into_datafusion)
    }

    /// Whether it has listed its devices, which a query does only when it wants one.
    pub fn has_listed_devices(&self) -> bool {
        self.0.devices.get().is_some()
    }

    /// Whether it is starting a driver or preparing a device's fixed programs.
    pub fn is_preparing(&self) -> bool {
        self.0.preparations.is_any_in_progress()
    }

    /// Whether anything is going on or waiting in the background, such as compiling a kernel.
    pub fn has_background_work(&self) -> bool {
        self.0.background.has_work()
    }

    /// Whether its cache folder can be written, so that what it compiles serves later processes too.
    pub fn can_keep_programs(&self) -> bool {
        let Some(folder) = &self.0.cache_folder else { return false };
        let probe = folder.join(format!("probe-{}", std::process::id()));
        let written = lanesql_gpu_ops::write_cache_file(&probe, &[]);
        written.and_then(|()| std::fs::remove_file(probe)).is_ok()
    }

    /// What its caches hold, by table and then column.
    pub fn cached_columns(&self) -> Vec<CachedColumn> {
        let columns = self.listed().iter().flat_map(|state| state.cache.columns());
        let mut columns = Vec::from_iter(columns);
        columns.sort_by(|a, b| (&a.table, &a.column).cmp(&(&b.table, &b.column)));
        columns
    }

    /// Drops the cached columns that no query is reading, and gives the devices' unused memory back to their drivers.
    pub fn release_memory(&self) {
        self.listed().iter().for_each(|state| state.device.release_memory());
    }

    /// Waits until nothing is being started, compiled, cached or calibrated in the background, or is
    /// queued for that.
    ///
    /// No query needs this. A benchmark calls it between runs, so that they are not disturbed and the
    /// later ones are hot.
    pub async fn background_work_done(&self) {
        self.0.background.done().await
    }

    /// The devices if they have been listed, and otherwise none.
    pub(crate) fn listed(&self) -> &[DeviceState] {
        self.0.devices.get().and_then(|devices| devices.as_deref().ok()).unwrap_or_default()
    }

    /// The device with this index or a part of this name or, without either, the best.
    pub(crate) fn select(&self, index_or_name: Option<&str>) -> Result<&DeviceState> {
        let devices = self.handles()?;
        let chosen = match index_or_name {
            Some(wanted) => Device::find_in(&devices, wanted)?,
            None => Device::best_of(&devices)?,
        };
        let state = self.listed().iter().find(|state| state.device.is_same(chosen));
        state.ok_or_else(|| Error::Invalid(format!("{chosen:?} is not this runtime's")))
    }

    fn handles(&self) -> Result<Vec<Device>> {
        let states = self.0.devices.get_or_init(|| self.open().map_err(|why| why.to_string()));
        let states = states.as_ref().map_err(|why| Error::NoDevice(why.clone()))?;
        Ok(states.iter().map(|state| state.device.clone()).collect())
    }

    fn open(&self) -> Result<Vec<DeviceState>> {
        let devices = match &self.0.source {
            Devices::Shared => Device::all()?,
            Devices::Reopened => {
                Device::all()?.iter().map(|own| own.reopened(own.index())).collect()
            }
            Devices::Given(devices) => devices.clone(),
        };
        let state = |mut device: Device| {
            if let Some(folder) = &self.0.cache_folder {
                device = device.with_cache_folder(folder);
            }
            let cache = Arc::new(Cache::new(device.index()));
            DeviceState {
                device: device.with_cache(cache.clone()),
                cache,
                admission: Arc::default(),
            }
        };
        Ok(devices.into_iter().map(state).collect())
    }

    /// A new group of tasks on its threads.
    pub(crate) fn task_group(&self) -> TaskGroup {
        TaskGroup::new(self.0.threads.clone())
    }

    /// Runs `work`, which gets a device ready for later queries.
    pub(crate) fn in_background(
        &self,
        start: Start,
        work: impl FnOnce(&TaskGroup) -> Result<()> + Send + 'static,
    ) {
        self.0.background.clone().spawn(start, self.task_group(), work);
    }

    /// Compiles a job's kernels in the background, for as long as the present async runtime lasts.
    pub(crate) fn compiler(&self) -> Arc<dyn Executor> {
        Arc::new(Compiler {
            queue: self.0.compile_queue.clone(),
            background: self.0.background.clone(),
            threads: self.0.threads.clone(),
            runtime: tokio::runtime::Handle::current(),
        })
    }

    /// Has work in the background wait a little longer.
    pub(crate) fn note_activity(&self) {
        self.0.background.note_activity();
    }

    /// Has work in the background wait until the result is dropped.
    pub(crate) fn ongoing_activity(&self) -> impl Sized + use<> {
        self.0.background.ongoing_activity()
    }

    pub(crate) fn preparations(&self) -> &Preparations {
        &self.0.preparations
    }

    pub(crate) fn history(&self) -> &History {
        &self.0.history
    }

    pub(crate) fn calibrations(&self) -> &Calibrations {
        &self.0.calibrations
    }
}

/// The runtime that the whole process shares.
impl Default for GpuRuntime {
    fn default() -> Self {
        DEFAULT.clone()
    }
}

/// A runtime equals only its clones.
impl PartialEq for GpuRuntime {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for GpuRuntime {}

impl fmt::Debug for GpuRuntime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("GpuRuntime").field(&self.0.source).finish()
    }
}

impl fmt::Debug for DeviceState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.device.fmt(f)
    }
}

/// [`GpuRuntime::background_work_done`] of the default runtime.
pub async fn background_work_done() {
    DEFAULT.background_work_done().await
}
