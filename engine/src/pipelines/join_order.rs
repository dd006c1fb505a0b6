//! The order of joins, and the side that each one builds.

use std::collections::BTreeSet;

use lanesql_gpu_ops::{ColumnId, Comparison, Expr, Join, JoinKind, Result};

use super::{Builder, Estimated};
use crate::error::decline;
use crate::fragment::FixedJoin;

/// A key with fewer rows per value than this counts as unique: ranges give only rough counts.
const NEARLY_UNIQUE: f64 = 2.0;

/// Building the side that a join preserves costs a second pass over it, so it must be this much smaller.
const BUILD_LEFT_ADVANTAGE: f64 = 2.0;

impl Builder {
    /// Folds the smallest part into a neighbour, as a table that the neighbour probes, until one is
    /// left. So the largest input streams, and each arm of a snowflake is reduced before it is built.
    pub(super) fn order_joins(
        &mut self,
        mut parts: Vec<Estimated>,
        conditions: &[Expr],
    ) -> Result<Estimated> {
        // A condition that can fail waits until the end, where it sees no more rows than it would have.
        let (last, mut pending): (Vec<_>, Vec<_>) =
            conditions.iter().cloned().partition(Expr::can_fail);
        loop {
            parts = parts
                .into_iter()
                .map(|part| filter_where_possible(part, &mut pending))
                .collect::<Result<_>>()?;
            parts.sort_by(|a, b| a.unfiltered.total_cmp(&b.unfiltered));
            if parts.len() <= 1 {
                let whole = parts.pop().ok_or_else(|| decline!("a join has no inputs"))?;
                return last.iter().try_fold(whole, Estimated::filter);
            }
            // Parts that no equality connects are joined last, pair by pair.
            let (small, large) = (0..parts.len())
                .find_map(|small| Some((small, self.best_host(&parts, small, &pending)?)))
                .unwrap_or((0, 1));
            let (host, built) = (parts.remove(large), parts.remove(small));
            let (host_scope, built_scope) = (scope(&host), scope(&built));
            let mut keys = Vec::new();
            pending.retain(|condition| {
                key_between(condition, &host_scope, &built_scope)
                    .map(|key| keys.push(key))
                    .is_none()
            });

            let rows = host.rows * self.matches_per_row(&keys, &built);
            self.count_join(&host, &built, rows);
            let pipeline = host.pipeline.join(built.pipeline, keyed(JoinKind::Inner, &keys))?;
            parts.push(Estimated { pipeline, unfiltered: host.unfiltered.max(rows), rows });
        }
    }

    /// Joins `parts`, and keeps the rows that `test` does. If its keys come from a part that will be
    /// built into a table, that part is tested first, which makes the table smaller.
    pub(super) fn filter_graph(
        &mut self,
        mut parts: Vec<Estimated>,
        conditions: &[Expr],
        test: &FixedJoin,
        right: Estimated,
    ) -> Result<Estimated> {
        let keys: BTreeSet<_> = test.keys.iter().flat_map(|(key, _)| key.columns()).collect();
        let largest = parts.iter().map(|part| part.unfiltered).fold(0.0, f64::max);
        let is_tested =
            |part: &Estimated| part.unfiltered < largest && keys.is_subset(&scope(part));
        let Some(tested) = parts.iter().position(is_tested) else {
            let joined = self.order_joins(parts, conditions)?;
            return self.fixed_join(test, joined, right);
        };
        let part = parts.remove(tested);
        parts.push(self.fixed_join(test, part, right)?);
        self.order_joins(parts, conditions)
    }

    /// Of the larger parts that join `parts[small]`, the one whose rows it would multiply least,
    /// and among equals the smallest.
    fn best_host(&self, parts: &[Estimated], small: usize, conditions: &[Expr]) -> Option<usize> {
        let (built, built_scope) = (&parts[small], scope(&parts[small]));
        let rows_per_key = |host: usize| {
            let host_scope = scope(&parts[host]);
            let keys: Vec<_> = conditions
                .iter()
                .filter_map(|condition| key_between(condition, &host_scope, &built_scope))
                .collect();
            let distinct = self.distinct_values(keys.iter().map(|(_, key)| key), built);
            (!keys.is_empty()).then(|| (host, (built.unfiltered / distinct).max(NEARLY_UNIQUE)))
        };
        (small + 1..parts.len())
            .filter_map(rows_per_key)
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(host, _)| host)
    }

    pub(super) fn fixed_join(
        &mut self,
        join: &FixedJoin,
        left: Estimated,
        right: Estimated,
    ) -> Result<Estimated> {
        let mut conditions = keyed(join.kind.clone(), &join.keys);
        if let Some(residual) = &join.residual {
            conditions = conditions.with_filter(residual);
        }
        if join.nulls_match {
            conditions = conditions.with_matching_nulls();
        }
        let builds_left = left.rows * BUILD_LEFT_ADVANTAGE < right.rows;
        if builds_left {
            conditions = conditions.building_left();
        }
        if join.kind != JoinKind::Inner && !join.only_tests_keys() {
            self.work.hold_at_once(if builds_left { &left } else { &right });
        }
        let matches = self.matches_per_row(&join.keys, &right);
        self.count_join(&left, &right, left.rows * matches);
        let rows = match join.kind {
            JoinKind::Inner => left.rows * matches,
            JoinKind::Left | JoinKind::Full => left.rows * matches.max(1.0),
            JoinKind::Semi => left.rows * matches.min(1.0),
            _ => left.rows,
        };
        let pipeline = left.pipeline.join(right.pipeline, conditions)?;
        Ok(Estimated { pipeline, unfiltered: left.unfiltered.max(rows), rows })
    }

    fn count_join(&mut self, a: &Estimated, b: &Estimated, pairs: f64) {
        self.work.look_up(a.rows + b.rows, a.rows.min(b.rows));
        self.work.values += pairs;
    }

    fn matches_per_row(&self, keys: &[(Expr, Expr)], built: &Estimated) -> f64 {
        built.rows / self.distinct_values(keys.iter().map(|(_, key)| key), built)
    }
}

fn keyed(kind: JoinKind, keys: &[(Expr, Expr)]) -> Join {
    keys.iter().fold(Join::new(kind), |join, (left, right)| join.on(left, right))
}

fn scope(part: &Estimated) -> BTreeSet<ColumnId> {
    part.pipeline.columns().iter().filter_map(Expr::as_column).collect()
}

/// Applies, and takes out of `conditions`, those that read only this part's columns.
fn filter_where_possible(part: Estimated, conditions: &mut Vec<Expr>) -> Result<Estimated> {
    let scope = scope(&part);
    let own: Vec<_> = conditions.extract_if(.., |condition| condition.reads_only(&scope)).collect();
    own.iter().try_fold(part, Estimated::filter)
}

/// The two sides of `condition`, if it equates something of the left's with something of the right's.
fn key_between(
    condition: &Expr,
    left: &BTreeSet<ColumnId>,
    right: &BTreeSet<ColumnId>,
) -> Option<(Expr, Expr)> {
    let (Comparison::Equal, a, b) = condition.as_comparison()? else {
        return None;
    };
    let fits = |(a, b): &(&Expr, &Expr)| a.reads_only(left) && b.reads_only(right);
    [(a, b), (b, a)].into_iter().find(fits).map(|(a, b)| (a.clone(), b.clone()))
}
