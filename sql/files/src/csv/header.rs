//! Tells a header from a row of values.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::layout::DELIMITERS;
use super::records::Cell;
use super::sample::{Row, Sample};
use super::values::Class;

const YEARS: RangeInclusive<u32> = 1800..=2200;

/// Years that name columns are at most so far apart.
const YEARS_APART: u32 = 10;

/// What a table's first row is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Header {
    /// Names, which are unlike the values below them.
    Sure,
    /// Words above words, which are names by custom.
    Likely,
    Values,
    /// It could as well be either.
    Ambiguous,
}

impl Header {
    pub fn of(sample: &Sample, at: usize) -> Self {
        let (row, below) = (&sample.rows[at], &sample.rows[at + 1..]);
        let filled = || {
            row.classes
                .iter()
                .copied()
                .enumerate()
                .filter(|(_, class)| !matches!(class, Class::Empty | Class::NullWord))
        };
        let matches =
            filled().filter_map(|(column, class)| Some(sample.class_below(at, column)? == class));
        let (like, unlike): (Vec<_>, Vec<_>) = matches.partition(|is_like| *is_like);
        match numbers_as_names(row, below) {
            Some(Self::Ambiguous) if !unlike.is_empty() => return Self::Sure,
            Some(header) => return header,
            None if like.len() > unlike.len() && !unlike.is_empty() => return Self::Ambiguous,
            None if !unlike.is_empty() => return Self::Sure,
            None => {}
        }
        let is_value = |(column, &class): (usize, &Class)| {
            class.is_typed() || class == Class::NullWord && sample.class_below(at, column).is_some()
        };
        if row.classes.iter().enumerate().any(is_value) { Self::Values } else { Self::Likely }
    }
}

fn whole_number(row: &Row, column: usize) -> Option<u32> {
    row.cells.get(column)?.text.parse().ok()
}

/// None unless all of the row's typed values may be names: years, or the columns' own numbers.
fn numbers_as_names(row: &Row, below: &[Row]) -> Option<Header> {
    let columns = row.classes.iter().positions(|class| class.is_typed()).collect_vec();
    let numbers: Vec<_> =
        columns.iter().map(|&column| whole_number(row, column)).collect::<Option<_>>()?;
    let values = || {
        below
            .iter()
            .cartesian_product(&columns)
            .filter(|(row, column)| row.cells.get(**column).is_some_and(|cell| !cell.is_blank()))
    };
    let numbers_below =
        values().filter_map(|(row, &column)| whole_number(row, column)).collect_vec();
    let stand_out = numbers_below.is_empty() && !below.is_empty();

    if !numbers.is_empty() && numbers.iter().all(|number| YEARS.contains(number)) {
        let are_values = numbers_below.iter().filter(|number| YEARS.contains(number)).count() * 2
            > values().count();
        let are_series = numbers.len() > 1
            && numbers.iter().tuple_windows().all(|(a, b)| a.abs_diff(*b) <= YEARS_APART);
        let has_words = row.classes.contains(&Class::Text);
        if are_values {
            let are_consecutive =
                numbers.len() > 1 && numbers.iter().tuple_windows().all(|(a, b)| a + 1 == *b);
            let is_alike = |row: &Row| {
                let years = columns.iter().filter_map(|&column| whole_number(row, column));
                years.tuple_windows().all(|(a, b)| a.checked_add(1) == Some(b))
            };
            return (has_words && are_consecutive && !below.iter().any(is_alike))
                .then_some(Header::Ambiguous);
        }
        if are_series || has_words && stand_out {
            return Some(Header::Sure);
        }
        return (has_words && !below.is_empty()).then_some(Header::Ambiguous);
    }
    let first = *numbers.first().filter(|first| **first <= 1)?;
    if below.is_empty()
        || numbers.len() < 2
        || !numbers.iter().copied().eq(first..first + numbers.len() as u32)
    {
        return None;
    }
    match (stand_out, numbers.len() > 2) {
        (true, true) => Some(Header::Sure),
        (true, false) => Some(Header::Ambiguous),
        (false, is_long) => (is_long && first == 0).then_some(Header::Ambiguous),
    }
}

/// Whether a header has the sign by which `COPY` says that a file is to be taken as it stands: quotes
/// that a name does not need, and that its neighbours lack. Some programs quote all names with a space.
pub fn is_literal(names: &[Cell]) -> bool {
    let has_space = |name: &Cell| name.text.contains(' ');
    let is_unlike = |name: &Cell, other: &Cell| {
        !other.is_quoted && !other.is_blank() && (has_space(other) || !has_space(name))
    };
    let mut signs = names.iter().filter(|name| name.is_quoted && needs_no_quotes(&name.text));
    signs.any(|name| names.len() == 1 || names.iter().any(|other| is_unlike(name, other)))
}

fn needs_no_quotes(name: &str) -> bool {
    let is_special = |byte: u8| DELIMITERS.contains(&byte) || b"\"'\\\r\n".contains(&byte);
    Class::of(name) == Class::Text && name.trim() == name && !name.bytes().any(is_special)
}
