//! Joins: one side is built into a table, and the other streams past it.

mod build;
mod execute;
mod indexer;
mod long_chains;
mod runtime_filter;
mod table;

pub(crate) use build::Built;
pub(crate) use runtime_filter::{EqualKeys, RuntimeFilter, key_through};
pub(crate) use table::Request;

use crate::Expr;
use crate::expr::{Structure, list};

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
    pub(crate) fn keeps_right_columns(&self) -> bool {
        matches!(self, Self::Inner | Self::Left | Self::Full)
    }
}

/// The conditions of a join, for [`Pipeline::join`](crate::Pipeline::join).
#[derive(Debug, Clone)]
pub struct Join {
    pub(crate) kind: JoinKind,
    pub(crate) keys: Vec<(Expr, Expr)>,
    pub(crate) residual: Option<Expr>,
    pub(crate) nulls_match: bool,
    pub(crate) build_left: bool,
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

/// A join between two sides whose columns are known.
#[derive(Debug, Clone)]
pub(crate) struct Joining {
    /// The columns in scope on the left.
    pub left_columns: Vec<Expr>,
    /// The columns in scope on the right.
    pub right_columns: Vec<Expr>,
    pub left_keys: Vec<Expr>,
    pub right_keys: Vec<Expr>,
    pub kind: JoinKind,
    pub residual: Option<Expr>,
    pub nulls_match: bool,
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
