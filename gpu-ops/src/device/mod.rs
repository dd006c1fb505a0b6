//! The device layer: discovery, queues, memory, transfers and compiled programs.

mod discover;
mod disk_cache;
mod driver;
mod faults;
mod file_lock;
mod memory;
mod programs;
mod queue;
mod tiers;
mod transfer;
mod turns;

use std::fmt;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

pub use discover::{DeviceInfo, DeviceKind};
pub use disk_cache::{cache_folder, write_cache_file};
use driver::{Driver, RawArg};
pub(crate) use driver::{Event, Program, Timing};
#[cfg(not(feature = "fault-injection"))]
use faults::Faults;
#[cfg(feature = "fault-injection")]
pub use faults::Faults;
pub(crate) use memory::{Account, Buffer, FirstUse};
pub(crate) use programs::{FixedProgram, ProgramSource, SourceFile, source_file};
pub(crate) use queue::Queue;
pub(crate) use tiers::{Tier, Tiers};

use crate::{Error, Result, tuning};

/// Drivers are enumerated once per process: doing so from two threads has crashed them.
static LISTING: OnceLock<Listing> = OnceLock::new();

struct Listing {
    /// Or why there are none.
    devices: Result<Vec<Device>, String>,
    /// Why each device that is not among those was skipped.
    skipped: Vec<String>,
    has_loader: bool,
}

fn list_devices() -> Listing {
    let (start, mut skipped) = (Instant::now(), Vec::new());
    let platforms = discover::platforms();
    let has_loader = platforms.is_some();
    let found = discover::discover(platforms, &mut skipped);
    let listing_time = start.elapsed();
    let handle = |(index, (id, info)): (usize, (_, DeviceInfo))| Device {
        index,
        memory_limit: most_memory(&info),
        cache: None,
        cache_folder: cache_folder().map(Arc::from),
        turns: (info.kind == DeviceKind::Cpu).then(Arc::default),
        opening: Opening::new(id, info, listing_time),
    };
    let devices = found.map(|found| found.into_iter().enumerate().map(handle).collect());
    Listing { devices, skipped, has_loader }
}

/// The rest of a device's memory is for the driver, and for a display if there is one.
fn most_memory(info: &DeviceInfo) -> usize {
    info.memory / 8 * 7
}

/// A device, and the context that is made for it on first use.
struct Opening {
    id: opencl3::device::Device,
    info: DeviceInfo,
    listing_time: Duration,
    faults: Arc<Faults>,
    context: OnceLock<Result<Arc<Context>, String>>,
    /// Set once all of the fixed programs are known to have been compiled.
    has_fixed_programs: AtomicBool,
}

impl Opening {
    fn new(id: opencl3::device::Device, info: DeviceInfo, listing_time: Duration) -> Arc<Self> {
        let (faults, context, has_fixed_programs) = Default::default();
        Arc::new(Self { id, info, listing_time, faults, context, has_fixed_programs })
    }
}

/// What a device needs in order to work. It lasts while any handle or buffer does.
struct Context {
    pool: memory::Pool,
    ring: transfer::Ring,
    programs: programs::Programs,
    tiers: Tiers,
    streams: queue::Streams,
    driver: Driver,
    starting_time: Duration,
}

/// Device memory that can be given up, since its contents can be made again.
pub trait Evictable: Send + Sync {
    /// Gives the memory up, unless it is being read, and says whether any was freed.
    fn evict(&self) -> bool;
}

/// Decides what leaves a device when memory runs short.
pub trait Cache: Send + Sync {
    /// Notes that `entry` has just been used.
    fn touch(&self, entry: Weak<dyn Evictable>);

    /// Evicts something, and says whether it could.
    fn evict(&self) -> bool;
}

/// A handle to an OpenCL device.
///
/// All handles to one device share its memory pool and its compiled kernels, unless it is
/// [reopened](Self::reopened). Each has its own memory limit, which it holds the pool's total against.
///
/// ```
/// let device = lanesql_gpu_ops::Device::best()?.with_memory_limit(1 << 30);
/// println!("{} is a {}", device.info().name, device.info().kind);
/// # Ok::<(), lanesql_gpu_ops::Error>(())
/// ```
#[derive(Clone)]
pub struct Device {
    opening: Arc<Opening>,
    index: usize,
    memory_limit: usize,
    cache: Option<Arc<dyn Cache>>,
    cache_folder: Option<Arc<Path>>,
    /// Only a CPU has them.
    turns: Option<Arc<turns::Turns>>,
}

