//! The `gpu.*` settings.

use std::any::Any;
use std::fmt;
use std::str::FromStr;

use datafusion::common::config::{ConfigEntry, ConfigExtension, ConfigOptions, ExtensionOptions};
use datafusion::common::config_datafusion_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::prelude::SessionContext;
use lanesql_gpu_ops::{Backend, Device, DeviceKind, Error, Job};

use crate::error::into_datafusion;
use crate::runtime::{Calibration, DeviceState, GpuRuntime, Rates, TaskGroup};

/// When work goes to the device: the setting `gpu.mode`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// When that is estimated to be faster. Only a GPU is used, unless `gpu.device` names another device.
    #[default]
    Auto,
    /// Whenever it is supported, whatever it costs. Without a GPU, any OpenCL device serves.
    Force,
    /// As `Force`, but a filter, computation, aggregate, join, sort, window or unnest that stays on
    /// the CPU is an error that gives the reason.
    Require,
    /// Never: all work stays on the CPU.
    Off,
}

const MODES: [(Mode, &str); 4] =
    [(Mode::Auto, "auto"), (Mode::Force, "force"), (Mode::Require, "require"), (Mode::Off, "off")];

impl FromStr for Mode {
    type Err = DataFusionError;

    fn from_str(text: &str) -> Result<Self> {
        named(&MODES, text).ok_or_else(|| {
            config_datafusion_err!("gpu.mode is auto, force, require or off, not '{text}'")
        })
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(name_of(&MODES, self))
    }
}

/// Which side decodes the Parquet that the device reads: the setting `gpu.parquet`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ParquetDecoding {
    /// The one that is estimated to be faster. In `force` and `require` mode, as `Device`. Under a
    /// memory limit of less than 1.5 GiB, as `Cpu`.
    #[default]
    Auto,
    /// The device, for every column that its kernels cover.
    Device,
    /// The CPU, always.
    Cpu,
}

const DECODINGS: [(ParquetDecoding, &str); 3] = [
    (ParquetDecoding::Auto, "auto"),
    (ParquetDecoding::Device, "device"),
    (ParquetDecoding::Cpu, "cpu"),
];

impl FromStr for ParquetDecoding {
    type Err = DataFusionError;

    fn from_str(text: &str) -> Result<Self> {
        named(&DECODINGS, text).ok_or_else(|| {
            config_datafusion_err!("gpu.parquet is auto, device or cpu, not '{text}'")
        })
    }
}

impl fmt::Display for ParquetDecoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(name_of(&DECODINGS, self))
    }
}

/// How the device runs a query's kernels: the setting `gpu.kernels`. The answers are the same.
///
/// A kernel that calls OpenCL C of your own, or is too large for the interpreter, is always compiled.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kernels {
    /// Interpreted at first. One that runs again, or for long, is compiled in the background.
    #[default]
    Auto,
    /// Always interpreted.
    Interpreted,
    /// Always compiled. A query waits for any that is not in the cache.
    Compiled,
}

const KERNELS: [(Kernels, &str); 3] = [
    (Kernels::Auto, "auto"),
    (Kernels::Interpreted, "interpreted"),
    (Kernels::Compiled, "compiled"),
];

impl FromStr for Kernels {
    type Err = DataFusionError;

    fn from_str(text: &str) -> Result<Self> {
        named(&KERNELS, text).ok_or_else(|| {
            config_datafusion_err!("gpu.kernels is auto, interpreted or compiled, not '{text}'")
        })
    }
}

impl fmt::Display for Kernels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(name_of(&KERNELS, self))
    }
}

fn named<T: Copy>(names: &[(T, &str)], text: &str) -> Option<T> {
    names.iter().find(|(_, name)| name.eq_ignore_ascii_case(text)).map(|&(value, _)| value)
}

