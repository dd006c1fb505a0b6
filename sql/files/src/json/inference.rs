//! Infers a key's type from all of its values.

use chrono::{Datelike, Timelike, Utc};
use datafusion::arrow::compute::kernels::cast_utils::string_to_datetime;
use datafusion::arrow::datatypes::{DataType, Field, Fields, TimeUnit};
use jiter::Peek;

use super::cursor::{Cursor, Result};
use super::keys::Keys;
use crate::csv::iso_date;
use crate::numbers::{Digits, Plain};
use crate::widening::NANOSECOND_YEARS;

/// An object with more keys than this, over all rows, is taken to use data as its keys.
pub const KEYS: usize = 10_000;

/// Planning recurses into a column's type, so what is nested deeper than this stays JSON.
const DEPTH: usize = 32;

#[derive(Debug, Clone, Default)]
pub enum InferredType {
    #[default]
    Null,
    Boolean,
    Number(Digits),
    Time(Times),
    Text,
    List(Box<InferredType>),
    Object(Object),
    /// Values that no other type holds, which are kept as JSON text.
    Json,
}

/// What is so of any of some dates and timestamps.
#[derive(Debug, Clone, Copy, Default)]
pub struct Times {
    has_clock: bool,
    has_zone: bool,
    has_nanoseconds: bool,
    is_beyond_nanoseconds: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Object {
    pub keys: Keys<InferredType>,
    /// Whether it has more than [`KEYS`].
    pub is_overfull: bool,
}

impl Times {
    fn of(text: &str) -> Option<Self> {
        let (day, rest) = text.as_bytes().split_at_checked(10)?;
        let [_, _, _, _, b'-', _, _, b'-', _, _] = day else { return None };
        let [b'T' | b' ', _, _, b':', _, _, b':', _, _, rest @ ..] = rest else {
            let is_beyond_nanoseconds = !NANOSECOND_YEARS.contains(&iso_date(text)?.year());
            return Some(Self { is_beyond_nanoseconds, ..Self::default() });
        };
        let fraction = rest.iter().take_while(|byte| matches!(byte, b'.' | b'0'..=b'9')).count();
        let instant =
            string_to_datetime(&Utc, text).ok().filter(|_| fraction <= ".123456789".len())?;
        Some(Self {
            has_clock: true,
            has_zone: fraction < rest.len(),
            has_nanoseconds: instant.nanosecond() % 1000 > 0,
            is_beyond_nanoseconds: !NANOSECOND_YEARS.contains(&instant.year()),
        })
    }

    fn with(self, other: Self) -> Option<Self> {
        (self.has_zone == other.has_zone).then_some(Self {
            has_clock: self.has_clock | other.has_clock,
            has_zone: self.has_zone,
            has_nanoseconds: self.has_nanoseconds | other.has_nanoseconds,
            is_beyond_nanoseconds: self.is_beyond_nanoseconds | other.is_beyond_nanoseconds,
        })
    }

    fn data_type(self) -> Option<DataType> {
        let unit = if self.has_nanoseconds { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
        let timestamp = DataType::Timestamp(unit, self.has_zone.then(|| "+00:00".into()));
        let fits = !(self.has_nanoseconds && self.is_beyond_nanoseconds);
        fits.then_some(if self.has_clock { timestamp } else { DataType::Date32 })
    }
}

impl InferredType {
    /// Takes in the value that comes next.
    #[inline]
    fn observe(&mut self, peek: Peek, cursor: &mut Cursor, depth: usize) -> Result<()> {
        match (&mut *self, peek) {
            (_, Peek::Null) => cursor.skip()?,
            (Self::Null, Peek::Array | Peek::Object) if depth < DEPTH => {
                *self = if peek == Peek::Array {
                    Self::List(Box::default())
                } else {
                    Self::Object(Object::default())
                };
                self.observe(peek, cursor, depth)?;
            }
            (Self::List(item), Peek::Array) => {
                let mut next = cursor.item(true)?;
                while let Some(peek) = next {
                    item.observe(peek, cursor, depth + 1)?;
                    next = cursor.item(false)?;
                }
            }
            (Self::Object(object), Peek::Object) => object.observe(cursor, depth + 1)?,
            (_, Peek::Array | Peek::Object) => {
                cursor.source(peek)?;
                *self = Self::Json;
            }
            (Self::Text, _) => drop(cursor.source(peek)?),
            (Self::Time(times), Peek::String) => {
                match Times::of(&cursor.string()?).and_then(|more| times.with(more)) {
                    Some(all) => *times = all,
                    None => *self = Self::Text,
                }
            }
            (_, Peek::String) => {
                self.absorb(Times::of(&cursor.string()?).map_or(Self::Text, Self::Time))
            }
            (_, Peek::True | Peek::False) => {
                cursor.source(peek)?;
                self.absorb(Self::Boolean);
            }
            (Self::Number(digits), _) => {
                let number = cursor.source(peek)?;
                if !Plain::of(number).is_some_and(|plain| digits.cover(plain)) {
                    digits.add(number);
                }
            }
            _ => {
                let mut digits = Digits::default();
                digits.add(cursor.source(peek)?);
                self.absorb(Self::Number(digits));
            }
        }
        Ok(())
    }

