//! Random FROM and WHERE clauses: tables, joins and subqueries.

use std::cell::Cell;

use arrow::datatypes::DataType::Int64;

use super::expressions::{Kind, Scope};
use super::tables::{Column, MOST_ROWS, Table, Tables};
use crate::dice::Dice;

pub struct Generator<'a> {
    pub dice: &'a Dice,
    pub tables: &'a Tables,
    aliases: Cell<usize>,
}

/// What follows FROM.
pub struct Relation {
    pub sql: String,
    pub columns: Vec<Column>,
    /// Columns that together tell any two rows apart, if there are such.
    pub key: Option<Vec<Column>>,
    pub most_rows: usize,
}

impl<'a> Generator<'a> {
    pub fn new(dice: &'a Dice, tables: &'a Tables) -> Self {
        Self { dice, tables, aliases: Cell::new(0) }
    }

    pub fn scope<'b>(&'b self, columns: &'b [Column]) -> Scope<'b> {
        let depth = self.dice.pick(&[0, 1, 1, 2]);
        Scope { dice: self.dice, tables: self.tables, columns, depth, may_fail: false }
    }

    fn alias(&self) -> String {
        format!("r{}", self.aliases.replace(self.aliases.get() + 1))
    }

    /// At most `nesting` joins and queries lie within one another.
    pub fn relation(&self, nesting: usize) -> Relation {
        match self.dice.roll(0..10) {
            0..4 if nesting > 0 => self.join(self.relation(nesting - 1)),
            4 if nesting > 0 => self.derived(nesting - 1),
            _ => self.table(),
        }
    }

    pub fn table(&self) -> Relation {
        self.scan(&self.tables.all[self.dice.pick(&[0, 0, 0, 0, 1])])
    }

    /// One whose product with `other` is not too large, unless even the tiniest is.
    fn partner(&self, other: &Relation) -> Relation {
        let fitting =
            self.tables.all.iter().filter(|table| table.rows * other.most_rows <= MOST_ROWS);
        let first_two: Vec<_> = fitting.take(2).collect();
        self.scan(self.dice.any(first_two).unwrap_or(&self.tables.all[2]))
    }

    fn scan(&self, table: &Table) -> Relation {
        let alias = self.alias();
        let qualified =
            |column: &Column| Column { sql: format!("{alias}.{}", column.sql), ..column.clone() };
        let columns: Vec<_> = table.columns.iter().map(qualified).collect();
        let key = Some(columns[..1].to_vec());
        Relation { sql: format!("{} {alias}", table.name), columns, key, most_rows: table.rows }
    }

    fn derived(&self, nesting: usize) -> Relation {
        let (select, alias) = (self.select(nesting, false), self.alias());
        let column = |index: usize| match &select.items[index].kind {
            Kind::Typed(of) => Column { sql: format!("{alias}.c{index}"), data_type: of.clone() },
            _ => unreachable!("only the outermost query has such items"),
        };
        Relation {
            sql: format!("({}) {alias}", select.sql),
            columns: (0..select.items.len()).map(column).collect(),
            key: select.key.as_ref().map(|key| key.iter().copied().map(column).collect()),
            most_rows: select.most_rows,
        }
    }

    fn join(&self, left: Relation) -> Relation {
        let Self { dice, .. } = self;
        let (right, condition, most_rows);
        if dice.percent(20) {
            // A unique key lets both sides be large.
            right = self.table();
            let reference = self.scope(&left.columns).value(&Int64);
            condition = format!("{reference} = {}", right.columns[0].sql);
            most_rows = left.most_rows + right.most_rows;
        } else {
            right = self.partner(&left);
            condition = self.join_condition(&left, &right);
            most_rows = (left.most_rows + 1) * (right.most_rows + 1);
        }
        let kind = dice.pick(&[
            "INNER",
            "INNER",
            "INNER",
            "LEFT",
            "LEFT",
            "LEFT",
            "RIGHT",
            "RIGHT",
            "FULL",
            "FULL",
            "LEFT SEMI",
            "LEFT ANTI",
            "RIGHT SEMI",
            "RIGHT ANTI",
            "CROSS",
        ]);
        let sql = match kind {
            "CROSS" if left.most_rows * right.most_rows <= MOST_ROWS => {
                format!("{} CROSS JOIN {}", left.sql, right.sql)
            }
            "CROSS" => format!("{} JOIN {} ON {condition}", left.sql, right.sql),
            _ => format!("{} {kind} JOIN {} ON {condition}", left.sql, right.sql),
        };
        match kind {
            "LEFT SEMI" | "LEFT ANTI" => Relation { sql, ..left },
            "RIGHT SEMI" | "RIGHT ANTI" => Relation { sql, ..right },
            _ => {
                // A key that may be NULL cannot tell its own row from an outer join's padding.
                let is_padded = matches!(kind, "RIGHT" | "FULL");
                let left_key = left.key.filter(|_| !is_padded || !left.sql.contains("SELECT"));
                let key = left_key.zip(right.key).map(|(left, right)| [left, right].concat());
                Relation { sql, columns: [left.columns, right.columns].concat(), key, most_rows }
            }
        }
    }

