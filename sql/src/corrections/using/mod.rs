//! A `USING` or `NATURAL` join has one column for each key, placed first. DataFusion keeps both sides'
//! columns and shows one of them, which loses the keys of an outer join's unmatched rows.
//!
//! Each such join becomes one with `ON`, and each `*` and bare key is written out. That takes the names
//! of the tables' columns, which only DataFusion knows. So a *probe*, a name that no column has, is put
//! in each place where they are needed, and the error from planning it lists the columns in scope there.
//!
//! Upstream: apache/datafusion#22881.

mod from;
mod names;

use std::ops::ControlFlow;

use datafusion::common::{Column, internal_err};
use datafusion::sql::parser::Statement;
use datafusion::sql::planner::IdentNormalizer;
use sqlparser::ast::{
    Expr, Ident, JoinConstraint, OrderBy, Query, Select, SetExpr, VisitMut, VisitorMut,
};

pub use from::merges_keys;
use from::{Merge, visible};
pub use names::expanded;

use crate::Result;
use crate::ast::visit_mut;

const PROBE: &str = "\0using";

/// The probes of one statement.
pub struct Probes {
    /// Whether a name without quotes counts as lower case.
    normalizes: bool,
    /// What each stands for. None once it has been answered.
    places: Vec<Option<Place>>,
}

enum Place {
    /// The condition of a join, in the `SELECT` that has this probe.
    Join { constraint: JoinConstraint, select: usize },
    /// The `WHERE` of a `SELECT`, which is planned after its joins and before all else.
    Select(Scope),
}

#[derive(Default)]
struct Scope {
    selection: Option<Expr>,
    merges: Vec<Merge>,
    /// The merged keys of the queries around it.
    outer_keys: Vec<Column>,
}

fn probe(number: usize) -> Expr {
    Expr::Identifier(Ident::with_quote('"', format!("{PROBE}{number}")))
}

fn number_of(name: &str) -> Option<usize> {
    name.strip_prefix(PROBE)?.parse().ok()
}

fn probe_in(expr: Option<&Expr>) -> Option<usize> {
    let Expr::Identifier(name) = expr? else { return None };
    number_of(&name.value)
}

impl Probes {
    /// Puts probes into `statement`, if it has such joins.
    pub fn put_into(statement: &mut Statement, normalizes: bool) -> Self {
        let mut probes = Self { normalizes, places: Vec::new() };
        let _ = visit_mut(statement, &mut Marker { probes: &mut probes, outer_keys: None });
        probes
    }

    pub fn are_left(&self) -> bool {
        self.places.iter().any(Option::is_some)
    }

    pub fn is_probe(column: &Column) -> bool {
        number_of(&column.name).is_some()
    }

    /// Takes out the probe `missing`, where planning has found these `columns` in scope.
    pub fn answer(
        &mut self,
        statement: &mut Statement,
        missing: &Column,
        columns: &[Column],
    ) -> Result<()> {
        let number = number_of(&missing.name).unwrap_or(usize::MAX);
        let Some(place) = self.places.get_mut(number).and_then(Option::take) else {
            return internal_err!("a probe of a join was planned twice");
        };
        let select = if let Place::Join { select, .. } = place { select } else { number };
        let mut place = Some(place);
        let mut finder = Finder {
            select,
            found: |select: &mut Select, order_by: Option<&mut OrderBy>| match place.take() {
                Some(Place::Join { constraint, select: own }) => {
                    self.join_on(select, own, number, &constraint, columns)
                }
                Some(Place::Select(scope)) => self.write_out(select, order_by, scope, columns),
                None => Ok(()),
            },
        };
        visit_mut(statement, &mut finder)
            .break_value()
            .unwrap_or_else(|| internal_err!("a probe of a join is lost"))?;
        let _ = visit_mut(statement, &mut Marker { probes: self, outer_keys: None });
        Ok(())
    }

    fn spelling(&self, name: &Ident) -> String {
        IdentNormalizer::new(self.normalizes).normalize(name.clone())
    }

    fn scope(&mut self, select: usize) -> Option<&mut Scope> {
        match self.places.get_mut(select)? {
            Some(Place::Select(scope)) => Some(scope),
            _ => None,
        }
    }

    fn add(&mut self, place: Place) -> usize {
        self.places.push(Some(place));
        self.places.len() - 1
    }

    /// The number of the probe of `select`, which gets one if it has none.
    fn mark(&mut self, select: &mut Select) -> usize {
        probe_in(select.selection.as_ref()).unwrap_or_else(|| {
            let number = self.add(Place::Select(Scope {
                selection: select.selection.take(),
                ..Scope::default()
            }));
            select.selection = Some(probe(number));
            number
        })
    }

    /// Has each `SELECT` within `query` ask which of `keys` its own tables hide.
    fn hand_down(&mut self, query: &mut Query, keys: &[Column]) {
        let _ = query.visit(&mut Marker { probes: self, outer_keys: Some(keys) });
    }

    fn write_out(
        &mut self,
        select: &mut Select,
        order_by: Option<&mut OrderBy>,
        scope: Scope,
        columns: &[Column],
    ) -> Result<()> {
        select.selection = scope.selection;
        let visible = visible(columns, &scope.merges);
        let has = |columns: &[Column], name: &str| {
            columns.iter().filter(|column| column.name == name).count()
        };
        // A key that shares its name with some other table's column is left to be refused as ambiguous.
        let own = scope
            .merges
            .iter()
            .flat_map(Merge::keys)
            .filter(|key| visible.contains(key) && has(&visible, &key.name) == 1);
        let outer = scope.outer_keys.iter().filter(|key| has(columns, &key.name) == 0);
        let keys = Vec::from_iter(own.chain(outer).cloned());
        if !scope.merges.is_empty() {
            self.expand_stars(select, &visible)?;
        }
        self.qualify_in_select(select, order_by, &keys);
        Ok(())
    }
}

/// Gives a probe to each `SELECT` that needs one.
struct Marker<'a> {
    probes: &'a mut Probes,
    outer_keys: Option<&'a [Column]>,
}

impl VisitorMut for Marker<'_> {
    type Break = ();

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        self.probes.mark_joins(select);
        if let Some(keys) = self.outer_keys
            && (!keys.is_empty() || probe_in(select.selection.as_ref()).is_some())
        {
            let number = self.probes.mark(select);
            self.probes
                .scope(number)
                .into_iter()
                .for_each(|scope| scope.outer_keys = keys.to_vec());
        }
        ControlFlow::Continue(())
    }
}

/// Calls `found` with the `SELECT` that has the probe `select`, and with its `ORDER BY`.
struct Finder<F> {
    select: usize,
    found: F,
}

impl<F: FnMut(&mut Select, Option<&mut OrderBy>) -> Result<()>> Finder<F> {
    fn look_at(
        &mut self,
        select: &mut Select,
        order_by: Option<&mut OrderBy>,
    ) -> ControlFlow<Result<()>> {
        if probe_in(select.selection.as_ref()) == Some(self.select) {
            return ControlFlow::Break((self.found)(select, order_by));
        }
        ControlFlow::Continue(())
    }
}

impl<F: FnMut(&mut Select, Option<&mut OrderBy>) -> Result<()>> VisitorMut for Finder<F> {
    type Break = Result<()>;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Result<()>> {
        let SetExpr::Select(select) = &mut *query.body else { return ControlFlow::Continue(()) };
        self.look_at(select, query.order_by.as_mut())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Result<()>> {
        self.look_at(select, None)
    }
}
