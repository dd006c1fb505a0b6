//! The device layer: discovery, memory, transfers and compiled programs.

mod discover;
mod disk_cache;
mod driver;
#[cfg(feature = "fault-injection")]
pub mod faults;
mod memory;
mod programs;
mod transfer;
mod turn;
pub mod user_source;

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

pub use discover::{DeviceInfo, DeviceKind};
pub use disk_cache::{cache_folder, write_cache_file};
use driver::{Driver, RawArg};
pub(crate) use driver::{Event, Lane, Program};
pub(crate) use memory::Buffer;
pub(crate) use programs::{SourceFile, source_file};

use crate::{Error, Result, tuning};

/// Drivers are enumerated once per process: doing so from two threads has crashed them.
static DEVICES: OnceLock<Result<Vec<Installed>, String>> = OnceLock::new();

/// Why each device that is not among those was skipped.
static SKIPPED: OnceLock<Vec<String>> = OnceLock::new();

fn list_devices() -> Result<Vec<Installed>, String> {
    let start = Instant::now();
    let mut skipped = Vec::new();
    let found = discover::discover(&mut skipped);
    SKIPPED.get_or_init(|| skipped);
    let found = found?;
    let listing_time = start.elapsed();
    let installed =
        |(index, (id, info))| Installed { index, id, info, listing_time, runtime: OnceLock::new() };
    Ok(found.into_iter().enumerate().map(installed).collect())
}

struct Installed {
    index: usize,
    id: opencl3::device::Device,
    info: DeviceInfo,
    listing_time: Duration,
    runtime: OnceLock<Result<Runtime, String>>,
}

/// What a device needs in order to work. It is made on first use and lasts for the process.
struct Runtime {
    driver: Driver,
    pool: memory::Pool,
    ring: transfer::Ring,
    programs: programs::Programs,
    starting_time: Duration,
}

/// A handle to an OpenCL device.
///
/// All handles to one device share its memory pool and its compiled kernels. Each has its own
/// memory limit, which it holds the pool's total against.
///
/// ```
/// let device = lanesql_gpu_ops::Device::best()?.with_memory_limit(1 << 30);
/// println!("{} is a {}", device.info().name, device.info().kind);
/// # Ok::<(), lanesql_gpu_ops::Error>(())
/// ```
#[derive(Clone)]
pub struct Device {
    installed: &'static Installed,
    memory_limit: usize,
    evictor: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

impl Device {
    /// Every usable device, in the drivers' order. Having none is an error that says why.
    pub fn all() -> Result<Vec<Self>> {
        let installed = DEVICES
            .get_or_init(list_devices)
            .as_ref()
            .map_err(|why| Error::NoDevice(why.clone()))?;
        let handle = |installed: &'static Installed| Self {
            installed,
            // The rest is for the driver, and for a display if there is one.
            memory_limit: installed.info.memory / 8 * 7,
            evictor: None,
        };
        Ok(installed.iter().map(handle).collect())
    }

