//! Estimates of a fragment's times, from the work in it and the machine's rates.

use super::{Decoding, Facts};
use crate::fragment::Scan;
use crate::plans::scans::{file_bytes, file_source, parquet_source, table_source};
use crate::runtime::Operators;

/// The share of their single-thread rate that DataFusion's operators keep with all threads busy.
const PARALLEL_EFFICIENCY: f64 = 0.7;

/// A CPU thread takes at least about this many rows.
const ROWS_PER_THREAD: f64 = 32_768.0;

/// A thread decodes one column of one batch of a result at a time.
const VALUES_PER_DECODER: f64 = 524_288.0;

/// Parsing so many bytes of CSV or JSON takes about as long as decoding one value of Parquet.
const TEXT_BYTES_PER_VALUE: f64 = 4.0;

/// Opening files and dealing out their rows, however few, in seconds. Found from TPC-H at scale factor 0.01.
const FILE_SCAN: f64 = 1e-3;

/// Where an input's rows are, as far as the device is concerned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Residence {
    /// They are there, or it makes them itself.
    OnDevice,
    /// The first run there leaves them in the cache, which lacks so many of the columns.
    Cacheable { missing: usize },
    /// Every run uploads them.
    Streamed,
}

/// What kind of table a scan reads.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Storage {
    Parquet,
    /// Files of so many bytes that only the CPU can decode.
    Text(f64),
    /// Arrow arrays, or a plan that makes them.
    Memory,
    /// A dataset that the CPU would have to download.
    Device,
}

#[derive(Debug, Clone, Copy)]
pub struct InputFacts {
    pub storage: Storage,
    pub rows: f64,
    /// Whether that rests on nothing but the first of them.
    pub is_guess: bool,
    pub columns: usize,
    pub arrow_bytes: f64,
    pub encoded_bytes: f64,
    pub residence: Residence,
    /// How many of its columns the device would decode from Parquet.
    pub decoded_columns: usize,
    /// The share of its rows that the statistics of its files do not rule out.
    pub unskipped: f64,
}

impl InputFacts {
    /// Those of a scan that is read whole, and decoded by the CPU.
    pub fn new(scan: &Scan, residence: Residence) -> Self {
        let plan = &scan.plan;
        let storage = if parquet_source(plan).is_some() {
            Storage::Parquet
        } else if file_source(plan).is_some() {
            Storage::Text(file_bytes(plan) as f64)
        } else if table_source(plan).is_some_and(|source| source.rows.resident_bytes().is_some()) {
            Storage::Device
        } else {
            Storage::Memory
        };
        Self {
            storage,
            rows: scan.rows,
            is_guess: scan.is_guess,
            columns: scan.columns.len(),
            arrow_bytes: scan.arrow_bytes(),
            encoded_bytes: scan.encoded_bytes(),
            residence,
            decoded_columns: 0,
            unskipped: 1.0,
        }
    }

    fn is_files(&self) -> bool {
        matches!(self.storage, Storage::Parquet | Storage::Text(_))
    }

    /// The values that the CPU decodes from Parquet for so many `columns`, or as much work on other files.
    fn parquet_values(&self, columns: f64) -> f64 {
        match self.storage {
            Storage::Parquet => self.rows * columns,
            Storage::Text(bytes) => bytes / TEXT_BYTES_PER_VALUE,
            Storage::Memory | Storage::Device => 0.0,
        }
    }
}

/// What a fragment's inputs cost to get to the device.
#[derive(Debug, Clone, Copy, Default)]
struct Uploads {
    count: usize,
    parquet_values: f64,
    arrow_bytes: f64,
    encoded_bytes: f64,
    /// The seconds for which the device decodes Parquet.
    decoding: f64,
}

