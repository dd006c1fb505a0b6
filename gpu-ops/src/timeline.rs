//! A record of what the devices and the threads that feed them were doing, and when.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

static RECORDING: Mutex<Option<Vec<Span>>> = Mutex::new(None);

/// Spares every command the lock while nothing is recorded.
static IS_RECORDING: AtomicBool = AtomicBool::new(false);

/// One command on a device, or one step on the host.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Span {
    /// `compile`, `encode`, `upload`, `kernels`, `download` or `decode`.
    pub lane: &'static str,
    /// What was done.
    pub name: &'static str,
    /// When it began. A device's own times are brought onto the host's clock.
    pub start: Instant,
    /// How long it took.
    pub duration: Duration,
}

/// Records the spans of the whole process. There is one recording at a time.
///
/// A job's kernels appear once its [report](crate::Job::report) has been asked for.
#[derive(Debug)]
pub struct Timeline(());

impl Timeline {
    /// Starts recording, and discards any recording under way.
    pub fn record() -> Self {
        *RECORDING.lock() = Some(Vec::new());
        IS_RECORDING.store(true, Ordering::Relaxed);
        Self(())
    }

    /// Stops recording, and returns the spans by their start.
    pub fn finish(self) -> Vec<Span> {
        let mut spans = RECORDING.lock().take().unwrap_or_default();
        spans.sort_by_key(|span| span.start);
        spans
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        IS_RECORDING.store(false, Ordering::Relaxed);
        *RECORDING.lock() = None;
    }
}

pub(crate) fn is_recording() -> bool {
    IS_RECORDING.load(Ordering::Relaxed)
}

/// Records what `describe` gives, which is called only if anything is being recorded.
pub(crate) fn note(describe: impl FnOnce() -> Option<Span>) {
    if is_recording()
        && let Some(spans) = &mut *RECORDING.lock()
    {
        spans.extend(describe());
    }
}

/// Records a step on the host that ends now, and returns how long it took.
pub(crate) fn note_since(start: Instant, lane: &'static str, name: &'static str) -> Duration {
    let duration = start.elapsed();
    note(|| Some(Span { lane, name, start, duration }));
    duration
}
