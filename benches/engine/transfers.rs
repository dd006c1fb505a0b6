//! How close streaming comes to the machine's limits, over TPC-H's largest table in memory.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::RecordBatch;
use datafusion::datasource::MemTable;
use datafusion::physical_plan::collect;
use datafusion::prelude::SessionConfig;
use lanesql::{Device, Mode, Session};
use lanesql_gpu_ops::{Chunk, Encoder, Job};
use rayon::prelude::*;

use crate::workload::{register_tpch, tpch_query};
use crate::{Result, compiling, median};

const RUNS: usize = 7;
const BATCH_ROWS: usize = 1 << 18;

/// As the engine gathers them.
const ROWS_PER_CHUNK: usize = 1 << 24;

/// A query, and the columns that it reads.
const QUERIES: [(usize, &[&str]); 2] = [
    (
        1,
        &[
            "l_quantity",
            "l_extendedprice",
            "l_discount",
            "l_tax",
            "l_returnflag",
            "l_linestatus",
            "l_shipdate",
        ],
    ),
    (6, &["l_quantity", "l_extendedprice", "l_discount", "l_shipdate"]),
];

pub async fn run(root: &Path, scale: f64) -> Result<()> {
    let files = Session::builder()
        .with_mode(Mode::Off)
        .with_config(SessionConfig::new().with_batch_size(BATCH_ROWS))
        .build();
    register_tpch(&files, root, scale).await?;
    let load = async |columns: &[&str]| {
        files
            .context()
            .table("lineitem")
            .await?
            .select_columns(columns)?
            .collect_partitioned()
            .await
    };
    let (device, memcpy) = (Device::best()?, memcpy_rate()?);
    println!(
        "{}; memcpy on {} threads: {memcpy:.1} GB/s",
        device.info().name,
        rayon::current_num_threads()
    );

    println!("\n| Column | Type | Encoded and uploaded, GB/s | Of memcpy |\n|---|---|--:|--:|");
    for column in
        ["l_extendedprice", "l_orderkey", "l_shipdate", "l_shipmode", "l_shipinstruct", "l_comment"]
    {
        let batches = load(&[column]).await?.concat();
        let rate = bytes_of(&batches) / encode_time(&device, &batches)? / 1e6;
        println!(
            "| {column} | {} | {rate:.1} | {:.0}% |",
            batches[0].column(0).data_type(),
            100.0 * rate / memcpy
        );
    }

    println!(
        "\n| Query | Encoder, GB/s | Of memcpy | Encoder alone, ms | Link, ms | Kernels, ms | Streamed, ms | Over the slowest |\n|---|--:|--:|--:|--:|--:|--:|--:|"
    );
    for (number, columns) in QUERIES {
        let partitions = load(columns).await?;
        let batches = partitions.concat();
        let session = compiling().with_cache(false).build();
        session.context().register_table(
            "lineitem",
            Arc::new(MemTable::try_new(batches[0].schema(), partitions)?),
        )?;
        session.sql("SET gpu.profile = true").await?;
        let (mut streamed, mut link, mut kernels) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..RUNS {
            let start = Instant::now();
            let plan =
                session.sql(&tpch_query(number, scale)?).await?.create_physical_plan().await?;
            collect(plan.clone(), session.context().task_ctx()).await?;
            streamed.push(start.elapsed().as_secs_f64() * 1e3);
            let metric = |name| {
                plan.metrics()
                    .and_then(|metrics| metrics.sum_by_name(name))
                    .ok_or("the query did not run on the device")
            };
            link.push(metric("upload_time")?.as_usize() as f64 / 1e6);
            kernels.push(metric("kernel_time")?.as_usize() as f64 / 1e6);
        }
        let [streamed, link, kernels] = [streamed, link, kernels].map(median);
        let encoder = encode_time(&device, &batches)?;
        let (rate, slowest) = (bytes_of(&batches) / encoder / 1e6, encoder.max(link).max(kernels));
        println!(
            "| Q{number} | {rate:.1} | {:.0}% | {encoder:.1} | {link:.1} | {kernels:.1} | {streamed:.1} | {:.2} |",
            100.0 * rate / memcpy,
            streamed / slowest
        );
    }
    Ok(())
}

/// The bytes of Arrow's values and views, and of the strings that the views point at.
fn bytes_of(batches: &[RecordBatch]) -> f64 {
    let bytes = batches.iter().flat_map(RecordBatch::columns).map(|array| {
        let strings = arrow::array::AsArray::as_string_view_opt(array)
            .map_or(0, |views| views.total_buffer_bytes_used());
        array.len() * array.data_type().primitive_width().unwrap_or(16) + strings
    });
    bytes.sum::<usize>() as f64
}

/// In GB/s, from one gigabyte of the heap to another.
fn memcpy_rate() -> Result<f64> {
    let (from, mut to) = (vec![1_u8; 1 << 30], vec![2_u8; 1 << 30]);
    let time = median_time(|| {
        to.par_chunks_mut(4 << 20)
            .zip(from.par_chunks(4 << 20))
            .for_each(|(to, from)| to.copy_from_slice(from));
        std::hint::black_box(&to);
        Ok(())
    })?;
    Ok(from.len() as f64 / time / 1e6)
}

/// Milliseconds to encode the batches into pinned memory and upload them, with no query running.
fn encode_time(device: &Device, batches: &[RecordBatch]) -> Result<f64> {
    median_time(|| {
        let (job, schema) = (Job::new(device), batches[0].schema());
        let encoders = schema
            .fields()
            .iter()
            .enumerate()
            .map(|(position, field)| Ok((position, Encoder::new(field.data_type())?)));
        let mut encoders: Vec<_> = encoders.collect::<Result<_>>()?;
        for chunk in batches.chunks(ROWS_PER_CHUNK / batches[0].num_rows()) {
            Chunk::encode(&job, &mut encoders, chunk)?;
        }
        Ok(())
    })
}

fn median_time(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let run = |_| {
        let start = Instant::now();
        work().map(|()| start.elapsed().as_secs_f64() * 1e3)
    };
    Ok(median((0..RUNS).map(run).collect::<Result<_>>()?))
}
