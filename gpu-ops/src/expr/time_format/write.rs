//! Writing a date or a time: its format becomes pieces, each of which spells one number.

use arrow::datatypes::DataType;
use chrono::format::{Fixed, Item, Numeric, Pad};

use super::{Fraction, MONTHS, SHORT_MONTHS, items};
use crate::column::Range;
use crate::error::unsupported;
use crate::expr::calendar::{Clock, SECOND, is_time_of_day};
use crate::expr::{Op, WHOLE};
use crate::{Comparison, DatePart, Expr, Result};

const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const SHORT_WEEKDAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

/// A part of a string, which depends on one number. Only that of `Digits` may have over 1,001 values.
#[derive(Debug, Clone, PartialEq, Hash)]
pub enum Piece {
    /// The same whatever the number is.
    Text(String),
    /// A minus sign if there is one, and at least so many digits.
    Digits(usize),
    /// The digits, after the spaces that make them this wide.
    Spaced(usize),
    /// Three digits, or nothing for -1.
    Thousandths,
    /// The one of these that the number picks, from 0.
    Name(&'static [&'static str]),
}

impl Piece {
    pub fn spell(&self, number: i128) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Digits(width) => format!("{number:0w$}", w = width + usize::from(number < 0)),
            Self::Spaced(width) => format!("{number:width$}"),
            Self::Thousandths if number < 0 => String::new(),
            Self::Thousandths => format!("{number:03}"),
            Self::Name(names) => names.get(number as usize).copied().unwrap_or("").to_owned(),
        }
    }
}

impl Expr {
    /// A date, a time or a timestamp as a `Utf8` in this `format`. It is NULL outside the calendar.
    ///
    /// ```text
    /// d: [2024-02-29, NULL]   format_time("%b %-d, %Y")   ["Feb 29, 2024", NULL]
    /// ```
    pub fn format_time(&self, format: &str) -> Result<Self> {
        let mut writer = Writer::new(self)?;
        for item in items(format)? {
            if !writer.add_item(&item)? {
                let data_type = self.data_type();
                return Err(unsupported!("writing {data_type} as '{format}' has no kernel"));
            }
        }
        let (pieces, numbers): (Vec<_>, Vec<_>) = writer.pieces.into_iter().unzip();
        Self::node(Op::Spell(pieces.into()), &Vec::from_iter(&numbers), &DataType::Utf8, false)
    }
}

struct Writer<'a> {
    value: &'a Expr,
    clock: Clock,
    /// A time of day has none.
    date: Option<Expr>,
    /// Since midnight.
    seconds: Expr,
    /// Of the second.
    nanoseconds: Expr,
    pieces: Vec<(Piece, Expr)>,
}

impl<'a> Writer<'a> {
    fn new(value: &'a Expr) -> Result<Self> {
        let data_type = value.data_type();
        if let DataType::Duration(_) = data_type {
            return Err(unsupported!("writing {data_type} in a format has no kernel"));
        }
        let clock = Clock::of(data_type)?;
        let (date, ticks) = clock.date_and_time(value)?;
        let time = ticks.times(clock.tick)?;
        let date = (!is_time_of_day(data_type)).then_some(date);
        // With this the string is NULL where the value is, even if the format has no field.
        let empty = (Piece::Text(String::new()), date.clone().unwrap_or(ticks));
        let (seconds, nanoseconds) = (time.over(SECOND)?, time.floor_mod(SECOND)?);
        Ok(Self { value, clock, date, seconds, nanoseconds, pieces: vec![empty] })
    }

    fn add(&mut self, piece: Piece, number: Expr) {
        self.pieces.push((piece, number));
    }

    fn add_text(&mut self, text: &str) {
        self.add(Piece::Text(text.to_owned()), Expr::whole(0));
    }

