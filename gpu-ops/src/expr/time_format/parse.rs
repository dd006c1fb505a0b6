//! Reading a date or a timestamp: each item of its format takes the front off the rest of the string.
//! That rest is NULL from the first item that does not fit.

use arrow::datatypes::{DataType, TimeUnit};
use chrono::format::{Fixed, Item, Numeric};

use super::{Fraction, MONTHS, SHORT_MONTHS, is_item, items};
use crate::column::Range;
use crate::error::unsupported;
use crate::expr::calendar::SECOND;
use crate::expr::{Steps, WHOLE};
use crate::{Comparison, Expr, Result, TextFunction};

impl Expr {
    /// A string in this `format` as a `Date32`, or as a timestamp of nanoseconds with no zone. It is in UTC if
    /// the format has an offset. The format must have a whole date, and no time or one with minutes.
    ///
    /// It is NULL unless the string is plain: with the format's own spaces, names as they are written,
    /// no sign before the year and no leap second. [`usually`](Self::usually) can have the host read the rest.
    ///
    /// ```text
    /// s: ["9/2/2024", "30/2/2024"]   parse_time("%d/%m/%Y", Date32)   [2024-02-09, NULL]
    /// ```
    pub fn parse_time(&self, format: &str, to: &DataType) -> Result<Self> {
        self.check_text()?;
        let refusal = || unsupported!("reading {to} from '{format}' has no kernel");
        let (mut rest, mut fields) = (Rest(self.clone()), Fields::default());
        for item in items(format)? {
            if !fields.read(&item, &mut rest)? {
                return Err(refusal());
            }
        }
        let (seconds, nanoseconds) = fields.instant()?.ok_or_else(refusal)?;
        let ticks = match to {
            DataType::Date32 => seconds.plus(nanoseconds.over(SECOND)?)?.floor_div(86_400)?,
            DataType::Timestamp(TimeUnit::Nanosecond, None) => {
                seconds.times(SECOND)?.plus(nanoseconds)?
            }
            _ => return Err(refusal()),
        };
        ticks.fitted(to)?.only_if(&rest.0.byte_length()?.is_below(1)?)
    }
}

/// The fields that a format has.
#[derive(Default)]
struct Fields {
    year: Option<Expr>,
    month: Option<Expr>,
    day: Option<Expr>,
    hour: Option<Expr>,
    /// From 0 to 11.
    hour_of_half: Option<Expr>,
    /// 1 after noon.
    half: Option<Expr>,
    minute: Option<Expr>,
    second: Option<Expr>,
    nanosecond: Option<Expr>,
    /// In seconds.
    offset: Option<Expr>,
}

impl Fields {
    /// Says whether there is a kernel for the item. There is none for a field that comes twice.
    fn read(&mut self, item: &Item, rest: &mut Rest) -> Result<bool> {
        let (field, value) = match item {
            Item::Literal(text) | Item::Space(text) => return rest.text(text).map(|()| true),
            Item::Numeric(Numeric::Year, _) => (&mut self.year, rest.number(4, 0, 9999)?),
            // Years of two digits are those from 1970 to 2069.
            Item::Numeric(Numeric::YearMod100, _) => {
                (&mut self.year, rest.number(2, 0, 99)?.plus(30)?.floor_mod(100)?.plus(1970)?)
            }
            Item::Numeric(Numeric::Month, _) => (&mut self.month, rest.number(2, 1, 12)?),
            Item::Numeric(Numeric::Day, _) => (&mut self.day, rest.number(2, 1, 31)?),
            Item::Numeric(Numeric::Hour, _) => (&mut self.hour, rest.number(2, 0, 23)?),
            Item::Numeric(Numeric::Hour12, _) => {
                (&mut self.hour_of_half, rest.number(2, 1, 12)?.floor_mod(12)?)
            }
            Item::Numeric(Numeric::Minute, _) => (&mut self.minute, rest.number(2, 0, 59)?),
            Item::Numeric(Numeric::Second, _) => (&mut self.second, rest.number(2, 0, 59)?),
            Item::Numeric(Numeric::Nanosecond, _) => {
                (&mut self.nanosecond, rest.number(9, 0, SECOND - 1)?)
            }
            _ if let Some(fraction) = Fraction::of(item) => {
                rest.text(fraction.point)?;
                (&mut self.nanosecond, rest.exactly(fraction.digits)?.times(fraction.unit())?)
            }
            Item::Fixed(Fixed::Nanosecond) => (&mut self.nanosecond, rest.any_fraction()?),
            Item::Fixed(Fixed::LongMonthName) => (&mut self.month, rest.name(&MONTHS)?.plus(1)?),
            Item::Fixed(Fixed::ShortMonthName) => {
                (&mut self.month, rest.name(&SHORT_MONTHS)?.plus(1)?)
            }
            Item::Fixed(Fixed::LowerAmPm | Fixed::UpperAmPm) => {
                (&mut self.half, rest.name(&["AM", "PM", "am", "pm"])?.floor_mod(2)?)
            }
            _ if ["%z", "%:z", "%#z"].iter().any(|offset| is_item(item, offset)) => {
                (&mut self.offset, rest.offset()?)
            }
            _ => return Ok(false),
        };
        Ok(field.replace(value).is_none())
    }

