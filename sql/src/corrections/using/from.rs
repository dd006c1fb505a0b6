//! The joins of a `FROM`: from `USING` or `NATURAL` to `ON`.

use datafusion::common::{Column, TableReference, internal_err, plan_err};
use datafusion::sql::planner::object_name_to_table_reference;
use itertools::Itertools;
use sqlparser::ast::{
    BinaryOperator, Expr, Ident, Join, JoinConstraint, JoinOperator, ObjectName, Select,
    SelectItem, TableAlias, TableFactor, TableWithJoins, Value,
};

use super::names::reference_to;
use super::{Place, Probes, probe, probe_in};
use crate::Result;
use crate::ast::{binary, if_else, is_asof, query_of};

/// What one join does to the columns that `*` and bare names see.
pub struct Merge {
    /// All the columns of its two sides.
    columns: Vec<Column>,
    /// Each key, with the column of each side that it stands for.
    keys: Vec<(Column, [Column; 2])>,
}

impl Merge {
    pub fn keys(&self) -> impl Iterator<Item = &Column> {
        self.keys.iter().map(|(key, _)| key)
    }
}

/// Those of `columns` that `*` gives after these joins, in order.
pub fn visible(columns: &[Column], merges: &[Merge]) -> Vec<Column> {
    let mut visible = columns.to_vec();
    for merge in merges.iter().filter(|merge| merge.keys().all(|key| columns.contains(key))) {
        let first = visible.iter().position(|column| merge.columns.contains(column)).unwrap_or(0);
        visible.retain(|column| {
            !merge.keys.iter().any(|(key, sides)| key == column || sides.contains(column))
        });
        visible.splice(first..first, merge.keys().cloned());
    }
    visible
}

macro_rules! constraint {
    ($operator:expr) => {{
        use JoinOperator::*;
        match $operator {
            Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on)
            | FullOuter(on) => Some(on),
            LeftSemi(on) | RightSemi(on) | LeftAnti(on) | RightAnti(on) => Some(on),
            _ => None,
        }
    }};
}

pub fn merges_keys(join: &Join) -> bool {
    matches!(
        constraint!(&join.join_operator),
        Some(JoinConstraint::Using(_) | JoinConstraint::Natural)
    )
}

fn probe_of(join: &Join) -> Option<usize> {
    let JoinConstraint::On(condition) = constraint!(&join.join_operator)? else { return None };
    probe_in(Some(condition))
}

fn tables(from: &mut TableWithJoins) -> impl Iterator<Item = &mut TableFactor> {
    [&mut from.relation].into_iter().chain(from.joins.iter_mut().map(|join| &mut join.relation))
}

/// Calls `visit` with `from`, and with each list of joins that it has in brackets.
fn each_list(from: &mut TableWithJoins, visit: &mut impl FnMut(&mut TableWithJoins)) {
    visit(from);
    for table in tables(from) {
        if let TableFactor::NestedJoin { table_with_joins, .. } = table {
            each_list(table_with_joins, visit);
        }
    }
}

fn has_merging_join(from: &mut TableWithJoins) -> bool {
    let mut found = false;
    each_list(from, &mut |list| found |= list.joins.iter().any(merges_keys));
    found
}

fn alias(name: &str) -> TableAlias {
    TableAlias { explicit: true, name: Ident::with_quote('"', name), columns: Vec::new(), at: None }
}

impl Probes {
    /// Puts a probe in place of the keys of each join of `select`.
    pub(super) fn mark_joins(&mut self, select: &mut Select) {
        if !select.from.iter_mut().any(has_merging_join) {
            return;
        }
        let (own, mut unnamed) = (self.mark(select), 0);
        let mut mark = |list: &mut TableWithJoins| {
            for table in tables(list) {
                unnamed += 1;
                name(table, &format!("table {own}.{unnamed}"));
            }
            for join in list.joins.iter_mut().filter(|join| merges_keys(join)) {
                let Some(written) = constraint!(&mut join.join_operator) else { continue };
                let number = self.add(Place::Join { constraint: written.clone(), select: own });
                *written = JoinConstraint::On(probe(number));
            }
        };
        select.from.iter_mut().for_each(|from| each_list(from, &mut mark));
    }

