//! Each job's own queue, and the order between commands of different queues.
//!
//! Commands of one queue run in order. A command waits for another queue only where a buffer makes
//! it: for whoever wrote the buffer, or for whoever had its memory before.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::driver::{Driver, Event, Pinned, Place, RawQueue, Timing};
use super::{Buffer, Context, DeviceKind};
use crate::Result;
use crate::tuning::DIRECT_DOWNLOAD_BYTES;

/// One of the driver's queues, with a count of its commands. Jobs take turns to have it.
#[derive(Debug)]
struct Stream {
    raw: RawQueue,
    timing: Timing,
    /// The last command and its number. The lock keeps those in step with the queue.
    last: Mutex<Option<(u64, Event)>>,
    /// The commands up to this number are known to have ended, without asking the driver.
    ended: AtomicU64,
}

/// A command that has been queued.
#[derive(Debug, Clone)]
pub(super) struct Command {
    stream: Arc<Stream>,
    number: u64,
    pub event: Event,
}

impl Command {
    pub fn is_known_to_have_ended(&self) -> bool {
        self.stream.ended.load(Ordering::Acquire) >= self.number
    }

    /// Whether it ends before any command that `queue` is given from now on starts.
    pub fn precedes(&self, queue: &Queue) -> bool {
        Arc::ptr_eq(&self.stream, &queue.stream) || self.is_known_to_have_ended()
    }

    pub fn shares_stream_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.stream, &other.stream)
    }

    pub fn wait(&self) -> Result<()> {
        if !self.is_known_to_have_ended() {
            // Waiting submits its queue.
            self.event.wait()?;
            self.note_ended();
        }
        Ok(())
    }

    fn note_ended(&self) {
        self.stream.ended.fetch_max(self.number, Ordering::Release);
    }
}

/// The streams that no job has.
pub(super) struct Streams {
    /// The one that was used last comes last, so that few are ever in use: a card has only some
    /// eight channels for them all.
    idle: Mutex<Vec<Arc<Stream>>>,
    /// On a CPU all jobs share one, since PoCL 3.1 may abort when launches of one kernel overlap.
    are_shared: bool,
    queues_made: AtomicU64,
    /// Small reads land in these. A read into ordinary memory blocks, and holds up other threads' calls.
    landings: Mutex<Vec<Pinned>>,
}

impl Streams {
    pub fn new(kind: DeviceKind) -> Self {
        Self {
            idle: Mutex::default(),
            are_shared: kind == DeviceKind::Cpu,
            queues_made: 0.into(),
            landings: Mutex::default(),
        }
    }

    fn take(&self, driver: &Driver, timing: Timing) -> Result<Arc<Stream>> {
        let (mut idle, timing) =
            (self.idle.lock(), if self.are_shared { Timing::On } else { timing });
        let position = match idle.iter().rposition(|stream| stream.timing == timing) {
            Some(position) => position,
            None => {
                let raw = driver.create_queue(timing)?;
                idle.push(Arc::new(Stream {
                    raw,
                    timing,
                    last: Mutex::default(),
                    ended: 0.into(),
                }));
                idle.len() - 1
            }
        };
        Ok(if self.are_shared { idle[position].clone() } else { idle.remove(position) })
    }
}

/// Tells one job's queue from the earlier and later ones on the same stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct QueueId(u64);

/// A job's commands, which run in order, beside those of other jobs.
pub struct Queue {
    pub(super) id: QueueId,
    pub(super) context: Arc<Context>,
    stream: Arc<Stream>,
}

impl Queue {
    pub(super) fn new(context: Arc<Context>, timing: Timing) -> Result<Self> {
        let id = QueueId(context.streams.queues_made.fetch_add(1, Ordering::Relaxed));
        Ok(Self { id, stream: context.streams.take(&context.driver, timing)?, context })
    }

    /// Has `enqueue` add a command that reads or writes `buffers`. The driver may hold it back until the
    /// queue is [submitted](Self::submit) or waited for.
    pub(super) fn enqueue(
        &self,
        buffers: &[&Buffer],
        enqueue: impl FnOnce(Place) -> Result<Event>,
    ) -> Result<Event> {
        let after = self.prerequisites(buffers)?;
        let mut last = self.stream.last.lock();
        let event = enqueue(Place { queue: &self.stream.raw, after: &after })?;
        let number = last.as_ref().map_or(0, |(number, _)| *number) + 1;
        *last = Some((number, event.clone()));
        let command = Command { stream: self.stream.clone(), number, event };
        buffers.iter().for_each(|buffer| buffer.note_use(self.id, &command));
        Ok(command.event)
    }

    /// Sends the commands queued so far to the device.
    pub(super) fn submit(&self) -> Result<()> {
        self.context.driver.submit(&self.stream.raw)
    }

    /// Copies the start of `from` to the host, once the commands queued so far have ended.
    pub(super) fn read(&self, from: &Buffer, to: &mut [u8]) -> Result<Event> {
        let (after, last) = (self.prerequisites(&[from])?, self.last());
        let place = Place { queue: &self.stream.raw, after: &after };
        let Context { driver, streams, .. } = &*self.context;
        let landing = streams.landings.lock().pop();
        let mut landing = landing.map_or_else(|| driver.pin(DIRECT_DOWNLOAD_BYTES), Ok)?;
        let event = driver.download(place, (from.memory(), 0), to.len(), &mut landing)?;
        to.copy_from_slice(&landing.bytes()?[..to.len()]);
        streams.landings.lock().push(landing);
        last.inspect(Command::note_ended);
        Ok(event)
    }

    /// Waits for the commands queued so far.
    pub fn finish(&self) -> Result<()> {
        self.last().map_or(Ok(()), |last| last.wait())
    }

    fn last(&self) -> Option<Command> {
        let (number, event) = self.stream.last.lock().clone()?;
        Some(Command { stream: self.stream.clone(), number, event })
    }

    /// The commands of other queues that must end before this one uses `buffers`.
    fn prerequisites(&self, buffers: &[&Buffer]) -> Result<Vec<Event>> {
        let mut after = Vec::new();
        for buffer in buffers {
            buffer.check_context(&self.context)?;
            buffer.for_each_prerequisite(|command| {
                after.extend((!command.precedes(self)).then(|| command.clone()));
            });
        }
        // OpenCL lets a queue wait only for a command that has been submitted.
        let submitted = |command: Command| {
            self.context.driver.submit(&command.stream.raw).map(|()| command.event)
        };
        after.into_iter().map(submitted).collect()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let streams = &self.context.streams;
        if self.last().is_some_and(|last| !last.is_known_to_have_ended()) {
            // Nothing else might, and the memory of its last commands is free only once they have run.
            let _ = self.submit();
        }
        if !streams.are_shared {
            streams.idle.lock().push(self.stream.clone());
        }
    }
}

impl std::fmt::Debug for Queue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.id.fmt(f)
    }
}