    /// The seconds since 1970 and the nanoseconds after those, unless some field is missing.
    fn instant(self) -> Result<Option<(Expr, Expr)>> {
        let (Some(year), Some(month), Some(day)) = (self.year, self.month, self.day) else {
            return Ok(None);
        };
        let midnight = Expr::date_of(&year, &month, &day)?.times(86_400)?;
        let hour = match (self.hour, self.hour_of_half, self.half) {
            (hour, None, None) => hour,
            (None, Some(hour), Some(half)) => Some(half.times(12)?.plus(hour)?),
            _ => return Ok(None),
        };
        let or_zero = |field: Option<Expr>| field.unwrap_or(Expr::whole(0));
        let time = match (hour, self.minute, self.second, &self.nanosecond) {
            (None, None, None, None) if self.offset.is_none() => Expr::whole(0),
            (.., None, Some(_)) => return Ok(None),
            (Some(hour), Some(minute), second, _) => {
                hour.times(60)?.plus(minute)?.times(60)?.plus(or_zero(second))?
            }
            _ => return Ok(None),
        };
        Ok(Some((midnight.plus(time)?.minus(or_zero(self.offset))?, or_zero(self.nanosecond))))
    }
}

/// What is left of a string.
struct Rest(Expr);

impl Rest {
    fn starts_with(&self, text: &str) -> Result<Expr> {
        self.0.text(TextFunction::StartsWith, &[text.into()])
    }

    /// What is left after `text`, if it starts with that.
    fn after(&self, text: &str) -> Result<Expr> {
        self.0.substring(text.chars().count() as i64 + 1, None)
    }

    fn text(&mut self, text: &str) -> Result<()> {
        self.0 = self.after(text)?.only_if(&self.starts_with(text)?)?;
        Ok(())
    }

    /// The position among `names` of the one that comes next.
    fn name(&mut self, names: &[&str]) -> Result<Expr> {
        let (mut position, mut rest) = (Expr::null(&WHOLE)?, Expr::null(self.0.data_type())?);
        for (number, name) in names.iter().enumerate() {
            let is_next = self.starts_with(name)?;
            position = is_next.if_else(&Expr::whole(number as i128), &position)?;
            rest = is_next.if_else(&self.after(name)?, &rest)?;
        }
        self.0 = rest;
        Ok(position)
    }

    /// The number that up to `most` digits make, which is NULL if there is none, and their count.
    fn digits(&mut self, most: u32) -> Result<(Expr, Expr)> {
        let front = self.0.substring(1, Some(most.into()))?;
        let others = front.text(TextFunction::TrimStart, &["0123456789".into()])?;
        let count = front.byte_length()?.minus(others.byte_length()?)?.wrapped(&DataType::Int64)?;
        let digits = self.0.text(TextFunction::Left, std::slice::from_ref(&count))?;
        self.0 = self.0.text(TextFunction::From, &[count.plus(1)?.wrapped(&DataType::Int64)?])?;
        Ok((digits.try_cast(&DataType::Int64)?, count))
    }

    /// A number of up to `width` digits, or NULL unless it is from `least` to `most`.
    fn number(&mut self, width: u32, least: i64, most: i64) -> Result<Expr> {
        self.digits(width)?.0.within(Range::new(least.into(), most.into()), &WHOLE)
    }

    /// A number of just so many digits.
    fn exactly(&mut self, width: u32) -> Result<Expr> {
        let (number, count) = self.digits(width)?;
        let number = number.within(Range::new(0, 10_i128.pow(width) - 1), &WHOLE)?;
        number.only_if(&count.compare(Comparison::Equal, &i64::from(width).into())?)
    }

    /// The nanoseconds of a point and up to nine digits, or zero if no point comes next.
    fn any_fraction(&mut self) -> Result<Expr> {
        let (has_point, mut after_point) = (self.starts_with(".")?, Self(self.after(".")?));
        let (digits, count) = after_point.digits(10)?;
        self.0 = has_point.if_else(&after_point.0, &self.0)?;
        let unit = count.within(Range::new(1, 9), &WHOLE)?.stepped(Steps {
            starts: (2..=9).collect(),
            values: (0..9).rev().map(|exponent| 10_i64.pow(exponent)).collect(),
        })?;
        let nanoseconds =
            digits.product(&unit)?.within(Range::new(0, SECOND as i128 - 1), &WHOLE)?;
        has_point.if_else(&nanoseconds, &Expr::whole(0))
    }

    /// `+0530` or `+05:30`, in seconds.
    fn offset(&mut self) -> Result<Expr> {
        let sign = self.name(&["-", "+"])?.times(2)?.minus(1)?;
        let hours = self.exactly(2)?.within(Range::new(0, 23), &WHOLE)?;
        self.0 = self.starts_with(":")?.if_else(&self.after(":")?, &self.0)?;
        let minutes = self.exactly(2)?.within(Range::new(0, 59), &WHOLE)?;
        hours.times(60)?.plus(minutes)?.times(60)?.product(&sign)
    }
}
