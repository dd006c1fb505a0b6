//! What a job has cost.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::device::{Event, Timing};
use crate::{Error, Result};

/// Commands whose time or status may be outstanding. It bounds memory on an endless stream.
const OUTSTANDING_COMMANDS: usize = 4096;

/// Ties a pipeline to its line of a [`Report`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct PipelineId(u64);

impl PipelineId {
    pub fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// What a [`Job`](crate::Job) has cost so far. Transfers and kernels are timed by the device.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Report {
    /// Programs compiled because neither the memory cache nor the disk cache had them.
    pub programs_compiled: usize,
    /// The time spent compiling them.
    pub compile_time: Duration,
    /// Kernels of pipelines that the [interpreter](crate::Backend) ran.
    pub interpreted_kernels: usize,
    /// Kernels of pipelines that ran as compiled code.
    pub compiled_kernels: usize,
    /// The time that encoding chunks took, their uploads running alongside.
    pub encode_time: Duration,
    /// Bytes sent to the device.
    pub uploaded_bytes: usize,
    /// The time they spent on the link.
    pub upload_time: Duration,
    /// The time that kernels ran.
    pub kernel_time: Duration,
    /// Bytes fetched from the device.
    pub downloaded_bytes: usize,
    /// The time they spent on the link.
    pub download_time: Duration,
    /// Bytes that waited in host memory because they did not fit the device.
    pub spilled_bytes: usize,
    pub(crate) pipelines: HashMap<PipelineId, PipelineReport>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct PipelineReport {
    pub rows_in: usize,
    /// Unknown for a sink that never counts what reaches it.
    pub rows_out: Option<usize>,
    pub strategy: Option<&'static str>,
    /// How many runtime filters its rows were tested against.
    pub runtime_filters: usize,
    pub spilled_bytes: usize,
    pub interpreted_kernels: usize,
    pub compiled_kernels: usize,
    /// Unknown unless its kernels were timed.
    pub kernel_time: Option<Duration>,
}

impl PipelineReport {
    /// How its kernels ran, if it had any.
    pub fn backend(&self) -> Option<&'static str> {
        match (self.interpreted_kernels, self.compiled_kernels) {
            (0, 0) => None,
            (_, 0) => Some("interpreted"),
            (0, _) => Some("compiled"),
            _ => Some("both"),
        }
    }
}

/// A report, and the commands that are not in it yet because they may still be running.
#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub report: Report,
    untimed: Vec<(Option<PipelineId>, Event)>,
    /// The commands that have not been seen to end well.
    unchecked: Vec<Event>,
    /// The error of the first command that has failed.
    failure: Option<String>,
}

impl Ledger {
    pub fn charge(&mut self, pipeline: Option<PipelineId>, command: Event, timing: Timing) {
        if timing == Timing::On {
            self.untimed.push((pipeline, command.clone()));
        }
        self.unchecked.push(command);
        if self.untimed.len().max(self.unchecked.len()) >= OUTSTANDING_COMMANDS {
            // A failure shows in its status.
            let _ = self.unchecked.last().map(Event::wait);
            self.time_commands();
            self.note_ended();
        }
    }

    /// Fails if any command has. OpenCL does not promise that the commands after a failed one fail too,
    /// so this is asked before anything that the kernels wrote is believed.
    pub fn check(&mut self) -> Result<()> {
        self.note_ended();
        self.failure.clone().map_or(Ok(()), |failure| Err(Error::Driver(failure)))
    }

    fn note_ended(&mut self) {
        self.unchecked.retain(|command| match command.has_ended() {
            Ok(has_ended) => !has_ended,
            Err(error) => {
                self.failure.get_or_insert(match error {
                    Error::Driver(message) => message,
                    other => other.to_string(),
                });
                false
            }
        });
    }

    pub fn time_commands(&mut self) {
        for (pipeline, command) in self.untimed.drain(..) {
            // A command that failed has no time; `check` gives its error.
            let time = command.duration().unwrap_or_default();
            self.report.kernel_time += time;
            if let Some(pipeline) = pipeline {
                *self
                    .report
                    .pipelines
                    .entry(pipeline)
                    .or_default()
                    .kernel_time
                    .get_or_insert_default() += time;
            }
        }
    }
}
