//! Dates and times as people write them: `31.12.2024`, `Dec 31, 2024 5:30 PM`, `2024-12-31T17:30Z`.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use itertools::Itertools;

use crate::options::DateOrder;

/// In English, German, French and Spanish. Any start of three letters or more will do.
const MONTHS: [&str; 12] = [
    "january januar janvier enero",
    "february februar février febrero",
    "march märz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august août agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre diciembre",
];
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const FILLERS: [&str; 7] = ["st", "nd", "rd", "th", "of", "de", "at"];

/// A year of two digits is in the century from this one on, as in POSIX.
pub const FIRST_SHORT_YEAR: u32 = 1969;

impl DateOrder {
    pub const ALL: [Self; 3] = [Self::Dmy, Self::Mdy, Self::Ymd];

    pub fn description(self) -> &'static str {
        ["day first", "month first", "year first"][self as usize]
    }
}

/// A date, perhaps with a time.
#[derive(Debug, Clone, Copy)]
pub struct Moment {
    /// What it is in each [`DateOrder`]. A spelling that leaves no doubt is the same in all.
    pub dates: [Option<NaiveDate>; 3],
    pub clock: Option<Clock>,
    /// What is between its numbers, if their order is in doubt.
    pub separator: Option<char>,
    pub has_short_year: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Clock {
    pub time: NaiveTime,
    /// Seconds ahead of UTC.
    pub offset: Option<i32>,
}

impl Moment {
    fn on(date: Option<NaiveDate>, clock: Option<Clock>) -> Self {
        Self { dates: [date; 3], clock, separator: None, has_short_year: false }
    }

    #[inline]
    pub fn read(text: &str) -> Option<Self> {
        Self::read_iso(text).or_else(|| Self::read_any(text))
    }

    /// The commonest spellings, `2024-12-31` and `2024-12-31 17:30:00`, whose parts need no looking for.
    #[inline]
    fn read_iso(text: &str) -> Option<Self> {
        let (day, rest) = text.split_at_checked(10)?;
        let (day, part) = (iso_date(day)?, |at: usize| number(rest.get(at..at + 2)?, &[2]));
        let clock = match rest.as_bytes() {
            [] => None,
            [b'T' | b' ', _, _, b':', _, _, b':', _, _] => {
                let time = NaiveTime::from_hms_opt(part(1)?, part(4)?, part(7)?)?;
                Some(Clock { time, offset: None })
            }
            [b'T' | b' ', ..] => Some(Clock::read(&rest[1..])?),
            _ => return None,
        };
        Some(Self::on(Some(day), clock))
    }

    fn read_any(text: &str) -> Option<Self> {
        if !(6..64).contains(&text.len()) {
            return None;
        }
        let (date, clock) = match text.find(':') {
            None => (text, None),
            Some(colon) => {
                let date = text[..colon].trim_end_matches(|last: char| last.is_ascii_digit());
                let clock = Clock::read(&text[date.len()..])?;
                (date.strip_suffix(['T', ' '])?.trim_end_matches([',', ' ']), Some(clock))
            }
        };
        let has_letters = date.contains(char::is_alphabetic);
        let moment = if has_letters { with_month_name(date)? } else { in_numbers(date)? };
        moment.dates.iter().any(Option::is_some).then_some(Self { clock, ..moment })
    }

    /// `format` is as for `strftime`.
    pub fn read_as(text: &str, format: &str) -> Option<Self> {
        let at = |moment: NaiveDateTime, offset| {
            Self::on(Some(moment.date()), Some(Clock { time: moment.time(), offset }))
        };
        let zoned = DateTime::parse_from_str(text, format).map(|at| at.naive_utc());
        (zoned.map(|utc| at(utc, Some(0))))
            .or_else(|_| NaiveDateTime::parse_from_str(text, format).map(|local| at(local, None)))
            .or_else(|_| {
                NaiveDate::parse_from_str(text, format).map(|day| Self::on(Some(day), None))
            })
            .ok()
    }

