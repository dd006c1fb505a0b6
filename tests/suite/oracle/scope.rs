//! What the parts of one random statement share, and the columns that each can see.

use std::cell::Cell;

use super::tables::Type;
use crate::dice::Dice;

#[derive(Clone)]
pub struct Column {
    pub sql: String,
    pub of: Type,
}

impl Column {
    pub fn is_qualified(&self) -> bool {
        self.sql.contains('.')
    }
}

#[derive(Clone)]
pub struct Scope<'a> {
    pub dice: &'a Dice,
    aliases: &'a Cell<u32>,
    pub own: Vec<Column>,
    /// Those of the queries around it.
    pub outer: Vec<Column>,
    /// How many more levels of subqueries there may be.
    pub levels: u32,
}

impl<'a> Scope<'a> {
    pub fn new(dice: &'a Dice, aliases: &'a Cell<u32>) -> Self {
        Self { dice, aliases, own: Vec::new(), outer: Vec::new(), levels: dice.pick(&[1, 1, 2]) }
    }

    pub fn alias(&self) -> String {
        format!("r{}", self.aliases.replace(self.aliases.get() + 1))
    }

    pub fn with(&self, own: Vec<Column>) -> Self {
        Self { own, ..self.clone() }
    }

    pub fn without_subqueries(&self) -> Self {
        Self { levels: 0, ..self.clone() }
    }

    pub fn uncorrelated(&self) -> Self {
        Self { outer: Vec::new(), ..self.clone() }
    }

    /// That of a subquery.
    pub fn inner(&self) -> Self {
        // A name without its table would mean the subquery's own key.
        let visible =
            self.outer.iter().chain(&self.own).filter(|column| column.is_qualified()).cloned();
        let outer = if self.dice.percent(70) { visible.collect() } else { Vec::new() };
        Self { own: Vec::new(), outer, levels: self.levels.saturating_sub(1), ..self.clone() }
    }

    pub fn any_type(&self) -> Type {
        if self.dice.percent(55) { Type::Small } else { self.dice.pick(&super::tables::TYPES) }
    }

    pub fn any_of(&self, columns: &[Column], of: Type) -> Option<String> {
        self.dice
            .any(columns.iter().filter(|column| column.of == of))
            .map(|column| column.sql.clone())
    }

    /// A column, or failing that a literal.
    pub fn column(&self, of: Type) -> String {
        let outer = self.dice.percent(12).then(|| self.any_of(&self.outer, of)).flatten();
        outer.or_else(|| self.any_of(&self.own, of)).unwrap_or_else(|| of.literal(self.dice))
    }
}