    /// Values of one type, one from each side.
    fn pair(&self, left: &Relation, right: &Relation) -> [String; 2] {
        let of = self.scope(&left.columns).column().data_type;
        let depth = || self.dice.pick(&[0, 0, 0, 0, 1]);
        [left, right].map(|side| self.scope(&side.columns).with_depth(depth()).value(&of))
    }

    fn compared(&self, left: &Relation, right: &Relation, operators: &[&str]) -> String {
        let [left, right] = self.pair(left, right);
        format!("({left} {} {right})", self.dice.pick(operators))
    }

    fn join_condition(&self, left: &Relation, right: &Relation) -> String {
        let Self { dice, .. } = self;
        let equals = dice.pick(&["=", "=", "=", "=", "IS NOT DISTINCT FROM"]);
        let keys = dice.pick(&[0, 1, 1, 1, 1, 1, 2]);
        let mut parts = dice.several(keys..=keys, || self.compared(left, right, &[equals]));
        if keys == 0 || dice.percent(25) {
            parts.push(self.compared(left, right, &["<", "<=", ">", ">=", "<>"]));
        }
        if dice.percent(20) {
            parts.push(self.scope(&[&left.columns[..], &right.columns].concat()).predicate());
        }
        parts.join(" AND ")
    }

    /// A WHERE clause, or nothing.
    pub fn filter(&self, from: &Relation) -> String {
        match self.dice.roll(0..20) {
            0..6 => format!(" WHERE {}", self.scope(&from.columns).predicate()),
            6..9 => format!(" WHERE {}", self.subquery_condition(from)),
            9 => self.constant_filter(from),
            _ => String::new(),
        }
    }

    pub fn plain_filter(&self, from: &Relation) -> String {
        match self.dice.roll(0..10) {
            0..3 => format!(" WHERE {}", self.scope(&from.columns).predicate()),
            3 => self.constant_filter(from),
            _ => String::new(),
        }
    }

    /// DataFusion drops a column that it knows to be constant from the keys of sorts.
    fn constant_filter(&self, from: &Relation) -> String {
        let scope = self.scope(&from.columns);
        let Column { sql, data_type } = scope.column();
        format!(" WHERE {sql} = {}", scope.literal(&data_type))
    }

    fn subquery_condition(&self, outer: &Relation) -> String {
        let Self { dice, .. } = self;
        let inner = self.partner(outer);
        let (from, scope) = (&inner.sql, self.scope(&inner.columns));
        let [value, listed] = self.pair(outer, &inner);
        // Under OR, a subquery becomes a mark join.
        let or = || dice.maybe(30, || format!("{} OR ", self.scope(&outer.columns).predicate()));
        let compared = |total: &str, filter: String| {
            let of = self.scope(&outer.columns).value(&Int64);
            format!("{of} {} (SELECT {total} FROM {from}{filter})", dice.word("= < >="))
        };
        let total = format!("{}({})", dice.word("count min max sum"), scope.summand(&Int64));
        match dice.roll(0..10) {
            0..4 => {
                let condition = self.join_condition(outer, &inner);
                format!("{}{}EXISTS (SELECT 1 FROM {from} WHERE {condition})", or(), dice.not())
            }
            4 | 5 => format!(
                "{}{value} IN (SELECT {listed} FROM {from}{})",
                or(),
                self.plain_filter(&inner)
            ),
            // Under OR, DataFusion would overlook NULLs.
            6 | 7 => {
                format!("{value} NOT IN (SELECT {listed} FROM {from}{})", self.plain_filter(&inner))
            }
            8 => compared(&total, self.plain_filter(&inner)),
            _ => compared(&total, format!(" WHERE {value} = {listed}")),
        }
    }
}
