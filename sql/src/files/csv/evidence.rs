//! What all of a column's values have in common. Each value rules out the readings that it fails.

use std::array;

use chrono::Timelike;
use itertools::Itertools;

use super::numbers::{Mark, Style};
use super::records::Cell;
use super::times::{Clock, DateOrder, Moment};
use super::values::{Class, is_boolean, moment, quoted};
use crate::files::Options;

/// After this many words, a column that is mostly words is not looked at any closer.
const PATIENCE: usize = 16;

#[derive(Debug, Clone)]
pub struct Evidence {
    /// Those that are not NULL.
    pub values: usize,
    pub are_booleans: bool,
    pub are_clocks: bool,
    /// For each [`Mark`], unless a value is no number with it.
    pub numbers: [Option<Style>; 2],
    /// For each [`DateOrder`], whether all are dates in it.
    pub orders: [bool; 3],
    pub moments: Moments,
    /// The values that are of no type but text, and the first of them with its place.
    pub words: usize,
    pub first_word: Option<String>,
    /// The first that could mean two things, with its place.
    pub first_doubt: Option<String>,
    pub null_word: Option<String>,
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
        let instant = DateOrder::ALL.into_iter().find_map(|order| moment.instant(order));
        Self {
            has_clock: moment.clock.is_some(),
            has_zone,
            lacks_zone: !has_zone,
            has_nanoseconds: moment.clock.is_some_and(|clock| clock.time.nanosecond() % 1000 > 0),
            is_beyond_nanoseconds: instant
                .and_then(|at| at.and_utc().timestamp_nanos_opt())
                .is_none(),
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
            numbers: Mark::ALL.map(|mark| allows(mark).then(Style::default)),
            orders: DateOrder::ALL
                .map(|order| options.date_order.is_none_or(|chosen| chosen == order)),
            moments: Moments::default(),
            words: 0,
            first_word: None,
            first_doubt: None,
            null_word: None,
        }
    }

    pub fn observe(&mut self, cell: &Cell, line: usize, options: &Options) {
        let Some(text) = cell.as_typed(options) else {
            if self.null_word.is_none() && options.null_words.is_none() {
                self.null_word = Some(cell.text.trim().to_owned()).filter(|word| !word.is_empty());
            }
            return;
        };
        let sighting = || format!("{} on line {line}", quoted(text));
        self.values += 1;
        self.are_booleans = self.are_booleans && is_boolean(text);
        self.are_clocks = self.are_clocks && Clock::read_alone(text).is_some();
        for (style, mark) in self.numbers.iter_mut().zip(Mark::ALL) {
            *style = style.and_then(|style| style.with(mark.read(text)?.style));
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
        let is_prose = self.words > PATIENCE && !self.is_mostly_typed();
        if !self.has_reading() && (is_prose || Class::of(text) == Class::Text) {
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
    }

    /// Adds the file to the places, for a table of several.
    pub fn in_file(mut self, name: &str) -> Self {
        for sighting in [&mut self.first_word, &mut self.first_doubt].into_iter().flatten() {
            *sighting += &format!(" of {name}");
        }
        self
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
        matches!(self.numbers, [Some(point), Some(comma)] if point.has_mark || comma.has_mark)
    }

    /// The only mark with which all are numbers.
    pub fn proven_mark(&self) -> Option<Mark> {
        let fits = |mark: &Mark| self.numbers[*mark as usize].is_some_and(|style| !style.is_code);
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