    fn absorb(&mut self, other: Self) {
        match (&mut *self, other) {
            (_, Self::Null) | (Self::Boolean, Self::Boolean) => {}
            (Self::Null, other) => *self = other,
            (Self::Number(ours), Self::Number(theirs)) => ours.absorb(theirs),
            (Self::Time(ours), Self::Time(theirs)) => {
                *self = ours.with(theirs).map_or(Self::Text, Self::Time)
            }
            (Self::List(ours), Self::List(theirs)) => ours.absorb(*theirs),
            (Self::Object(ours), Self::Object(theirs)) => ours.absorb(theirs),
            (Self::List(_) | Self::Object(_) | Self::Json, _)
            | (_, Self::List(_) | Self::Object(_) | Self::Json) => *self = Self::Json,
            _ => *self = Self::Text,
        }
    }

    fn data_type(&self) -> DataType {
        let held = match self {
            Self::Boolean => Some(DataType::Boolean),
            Self::Number(digits) => digits.data_type(),
            Self::Time(times) => times.data_type(),
            Self::List(item) => Some(DataType::new_list(item.data_type(), true)),
            Self::Object(object) if !object.is_overfull && !object.keys.entries.is_empty() => {
                Some(DataType::Struct(object.fields()))
            }
            _ => None,
        };
        held.unwrap_or(DataType::Utf8View)
    }
}

impl Object {
    /// Takes in the object that comes next, which is inside `depth` lists and objects.
    pub fn observe(&mut self, cursor: &mut Cursor, depth: usize) -> Result<()> {
        let add = |keys: &mut Keys<InferredType>, key: &str| {
            self.is_overfull |= keys.entries.len() == KEYS;
            (!self.is_overfull).then(|| keys.push(key.to_owned(), InferredType::Null))
        };
        self.keys.visit(cursor, usize::MAX, add, |inferred, cursor| {
            inferred.observe(cursor.peek()?, cursor, depth)
        })
    }

    pub fn absorb(&mut self, other: Self) {
        self.is_overfull |= other.is_overfull;
        self.keys.is_disordered |= other.keys.is_disordered;
        let mut expected = 0;
        for (key, inferred) in other.keys.entries {
            if self.keys.entries.len() == KEYS && self.keys.position(&key).is_none() {
                self.is_overfull = true;
                continue;
            }
            let position =
                self.keys.position(&key).unwrap_or_else(|| self.keys.push(key, InferredType::Null));
            self.keys.entries[position].1.absorb(inferred);
            self.keys.is_disordered |= position < expected;
            expected = position + 1;
        }
    }

    pub fn type_of(&self, key: &str) -> &InferredType {
        self.keys
            .position(key)
            .map_or(&InferredType::Null, |position| &self.keys.entries[position].1)
    }

    pub fn fields(&self) -> Fields {
        self.keys
            .entries
            .iter()
            .map(|(key, inferred)| Field::new(key, inferred.data_type(), true))
            .collect()
    }
}
