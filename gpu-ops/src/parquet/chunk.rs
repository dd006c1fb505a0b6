//! What a file's footer says of a column chunk, and whether the kernels cover that.

use std::fmt::Display;
use std::ops::Range;

use arrow::datatypes::DataType;
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::RowGroupMetaData;
use parquet::schema::types::ColumnDescPtr;

use super::format::Format;
use crate::column::types::plain_type;
use crate::error::{invalid, unsupported};
use crate::{Error, Result};

/// As in `decompress.cl`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Codec {
    Stored,
    Snappy,
    Lz4,
}

/// One column of one row group, of a kind that the device can decode.
#[derive(Debug, Clone)]
pub struct ColumnChunk {
    file_name: String,
    range: Range<u64>,
    /// What the footer claims, which is good for planning only.
    uncompressed_bytes: usize,
    pub(super) column: ColumnDescPtr,
    pub(super) rows: usize,
    pub(super) compression: Compression,
    pub(super) data_type: DataType,
    pub(super) format: Format,
}

impl ColumnChunk {
    /// The row group's leaf column with this index, which the `parquet` crate would read as `data_type`.
    ///
    /// The file has `file_size` bytes, and errors call it `file_name`.
    pub fn new(
        file_name: &str,
        file_size: u64,
        row_group: &RowGroupMetaData,
        index: usize,
        data_type: &DataType,
    ) -> Result<Self> {
        let chunk = row_group.columns().get(index);
        let chunk = chunk.ok_or_else(|| invalid!("{file_name} has no column {index}"))?;
        let (column, data_type) = (chunk.column_descr_ptr(), plain_type(data_type).clone());
        if column.max_rep_level() > 0 || column.path().parts().len() > 1 {
            return Err(unsupported!("it is nested"));
        }
        let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
        let numbers = [start, chunk.compressed_size(), row_group.num_rows()];
        let [start, length, rows] = numbers.map(|number| u64::try_from(number).unwrap_or(u64::MAX));
        let this = Self {
            file_name: file_name.to_owned(),
            range: start..start.saturating_add(length),
            uncompressed_bytes: chunk.uncompressed_size().clamp(0, u32::MAX.into()) as usize,
            rows: rows.min(u32::MAX.into()) as usize,
            compression: chunk.compression(),
            format: Format::of(&column, &data_type)?,
            column,
            data_type,
        };
        if this.range.end > file_size || row_group.num_rows() < 0 {
            return Err(this.damaged("the footer gives it a place or a size that cannot be"));
        }
        this.expansion()?;
        match chunk.encodings().find(|&encoding| !may_be_covered(encoding)) {
            Some(other) => Err(unsupported!("encoding {other} has no kernel")),
            None => Ok(this),
        }
    }

    /// Where it is in its file.
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// About the most device memory that it takes while it is decoded.
    pub fn device_bytes(&self) -> usize {
        let copies = if matches!(self.format, Format::Strings(_)) { 2 } else { 1 };
        let width = self.data_type.primitive_width().unwrap_or(8).min(8);
        (self.len().max(self.host_bytes()))
            .saturating_add(self.uncompressed_bytes.saturating_mul(copies))
            .saturating_add(self.rows.saturating_mul(width))
    }

    /// About the host memory that it takes while it is uploaded: none, unless the host decompresses it.
    pub fn host_bytes(&self) -> usize {
        if self.codec().is_some() { 0 } else { self.uncompressed_bytes }
    }

    pub(super) fn len(&self) -> usize {
        usize::try_from(self.range.end - self.range.start).unwrap_or(usize::MAX)
    }

    /// None if it is for the host to decompress.
    pub(super) fn codec(&self) -> Option<Codec> {
        match self.compression {
            Compression::UNCOMPRESSED => Some(Codec::Stored),
            Compression::SNAPPY => Some(Codec::Snappy),
            Compression::LZ4_RAW => Some(Codec::Lz4),
            _ => None,
        }
    }

    /// The most bytes that its format can make of one. A page that claims more gets no memory.
    pub(super) fn expansion(&self) -> Result<usize> {
        Ok(match self.compression {
            Compression::UNCOMPRESSED => 1,
            // A match of 64 bytes takes three.
            Compression::SNAPPY => 22,
            // A byte adds 255 to a length.
            Compression::LZ4_RAW => 255,
            // A match of 258 bytes takes two bits.
            Compression::GZIP(_) => 1032,
            // A block of 128 KiB takes four bytes.
            Compression::ZSTD(_) => 1 << 15,
            Compression::BROTLI(_) => return Err(unsupported!("codec BROTLI has no kernel")),
            other => return Err(unsupported!("codec {other} has no kernel")),
        })
    }

    pub(super) fn damaged(&self, why: impl Display) -> Error {
        let (file, column) = (&self.file_name, self.column.name());
        Error::Damaged(format!("cannot read column {column} of {file}: {why}"))
    }
}

/// A footer does not say whether an encoding is of values or of levels. The pages will.
fn may_be_covered(encoding: Encoding) -> bool {
    use Encoding::*;
    // Some writers list BIT_PACKED for levels that the column does not have.
    #[allow(deprecated)]
    let is_of_levels = encoding == BIT_PACKED;
    is_of_levels
        || matches!(encoding, PLAIN | PLAIN_DICTIONARY | RLE_DICTIONARY | RLE | DELTA_BINARY_PACKED)
}
