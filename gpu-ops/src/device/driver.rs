//! The calls into OpenCL, and the only `unsafe` in the project.
//!
//! Memory objects and events are wrapped here rather than taken from `opencl3`, whose own
//! wrappers panic when dropped after the driver has failed.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use opencl3::command_queue::{self as queue, CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::error_codes::{
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_RESOURCES, ClError, error_text,
};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_command_queue, cl_event, cl_int, cl_mem};
use opencl3::{event, kernel, memory, program};
use parking_lot::Mutex;

use super::faults::{Fault, Faults};
use crate::error::{invalid, unsupported};
use crate::timeline::{self, Span};
use crate::{Error, Result};

/// Comes before each call, so that tests can make any one of them fail.
fn begin(faults: &Faults, action: &'static str) -> Result<&'static str> {
    match faults.of_call(action) {
        None => Ok(action),
        Some(Fault::Failure) => Err(Error::Driver(format!("cannot {action}: an injected fault"))),
        Some(Fault::Shortage) => Err(failed(action)(CL_OUT_OF_RESOURCES)),
    }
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
struct OwnedEvent {
    raw: cl_event,
    label: Label,
    faults: Arc<Faults>,
}

/// What the timeline shows of a command.
#[derive(Debug)]
struct Label {
    lane: &'static str,
    name: &'static str,
    queued: Instant,
}

// SAFETY: OpenCL 1.1 and later make every call on an event thread-safe.
unsafe impl Send for OwnedEvent {}
// SAFETY: as for `Send`.
unsafe impl Sync for OwnedEvent {}

impl Drop for OwnedEvent {
    fn drop(&mut self) {
        // SAFETY: this is the only owner of the reference that the enqueue call returned.
        let _ = unsafe { event::release_event(self.raw) };
    }
}

impl Event {
    pub fn wait(&self) -> Result<()> {
        // A command that fails has ended all the same.
        let ended = event::wait_for_events(&[self.0.raw]);
        ended.map_err(failed(begin(&self.0.faults, "finish a command")?))
    }

    /// Waits for a command of another device, which will itself see how that has ended.
    pub fn outlast(&self) {
        let _ = event::wait_for_events(&[self.0.raw]);
    }

    /// Whether the command has ended, or the error in which it has.
    pub fn has_ended(&self) -> Result<bool> {
        let failed = failed(begin(&self.0.faults, "run a command")?);
        match self.status().map_err(&failed)? {
            error @ ..0 => Err(failed(error)),
            status => Ok(status == event::CL_COMPLETE),
        }
    }

    /// Whether the command may still be touching its buffers.
    pub fn is_pending(&self) -> bool {
        !self.status().is_ok_and(|status| status <= event::CL_COMPLETE)
    }

    fn status(&self) -> Result<cl_int, cl_int> {
        event::get_event_info(self.0.raw, event::CL_EVENT_COMMAND_EXECUTION_STATUS)
            .map(cl_int::from)
    }

    /// How long the command ran on the device, once it has. Its queue must have [`Timing::On`].
    pub fn duration(&self) -> Result<Duration> {
        self.wait()?;
        let time = |which| {
            event::get_event_profiling_info(self.0.raw, which)
                .map(u64::from)
                .map_err(failed("time a command"))
        };
        let start = time(event::CL_PROFILING_COMMAND_START)?;
        let end = time(event::CL_PROFILING_COMMAND_END)?;
        let duration = Duration::from_nanos(end.saturating_sub(start));
        timeline::note(|| {
            let Label { lane, name, queued } = self.0.label;
            let waited = start.saturating_sub(time(event::CL_PROFILING_COMMAND_QUEUED).ok()?);
            Some(Span { lane, name, start: queued + Duration::from_nanos(waited), duration })
        });
        Ok(duration)
    }
}

/// One of OpenCL's in-order command queues.
#[derive(Debug)]
pub struct RawQueue(CommandQueue);

/// Whether the device times a queue's commands. On an H100 a small command then takes 17 us, not 10.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    On,
    Off,
}

/// A command's place: at the end of `queue`, and after some commands of other queues.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub queue: &'a RawQueue,
    pub after: &'a [Event],
}

/// The arguments that every `clEnqueue` call has.
struct RawPlace {
    queue: cl_command_queue,
    waits: u32,
    list: *const cl_event,
}

/// Page-locked host memory, which the device reads and writes at the link's full rate.
pub struct Pinned {
    _memory: Memory,
    start: *mut u8,
    len: usize,
    /// The transfer that is still using it.
    in_flight: Option<Event>,
}

// SAFETY: the mapping belongs to this value alone, and is plain memory to any thread.
unsafe impl Send for Pinned {}

