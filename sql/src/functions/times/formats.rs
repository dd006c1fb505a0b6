//! `strftime` and `strptime`. DataFusion has both under other names, with the formats of `chrono`.

use std::sync::LazyLock;

use chrono::format::{Parsed, StrftimeItems};
use datafusion::arrow::array::TimestampMicrosecondArray;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{ScalarValue, plan_err};
use datafusion::functions::datetime::to_timestamp_micros;
use datafusion::functions::expr_fn::to_char;
use datafusion::logical_expr::{
    ColumnarValue, Expr, Operator, ScalarFunctionArgs, binary_expr, cast, lit,
};
use lanesql_engine::own::{Nulls, OwnScalar};

use super::Time;
use crate::Result;
use crate::corrections::expressions::Function;
use crate::corrections::times::zones::UTC;
use crate::functions::macros::{Call, Macro};
use crate::functions::patterns::{map_rows, result};

pub static MACROS: &[Macro] = &[
    Macro::new("strftime", 2..=2, strftime),
    Macro::new("strptime", 2..=2, |call| {
        strptime(call, |text, format| PARSE.call(vec![text, format]))
    }),
    Macro::new("try_strptime", 2..=2, |call| {
        let typed = lit(ScalarValue::TimestampMicrosecond(Some(0), None));
        strptime(call, |text, format| TRY_PARSE.call(vec![text, format, typed]))
    }),
];

/// The letters that mean the same to `chrono`, and those of them that a `-` strips of their padding.
const SAME: &str = "aAbBdGhHIjmMpSTuUVwWyY%";
const PADDED: &str = "dHIjmMSy";

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Read,
    WriteLocal,
    WriteZoned,
}

/// A format in the spelling of `chrono`.
#[derive(Default)]
struct Format {
    text: String,
    /// The letter of each field.
    fields: String,
}

impl Format {
    fn of(call: &Call, position: usize, purpose: Purpose) -> Result<Self> {
        let mut format = Self::default();
        format.push(call.constant_text(position, "its format")?, purpose)?;
        Ok(format)
    }

    fn push(&mut self, written: &str, purpose: Purpose) -> Result<()> {
        let mut characters = written.chars().peekable();
        while let Some(character) = characters.next() {
            if character != '%' {
                self.text.push(character);
                continue;
            }
            let flag = characters.next_if_eq(&'-').map_or("", |_| "-");
            let field = String::from_iter(characters.next());
            let is_among = |letters: &str| !field.is_empty() && letters.contains(&field);
            self.fields += &field;
            match (flag, field.as_str(), purpose) {
                ("-", ..) if is_among(PADDED) => self.text.extend(["%-", &field]),
                ("", ..) if is_among(SAME) => self.text.extend(["%", &field]),
                ("", "c", _) => self.push("%x %X", purpose)?,
                ("", "x" | "F", _) => self.push("%Y-%m-%d", purpose)?,
                ("", "X", _) => self.push("%H:%M:%S", purpose)?,
                // This reads any number of digits, and the point before them.
                ("", "f" | "g" | "n", Purpose::Read) if self.text.ends_with('.') => {
                    self.text.pop();
                    self.text += "%.f";
                }
                ("", "g", _) => self.text += "%3f",
                ("", "f", _) => self.text += "%6f",
                ("", "n", _) => self.text += "%9f",
                ("", "z", Purpose::Read) => self.text += "%#z",
                ("", "z", Purpose::WriteZoned) => self.text += "%:z",
                ("", "z", Purpose::WriteLocal) => self.text += "+00",
                ("", "Z", Purpose::WriteLocal) => {}
                ("", "Z", _) => self.text += "%Z",
                _ => {
                    return plan_err!("the format '{written}' has an unknown field %{flag}{field}");
                }
            }
        }
        Ok(())
    }

    fn has_any(&self, letters: &str) -> bool {
        self.fields.contains(|field| letters.contains(field))
    }
}

/// DuckDB takes the two arguments in either order.
fn strftime(call: &Call) -> Result<Expr> {
    let format = usize::from(!call.types[1].is_temporal());
    let time = Time::dated(call, 1 - format)?;
    let purpose = if time.zone().is_some() { Purpose::WriteZoned } else { Purpose::WriteLocal };
    Ok(to_char(time.value, lit(Format::of(call, format, purpose)?.text)))
}

/// `parse` takes a text and a format, and gives a timestamp with no zone.
fn strptime(call: &Call, parse: impl FnOnce(Expr, Expr) -> Expr) -> Result<Expr> {
    let (mut text, mut format) = (call.text(0)?, Format::of(call, 1, Purpose::Read)?);
    // `chrono` wants a whole date, and drops a time that is not whole. So what is missing is appended.
    let (has_day, has_time) = (format.has_any("jUVW"), format.has_any("HIMSTzZ"));
    let defaults = [
        (!format.has_any("GyY"), " %Y", " 1900"),
        (!has_day && !format.has_any("bBhm"), " %m", " 01"),
        (!has_day && !format.has_any("d"), " %d", " 01"),
        (has_time && !format.has_any("HIT"), " %H", " 00"),
        (has_time && !format.has_any("MT"), " %M", " 00"),
        (format.has_any("I") && !format.has_any("p"), " %p", " AM"),
    ];
    let mut appended = String::new();
    for (_, field, value) in defaults.into_iter().filter(|(is_missing, ..)| *is_missing) {
        format.text += field;
        appended += value;
    }
    if !appended.is_empty() {
        text = binary_expr(text, Operator::StringConcat, lit(appended));
    }
    let time = parse(text, lit(&format.text));
    let instant = DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into()));
    Ok(if format.has_any("zZ") { cast(time, instant) } else { time })
}

/// DataFusion's own, in the form that gives a time with no zone whatever the session's is.
pub static PARSE: Function = LazyLock::new(|| to_timestamp_micros(&ConfigOptions::default()));

/// The same, but NULL where the text does not fit the format.
pub static TRY_PARSE: Function =
    LazyLock::new(|| OwnScalar::udf("try_strptime", 2, Nulls::AtLeastStrict, try_parse));

fn try_parse(call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    let parse = |text: &str, format: &String| {
        let mut fields = Parsed::new();
        chrono::format::parse(&mut fields, text, StrftimeItems::new(format)).ok()?;
        let local = match fields.hour_mod_12() {
            Some(_) => fields.to_naive_datetime_with_offset(0).ok()?,
            None => fields.to_naive_date().ok()?.into(),
        };
        let offset = i64::from(fields.offset().unwrap_or(0));
        Some(local.and_utc().timestamp_micros() - offset * super::SECOND)
    };
    let owned = |format: &str| {
        if format.contains("%Z") {
            return plan_err!(
                "try_strptime cannot read the name of a zone, only an offset with %z"
            );
        }
        Ok(format.to_owned())
    };
    let times = map_rows(&call, owned, |text, format| Ok(parse(text, format)))?;
    result(&call, TimestampMicrosecondArray::from(times))
}