impl Uploads {
    /// Adds these shares of the input's `columns` and `rows`.
    fn add(&mut self, input: &InputFacts, columns: f64, rows: f64, decoding: Decoding) {
        let through_arrow = input.columns.saturating_sub(input.decoded_columns) as f64 * columns;
        self.count += 1;
        self.parquet_values += input.parquet_values(through_arrow) * rows;
        self.arrow_bytes += input.arrow_bytes * through_arrow / input.columns.max(1) as f64 * rows;
        self.encoded_bytes += input.encoded_bytes * columns * rows;
        self.decoding += input.decoded_columns as f64 * columns * decoding.time(input.rows * rows);
    }
}

/// In seconds.
#[derive(Debug, Clone, Copy)]
pub struct Model {
    pub cpu: f64,
    /// With the inputs where they are.
    pub device: f64,
    /// With all in the cache that can be, and whether that is all of them.
    pub hot: f64,
    pub is_resident: bool,
    pub can_be_resident: bool,
    /// Whether any input is waiting to be cached.
    pub loads: bool,
    /// Whether most of its rows come from files.
    pub reads_files: bool,
}

impl Model {
    pub fn new(facts: &Facts) -> Self {
        let Facts { ref inputs, work, rates, decoding, .. } = *facts;
        let [mut now, mut later] = [Uploads::default(); 2];
        for input in inputs {
            match input.residence {
                Residence::OnDevice => {}
                // The cache takes whole columns, where a stream skips row groups as the CPU does.
                Residence::Cacheable { missing } => {
                    now.add(input, missing as f64 / input.columns.max(1) as f64, 1.0, decoding);
                }
                Residence::Streamed => {
                    now.add(input, 1.0, input.unskipped, decoding);
                    later.add(input, 1.0, input.unskipped, decoding);
                }
            }
        }

        let sum = |of: fn(&InputFacts) -> f64| inputs.iter().map(of).sum::<f64>();
        let largest = inputs.iter().map(|input| input.rows).fold(0.0, f64::max);
        let threads = busy_threads(facts.threads, largest);
        let operators = |rates: Operators| {
            work.values * rates.value + work.hashed * rates.hash + work.sorted * rates.sort
        };
        // Each upload starts a pipeline of its own, and then the stages overlap.
        let on_device = |uploads: Uploads| {
            let host = uploads.parquet_values * rates.parquet / threads
                + uploads.arrow_bytes * rates.encode;
            let kernels = uploads.decoding + operators(rates.device);
            let overlapped = host.max(uploads.encoded_bytes * rates.link).max(kernels);
            (work.pipelines + uploads.count) as f64 * rates.pipeline
                + overlapped
                + work.results * rates.download / decoding_threads(facts.threads, work.results)
        };

        let rows = sum(|input| input.rows);
        let skipped = sum(|input| input.rows * (1.0 - input.unskipped)) / rows.max(1.0);
        let decoded = sum(|input| input.parquet_values(input.columns as f64) * input.unskipped);
        let downloaded = sum(|input| match input.storage {
            Storage::Device => input.rows * input.columns as f64,
            _ => 0.0,
        });
        // DataFusion merges sorted runs on one thread, which takes about half of the time.
        let computing = operators(rates.cpu) / threads + work.sorted * rates.cpu.sort / 2.0;
        let files = || inputs.iter().filter(|input| input.is_files());
        Self {
            cpu: files().count() as f64 * FILE_SCAN
                + decoded * rates.parquet / threads
                + computing * (1.0 - skipped)
                + downloaded * rates.download,
            device: on_device(now),
            hot: on_device(later),
            is_resident: now.count == 0,
            can_be_resident: later.count == 0,
            loads: now.count > later.count,
            reads_files: files().map(|input| input.rows).sum::<f64>() > rows / 2.0,
        }
    }
}

/// How many times faster than one thread DataFusion is on so many rows.
pub fn busy_threads(threads: usize, rows: f64) -> f64 {
    (threads as f64 * PARALLEL_EFFICIENCY).min(rows / ROWS_PER_THREAD).max(1.0)
}

/// How many times faster than one thread the download of so many values is.
pub fn decoding_threads(threads: usize, values: f64) -> f64 {
    (threads as f64 * PARALLEL_EFFICIENCY).min(values / VALUES_PER_DECODER).max(1.0)
}