impl Pinned {
    /// The memory, as soon as the device has finished with it. It is aligned for any scalar.
    pub fn bytes(&mut self) -> Result<&mut [u8]> {
        if let Some(transfer) = self.in_flight.take() {
            transfer.wait()?;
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
    kernels: Mutex<Vec<Kernel>>,
}

struct Kernel {
    name: &'static str,
    raw: kernel::Kernel,
    parameters: usize,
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

/// What a compiler wrote about a program that it did not build.
pub struct BuildLog(pub String);

/// A device's context, with the queues that all jobs share. Nothing in those waits for a kernel.
pub struct Driver {
    context: Context,
    upload: RawQueue,
    download: RawQueue,
    faults: Arc<Faults>,
}

fn create_queue(context: &Context, timing: Timing) -> Result<RawQueue> {
    let properties = if timing == Timing::On { CL_QUEUE_PROFILING_ENABLE } else { 0 };
    // Its replacement needs OpenCL 2.0, which not every driver has.
    #[allow(deprecated)]
    let queue = CommandQueue::create_default(context, properties);
    queue.map(RawQueue).map_err(refused("create a queue"))
}

impl Driver {
    pub fn open(device: &Device, faults: Arc<Faults>) -> Result<Self> {
        let context = Context::from_device(device).map_err(refused("create a context"))?;
        let (upload, download) =
            (create_queue(&context, Timing::On)?, create_queue(&context, Timing::On)?);
        Ok(Self { context, upload, download, faults })
    }

    pub fn create_queue(&self, timing: Timing) -> Result<RawQueue> {
        create_queue(&self.context, timing)
    }

    pub fn allocate(&self, bytes: usize) -> Result<Memory> {
        self.create(memory::CL_MEM_READ_WRITE, bytes)
    }

    fn create(&self, flags: u64, bytes: usize) -> Result<Memory> {
        let action = begin(&self.faults, "allocate memory")?;
        // SAFETY: no host pointer is passed, and the flags ask for none.
        unsafe { memory::create_buffer(self.context.get(), flags, bytes, ptr::null_mut()) }
            .map(Memory)
            .map_err(failed(action))
    }

    pub fn pin(&self, len: usize) -> Result<Pinned> {
        let len = len.min(self.faults.staging_bytes().unwrap_or(len));
        let memory = self.create(memory::CL_MEM_ALLOC_HOST_PTR, len)?;
        let access = memory::CL_MAP_READ | memory::CL_MAP_WRITE;
        let mut start: *mut c_void = ptr::null_mut();
        let place = self.beside_kernels();
        // SAFETY: the range is the whole buffer, and the call blocks until it is mapped.
        self.enqueue(place, "pin host memory", "download", "pin", |at| unsafe {
            let RawPlace { queue, waits, list } = at;
            queue::enqueue_map_buffer(
                queue,
                memory.0,
                CL_BLOCKING,
                access,
                0,
                len,
                &mut start,
                waits,
                list,
            )
        })?;
        Ok(Pinned { _memory: memory, start: start.cast(), len, in_flight: None })
    }

    /// Starts copying the first `len` bytes of `from` to `offset` in `to`, which no command is using.
    pub fn upload(
        &self,
        from: &mut Pinned,
        len: usize,
        (to, offset): (&Memory, usize),
    ) -> Result<Event> {
        let source = from.bytes()?[..len].as_ptr().cast();
        let place = Place { queue: &self.upload, after: &[] };
        // SAFETY: `in_flight` keeps the host from touching the source until the copy is done,
        // and the driver checks the destination's range.
        let event = self.enqueue(place, "upload", "upload", "upload", |at| unsafe {
            let RawPlace { queue, waits, list } = at;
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
        })?;
        from.in_flight = Some(event.clone());
        self.submit(&self.upload)?;
        Ok(event)
    }

    /// Copies a few bytes to the start of `to`, which no command is using. It takes the queue of
    /// the downloads, to pass the large uploads.
    pub fn write(&self, from: &[u8], to: &Memory) -> Result<Event> {
        let (len, source) = (from.len(), from.as_ptr().cast());
        let place = self.beside_kernels();
        // SAFETY: the call blocks, so `from` outlives its use; the driver checks the destination's range.
        self.enqueue(place, "upload", "upload", "upload", |at| unsafe {
            let RawPlace { queue, waits, list } = at;
            queue::enqueue_write_buffer(queue, to.0, CL_BLOCKING, 0, len, source, waits, list)
        })
    }

    /// Starts copying `len` bytes of `from`, from `offset` on, to the start of `to`.
    pub fn download(
        &self,
        place: Place,
        (from, offset): (&Memory, usize),
        len: usize,
        to: &mut Pinned,
    ) -> Result<Event> {
        let target = to.bytes()?[..len].as_mut_ptr().cast();
        // SAFETY: `in_flight` keeps the host from touching the target until the copy is done,
        // and the driver checks the source's range.
        let event = self.enqueue(place, "download", "download", "download", |at| unsafe {
            let RawPlace { queue, waits, list } = at;
            queue::enqueue_read_buffer(
                queue,
                from.0,
                CL_NON_BLOCKING,
                offset,
                len,
                target,
                waits,
                list,
            )
        })?;
        Ok(to.in_flight.insert(event).clone())
    }

    /// The place for a transfer that waits for no kernel.
    pub fn beside_kernels(&self) -> Place<'_> {
        Place { queue: &self.download, after: &[] }
    }

    /// Repeats `pattern` over the first `len` bytes of `memory`.
    pub fn fill(&self, place: Place, memory: &Memory, pattern: &[u8], len: usize) -> Result<Event> {
        let (value, size) = (pattern.as_ptr().cast(), pattern.len());
        // SAFETY: the driver copies the pattern before it returns, and checks the range.
        self.enqueue(place, "fill a buffer", "kernels", "fill", |at| unsafe {
            queue::enqueue_fill_buffer(at.queue, memory.0, value, size, 0, len, at.waits, at.list)
        })
    }

    /// Copies the first `len` bytes of `from` to `offset` in `to`.
    pub fn copy(
        &self,
        place: Place,
        from: &Memory,
        len: usize,
        (to, offset): (&Memory, usize),
    ) -> Result<Event> {
        // SAFETY: no host memory is involved, and the driver checks both ranges.
        self.enqueue(place, "copy a buffer", "kernels", "copy", |at| unsafe {
            queue::enqueue_copy_buffer(at.queue, from.0, to.0, 0, offset, len, at.waits, at.list)
        })
    }

    /// Queues a kernel over `groups` groups of `group_size` work-items.
    pub fn launch(
        &self,
        place: Place,
        program: &Program,
        name: &'static str,
        args: &[RawArg],
        groups: usize,
        group_size: usize,
    ) -> Result<Event> {
        let mut kernels = program.kernels.lock();
        let kernel = match kernels.iter().position(|known| known.name == name) {
            Some(known) => &kernels[known],
            None => kernels.push_mut(self.create_kernel(program, name, group_size)?),
        };
        let (parameters, kernel) = (kernel.parameters, kernel.raw.get());
        // One that was left out would keep its value from the last launch.
        if args.len() != parameters {
            return Err(invalid!("kernel {name} takes {parameters} arguments, not {}", args.len()));
        }
        for (position, arg) in (0..).zip(args) {
            let (size, value): (_, *const c_void) = match *arg {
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
        // SAFETY: this crate's kernels stay within their buffers. A user's OpenCL C is trusted to,
        // as any native code that a program loads is.
        self.enqueue(place, "launch a kernel", "kernels", name, |at| unsafe {
            let RawPlace { queue, waits, list } = at;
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
        })
    }

    fn create_kernel(
        &self,
        program: &Program,
        name: &'static str,
        group_size: usize,
    ) -> Result<Kernel> {
        let refused = refused("create a kernel");
        let raw = kernel::Kernel::create(&program.program, name).map_err(&refused)?;
        let parameters = raw.num_args().map_err(&refused)? as usize;
        // A kernel that needs many registers may allow smaller groups than its device does.
        let largest = raw.get_work_group_size(self.context.default_device()).map_err(&refused)?;
        let largest = self.faults.largest_group().unwrap_or(largest);
        if largest < group_size {
            return Err(unsupported!(
                "the device runs kernel {name} in groups of at most {largest}, not {group_size}"
            ));
        }
        Ok(Kernel { name, raw, parameters })
    }

    /// Sends a queue's commands to the device, without which no other queue may wait for them.
    pub fn submit(&self, queue: &RawQueue) -> Result<()> {
        queue.0.flush().map_err(refused("submit a command"))
    }

    /// Makes `call`, which is to do `action`, and is shown as `name` in the timeline's `lane`.
    fn enqueue(
        &self,
        place: Place,
        action: &'static str,
        lane: &'static str,
        name: &'static str,
        call: impl FnOnce(RawPlace) -> Result<cl_event, cl_int>,
    ) -> Result<Event> {
        begin(&self.faults, action)?;
        let after = Vec::from_iter(place.after.iter().map(|event| event.0.raw));
        let list = if after.is_empty() { ptr::null() } else { after.as_ptr() };
        let label = Label { lane, name, queued: Instant::now() };
        let raw = call(RawPlace { queue: place.queue.0.get(), waits: after.len() as u32, list });
        let raw = raw.map_err(failed(action))?;
        Ok(Event(Arc::new(OwnedEvent { raw, label, faults: self.faults.clone() })))
    }

    pub fn compile(&self, source: &str, options: &str) -> Result<Result<Program, BuildLog>> {
        begin(&self.faults, "compile a kernel")?;
        let built = program::Program::create_and_build_from_source(&self.context, source, options);
        Ok(built.map(Program::new).map_err(BuildLog))
    }

    pub fn load(&self, binary: &[u8], options: &str) -> Result<Program> {
        let action = begin(&self.faults, "load a compiled kernel")?;
        program::Program::create_and_build_from_binary(&self.context, &[binary], options)
            .map(Program::new)
            .map_err(refused(action))
    }
}
