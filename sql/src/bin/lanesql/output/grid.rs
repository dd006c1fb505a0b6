//! Text in aligned columns.

use std::fmt;

use console::{Style, measure_text_width, truncate_str};

use super::printable;

/// What a column takes besides its text: a border and two spaces.
pub const FRAME: usize = 3;

pub const ELLIPSIS: &str = "…";

#[derive(Clone, Copy)]
pub enum Rule {
    Top,
    Middle,
    Bottom,
}

/// Text that is safe to print.
#[derive(Clone)]
pub struct Cell {
    text: String,
    width: usize,
    is_faint: bool,
}

impl Cell {
    pub fn new(text: &str) -> Self {
        let text = printable(text).into_owned();
        let width = if text.is_ascii() { text.len() } else { measure_text_width(&text) };
        Self { text, width, is_faint: false }
    }

    /// What is no value.
    pub fn faint(text: &str) -> Self {
        Self { is_faint: true, ..Self::new(text) }
    }
}

pub struct Column {
    pub width: usize,
    pub is_numeric: bool,
}

pub struct Grid {
    pub columns: Vec<Column>,
    /// The rows of the heading, and then the others.
    pub rows: Vec<Vec<Cell>>,
    pub heading: usize,
    /// Whether its lines are drawn with box characters rather than ASCII.
    pub is_boxed: bool,
}

impl Grid {
    /// A grid with no rows yet. Each column has its title, and whether it holds numbers.
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, bool)>) -> Self {
        let column = |(title, is_numeric)| (title, Column { width: 0, is_numeric });
        let (titles, columns): (Vec<_>, _) = columns.into_iter().map(column).unzip();
        let mut grid = Self { columns, rows: Vec::new(), heading: 1, is_boxed: false };
        grid.add_row(titles);
        grid
    }

    pub fn add_row(&mut self, texts: impl IntoIterator<Item = impl AsRef<str>>) {
        self.add_cells(texts.into_iter().map(|text| Cell::new(text.as_ref())).collect());
    }

    pub fn add_cells(&mut self, mut cells: Vec<Cell>) {
        cells.resize(self.columns.len(), Cell::new(""));
        for (column, cell) in self.columns.iter_mut().zip(&cells) {
            column.width = column.width.max(cell.width);
        }
        self.rows.push(cells);
    }

    pub fn rule(&self, rule: Rule) -> String {
        let [left, line, cross, right] = match (self.is_boxed, rule) {
            (false, _) => ["+", "-", "+", "+"],
            (true, Rule::Top) => ["┌", "─", "┬", "┐"],
            (true, Rule::Middle) => ["├", "─", "┼", "┤"],
            (true, Rule::Bottom) => ["└", "─", "┴", "┘"],
        };
        let lines = Vec::from_iter(self.columns.iter().map(|column| line.repeat(column.width + 2)));
        format!("{left}{}{right}", lines.join(cross))
    }

    /// Its lines but for the last rule, each with its line end.
    pub fn lines(&self) -> String {
        let (border, mut lines) = (if self.is_boxed { "│" } else { "|" }, String::new());
        if self.heading > 0 {
            lines = self.rule(Rule::Top) + "\n";
        }
        for (position, row) in self.rows.iter().enumerate() {
            for (column, cell) in self.columns.iter().zip(row) {
                let (mut text, mut width) = (cell.text.as_str().into(), cell.width);
                if width > column.width {
                    text = truncate_str(&cell.text, column.width, ELLIPSIS);
                    width = measure_text_width(&text);
                }
                if self.is_boxed && (cell.is_faint || position == 0) {
                    let style =
                        if cell.is_faint { Style::new().dim() } else { Style::new().bold() };
                    text = style.apply_to(text).to_string().into();
                }
                let padding = " ".repeat(column.width.saturating_sub(width));
                let [first, second] =
                    if column.is_numeric { [&*padding, &text] } else { [&*text, &padding] };
                lines.extend([border, " ", first, second, " "]);
            }
            lines.extend([border, "\n"]);
            if position + 1 == self.heading {
                lines.extend([&self.rule(Rule::Middle), "\n"]);
            }
        }
        lines
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.lines(), self.rule(Rule::Bottom))
    }
}
