//! Lists a column chunk's pages, through the `parquet` crate, reading them only to verify their checksums.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::page::{Page, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::ColumnChunk;
use super::location::Opened;
use crate::Result;
use crate::error::unsupported;

/// Bytes read at a time, which is all of a header that has no long statistics.
const HEADER_BYTES: usize = 256;

/// Some writers leave a page out of a chunk's size in the footer.
const UNCOUNTED_BYTES: usize = 16 << 20;

const IMPOSSIBLE_SIZE: &str = "a page's header gives it a size that cannot be";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Dictionary,
    Plain,
    Indices,
    BooleanRuns,
    Deltas,
}

#[derive(Debug, Clone)]
pub struct Header {
    pub contents: Contents,
    /// Rows, or a dictionary's entries.
    pub count: usize,
    /// Where the page is in its chunk.
    pub stored: Range<usize>,
    /// Its bytes once it is decompressed.
    pub size: usize,
    pub is_compressed: bool,
    /// A page of the second version starts with this many bytes of levels, which are never compressed.
    pub levels: Option<usize>,
    /// Such a page also says how many of its rows have no value.
    pub nulls: usize,
}

/// The chunk's pages, whose sizes are possible and whose rows are those of its footer.
pub fn read_headers(chunk: &ColumnChunk, source: &Opened) -> Result<Vec<Header>> {
    // The crate verifies any checksum that a header has, which fails without the page itself.
    let headers = match list_pages(chunk, source, Reading::Headers) {
        Err(error) if error.to_string().contains("CRC") => {
            list_pages(chunk, source, Reading::Pages)
        }
        listed => listed,
    }?;
    let is_dictionary = |header: &&Header| header.contents == Contents::Dictionary;
    let rows = headers.iter().filter(|header| !is_dictionary(header)).map(|page| page.count as u64);
    if rows.sum::<u64>() != chunk.rows as u64 {
        return Err(chunk.damaged("its pages have other rows than the footer says"));
    }
    if headers.iter().skip(1).any(|header| is_dictionary(&header)) {
        return Err(chunk.damaged("a dictionary is not its first page"));
    }
    // Memory on the host has been granted by the footer's figure.
    let size = headers.iter().map(|header| header.size).fold(0, usize::saturating_add);
    if chunk.codec().is_none() && size.saturating_sub(chunk.host_bytes()) > UNCOUNTED_BYTES {
        return Err(chunk.damaged("its pages are far larger than the footer says"));
    }
    Ok(headers)
}

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Headers,
    Pages,
}

fn list_pages(chunk: &ColumnChunk, source: &Opened, reading: Reading) -> Result<Vec<Header>> {
    let skimmer = Arc::new(Skimmer { source, len: chunk.len(), reading, seen: Mutex::default() });
    let mut pages = page_reader(chunk, skimmer.clone()).map_err(|error| chunk.damaged(error))?;
    // Where overflows are checked, the crate panics at some sizes.
    let mut next_page = || match catch_unwind(AssertUnwindSafe(|| pages.get_next_page())) {
        Ok(page) => page.map_err(|error| chunk.damaged(error)),
        Err(_) => Err(chunk.damaged(IMPOSSIBLE_SIZE)),
    };
    let mut headers = Vec::new();
    while let Some(page) = next_page()? {
        headers.push(Header::new(chunk, &page, skimmer.seen.lock().clone())?);
    }
    Ok(headers)
}

/// `reader` has the chunk from its start. It is told of no compression, so that it looks into no page.
fn page_reader<R: ChunkReader>(
    chunk: &ColumnChunk,
    reader: Arc<R>,
) -> ParquetResult<SerializedPageReader<R>> {
    let metadata = ColumnChunkMetaData::builder(chunk.column.clone())
        .set_compression(Compression::UNCOMPRESSED)
        .set_total_compressed_size(chunk.len() as i64)
        .build()?;
    SerializedPageReader::new(reader, &metadata, chunk.rows, None)
}

