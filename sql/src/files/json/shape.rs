//! What all of a key's values have in common.
//!
//! Arrow's own inference sorts the keys, and builds a tree of every value first.

use std::collections::HashMap;
use std::fmt;

use chrono::{Datelike, NaiveDate, Timelike, Utc};
use datafusion::arrow::compute::kernels::cast_utils::string_to_datetime;
use datafusion::arrow::datatypes::{DataType, Field, Fields, TimeUnit};
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// An object with more keys than this, over all rows, has data for keys.
const KEYS: usize = 10_000;

#[derive(Debug, Clone, Default)]
pub enum Shape {
    #[default]
    Null,
    Scalar(Scalar),
    List(Box<Shape>),
    Object(Object),
}

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Scalar {
    Boolean,
    Integer,
    WideInteger,
    Float,
    Date,
    Timestamp { has_zone: bool, has_nanoseconds: bool },
    Text,
}

/// Keys in the order of their first appearance.
#[derive(Debug, Clone, Default)]
pub struct Object {
    keys: Vec<(String, Shape)>,
    positions: HashMap<String, usize>,
    /// Whether values are passed over unseen.
    is_closed: bool,
}

impl Scalar {
    fn of_text(text: &str) -> Self {
        match text.as_bytes() {
            [_, _, _, _, b'-', _, _, b'-', _, _] if text.parse::<NaiveDate>().is_ok() => Self::Date,
            [
                _,
                _,
                _,
                _,
                b'-',
                _,
                _,
                b'-',
                _,
                _,
                b'T' | b' ',
                _,
                _,
                b':',
                _,
                _,
                b':',
                rest @ ..,
            ] => string_to_datetime(&Utc, text).map_or(Self::Text, |instant| Self::Timestamp {
                has_zone: rest.iter().any(|&byte| !byte.is_ascii_digit() && byte != b'.'),
                has_nanoseconds: instant.nanosecond() % 1000 > 0
                    && (1678..2262).contains(&instant.year()),
            }),
            _ => Self::Text,
        }
    }

    fn with(self, other: Self) -> Self {
        use Scalar::*;
        match if self < other { (self, other) } else { (other, self) } {
            (low, high) if low == high => high,
            (Integer | WideInteger, high @ (WideInteger | Float)) => high,
            (Date, high @ Timestamp { has_zone: false, .. }) => high,
            (Timestamp { has_zone: a, .. }, high @ Timestamp { has_zone: b, .. }) if a == b => high,
            _ => Text,
        }
    }

    fn data_type(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Integer => DataType::Int64,
            Self::WideInteger => DataType::Decimal128(38, 0),
            Self::Float => DataType::Float64,
            Self::Date => DataType::Date32,
            Self::Timestamp { has_zone, has_nanoseconds } => {
                let unit =
                    if has_nanoseconds { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
                DataType::Timestamp(unit, has_zone.then(|| "+00:00".into()))
            }
            Self::Text => DataType::Utf8View,
        }
    }
}

impl Shape {
    /// The error says what does not fit.
    fn absorb(&mut self, other: Self) -> Result<(), String> {
        match (&mut *self, other) {
            (_, Self::Null) => {}
            (Self::Null, other) => *self = other,
            (Self::Scalar(ours), Self::Scalar(theirs)) => *ours = ours.with(theirs),
            (Self::List(ours), Self::List(theirs)) => ours.absorb(*theirs)?,
            (Self::Object(ours), Self::Object(theirs)) => ours.absorb(theirs)?,
            (ours, theirs) => {
                let [ours, theirs] = [&*ours, &theirs].map(|shape| match shape {
                    Self::List(_) => "lists",
                    Self::Object(_) => "objects",
                    _ => "plain values",
                });
                return Err(format!(
                    "it has both {ours} and {theirs} (the option columns chooses the keys to read)"
                ));
            }
        }
        Ok(())
    }

    fn data_type(&self) -> DataType {
        match self {
            Self::Null => DataType::Utf8View,
            Self::Scalar(scalar) => scalar.data_type(),
            Self::List(item) => DataType::new_list(item.data_type(), true),
            Self::Object(object) => DataType::Struct(object.fields()),
        }
    }
}

impl Object {
    /// One that takes no note of any key.
    pub fn closed() -> Self {
        Self { is_closed: true, ..Self::default() }
    }

    fn shape_of(&mut self, key: &str) -> Result<&mut Shape, String> {
        let position = match self.positions.get(key) {
            Some(&position) => position,
            None if self.keys.len() == KEYS => {
                return Err(format!(
                    "it has more than {KEYS} keys (the option columns chooses the keys to read)"
                ));
            }
            None => {
                self.positions.insert(key.to_owned(), self.keys.len());
                self.keys.push((key.to_owned(), Shape::Null));
                self.keys.len() - 1
            }
        };
        Ok(&mut self.keys[position].1)
    }

    pub fn absorb(&mut self, other: Self) -> Result<(), String> {
        other.keys.into_iter().try_for_each(|(key, shape)| {
            self.shape_of(&key)?.absorb(shape).map_err(|why| format!("key {key}: {why}"))
        })
    }

    pub fn fields(&self) -> Fields {
        self.keys.iter().map(|(key, shape)| Field::new(key, shape.data_type(), true)).collect()
    }
}

/// Takes in the next value, which must be an object.
impl<'de> DeserializeSeed<'de> for &mut Object {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for &mut Object {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object for each row")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if self.is_closed {
                map.next_value::<IgnoredAny>()?;
                continue;
            }
            let shape = self.shape_of(&key).map_err(de::Error::custom)?;
            map.next_value_seed(Value { key: &key, shape })?;
        }
        Ok(())
    }
}

/// Takes the next value into the shape of its key.
struct Value<'a> {
    key: &'a str,
    shape: &'a mut Shape,
}

impl Value<'_> {
    fn add<E: de::Error>(&mut self, shape: Shape) -> Result<(), E> {
        self.shape.absorb(shape).map_err(|why| E::custom(format_args!("key {}: {why}", self.key)))
    }
}

impl<'de> DeserializeSeed<'de> for Value<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Value<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E: de::Error>(mut self, _: bool) -> Result<(), E> {
        self.add(Shape::Scalar(Scalar::Boolean))
    }

    fn visit_i64<E: de::Error>(mut self, _: i64) -> Result<(), E> {
        self.add(Shape::Scalar(Scalar::Integer))
    }

    fn visit_u64<E: de::Error>(mut self, value: u64) -> Result<(), E> {
        let fits = i64::try_from(value).is_ok();
        self.add(Shape::Scalar(if fits { Scalar::Integer } else { Scalar::WideInteger }))
    }

    fn visit_f64<E: de::Error>(mut self, _: f64) -> Result<(), E> {
        self.add(Shape::Scalar(Scalar::Float))
    }

    fn visit_str<E: de::Error>(mut self, text: &str) -> Result<(), E> {
        self.add(Shape::Scalar(Scalar::of_text(text)))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        self.add(Shape::List(Box::default()))?;
        while let Shape::List(shape) = self.shape
            && items.next_element_seed(Value { key: self.key, shape })?.is_some()
        {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, map: A) -> Result<(), A::Error> {
        self.add(Shape::Object(Object::default()))?;
        match self.shape {
            Shape::Object(object) => object.visit_map(map),
            _ => Ok(()),
        }
    }
}
