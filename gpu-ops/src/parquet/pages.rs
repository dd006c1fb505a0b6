//! Reads column chunks into pinned memory, uploads them as they are, and decompresses them there.

use std::cmp::Reverse;
use std::ops::Range;
use std::time::Instant;

use parking_lot::Mutex;
use rayon::prelude::*;

use super::chunk::Codec;
use super::damage::{CHUNK_BITS, Damage};
use super::headers::{Contents, Header, read_headers};
use super::on_host::decompress;
use super::{ColumnChunk, Location, PROGRAM, Stretch, upload_fields};
use crate::column::check_rows;
use crate::device::{Buffer, args};
use crate::error::{invalid, unsupported};
use crate::tuning::{FEWEST_READ_BYTES, STAGING_BYTES};
use crate::{Job, Result, timeline};

/// Kernels address bytes in 31 bits, and look a little way past the last.
const MOST_BYTES: usize = (1 << 31) - (1 << 20);

/// Some chunks of one column, on the device and decompressed, but still in their files' encodings.
#[derive(Debug)]
pub struct Pages {
    /// Never none.
    pub(super) chunks: Vec<ColumnChunk>,
    pub(super) rows: usize,
    pub(super) list: Vec<Page>,
    pub(super) bytes: Buffer,
    /// Where the kernels report [damage](Damage).
    pub(super) report: Buffer,
}

/// A page once it is decompressed.
#[derive(Debug)]
pub(super) struct Page {
    pub contents: Contents,
    pub stretch: Stretch,
    /// These two are as in its [`Header`].
    pub levels: Option<usize>,
    pub nulls: usize,
    /// Where its values will be written, if the file has them as differences.
    pub expanded_at: usize,
}

/// Bytes to upload: a chunk, or a page that the host has decompressed.
struct Part<'a> {
    chunk: &'a ColumnChunk,
    location: Location,
    /// Its place among all of them.
    range: Range<usize>,
}

/// Where each chunk's bytes go, as they are stored and as they are decompressed.
#[derive(Default)]
struct Layout<'a> {
    parts: Vec<Part<'a>>,
    pages: Vec<Page>,
    /// The `Block`s of `decompress.cl`.
    blocks: Vec<[usize; 6]>,
    stored_bytes: usize,
    decoding_bytes: usize,
}

impl Pages {
    /// Reads the chunks, which follow each other in one column, on all of the job's threads.
    ///
    /// It waits for the longest page, during which the device is far from full. So it pays to call this
    /// from several threads at once.
    pub fn upload(job: &Job, chunks: Vec<(ColumnChunk, Location)>) -> Result<Self> {
        let (chunks, locations): (Vec<_>, Vec<_>) = chunks.into_iter().unzip();
        let first = chunks.first().ok_or_else(|| invalid!("there is no column chunk to upload"))?;
        if chunks.iter().any(|chunk| chunk.data_type != first.data_type) {
            return Err(invalid!("column chunks have different types"));
        }
        if chunks.iter().any(|chunk| chunk.format != first.format) {
            return Err(unsupported!("its files store it in different ways"));
        }
        if chunks.len() >> CHUNK_BITS != 0 {
            return Err(unsupported!("{} row groups are too many for one piece", chunks.len()));
        }
        let kernels = job.kernels(PROGRAM)?;
        let start = Instant::now();
        let (layout, stored) = job.on_its_threads(|| {
            let layout = Layout::read(job, &chunks, locations)?;
            layout.upload(job).map(|stored| (layout, stored))
        })?;
        let Layout { pages, mut blocks, decoding_bytes, .. } = layout;
        // The longest start first, or the device would wait for them at the end.
        blocks.sort_by_key(|&[_, _, _, size, ..]| Reverse(size));
        job.note_encoding(timeline::note_since(start, "encode", "read pages"));
        let rows = check_rows(chunks.iter().map(|chunk| chunk.rows as u64).sum())?;
        let (bytes, report) = (job.allocate(decoding_bytes, 1)?, Damage::empty_report(job)?);
        let listed = upload_fields(job, blocks.iter().flatten().copied())?;
        kernels.for_tiles_aside(
            "decompress",
            blocks.len(),
            args![&listed, &stored, &bytes, &report],
        )?;
        Ok(Self { chunks, rows, list: pages, bytes, report })
    }
}