impl Header {
    fn new(chunk: &ColumnChunk, page: &Page, Seen { size, stored }: Seen) -> Result<Self> {
        let mut is_compressed = chunk.compression != Compression::UNCOMPRESSED;
        let (levels, nulls) = match *page {
            Page::DataPage { def_level_encoding: other, .. }
                if other != Encoding::RLE && chunk.column.max_def_level() > 0 =>
            {
                return Err(unsupported!("levels in encoding {other} have no kernel"));
            }
            Page::DataPageV2 { rep_levels_byte_len: 1.., .. } => {
                return Err(unsupported!("a page has repetition levels"));
            }
            Page::DataPageV2 {
                def_levels_byte_len, num_nulls, is_compressed: this_page, ..
            } => {
                is_compressed &= this_page;
                (Some(def_levels_byte_len as usize), num_nulls as usize)
            }
            _ => (None, 0),
        };
        let size = if is_compressed {
            size.ok_or_else(|| unsupported!("a page's header is in an unusual order"))?
        } else {
            stored.len()
        };
        if levels.unwrap_or(0) > size.min(stored.len())
            || size > stored.len().saturating_mul(chunk.expansion()?)
        {
            return Err(chunk.damaged(IMPOSSIBLE_SIZE));
        }
        let (contents, count) = (contents(chunk, page)?, page.num_values() as usize);
        Ok(Self { contents, count, stored, size, is_compressed, levels, nulls })
    }
}

fn contents(chunk: &ColumnChunk, page: &Page) -> Result<Contents> {
    use Encoding::*;
    Ok(match (page.encoding(), chunk.column.physical_type()) {
        (PLAIN | PLAIN_DICTIONARY, _) if page.is_dictionary_page() => Contents::Dictionary,
        (other, _) if page.is_dictionary_page() => {
            return Err(unsupported!("a dictionary in encoding {other} has no kernel"));
        }
        (PLAIN, _) => Contents::Plain,
        (PLAIN_DICTIONARY | RLE_DICTIONARY, _) => Contents::Indices,
        (RLE, Type::BOOLEAN) => Contents::BooleanRuns,
        (DELTA_BINARY_PACKED, Type::INT32 | Type::INT64) => Contents::Deltas,
        (other, _) => return Err(unsupported!("encoding {other} has no kernel")),
    })
}

/// Gives the crate's page reader the headers that it asks for, and the pages only if it is reading those.
struct Skimmer<'a> {
    source: &'a Opened,
    len: usize,
    reading: Reading,
    seen: Mutex<Seen>,
}

/// What that reader does not tell of its latest page.
#[derive(Debug, Clone, Default)]
struct Seen {
    size: Option<usize>,
    stored: Range<usize>,
}

impl Length for Skimmer<'_> {
    fn len(&self) -> u64 {
        self.len as u64
    }
}

impl<'a> ChunkReader for Skimmer<'a> {
    type T = BufReader<Rest<'a>>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        let rest = Rest { source: self.source, range: start as usize..self.len };
        let mut header = BufReader::with_capacity(HEADER_BYTES, rest);
        self.seen.lock().size = uncompressed_size(header.fill_buf().map_err(ParquetError::from)?);
        Ok(header)
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        self.seen.lock().stored = start as usize..start as usize + length;
        let mut page = Vec::new();
        if self.reading == Reading::Pages {
            page.resize(length, 0);
            self.source.read(start as usize, &mut page)?;
        }
        Ok(page.into())
    }
}

struct Rest<'a> {
    source: &'a Opened,
    range: Range<usize>,
}

impl Read for Rest<'_> {
    fn read(&mut self, to: &mut [u8]) -> io::Result<usize> {
        let length = to.len().min(self.range.len());
        self.source.read(self.range.start, &mut to[..length])?;
        self.range.start += length;
        Ok(length)
    }
}

/// A header's second field. Writers put it after the first, the page's type, which takes one byte.
fn uncompressed_size(header: &[u8]) -> Option<usize> {
    /// In Thrift's compact protocol: the next field, which is an `i32`.
    const NEXT_I32: u8 = 0x15;
    let [NEXT_I32, ..0x80, NEXT_I32, rest @ ..] = header else { return None };
    let last = rest.iter().take(5).position(|&byte| byte < 0x80)?;
    let zigzag = rest[..=last].iter().rfold(0, |high, &byte| high << 7 | u64::from(byte & 0x7F));
    usize::try_from(zigzag / 2).ok()
}
