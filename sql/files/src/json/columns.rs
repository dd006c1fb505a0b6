//! Gathers the values of the keys that a query needs, and makes Arrow arrays of them.

use std::borrow::Cow;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, ListArray, StringViewArray, StructArray};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, FieldRef, Fields};
use datafusion::arrow::error::ArrowError;
use itertools::Itertools;
use jiter::Peek;

use super::cursor::{self, Cursor, Fault};
use super::inference::{InferredType, Object};
use super::keys::Keys;
use crate::numbers;
use crate::spellings::Spellings;

/// An object's columns.
pub struct Columns<'a> {
    fields: Fields,
    /// None for a key that is not needed, and is known only so that it is quickly passed over.
    keys: Keys<Option<Column<'a>>>,
    is_valid: Vec<bool>,
}

enum Column<'a> {
    /// Each value's text. If it `is_json`, a string keeps its quotes.
    Values {
        values: Vec<Option<Cow<'a, str>>>,
        is_json: bool,
    },
    List {
        field: FieldRef,
        lengths: Vec<Option<usize>>,
        items: Box<Column<'a>>,
    },
    Object(Columns<'a>),
}

impl<'a> Columns<'a> {
    /// `found` is what the inspection has seen of the object.
    pub fn new(fields: &Fields, found: &Object) -> Self {
        let mut keys = Keys::default();
        for (key, _) in &found.keys.entries {
            keys.push(key.clone(), None);
        }
        for field in fields {
            let name = field.name();
            let position = keys.position(name).unwrap_or_else(|| keys.push(name.clone(), None));
            keys.entries[position].1 = Some(Column::new(field.data_type(), found.type_of(name)));
        }
        Self { fields: fields.clone(), keys, is_valid: Vec::new() }
    }

    pub fn with_spellings(mut self, spellings: &Spellings) -> Self {
        spellings.iter().for_each(|(other, own)| self.keys.add_spelling(other, own));
        self
    }

    /// Adds the object that comes next. Of a key that it has twice, the later value counts.
    pub fn push(&mut self, cursor: &mut Cursor<'a>) -> cursor::Result<()> {
        self.gather(cursor, usize::MAX)?;
        self.is_valid.push(true);
        Ok(())
    }

    /// The number of keys up to the last that is needed.
    pub fn reach(&self) -> usize {
        self.keys
            .entries
            .iter()
            .rposition(|(_, column)| column.is_some())
            .map_or(0, |last| last + 1)
    }

    /// Adds an object that is known to be alone on its line, with its keys in order. All that comes
    /// after the first `reach` of them is passed over.
    pub fn push_line(&mut self, cursor: &mut Cursor<'a>, reach: usize) -> cursor::Result<()> {
        self.gather(cursor, reach)?;
        cursor.skip_line()?;
        self.is_valid.push(true);
        Ok(())
    }

    fn gather(&mut self, cursor: &mut Cursor<'a>, reach: usize) -> cursor::Result<()> {
        let row = self.is_valid.len();
        self.keys.visit(
            cursor,
            reach,
            |_, _| None,
            |column, cursor| {
                let Some(column) = column else { return cursor.skip() };
                column.resize(row);
                column.push(cursor.peek()?, cursor)
            },
        )
    }

    /// Drops the later rows, or adds NULLs.
    fn resize(&mut self, rows: usize) {
        if rows < self.is_valid.len() {
            self.keys
                .entries
                .iter_mut()
                .flat_map(|(_, column)| column)
                .for_each(|column| column.resize(rows));
        }
        self.is_valid.resize(rows, false);
    }

    pub fn finish(mut self) -> Result<StructArray, ArrowError> {
        let rows = self.is_valid.len();
        let arrays =
            self.fields.iter().filter_map(|field| {
                let position = self.keys.position(field.name())?;
                let array = self.keys.entries[position].1.take()?.finish(rows, field.data_type());
                Some(array.map_err(|error| {
                    ArrowError::JsonError(format!("key {}: {error}", field.name()))
                }))
            });
        let arrays = arrays.try_collect()?;
        StructArray::try_new_with_length(self.fields, arrays, Some(self.is_valid.into()), rows)
    }
}

