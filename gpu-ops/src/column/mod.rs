//! Columns in device memory, and their way there and back.

mod computed;
mod concat;
mod decode;
mod dictionary;
mod encode;
pub(crate) mod nested;
mod numbers;
mod plain;
mod range;
pub(crate) mod text;
pub(crate) mod types;

use std::sync::Arc;

use arrow::datatypes::DataType;

pub(crate) use concat::{Recode, unify};
pub(crate) use decode::Download;
pub(crate) use dictionary::Dictionary;
pub use encode::Encoder;
pub(crate) use range::Range;

use crate::Result;
use crate::device::{Buffer, FixedProgram, SourceFile, source_file};
use crate::error::unsupported;

/// Reads and writes columns whose width is an argument.
pub(crate) const STORED_CL: &SourceFile = source_file!("stored.cl");

pub(crate) const PROGRAM: FixedProgram = &[STORED_CL, source_file!("column.cl")];

/// Row numbers are 32 bits on the device, with some numbers left for `NO_ROW` and for a loop's last step.
pub(crate) const MAX_ROWS: usize = i32::MAX as usize;

pub(crate) fn check_rows(rows: u64) -> Result<usize> {
    match usize::try_from(rows) {
        Ok(rows) if rows <= MAX_ROWS => Ok(rows),
        _ => Err(unsupported!("{rows} rows in one piece are more than the limit of {MAX_ROWS}")),
    }
}

/// What a column's, or an expression's, values are and what is known of them.
///
/// A NULL still has a value inside the domain, so no lookup by it needs a guard.
#[derive(Debug, Clone)]
pub(crate) enum Domain {
    /// Integers in this range, stored as offsets from its low end.
    Integer(Range),
    /// Floats, stored as they are.
    Float,
    /// Positions in a dictionary.
    Codes(Arc<Dictionary>),
    /// Spans of this heap of bytes.
    Text(Buffer),
}

impl Domain {
    /// The bounds of a domain whose values compare and group as integers do.
    pub fn range(&self) -> Option<Range> {
        match self {
            Self::Integer(range) => Some(*range),
            Self::Codes(dictionary) => Some(dictionary.codes()),
            Self::Float | Self::Text(_) => None,
        }
    }

    /// What a stored value is an offset from.
    pub fn base(&self) -> i128 {
        self.range().map_or(0, |range| range.lo)
    }

    /// The fewest bytes that store a value of this type.
    pub fn width(&self, data_type: &DataType) -> usize {
        match self.range() {
            Some(range) => range.width(),
            None if *data_type == DataType::Float32 => 4,
            None => 8,
        }
    }
}

/// An Arrow column in device memory, in a narrow encoding. Clones share the memory.
///
/// An [`Encoder`] makes one, and [`Column::to_arrow`] gives the array back.
#[derive(Debug, Clone)]
pub struct Column {
    pub(crate) data_type: DataType,
    pub(crate) len: usize,
    pub(crate) domain: Domain,
    pub(crate) values: Buffer,
    /// Bytes per value: at least the domain's width.
    pub(crate) width: usize,
    /// Arrow's validity bitmap, if any row may be NULL.
    pub(crate) validity: Option<Buffer>,
}

impl Column {
    /// The Arrow type.
    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device memory that it keeps in use, in bytes.
    pub fn size_in_bytes(&self) -> usize {
        let heap = match &self.domain {
            Domain::Text(heap) => heap.len(),
            Domain::Codes(dictionary) => dictionary.size_in_bytes(),
            Domain::Integer(_) | Domain::Float => 0,
        };
        self.values.len() + self.validity.as_ref().map_or(0, Buffer::len) + heap
    }

    /// The bytes that its strings are spans of, if they are.
    pub(crate) fn heap(&self) -> Option<&Buffer> {
        if let Domain::Text(heap) = &self.domain { Some(heap) } else { None }
    }

    /// Whether any row may be NULL. A column that has just been encoded or decoded then has one that is.
    pub fn may_have_nulls(&self) -> bool {
        self.validity.is_some()
    }

    /// Whether its values are codes of a dictionary.
    pub fn is_dictionary(&self) -> bool {
        matches!(self.domain, Domain::Codes(_))
    }

    /// The encoding, in a few words for a person to read.
    pub fn encoding(&self) -> String {
        match &self.domain {
            Domain::Integer(_) => format!("{}-byte offsets", self.width),
            Domain::Float => format!("{}-byte floats", self.width),
            Domain::Codes(dictionary) => format!("dictionary of {}", dictionary.len()),
            Domain::Text(_) => "text".to_owned(),
        }
    }
}
