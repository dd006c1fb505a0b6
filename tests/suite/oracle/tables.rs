//! Three small tables whose values often meet, and the literals of each type.

use itertools::Itertools;

use crate::dice::Dice;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Type {
    /// So small that no arithmetic overflows.
    Small,
    /// A `BIGINT` at the border of some type's range.
    Wide,
    Float,
    Decimal,
    Text,
    Boolean,
    Date,
    Timestamp,
    Zoned,
}

use Type::*;

pub const TYPES: [Type; 9] = [Small, Wide, Float, Decimal, Text, Boolean, Date, Timestamp, Zoned];
pub const TABLES: [&str; 3] = ["t", "u", "v"];

/// The columns that every table has, for `USING`.
pub const KEYS: [&str; 2] = ["k", "j"];

impl Type {
    fn values(self) -> &'static [&'static str] {
        match self {
            Small => &["0", "1", "1", "2", "2", "3", "4", "-1", "-3"],
            Wide => &[
                "1",
                "2",
                "-129",
                "32768",
                "2147483647",
                "4294967297",
                "9007199254740992",
                "9007199254740993",
                "9223372036854775807",
                "-9223372036854775807",
            ],
            Float => &["0", "1", "1.25", "2", "2.75", "-0.25", "-3", "4", "NaN"],
            Decimal => &["0", "1", "1.25", "1.26", "2", "2.04", "-0.01", "-3", "1234567.89"],
            Text => &["", "1", "01", "2", "10", "a", "A", "ab", "a%", "b_", "\u{e9}t\u{e9}"],
            Boolean => &["true", "false"],
            Date => &[
                "1969-12-31",
                "2024-02-29",
                "2024-03-10",
                "2024-03-11",
                "2024-11-03",
                "9999-12-30",
            ],
            Timestamp => &[
                "1969-12-31 23:59:59.5",
                "2024-02-29 00:00:00",
                "2024-03-10 00:00:00",
                "2024-03-10 03:30:00",
                "2024-03-10 23:59:59.999999",
                "2024-11-03 05:30:00",
                "9999-12-30 12:00:00",
            ],
            Zoned => &[
                "1969-12-31 23:59:59.5+00",
                "2024-02-29 00:00:00+05:30",
                "2024-03-10 00:00:00+00",
                "2024-03-10 00:00:00-05",
                "2024-03-10 07:30:00+00",
                "2024-03-11 03:59:59+00",
                "2024-11-03 12:00:00+02",
            ],
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Small => "INT",
            Wide => "BIGINT",
            Float => "DOUBLE",
            Decimal => "DECIMAL(12, 2)",
            Text => "VARCHAR",
            Boolean => "BOOLEAN",
            Date => "DATE",
            Timestamp => "TIMESTAMP",
            Zoned => "TIMESTAMPTZ",
        }
    }

    fn spelt(self, value: &str) -> String {
        match self {
            Small | Wide => format!("({value})"),
            Boolean => value.to_owned(),
            Text => format!("'{value}'"),
            Float | Decimal => format!("CAST('{value}' AS {})", self.name()),
            Date | Timestamp | Zoned => format!("{} '{value}'", self.name()),
        }
    }

    pub fn literal(self, dice: &Dice) -> String {
        self.spelt(dice.pick(self.values()))
    }

    /// A value as text, whose type comes from what it is compared with.
    pub fn as_text(self, dice: &Dice) -> String {
        format!("'{}'", dice.pick(self.values()))
    }

    pub fn null(self) -> String {
        format!("CAST(NULL AS {})", self.name())
    }
}

/// Beside the keys, a table has a column of each type, such as `t_date`.
pub fn columns(table: &str) -> Vec<(String, Type)> {
    let own = TYPES.map(|of| (format!("{table}_{of:?}").to_lowercase(), of));
    KEYS.map(|key| (key.to_owned(), Small)).into_iter().chain(own).collect()
}

/// The statements that make the tables.
pub fn creation(dice: &Dice) -> Vec<String> {
    TABLES.iter().flat_map(|table| one_table(dice, table)).collect()
}

fn one_table(dice: &Dice, table: &str) -> Vec<String> {
    let rows = dice.pick(&[0, 1, 3, 5, 6, 8, 8, 10, 12, 12]);
    let (mut declarations, mut values) = (Vec::new(), Vec::new());
    for (name, of) in columns(table) {
        let declared = if of == Small { dice.word("INT INT BIGINT SMALLINT") } else { of.name() };
        let nulls = dice.pick(&[0, 0, 15, 30, 30, 80]);
        let constraint = if nulls == 0 && dice.percent(50) { " NOT NULL" } else { "" };
        declarations.push(format!("{name} {declared}{constraint}"));

        // Runs give row groups bounds that can rule them out.
        let mut column = dice.several(rows..=rows, || {
            if dice.percent(nulls) { of.null() } else { of.literal(dice) }
        });
        if dice.percent(40) {
            column.sort();
        }
        values.push(column);
    }
    let row = |row: usize| format!("({})", values.iter().map(|column| &column[row]).join(", "));
    let mut statements =
        vec![format!("CREATE OR REPLACE TABLE {table} ({})", declarations.join(", "))];
    let halves = [0..rows / 2, rows / 2..rows].into_iter().filter(|half| !half.is_empty());
    statements.extend(
        halves.map(|half| format!("INSERT INTO {table} VALUES {}", half.map(row).join(", "))),
    );
    statements
}
