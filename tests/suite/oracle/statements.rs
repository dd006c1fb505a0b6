//! The statements of one seed.

use std::cell::Cell;

use itertools::Itertools;

use super::scope::Scope;
use super::tables::{TABLES, Type, columns};
use crate::dice::Dice;

pub struct Statement {
    /// What is done first, in a copy of the tables.
    pub changes: Vec<String>,
    pub query: String,
    pub is_ordered: bool,
}

impl Statement {
    pub fn random(dice: &Dice) -> Self {
        let aliases = Cell::default();
        let scope = Scope::new(dice, &aliases);
        let unordered = |query| Self { changes: Vec::new(), query, is_ordered: false };
        match dice.roll(0..100) {
            0..4 => unordered(scope.star()),
            // In the outermost select list, every engine computes a value for just the result's rows.
            4..10 => {
                let (from, scope) = scope.without_subqueries().filtered_source();
                unordered(format!("SELECT {} AS c0 {from}", scope.fallible()))
            }
            10..20 => {
                let table = dice.pick(&TABLES);
                let copy = format!("CREATE OR REPLACE TABLE edited AS SELECT * FROM {table}");
                let changes = vec![copy, edit(&scope, table)];
                Self { changes, ..unordered("SELECT * FROM edited".to_owned()) }
            }
            20..22 => {
                Self { changes: keyed(&scope), ..unordered("SELECT * FROM edited".to_owned()) }
            }
            _ => {
                let types = dice.several(1..4, || scope.any_type());
                let query = scope.query(&types);
                if dice.percent(60) {
                    return unordered(query);
                }
                let query =
                    format!("SELECT * FROM ({query}) AS sorted{}", scope.order(types.len()));
                Self { is_ordered: true, ..unordered(query) }
            }
        }
    }
}

fn edit(scope: &Scope, like: &str) -> String {
    let (dice, table) = (scope.dice, scope.table(like));
    let (target, scope) = (table.sql.replacen(like, "edited", 1), scope.with(table.columns));
    let filter = dice.maybe(90, || format!(" WHERE {}", scope.condition(2)));
    if dice.percent(50) {
        return format!("DELETE FROM {target}{filter}");
    }
    // The engines differ in whether a copy keeps NOT NULL, so no value is NULL.
    let value = |of: Type| format!("coalesce({}, {})", scope.value(of, 2), of.literal(dice));
    let set = dice.shuffled(columns(like)).into_iter().take(dice.roll(1..3));
    format!(
        "UPDATE {target} SET {}{filter}",
        set.map(|(name, of)| format!("{name} = {}", value(of))).join(", ")
    )
}

/// Changes to a table with a key, which they may break.
fn keyed(scope: &Scope) -> Vec<String> {
    let dice = scope.dice;
    let key = dice.pick(&["PRIMARY KEY (k)", "PRIMARY KEY (k, j)", "UNIQUE (k)", "UNIQUE (k, j)"]);
    let insert = || {
        let (table, rows) = (dice.pick(&TABLES), dice.roll(1..4));
        format!("INSERT INTO edited SELECT k, j FROM {table}{} LIMIT {rows}", scope.order(2))
    };
    let update = format!("UPDATE edited SET k = 7 WHERE j > {}", Type::Small.literal(dice));
    vec![
        format!("CREATE OR REPLACE TABLE edited (k INT, j INT, {key})"),
        insert(),
        dice.pick(&[insert(), update]),
    ]
}

impl std::fmt::Display for Statement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{};", self.changes.iter().chain([&self.query]).format(";\n"))
    }
}
