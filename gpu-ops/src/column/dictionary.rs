//! The distinct strings that a column's codes stand for.

use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, LargeBinaryArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;

use super::{Range, text};
use crate::device::Buffer;
use crate::{Job, Result};

/// Distinct strings in byte order, so that codes compare as their strings do. It is never empty:
/// a NULL's code is 0.
#[derive(Debug)]
pub struct Dictionary {
    entries: LargeBinaryArray,
    /// The entries' heap and spans, uploaded when a kernel first needs the text itself.
    on_device: OnceLock<(Buffer, Buffer)>,
}

impl Dictionary {
    pub fn new<'a>(strings: impl IntoIterator<Item = &'a [u8]>) -> Arc<Self> {
        let mut entries: Vec<_> = strings.into_iter().collect();
        entries.sort_unstable();
        entries.dedup();
        if entries.is_empty() {
            entries.push(&[]);
        }
        Arc::new(Self { entries: LargeBinaryArray::from(entries), on_device: OnceLock::new() })
    }

    /// The entries as a string or binary type. One that is no value of that type is NULL.
    pub fn entries(&self, data_type: &DataType) -> Result<ArrayRef> {
        Ok(cast(&self.entries, data_type)?)
    }

    /// The entry, if there is only one.
    pub fn constant(&self) -> Option<&[u8]> {
        (self.len() == 1).then(|| self.entries.value(0))
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Its size once its text is on the device.
    pub fn size_in_bytes(&self) -> usize {
        self.entries.value_data().len() + size_of::<u64>() * self.len()
    }

    /// The same entries, with no hold on device memory.
    pub fn on_host(&self) -> Arc<Self> {
        Arc::new(Self { entries: self.entries.clone(), on_device: OnceLock::new() })
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.iter().flatten()
    }

    pub fn codes(&self) -> Range {
        Range::new(0, self.len() as i128 - 1)
    }

    /// The codes of the entries equal to `string`: its own, or none at the place it would take.
    pub fn locate(&self, string: &[u8]) -> std::ops::Range<usize> {
        let (mut start, mut end) = (0, self.len());
        while start < end {
            let middle = start.midpoint(end);
            match self.entries.value(middle).cmp(string) {
                std::cmp::Ordering::Less => start = middle + 1,
                std::cmp::Ordering::Equal => return middle..middle + 1,
                std::cmp::Ordering::Greater => end = middle,
            }
        }
        start..start
    }

    /// The code here of each of `strings`, which must all be entries.
    pub fn codes_of<'a>(&self, strings: impl Iterator<Item = &'a [u8]>) -> Vec<u64> {
        strings.map(|string| self.locate(string).start as u64).collect()
    }

    /// Each entry's span, if the entries' bytes are placed at `start` in a heap.
    pub fn spans(&self, start: usize) -> Result<Vec<u64>> {
        let offsets = self.entries.value_offsets().windows(2);
        offsets
            .map(|ends| text::span(start + ends[0] as usize, (ends[1] - ends[0]) as usize))
            .collect()
    }

    /// The entries' heap, and their spans in it.
    pub fn on_device(&self, job: &Job) -> Result<&(Buffer, Buffer)> {
        if let Some(uploaded) = self.on_device.get() {
            return Ok(uploaded);
        }
        let uploaded = (job.upload(self.entries.value_data())?, job.upload(&self.spans(0)?)?);
        Ok(self.on_device.get_or_init(|| uploaded))
    }
}