    /// Says whether there is a kernel for the item. So do the methods that it calls.
    fn add_item(&mut self, item: &Item) -> Result<bool> {
        match item {
            Item::Literal(text) | Item::Space(text) => self.add_text(text),
            Item::Numeric(field, pad) => return self.add_number(field, *pad),
            _ if let Some(fraction) = Fraction::of(item) => {
                self.add_text(fraction.point);
                let digits = self.nanoseconds.over(fraction.unit())?;
                self.add(Piece::Digits(fraction.digits as usize), digits);
            }
            Item::Fixed(Fixed::Nanosecond) => self.add_shortest_fraction()?,
            Item::Fixed(Fixed::TimezoneOffset) => return self.add_offset(""),
            Item::Fixed(Fixed::TimezoneOffsetColon) => return self.add_offset(":"),
            Item::Fixed(name) => return self.add_name(name),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn add_number(&mut self, field: &Numeric, pad: Pad) -> Result<bool> {
        let Some((number, width)) = self.number(field)? else { return Ok(false) };
        let is_year = matches!(field, Numeric::Year | Numeric::IsoYear);
        let piece = match pad {
            Pad::None => Piece::Digits(1),
            Pad::Zero if *field != Numeric::Timestamp => Piece::Digits(width),
            Pad::Space if width <= 3 => Piece::Spaced(width),
            _ => return Ok(false),
        };
        if is_year {
            let is_long = number.over(10_000)?.greatest(&Expr::whole(0))?.least(&Expr::whole(1))?;
            self.add(Piece::Name(&["", "+"]), is_long);
        }
        self.add(piece, number);
        Ok(true)
    }

    /// A field's value and its usual width, unless it has no kernel.
    fn number(&self, field: &Numeric) -> Result<Option<(Expr, usize)>> {
        let hour = self.seconds.over(3600)?;
        Ok(Some(match (field, &self.date) {
            (Numeric::Hour, _) => (hour, 2),
            (Numeric::Hour12, _) => (hour.plus(11)?.floor_mod(12)?.plus(1)?, 2),
            (Numeric::Minute, _) => (self.seconds.over(60)?.floor_mod(60)?, 2),
            (Numeric::Second, _) => (self.seconds.floor_mod(60)?, 2),
            (Numeric::Nanosecond, _) => (self.nanoseconds.clone(), 9),
            (Numeric::Timestamp, Some(_)) => {
                (self.value.times(self.clock.tick)?.floor_div(SECOND)?, 9)
            }
            (_, Some(date)) => return number_of_date(field, date),
            (_, None) => return Ok(None),
        }))
    }

    fn add_name(&mut self, name: &Fixed) -> Result<bool> {
        let (names, number): (&[_], _) = match (name, &self.date) {
            (Fixed::LowerAmPm, _) => (&["am", "pm"], self.seconds.over(43_200)?),
            (Fixed::UpperAmPm, _) => (&["AM", "PM"], self.seconds.over(43_200)?),
            (Fixed::LongMonthName, Some(date)) => (&MONTHS, from_zero(date, DatePart::Month)?),
            (Fixed::ShortMonthName, Some(date)) => {
                (&SHORT_MONTHS, from_zero(date, DatePart::Month)?)
            }
            (Fixed::LongWeekdayName, Some(date)) => {
                (&WEEKDAYS, from_zero(date, DatePart::Weekday)?)
            }
            (Fixed::ShortWeekdayName, Some(date)) => {
                (&SHORT_WEEKDAYS, from_zero(date, DatePart::Weekday)?)
            }
            _ => return Ok(false),
        };
        self.add(Piece::Name(names), number);
        Ok(true)
    }

    /// As many groups of three digits as it takes, and no point if that is none.
    fn add_shortest_fraction(&mut self) -> Result<()> {
        let is_zero = |number: &Expr| number.compare(Comparison::Equal, &Expr::whole(0));
        self.add(Piece::Name(&[".", ""]), is_zero(&self.nanoseconds)?);
        for unit in [1_000_000, 1000, 1] {
            let rest = self.nanoseconds.floor_mod(1000 * unit)?;
            let group = is_zero(&rest)?.select(&Expr::whole(-1), &rest.over(unit)?)?;
            self.add(Piece::Thousandths, group);
        }
        Ok(())
    }

    /// To the nearest minute.
    fn add_offset(&mut self, separator: &str) -> Result<bool> {
        if !matches!(self.value.data_type(), DataType::Timestamp(_, Some(_))) {
            return Ok(false);
        }
        let offset = self.clock.offset_at(self.value)?.over(SECOND / self.clock.tick)?;
        let minutes = offset.greatest(&offset.times(-1)?)?.plus(30)?.over(60)?;
        self.add(Piece::Name(&["+", "-"]), offset.is_below(0)?);
        self.add(Piece::Digits(2), minutes.over(60)?);
        self.add_text(separator);
        self.add(Piece::Digits(2), minutes.floor_mod(60)?);
        Ok(true)
    }
}

fn from_zero(date: &Expr, part: DatePart) -> Result<Expr> {
    date.date_part(part)?.minus(1)
}

fn number_of_date(field: &Numeric, date: &Expr) -> Result<Option<(Expr, usize)>> {
    let part = |part| date.date_part(part);
    // Range analysis does not see how small a difference of two dates is.
    let up_to = |most, number: Expr| number.within(Range::new(0, most), &WHOLE);
    let weeks_from = |first_weekday: i32| {
        let days_into_week = part(DatePart::Weekday)?.minus(first_weekday)?.floor_mod(7)?;
        up_to(53, part(DatePart::DayOfYear)?.plus(6)?.minus(days_into_week)?.over(7)?)
    };
    Ok(Some(match field {
        Numeric::Year => (part(DatePart::Year)?, 4),
        Numeric::IsoYear => (part(DatePart::IsoYear)?, 4),
        Numeric::YearMod100 => (part(DatePart::Year)?.floor_mod(100)?, 2),
        Numeric::IsoYearMod100 => (part(DatePart::IsoYear)?.floor_mod(100)?, 2),
        Numeric::Quarter => (part(DatePart::Quarter)?, 1),
        Numeric::Month => (part(DatePart::Month)?, 2),
        Numeric::Day => (part(DatePart::Day)?, 2),
        Numeric::Ordinal => (up_to(366, part(DatePart::DayOfYear)?)?, 3),
        Numeric::IsoWeek => (up_to(53, part(DatePart::Week)?)?, 2),
        Numeric::WeekFromMon => (weeks_from(1)?, 2),
        Numeric::WeekFromSun => (weeks_from(7)?, 2),
        Numeric::WeekdayFromMon => (part(DatePart::Weekday)?, 1),
        Numeric::NumDaysFromSun => (part(DatePart::Weekday)?.floor_mod(7)?, 1),
        _ => return Ok(None),
    }))
}
