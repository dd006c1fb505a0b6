//! Divides a table among tasks.
//!
//! Its files are laid end to end in the order of their paths, and each task takes one run of their
//! bytes. So a task's share depends on the files and the number of tasks, and on nothing about the query.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use datafusion::common::stats::Precision;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileGroup, FileGroupPartitioner, FileScanConfig, FileScanConfigBuilder,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion_distributed::DistributedLeafExec;
use itertools::Itertools;
use lanesql_engine::plans::source_rows;
use lanesql_engine::shipping::{DatasetScan, dataset_part};
use object_store::path::Path as Key;

use crate::{Plan, Result};

/// What a row of a range or of text is taken to weigh.
const DATASET_ROW_BYTES: usize = 32;

fn divisible_files(leaf: &Plan) -> Option<&FileScanConfig> {
    let files = leaf.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref();
    files.filter(|files: &&FileScanConfig| files.output_partitioning.is_none())
}

/// The size of a scan, if several tasks can share it.
pub fn divisible_bytes(leaf: &Plan) -> Option<usize> {
    match divisible_files(leaf) {
        Some(files) => Some(Layout::of(files).bytes as usize),
        None if DatasetScan::of(leaf).is_some() => {
            Some(source_rows(leaf)?.saturating_mul(DATASET_ROW_BYTES))
        }
        None => None,
    }
}

/// A leaf that is another scan in each of `tasks` tasks.
pub fn divided(leaf: &Plan, tasks: usize) -> Result<Plan> {
    if tasks == 1 {
        return Ok(leaf.clone());
    }
    let share = |task| match divisible_files(leaf) {
        Some(files) => Ok(share_of_files(files, task, tasks)),
        None => dataset_part(leaf, task, tasks),
    };
    let shares: Vec<_> = (0..tasks).map(share).try_collect()?;
    Ok(Arc::new(DistributedLeafExec::try_new(leaf.clone(), shares)?))
}

/// Where each file starts, and where the last one ends.
struct Layout<'a> {
    starts: BTreeMap<&'a Key, u64>,
    bytes: u64,
}

impl<'a> Layout<'a> {
    fn of(files: &'a FileScanConfig) -> Self {
        let parts = files.file_groups.iter().flat_map(FileGroup::iter);
        let sizes = parts.map(|part| (&part.object_meta.location, part.object_meta.size));
        let (mut starts, mut bytes) = (BTreeMap::from_iter(sizes), 0);
        for place in starts.values_mut() {
            bytes += std::mem::replace(place, bytes);
        }
        Self { starts, bytes }
    }

    /// What `run` has of `part`. A file that cannot be cut belongs to the run that has its middle.
    fn within(
        &self,
        run: &Range<u64>,
        part: &PartitionedFile,
        cuts: bool,
    ) -> Option<PartitionedFile> {
        let (file, (start, end)) = (self.starts[&part.object_meta.location], part.range());
        if !cuts {
            return run.contains(&(file + start.midpoint(end))).then(|| part.clone());
        }
        let (start, end) =
            (start.max(run.start.saturating_sub(file)), end.min(run.end.saturating_sub(file)));
        (start < end).then(|| part.clone().with_range(start as i64, end as i64))
    }
}

fn share_of_files(files: &FileScanConfig, task: usize, tasks: usize) -> Plan {
    let (layout, cuts) = (Layout::of(files), files.file_source().supports_repartitioning());
    let edge = |task: usize| (u128::from(layout.bytes) * task as u128 / tasks as u128) as u64;
    let run = edge(task)..edge(task + 1);
    let within = |group: &FileGroup| {
        FileGroup::from_iter(group.iter().filter_map(|part| layout.within(&run, part, cuts)))
    };
    let (mut groups, partitions) =
        (files.file_groups.iter().map(within).collect_vec(), files.file_groups.len());
    // Unless each partition has an order to keep, the share is spread over all of them again.
    if files.output_ordering.is_empty() {
        let spread = FileGroupPartitioner::new()
            .with_target_partitions(partitions)
            .with_repartition_file_min_size(0);
        let all = FileGroup::from_iter(groups.into_iter().flat_map(FileGroup::into_inner));
        let even = cuts.then(|| spread.repartition_file_groups(std::slice::from_ref(&all)));
        groups = even.flatten().unwrap_or_else(|| all.split_files(partitions));
        groups.resize_with(partitions.max(groups.len()), FileGroup::default);
    }
    let mut statistics = files.statistics().to_inexact();
    for total in [&mut statistics.num_rows, &mut statistics.total_byte_size] {
        *total = Precision::map(*total, |total| total / tasks);
    }
    let share = FileScanConfigBuilder::from(files.clone()).with_file_groups(groups);
    DataSourceExec::from_data_source(share.with_statistics(statistics).build())
}