    /// In UTC, if it has an offset.
    pub fn instant(&self, order: DateOrder) -> Option<NaiveDateTime> {
        let Clock { time, offset } =
            self.clock.unwrap_or(Clock { time: NaiveTime::MIN, offset: None });
        let ahead = TimeDelta::seconds(offset.unwrap_or(0).into());
        self.dates[order as usize]?.and_time(time).checked_sub_signed(ahead)
    }
}

/// `2024-12-31`.
#[inline]
pub fn iso_date(text: &str) -> Option<NaiveDate> {
    let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = text.as_bytes() else { return None };
    let digits = [y0, y1, y2, y3, m0, m1, d0, d1].map(|digit| u32::from(digit.wrapping_sub(b'0')));
    let pair = |at: usize| digits[at] * 10 + digits[at + 1];
    digits
        .iter()
        .all(|digit| *digit < 10)
        .then(|| NaiveDate::from_ymd_opt((pair(0) * 100 + pair(2)) as i32, pair(4), pair(6)))?
}

/// Its value, if it is all digits and has one of these lengths.
fn number(text: &str, lengths: &[usize]) -> Option<u32> {
    let digit = |value: u32, byte: u8| Some(value * 10 + char::from(byte).to_digit(10)?);
    lengths.contains(&text.len()).then(|| text.bytes().try_fold(0, digit))?
}

fn date(year: &str, month: Option<u32>, day: &str) -> Option<NaiveDate> {
    let short = |year| FIRST_SHORT_YEAR + (year + 100 - FIRST_SHORT_YEAR % 100) % 100;
    let year = number(year, &[4]).or_else(|| number(year, &[2]).map(short))?;
    NaiveDate::from_ymd_opt(year as i32, month?, number(day, &[1, 2])?)
}

fn in_numbers(text: &str) -> Option<Moment> {
    let separator = text.chars().find(|character| !character.is_ascii_digit())?;
    let (a, b, c) = text.split(separator).collect_tuple()?;
    let date = |year, month, day| date(year, number(month, &[1, 2]), day);
    let has_short_year = a.len() < 4 && c.len() < 4;
    // Such as 1.2.10, which is a version.
    let is_too_short = has_short_year && separator != '/' && text.len() < 8;
    if !['-', '/', '.'].contains(&separator) || is_too_short {
        return None;
    }
    Some(match a.len() {
        4 => Moment::on(date(a, b, c), None),
        _ => Moment {
            dates: [date(c, b, a), date(c, a, b), date(a, b, c)],
            clock: None,
            separator: Some(separator),
            has_short_year,
        },
    })
}

fn with_month_name(text: &str) -> Option<Moment> {
    let text = text.to_lowercase();
    let runs =
        text.chars().chunk_by(|character| (character.is_alphabetic(), character.is_numeric()));
    let runs = runs.into_iter().map(|(_, run)| String::from_iter(run)).collect_vec();
    let starts_one_of = |names: &str, word: &str| {
        word.chars().count() >= 3 && names.split(' ').any(|name| name.starts_with(word))
    };
    let words = runs.iter().map(|run| run.trim_matches([' ', ',', '-', '.', '/'])).filter(|word| {
        !word.is_empty() && !FILLERS.contains(word) && !starts_one_of(WEEKDAYS, word)
    });
    let month = |word| {
        let months = MONTHS.iter().positions(|names| starts_one_of(names, word));
        Some(months.exactly_one().ok()? as u32 + 1)
    };
    let (year, month, day) = match words.collect_tuple()? {
        (name, day, year) if month(name).is_some() => (year, month(name), day),
        (year, name, day) if year.len() == 4 => (year, month(name), day),
        (day, name, year) => (year, month(name), day),
    };
    Some(Moment { has_short_year: year.len() == 2, ..Moment::on(date(year, month, day), None) })
}

impl Clock {
    fn read(text: &str) -> Option<Self> {
        let is_of_digits =
            |character: char| character.is_ascii_digit() || ":.,".contains(character);
        let rest = text.trim_start_matches(is_of_digits);
        let digits = &text[..text.len() - rest.len()];
        let (digits, fraction) = digits.split_once(['.', ',']).unwrap_or((digits, "0"));
        let (hour, minutes) = digits.split_once(':')?;
        let (minute, second) =
            minutes.split_once(':').or((fraction == "0").then_some((minutes, "00")))?;
        let nanos =
            number(fraction, &[1, 2, 3, 4, 5, 6, 7, 8, 9])? * 10_u32.pow(9 - fraction.len() as u32);

        let (mut hour, mut zone) = (number(hour, &[1, 2])?, rest.trim_start());
        for (half, start) in [("am", 0), ("pm", 12)] {
            if zone.get(..2).is_some_and(|word| word.eq_ignore_ascii_case(half)) {
                hour = (1..=12).contains(&hour).then_some(hour % 12 + start)?;
                zone = zone[2..].trim_start();
            }
        }
        let (minute, second) = (number(minute, &[2])?, number(second, &[2])?);
        Some(Self {
            time: NaiveTime::from_hms_nano_opt(hour, minute, second, nanos)?,
            offset: if zone.is_empty() { None } else { Some(offset(zone)?) },
        })
    }

