//! A file's first rows as one dialect cuts them, and where among them the table starts.

use std::cmp::Reverse;

use itertools::Itertools;

use super::header::{self, Header};
use super::layout::DELIMITERS;
use super::records::{Cell, Dialect, Ending, Record, Records};
use super::values::Class;

/// Enough to outnumber any title, and few enough to cut in several ways.
const ROWS: usize = 200;

pub struct Sample<'a> {
    pub dialect: Dialect,
    /// Those that have a value.
    pub rows: Vec<Row<'a>>,
}

pub struct Row<'a> {
    pub record: Record,
    /// The offset of the next record.
    pub end: usize,
    pub cells: Vec<Cell<'a>>,
    pub classes: Vec<Class>,
    follows_gap: bool,
}

impl Row<'_> {
    /// Its number of cells up to the last that has a value.
    pub fn reach(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_blank()).map_or(0, |last| last + 1)
    }

    fn filled(&self) -> usize {
        self.classes.iter().filter(|&&class| class != Class::Empty).count()
    }

    pub fn has_typed_value(&self) -> bool {
        self.classes.iter().any(|class| class.is_typed())
    }
}

/// The commonest. Of two that are as common, the greater.
pub fn usual(values: impl Iterator<Item = usize>) -> usize {
    values.counts().into_iter().max_by_key(|&(value, count)| (count, value)).unwrap_or_default().0
}

impl<'a> Sample<'a> {
    /// `is_whole` says that the file ends where `text` does.
    pub fn of(text: &'a str, is_whole: bool, dialect: Dialect, line: usize) -> Self {
        let (mut records, mut cells) = (Records::new(text, dialect, line), Vec::new());
        let (mut rows, mut follows_gap) = (Vec::new(), false);
        while rows.len() < ROWS
            && let Some(record) = records.next(&mut cells)
            && (is_whole || record.ending == Ending::Line || rows.is_empty())
        {
            let is_gap = cells.iter().all(Cell::is_blank) && record.ending != Ending::InQuotes;
            if !is_gap {
                let classes = cells.iter().map(|cell| Class::of(&cell.text)).collect();
                let (end, cells) = (records.offset(), cells.clone());
                rows.push(Row { record, end, cells, classes, follows_gap });
            }
            follows_gap = is_gap;
        }
        // Line ends such as `\r\r\n` put a gap after every row.
        if rows.len() > 2 && rows[1..].iter().all(|row| row.follows_gap) {
            rows.iter_mut().for_each(|row| row.follows_gap = false);
        }
        Self { dialect, rows }
    }

    /// The usual number of cells in the rows that have several.
    pub fn width(&self) -> usize {
        usual(self.rows.iter().map(|row| row.cells.len()).filter(|&cells| cells > 1)).max(1)
    }

    /// Whether its first row is a header that [says](header::is_literal) to take the file as it stands.
    pub fn is_literal(&self) -> bool {
        self.rows.first().is_some_and(|first| {
            let is_name = |(cell, class): (&Cell, &Class)| cell.is_quoted || !class.is_typed();
            first.cells.len() == self.width()
                && header::is_literal(&first.cells)
                && first.cells.iter().zip(&first.classes).all(is_name)
        })
    }

    /// Whether it is one column whose values all have quotes, needed or not, that its name lacks.
    pub fn is_quoted_text(&self) -> bool {
        let [name, values @ ..] = &self.rows[..] else { return false };
        let is_bare = |row: &Row| !row.cells[0].text.bytes().any(|byte| DELIMITERS.contains(&byte));
        self.rows.iter().all(|row| row.cells.len() == 1)
            && !name.cells[0].is_quoted
            && !name.has_typed_value()
            && values.iter().all(|row| row.cells[0].is_quoted)
            && values.iter().any(|row| is_bare(row) && row.classes[0] != Class::Empty)
    }

    pub fn bad_quotes(&self) -> usize {
        let is_bad = |record: Record| record.has_stray_quote || record.ending == Ending::InQuotes;
        self.rows.iter().filter(|row| is_bad(row.record)).count()
    }

    /// How much it looks like a table: by rows of one width, sound quotes, and then typed values.
    pub fn merit(&self) -> impl Ord + use<> {
        let (width, percent) = (self.width(), |part: usize, all: usize| part * 100 / all.max(1));
        let regular = self.rows.iter().filter(|row| row.cells.len() == width).count();
        let classes = || self.rows.iter().flat_map(|row| &row.classes);
        let typed = classes().filter(|class| class.is_typed()).count();
        (
            percent(regular, self.rows.len()),
            Reverse(self.bad_quotes()),
            percent(typed, classes().count()),
        )
    }

