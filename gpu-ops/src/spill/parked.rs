//! A chunk in host memory, still in its device encoding.

use arrow::array::BooleanArray;
use arrow::datatypes::DataType;

use crate::column::{Domain, text};
use crate::device::Buffer;
use crate::{Chunk, Column, HostLease, Job, Result};

#[derive(Debug)]
pub struct Parked {
    pub rows: usize,
    pub bytes: usize,
    columns: Vec<ParkedColumn>,
    _lease: HostLease,
}

#[derive(Debug)]
struct ParkedColumn {
    data_type: DataType,
    /// The domain, or the bytes of its heap.
    domain: Result<Domain, Vec<u8>>,
    values: Vec<u8>,
    width: usize,
    validity: Option<Vec<u8>>,
}

/// A dictionary keeps its text on the device once a kernel has needed it, which a parked one must not.
fn on_host(domain: &Domain) -> Domain {
    match domain {
        Domain::Codes(dictionary) => Domain::Codes(dictionary.on_host()),
        other => other.clone(),
    }
}

impl Parked {
    pub fn new(job: &Job, chunk: &Chunk) -> Result<Self> {
        let chunk = chunk.shrunk(job)?;
        let bytes = chunk.size_in_bytes();
        let lease = job.lease_host(bytes)?;
        let download = |buffer: &Buffer| job.download(buffer, buffer.len());
        let park = |column: &Column| {
            Ok(ParkedColumn {
                data_type: column.data_type.clone(),
                domain: match &column.domain {
                    Domain::Text(heap) => Err(download(heap)?),
                    other => Ok(on_host(other)),
                },
                values: download(&column.values)?,
                width: column.width,
                validity: column.validity.as_ref().map(download).transpose()?,
            })
        };
        let columns = chunk.columns.iter().map(park).collect::<Result<_>>()?;
        job.note_spilled(bytes);
        Ok(Self { rows: chunk.rows, bytes, columns, _lease: lease })
    }

    pub fn upload(&self, job: &Job) -> Result<Chunk> {
        let upload = |column: &ParkedColumn| {
            Ok(Column {
                data_type: column.data_type.clone(),
                len: self.rows,
                domain: match &column.domain {
                    Ok(domain) => on_host(domain),
                    Err(heap) => Domain::Text(job.upload(heap)?),
                },
                values: job.upload(&column.values)?,
                width: column.width,
                validity: column.validity.as_ref().map(|bits| job.upload(bits)).transpose()?,
            })
        };
        Chunk::new(self.rows, self.columns.iter().map(upload).collect::<Result<_>>()?)
    }

    /// The bytes of a column's longest string, or 0 if it has no strings.
    pub fn longest_string(&self, position: usize) -> usize {
        let column = &self.columns[position];
        let longest = match &column.domain {
            Ok(Domain::Codes(dictionary)) => dictionary.iter().map(str::len).max(),
            Ok(_) => None,
            Err(_) => column
                .values
                .as_chunks()
                .0
                .iter()
                .map(|&span| text::span_length(u64::from_le_bytes(span)))
                .max(),
        };
        longest.unwrap_or(0)
    }

    pub fn has_null(&self, position: usize) -> bool {
        let validity = self.columns[position].validity.as_deref();
        validity.is_some_and(|bits| BooleanArray::new_from_u8(bits).slice(0, self.rows).has_false())
    }
}
