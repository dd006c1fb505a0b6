//! The names of a `SELECT` with merged keys: each `*` and each bare key is written out.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::common::{Column, plan_err};
use itertools::Itertools;
use sqlparser::ast::{
    Distinct, ExcludeSelectItem, Expr, Ident, OrderBy, OrderByKind, Query, Select, SelectItem,
    VisitMut, VisitorMut, WildcardAdditionalOptions,
};

use super::Probes;
use crate::Result;

pub fn reference_to(column: &Column) -> Expr {
    let table = column.relation.iter().flat_map(|table| table.to_vec());
    let mut parts =
        table.chain([column.name.clone()]).map(|part| Ident::with_quote('"', part)).collect_vec();
    if parts.len() == 1 {
        Expr::Identifier(parts.remove(0))
    } else {
        Expr::CompoundIdentifier(parts)
    }
}

/// The items that `star` stands for, among the `visible` columns.
pub fn expanded(star: &WildcardAdditionalOptions, visible: &[Column]) -> Result<Vec<SelectItem>> {
    let excluded = match &star.opt_exclude {
        Some(ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
        Some(ExcludeSelectItem::Multiple(names)) => names,
        None => &[],
    };
    let excluded =
        excluded.iter().map(|name| name.0.iter().filter_map(|part| part.as_ident()).collect_vec());
    let excepted = star
        .opt_except
        .iter()
        .flat_map(|list| [&list.first_element].into_iter().chain(&list.additional_elements));
    let mut items = visible
        .iter()
        .map(|column| Some(SelectItem::UnnamedExpr(reference_to(column))))
        .collect_vec();
    for name in excluded.chain(excepted.map(|name| vec![name])) {
        positions_of(&name, visible)?.into_iter().for_each(|position| items[position] = None);
    }
    for replacement in star.opt_replace.iter().flat_map(|list| &list.items) {
        for position in positions_of(&[&replacement.column_name], visible)? {
            let alias = Ident::with_quote('"', &visible[position].name);
            items[position] =
                Some(SelectItem::ExprWithAlias { expr: replacement.expr.clone(), alias });
        }
    }
    Ok(items.into_iter().flatten().collect())
}

/// The columns that a name after `*` stands for, in any letter case.
fn positions_of(name: &[&Ident], columns: &[Column]) -> Result<Vec<usize>> {
    let is_named = |column: &Column| {
        let own = [Some(column.name.as_str()), column.relation.as_ref().map(|table| table.table())];
        name.iter().rev().zip(own).all(|(part, own)| {
            own.is_some_and(|own| own.to_lowercase() == part.value.to_lowercase())
        })
    };
    let positions = columns.iter().positions(is_named).collect_vec();
    if positions.is_empty() {
        return plan_err!("* has no column {}", name.iter().join("."));
    }
    Ok(positions)
}

impl Probes {
    pub(super) fn expand_stars(&self, select: &mut Select, visible: &[Column]) -> Result<()> {
        for item in std::mem::take(&mut select.projection) {
            match item {
                SelectItem::Wildcard(star)
                    if star.opt_rename.is_none() && star.opt_alias.is_none() =>
                {
                    select.projection.extend(expanded(&star, visible)?);
                }
                other => select.projection.push(other),
            }
        }
        Ok(())
    }

    pub(super) fn qualify_in_select(
        &mut self,
        select: &mut Select,
        order_by: Option<&mut OrderBy>,
        keys: &[Column],
    ) {
        self.qualify(&mut select.projection, keys);
        self.rename_repeats(&mut select.projection, keys);
        self.qualify(&mut select.selection, keys);
        self.qualify(&mut select.group_by, keys);
        self.qualify(&mut select.having, keys);
        self.qualify(&mut select.named_window, keys);
        self.qualify(&mut select.qualify, keys);
        self.qualify(&mut select.distribute_by, keys);

        // In these clauses a bare name is first that of a column of the result.
        let results = select.projection.iter().filter_map(|item| self.result_name(item)).counts();
        let sorted = match order_by.map(|order_by| &mut order_by.kind) {
            Some(OrderByKind::Expressions(sorted)) => &mut sorted[..],
            _ => &mut [],
        };
        let distinct = if let Some(Distinct::On(distinct)) = &mut select.distinct {
            &mut distinct[..]
        } else {
            &mut []
        };
        for expr in sorted.iter_mut().map(|key| &mut key.expr).chain(distinct) {
            if !matches!(expr, Expr::Identifier(name) if results.get(&self.spelling(name)) == Some(&1))
            {
                self.qualify(expr, keys);
            }
        }
    }

    fn result_name(&self, item: &SelectItem) -> Option<String> {
        match item {
            SelectItem::ExprWithAlias { alias: name, .. }
            | SelectItem::UnnamedExpr(Expr::Identifier(name)) => Some(self.spelling(name)),
            SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) => {
                parts.last().map(|name| self.spelling(name))
            }
            _ => None,
        }
    }

    /// A key may be just the column of one side, and DataFusion refuses to select a column twice.
    fn rename_repeats(&self, items: &mut [SelectItem], keys: &[Column]) {
        let mut seen = HashSet::new();
        for (position, item) in items.iter_mut().enumerate() {
            let SelectItem::UnnamedExpr(expr @ Expr::CompoundIdentifier(_)) = item else {
                continue;
            };
            let Expr::CompoundIdentifier(parts) = &*expr else { continue };
            let written = parts.iter().rev().take(2).map(|part| self.spelling(part)).collect_vec();
            let is_written = |key: &&Column| {
                key.relation.as_ref().is_some_and(|table| written == [&key.name, table.table()])
            };
            if let Some(key) = keys.iter().find(is_written).filter(|key| !seen.insert(*key)) {
                let alias = Ident::with_quote('"', format!("{}_{position}", key.name));
                *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
            }
        }
    }

    /// Qualifies each bare name of one of `keys` in `clause`.
    pub(super) fn qualify(&mut self, clause: &mut impl VisitMut, keys: &[Column]) {
        let _ = clause.visit(&mut Qualifier { probes: self, keys, depth: 0 });
    }
}

struct Qualifier<'a> {
    probes: &'a mut Probes,
    keys: &'a [Column],
    /// The subqueries that the visit is inside.
    depth: usize,
}

impl VisitorMut for Qualifier<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        if self.depth == 0 {
            self.probes.hand_down(query, self.keys);
        }
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let (0, Expr::Identifier(name)) = (self.depth, &*expr)
            && let Some(key) = self.keys.iter().find(|key| key.name == self.probes.spelling(name))
        {
            *expr = reference_to(key);
        }
        ControlFlow::Continue(())
    }
}
