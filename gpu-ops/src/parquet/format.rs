//! How a column's PLAIN values are read as an Arrow type.

use arrow::datatypes::DataType;
use parquet::basic::Type;
use parquet::schema::types::ColumnDescriptor;

use crate::Result;
use crate::device::Arg;
use crate::error::unsupported;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Numbers(Numbers),
    /// With their length, if all have the same and so none is stored.
    Strings(Option<usize>),
}

/// As `FORMAT` in `values.cl`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Numbers {
    pub stride: usize,
    bits: usize,
    reading: Reading,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Reading {
    Unsigned,
    Signed,
    MostSignificantFirst,
}

impl Numbers {
    /// Spans and codes that stand for strings.
    pub const WORDS: Self = Self { stride: 64, bits: 64, reading: Reading::Unsigned };

    pub fn args(self) -> [Arg; 3] {
        [self.stride, self.bits, self.reading as usize].map(Arg::from)
    }
}

impl Format {
    /// It gives what the `parquet` crate does, for the pairs of types that need no arithmetic.
    pub fn of(column: &ColumnDescriptor, data_type: &DataType) -> Result<Self> {
        use DataType::*;
        use Reading::*;
        let bits = 8 * data_type.primitive_width().unwrap_or(0);
        let numbers = |stride, reading| {
            Self::Numbers(Numbers { stride, bits: bits.clamp(1, stride), reading })
        };
        let length = usize::try_from(column.type_length()).unwrap_or(0);
        Ok(match (column.physical_type(), data_type) {
            (Type::BOOLEAN, Boolean) => numbers(1, Unsigned),
            (Type::INT32, UInt8 | UInt16 | UInt32) | (Type::FLOAT, Float32) => {
                numbers(32, Unsigned)
            }
            (Type::INT64, UInt64) | (Type::DOUBLE, Float64) => numbers(64, Unsigned),
            (Type::INT32, Int8 | Int16 | Int32 | Date32 | Time32(_))
            | (Type::INT32, Decimal32(..) | Decimal64(..) | Decimal128(..)) => numbers(32, Signed),
            (Type::INT64, Int64 | Date64 | Time64(_) | Timestamp(..) | Duration(_))
            | (Type::INT64, Decimal64(..) | Decimal128(..)) => numbers(64, Signed),
            (Type::FIXED_LEN_BYTE_ARRAY, Decimal32(..) | Decimal64(..) | Decimal128(..))
                if (1..=bits / 8).contains(&length) =>
            {
                numbers(8 * length, MostSignificantFirst)
            }
            (Type::FIXED_LEN_BYTE_ARRAY, &FixedSizeBinary(size @ 1..))
                if size == column.type_length() =>
            {
                Self::Strings(Some(length))
            }
            (Type::BYTE_ARRAY, Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView) => {
                Self::Strings(None)
            }
            (stored, _) => {
                return Err(unsupported!("{data_type} stored as {stored} has no kernel"));
            }
        })
    }

    /// The fewest bytes that hold `count` PLAIN values.
    pub fn least_bytes(self, count: usize) -> usize {
        match self {
            Self::Numbers(numbers) => count.saturating_mul(numbers.stride).div_ceil(8),
            Self::Strings(length) => count.saturating_mul(length.unwrap_or(size_of::<u32>())),
        }
    }
}
