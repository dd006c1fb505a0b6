//! Measures the rates, by timing a few queries on each side.
//!
//! The CPU's run on one thread, so that measuring them in the background holds up nobody. The
//! device's are those of the interpreter, which is what a new query meets.

use std::sync::Arc;
use std::time::Instant;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_plan::collect;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::prelude::{SessionConfig, SessionContext};
use object_store::ObjectStoreExt;
use object_store::memory::InMemory;

use super::WithGpu;
use crate::error::into_datafusion;
use crate::route::decoding_threads;
use crate::runtime::{Calibration, Operators, Rates, TaskGroup};
use crate::{GpuOptions, Kernels, Mode, ParquetDecoding};

/// Enough to outgrow the processor's caches and to fill a GPU.
const ROWS: usize = 1 << 21;

/// The device reads the Parquet file this many times over, since one has too few pages to fill it.
const FILE_COPIES: usize = 8;

/// Each query is run this many times, and its fastest run counts.
const RUNS: usize = 3;

/// Each with the units of work that it does for a row, as [`Work`](crate::pipelines::Work) counts them.
const SCAN: (&str, f64) = ("SELECT sum(a + c) FROM t WHERE b > 100", 4.0);
const HASH: (&str, f64) = (
    "SELECT max(n) FROM (SELECT x.b, count(*) AS n FROM t x JOIN t y ON x.a = y.b GROUP BY 1)",
    3.0,
);
const SORT: (&str, f64) = ("SELECT a FROM t ORDER BY b OFFSET 2000000", 1.0);

impl Calibration {
    /// [Prepares](GpuOptions::prepare_device) and measures the device that `options` select, which takes
    /// a few seconds, and keeps the result.
    pub async fn measure(options: &GpuOptions) -> Result<Self> {
        let (tasks, options) = (options.runtime().task_group(), options.clone());
        tasks.run(move |tasks| Self::measure_here(&options, tasks)).await.map_err(into_datafusion)
    }

    /// As [`measure`](Self::measure), on this task.
    pub(super) fn measure_here(
        options: &GpuOptions,
        tasks: &TaskGroup,
    ) -> lanesql_gpu_ops::Result<Self> {
        options.prepare_here(tasks)?;
        let device = options.select_device()?.device;
        let earlier = options.rates();
        let known = Rates { startup: device.start()?.as_secs_f64(), ..earlier };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .build()
            .map_err(crate::error::external)?;
        let rates = runtime
            .block_on(tasks.or(measure_rates(options, known)))?
            .map_err(crate::error::external)?;
        let calibration = Self { device: device.info().name.clone(), rates };
        options.runtime().calibrations().insert(options.device_setting(), calibration.clone());
        Ok(calibration)
    }
}

/// `known` has the start-up time, and the compile time in case every kernel is cached.
async fn measure_rates(options: &GpuOptions, known: Rates) -> Result<Rates> {
    let column = |value: fn(i64) -> i64| {
        Arc::new(Int64Array::from_iter_values((0..ROWS as i64).map(value))) as ArrayRef
    };
    let rows = RecordBatch::try_from_iter([
        ("a", column(|row| row)),
        ("b", column(|row| row * 2_654_435_761 % 4_294_967_291 % ROWS as i64)),
        ("c", column(|row| row % 100)),
    ])?;
    let on_device = options.clone().with_mode(Mode::Require).with_profile(true);
    let mut compiled = Bench::new(on_device.clone().with_kernels(Kernels::Compiled), &rows)?;
    let on_device = on_device.with_kernels(Kernels::Interpreted);
    let mut cpu = Bench::new(options.clone().with_mode(Mode::Off), &rows)?;
    let mut cached = Bench::new(on_device.clone().with_cache(true), &rows)?;
    let uncached = on_device.clone().with_cache(false);
    let mut streamed = Bench::new(uncached.clone(), &rows)?;
    let mut decoded = Bench::new(uncached.with_parquet(ParquetDecoding::Device), &rows)?;
    let mut tiny =
        Bench::new(on_device.with_cache(true).with_profile(false), &rows.slice(0, 1000))?;

    let count = ROWS as f64;
    let (mut on_cpu, mut kernels) = (Vec::new(), Vec::new());
    for (sql, units) in [SCAN, HASH, SORT] {
        on_cpu.push(cpu.fastest(sql).await?.0 / (units * count));
        kernels.push(seconds(&cached.fastest(sql).await?.1, "kernel_time") / (units * count));
    }
    let (parquet, device_parquet) = parquet_rates(&mut cpu, &mut decoded).await?;
    let (_, upload) = streamed.fastest(SCAN.0).await?;
    compiled.fastest(SCAN.0).await?;
    let (programs, compiling) = compiled.compiled;
    let (download, _) = cached.fastest("SELECT a + 1, b + 1 FROM t").await?;
    let threads = rayon::current_num_threads();
    let operators = |rates: &[f64]| Operators { value: rates[0], hash: rates[1], sort: rates[2] };
    Ok(Rates {
        startup: known.startup,
        compile: if programs > 0.0 { compiling / programs } else { known.compile },
        // The query has four pipelines.
        pipeline: tiny.fastest(HASH.0).await?.0 / 4.0,
        encode: seconds(&upload, "encode_time") / (3.0 * 8.0 * count),
        link: seconds(&upload, "upload_time") / total(&upload, "uploaded_bytes"),
        download: download * decoding_threads(threads, 2.0 * count) / (2.0 * count),
        parquet,
        device_parquet,
        device: operators(&kernels),
        cpu: operators(&on_cpu),
    })
}

