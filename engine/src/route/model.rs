//! Estimates of a fragment's times, from the work in it and the machine's rates.

use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::physical_plan::FileSource;
use datafusion::physical_expr::split_conjunction;
use datafusion::physical_plan::expressions::{Column, DynamicFilterPhysicalExpr};

use super::{Decoding, Facts};
use crate::fragment::Scan;
use crate::plans::Plan;
use crate::plans::scans::{file_bytes, parquet_source, table_source};
use crate::runtime::Operators;

/// The share of their single-thread rate that DataFusion's operators keep with all threads busy.
const PARALLEL_EFFICIENCY: f64 = 0.7;

/// A CPU thread takes at least about this many rows.
const ROWS_PER_THREAD: f64 = 32_768.0;

/// Parsing so many bytes of CSV or JSON takes about as long as decoding one value of Parquet.
const TEXT_BYTES_PER_VALUE: f64 = 4.0;

/// Where an input's rows are, as far as the device is concerned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Residence {
    /// They are there, or it makes them itself.
    OnDevice,
    /// The first run there leaves them in the cache.
    Cacheable,
    /// Every run uploads them.
    Streamed,
}

pub struct InputFacts<'a> {
    pub scan: &'a Scan,
    pub residence: Residence,
    /// How many of its columns the device would decode from Parquet.
    pub decoded_columns: usize,
}

/// What a fragment's inputs cost to get to the device.
#[derive(Debug, Clone, Copy, Default)]
struct Uploads {
    /// The values that the CPU decodes from Parquet, or as much work on other files.
    parquet_values: f64,
    arrow_bytes: f64,
    encoded_bytes: f64,
    /// The seconds for which the device decodes Parquet.
    decoding: f64,
}

impl Uploads {
    /// The device decodes `decoded` of the scan's columns, and the others go through Arrow.
    fn add(&mut self, scan: &Scan, decoded: usize, decoding: Decoding) {
        let others = scan.columns.len().saturating_sub(decoded) as f64;
        self.parquet_values += match parquet_source(&scan.plan) {
            Some(_) => scan.rows * others,
            None => file_bytes(&scan.plan) as f64 / TEXT_BYTES_PER_VALUE,
        };
        self.arrow_bytes += scan.arrow_bytes() * others / scan.columns.len().max(1) as f64;
        self.encoded_bytes += scan.encoded_bytes();
        self.decoding += decoded as f64 * decoding.time(scan.rows);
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
    pub cpu_may_skip: bool,
}

impl Model {
    pub fn new(facts: &Facts) -> Self {
        let Facts { ref inputs, work, rates, decoding, .. } = *facts;
        let [mut all, mut now, mut later] = [Uploads::default(); 3];
        let (mut uploaded, mut uncacheable, mut cpu_may_skip) = (0, 0, false);
        let mut downloaded = 0.0;
        for &InputFacts { scan, residence, decoded_columns } in inputs {
            all.add(scan, 0, decoding);
            if table_source(&scan.plan).is_some_and(|source| source.rows.resident_bytes().is_some())
            {
                downloaded += scan.rows * scan.columns.len() as f64;
            }
            if residence != Residence::OnDevice {
                now.add(scan, decoded_columns, decoding);
                uploaded += 1;
                cpu_may_skip |= is_pruned(&scan.plan);
            }
            if residence == Residence::Streamed {
                later.add(scan, decoded_columns, decoding);
                uncacheable += 1;
            }
        }

        let largest = inputs.iter().map(|input| input.scan.rows).fold(0.0, f64::max);
        let threads = busy_threads(facts.threads, largest);
        let operators = |rates: Operators| {
            work.values * rates.value + work.hashed * rates.hash + work.sorted * rates.sort
        };
        // Each upload starts a pipeline of its own, and then the stages overlap.
        let on_device = |uploads: Uploads, count: usize| {
            let host = uploads.parquet_values * rates.parquet / threads
                + uploads.arrow_bytes * rates.encode;
            let kernels = uploads.decoding + operators(rates.device);
            let overlapped = host.max(uploads.encoded_bytes * rates.link).max(kernels);
            (work.pipelines + count) as f64 * rates.pipeline
                + overlapped
                + work.results * rates.download
        };
        Self {
            // DataFusion merges sorted runs on one thread, which takes about half of the time.
            cpu: (all.parquet_values * rates.parquet + operators(rates.cpu)) / threads
                + work.sorted * rates.cpu.sort / 2.0
                + downloaded * rates.download,
            device: on_device(now, uploaded),
            hot: on_device(later, uncacheable),
            is_resident: uploaded == 0,
            can_be_resident: uncacheable == 0,
            loads: uploaded > uncacheable,
            cpu_may_skip,
        }
    }
}

/// How many times faster than one thread DataFusion is on so many rows.
pub fn busy_threads(threads: usize, rows: f64) -> f64 {
    (threads as f64 * PARALLEL_EFFICIENCY).min(rows / ROWS_PER_THREAD).max(1.0)
}

/// Whether the query has given a Parquet scan a condition to skip row groups by.
fn is_pruned(plan: &Plan) -> bool {
    parquet_source(plan).and_then(|(_, source)| source.filter()).is_some_and(|predicate| {
        let mut conditions = split_conjunction(&predicate)
            .into_iter()
            .filter(|part| !part.is::<DynamicFilterPhysicalExpr>());
        conditions.any(|condition| condition.exists(|part| Ok(part.is::<Column>())).unwrap_or(true))
    })
}
