//! What all of a column's values have in common. Each value rules out the readings that it fails.

use std::{array, fmt};

use chrono::{Datelike, NaiveDate, Timelike};
use itertools::Itertools;

use super::numbers::{Numbers, Style};
use super::records::Cell;
use super::times::{Clock, Moment, iso_date};
use super::values::{Class, is_boolean, moment, quoted};
use crate::numbers::Plain;
use crate::options::{DateOrder, Mark, Options};
use crate::widening::NANOSECOND_YEARS;

/// After this many words, a column that is mostly words is not looked at any closer.
const ENOUGH_WORDS: usize = 16;

/// A value, and where it was met.
#[derive(Debug, Clone)]
pub struct Sighting {
    value: String,
    line: usize,
    /// For a table of several.
    file: Option<String>,
}

impl fmt::Display for Sighting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on line {}", self.value, self.line)?;
        self.file.iter().try_for_each(|file| write!(f, " of {file}"))
    }
}

#[derive(Debug, Clone)]
pub struct Evidence {
    /// Those that are not NULL.
    pub values: usize,
    pub are_booleans: bool,
    pub are_clocks: bool,
    /// For each [`Mark`], unless a value is no number with it.
    pub numbers: [Option<Numbers>; 2],
    /// For each [`DateOrder`], whether all are dates in it.
    pub orders: [bool; 3],
    pub moments: Moments,
    /// The values that are of no type but text, and the first of them.
    pub words: usize,
    pub first_word: Option<Sighting>,
    /// The first that could mean two things.
    pub first_doubt: Option<Sighting>,
    pub null_word: Option<String>,
    pub has_quotes: bool,
}

/// What is so of any of a column's dates.
#[derive(Debug, Clone, Copy, Default)]
pub struct Moments {
    pub has_clock: bool,
    pub has_zone: bool,
    pub lacks_zone: bool,
    pub has_nanoseconds: bool,
    pub is_beyond_nanoseconds: bool,
    pub has_short_year: bool,
    pub order_matters: bool,
    pub has_dots: bool,
    pub has_dashes: bool,
}

impl Moments {
    fn of(moment: &Moment) -> Self {
        let has_zone = moment.clock.is_some_and(|clock| clock.offset.is_some());
        Self {
            has_clock: moment.clock.is_some(),
            has_zone,
            lacks_zone: !has_zone,
            has_nanoseconds: moment.clock.is_some_and(|clock| clock.time.nanosecond() % 1000 > 0),
            is_beyond_nanoseconds: moment
                .dates
                .iter()
                .flatten()
                .any(|date| !NANOSECOND_YEARS.contains(&date.year())),
            has_short_year: moment.has_short_year,
            order_matters: !moment.dates.iter().flatten().all_equal(),
            has_dots: moment.separator == Some('.'),
            has_dashes: moment.separator == Some('-'),
        }
    }

    fn absorb(&mut self, other: Self) {
        self.has_clock |= other.has_clock;
        self.has_zone |= other.has_zone;
        self.lacks_zone |= other.lacks_zone;
        self.has_nanoseconds |= other.has_nanoseconds;
        self.is_beyond_nanoseconds |= other.is_beyond_nanoseconds;
        self.has_short_year |= other.has_short_year;
        self.order_matters |= other.order_matters;
        self.has_dots |= other.has_dots;
        self.has_dashes |= other.has_dashes;
    }
}

impl Evidence {
    /// For no values, so with every reading that the options allow.
    pub fn new(options: &Options) -> Self {
        let allows = |mark| options.decimal_mark.is_none_or(|chosen| chosen == mark);
        Self {
            values: 0,
            are_booleans: true,
            are_clocks: true,
            numbers: Mark::ALL.map(|mark| allows(mark).then(Numbers::default)),
            orders: DateOrder::ALL
                .map(|order| options.date_order.is_none_or(|chosen| chosen == order)),
            moments: Moments::default(),
            words: 0,
            first_word: None,
            first_doubt: None,
            null_word: None,
            has_quotes: false,
        }
    }

    /// Most values only add to a count: more prose, or a number or a date like those before it.
    #[inline]
    pub fn observe(&mut self, cell: &Cell, line: usize, options: &Options) {
        self.has_quotes |= cell.is_quoted;
        if self.is_prose() && !matches!(&*cell.text, "" | "NULL" | "\\N") {
            (self.values, self.words) = (self.values + 1, self.words + 1);
        } else if options.null_words.is_none()
            && options.date_format.is_none()
            && self.covers(&cell.text)
        {
            self.values += 1;
        } else {
            self.examine(cell, line, options);
        }
    }

    fn is_prose(&self) -> bool {
        self.words > ENOUGH_WORDS && !self.is_mostly_typed()
    }

