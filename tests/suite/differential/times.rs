//! Random functions of dates and times.

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit::Nanosecond;

use super::expressions::{Item, Scope};

const OF_DATES: &str = "year quarter month week day doy dow isodow";
const OF_TIMES: &str = "hour minute second millisecond microsecond";

fn is_moment(data_type: &DataType) -> bool {
    matches!(data_type, Date32 | Date64 | Timestamp(..))
}

impl Scope<'_> {
    pub fn may_use_calendar(self) -> bool {
        self.may_fail || !self.tables.any_year
    }

    /// A number, if a column has a date or a time.
    pub fn date_part(self) -> Option<String> {
        let fits = |of: &DataType| is_moment(of) || matches!(of, Time32(_) | Time64(_));
        let of = self.column_where(fits).filter(|_| self.may_use_calendar())?.data_type;
        if is_moment(&of) && self.dice.percent(5) {
            return Some(format!("to_unixtime({})", self.value(&of)));
        }
        let parts = match of {
            _ if self.dice.percent(10) => "epoch",
            Date32 | Date64 => OF_DATES,
            Timestamp(..) => self.dice.pick(&[OF_DATES, OF_TIMES]),
            _ => OF_TIMES,
        };
        Some(format!("date_part('{}', {})", self.dice.word(parts), self.value(&of)))
    }

    pub fn time(self, of: &DataType) -> Option<String> {
        let Self { dice, .. } = self;
        if !is_moment(of) || !self.may_use_calendar() {
            return None;
        }
        let moment = self.value(of);
        Some(match dice.roll(0..7) {
            5 => self.fitted(&self.made_moment(), of),
            0 | 1 => {
                let units = "year quarter month week day hour minute second millisecond";
                self.fitted(&format!("date_trunc('{}', {moment})", dice.word(units)), of)
            }
            2 if matches!(of, Timestamp(..)) => {
                let unit = dice.word("seconds minutes hours days days months");
                let origin = dice.maybe(40, || ", TIMESTAMP '2001-02-03 04:05:06'".to_owned());
                let stride = dice.pick(&[1, 2, 7, 15]);
                self.fitted(&format!("date_bin(INTERVAL '{stride} {unit}', {moment}{origin})"), of)
            }
            2 if *of == Date32 => format!("({moment} {} {})", dice.word("+ -"), dice.roll(0..400)),
            _ => format!("({moment} {} {})", dice.word("+ -"), self.interval()),
        })
    }

    /// A date or a timestamp that is made of numbers or of text.
    fn made_moment(self) -> String {
        let Self { dice, .. } = self;
        let number = |below: i64| format!("{} % {below}", self.value(&Int64));
        let unit = dice.pick(&["", "_seconds", "_millis", "_micros", "_nanos"]);
        match dice.roll(0..4) {
            0 => format!("to_timestamp{unit}({})", number(4_000_000_000)),
            1 => format!("to_date({})", number(50_000)),
            2 => {
                let days = if self.may_fail { 31 } else { 28 };
                let (year, month, day) = (number(200), number(12), number(days));
                format!("make_date(2000 + {year}, 1 + abs({month}), 1 + abs({day}))")
            }
            _ => {
                let text = self.with_depth(0).value(&Utf8);
                let digit = |below: u32| format!("length({text}) % {below}");
                let (rest, format) = dice.pick(&[
                    ("/1999", "%d/%m/%Y"),
                    ("/68 12:30 PM", "%d/%m/%y %I:%M %p"),
                    ("/1969 23:59:59.75 -0800", "%d/%m/%Y %T%.f %z"),
                ]);
                let function = dice.pick(&["to_date".to_owned(), format!("to_timestamp{unit}")]);
                let (day, month) = (digit(9), digit(3));
                format!("{function}('2' || {day} || '/1' || {month} || '{rest}', '{format}')")
            }
        }
    }

    /// A string, if a column has a date or a timestamp.
    pub fn time_as_text(self) -> Option<String> {
        let of = self.column_where(is_moment).filter(|_| self.may_use_calendar())?.data_type;
        let field =
            || self.dice.word("%Y %y %m %-d %B %a %j %V %U %H %I%p %M %S %.f %3f %F %T / é");
        Some(format!(
            "to_char({}, '{}')",
            self.value(&of),
            self.dice.several(1..=4, field).concat()
        ))
    }

    fn interval(self) -> String {
        let Self { dice, .. } = self;
        let units = dice.shuffled(["months", "days", "hours", "seconds", "milliseconds"]);
        let parts =
            units[..dice.roll(1..=2)].iter().map(|unit| format!("{} {unit}", dice.roll(-14..40)));
        format!("INTERVAL '{}'", parts.collect::<Vec<_>>().join(" "))
    }

    pub fn last_time(self) -> Option<Item> {
        let inner = self.deeper();
        let fits = |of: &DataType| match of {
            // The difference of two may not fit in nanoseconds.
            Duration(_) | Timestamp(Nanosecond, _) => self.may_fail,
            _ => is_moment(of) && self.may_use_calendar(),
        };
        let of = &self.column_where(fits)?.data_type;
        if matches!(of, Timestamp(_, Some(_))) && !self.tables.any_year && self.dice.percent(40) {
            let zone = self.dice.word("America/New_York Asia/Kathmandu UTC");
            return Some(Item::last(format!("timezone('{zone}', {})", inner.value(of))));
        }
        Some(Item::last(match self.dice.percent(50) {
            true => inner.date_part()?,
            false => format!("({} - {})", inner.value(of), inner.operand(of)),
        }))
    }
}