impl<'a> Layout<'a> {
    fn read(job: &Job, chunks: &'a [ColumnChunk], locations: Vec<Location>) -> Result<Self> {
        let open = |chunk: &ColumnChunk, location: &Location| {
            location.open(chunk.range().start).map_err(|error| chunk.damaged(error))
        };
        let located = || chunks.par_iter().zip(&locations);
        let headers = located().map(|(chunk, at)| read_headers(chunk, &open(chunk, at)?));
        let headers: Vec<_> = headers.collect::<Result<_>>()?;
        let size = headers.iter().flatten().map(|page| page.size).fold(0, usize::saturating_add);
        check_bytes(size)?;
        if size > job.device().memory_limit() {
            return Err(unsupported!("its pages are larger than the device's memory"));
        }
        let on_host = located().zip(&headers).map(|((chunk, at), headers)| {
            let pages = || -> Result<Vec<_>> {
                let source = open(chunk, at)?;
                let pages = headers.par_iter().map(|header| decompress(chunk, &source, header));
                pages.collect::<std::io::Result<_>>().map_err(|error| chunk.damaged(error))
            };
            chunk.codec().is_none().then(pages).transpose()
        });
        let on_host: Vec<_> = on_host.collect::<Result<_>>()?;

        let mut layout = Self::default();
        let each = itertools::izip!(0.., chunks, locations, headers, on_host);
        for (number, chunk, location, headers, decompressed) in each {
            let Some(decompressed) = decompressed else {
                let start = layout.add_part(chunk, location, chunk.len());
                for header in &headers {
                    layout.add_page((chunk, number), header, start + header.stored.start);
                }
                continue;
            };
            for (header, bytes) in headers.into_iter().zip(decompressed) {
                let header = Header { stored: 0..header.size, is_compressed: false, ..header };
                let start = layout.add_part(chunk, Location::Memory(bytes), header.size);
                layout.add_page((chunk, number), &header, start);
            }
        }
        check_bytes(layout.stored_bytes.max(layout.decoding_bytes))?;
        Ok(layout)
    }

    fn add_part(&mut self, chunk: &'a ColumnChunk, location: Location, len: usize) -> usize {
        let start = self.stored_bytes;
        self.stored_bytes = start.saturating_add(len);
        self.parts.push(Part { chunk, location, range: start..self.stored_bytes });
        start
    }

    /// The page is stored at `from`.
    fn add_page(&mut self, (chunk, number): (&ColumnChunk, usize), header: &Header, from: usize) {
        let &Header { contents, count, size, levels, nulls, .. } = header;
        let at = self.set_aside(size);
        let raw = if header.is_compressed { levels.unwrap_or(0) } else { size };
        if raw > 0 {
            self.blocks.push([from, raw, at, raw, Codec::Stored as usize, number]);
        }
        if let Some(codec) = chunk.codec().filter(|_| size > raw) {
            let length = header.stored.len() - raw;
            self.blocks.push([from + raw, length, at + raw, size - raw, codec as usize, number]);
        }
        let expanded = (contents == Contents::Deltas).then(|| chunk.format.least_bytes(count));
        let expanded_at = self.set_aside(expanded.unwrap_or(0));
        let stretch = Stretch { at, end: at.saturating_add(size), count, chunk: number };
        self.pages.push(Page { contents, stretch, levels, nulls, expanded_at });
    }

    /// Places are whole words, with one to spare, since kernels read words while others write.
    fn set_aside(&mut self, bytes: usize) -> usize {
        let start = self.decoding_bytes;
        self.decoding_bytes = start.saturating_add((bytes / 8 + 2).saturating_mul(8));
        start
    }

    fn upload(&self, job: &Job) -> Result<Buffer> {
        let total = self.stored_bytes;
        let step = total.div_ceil(job.threads()).clamp(FEWEST_READ_BYTES, STAGING_BYTES);
        let lengths = (0..total).step_by(step).map(|start| step.min(total - start));
        let failure = Mutex::new(Ok(()));
        let stored = job.upload_pieces(lengths, |index, piece| {
            if let Err(error) = self.fill(index * step, piece) {
                *failure.lock() = Err(error);
            }
        })?;
        failure.into_inner().map(|()| stored)
    }

    /// Reads the stored bytes from `start` on.
    fn fill(&self, start: usize, piece: &mut [u8]) -> Result<()> {
        let end = start + piece.len();
        let later = &self.parts[self.parts.partition_point(|part| part.range.end <= start)..];
        for Part { chunk, location, range } in later.iter().take_while(|p| p.range.start < end) {
            let (from, to) = (range.start.max(start), range.end.min(end));
            let bytes = &mut piece[from - start..to - start];
            let source = location.open(chunk.range().start);
            let read = source.and_then(|source| source.read(from - range.start, bytes));
            read.map_err(|error| chunk.damaged(error))?;
        }
        Ok(())
    }
}

fn check_bytes(bytes: usize) -> Result<()> {
    match bytes {
        ..=MOST_BYTES => Ok(()),
        _ => Err(unsupported!("{bytes} bytes of pages are over the limit of 2 GiB")),
    }
}
