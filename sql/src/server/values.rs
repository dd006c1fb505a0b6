//! Values in PostgreSQL's text and binary formats.
//!
//! `datafusion-postgres` has an encoder too. It sends a NULL interval as zero and a far date as NULL, drops
//! the minutes of a time zone's offset, and fails on decimals of over 28 digits.

use std::fmt::Write;

use bytes::{BufMut, BytesMut};
use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::datatypes::{
    DataType, Date32Type, FieldRef, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
    IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit, Time64MicrosecondType, TimeUnit,
    TimestampMicrosecondType,
};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::common::exec_datafusion_err;
use datafusion_postgres::arrow_pg::datatypes::into_pg_type;

use crate::{Error, Result};

/// PostgreSQL counts from the year 2000.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROSECONDS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;

const TEXT: FormatOptions = FormatOptions::new()
    .with_display_error(false)
    .with_null("NULL")
    .with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"))
    .with_timestamp_tz_format(Some("%Y-%m-%d %H:%M:%S%.f%::z"));

/// Appends the bytes of a row's value, which is not NULL.
pub type Writer<'a> = Box<dyn Fn(usize, &mut BytesMut) -> Result<()> + 'a>;

/// The type as which a column is sent. It is None for one that PostgreSQL lacks, which is sent as text.
pub fn wire_type(data_type: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match data_type {
        Int8 | UInt8 => Int16,
        UInt16 => Int32,
        UInt32 => Int64,
        UInt64 => Decimal128(20, 0),
        Float16 => Float32,
        Decimal32(digits, scale) | Decimal64(digits, scale) => Decimal128(*digits, *scale),
        Null | Utf8 | LargeUtf8 | Utf8View => Utf8View,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => LargeBinary,
        Date64 => Date32,
        Time32(_) | Time64(_) => Time64(TimeUnit::Microsecond),
        Timestamp(_, zone) => Timestamp(TimeUnit::Microsecond, zone.clone()),
        Interval(_) | Duration(_) => Interval(IntervalUnit::MonthDayNano),
        Dictionary(_, values) => return wire_type(values),
        List(item) | LargeList(item) | FixedSizeList(item, _) if is_scalar(item) => {
            DataType::new_list(wire_type(item.data_type())?, true)
        }
        Boolean | Int16 | Int32 | Int64 | Float32 | Float64 | Decimal128(..) | Decimal256(..)
        | Date32 => data_type.clone(),
        _ => return None,
    })
}

fn is_scalar(item: &FieldRef) -> bool {
    !item.data_type().is_nested() && !matches!(item.data_type(), DataType::Decimal256(..))
}

/// Appends a value's length and then the value, or -1 if it is NULL.
pub fn write_framed(
    write: &Writer,
    column: &dyn Array,
    row: usize,
    out: &mut BytesMut,
) -> Result<()> {
    out.put_i32(-1);
    if column.is_valid(row) {
        let start = out.len();
        write(row, out)?;
        let len = i32::try_from(out.len() - start).map_err(|_| too_large("a value"))?;
        out[start - size_of::<i32>()..start].copy_from_slice(&len.to_be_bytes());
    }
    Ok(())
}

/// For a column of its [`wire_type`], or of one that has none.
pub fn text(column: &dyn Array) -> Result<Writer<'_>> {
    let formatter = ArrayFormatter::try_new(column, &TEXT)?;
    let plain = move |row, out: &mut BytesMut| Ok(formatter.value(row).write(out)?);
    Ok(match column.data_type() {
        DataType::Boolean => writing(move |row, out| {
            out.put_u8(if column.as_boolean().value(row) { b't' } else { b'f' })
        }),
        DataType::Float32 | DataType::Float64 => Box::new(move |row, out| {
            plain(row, out)?;
            if out.ends_with(b"inf") {
                out.truncate(out.len() - "inf".len());
                out.put_slice(b"Infinity");
            }
            Ok(())
        }),
        DataType::LargeBinary => Box::new(move |row, out| {
            out.put_slice(b"\\x");
            plain(row, out)
        }),
        DataType::Timestamp(_, Some(_)) => Box::new(move |row, out| {
            plain(row, out)?;
            // The offset's seconds and minutes are left out if they are zero.
            while out.ends_with(b":00") {
                out.truncate(out.len() - ":00".len());
            }
            Ok(())
        }),
        DataType::Interval(_) => Box::new(move |row, out| {
            Ok(write_interval(column.as_primitive::<IntervalMonthDayNanoType>().value(row), out)?)
        }),
        DataType::List(item) if is_scalar(item) => text_of_lists(column)?,
        _ => Box::new(plain),
    })
}

