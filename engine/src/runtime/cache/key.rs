//! What identifies a cached column.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, Weak};

use datafusion::arrow::array::Array;
use datafusion::arrow::datatypes::FieldRef;
use datafusion::common::ScalarValue;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::execution::object_store::ObjectStoreUrl;
use object_store::ObjectMeta;

use crate::identity::Reading;

/// The row groups of a file that start in some ranges of its bytes.
#[derive(Debug, PartialEq)]
pub struct FilePart {
    pub meta: ObjectMeta,
    /// The values that its path gives the partition columns.
    pub partition_values: Vec<ScalarValue>,
    /// In order, with gaps between them. That of a whole file has no end.
    pub ranges: Vec<Range<u64>>,
}

impl FilePart {
    pub fn whole(file: &PartitionedFile) -> Self {
        let (meta, partition_values) = (file.object_meta.clone(), file.partition_values.clone());
        Self { meta, partition_values, ranges: std::iter::once(0..u64::MAX).collect() }
    }
}

/// The data that a column was made from.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ColumnKey {
    pub data: ColumnData,
    /// In a struct, the position of each field on the way to the one that it holds.
    pub path: Vec<usize>,
}

#[derive(Debug, Clone)]
pub enum ColumnData {
    /// A field of these parts of files, each file with its [identity](crate::identity). Parquet
    /// has only one reading.
    Files { url: ObjectStoreUrl, files: Arc<[FilePart]>, field: FieldRef, reading: Option<Reading> },
    /// These very arrays. A weak reference keeps an array's address from being used again, but
    /// lets its buffers go when the table does.
    Arrays {
        arrays: Vec<Weak<dyn Array>>,
        /// The addresses that these arrays' batches are known by, in order.
        batches: Arc<[usize]>,
    },
}

impl PartialEq for ColumnData {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Files { url, files, field, reading },
                Self::Files {
                    url: other_url,
                    files: other_files,
                    field: other_field,
                    reading: other_reading,
                },
            ) => {
                field == other_field
                    && reading == other_reading
                    && url == other_url
                    && files == other_files
            }
            (
                Self::Arrays { arrays, batches },
                Self::Arrays { arrays: others, batches: other_batches },
            ) => batches == other_batches && arrays.iter().zip(others).all(|(a, b)| a.ptr_eq(b)),
            _ => false,
        }
    }
}

impl Eq for ColumnData {}

/// A table may have thousands of files or batches, and the first tells most tables apart.
impl Hash for ColumnData {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Files { files, field, .. } => {
                (files.first().map(|file| &file.meta.location), field.name()).hash(state)
            }
            Self::Arrays { arrays, .. } => {
                arrays.first().map(|array| array.as_ptr().addr()).hash(state)
            }
        }
    }
}

impl ColumnData {
    /// Whether this is the data of `older` after a change, so that `older` will not be asked for again.
    pub fn replaces(&self, older: &Self) -> bool {
        match (self, older) {
            (
                Self::Files { url, files, .. },
                Self::Files { url: older_url, files: older_files, .. },
            ) => {
                let rewritten = |old: &FilePart| {
                    files
                        .binary_search_by_key(&&old.meta.location, |file| &file.meta.location)
                        .is_ok_and(|found| files[found].meta != old.meta)
                };
                url == older_url && older_files.iter().any(rewritten)
            }
            (Self::Arrays { arrays, .. }, Self::Arrays { arrays: fewer, .. }) => {
                fewer.len() < arrays.len()
                    && fewer
                        .first()
                        .is_some_and(|first| arrays.iter().any(|array| array.ptr_eq(first)))
            }
            _ => false,
        }
    }

    /// Whether its table has been dropped.
    pub fn is_gone(&self) -> bool {
        matches!(self, Self::Arrays { arrays, .. } if arrays.iter().any(|array| array.strong_count() == 0))
    }
}