    #[inline]
    fn covers(&self, text: &str) -> bool {
        let [Some(point), comma] = &self.numbers else {
            let is_usual = |date: NaiveDate| NANOSECOND_YEARS.contains(&date.year());
            return self.moments.lacks_zone
                && self.orders.contains(&true)
                && !self.are_numbers()
                && iso_date(text).is_some_and(is_usual);
        };
        Plain::of(text).is_some_and(|plain| {
            point.digits.cover(plain)
                && comma.as_ref().is_none_or(|comma| plain.scale == 0 && comma.digits.cover(plain))
        })
    }

    fn examine(&mut self, cell: &Cell, line: usize, options: &Options) {
        let Some(text) = cell.as_typed(options) else {
            if self.null_word.is_none() && options.null_words.is_none() {
                self.null_word = Some(cell.text.trim().to_owned()).filter(|word| !word.is_empty());
            }
            return;
        };
        let sighting = || Sighting { value: quoted(text), line, file: None };
        self.values += 1;
        self.are_booleans = self.are_booleans && is_boolean(text);
        self.are_clocks = self.are_clocks && Clock::read_alone(text).is_some();
        for (numbers, mark) in self.numbers.iter_mut().zip(Mark::ALL) {
            *numbers = numbers.and_then(|numbers| numbers.and(&mark.read(text)?));
        }
        if self.orders.contains(&true) {
            let moment = moment(text, options);
            let fits = |order: usize| moment.is_some_and(|moment| moment.dates[order].is_some());
            self.orders = array::from_fn(|order| self.orders[order] && fits(order));
            moment.iter().for_each(|moment| self.moments.absorb(Moments::of(moment)));
        }
        if self.first_doubt.is_none() && (self.moments.order_matters || self.mark_matters()) {
            self.first_doubt = Some(sighting());
        }
        if !self.has_reading() && Class::of(text) == Class::Text {
            self.words += 1;
            self.first_word.get_or_insert_with(sighting);
        }
    }

    /// Takes in the evidence of later rows.
    pub fn absorb(&mut self, later: Self) {
        self.values += later.values;
        self.are_booleans &= later.are_booleans;
        self.are_clocks &= later.are_clocks;
        self.numbers = array::from_fn(|mark| self.numbers[mark]?.with(later.numbers[mark]?));
        self.orders = array::from_fn(|order| self.orders[order] && later.orders[order]);
        self.moments.absorb(later.moments);
        self.words += later.words;
        self.first_word = self.first_word.take().or(later.first_word);
        self.first_doubt = self.first_doubt.take().or(later.first_doubt);
        self.null_word = self.null_word.take().or(later.null_word);
        self.has_quotes |= later.has_quotes;
    }

    /// Counts its lines from `first_line`.
    pub fn on_lines_from(mut self, first_line: usize) -> Self {
        self.sightings().for_each(|sighting| sighting.line += first_line);
        self
    }

    /// Adds the file to the places, for a table of several.
    pub fn in_file(mut self, name: &str) -> Self {
        self.sightings().for_each(|sighting| sighting.file = Some(name.to_owned()));
        self
    }

    fn sightings(&mut self) -> impl Iterator<Item = &mut Sighting> {
        [&mut self.first_word, &mut self.first_doubt].into_iter().flatten()
    }

    /// Rules out every reading but text.
    pub fn into_text(self) -> Self {
        Self {
            are_booleans: false,
            are_clocks: false,
            numbers: [None; 2],
            orders: [false; 3],
            words: self.values,
            ..self
        }
    }

    /// How its numbers are written, if `mark` reads them all.
    pub fn style(&self, mark: Mark) -> Option<Style> {
        Some(self.numbers[mark as usize]?.style)
    }

    /// The first value that could mean two things.
    pub fn doubt(&self) -> String {
        self.first_doubt.as_ref().map(Sighting::to_string).unwrap_or_default()
    }

    pub fn has_reading(&self) -> bool {
        self.are_booleans || self.are_clocks || self.are_numbers() || self.orders.contains(&true)
    }

    pub fn are_numbers(&self) -> bool {
        self.numbers.iter().any(Option::is_some)
    }

    pub fn is_mostly_typed(&self) -> bool {
        self.words * 2 < self.values
    }

    /// Whether all are numbers with either mark, but not the same numbers.
    pub fn mark_matters(&self) -> bool {
        matches!(self.numbers, [Some(point), Some(comma)] if point.style.has_mark || comma.style.has_mark)
    }

    /// The only mark with which all are numbers.
    pub fn proven_mark(&self) -> Option<Mark> {
        let fits = |mark: &Mark| self.style(*mark).is_some_and(|style| !style.is_code);
        Mark::ALL.into_iter().filter(fits).exactly_one().ok()
    }

    /// The orders in which all are dates. Only dashes make a year of two digits likely to be first.
    pub fn likely_orders(&self) -> Vec<DateOrder> {
        let mut orders =
            DateOrder::ALL.into_iter().filter(|order| self.orders[*order as usize]).collect_vec();
        if orders.len() > 1 && !self.moments.has_dashes {
            orders.retain(|order| *order != DateOrder::Ymd);
        }
        orders
    }
}
