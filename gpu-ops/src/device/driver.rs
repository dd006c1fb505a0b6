//! The calls into OpenCL, and the only `unsafe` in the project.
//!
//! Memory objects and events are wrapped here rather than taken from `opencl3`, whose own
//! wrappers panic when dropped after the driver has failed.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use opencl3::command_queue::{self as queue, CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::error_codes::{
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_RESOURCES, ClError, error_text,
};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_event, cl_int, cl_mem};
use opencl3::{event, kernel, memory, program};
use parking_lot::Mutex;

use super::DeviceKind;
use crate::error::{invalid, unsupported};
use crate::timeline::{self, Span};
use crate::tuning::QUEUES_ASIDE;
use crate::{Error, Result};

/// Comes before each call, so that tests can make any one of them fail.
fn begin(action: &'static str) -> Result<&'static str> {
    #[cfg(feature = "fault-injection")]
    super::faults::check(action)?;
    #[cfg(feature = "fault-injection")]
    if super::faults::runs_short(action) {
        return Err(failed(action)(CL_OUT_OF_RESOURCES));
    }
    Ok(action)
}

fn failed(action: &'static str) -> impl Fn(cl_int) -> Error {
    move |code| {
        let message = format!("cannot {action}: {}", error_text(code));
        match code {
            // NVIDIA gives the second when a buffer finds no room at its first use.
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_RESOURCES => Error::OutOfMemory(message),
            _ => Error::Driver(message),
        }
    }
}

fn refused(action: &'static str) -> impl Fn(ClError) -> Error {
    move |error| failed(action)(error.0)
}

/// One allocation on the device.
#[derive(Debug)]
pub struct Memory(cl_mem);

// SAFETY: OpenCL 1.1 and later make every call on a memory object thread-safe.
unsafe impl Send for Memory {}
// SAFETY: as for `Send`.
unsafe impl Sync for Memory {}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: this is the only owner; the driver frees it once queued commands are done.
        let _ = unsafe { memory::release_mem_object(self.0) };
    }
}

/// The completion of a queued command.
#[derive(Debug, Clone)]
pub struct Event(Arc<OwnedEvent>);

#[derive(Debug)]
struct OwnedEvent(cl_event, Label);

/// A command's lane and name on the timeline, and the host's time as it is queued.
#[derive(Debug)]
struct Label(&'static str, &'static str, Instant);

fn label(lane: &'static str, name: &'static str) -> Label {
    Label(lane, name, Instant::now())
}

// SAFETY: OpenCL 1.1 and later make every call on an event thread-safe.
unsafe impl Send for OwnedEvent {}
// SAFETY: as for `Send`.
unsafe impl Sync for OwnedEvent {}

impl Drop for OwnedEvent {
    fn drop(&mut self) {
        // SAFETY: this is the only owner of the reference that the enqueue call returned.
        let _ = unsafe { event::release_event(self.0) };
    }
}

impl Event {
    fn new(event: cl_event, label: Label) -> Self {
        Self(Arc::new(OwnedEvent(event, label)))
    }

    pub fn wait(&self) -> Result<()> {
        // A command that fails has ended all the same.
        let ended = event::wait_for_events(&[self.0.0]);
        ended.map_err(failed(begin("finish a command")?))
    }

    /// Whether the command has ended, or the error in which it has.
    pub fn has_ended(&self) -> Result<bool> {
        let failed = failed(begin("run a command")?);
        let status = event::get_event_info(self.0.0, event::CL_EVENT_COMMAND_EXECUTION_STATUS);
        match cl_int::from(status.map_err(&failed)?) {
            error @ ..0 => Err(failed(error)),
            status => Ok(status == event::CL_COMPLETE),
        }
    }

    /// How long the command ran on the device, once it has.
    pub fn duration(&self) -> Result<Duration> {
        self.wait()?;
        let time = |which| {
            event::get_event_profiling_info(self.0.0, which)
                .map(u64::from)
                .map_err(failed("time a command"))
        };
        let start = time(event::CL_PROFILING_COMMAND_START)?;
        let end = time(event::CL_PROFILING_COMMAND_END)?;
        let duration = Duration::from_nanos(end.saturating_sub(start));
        timeline::note(|| {
            let Label(lane, name, queued) = self.0.1;
            let waited = start.saturating_sub(time(event::CL_PROFILING_COMMAND_QUEUED).ok()?);
            Some(Span { lane, name, start: queued + Duration::from_nanos(waited), duration })
        });
        Ok(duration)
    }
}

