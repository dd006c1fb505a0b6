//! Decompresses the pages whose codecs have no kernel.
//!
//! The `parquet` crate would inflate a gzip page to its end, whatever its header says.

use std::io::{self, Read};

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use parquet::basic::Compression;

use super::ColumnChunk;
use super::headers::Header;
use super::location::Opened;

/// A page of a Zstd or gzip chunk, which takes no more memory than its header says.
pub fn decompress(chunk: &ColumnChunk, source: &Opened, header: &Header) -> io::Result<Bytes> {
    let mut stored = vec![0; header.stored.len()];
    source.read(header.stored.start, &mut stored)?;
    if !header.is_compressed {
        return Ok(stored.into());
    }
    let mut page = vec![0; header.size];
    let (levels, compressed) = stored.split_at(header.levels.unwrap_or(0));
    let (start, values) = page.split_at_mut(levels.len());
    start.copy_from_slice(levels);
    let is_whole = match chunk.compression {
        // A page of NULLs may have nothing after its levels.
        _ if values.is_empty() => true,
        Compression::GZIP(_) => {
            let mut decoder = MultiGzDecoder::new(compressed);
            decoder.read_exact(values)?;
            decoder.read(&mut [0])? == 0
        }
        _ => zstd::bulk::decompress_to_buffer(compressed, values)? == values.len(),
    };
    if is_whole {
        Ok(page.into())
    } else {
        Err(io::Error::other("a page has another size than its header says"))
    }
}
