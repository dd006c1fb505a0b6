//! Parquet columns that cross the link as the file has them, and are decoded on the device.
//!
//! A [`ColumnChunk`] says whether a column of a row group can be. [`Pages::upload`] reads, sends and
//! decompresses some chunks, and [`Encoder::decode`] makes a [`Column`] of them. Several threads can upload
//! the next pages while another decodes the last.
//!
//! ```
//! # use arrow::array::record_batch;
//! # use lanesql_gpu_ops::{Device, Encoder, Job};
//! use lanesql_gpu_ops::parquet::{ColumnChunk, Location, Pages};
//!
//! let years = record_batch!(("year", Int64, [1999, 2024, 1970]))?;
//! let file = tempfile::NamedTempFile::new()?;
//! let mut writer = parquet::arrow::ArrowWriter::try_new(file.as_file(), years.schema(), None)?;
//! writer.write(&years)?;
//! let (footer, size) = (writer.close()?, file.as_file().metadata()?.len());
//!
//! let (job, data_type) = (Job::new(&Device::best()?), years.column(0).data_type());
//! let chunk = ColumnChunk::new("years.parquet", size, footer.row_group(0), 0, data_type)?;
//! let pages = Pages::upload(&job, vec![(chunk, Location::File(file.path().into()))]);
//! let column = Encoder::new(data_type)?.decode(&job, [pages])?;
//! assert_eq!(column.size_in_bytes(), 3);
//! assert_eq!(&column.to_arrow(&job)?, years.column(0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A file is not trusted. Damage is an [`Error::Damaged`](crate::Error::Damaged) that names it. What is
//! sound but not covered is [`Error::Unsupported`](crate::Error::Unsupported), for another reader.

mod byte_arrays;
mod chunk;
mod damage;
mod format;
mod headers;
mod levels;
mod location;
mod on_host;
mod pages;
mod values;

pub use chunk::ColumnChunk;
pub use location::Location;
pub use pages::Pages;

use crate::column::STORED_CL;
use crate::device::{Buffer, FixedProgram, SourceFile, source_file};
use crate::error::invalid;
use crate::job::Kernels;
use crate::prefix_sum::GROUP_SUM_CL;
use crate::{Column, Encoder, Job, Result};
use damage::Damage;

const PAGE_CL: &SourceFile = source_file!("page.cl");

pub(crate) const PROGRAMS: [FixedProgram; 2] = [PROGRAM, DELTAS_PROGRAM];

const DELTAS_PROGRAM: FixedProgram = &[STORED_CL, GROUP_SUM_CL, PAGE_CL, source_file!("deltas.cl")];

const PROGRAM: FixedProgram = &[
    STORED_CL,
    PAGE_CL,
    source_file!("decompress.cl"),
    source_file!("hybrid.cl"),
    source_file!("levels.cl"),
    source_file!("byte_arrays.cl"),
    source_file!("values.cl"),
];

/// As `Stretch` in `page.cl`.
#[derive(Debug, Clone, Copy)]
struct Stretch {
    at: usize,
    end: usize,
    count: usize,
    chunk: usize,
}

impl Stretch {
    fn len(&self) -> usize {
        self.end - self.at
    }

    /// The fields of a kernel's struct that starts with a stretch.
    fn and<const N: usize>(self, rest: [usize; N]) -> impl Iterator<Item = usize> {
        [self.at, self.end, self.count, self.chunk].into_iter().chain(rest)
    }
}

/// Uploads an array of a kernel's structs, given as one field after another.
fn upload_fields(job: &Job, fields: impl Iterator<Item = usize>) -> Result<Buffer> {
    job.upload(&fields.map(|field| field as u32).collect::<Vec<_>>())
}

/// Pages that have been decompressed, on their way to being a column.
struct Decoding<'a> {
    job: &'a Job,
    kernels: Kernels<'a>,
    pages: &'a Pages,
    damage: Damage<'a>,
}

impl<'a> Decoding<'a> {
    fn start(job: &'a Job, pages: &'a Pages) -> Result<Self> {
        let (kernels, damage) = (job.kernels(PROGRAM)?, Damage::of(job, pages));
        Ok(Self { job, kernels, pages, damage })
    }
}

impl Encoder {
    /// Decodes uploaded pages, one set after another, as one column.
    pub fn decode(
        &mut self,
        job: &Job,
        sets: impl IntoIterator<Item = Result<Pages>>,
    ) -> Result<Column> {
        let decoded = sets.into_iter().map(|pages| self.decode_set(job, &pages?));
        let mut parts: Vec<_> = decoded.collect::<Result<_>>()?;
        let column = match parts.len() {
            0 => return self.encode(job, &[]),
            1 => parts.remove(0),
            _ => Column::concat(job, &Vec::from_iter(&parts))?,
        };
        self.min_width = self.min_width.max(column.width);
        Ok(column)
    }

    fn decode_set(&mut self, job: &Job, pages: &Pages) -> Result<Column> {
        let first = &pages.chunks[0];
        if first.data_type != self.data_type {
            return Err(invalid!("expected {}, but pages are {}", self.data_type, first.data_type));
        }
        let decoding = Decoding::start(job, pages)?;
        let (stretches, nulls) = decoding.read_levels()?;
        let dense = decoding.read_values(stretches, self)?;
        decoding.damage.check()?;
        match nulls {
            Some(nulls) => decoding.spread(dense, &nulls),
            None => Ok(dense),
        }
    }
}
