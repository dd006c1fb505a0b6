//! Gets a device ready: starts its driver, pins its staging memory and loads its fixed programs.
//!
//! In `auto` mode that happens in the background, while the CPU answers. In the other modes a query
//! does whatever of it that it needs.

use datafusion::error::Result as DataFusionResult;
use lanesql_gpu_ops::{Error, Result};
use tokio::runtime::Handle;

use crate::error::into_datafusion;
use crate::options::{GpuOptions, Mode};
use crate::runtime::{Readiness, Start, TaskGroup};

/// A few queries over files of this size take the CPU as long as a driver takes to start.
const LARGE_FILES_BYTES: u64 = 512 << 20;

impl GpuOptions {
    /// Gets the device that they select ready for queries. The first time on a machine, that compiles
    /// its fixed programs, which takes some seconds. No query needs this.
    pub async fn prepare_device(&self) -> DataFusionResult<()> {
        let (tasks, options) = (self.runtime().task_group(), self.clone());
        tasks.run(move |tasks| options.prepare_here(tasks)).await.map_err(into_datafusion)
    }

    /// As [`prepare_device`](Self::prepare_device), and then compiles the second interpreter, which also has the
    /// long functions of strings. Until that has been done once on a machine, their first runs wait for the compiler.
    pub async fn prepare_full_interpreter(&self) -> DataFusionResult<()> {
        let (tasks, options) = (self.runtime().task_group(), self.clone());
        let prepared = tasks.run(move |tasks| {
            options.prepare_here(tasks)?;
            tasks.job(&options.select_device()?.device).prepare_full_interpreter()
        });
        prepared.await.map_err(into_datafusion)
    }

    /// Announces that files of this size are about to be queried. In `auto` mode, large ones have the
    /// device prepared in the background.
    pub fn expect_files(&self, bytes: u64) {
        if bytes >= LARGE_FILES_BYTES {
            self.prepare_in_background(Start::Now);
        }
    }

    pub(crate) fn readiness(&self) -> Readiness {
        self.runtime().preparations().get(self.device_setting())
    }

    /// It does nothing outside `auto` mode, or if that has been done.
    pub(crate) fn prepare_in_background(&self, start: Start) {
        // A plan can be made without an async runtime.
        let applies =
            self.mode() == Mode::Auto && !self.is_for_workers() && Handle::try_current().is_ok();
        if applies && self.runtime().preparations().begin(self.device_setting()) {
            let options = self.clone();
            self.runtime().in_background(start, move |tasks| options.prepare_here(tasks));
        }
    }

    /// As [`prepare_device`](Self::prepare_device), on this task.
    pub(crate) fn prepare_here(&self, tasks: &TaskGroup) -> Result<()> {
        if self.readiness() == Readiness::Ready {
            return Ok(());
        }
        let (preparations, setting) = (self.runtime().preparations(), self.device_setting());
        preparations.begin(setting);
        let outcome = self.take_steps(tasks);
        let readiness = match outcome {
            Ok(()) => Readiness::Ready,
            Err(Error::Cancelled) => Readiness::Untouched,
            Err(_) => Readiness::Failed,
        };
        preparations.end(setting, readiness);
        outcome
    }

    /// Each step is long, and cannot be interrupted.
    fn take_steps(&self, tasks: &TaskGroup) -> Result<()> {
        tasks.check()?;
        let device = self.select_device()?.device;
        tasks.check()?;
        device.start()?;
        tasks.check()?;
        // The programs are needed whether or not there is memory to pin now.
        let pinned = device.prepare_transfers();
        tasks.job(&device).prepare_fixed_programs().and(pinned)
    }
}