fn write_interval(interval: IntervalMonthDayNano, out: &mut BytesMut) -> std::fmt::Result {
    let IntervalMonthDayNano { months, days, nanoseconds } = interval;
    for (count, unit) in [(months / 12, "year"), (months % 12, "mon"), (days, "day")] {
        if count != 0 {
            write!(out, "{count} {unit}{} ", if count == 1 { "" } else { "s" })?;
        }
    }
    let (sign, micros) =
        (if nanoseconds < 0 { "-" } else { "" }, nanoseconds.unsigned_abs() / 1000);
    let (seconds, fraction) = (micros / 1_000_000, micros % 1_000_000);
    write!(out, "{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    if fraction > 0 { write!(out, ".{fraction:06}") } else { Ok(()) }
}

fn text_of_lists(column: &dyn Array) -> Result<Writer<'_>> {
    let items = column.as_list::<i32>().values();
    let write_item = text(items)?;
    Ok(Box::new(move |row, out| {
        out.put_u8(b'{');
        for (position, item) in items_of(column, row).enumerate() {
            out.put_slice(if position > 0 { b"," } else { b"" });
            if items.is_null(item) {
                out.put_slice(b"NULL");
                continue;
            }
            let mut bytes = BytesMut::new();
            write_item(item, &mut bytes)?;
            let is_special =
                |byte: &u8| b"{},\"\\\x0b".contains(byte) || byte.is_ascii_whitespace();
            if !(bytes.is_empty()
                || bytes.eq_ignore_ascii_case(b"NULL")
                || bytes.iter().any(is_special))
            {
                out.put_slice(&bytes);
                continue;
            }
            let escaped =
                String::from_utf8_lossy(&bytes).replace('\\', "\\\\").replace('"', "\\\"");
            write!(out, "\"{escaped}\"")?;
        }
        out.put_u8(b'}');
        Ok(())
    }))
}

/// As [`text`].
pub fn binary(column: &dyn Array) -> Result<Writer<'_>> {
    macro_rules! value {
        ($type:ty, $row:expr) => {
            column.as_primitive::<$type>().value($row)
        };
    }
    Ok(match column.data_type() {
        DataType::Boolean => {
            writing(move |row, out| out.put_u8(column.as_boolean().value(row).into()))
        }
        DataType::Int16 => writing(move |row, out| out.put_i16(value!(Int16Type, row))),
        DataType::Int32 => writing(move |row, out| out.put_i32(value!(Int32Type, row))),
        DataType::Int64 => writing(move |row, out| out.put_i64(value!(Int64Type, row))),
        DataType::Float32 => writing(move |row, out| out.put_f32(value!(Float32Type, row))),
        DataType::Float64 => writing(move |row, out| out.put_f64(value!(Float64Type, row))),
        DataType::Time64(_) => {
            writing(move |row, out| out.put_i64(value!(Time64MicrosecondType, row)))
        }
        DataType::LargeBinary => {
            writing(move |row, out| out.put_slice(column.as_binary::<i64>().value(row)))
        }
        DataType::Date32 => Box::new(move |row, out| {
            let days = value!(Date32Type, row).checked_sub(EPOCH_DAYS);
            days.map(|days| out.put_i32(days)).ok_or_else(|| too_large("a date"))
        }),
        DataType::Timestamp(..) => Box::new(move |row, out| {
            let micros = value!(TimestampMicrosecondType, row).checked_sub(EPOCH_MICROSECONDS);
            micros.map(|micros| out.put_i64(micros)).ok_or_else(|| too_large("a timestamp"))
        }),
        DataType::Interval(_) => writing(move |row, out| {
            let interval = value!(IntervalMonthDayNanoType, row);
            out.put_i64(interval.nanoseconds / 1000);
            out.put_i32(interval.days);
            out.put_i32(interval.months);
        }),
        DataType::Decimal128(..) | DataType::Decimal256(..) => {
            let formatter = ArrayFormatter::try_new(column, &TEXT)?;
            writing(move |row, out| write_numeric(&formatter.value(row).to_string(), out))
        }
        DataType::List(item) if is_scalar(item) => binary_of_lists(column)?,
        _ => text(column)?,
    })
}

/// A `numeric` has digits in base 10,000, and says which power of that the first one counts.
fn write_numeric(text: &str, out: &mut BytesMut) {
    const NEGATIVE: u16 = 0x4000;
    let magnitude = text.trim_start_matches('-');
    let (whole, fraction) = magnitude.split_once('.').unwrap_or((magnitude, ""));
    let (before, after) = (whole.len().next_multiple_of(4), fraction.len().next_multiple_of(4));
    let padded = format!("{whole:0>before$}{fraction:0<after$}");
    out.put_u16((padded.len() / 4) as u16);
    out.put_i16((before / 4) as i16 - 1);
    out.put_u16(if text.starts_with('-') { NEGATIVE } else { 0 });
    out.put_u16(fraction.len() as u16);
    for digits in padded.as_bytes().chunks(4) {
        out.put_u16(digits.iter().fold(0, |number, digit| 10 * number + u16::from(digit - b'0')));
    }
}

fn binary_of_lists(column: &dyn Array) -> Result<Writer<'_>> {
    let items = column.as_list::<i32>().values();
    let item_type =
        into_pg_type(items.data_type()).map_err(|error| Error::External(error.into()))?;
    let write_item = binary(items)?;
    Ok(Box::new(move |row, out| {
        let mut places = items_of(column, row);
        let (dimensions, lower_bound) = (i32::from(!places.is_empty()), 1);
        out.put_i32(dimensions);
        out.put_i32(places.clone().any(|item| items.is_null(item)).into());
        out.put_u32(item_type.oid());
        if dimensions > 0 {
            out.put_i32(places.len() as i32);
            out.put_i32(lower_bound);
        }
        places.try_for_each(|item| write_framed(&write_item, items, item, out))
    }))
}

fn items_of(lists: &dyn Array, row: usize) -> std::ops::Range<usize> {
    let offsets = lists.as_list::<i32>().value_offsets();
    offsets[row] as usize..offsets[row + 1] as usize
}

/// A writer that cannot fail.
fn writing<'a>(write: impl Fn(usize, &mut BytesMut) + 'a) -> Writer<'a> {
    Box::new(move |row, out| {
        write(row, out);
        Ok(())
    })
}

fn too_large(what: &str) -> Error {
    exec_datafusion_err!("{what} is too large for PostgreSQL's protocol")
}
