//! Writes a timeline in the Chrome trace format, which Perfetto opens too.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use lanesql::Timeline;
use serde_json::json;

use crate::Result;

/// From top to bottom, in the order that data takes.
const LANES: [&str; 7] =
    ["statement", "compile", "encode", "upload", "kernels", "download", "decode"];

pub struct Trace {
    path: PathBuf,
    file: File,
    start: Instant,
    timeline: Timeline,
    events: Vec<serde_json::Value>,
}

impl Trace {
    /// The file is made now, so that a bad path is found before any work is done.
    pub fn start(path: &Path) -> Result<Self> {
        let file = File::create(path)
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        let name = |(number, lane)| json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": number, "args": {"name": lane}});
        let events = LANES.into_iter().enumerate().map(name).collect();
        Ok(Self {
            path: path.to_owned(),
            file,
            start: Instant::now(),
            timeline: Timeline::record(),
            events,
        })
    }

    /// Adds a statement that has just ended.
    pub fn add_statement(&mut self, sql: &str, start: Instant) {
        self.events.push(event("statement", sql.trim(), start - self.start, start.elapsed()));
    }

    pub fn finish(mut self) -> Result<()> {
        let spans = self.timeline.finish().into_iter();
        self.events.extend(
            spans.map(|span| event(span.lane, span.name, span.start - self.start, span.duration)),
        );
        let mut file = BufWriter::new(self.file);
        let written =
            writeln!(file, "{}", json!({"traceEvents": self.events})).and_then(|()| file.flush());
        Ok(written.map_err(|error| format!("cannot write {}: {error}", self.path.display()))?)
    }
}

fn event(
    lane: &str,
    name: &str,
    start: std::time::Duration,
    duration: std::time::Duration,
) -> serde_json::Value {
    let [start, duration] = [start, duration].map(|time| time.as_nanos() as f64 / 1e3);
    let number = LANES.iter().position(|&known| known == lane).unwrap_or(LANES.len());
    json!({"ph": "X", "cat": lane, "name": name, "pid": 1, "tid": number, "ts": start, "dur": duration})
}
