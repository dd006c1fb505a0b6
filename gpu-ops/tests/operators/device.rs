//! Getting batches to the device and back.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use lanesql_gpu_ops::{Chunk, Device, Encoder, Expr, Job, Pipeline, Table};

fn device() -> Device {
    Device::best().expect("the tests need an OpenCL device")
}

pub fn job() -> Job {
    #[cfg(feature = "fault-injection")]
    if is_simulated() {
        device().faults().shrink_staging(1 << 18);
    }
    job_on(&device())
}

pub fn job_on(device: &Device) -> Job {
    Job::new(device).with_backend(crate::BACKEND)
}

/// Oclgrind interprets kernels, thousands of times slower than a device runs them.
pub fn is_simulated() -> bool {
    device().info().platform == "Oclgrind"
}

/// How a batch lies on the device.
#[derive(Debug, Clone, Copy)]
pub struct Storage {
    pub chunks: usize,
    pub dictionaries: bool,
}

impl Storage {
    pub const CODED: Self = Self { chunks: 1, dictionaries: true };
    pub const TEXT: Self = Self { chunks: 1, dictionaries: false };

    pub fn in_chunks(self, chunks: usize) -> Self {
        Self { chunks, ..self }
    }

    pub fn scan(self, job: &Job, batch: &RecordBatch) -> Pipeline {
        let encoder = |array: &ArrayRef| match Encoder::new(array.data_type()).unwrap() {
            encoder if self.dictionaries => encoder,
            encoder => encoder.without_dictionary(),
        };
        let mut encoders: Vec<_> = batch.columns().iter().map(encoder).enumerate().collect();
        let start = |chunk: usize| chunk * batch.num_rows() / self.chunks;
        let chunks = (0..self.chunks).map(|chunk| {
            let rows = batch.slice(start(chunk), start(chunk + 1) - start(chunk));
            Chunk::encode(job, &mut encoders, &[rows]).unwrap()
        });
        Pipeline::scan(Table::new(batch.schema(), chunks.collect()).unwrap()).unwrap()
    }
}

pub fn scan(job: &Job, batch: &RecordBatch) -> Pipeline {
    Pipeline::scan(Table::upload(job, batch).unwrap()).unwrap()
}

pub fn columns<const N: usize>(rows: &Pipeline, names: [&str; N]) -> [Expr; N] {
    names.map(|name| rows.column(name).unwrap())
}

pub fn collect(job: &Job, rows: &Pipeline) -> RecordBatch {
    rows.collect(job, rows.columns()).unwrap()
}

/// Checks that some pipeline of `rows`, which `job` has run, took this strategy.
#[track_caller]
pub fn assert_strategy(job: &Job, rows: &Pipeline, strategy: &str) {
    let explained = rows.explain(&[], Some(&job.report())).join("\n");
    assert!(explained.contains(&format!("strategy={strategy},")), "no {strategy} in {explained}");
}

/// Each row as text, in order of that text: for results that come in no particular order.
pub fn sorted_lines(arrays: &[ArrayRef]) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let formatters: Vec<_> =
        arrays.iter().map(|array| ArrayFormatter::try_new(array, &options).unwrap()).collect();
    let line = |row| Vec::from_iter(formatters.iter().map(|own| own.value(row).to_string()));
    let mut lines: Vec<_> = (0..arrays[0].len()).map(|row| line(row).join("|")).collect();
    lines.sort();
    lines
}
