//! Rows in host memory, still in their device encoding.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;

use crate::column::{Dictionary, Domain, text};
use crate::{Chunk, Column, HostLease, Job, Result};

/// Consecutive rows of a chunk that has been downloaded. Its slices share the memory.
#[derive(Debug, Clone)]
pub struct SpilledChunk {
    chunk: Arc<(Vec<SpilledColumn>, HostLease)>,
    rows: Range<usize>,
}

#[derive(Debug)]
struct SpilledColumn {
    data_type: DataType,
    values: Values,
    width: usize,
    validity: Option<BooleanBuffer>,
}

#[derive(Debug)]
enum Values {
    Numbers(Domain, Vec<u8>),
    /// The dictionary is a copy with no hold on device memory.
    Codes(Arc<Dictionary>, Vec<u8>),
    /// The strings lie in the heap in row order.
    Text {
        heap: Vec<u8>,
        spans: Vec<u64>,
    },
}

impl SpilledChunk {
    pub fn new(job: &Job, chunk: &Chunk) -> Result<Self> {
        let packed = chunk.columns.iter().map(|column| text::packed(job, column));
        let chunk = Chunk::new(chunk.rows, packed.collect::<Result<_>>()?)?;
        let lease = job.lease_host(chunk.size_in_bytes())?;
        let columns = chunk.columns.iter().map(|column| SpilledColumn::new(job, column));
        let columns = columns.collect::<Result<_>>()?;
        job.note_spilled(chunk.size_in_bytes());
        Ok(Self { chunk: Arc::new((columns, lease)), rows: 0..chunk.rows })
    }

    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        let start = self.rows.start;
        Self { chunk: self.chunk.clone(), rows: start + rows.start..start + rows.end }
    }

    /// About how much device memory the rows would take.
    pub fn bytes(&self) -> usize {
        let strings = |column: &SpilledColumn| match &column.values {
            Values::Numbers(..) => 0,
            Values::Codes(dictionary, _) => {
                dictionary.size_in_bytes() * self.rows().min(dictionary.len()) / dictionary.len()
            }
            Values::Text { spans, .. } => extent(&spans[self.rows.clone()]).len(),
        };
        self.chunk.0.iter().map(|column| column.width * self.rows() + strings(column)).sum()
    }

    pub fn upload(&self, job: &Job) -> Result<Chunk> {
        let columns = self.chunk.0.iter().map(|column| column.upload(job, self.rows.clone()));
        Chunk::new(self.rows(), columns.collect::<Result<_>>()?)
    }

    pub fn has_null(&self, position: usize) -> bool {
        let validity = self.chunk.0[position].validity.as_ref();
        validity.is_some_and(|bits| bits.slice(self.rows.start, self.rows()).has_false())
    }
}

/// The part of their heap that consecutive strings take.
fn extent(spans: &[u64]) -> Range<usize> {
    match spans.first().zip(spans.last()) {
        Some((&first, &last)) => {
            text::span_start(first)..text::span_start(last) + text::span_length(last)
        }
        None => 0..0,
    }
}

impl SpilledColumn {
    fn new(job: &Job, column: &Column) -> Result<Self> {
        let bytes = || job.download(&column.values, column.len * column.width);
        let values = match &column.domain {
            Domain::Text(heap) => Values::Text {
                heap: job.download(heap, heap.len())?,
                spans: job.download(&column.values, column.len)?,
            },
            Domain::Codes(dictionary) => Values::Codes(dictionary.on_host(), bytes()?),
            numbers => Values::Numbers(numbers.clone(), bytes()?),
        };
        let validity = column.download_nulls(job, 0..column.len)?.map(|nulls| nulls.into_inner());
        Ok(Self { data_type: column.data_type.clone(), values, width: column.width, validity })
    }

    fn upload(&self, job: &Job, rows: Range<usize>) -> Result<Column> {
        let (len, width) = (rows.len(), self.width);
        let own = |bytes: &[u8]| job.upload(&bytes[rows.start * width..rows.end * width]);
        let (domain, values) = match &self.values {
            Values::Numbers(domain, bytes) => (domain.clone(), own(bytes)?),
            Values::Codes(dictionary, bytes) => (Domain::Codes(dictionary.on_host()), own(bytes)?),
            Values::Text { heap, spans } => {
                let spans = &spans[rows.clone()];
                let shift = text::span(extent(spans).start, 0)?;
                let shifted: Vec<_> = spans.iter().map(|span| span - shift).collect();
                (Domain::Text(job.upload(&heap[extent(spans)])?), job.upload(&shifted)?)
            }
        };
        let validity = self.validity.as_ref().map(|all| {
            let mut bits = BooleanBufferBuilder::new(len);
            bits.append_buffer(&all.slice(rows.start, len));
            job.upload_bits(bits)
        });
        let (data_type, validity) = (self.data_type.clone(), validity.transpose()?);
        Ok(Column { data_type, len, domain, values, width, validity })
    }
}
