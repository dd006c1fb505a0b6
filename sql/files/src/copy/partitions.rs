//! Divides rows by the values of their keys, each of which names a folder.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::compute::{CastOptions, cast_with_options, interleave_record_batch};
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::row::{RowConverter, SortField};
use futures::StreamExt;
use itertools::Itertools;

use crate::threads::blocking_items;
use crate::{Batches, Result, hive};

/// The rows of a partition that are copied together at a time.
const BATCH_ROWS: usize = 1 << 16;

pub struct Partition {
    pub folder: PathBuf,
    batches: Arc<[RecordBatch]>,
    /// Each row's batch, and its position in that.
    rows: Vec<(usize, usize)>,
}

impl Partition {
    /// Its rows, in the order that they came in.
    pub fn into_batches(self) -> Batches {
        let Self { batches, rows, .. } = self;
        let starts = (0..rows.len()).step_by(BATCH_ROWS);
        let gather = move |start: usize| {
            // Arrow's work grows with the batches that it is given, so it gets just those in use.
            let (mut used, mut picks) = (Vec::new(), Vec::new());
            for run in rows[start..rows.len().min(start + BATCH_ROWS)].chunk_by(|a, b| a.0 == b.0) {
                picks.extend(run.iter().map(|(_, row)| (used.len(), *row)));
                used.push(&batches[run[0].0]);
            }
            Ok(interleave_record_batch(&used, &picks)?)
        };
        blocking_items(starts.map(gather)).boxed()
    }
}

/// `keys` are the positions and names of columns. There is at least one batch.
pub fn partitions(batches: Vec<RecordBatch>, keys: &[(usize, String)]) -> Result<Vec<Partition>> {
    let (batches, mut partitions) = (Arc::<[_]>::from(batches), Vec::<Partition>::new());
    let fields =
        keys.iter().map(|(key, _)| SortField::new(batches[0].column(*key).data_type().clone()));
    let (converter, mut positions) =
        (RowConverter::new(fields.collect())?, HashMap::<Box<[u8]>, _>::new());
    for (index, batch) in batches.iter().enumerate() {
        let columns = keys.iter().map(|(key, _)| batch.column(*key).clone()).collect_vec();
        for (row, key) in converter.convert_columns(&columns)?.iter().enumerate() {
            let position = match positions.get(key.data()) {
                Some(&position) => position,
                None => {
                    let folder = keys
                        .iter()
                        .map(|(key, name)| folder_name(name, &batch.column(*key).slice(row, 1)))
                        .try_collect()?;
                    partitions.push(Partition {
                        folder,
                        batches: batches.clone(),
                        rows: Vec::new(),
                    });
                    *positions.entry(key.data().into()).or_insert(partitions.len() - 1)
                }
            };
            partitions[position].rows.push((index, row));
        }
    }
    Ok(partitions)
}

fn folder_name(name: &str, value: &dyn Array) -> Result<String> {
    let text = cast_with_options(
        value,
        &DataType::Utf8,
        &CastOptions { safe: false, ..Default::default() },
    )?;
    Ok(hive::folder_name(name, text.as_string::<i32>().iter().next().flatten()))
}
