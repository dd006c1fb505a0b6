//! Dates and times, against Arrow's kernels.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, IntervalMonthDayNanoArray};
use arrow::compute::kernels::numeric::add;
use arrow::compute::{DatePart as ArrowPart, cast, date_part};
use arrow::datatypes::{DataType, IntervalMonthDayNano, TimeUnit};
use lanesql_gpu_ops::DatePart;
use rand::Rng;

use crate::arrays::drawn;
use crate::cases::{Sample, for_any, small_samples};
use crate::device::Storage;
use crate::expressions::check;

/// Dates, and timestamps in a zone, from some centuries either side of 1970.
fn dates_and_times(sample: Sample) -> [ArrayRef; 2] {
    let mut random = sample.random();
    let zoned = DataType::Timestamp(TimeUnit::Millisecond, Some("-03:30".into()));
    [(DataType::Int32, DataType::Date32, 1), (DataType::Int64, zoned, 86_400_000)].map(
        |(ticks, data_type, per_day)| {
            let most = 200_000 * per_day;
            let others = std::iter::repeat_with(|| random.random_range(-most..most));
            let pool = Vec::from_iter([-most, most, 0, -1].into_iter().chain(others).take(300));
            let pool = cast(&cast(&Int64Array::from(pool), &ticks).unwrap(), &data_type).unwrap();
            drawn(&mut random, &pool, sample.rows)
        },
    )
}

#[test]
fn the_parts_of_a_date_are_arrows() {
    let parts = [
        (DatePart::Year, ArrowPart::Year),
        (DatePart::IsoYear, ArrowPart::YearISO),
        (DatePart::Quarter, ArrowPart::Quarter),
        (DatePart::Month, ArrowPart::Month),
        (DatePart::Week, ArrowPart::Week),
        (DatePart::Day, ArrowPart::Day),
        (DatePart::DayOfYear, ArrowPart::DayOfYear),
        (DatePart::Hour, ArrowPart::Hour),
        (DatePart::Minute, ArrowPart::Minute),
    ];
    for_any(small_samples(), |sample| {
        let arrays = dates_and_times(sample);
        check(Storage::CODED, &arrays, |a, b| {
            itertools::iproduct!([a, b].into_iter().zip(&arrays), parts)
                .map(|((expr, array), (ours, theirs))| {
                    (expr.date_part(ours), date_part(array, theirs))
                })
                .collect()
        });
    });
}

#[test]
fn intervals_are_added_as_arrow_adds_them() {
    for_any((small_samples(), -30..30, -400..400), |(sample, months, days)| {
        let arrays = dates_and_times(sample);
        let interval = IntervalMonthDayNano::new(months, days, 0);
        let intervals: ArrayRef =
            Arc::new(IntervalMonthDayNanoArray::from(vec![interval; sample.rows]));
        check(Storage::CODED, &arrays, |a, b| {
            let moved =
                [a, b].map(|own| own.add_interval(&months.into(), &days.into(), &0_i64.into()));
            moved.into_iter().zip(arrays.iter().map(|array| add(array, &intervals))).collect()
        });
    });
}
