//! Time zones, against Arrow's kernels and `chrono`.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{ArrayRef, AsArray, Int64Array, IntervalMonthDayNanoArray};
use arrow::compute::kernels::numeric::add;
use arrow::compute::{DatePart as ArrowPart, cast, date_part, nullif};
use arrow::datatypes::{DataType, Int64Type, IntervalMonthDayNano, TimeUnit};
use chrono::{DateTime, NaiveDateTime, Offset, TimeZone, Timelike};
use lanesql_gpu_ops::DatePart;

use crate::device::{Storage, is_simulated};
use crate::expressions::{Outcome, check};

/// With changes of half an hour, at midnight, of a whole day, and less than a week apart.
const ZONES: [&str; 5] =
    ["America/New_York", "Australia/Lord_Howe", "America/Sao_Paulo", "Pacific/Apia", "Asia/Gaza"];

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

fn utc(seconds: i64) -> NaiveDateTime {
    DateTime::from_timestamp(seconds, 0).unwrap().naive_utc()
}

fn offset_at(zone: Tz, seconds: i64) -> i64 {
    zone.offset_from_utc_datetime(&utc(seconds)).fix().local_minus_utc().into()
}

/// Seconds around the times at which the zone's clocks change, in UTC and by those clocks.
fn around_changes(zone: Tz) -> Int64Array {
    let days = if is_simulated() { 15_000..15_400 } else { -45_000..50_000 };
    let changes = days.filter(|day| offset_at(zone, day * DAY) != offset_at(zone, (day + 1) * DAY));
    let halves = changes.step_by(7).flat_map(|day| (-80..80).map(move |half| day * DAY + half * 1800));
    let far = [-90_000 * DAY, 90_000 * DAY];
    halves.chain(far).flat_map(|seconds| [Some(seconds - 1), Some(seconds)]).chain([None]).collect()
}

fn timestamps(seconds: &Int64Array, zone: Option<&str>) -> ArrayRef {
    cast(seconds, &DataType::Timestamp(TimeUnit::Second, zone.map(Arc::from))).unwrap()
}

/// Calls `test` with each zone's name and rules, some seconds, and those as instants and as local times.
fn for_each_zone(test: impl Fn(&str, Tz, &Int64Array, &[ArrayRef; 2])) {
    for name in ZONES {
        let zone = name.parse().unwrap();
        let seconds = around_changes(zone);
        test(name, zone, &seconds, &[Some(name), None].map(|zone| timestamps(&seconds, zone)));
    }
}

fn each(seconds: &Int64Array, zone: Option<&str>, function: impl Fn(i64) -> i64) -> Outcome {
    Ok(timestamps(&seconds.unary(function), zone))
}

fn latest_instant(zone: Tz, local: i64) -> i64 {
    let offset = zone.offset_from_local_datetime(&utc(local)).latest();
    local - offset.map_or(offset_at(zone, local - DAY), |it| it.fix().local_minus_utc().into())
}

#[test]
fn instants_have_the_fields_of_their_zone() {
    for_each_zone(|_, zone, seconds, arrays| {
        for storage in [Storage::CODED, Storage::CODED.in_chunks(9)] {
            check(storage, arrays, |a, _| {
                vec![
                    (a.date_part(DatePart::Hour), date_part(&arrays[0], ArrowPart::Hour)),
                    (a.cast(&DataType::Date32), cast(&arrays[0], &DataType::Date32)),
                    (a.wall_time(), each(seconds, None, |at| at + offset_at(zone, at))),
                ]
            });
        }
    });
}

#[test]
fn local_times_become_instants() {
    for_each_zone(|name, zone, seconds, arrays| {
        let fine = DataType::Timestamp(TimeUnit::Nanosecond, Some(name.into()));
        check(Storage::CODED, arrays, |_, b| {
            vec![
                (b.try_cast(&fine), cast(&arrays[1], &fine)),
                (b.in_zone(name), each(seconds, Some(name), |local| latest_instant(zone, local))),
            ]
        });
    });
}

#[test]
fn an_hour_that_comes_twice_starts_under_its_own_offset() {
    for_each_zone(|name, zone, seconds, arrays| {
        let start_of_hour = |at: i64| {
            let offset = offset_at(zone, at);
            let time = utc(at + offset);
            let start = at - i64::from(60 * time.minute() + time.second());
            if offset_at(zone, start) == offset { start } else { latest_instant(zone, start + offset) }
        };
        check(Storage::CODED, arrays, |a, _| {
            vec![(a.date_trunc(DatePart::Hour), each(seconds, Some(name), start_of_hour))]
        });
    });
}

#[test]
fn days_are_added_on_the_clocks_of_a_zone() {
    for_each_zone(|name, zone, seconds, arrays| {
        let tomorrow = |at: i64| at + offset_at(zone, at) + DAY;
        let is_unclear = |at| zone.from_local_datetime(&utc(tomorrow(at))).single().is_none();
        let unclear = seconds.iter().map(|at| at.map(is_unclear)).collect();
        let clear = nullif(&arrays[0], &unclear).unwrap();
        assert!(clear.null_count() > 1);
        let day = IntervalMonthDayNanoArray::new_scalar(IntervalMonthDayNano::new(0, 1, 0));
        let in_arrow = cast(&add(&clear, &day).unwrap(), &DataType::Int64).unwrap();
        let (zero, one) = (0.into(), 1.into());
        check(Storage::CODED, arrays, |a, _| {
            vec![
                (
                    a.add_interval(&zero, &one, &zero),
                    Ok(timestamps(in_arrow.as_primitive::<Int64Type>(), Some(name))),
                ),
                (
                    a.add_interval_in_zone(&zero, &one, &zero),
                    each(seconds, Some(name), |at| latest_instant(zone, tomorrow(at))),
                ),
            ]
        });
    });
}