    /// The name of each device that cannot be used, with the reason.
    pub fn skipped() -> &'static [String] {
        DEVICES.get_or_init(list_devices);
        SKIPPED.get().map_or(&[], Vec::as_slice)
    }

    /// Whether the drivers have been loaded, which [`Device::all`] otherwise takes a while to do.
    pub fn are_listed() -> bool {
        DEVICES.get().is_some()
    }

    /// The GPU with the most memory of its own or, without a GPU, any other device.
    pub fn best() -> Result<Self> {
        let mut devices = Self::all()?;
        discover::preferred(devices.iter().map(Self::info))
            .map(|index| devices.swap_remove(index))
            .ok_or_else(|| Error::NoDevice("there is no OpenCL device".to_owned()))
    }

    /// The device with this [index](Self::index), or the first whose name contains this text.
    pub fn find(index_or_name: &str) -> Result<Self> {
        let wanted = index_or_name.to_lowercase();
        let matches = |device: &Self| match wanted.parse::<usize>() {
            Ok(index) if index < 100 => device.index() == index,
            // A larger number is a model's, such as 4090.
            _ => device.info().name.to_lowercase().contains(&wanted),
        };
        let found = Self::all()?.into_iter().find(matches);
        found.ok_or_else(|| Error::NoDevice(format!("no OpenCL device matches '{index_or_name}'")))
    }

    /// The device's position in [`Device::all`].
    pub fn index(&self) -> usize {
        self.installed.index
    }

    /// Its name, limits and capabilities.
    pub fn info(&self) -> &DeviceInfo {
        &self.installed.info
    }

    /// Refuses this handle's allocations once the pool would hold more than `bytes`.
    ///
    /// The default, and the most, is seven eighths of the device's memory.
    pub fn with_memory_limit(mut self, bytes: usize) -> Self {
        self.memory_limit = bytes.min(self.info().memory / 8 * 7);
        self
    }

    /// Calls `evict` before an allocation fails, until it fits or `evict` returns false.
    ///
    /// `evict` should drop some columns that can be loaded again, and say whether it did.
    pub fn with_evictor(mut self, evict: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.evictor = Some(Arc::new(evict));
        self
    }

    /// This handle's memory limit, in bytes.
    pub fn memory_limit(&self) -> usize {
        self.memory_limit
    }

    /// The bytes that the whole process has in use on the device.
    pub fn memory_used(&self) -> usize {
        match self.installed.runtime.get() {
            Some(Ok(runtime)) => runtime.pool.used_bytes(),
            _ => 0,
        }
    }

    /// Whether it has been started, which its first use otherwise takes a while to do.
    pub fn is_started(&self) -> bool {
        self.installed.runtime.get().is_some()
    }

    /// Starts it, unless that has been done, and returns how long that and listing the devices took.
    pub fn start(&self) -> Result<Duration> {
        Ok(self.installed.listing_time + self.runtime()?.starting_time)
    }

    /// The most rows that one [`Chunk`](crate::Chunk) should hold on this device.
    pub fn rows_per_chunk(&self) -> usize {
        // 64 bytes a row leaves room for a column of ordinary strings.
        (self.info().largest_allocation / 64).clamp(1, tuning::ROWS_PER_CHUNK)
    }

    fn runtime(&self) -> Result<&'static Runtime> {
        let installed = self.installed;
        let runtime = installed.runtime.get_or_init(|| {
            let start = Instant::now();
            Ok(Runtime {
                driver: Driver::open(&installed.id, installed.info.kind)
                    .map_err(|error| error.to_string())?,
                pool: memory::Pool::new(installed.info.memory),
                ring: transfer::Ring::default(),
                programs: programs::Programs::default(),
                starting_time: start.elapsed(),
            })
        });
        runtime.as_ref().map_err(|why| Error::NoDevice(why.clone()))
    }

    /// Waits for the kernels that are queued.
    pub(crate) fn finish(&self) -> Result<()> {
        self.runtime()?.driver.latest().map_or(Ok(()), |last| last.wait())
    }

    pub(crate) fn fill(&self, buffer: &Buffer, pattern: &[u8]) -> Result<Event> {
        // Rounding up reaches into the padding, and spares the driver an unaligned tail.
        let len = (buffer.len() + 1).next_multiple_of(16);
        self.evicting(|| self.runtime()?.driver.fill(buffer.memory(), pattern, len))
    }

    pub(crate) fn copy(&self, from: &Buffer, to: &Buffer, offset: usize) -> Result<Event> {
        let runtime = self.runtime()?;
        self.evicting(|| {
            runtime.driver.copy(from.memory_on(runtime)?, from.len(), (to.memory(), offset))
        })
    }

    pub(crate) fn launch<'a>(
        &self,
        program: &Program,
        kernel: &'static str,
        args: impl Iterator<Item = &'a Arg>,
        groups: usize,
        lane: Lane,
    ) -> Result<Event> {
        let runtime = self.runtime()?;
        let raw = |arg: &'a Arg| {
            Ok(match arg {
                Arg::Buffer(Some(buffer)) => RawArg::Memory(Some(buffer.memory_on(runtime)?)),
                Arg::Buffer(None) => RawArg::Memory(None),
                Arg::Local(bytes) => RawArg::Local(*bytes),
                Arg::Value(bytes, len) => RawArg::Value(&bytes[..*len]),
            })
        };
        let args = args.map(raw).collect::<Result<Vec<_>>>()?;
        self.evicting(|| {
            runtime.driver.launch(
                program,
                kernel,
                args.iter().copied(),
                groups,
                self.info().group_size,
                lane,
            )
        })
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({}: {})", self.index(), self.info().name)
    }
}

/// One argument of a kernel. It keeps its buffer alive until the launch is queued.
#[derive(Debug, Clone)]
pub(crate) enum Arg {
    /// A buffer, or the null pointer.
    Buffer(Option<Buffer>),
    /// This many bytes of local memory.
    Local(usize),
    /// The first so many bytes of the array.
    Value([u8; 16], usize),
}

impl Arg {
    /// The low `width` bytes of `bits`.
    pub fn bits(bits: i128, width: usize) -> Self {
        Self::Value(bits.to_le_bytes(), width)
    }

    /// The bytes it takes of the device's allowance for arguments.
    pub fn size(&self) -> usize {
        match self {
            Self::Value(_, len) => len.next_multiple_of(8),
            _ => 8,
        }
    }
}

impl From<&Buffer> for Arg {
    fn from(buffer: &Buffer) -> Self {
        Self::Buffer(Some(buffer.clone()))
    }
}

impl From<Option<&Buffer>> for Arg {
    fn from(buffer: Option<&Buffer>) -> Self {
        Self::Buffer(buffer.cloned())
    }
}

/// Counts, sizes and row numbers are `uint` on the device.
impl From<usize> for Arg {
    fn from(value: usize) -> Self {
        Self::bits(value as i128, 4)
    }
}

impl From<bool> for Arg {
    fn from(value: bool) -> Self {
        usize::from(value).into()
    }
}

impl From<u64> for Arg {
    fn from(value: u64) -> Self {
        Self::bits(value.into(), 8)
    }
}

/// A kernel's arguments, from anything that converts to an [`Arg`].
macro_rules! args {
    ($($arg:expr),* $(,)?) => { &[$($crate::device::Arg::from($arg)),*] };
}
pub(crate) use args;
