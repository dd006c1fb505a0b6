//! Random queries: joins, groups, set operations, and subqueries wherever they may stand.

use itertools::Itertools;

use super::scope::{Column, Scope};
use super::tables::{KEYS, TABLES, Type, columns};

/// Something that can follow `FROM`.
pub struct Relation {
    pub sql: String,
    pub columns: Vec<Column>,
    /// Those of the keys that it has just once, so that they can be named in `USING`.
    keys: Vec<&'static str>,
}

impl<'a> Scope<'a> {
    pub fn query(&self, types: &[Type]) -> String {
        let dice = self.dice;
        let body = match dice.roll(0..100) {
            0..12 => {
                let operator = dice.word("UNION INTERSECT EXCEPT");
                let all = dice.pick(&["", " ALL"]);
                format!("({}) {operator}{all} ({})", self.select(types), self.select(types))
            }
            _ => self.select(types),
        };
        // Rows that tie in every column are alike, so it is the same which are kept.
        let limit = || format!(" LIMIT {} OFFSET {}", dice.roll(1..5), dice.pick(&[0, 0, 1]));
        body + &dice.maybe(10, || self.order(types.len()) + &limit())
    }

    pub fn order(&self, columns: usize) -> String {
        let keys = self.dice.shuffled(1..=columns);
        format!(
            " ORDER BY {}",
            keys.iter().map(|key| format!("{key} {}", self.direction())).join(", ")
        )
    }

    fn select(&self, types: &[Type]) -> String {
        let dice = self.dice;
        let (from, scope) = self.filtered_source();
        let list = |value: &dyn Fn(Type) -> String| {
            let items = types.iter().enumerate();
            items.map(|(index, of)| format!("{} AS c{index}", value(*of))).join(", ")
        };
        let distinct = dice.maybe(10, || "DISTINCT ".to_owned());
        if dice.percent(75) {
            let value = |of| {
                if dice.percent(4) { scope.window(of) } else { scope.value(of, dice.roll(0..3)) }
            };
            return format!("SELECT {distinct}{} {from}", list(&value));
        }

        let candidates =
            scope.own.iter().filter(|column| types.contains(&column.of) || dice.percent(10));
        let keys = dice
            .shuffled(candidates.unique_by(|key| &key.sql).cloned())
            .into_iter()
            .take(dice.roll(0..3))
            .collect_vec();
        let names = keys.iter().map(|key| &key.sql).join(", ");
        let group_by = match dice.roll(0..8) {
            _ if keys.is_empty() => String::new(),
            0 if self.outer.is_empty() => {
                format!(" GROUP BY {} ({names})", dice.word("ROLLUP CUBE"))
            }
            _ => format!(" GROUP BY {names}"),
        };
        let grouped = self.with(keys);
        let value = |of| match grouped.any_of(&grouped.own, of) {
            Some(_) if dice.percent(60) => grouped.value(of, 1),
            _ => scope.aggregate(of),
        };
        let having = dice.maybe(30, || {
            let of = self.any_type();
            let test = format!(
                "{} {} {}",
                scope.aggregate(of),
                dice.word("<> >= <"),
                grouped.value(of, 1)
            );
            let more =
                dice.maybe(40, || format!(" {} {}", dice.word("AND OR"), grouped.condition(0)));
            format!(" HAVING {test}{more}")
        });
        format!("SELECT {distinct}{} {from}{group_by}{having}", list(&value))
    }

    /// `FROM ... WHERE ...`, and the scope that follows it.
    pub fn filtered_source(&self) -> (String, Scope<'a>) {
        let source = self.source();
        let scope = self.with(source.columns);
        (format!("FROM {}{}", source.sql, scope.filter()), scope)
    }

    pub fn filter(&self) -> String {
        let link = self.dice.percent(80).then(|| self.link(&self.own, &self.outer)).flatten();
        let chance = if self.outer.is_empty() { 60 } else { 35 };
        let other = self.dice.percent(chance).then(|| self.condition(self.dice.roll(0..3)));
        let condition =
            link.into_iter().chain(other).join(self.dice.pick(&[" AND ", " AND ", " OR "]));
        if condition.is_empty() { condition } else { format!(" WHERE {condition}") }
    }

