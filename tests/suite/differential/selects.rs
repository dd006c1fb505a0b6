//! Random queries.

use std::collections::BTreeSet;

use arrow::datatypes::DataType::{self, Float32, Float64, Int32};

use super::expressions::{Item, Kind, Scope};
use super::relations::{Generator, Relation};
use crate::answers::Tolerance;

/// A query whose columns are named `c0`, `c1` and so on.
pub struct Select {
    pub sql: String,
    pub items: Vec<Item>,
    /// The positions of items that together tell any two rows apart, if there are such.
    pub key: Option<Vec<usize>>,
    pub most_rows: usize,
    /// If so, rows that tie are identical.
    pub is_ordered: bool,
}

impl Select {
    fn new(items: Vec<Item>, from: &Relation, clauses: &str, key: Option<usize>) -> Self {
        let sql = format!("SELECT {} FROM {}{clauses}", list(&items), from.sql);
        let key = key.map(|len| (0..len).collect());
        Self { sql, items, key, most_rows: from.most_rows + 1, is_ordered: false }
    }

    /// One that was not generated. Its rows are compared exactly, and in no order.
    pub fn given(sql: String) -> Self {
        Self { sql, items: Vec::new(), key: None, most_rows: 0, is_ordered: false }
    }

    pub fn tolerances(&self) -> Vec<Option<Tolerance>> {
        let tolerance = |item: &Item| match item.kind {
            Kind::Approximate(tolerance) => Some(tolerance),
            _ => None,
        };
        self.items.iter().map(tolerance).collect()
    }
}

fn list(items: &[Item]) -> String {
    let named = items.iter().enumerate().map(|(index, item)| format!("{} AS c{index}", item.sql));
    named.collect::<Vec<_>>().join(", ")
}

/// The items of the relation's key, and how many they are.
fn key_items(from: &Relation) -> (Vec<Item>, Option<usize>) {
    let items = from.key.iter().flatten().cloned().map(Item::from).collect();
    (items, from.key.as_ref().map(Vec::len))
}