    /// Gives the join with the probe `number` its condition. Its two sides have these `columns`.
    pub(super) fn join_on(
        &mut self,
        select: &mut Select,
        own: usize,
        number: usize,
        written: &JoinConstraint,
        columns: &[Column],
    ) -> Result<()> {
        let mut outcome = None;
        let mut answer = |list: &mut TableWithJoins| {
            if let Some(position) =
                list.joins.iter().position(|join| probe_of(join) == Some(number))
            {
                outcome = Some(self.merge(&mut list.joins, position, own, written, columns));
            }
        };
        select.from.iter_mut().for_each(|from| each_list(from, &mut answer));
        outcome.unwrap_or_else(|| internal_err!("a probe of a join is lost"))
    }

    fn merge(
        &mut self,
        joins: &mut Vec<Join>,
        position: usize,
        own: usize,
        written: &JoinConstraint,
        columns: &[Column],
    ) -> Result<()> {
        let mut right_names = Vec::new();
        self.add_names(&mut joins[position].relation, &mut right_names)?;
        let is_right = |column: &Column| {
            column.relation.as_ref().is_some_and(|table| right_names.contains(table))
        };
        let earlier = self.scope(own).map_or(&[][..], |scope| &scope.merges);
        let (right, left): (Vec<_>, Vec<_>) =
            visible(columns, earlier).into_iter().partition(is_right);
        let pairs = self.key_pairs(written, &left, &right)?;

        // The last key of an `ASOF JOIN` is its time.
        let time = pairs.last().filter(|_| is_asof(&joins[position]));
        let equalities = pairs.iter().map(|pair @ [left, right]| {
            let op = if Some(pair) == time { BinaryOperator::GtEq } else { BinaryOperator::Eq };
            binary(reference_to(left), &op, reference_to(right))
        });
        let condition = equalities.reduce(|all, next| binary(all, &BinaryOperator::And, next));
        if let Some(constraint) = constraint!(&mut joins[position].join_operator) {
            *constraint =
                JoinConstraint::On(condition.unwrap_or(Expr::value(Value::Boolean(true))));
        }
        let side = |side: usize| pairs.iter().map(|pair| pair[side].clone()).collect_vec();
        let keys = match joins[position].join_operator {
            JoinOperator::Join(_)
            | JoinOperator::Inner(_)
            | JoinOperator::Left(_)
            | JoinOperator::LeftOuter(_) => side(0),
            JoinOperator::Right(_) | JoinOperator::RightOuter(_) => side(1),
            JoinOperator::FullOuter(_) if !pairs.is_empty() => {
                let table =
                    format!("keys {}", self.places.iter().filter(|place| place.is_none()).count());
                joins.insert(position + 1, coalescing(&pairs, &table));
                side(0)
                    .into_iter()
                    .map(|key| Column::new(Some(TableReference::bare(&*table)), key.name))
                    .collect()
            }
            // Only one side is left after a semi or an anti join.
            _ => Vec::new(),
        };
        let Some(scope) = self.scope(own) else {
            return internal_err!("a join was planned after its WHERE");
        };
        let all = [columns, &keys].concat();
        scope
            .merges
            .push(Merge { columns: all.clone(), keys: keys.into_iter().zip(pairs).collect() });
        let visible = visible(&all, &scope.merges);
        let keys = scope
            .merges
            .iter()
            .flat_map(Merge::keys)
            .filter(|key| visible.contains(key))
            .cloned()
            .collect_vec();
        // The next join that merges keys will do this for those after it.
        for join in joins[position + 1..].iter_mut().take_while(|join| probe_of(join).is_none()) {
            self.qualify(&mut join.join_operator, &keys);
            if let TableFactor::Derived { lateral: true, subquery, .. } = &mut join.relation {
                self.hand_down(subquery, &keys);
            }
        }
        Ok(())
    }