impl Device {
    /// Every usable device, in the drivers' order. Having none is an error that says why.
    pub fn all() -> Result<Vec<Self>> {
        LISTING.get_or_init(list_devices).devices.clone().map_err(Error::NoDevice)
    }

    /// The name of each device that cannot be used, with the reason.
    pub fn skipped() -> &'static [String] {
        &LISTING.get_or_init(list_devices).skipped
    }

    /// Whether the OpenCL loader is installed, without which no driver can be found.
    pub fn has_loader() -> bool {
        LISTING.get_or_init(list_devices).has_loader
    }

    /// The GPU with the most memory of its own or, without a GPU, any other device.
    pub fn best() -> Result<Self> {
        Self::best_of(&Self::all()?).cloned()
    }

    /// As [`best`](Self::best), among `devices`.
    pub fn best_of(devices: &[Self]) -> Result<&Self> {
        discover::preferred(devices.iter().map(Self::info))
            .map(|index| &devices[index])
            .ok_or_else(|| Error::NoDevice("there is no OpenCL device".to_owned()))
    }

    /// The device with this [index](Self::index), or the first whose name contains this text.
    pub fn find(index_or_name: &str) -> Result<Self> {
        Self::find_in(&Self::all()?, index_or_name).cloned()
    }

    /// As [`find`](Self::find), among `devices`.
    pub fn find_in<'a>(devices: &'a [Self], index_or_name: &str) -> Result<&'a Self> {
        let wanted = index_or_name.to_lowercase();
        let matches = |device: &&Self| match wanted.parse::<usize>() {
            Ok(index) if index < 100 => device.index() == index,
            // A larger number is a model's, such as 4090.
            _ => device.info().name.to_lowercase().contains(&wanted),
        };
        let found = devices.iter().find(matches);
        found.ok_or_else(|| Error::NoDevice(format!("no OpenCL device matches '{index_or_name}'")))
    }

    /// The same hardware as a device of its own, numbered `index`. It shares no memory, queues or
    /// loaded kernels with this one, and neither can read the other's columns.
    pub fn reopened(&self, index: usize) -> Self {
        let Opening { id, info, listing_time, .. } = &*self.opening;
        Self {
            opening: Opening::new(*id, info.clone(), *listing_time),
            index,
            cache: None,
            ..self.clone()
        }
    }

    /// Whether the two handles can read each other's columns.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.opening, &other.opening)
    }

    /// The device's position in [`Device::all`].
    pub fn index(&self) -> usize {
        self.index
    }

    /// Its name, limits and capabilities.
    pub fn info(&self) -> &DeviceInfo {
        &self.opening.info
    }

    /// The means to make its driver fail.
    #[cfg(feature = "fault-injection")]
    pub fn faults(&self) -> &Faults {
        &self.opening.faults
    }

    /// The device [reopened](Self::reopened), as if it had no 64-bit floats.
    #[cfg(feature = "fault-injection")]
    pub fn without_doubles(&self) -> Self {
        let Opening { id, info, listing_time, .. } = &*self.opening;
        let info = DeviceInfo { doubles: false, ..info.clone() };
        Self { opening: Opening::new(*id, info, *listing_time), cache: None, ..self.clone() }
    }

    /// Refuses this handle's allocations once the pool would hold more than `bytes`.
    ///
    /// The default, and the most, is seven eighths of the device's memory.
    pub fn with_memory_limit(mut self, bytes: usize) -> Self {
        self.memory_limit = bytes.min(most_memory(self.info()));
        self
    }

    /// Has `cache` evict before an allocation fails, until it fits or nothing is left to evict.
    pub fn with_cache(self, cache: Arc<dyn Cache>) -> Self {
        Self { cache: Some(cache), ..self }
    }

    /// Keeps the kernels that it compiles in `folder`, rather than in the [usual one](cache_folder).
    pub fn with_cache_folder(self, folder: &Path) -> Self {
        Self { cache_folder: Some(folder.into()), ..self }
    }

    /// This handle's memory limit, in bytes.
    pub fn memory_limit(&self) -> usize {
        self.memory_limit
    }

    /// The bytes that all of its handles have in use.
    pub fn memory_used(&self) -> usize {
        match self.opening.context.get() {
            Some(Ok(context)) => context.pool.used_bytes(),
            _ => 0,
        }
    }

    /// Whether it has been started, which its first use otherwise takes a while to do.
    pub fn is_started(&self) -> bool {
        self.opening.context.get().is_some()
    }

    /// Starts it, unless that has been done, and returns how long that and listing the devices took.
    pub fn start(&self) -> Result<Duration> {
        Ok(self.opening.listing_time + self.context()?.starting_time)
    }

    /// The most rows that one [`Chunk`](crate::Chunk) should hold on this device.
    pub fn rows_per_chunk(&self) -> usize {
        // 64 bytes a row leaves room for a column of ordinary strings.
        (self.info().largest_allocation / 64).clamp(1, tuning::ROWS_PER_CHUNK)
    }

    fn context(&self) -> Result<&Arc<Context>> {
        let Opening { id, info, faults, context, .. } = &*self.opening;
        let context = context.get_or_init(|| {
            let start = Instant::now();
            Ok(Arc::new(Context {
                driver: Driver::open(id, faults.clone()).map_err(|error| error.to_string())?,
                pool: memory::Pool::new(info.memory),
                ring: transfer::Ring::default(),
                programs: programs::Programs::default(),
                tiers: Tiers::default(),
                streams: queue::Streams::new(info.kind),
                starting_time: start.elapsed(),
            }))
        });
        context.as_ref().map_err(|why| Error::NoDevice(why.clone()))
    }

    pub(crate) fn tiers(&self) -> Result<&Tiers> {
        Ok(&self.context()?.tiers)
    }

    pub(crate) fn fixed_programs_flag(&self) -> &AtomicBool {
        &self.opening.has_fixed_programs
    }

    /// The most entries that a dictionary may have, if `usual` is the most otherwise.
    pub(crate) fn dictionary_limit(&self, usual: usize) -> usize {
        if self.opening.faults.allow_dictionaries() { usual } else { 0 }
    }

    /// Tells the cache, if there is one, that `entry` has just been used.
    pub(crate) fn touch(&self, entry: Weak<dyn Evictable>) {
        if let Some(cache) = &self.cache {
            cache.touch(entry);
        }
    }

    pub(crate) fn new_queue(&self, timing: Timing) -> Result<Queue> {
        Queue::new(self.context()?.clone(), timing)
    }

    pub(crate) fn fill(&self, queue: &Queue, buffer: &Buffer, pattern: &[u8]) -> Result<Event> {
        // Rounding up reaches into the padding, and spares the driver an unaligned tail.
        let (driver, len) = (&queue.context.driver, (buffer.len() + 1).next_multiple_of(16));
        self.evicting(|| {
            queue.enqueue(&[buffer], |place| driver.fill(place, buffer.memory(), pattern, len))
        })
    }

    pub(crate) fn copy(
        &self,
        queue: &Queue,
        from: &Buffer,
        to: &Buffer,
        offset: usize,
    ) -> Result<Event> {
        let (driver, target) = (&queue.context.driver, (to.memory(), offset));
        self.evicting(|| {
            queue
                .enqueue(&[from, to], |place| driver.copy(place, from.memory(), from.len(), target))
        })
    }

    pub(crate) fn launch<'a>(
        &self,
        queue: &Queue,
        program: &Program,
        kernel: &'static str,
        args: impl Iterator<Item = &'a Arg>,
        groups: usize,
    ) -> Result<Event> {
        let mut buffers = Vec::new();
        let raw = |arg: &'a Arg| match arg {
            Arg::Buffer(buffer) => {
                buffers.extend(buffer);
                RawArg::Memory(buffer.as_ref().map(Buffer::memory))
            }
            Arg::Local(bytes) => RawArg::Local(*bytes),
            Arg::Value(bytes, len) => RawArg::Value(&bytes[..*len]),
        };
        let args = Vec::from_iter(args.map(raw));
        let (driver, group_size) = (&queue.context.driver, self.info().group_size);
        let launch = || {
            queue.enqueue(&buffers, |place| {
                driver.launch(place, program, kernel, &args, groups, group_size)
            })
        };
        let launched = self.evicting(|| match &self.turns {
            Some(turns) => turns.take(&queue.context, launch),
            None => launch(),
        })?;
        // A small kernel can go with the next command. A large one should run while the host goes on.
        if groups >= self.info().compute_units * tuning::GROUPS_PER_UNIT {
            queue.submit()?;
        }
        Ok(launched)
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