impl Generator<'_> {
    pub fn query(&self) -> Select {
        if self.dice.percent(15) { self.fallible() } else { self.select(2, true) }
    }

    pub fn select(&self, nesting: usize, is_last: bool) -> Select {
        let select = match self.dice.roll(0..20) {
            0..7 => self.rows(&self.relation(nesting), is_last),
            7..13 => self.groups(&self.relation(nesting), is_last),
            13 => match self.grouping_sets(&self.relation(nesting)) {
                // DataFusion takes keys that are equal in the input to be so in every set, and sorts by one.
                (select, true) => return select,
                (select, false) => select,
            },
            14 => self.distinct(&self.relation(nesting)),
            15 | 16 => self.set_operation(&self.relation(nesting.min(1))),
            _ => self.windows(&self.relation(nesting.min(1))),
        };
        if self.dice.percent(40) { self.sorted(select, is_last) } else { select }
    }

    /// Every plan evaluates its items for just the rows that pass the filter, so an error is required.
    fn fallible(&self) -> Select {
        let from = self.table();
        let scope = Scope { may_fail: true, depth: 2, ..self.scope(&from.columns) };
        let filter = self.plain_filter(&from);
        match self.dice.roll(0..6) {
            0 => return Select::new(vec![scope.aggregate(true, false)], &from, &filter, None),
            1 | 2 => {
                let items = vec![scope.column().into(), scope.aggregate(true, true)];
                return Select::new(items, &from, &format!("{filter} GROUP BY 1"), None);
            }
            _ => {}
        }
        let (mut items, key) = key_items(&from);
        items.push(scope.risky_item());
        items.extend(self.dice.several(0..=1, || scope.last_item()));
        Select::new(items, &from, &filter, key)
    }

    fn rows(&self, from: &Relation, is_last: bool) -> Select {
        let Self { dice, .. } = self;
        let (mut items, key) = if dice.percent(85) { key_items(from) } else { (Vec::new(), None) };
        let scope = || self.scope(&from.columns);
        items.push(scope().column().into());
        items.extend(dice.several(1..=if is_last { 12 } else { 3 }, || match dice.roll(0..20) {
            0 => dice.pick(&from.columns).into(),
            1 if let Some(nested) = scope().column_where(|of| of.is_nested()) => nested.into(),
            _ if is_last => scope().with_depth(dice.roll(1..=3)).last_item(),
            _ => scope().item(),
        }));
        Select::new(items, from, &self.filter(from), key)
    }

    fn groups(&self, from: &Relation, is_last: bool) -> Select {
        let Self { dice, .. } = self;
        let scope = || self.scope(&from.columns);
        let keys = dice.pick(&[0, 1, 1, 1, 2, 2, 3]);
        let key = || if dice.percent(70) { scope().column().into() } else { scope().item() };
        let mut items: Vec<Item> = dice.several(keys..=keys, key);
        items.extend(dice.several(1..=6, || scope().aggregate(is_last, keys > 0)));
        let mut clauses = self.filter(from);
        if keys > 0 {
            let positions: Vec<_> = (1..=keys).map(|position| position.to_string()).collect();
            clauses += &format!(" GROUP BY {}", positions.join(", "));
            clauses += &dice.maybe(15, || format!(" HAVING count(*) {} 2", dice.word("> <=")));
        }
        Select::new(items, from, &clauses, Some(keys))
    }

    /// With whether two of its keys have one type.
    fn grouping_sets(&self, from: &Relation) -> (Select, bool) {
        let Self { dice, .. } = self;
        let scope = || self.scope(&from.columns);
        let mut keys = dice.several(1..=3, || scope().column());
        keys.sort_by(|a, b| a.sql.cmp(&b.sql));
        keys.dedup_by(|a, b| a.sql == b.sql);
        let names: Vec<_> = keys.iter().map(|key| key.sql.as_str()).collect();
        let (all, first, rest) = (names.join(", "), names[0], names[1..].join(", "));
        let sets = match dice.roll(0..3) {
            0 => format!("ROLLUP ({all})"),
            1 => format!("CUBE ({all})"),
            _ => format!(
                "GROUPING SETS (({first}), ({rest}){})",
                dice.maybe(50, || format!(", ({all})"))
            ),
        };
        let mut items: Vec<_> = keys.iter().cloned().map(Item::from).collect();
        if dice.percent(50) {
            items.push(Item::typed(format!("grouping({first})"), Int32));
        }
        items.extend(dice.several(1..=3, || scope().aggregate(false, true)));
        let select =
            Select::new(items, from, &format!("{} GROUP BY {sets}", self.filter(from)), None);
        let types: BTreeSet<_> = keys.iter().map(|key| &key.data_type).collect();
        (Select { most_rows: select.most_rows << keys.len(), ..select }, types.len() < keys.len())
    }

    fn distinct(&self, from: &Relation) -> Select {
        let items = self.dice.several(1..=3, || self.scope(&from.columns).item());
        let key = Some(items.len());
        let select = Select::new(items, from, &self.filter(from), key);
        Select { sql: select.sql.replacen("SELECT", "SELECT DISTINCT", 1), ..select }
    }

    fn set_operation(&self, left: &Relation) -> Select {
        let Self { dice, .. } = self;
        let right = &self.table();
        let columns = dice.several(1..=3, || self.scope(&left.columns).column());
        let (operator, all) =
            (dice.word("UNION UNION INTERSECT EXCEPT"), dice.pick(&["", " ALL", " ALL"]));
        // Which copies of a value are kept is open, and so whether a zero among them has a sign.
        let copy = |value: String, of: &DataType| match of {
            Float32 | Float64 if operator != "UNION" => {
                format!("({value} + arrow_cast(0, '{of}'))")
            }
            _ => value,
        };
        let side = |from: &Relation| {
            let scope = || self.scope(&from.columns).with_depth(dice.pick(&[0, 0, 1]));
            let value = |of| if dice.percent(20) { scope().literal(of) } else { scope().value(of) };
            let types = columns.iter().map(|column| &column.data_type);
            let items = types.map(|of| Item::typed(copy(value(of), of), of.clone())).collect();
            Select::new(items, from, &self.plain_filter(from), None)
        };
        let (left, right) = (side(left), side(right));
        Select {
            sql: format!("{} {operator}{all} {}", left.sql, right.sql),
            most_rows: left.most_rows + right.most_rows,
            ..left
        }
    }

    fn windows(&self, from: &Relation) -> Select {
        let scope = self.scope(&from.columns).with_depth(self.dice.roll(0..=1));
        let (mut items, key) = key_items(from);
        items.push(scope.column().into());
        for _ in 0..self.dice.pick(&[1, 1, 1, 2]) {
            items.extend(scope.window_functions(from.key.as_deref()));
        }
        Select::new(items, from, &self.plain_filter(from), key)
    }

    /// The keys end with a unique one or with every column, so that no tie can show.
    fn sorted(&self, select: Select, is_last: bool) -> Select {
        let Self { dice, .. } = self;
        let all = 0..select.items.len();
        let sortable = dice.shuffled(all.clone().filter(|&item| select.items[item].is_sortable()));
        let order: Vec<_> = match &select.key {
            Some(key) if !key.is_empty() => {
                let leading = sortable.iter().filter(|item| !key.contains(item));
                leading.take(dice.roll(0..=3)).chain(key).copied().collect()
            }
            _ if sortable.len() == all.len() => sortable,
            _ => return select,
        };
        let key = |item| format!("c{item}{}", self.scope(&[]).direction());
        let mut order: Vec<_> = order.into_iter().map(key).collect();
        // The two zeros tie, but their reciprocals do not.
        let is_float =
            |&item: &usize| matches!(select.items[item].kind, Kind::Typed(Float32 | Float64));
        order.extend(
            all.filter(|item| select.key.is_none() && is_float(item))
                .map(|item| format!("1 / c{item}")),
        );
        let order = order.join(", ");
        let limit = dice.maybe(if is_last { 50 } else { 100 }, || {
            let offset = dice.maybe(30, || format!(" OFFSET {}", dice.pick(&[1, 3, 17, 250])));
            format!(" LIMIT {}{offset}", dice.pick(&[1, 3, 10, 10, 100, 3000]))
        });
        Select {
            sql: format!("{} ORDER BY {order}{limit}", select.sql),
            is_ordered: true,
            ..select
        }
    }
}