fn wait_list(after: Option<&Event>) -> (u32, *const cl_event) {
    after.map_or((0, ptr::null()), |event| (1, &raw const event.0.0))
}

/// Page-locked host memory, which the device reads and writes at the link's full rate.
pub struct Pinned {
    _memory: Memory,
    start: *mut u8,
    len: usize,
    /// The upload that is still reading it.
    in_flight: Option<Event>,
}

// SAFETY: the mapping belongs to this value alone, and is plain memory to any thread.
unsafe impl Send for Pinned {}

impl Pinned {
    /// The memory, as soon as the device has finished with it. It is aligned for any scalar.
    pub fn bytes(&mut self) -> Result<&mut [u8]> {
        if let Some(upload) = self.in_flight.take() {
            upload.wait()?;
        }
        // SAFETY: `len` bytes stay mapped while `_memory` lives, and no transfer is using them.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.start, self.len) })
    }
}

/// One argument of a kernel.
#[derive(Clone, Copy)]
pub enum RawArg<'a> {
    /// A buffer, or the null pointer.
    Memory(Option<&'a Memory>),
    /// This many bytes of local memory.
    Local(usize),
    Value(&'a [u8]),
}

/// A compiled program.
pub struct Program {
    program: program::Program,
    /// Setting a kernel's arguments is OpenCL's one call that is not thread-safe.
    kernels: Mutex<Vec<(&'static str, kernel::Kernel, usize)>>,
}

impl Program {
    fn new(program: program::Program) -> Self {
        Self { program, kernels: Mutex::default() }
    }

    pub fn binary(&self) -> Option<Vec<u8>> {
        // The driver would be handed a pointer to nothing.
        self.program.get_binary_sizes().ok().filter(|sizes| !sizes.contains(&0))?;
        self.program.get_binaries().ok()?.pop()
    }
}

/// Where a kernel runs.
#[derive(Debug, Clone, Copy)]
pub enum Lane {
    /// After all earlier compute commands, and before all later ones.
    InOrder,
    /// After the earlier ones, but beside later ones. Its buffers must be kept until it has ended.
    Aside,
}

/// A device's context and its in-order queues, which run side by side.
pub struct Driver {
    context: Context,
    compute: CommandQueue,
    upload: CommandQueue,
    download: CommandQueue,
    aside: Vec<CommandQueue>,
    launched_aside: AtomicUsize,
    /// The compute queue's last command. The lock keeps it in step with the queue.
    latest: Mutex<Option<Event>>,
}

impl Driver {
    pub fn open(device: &Device, kind: DeviceKind) -> Result<Self> {
        // PoCL 3.1 may abort when launches of one kernel overlap.
        let queues_aside = if kind == DeviceKind::Cpu { 1 } else { QUEUES_ASIDE };
        let context = Context::from_device(device).map_err(refused("create a context"))?;
        // Its replacement needs OpenCL 2.0, which not every driver has.
        #[allow(deprecated)]
        let queue = || {
            CommandQueue::create_default(&context, CL_QUEUE_PROFILING_ENABLE)
                .map_err(refused("create a queue"))
        };
        Ok(Self {
            compute: queue()?,
            upload: queue()?,
            download: queue()?,
            aside: (0..queues_aside).map(|_| queue()).collect::<Result<_>>()?,
            launched_aside: AtomicUsize::new(0),
            context,
            latest: Mutex::default(),
        })
    }

    /// The event after which all compute commands queued so far are done.
    pub fn latest(&self) -> Option<Event> {
        self.latest.lock().clone()
    }

    pub fn allocate(&self, bytes: usize) -> Result<Memory> {
        self.create(memory::CL_MEM_READ_WRITE, bytes)
    }

    fn create(&self, flags: u64, bytes: usize) -> Result<Memory> {
        let action = begin("allocate memory")?;
        // SAFETY: no host pointer is passed, and the flags ask for none.
        unsafe { memory::create_buffer(self.context.get(), flags, bytes, ptr::null_mut()) }
            .map(Memory)
            .map_err(failed(action))
    }

    pub fn pin(&self, len: usize) -> Result<Pinned> {
        #[cfg(feature = "fault-injection")]
        let len = super::faults::staging_bytes(len);
        let memory = self.create(memory::CL_MEM_ALLOC_HOST_PTR, len)?;
        let action = begin("pin host memory")?;
        let access = memory::CL_MAP_READ | memory::CL_MAP_WRITE;
        let mut start: *mut c_void = ptr::null_mut();
        // SAFETY: the range is the whole buffer, and the call blocks until it is mapped.
        let mapped = unsafe {
            let (queue, none) = (self.download.get(), ptr::null());
            queue::enqueue_map_buffer(
                queue,
                memory.0,
                CL_BLOCKING,
                access,
                0,
                len,
                &mut start,
                0,
                none,
            )
        };
        drop(Event::new(mapped.map_err(failed(action))?, label("download", action)));
        Ok(Pinned { _memory: memory, start: start.cast(), len, in_flight: None })
    }

    /// Starts copying the first `len` bytes of `from` to `offset` in `to`.
    pub fn upload(
        &self,
        from: &mut Pinned,
        len: usize,
        (to, offset): (&Memory, usize),
        after: Option<&Event>,
    ) -> Result<Event> {
        let source = from.bytes()?[..len].as_ptr().cast();
        let (waits, list) = wait_list(after);
        let label = label("upload", begin("upload")?);
        // SAFETY: `in_flight` keeps the host from touching the source until the copy is done,
        // and the driver checks the destination's range.
        let queued = unsafe {
            let queue = self.upload.get();
            queue::enqueue_write_buffer(
                queue,
                to.0,
                CL_NON_BLOCKING,
                offset,
                len,
                source,
                waits,
                list,
            )
        };
        let event = Event::new(queued.map_err(failed("upload"))?, label);
        from.in_flight = Some(event.clone());
        self.upload.flush().map_err(refused("upload"))?;
        Ok(event)
    }

    /// Copies a few bytes to the start of `to` once `after` is done, ahead of the uploads that are queued.
    pub fn write(&self, from: &[u8], to: &Memory, after: Option<&Event>) -> Result<Event> {
        let (waits, list) = wait_list(after);
        let (len, source) = (from.len(), from.as_ptr().cast());
        let label = label("upload", begin("upload")?);
        // SAFETY: the call blocks, so `from` outlives its use; the driver checks the destination's range.
        unsafe {
            queue::enqueue_write_buffer(
                self.download.get(),
                to.0,
                CL_BLOCKING,
                0,
                len,
                source,
                waits,
                list,
            )
        }
        .map(|event| Event::new(event, label))
        .map_err(failed("upload"))
    }

    /// Copies to the host once `after` is done, beside whatever is computed meanwhile.
    pub fn download(
        &self,
        from: (&Memory, usize),
        to: &mut [u8],
        after: Option<&Event>,
    ) -> Result<Event> {
        Self::read_on(&self.download, from, to, after)
    }

    /// Copies to the host once all compute commands queued so far are done.
    pub fn read(&self, from: &Memory, to: &mut [u8]) -> Result<Event> {
        Self::read_on(&self.compute, (from, 0), to, None)
    }

    fn read_on(
        queue: &CommandQueue,
        (from, offset): (&Memory, usize),
        to: &mut [u8],
        after: Option<&Event>,
    ) -> Result<Event> {
        let (waits, list) = wait_list(after);
        let (len, target) = (to.len(), to.as_mut_ptr().cast());
        let label = label("download", begin("download")?);
        // SAFETY: the call blocks, so `to` outlives the copy; the driver checks the source's range.
        unsafe {
            queue::enqueue_read_buffer(
                queue.get(),
                from.0,
                CL_BLOCKING,
                offset,
                len,
                target,
                waits,
                list,
            )
        }
        .map(|event| Event::new(event, label))
        .map_err(failed("download"))
    }

    /// Repeats `pattern` over the first `len` bytes of `memory`.
    pub fn fill(&self, memory: &Memory, pattern: &[u8], len: usize) -> Result<Event> {
        let (value, size) = (pattern.as_ptr().cast(), pattern.len());
        // SAFETY: the driver copies the pattern before it returns, and checks the range.
        self.compute("fill a buffer", "fill", |queue| unsafe {
            queue::enqueue_fill_buffer(queue.get(), memory.0, value, size, 0, len, 0, ptr::null())
        })
    }

    /// Copies the first `len` bytes of `from` to `offset` in `to`.
    pub fn copy(&self, from: &Memory, len: usize, (to, offset): (&Memory, usize)) -> Result<Event> {
        // SAFETY: no host memory is involved, and the driver checks both ranges.
        self.compute("copy a buffer", "copy", |queue| unsafe {
            queue::enqueue_copy_buffer(queue.get(), from.0, to.0, 0, offset, len, 0, ptr::null())
        })
    }

    /// Queues a kernel over `groups` groups of `group_size` work-items.
    pub fn launch<'a>(
        &self,
        program: &Program,
        name: &'static str,
        args: impl ExactSizeIterator<Item = RawArg<'a>>,
        groups: usize,
        group_size: usize,
        lane: Lane,
    ) -> Result<Event> {
        let mut kernels = program.kernels.lock();
        let known = kernels.iter().position(|(known, ..)| *known == name);
        let index = known.unwrap_or(kernels.len());
        if known.is_none() {
            let created = kernel::Kernel::create(&program.program, name);
            let created = created.map_err(refused("create a kernel"))?;
            let parameters = created.num_args().map_err(refused("create a kernel"))?;
            // A kernel that needs many registers may allow smaller groups than its device does.
            let largest = created.get_work_group_size(self.context.default_device());
            let largest = largest.map_err(refused("create a kernel"))?;
            #[cfg(feature = "fault-injection")]
            let largest = super::faults::largest_group(largest);
            if largest < group_size {
                return Err(unsupported!(
                    "the device runs kernel {name} in groups of at most {largest}, not {group_size}"
                ));
            }
            kernels.push((name, created, parameters as usize));
        }
        let (kernel, parameters) = (kernels[index].1.get(), kernels[index].2);
        // One that was left out would keep its value from the last launch.
        if args.len() != parameters {
            return Err(invalid!("kernel {name} takes {parameters} arguments, not {}", args.len()));
        }
        for (position, arg) in (0..).zip(args) {
            let (size, value): (_, *const c_void) = match arg {
                RawArg::Memory(Some(memory)) => (size_of::<cl_mem>(), (&raw const memory.0).cast()),
                RawArg::Memory(None) => (size_of::<cl_mem>(), ptr::null()),
                RawArg::Local(bytes) => (bytes, ptr::null()),
                RawArg::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
            };
            // SAFETY: `value` is null or points at `size` bytes, which the driver copies.
            unsafe { kernel::set_kernel_arg(kernel, position, size, value) }
                .map_err(failed("set a kernel's argument"))?;
        }
        let items = groups * group_size;
        let enqueue = |queue: &CommandQueue, after: Option<&Event>| {
            let (queue, (waits, list)) = (queue.get(), wait_list(after));
            // SAFETY: this crate's kernels stay within their buffers. A user's OpenCL C is trusted to,
            // as any native code that a program loads is.
            unsafe {
                queue::enqueue_nd_range_kernel(
                    queue,
                    kernel,
                    1,
                    ptr::null(),
                    &items,
                    &group_size,
                    waits,
                    list,
                )
            }
        };
        let action = "launch a kernel";
        match lane {
            Lane::InOrder => self.compute(action, name, |queue| enqueue(queue, None)),
            Lane::Aside => {
                let turn = self.launched_aside.fetch_add(1, Ordering::Relaxed) % self.aside.len();
                let (action, label) = (begin(action)?, label("kernels", name));
                let queued = enqueue(&self.aside[turn], self.latest().as_ref());
                Ok(Event::new(queued.map_err(failed(action))?, label))
            }
        }
    }

    fn compute(
        &self,
        action: &'static str,
        name: &'static str,
        enqueue: impl FnOnce(&CommandQueue) -> Result<cl_event, cl_int>,
    ) -> Result<Event> {
        let mut latest = self.latest.lock();
        let (action, label) = (begin(action)?, label("kernels", name));
        let event = Event::new(enqueue(&self.compute).map_err(failed(action))?, label);
        *latest = Some(event.clone());
        // The other queues may wait for this command, which needs it to have been submitted.
        self.compute.flush().map_err(refused(action))?;
        Ok(event)
    }

    pub fn compile(&self, source: &str, options: &str) -> Result<Program> {
        let action = begin("compile a kernel")?;
        program::Program::create_and_build_from_source(&self.context, source, options)
            .map(Program::new)
            .map_err(|log| Error::Driver(format!("cannot {action}: {log}")))
    }

    pub fn load(&self, binary: &[u8], options: &str) -> Result<Program> {
        let action = begin("load a compiled kernel")?;
        program::Program::create_and_build_from_binary(&self.context, &[binary], options)
            .map(Program::new)
            .map_err(refused(action))
    }
}
