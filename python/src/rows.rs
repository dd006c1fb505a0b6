//! Rows as tuples of Python's own values. The common types are converted here, and pyarrow does the rest.

use arrow_pyarrow::ToPyArrow;
use chrono::TimeDelta;
use lanesql::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use lanesql::arrow::compute::{CastOptions, cast_with_options};
use lanesql::arrow::datatypes::{
    DataType, Date32Type, Float64Type, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType,
    IntervalUnit, TimeUnit, TimestampMicrosecondType,
};
use lanesql::arrow::temporal_conversions::{date32_to_datetime, timestamp_us_to_datetime};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use pyo3::{IntoPyObject, IntoPyObjectExt};

use crate::errors::{self, exception};

type Values<'py> = Vec<Bound<'py, PyAny>>;

pub fn append(tuples: &Bound<PyList>, batch: &RecordBatch) -> PyResult<()> {
    let py = tuples.py();
    let columns: Vec<Values> =
        batch.columns().iter().map(|column| values(py, column)).collect::<PyResult<_>>()?;
    let tuple =
        |row: usize| PyTuple::new(py, columns.iter().map(|column: &Values| column[row].clone()));
    (0..batch.num_rows()).try_for_each(|row| tuples.append(tuple(row)?))
}

fn values<'py>(py: Python<'py>, column: &ArrayRef) -> PyResult<Values<'py>> {
    use DataType::*;
    let cast = |to: DataType| {
        let exact = CastOptions { safe: false, ..Default::default() };
        cast_with_options(column, &to, &exact).map_err(|error| errors::of(py, error))
    };
    let too_far =
        || exception(py, "DataError", "a date is outside Python's years 1 to 9999; use to_arrow()");
    match column.data_type() {
        Dictionary(_, plain) => values(py, &cast(*plain.clone())?),
        Boolean => each(py, column.as_boolean(), Ok),
        Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 => {
            each(py, cast(Int64)?.as_primitive::<Int64Type>(), Ok)
        }
        Float16 | Float32 | Float64 => each(py, cast(Float64)?.as_primitive::<Float64Type>(), Ok),
        Utf8 | LargeUtf8 | Utf8View => each(py, cast(Utf8View)?.as_string_view(), Ok),
        Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => {
            let decimal = py.import("decimal")?.getattr("Decimal")?;
            each(py, cast(Utf8View)?.as_string_view(), |digits| decimal.call1((digits,)))
        }
        Date32 | Date64 => each(py, cast(Date32)?.as_primitive::<Date32Type>(), |days| {
            date32_to_datetime(days)
                .and_then(|time| time.date().into_pyobject(py).ok())
                .ok_or_else(too_far)
        }),
        Timestamp(_, None) => {
            let times = cast(Timestamp(TimeUnit::Microsecond, None))?;
            each(py, times.as_primitive::<TimestampMicrosecondType>(), |micros| {
                timestamp_us_to_datetime(micros)
                    .and_then(|time| time.into_pyobject(py).ok())
                    .ok_or_else(too_far)
            })
        }
        Interval(_) => {
            let intervals = cast(Interval(IntervalUnit::MonthDayNano))?;
            each(py, intervals.as_primitive::<IntervalMonthDayNanoType>(), |interval| {
                Ok(length(interval))
            })
        }
        // Python's times have no nanoseconds.
        Timestamp(_, zone) => {
            by_pyarrow(py, &cast(Timestamp(TimeUnit::Microsecond, zone.clone()))?)
        }
        Time64(_) => by_pyarrow(py, &cast(Time64(TimeUnit::Microsecond))?),
        Duration(_) => by_pyarrow(py, &cast(Duration(TimeUnit::Microsecond))?),
        _ => by_pyarrow(py, column),
    }
}

fn each<'py, T, U: IntoPyObject<'py>>(
    py: Python<'py>,
    values: impl IntoIterator<Item = Option<T>>,
    convert: impl Fn(T) -> PyResult<U>,
) -> PyResult<Values<'py>> {
    values.into_iter().map(|value| value.map(&convert).transpose()?.into_bound_py_any(py)).collect()
}

/// A month counts as 30 days, as it does when intervals are compared.
fn length(IntervalMonthDayNano { months, days, nanoseconds }: IntervalMonthDayNano) -> TimeDelta {
    TimeDelta::days(30 * i64::from(months) + i64::from(days)) + TimeDelta::nanoseconds(nanoseconds)
}

fn by_pyarrow<'py>(py: Python<'py>, column: &ArrayRef) -> PyResult<Values<'py>> {
    column.to_data().to_pyarrow(py)?.call_method0("to_pylist")?.extract()
}
