//! A fragment: a subtree of a physical plan, in the device's terms but with its joins not yet ordered.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlan;
use lanesql_gpu_ops::{ColumnId, Expr, Grouping, JoinKind, SortKey};

pub type Plan = Arc<dyn ExecutionPlan>;

/// Rows that enter the fragment, from the column cache or from a plan that runs on the CPU.
#[derive(Debug)]
pub struct Scan {
    /// The plan that gives `columns`.
    pub plan: Plan,
    pub columns: Vec<Expr>,
    /// An estimate of the number of rows.
    pub rows: f64,
    /// For the columns where it is known, an upper estimate of the number of distinct values.
    pub distinct: HashMap<ColumnId, f64>,
}

/// A join whose two sides stay as they are.
#[derive(Debug)]
pub struct FixedJoin {
    pub left: Node,
    pub right: Node,
    pub kind: JoinKind,
    pub keys: Vec<(Expr, Expr)>,
    pub residual: Option<Expr>,
    pub nulls_match: bool,
}

#[derive(Debug)]
pub enum Node {
    Scan(Scan),
    Filter(Box<Node>, Expr),
    /// A new column and its expression.
    Define(Box<Node>, Expr, Expr),
    /// With each key's column among the groups, and its expression over the input.
    Aggregate(Box<Node>, Grouping, Vec<(Expr, Expr)>),
    Sort(Box<Node>, Vec<SortKey>, Option<usize>),
    Limit {
        input: Box<Node>,
        skip: usize,
        fetch: Option<usize>,
    },
    /// Inner joins, to be done in any order: the combinations of rows that meet all the conditions.
    JoinGraph {
        inputs: Vec<Node>,
        conditions: Vec<Expr>,
    },
    Join(Box<FixedJoin>),
}

impl Node {
    /// The scans, in the order in which shaping meets them.
    pub fn scans(&self) -> Vec<&Scan> {
        match self {
            Self::Scan(scan) => vec![scan],
            Self::Filter(input, _)
            | Self::Define(input, ..)
            | Self::Aggregate(input, ..)
            | Self::Sort(input, ..)
            | Self::Limit { input, .. } => input.scans(),
            Self::JoinGraph { inputs, .. } => inputs.iter().flat_map(Self::scans).collect(),
            Self::Join(join) => [join.left.scans(), join.right.scans()].concat(),
        }
    }
}

#[derive(Debug)]
pub struct Fragment {
    pub root: Node,
    /// The columns of the plan that it stands for. A projection changes only these.
    pub outputs: Vec<Expr>,
    /// Whether the rows are in the order that the plan promises.
    pub ordered: bool,
    /// Whether there is any work in it, beyond moving rows.
    pub computes: bool,
}

impl Fragment {
    /// The fragment with one more node on top.
    pub fn wrap(self, node: impl FnOnce(Box<Node>) -> Node) -> Self {
        Self { root: node(Box::new(self.root)), ..self }
    }
}