/// The seconds for a value of `t` as a Parquet file: on the CPU, and on the device.
async fn parquet_rates(cpu: &mut Bench, device: &mut Bench) -> Result<(f64, f64)> {
    let (store, url) = (Arc::new(InMemory::new()), ObjectStoreUrl::parse("memory://")?);
    cpu.context.register_object_store(url.as_ref(), store.clone());
    device.context.register_object_store(url.as_ref(), store.clone());
    let write = cpu.context.sql("COPY t TO 'memory:///t.parquet' OPTIONS (compression snappy)");
    write.await?.collect().await?;
    for copy in 0..FILE_COPIES {
        store.copy(&"t.parquet".into(), &format!("copies/{copy}.parquet").into()).await?;
    }
    cpu.context.register_parquet("file", "memory:///t.parquet", Default::default()).await?;
    device.context.register_parquet("files", "memory:///copies/", Default::default()).await?;
    let values = 3.0 * ROWS as f64;
    let on_cpu = cpu.fastest("SELECT * FROM file").await?.0;
    let on_device = device.fastest("SELECT sum(a + b + c) FROM files").await?.0;
    Ok((on_cpu / values, on_device / (values * FILE_COPIES as f64)))
}

/// A session with the table `t`.
struct Bench {
    context: SessionContext,
    /// The programs compiled so far, and the seconds that they took.
    compiled: (f64, f64),
}

impl Bench {
    fn new(options: GpuOptions, rows: &RecordBatch) -> Result<Self> {
        let state =
            SessionStateBuilder::new().with_config(SessionConfig::new().with_target_partitions(1));
        let context =
            SessionContext::new_with_state(state.with_default_features().with_gpu(options).build());
        context.register_batch("t", rows.clone())?;
        Ok(Self { context, compiled: (0.0, 0.0) })
    }

    /// The seconds of the query's fastest execution, and that one's metrics.
    async fn fastest(&mut self, sql: &str) -> Result<(f64, MetricsSet)> {
        let mut best = (f64::MAX, MetricsSet::new());
        for _ in 0..RUNS {
            let plan = self.context.sql(sql).await?.create_physical_plan().await?;
            let start = Instant::now();
            collect(plan.clone(), self.context.task_ctx()).await?;
            let (time, metrics) =
                (start.elapsed().as_secs_f64(), plan.metrics().unwrap_or_default());
            self.compiled.0 += total(&metrics, "programs_compiled");
            self.compiled.1 += seconds(&metrics, "compile_time");
            if time < best.0 {
                best = (time, metrics);
            }
        }
        Ok(best)
    }
}

fn total(metrics: &MetricsSet, name: &str) -> f64 {
    metrics.sum_by_name(name).map_or(0, |value| value.as_usize()) as f64
}

/// Never zero, even from a driver that does not time its commands.
fn seconds(metrics: &MetricsSet, name: &str) -> f64 {
    total(metrics, name).max(1.0) * 1e-9
}