    /// Whether its delimiter separates columns, rather than turning up in the values of a single one.
    pub fn is_table(&self) -> bool {
        let Some(first) = self.rows.iter().position(|row| row.cells.len() > 1) else {
            return false;
        };
        let (rest, width) = (&self.rows[first..], self.width());
        let regular = rest.iter().filter(|row| row.cells.len() == width).count();
        // One word above lists such as `Action|Drama` is their name rather than a title.
        let is_named = first == 1 && !self.rows[0].cells[0].text.contains(' ');
        let is_prose = rest.iter().all(|row| row.record.is_trimmed) || first > 1 || is_named;
        let is_typed = rest.iter().all(|row| row.has_typed_value());
        first == 0
            || self.names_columns(self.start())
            || regular * 2 > rest.len()
                && regular > 1
                && (rest[0].follows_gap || is_typed || !is_prose)
    }

    /// The position of the table's first row, under any title.
    pub fn start(&self) -> usize {
        let (rows, width) = (&self.rows, self.width());
        let wide = || rows.iter().filter(|row| row.filled() > 1);
        let (reach, filled) = (usual(wide().map(Row::reach)), usual(wide().map(Row::filled)));
        let is_full = |row: &Row| {
            row.reach() >= reach
                && row.filled() * 2 >= filled
                && !row.cells[0].text.starts_with("# ")
        };
        let full = rows.iter().position(is_full).unwrap_or(0);

        // A few lines of labels and values may be as wide as the table.
        let is_second_start = |&at: &usize| {
            let (row, is_new) = (&rows[at], rows[at].cells != rows[full].cells);
            row.follows_gap
                && is_new
                && is_full(row)
                && !row.has_typed_value()
                && self.names_columns(at)
                && !self.recurs(at)
                && !self.continues(full + 1..at)
        };
        if let Some(start) = (full + 1..=rows.len() / 3).find(is_second_start) {
            return start;
        }
        let Some(row) = rows.get(full) else { return 0 };
        let is_padded = |title: &Row| title.reach() == 1 && !row.has_typed_value();
        let is_title = |title: &Row| {
            (title.cells.len() == 1 || is_padded(title)) && width > 1 && !title.has_typed_value()
        };
        let is_set_apart = row.follows_gap && !row.has_typed_value();
        let has_data_above =
            (0..full).any(|at| rows[at].has_typed_value() && self.continues(at..at + 1));
        if is_set_apart || self.names_columns(full) && !has_data_above {
            return full;
        }
        rows[..full].iter().take_while(|row| is_title(row)).count()
    }

    /// Whether the lines above `start` could as well be the first rows of the table.
    pub fn may_start_above(&self, start: usize) -> bool {
        let (above, width) = (&self.rows[..start], self.width());
        let is_words = |row: &Row| {
            row.cells.len() == width
                && !row.has_typed_value()
                && !row.cells.iter().any(|cell| cell.text.contains([':', '#']))
        };
        let is_table = above.len() > 1 && above.iter().all(|row| row.filled() == width);
        let is_row = !self.rows[start].follows_gap
            && !self.names_columns(start)
            && above.iter().all(|row| !row.cells[0].text.contains(' '));
        start > 0 && above.iter().all(is_words) && (is_table || is_row)
    }

    /// Whether one of `rows` has values of just the kinds that the rows below them have.
    fn continues(&self, rows: std::ops::Range<usize>) -> bool {
        let fits = |(column, class): (usize, &Class)| {
            matches!(class, Class::Empty | Class::NullWord)
                || self.class_below(rows.end, column).is_none_or(|below| below == *class)
        };
        self.rows[rows.clone()]
            .iter()
            .any(|row| row.cells.len() == self.width() && row.classes.iter().enumerate().all(fits))
    }

    /// Whether a value of the row at `at` is met again in its column, as a name seldom is.
    pub fn recurs(&self, at: usize) -> bool {
        let row = &self.rows[at];
        self.rows.iter().any(|other| {
            other.cells != row.cells
                && other.cells.iter().zip(&row.cells).any(|(a, b)| a == b && !a.is_blank())
        })
    }

    /// The class of most of a column's values below the row at `at`, unless that is text.
    pub fn class_below(&self, at: usize, column: usize) -> Option<Class> {
        let classes = self.rows.get(at + 1..)?.iter().filter_map(|row| row.classes.get(column));
        let counts =
            classes.filter(|class| !matches!(class, Class::Empty | Class::NullWord)).counts();
        let all: usize = counts.values().sum();
        counts
            .into_iter()
            .find(|(class, count)| class.is_typed() && count * 2 > all)
            .map(|(c, _)| *c)
    }

    /// Whether the row at `at` is surely a header, being unlike the values below it.
    pub fn names_columns(&self, at: usize) -> bool {
        at < self.rows.len() && Header::of(self, at) == Header::Sure
    }
}