fn name_of<T: PartialEq>(names: &[(T, &'static str)], value: &T) -> &'static str {
    names.iter().find(|(named, _)| named == value).map_or("", |(_, name)| name)
}

/// The settings that SQL knows as `gpu.mode`, `gpu.device`, `gpu.memory_limit`, `gpu.cache`,
/// `gpu.parquet`, `gpu.kernels` and `gpu.profile`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GpuOptions {
    mode: Mode,
    device: Option<String>,
    memory_limit: Option<usize>,
    cache: bool,
    parquet: ParquetDecoding,
    kernels: Kernels,
    profile: bool,
    /// Whether these only travel with queries, and select no device in this process.
    is_for_workers: bool,
    runtime: GpuRuntime,
}

impl Default for GpuOptions {
    fn default() -> Self {
        Self {
            mode: Mode::Auto,
            device: None,
            memory_limit: None,
            cache: true,
            parquet: ParquetDecoding::Auto,
            kernels: Kernels::Auto,
            profile: false,
            is_for_workers: false,
            runtime: GpuRuntime::default(),
        }
    }
}

impl GpuOptions {
    /// The settings in a session's configuration, or the defaults if it has none.
    pub fn of(config: &ConfigOptions) -> Self {
        config.extensions.get::<Self>().cloned().unwrap_or_default()
    }

    /// Sets when work goes to the device.
    pub fn with_mode(mut self, mode: Mode) -> Self {
        self.mode = mode;
        self
    }

    /// Chooses the device by its index or by a part of its name, rather than the largest GPU.
    pub fn with_device(mut self, index_or_name: impl Into<String>) -> Self {
        self.device = Some(index_or_name.into());
        self
    }

    /// Limits the device memory in use, the cache included. The default is seven eighths of it.
    pub fn with_memory_limit(mut self, bytes: usize) -> Self {
        self.memory_limit = Some(bytes);
        self
    }

    /// Sets whether the columns of Parquet and in-memory tables stay on the device, as by default.
    pub fn with_cache(mut self, cache: bool) -> Self {
        self.cache = cache;
        self
    }

    /// Sets which side decodes Parquet.
    pub fn with_parquet(mut self, parquet: ParquetDecoding) -> Self {
        self.parquet = parquet;
        self
    }

    /// Sets whether kernels are interpreted or compiled.
    pub fn with_kernels(mut self, kernels: Kernels) -> Self {
        self.kernels = kernels;
        self
    }

    /// Sets whether every query's kernels are timed, as those of `EXPLAIN ANALYZE` always are.
    pub fn with_profile(mut self, profile: bool) -> Self {
        self.profile = profile;
        self
    }

    /// Uses the devices, caches and history of `runtime`, rather than those that the process shares.
    pub fn with_runtime(mut self, runtime: GpuRuntime) -> Self {
        self.runtime = runtime;
        self
    }

    /// The runtime whose devices they select among.
    pub fn runtime(&self) -> &GpuRuntime {
        &self.runtime
    }

    /// Makes them the settings of a session whose queries run in other processes.
    pub fn for_workers(self) -> Self {
        Self { is_for_workers: true, ..self }
    }

    /// These settings, with the runtime and device of `limits`, and no more memory or caching than those allow.
    pub fn within(&self, limits: &Self) -> Self {
        let memory_limit = self.memory_limit.into_iter().chain(limits.memory_limit).min();
        let (device, cache) = (limits.device.clone(), self.cache && limits.cache);
        Self { device, memory_limit, cache, runtime: limits.runtime.clone(), ..self.clone() }
    }

    /// When work goes to the device.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Whether columns stay on the device between queries.
    pub fn cache(&self) -> bool {
        self.cache
    }

    /// Which side decodes Parquet.
    pub fn parquet(&self) -> ParquetDecoding {
        self.parquet
    }

    /// Whether kernels are interpreted or compiled.
    pub fn kernels(&self) -> Kernels {
        self.kernels
    }

    pub(crate) fn profile(&self) -> bool {
        self.profile
    }

    pub(crate) fn memory_limit(&self) -> Option<usize> {
        self.memory_limit
    }

    /// The device that these settings select, or an error that says why there is none.
    pub fn device(&self) -> Result<Device> {
        self.select_device().map(|state| state.device).map_err(into_datafusion)
    }

    /// Whether they are [for workers](Self::for_workers).
    pub fn is_for_workers(&self) -> bool {
        self.is_for_workers
    }

    pub(crate) fn device_setting(&self) -> &str {
        self.device.as_deref().unwrap_or("auto")
    }

    pub(crate) fn rates(&self) -> Rates {
        self.runtime.calibrations().rates(self.device_setting())
    }

    /// The settings that a fragment's times depend on.
    pub(crate) fn for_history(&self) -> impl std::hash::Hash {
        (self.device_setting(), self.memory_limit, self.cache, self.parquet, self.kernels)
    }

    /// A job that is cancelled with `tasks`, and runs its kernels as these settings say.
    pub(crate) fn job(&self, device: &Device, tasks: &TaskGroup) -> Job {
        let job = tasks.job(device);
        match self.kernels {
            Kernels::Auto => job.with_backend(Backend::Auto).with_compiler(self.runtime.compiler()),
            Kernels::Interpreted => job.with_backend(Backend::Interpreted),
            Kernels::Compiled => job.with_backend(Backend::Compiled),
        }
    }

    /// The device that they select, with their memory limit.
    pub(crate) fn select_device(&self) -> Result<DeviceState, Error> {
        let none = |why: &str| Err(Error::NoDevice(why.to_owned()));
        if self.is_for_workers {
            return none("the devices are the workers'");
        }
        if self.mode == Mode::Off {
            return none("gpu.mode is 'off'");
        }
        let state = self.runtime.select(self.device.as_deref())?.clone();
        let is_gpu = state.device.info().kind == DeviceKind::Gpu;
        if self.mode == Mode::Auto && self.device.is_none() && !is_gpu {
            return none("no OpenCL driver reports a GPU");
        }
        let limit = state.device.memory_limit().min(self.memory_limit.unwrap_or(usize::MAX));
        Ok(DeviceState { device: state.device.with_memory_limit(limit), ..state })
    }
}

impl Calibration {
    /// The one that is kept for the device that `options` select, if any is. It starts no driver.
    pub fn stored(options: &GpuOptions) -> Option<Self> {
        options.runtime.calibrations().get(options.device_setting())
    }
}

impl ConfigExtension for GpuOptions {
    const PREFIX: &'static str = "gpu";
}

impl ExtensionOptions for GpuOptions {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(self.clone())
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let chosen = (!value.eq_ignore_ascii_case("auto")).then_some(value);
        match key {
            "mode" => self.mode = value.parse()?,
            "parquet" => self.parquet = value.parse()?,
            "kernels" => self.kernels = value.parse()?,
            "device" if self.is_for_workers && chosen.is_some() => {
                return Err(config_datafusion_err!(
                    "gpu.device cannot be set: each worker serves the device that it was started with"
                ));
            }
            "device" => {
                chosen
                    .map(|wanted| self.runtime.select(Some(wanted)))
                    .transpose()
                    .map_err(|error| config_datafusion_err!("{error}"))?;
                self.device = chosen.map(str::to_owned);
            }
            "memory_limit" => {
                let bytes = chosen.map(|size| parse_bytes("gpu.memory_limit", size));
                self.memory_limit = bytes.transpose()?
            }
            "cache" => self.cache = parse_flag(key, value)?,
            "profile" => self.profile = parse_flag(key, value)?,
            _ => {
                return Err(config_datafusion_err!(
                    "there is no setting gpu.{key}: there are gpu.mode, gpu.device, gpu.memory_limit, gpu.cache, gpu.parquet, gpu.kernels and gpu.profile"
                ));
            }
        }
        Ok(())
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        let entry = |key: &str, value: Option<String>, description| ConfigEntry {
            key: format!("gpu.{key}"),
            value: value.or_else(|| Some("auto".to_owned())),
            description,
        };
        vec![
            entry(
                "mode",
                Some(self.mode.to_string()),
                "When work goes to the device: auto, force, require or off",
            ),
            entry("device", self.device.clone(), "The device's index or a part of its name"),
            entry(
                "memory_limit",
                self.memory_limit.map(|bytes| bytes.to_string()),
                "The most device memory in use, such as 512M or 8G",
            ),
            entry(
                "cache",
                Some(self.cache.to_string()),
                "Whether columns stay on the device between queries",
            ),
            entry(
                "parquet",
                Some(self.parquet.to_string()),
                "Which side decodes Parquet for the device: auto, device or cpu",
            ),
            entry(
                "kernels",
                Some(self.kernels.to_string()),
                "How the device runs a query's kernels: auto, interpreted or compiled",
            ),
            entry(
                "profile",
                Some(self.profile.to_string()),
                "Whether every query's kernels are timed",
            ),
        ]
    }
}

fn parse_flag(key: &str, text: &str) -> Result<bool> {
    let parsed = text.to_lowercase().parse();
    parsed.map_err(|_| config_datafusion_err!("gpu.{key} is true or false, not '{text}'"))
}

/// A number of bytes, plain or with K, M or G as in DataFusion's own memory limit.
/// The bytes in a size such as `512M`, `8GB` or `1.5 GiB`, which is the value of `setting`. Each unit is a power of 1,024.
pub fn parse_bytes(setting: &str, text: &str) -> Result<usize> {
    let upper = text.trim().to_uppercase();
    let short = upper.trim_end_matches("IB").trim_end_matches('B').replace(' ', "");
    let parsed =
        short.parse().ok().or_else(|| SessionContext::parse_capacity_limit("", &short).ok());
    parsed.filter(|&bytes| bytes > 0).ok_or_else(|| {
        config_datafusion_err!("{setting} is a size such as 512M or 8G, or auto, not '{text}'")
    })
}