    /// A time with no date.
    pub fn read_alone(text: &str) -> Option<NaiveTime> {
        Self::read(text).filter(|clock| clock.offset.is_none()).map(|clock| clock.time)
    }
}

fn offset(zone: &str) -> Option<i32> {
    let signed =
        ["Z", "UTC", "GMT"].iter().find_map(|name| zone.strip_prefix(name)).unwrap_or(zone);
    let Some(digits) = signed.strip_prefix(['+', '-']) else {
        return signed.is_empty().then_some(0);
    };
    let (hours, minutes) = match digits.len() {
        ..=2 => (digits, "00"),
        _ => digits.split_once(':').or(digits.split_at_checked(2))?,
    };
    let (hours, minutes) = (number(hours, &[1, 2])?, number(minutes, &[2])?);
    let seconds = (hours < 24 && minutes < 60).then_some(hours * 3600 + minutes * 60)? as i32;
    Some(if signed.starts_with('-') { -seconds } else { seconds })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_has_its_instant() {
        for (text, expected) in [
            ("2024/2/1", "2024-02-01 00:00:00"),
            ("01.02.24", "2024-02-01 00:00:00"),
            ("1/2/69 7:05", "1969-02-01 07:05:00"),
            ("01FEB2024", "2024-02-01 00:00:00"),
            ("Thursday, February 1st, 2024 at 12:30 AM", "2024-02-01 00:30:00"),
            ("1. März 2024", "2024-03-01 00:00:00"),
            ("1 de abril de 2024", "2024-04-01 00:00:00"),
            ("Thu, 01 Feb 2024 00:30:00 +0100", "2024-01-31 23:30:00"),
            ("2024-02-01T10:00:00,25Z", "2024-02-01 10:00:00.250"),
            ("2024-02-01 10:00 pm UTC-5", "2024-02-02 03:00:00"),
        ] {
            let instant = Moment::read(text).and_then(|moment| moment.instant(DateOrder::Dmy));
            assert_eq!(
                instant.map(|instant| instant.to_string()).as_deref(),
                Some(expected),
                "{text}"
            );
        }
    }

    #[test]
    fn near_misses_are_no_dates() {
        for text in [
            "1.2.10",
            "2023-02-29",
            "13/13/2024",
            "1 jui 2024",
            "2024-01-01 25:00",
            "May 2024",
            "2024-01-01 10:00 EST",
            "2024-01-01 13:00 pm",
            "2024-01-01 10:00+é1",
            "1-2-3-2024",
        ] {
            assert!(Moment::read(text).is_none(), "{text}");
        }
    }
}