impl<'a> Column<'a> {
    fn new(data_type: &DataType, found: &InferredType) -> Self {
        match (data_type, found) {
            (DataType::Struct(fields), InferredType::Object(found)) => {
                Self::Object(Columns::new(fields, found))
            }
            (DataType::Struct(fields), _) => Self::Object(Columns::new(fields, &Object::default())),
            (DataType::List(field) | DataType::FixedSizeList(field, _), _) => {
                let found =
                    if let InferredType::List(found) = found { found } else { &InferredType::Null };
                let items = Box::new(Self::new(field.data_type(), found));
                Self::List { field: field.clone(), lengths: Vec::new(), items }
            }
            _ => Self::Values {
                values: Vec::new(),
                is_json: matches!(found, InferredType::Json) && data_type.is_string(),
            },
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Values { values, .. } => values.len(),
            Self::List { lengths, .. } => lengths.len(),
            Self::Object(columns) => columns.is_valid.len(),
        }
    }

    fn push(&mut self, peek: Peek, cursor: &mut Cursor<'a>) -> cursor::Result<()> {
        match (&mut *self, peek) {
            (_, Peek::Null) => {
                cursor.skip()?;
                self.resize(self.len() + 1);
            }
            (Self::Values { values, is_json: false }, Peek::String) => {
                values.push(Some(cursor.string()?))
            }
            (Self::Values { values, .. }, _) => values.push(Some(cursor.source(peek)?.into())),
            (Self::Object(columns), Peek::Object) => columns.push(cursor)?,
            (Self::List { lengths, items, .. }, Peek::Array) => {
                let (before, mut next) = (items.len(), cursor.item(true)?);
                while let Some(peek) = next {
                    items.push(peek, cursor)?;
                    next = cursor.item(false)?;
                }
                lengths.push(Some(items.len() - before));
            }
            (Self::Object(_) | Self::List { .. }, _) => {
                cursor.source(peek)?;
                let wanted = if matches!(self, Self::Object(_)) { "an object" } else { "a list" };
                return Err(Fault::Other(format!(
                    "a value is not {wanted}, as its column's type is"
                )));
            }
        }
        Ok(())
    }

    /// Drops the later rows, or adds NULLs.
    #[inline]
    fn resize(&mut self, rows: usize) {
        if self.len() == rows {
            return;
        }
        match self {
            Self::Values { values, .. } => values.resize(rows, None),
            Self::Object(columns) => columns.resize(rows),
            Self::List { lengths, items, .. } => {
                let dropped: usize = lengths.iter().skip(rows).flatten().sum();
                items.resize(items.len() - dropped);
                lengths.resize(rows, None);
            }
        }
    }

    fn finish(mut self, rows: usize, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
        self.resize(rows);
        let array: ArrayRef = match self {
            Self::Values { values, .. } => {
                let array = numbers::array(values.iter().map(Option::as_deref), data_type);
                // The cast of the text says which value is no number.
                let has_lost =
                    array.null_count() > values.iter().filter(|value| value.is_none()).count();
                if has_lost { Arc::new(StringViewArray::from_iter(values)) } else { array }
            }
            Self::Object(columns) => Arc::new(columns.finish()?),
            Self::List { field, lengths, items } => {
                let items = items.finish(lengths.iter().flatten().sum(), field.data_type())?;
                let offsets =
                    OffsetBuffer::from_lengths(lengths.iter().map(|length| length.unwrap_or(0)));
                let nulls = lengths.iter().map(Option::is_some).collect();
                Arc::new(ListArray::try_new(field, offsets, items, Some(nulls))?)
            }
        };
        cast_with_options(&array, data_type, &CastOptions { safe: false, ..Default::default() })
    }
}
