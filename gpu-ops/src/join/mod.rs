//! Joins: one side is built into a table, and the other streams past it.

mod build;
mod execute;
mod index;
mod indexer;
mod probe;
mod sieve;
mod table;

pub(crate) use build::Built;
pub(crate) use probe::Probe;
pub(crate) use sieve::Sieve;

use crate::error::{invalid, unsupported};
use crate::expr::Structure;
use crate::pipeline::{Operation, Source, check_reads, list};
use crate::{Expr, Pipeline, Result};

/// Which rows a join gives. Exchange the pipelines for the mirror image of a kind.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum JoinKind {
    /// Every matching pair.
    Inner,
    /// Those, and each left row that has no match, with NULLs on the right.
    Left,
    /// Those, and each right row that has no match, with NULLs on the left.
    Full,
    /// Each left row that has a match, once.
    Semi,
    /// Each left row that has no match.
    Anti,
    /// `key NOT IN (right)`: as `Anti`, but a NULL on either side might equal anything.
    /// As in DataFusion, that holds whatever the join's filter says.
    NotIn,
    /// Each left row, with whether it has a match in this [new](Expr::new_column) Boolean column.
    Mark(Expr),
}

impl JoinKind {
    fn keeps_right_columns(&self) -> bool {
        matches!(self, Self::Inner | Self::Left | Self::Full)
    }
}

/// The conditions of a join, for [`Pipeline::join`].
#[derive(Debug, Clone)]
pub struct Join {
    kind: JoinKind,
    keys: Vec<(Expr, Expr)>,
    residual: Option<Expr>,
    nulls_match: bool,
    build_left: bool,
}

impl Join {
    /// A join in which every pair of rows matches, until keys or a filter are added.
    pub fn new(kind: JoinKind) -> Self {
        Self { kind, keys: Vec::new(), residual: None, nulls_match: false, build_left: false }
    }

    /// Adds a key: `left`, from the left pipeline, must equal `right`, from the right one.
    pub fn on(mut self, left: &Expr, right: &Expr) -> Self {
        self.keys.push((left.clone(), right.clone()));
        self
    }

    /// Sets a condition, over both sides, that a pair with equal keys must also meet.
    pub fn with_filter(mut self, condition: &Expr) -> Self {
        self.residual = Some(condition.clone());
        self
    }

    /// Makes a NULL key equal to a NULL key.
    pub fn with_matching_nulls(mut self) -> Self {
        self.nulls_match = true;
        self
    }

    /// Builds the table from the left side, not the right: better when the left is the smaller.
    pub fn building_left(mut self) -> Self {
        self.build_left = true;
        self
    }
}

/// A join with its right side.
#[derive(Debug)]
pub(crate) struct Joining {
    /// The columns in scope on the left.
    left_columns: Vec<Expr>,
    pub right: Pipeline,
    pub left_keys: Vec<Expr>,
    pub right_keys: Vec<Expr>,
    kind: JoinKind,
    residual: Option<Expr>,
    nulls_match: bool,
}

impl Joining {
    pub fn add_to(&self, structure: &mut Structure) {
        structure.add((std::mem::discriminant(&self.kind), self.nulls_match));
        if let JoinKind::Mark(mark) = &self.kind {
            structure.add_expr(mark);
        }
        structure.add_exprs(&self.left_keys);
        structure.add_exprs(&self.right_keys);
        structure.add_exprs(&self.residual);
    }

    /// The kind and the conditions, as seen from the side that has `keys`.
    pub fn describe(&self, keys: &[Expr]) -> String {
        let kind = match &self.kind {
            JoinKind::Inner => "inner",
            JoinKind::Left => "left",
            JoinKind::Full => "full",
            JoinKind::Semi => "semi",
            JoinKind::Anti => "anti",
            JoinKind::NotIn => "not-in",
            JoinKind::Mark(_) => "mark",
        };
        let residual = self.residual.as_ref().map(|residual| format!(" where {residual}"));
        format!("{kind} on ({}){}", list(keys), residual.unwrap_or_default())
    }
}

impl Pipeline {
    /// Joins this pipeline, the left side, with `right`. The rows come in no particular order.
    ///
    /// ```text
    /// a: [1, 2, NULL]   b: [2, 2, 3]   on a = b
    /// Inner: (2, 2), (2, 2)   Semi: 2   Anti: 1, NULL   NotIn: 1
    /// ```
    pub fn join(self, right: Self, mut join: Join) -> Result<Self> {
        let (left_keys, right_keys): (Vec<_>, Vec<_>) = join.keys.iter().cloned().unzip();
        self.check_in_scope(&left_keys)?;
        right.check_in_scope(&right_keys)?;
        join.keys.iter().try_for_each(|(left, right)| left.check_alike(right))?;
        join.residual.iter().try_for_each(Expr::check_boolean)?;
        check_reads(self.columns.iter().chain(&right.columns), &join.residual)?;
        self.check_new(&right.columns).map_err(|_| {
            invalid!("both sides of a join have the same column: scan the table twice")
        })?;

        let added = match &join.kind {
            JoinKind::Inner if join.build_left => {
                join.build_left = false;
                join.keys = right_keys.into_iter().zip(left_keys).collect();
                return right.join(self, join);
            }
            JoinKind::NotIn if join.keys.len() != 1 || join.nulls_match => {
                return Err(unsupported!("NOT IN has a kernel only for one key"));
            }
            JoinKind::Mark(mark) => {
                mark.check_boolean()?;
                self.check_new([mark])?;
                vec![mark.clone()]
            }
            kind if kind.keeps_right_columns() => right.columns.clone(),
            _ => Vec::new(),
        };
        // A full join needs marks whichever side is built; NOT IN needs to see all of the right.
        let marks =
            (join.build_left || join.kind == JoinKind::Full) && join.kind != JoinKind::NotIn;
        let joining = Joining {
            left_columns: self.columns.clone(),
            right,
            left_keys,
            right_keys,
            kind: join.kind,
            residual: join.residual,
            nulls_match: join.nulls_match,
        };
        if marks {
            let columns = [self.columns.clone(), added].concat();
            return Ok(Self::starting_at(Source::Marked(self, joining), columns));
        }
        Ok(self.then(Operation::Probe(joining), added))
    }
}
