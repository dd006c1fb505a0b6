//! Dates and times to and from text, against `chrono`.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, StringArray, TimestampNanosecondArray};
use arrow::compute::{CastOptions, cast, cast_with_options, is_null, nullif};
use arrow::datatypes::{DataType, TimeUnit};
use arrow::util::display::FormatOptions;
use chrono::{DateTime, NaiveDate, NaiveDateTime};
use lanesql_gpu_ops::{Error, Expr};
use rand::Rng;

use crate::arrays::{batch, drawn};
use crate::cases::{Sample, for_any, small_samples};
use crate::device::{Storage, job};
use crate::expressions::{Outcome, check};

const NANOSECONDS: DataType = DataType::Timestamp(TimeUnit::Nanosecond, None);

/// Up to `most` ticks from 1970, some of them round.
fn timestamps(sample: Sample, most: i64, unit: TimeUnit, zone: Option<&str>) -> ArrayRef {
    let mut random = sample.random();
    let mut ticks = |step: i64| random.random_range(-most..most) / step * step;
    let pool = Vec::from_iter((0..300).map(|number| ticks(1000_i64.pow(number % 4))));
    let data_type = DataType::Timestamp(unit, zone.map(Arc::from));
    drawn(&mut random, &cast(&Int64Array::from(pool), &data_type).unwrap(), sample.rows)
}

fn written(values: &ArrayRef, format: &str) -> Outcome {
    let format_options = FormatOptions::new()
        .with_timestamp_format(Some(format))
        .with_timestamp_tz_format(Some(format));
    cast_with_options(values, &DataType::Utf8, &CastOptions { safe: false, format_options })
}

#[test]
fn timestamps_are_written_as_chrono_writes_them() {
    let formats = [
        "%Y-%m",
        "é%%",
        "%F %T%.f",
        "%a %A %b %B %e %-d %y %q",
        "%G %g %V %U %W %u %w %j %_j %-Y",
        "%I %l %k %p %P %s %f %.3f %6f",
    ];
    for_any(small_samples(), |sample| {
        // The first has a few years, which fit a dictionary, and the second has years of six digits.
        let arrays = [
            timestamps(sample, 1 << 56, TimeUnit::Nanosecond, Some("America/St_Johns")),
            timestamps(sample, 1 << 42, TimeUnit::Second, None),
        ];
        for format in formats {
            check(Storage::CODED, &arrays, |a, b| {
                let both = [a, b].into_iter().zip(&arrays);
                both.map(|(own, array)| (own.format_time(format), written(array, format))).collect()
            });
        }
        check(Storage::CODED, &arrays, |a, _| {
            vec![(a.format_time("%z %:z"), written(&arrays[0], "%z %:z"))]
        });
    });
}

fn chronos_readings(texts: &ArrayRef, format: &str) -> ArrayRef {
    let read = |text: &str| {
        let time = (DateTime::parse_from_str(text, format).map(|time| time.naive_utc()))
            .or_else(|_| NaiveDateTime::parse_from_str(text, format))
            .or_else(|_| NaiveDate::parse_from_str(text, format).map(NaiveDateTime::from));
        time.ok()?.and_utc().timestamp_nanos_opt()
    };
    let times = texts.as_string::<i32>().iter().map(|text| read(text?));
    Arc::new(times.collect::<TimestampNanosecondArray>())
}

#[test]
fn what_chrono_writes_is_read_as_chrono_reads_it() {
    let formats =
        ["%-d/%-m/%Y", "%y%m%d %-I:%M %p", "%d/%b/%Y:%T %z", "%B %d, %Y é %T%.f", "%FT%T%.3f%:z"];
    for_any(small_samples(), |sample| {
        let times = timestamps(sample, 1 << 61, TimeUnit::Nanosecond, Some("-03:30"));
        for format in formats {
            let texts = written(&times, format).unwrap();
            check(Storage::TEXT, &[texts.clone(), texts.clone()], |a, _| {
                vec![(a.parse_time(format, &NANOSECONDS), Ok(chronos_readings(&texts, format)))]
            });

            // A damaged string is left to the host, unless it is still plain.
            let (job, texts) = (job(), damaged(&texts));
            let rows = Storage::TEXT.scan(&job, &batch([("text", texts.clone())]));
            let read = rows.column("text").unwrap().parse_time(format, &NANOSECONDS).unwrap();
            let read = rows.collect(&job, &[read]).unwrap().column(0).clone();
            let expected = nullif(&chronos_readings(&texts, format), &is_null(&read).unwrap());
            assert_eq!(&read, &expected.unwrap(), "{format}");
            assert!(read.null_count() < read.len(), "{format}");
        }
    });
}

/// Each string with one character dropped or changed.
fn damaged(texts: &ArrayRef) -> ArrayRef {
    let damage = |(row, text): (usize, Option<&str>)| {
        let mut characters = Vec::from_iter(text?.chars());
        let place = row / 4 % characters.len();
        characters.splice(place..=place, [Some('3'), Some('x'), Some(' '), None][row % 4]);
        Some(String::from_iter(characters))
    };
    Arc::new(texts.as_string::<i32>().iter().enumerate().map(damage).collect::<StringArray>())
}

#[test]
fn formats_without_a_kernel_are_refused() {
    let column = |data_type| Expr::new_column("value", &data_type).unwrap();
    let (text, time) = (column(DataType::Utf8), column(DataType::Time32(TimeUnit::Second)));
    for format in ["%Y-%m", "%F %H", "%F %I:%M", "%F %d", "%F %z", "%s", "%Q"] {
        let read = text.parse_time(format, &NANOSECONDS);
        assert!(matches!(read, Err(Error::Unsupported(_))), "{format}");
    }
    for format in ["%Y", "%z", "%Z", "%Q", &"x".repeat(300)] {
        assert!(matches!(time.format_time(format), Err(Error::Unsupported(_))), "{format}");
    }
}