    /// The columns of the two sides that must be equal.
    fn key_pairs(
        &self,
        written: &JoinConstraint,
        left: &[Column],
        right: &[Column],
    ) -> Result<Vec<[Column; 2]>> {
        let names = match written {
            JoinConstraint::Using(names) => {
                names.iter().map(|name| self.key_name(name)).try_collect()?
            }
            _ => {
                let is_shared = |name: &&String| {
                    right.iter().any(|column| column.name.to_lowercase() == name.to_lowercase())
                };
                left.iter().map(|column| &column.name).filter(is_shared).cloned().collect_vec()
            }
        };
        let pair = |name: &String| {
            Result::<_>::Ok([find(name, left, "left")?, find(name, right, "right")?])
        };
        let pairs: Vec<_> = names.iter().map(pair).try_collect()?;
        match pairs.iter().flatten().duplicates().next() {
            Some(key) => plan_err!("column {} is a key of a join twice", key.name),
            None => Ok(pairs),
        }
    }

    fn key_name(&self, name: &ObjectName) -> Result<String> {
        match name.0.iter().exactly_one().ok().and_then(|part| part.as_ident()) {
            Some(name) => Ok(self.spelling(name)),
            None => plan_err!("USING takes the bare names of columns, not {name}"),
        }
    }

    /// Adds the names by which the columns of `table` are qualified.
    fn add_names(&self, table: &mut TableFactor, names: &mut Vec<TableReference>) -> Result<()> {
        match table {
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                return tables(table_with_joins).try_for_each(|table| self.add_names(table, names));
            }
            TableFactor::Table { name, alias: None, .. } => {
                names.push(object_name_to_table_reference(name.clone(), self.normalizes)?)
            }
            _ => names.extend(
                alias_of(table)
                    .and_then(|alias| alias.as_ref())
                    .map(|alias| TableReference::bare(self.spelling(&alias.name))),
            ),
        }
        Ok(())
    }
}

/// The one column of a side that has this name or, if none has, that has it in another letter case.
fn find(name: &str, columns: &[Column], side: &str) -> Result<Column> {
    let mut found = columns.iter().filter(|column| column.name == name).collect_vec();
    if found.is_empty() {
        found.extend(
            columns.iter().filter(|column| column.name.to_lowercase() == name.to_lowercase()),
        );
    }
    match found[..] {
        [only] => Ok(only.clone()),
        [] => plan_err!("the {side} side of a join has no column {name} to be its key"),
        _ => plan_err!("the {side} side of a join has more than one column {name}; join with ON"),
    }
}

fn alias_of(table: &mut TableFactor) -> Option<&mut Option<TableAlias>> {
    use TableFactor::*;
    match table {
        Table { alias, .. }
        | Derived { alias, .. }
        | Function { alias, .. }
        | UNNEST { alias, .. }
        | NestedJoin { alias, .. } => Some(alias),
        _ => None,
    }
}

/// Makes sure that each column of `table` can be written with a qualifier.
fn name(table: &mut TableFactor, unused_name: &str) {
    match table {
        TableFactor::Table { args: None, .. } | TableFactor::NestedJoin { alias: None, .. } => {}
        // Such joins keep only their visible columns.
        TableFactor::NestedJoin { table_with_joins, alias } => {
            let star = SelectItem::Wildcard(Default::default());
            let subquery = query_of(vec![star], vec![TableWithJoins::clone(table_with_joins)]);
            *table = TableFactor::Derived {
                lateral: false,
                subquery,
                alias: alias.take(),
                sample: None,
            };
        }
        _ => alias_of(table)
            .into_iter()
            .for_each(|own| _ = own.get_or_insert_with(|| alias(unused_name))),
    }
}

/// The join that adds a full join's keys, as the columns of `table`.
fn coalescing(pairs: &[[Column; 2]], table: &str) -> Join {
    let key = |[left, right]: &[Column; 2]| {
        let expr = if_else(
            Expr::IsNull(Box::new(reference_to(left))),
            reference_to(right),
            reference_to(left),
        );
        SelectItem::ExprWithAlias { expr, alias: Ident::with_quote('"', &left.name) }
    };
    let subquery = query_of(pairs.iter().map(key).collect(), Vec::new());
    let relation =
        TableFactor::Derived { lateral: true, subquery, alias: Some(alias(table)), sample: None };
    Join { relation, global: false, join_operator: JoinOperator::CrossJoin(JoinConstraint::None) }
}