    fn source(&self) -> Relation {
        let joins = if self.levels == 0 { [0, 0, 0, 0, 0, 1] } else { [0, 0, 0, 1, 1, 2] };
        (0..self.dice.pick(&joins)).fold(self.factor(), |left, _| self.join(left))
    }

    pub fn table(&self, name: &str) -> Relation {
        let alias = self.alias();
        let columns = columns(name).into_iter();
        let columns = columns.map(|(name, of)| Column { sql: format!("{alias}.{name}"), of });
        Relation {
            sql: format!("{name} AS {alias}"),
            columns: columns.collect(),
            keys: KEYS.to_vec(),
        }
    }

    fn factor(&self) -> Relation {
        if self.levels == 0 || self.dice.percent(80) {
            return self.table(self.dice.pick(&TABLES));
        }
        self.with(Vec::new()).derived("")
    }

    fn derived(&self, keyword: &str) -> Relation {
        let (alias, types) = (self.alias(), [Type::Small, Type::Small, self.any_type()]);
        let names = [KEYS[0], KEYS[1], &format!("{alias}_value")].map(str::to_owned);
        let sql =
            format!("{keyword}({}) AS {alias} ({})", self.inner().query(&types), names.join(", "));
        let columns =
            names.iter().zip(types).map(|(name, of)| Column { sql: format!("{alias}.{name}"), of });
        Relation { sql, columns: columns.collect(), keys: KEYS.to_vec() }
    }

    fn join(&self, left: Relation) -> Relation {
        let dice = self.dice;
        let qualified =
            left.columns.iter().filter(|column| column.is_qualified()).cloned().collect_vec();
        if self.levels > 0 && dice.percent(8) {
            let right = self.with(qualified.clone()).derived("LATERAL ");
            let sql =
                format!("{} {} JOIN {} ON true", left.sql, dice.word("INNER LEFT"), right.sql);
            return Relation {
                sql,
                columns: [qualified, right.columns].concat(),
                keys: Vec::new(),
            };
        }
        let kind = dice.word("INNER INNER LEFT LEFT RIGHT FULL");
        // DuckDB takes columns of an outer query only in an inner join.
        let scope = if kind == "INNER" { self.clone() } else { self.uncorrelated() };
        let right = scope.factor();
        let mut columns = [&qualified[..], &right.columns].concat();
        let (keys, condition) = if !left.keys.is_empty() && dice.percent(45) {
            let keys = left.keys[..dice.roll(1..=left.keys.len())].to_vec();
            let merged = keys.iter().map(|key| Column { sql: (*key).to_owned(), of: Type::Small });
            columns.extend(merged.cycle().take(4 * keys.len()));
            let condition = format!("USING ({})", keys.join(", "));
            (keys, condition)
        } else {
            let both = scope.with(columns.clone());
            let both = if kind == "INNER" { both } else { both.without_subqueries() };
            let links = dice.several(1..3, || self.link(&qualified, &right.columns));
            let other = dice.percent(30).then(|| both.condition(1));
            let terms = links.into_iter().flatten().chain(other).join(" AND ");
            (Vec::new(), format!("ON {}", if terms.is_empty() { "true" } else { &terms }))
        };
        Relation {
            sql: format!("{} {kind} JOIN {} {condition}", left.sql, right.sql),
            columns,
            keys,
        }
    }

    /// `SELECT *` of tables that are joined by name, which shows where the keys are placed.
    pub fn star(&self) -> String {
        let tables = self.dice.shuffled(TABLES).into_iter().take(self.dice.roll(2..=3));
        let joined = tables.map(str::to_owned).reduce(|left, right| {
            let kind = self.dice.word("INNER LEFT RIGHT FULL");
            match self.dice.percent(50) {
                true => format!("{left} NATURAL {kind} JOIN {right}"),
                false => format!("{left} {kind} JOIN {right} USING (k, j)"),
            }
        });
        let keys = KEYS.map(|key| Column { sql: key.to_owned(), of: Type::Small });
        format!(
            "SELECT * FROM {}{}",
            joined.unwrap(),
            self.with(keys.into()).without_subqueries().filter()
        )
    }
}
