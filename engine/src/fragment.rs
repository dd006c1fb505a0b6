//! A fragment: a subtree of a physical plan, in the device's terms but with its joins not yet ordered.

use std::collections::HashMap;

use crate::plans::Plan;
use datafusion::arrow::datatypes::SchemaRef;
use lanesql_gpu_ops::{
    ColumnId, Expr, Grouping, HostCall, JoinKind, Reducer, Result, SortKey, Union, Window,
};

/// Rows that enter the fragment, from the column cache or from a plan that runs on the CPU.
#[derive(Debug)]
pub struct Scan {
    pub plan: Plan,
    /// One for each of the plan's [parts](crate::parts).
    pub columns: Vec<Expr>,
    /// The number of each row as it arrives, where that order may mean something.
    pub row_number: Option<Expr>,
    /// An estimate of the number of rows.
    pub rows: f64,
    /// Whether that rests on nothing but the first of them.
    pub is_guess: bool,
    /// For the columns where it is known, an upper estimate of the number of distinct values.
    pub distinct: HashMap<ColumnId, f64>,
    /// The positions of the columns that are known to be dictionary codes on the device.
    pub dictionaries: Vec<usize>,
}

impl Scan {
    /// An estimate of its size as Arrow arrays, with short strings.
    pub fn arrow_bytes(&self) -> f64 {
        let width = |column: &Expr| column.data_type().primitive_width().unwrap_or(16);
        self.rows * self.columns.iter().map(width).sum::<usize>() as f64
    }

    /// An estimate of its size on the device, on the low side where a column's range is unknown.
    pub fn encoded_bytes(&self) -> f64 {
        let width = |column: &Expr| match column.as_column().and_then(|id| self.distinct.get(&id)) {
            Some(span) => ((span.log2() / 8.0).ceil() as usize).next_power_of_two(),
            None if column.data_type().is_floating() => 8,
            None => 1,
        };
        self.rows * self.columns.iter().map(width).sum::<usize>() as f64
    }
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

impl FixedJoin {
    /// Whether it just keeps or drops left rows by their keys, and so can move as a filter can.
    pub fn only_tests_keys(&self) -> bool {
        matches!(self.kind, JoinKind::Semi | JoinKind::Anti | JoinKind::NotIn)
            && self.residual.is_none()
            && !self.keys.iter().any(|(key, _)| key.can_fail())
    }
}

/// The operands of [`Pipeline::running`](lanesql_gpu_ops::Pipeline::running).
#[derive(Debug)]
pub struct RunningReduction {
    pub keys: Vec<Expr>,
    pub reducer: Reducer,
    pub values: Vec<Expr>,
    pub results: Vec<Expr>,
}

/// An expression that the host computes in the middle of a fragment.
#[derive(Debug)]
pub struct OnHost {
    pub call: HostCall,
    /// Why the device cannot.
    pub reason: String,
}

/// An expression that has become a column of its own.
#[derive(Debug)]
pub enum Hoisted {
    OnHost(OnHost),
    /// The column of a call of `random()`.
    Random(Expr),
}

impl Hoisted {
    pub fn column(&self) -> &Expr {
        match self {
            Self::OnHost(on_host) => on_host.call.column(),
            Self::Random(column) => column,
        }
    }
}

#[derive(Debug)]
pub enum Node {
    Scan(Scan),
    /// A single row with no columns.
    OneRow,
    Filter(Box<Node>, Expr),
    /// A new column and its expression.
    Define(Box<Node>, Expr, Expr),
    Host(Box<Node>, Box<OnHost>),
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
    Expand {
        input: Box<Node>,
        element: Expr,
        list: Expr,
    },
    Running(Box<Node>, Box<RunningReduction>),
    Window(Box<Node>, Box<Window>),
    Union(Vec<Node>, Union),
}

impl Node {
    /// Whether some input is read to its end before the first row comes out.
    pub fn gathers(&self) -> bool {
        match self {
            Self::Scan(_) | Self::OneRow => false,
            Self::Union(inputs, _) => inputs.iter().any(Self::gathers),
            Self::Filter(input, _)
            | Self::Define(input, ..)
            | Self::Host(input, _)
            | Self::Expand { input, .. }
            | Self::Running(input, _)
            | Self::Limit { input, .. } => input.gathers(),
            Self::Aggregate(..)
            | Self::Sort(..)
            | Self::Window(..)
            | Self::JoinGraph { .. }
            | Self::Join(_) => true,
        }
    }

    /// Whether its rows are an aggregate's groups, with no limit on their number.
    pub fn gives_groups(&self) -> bool {
        match self {
            Self::Aggregate(..) => true,
            Self::Filter(input, _) | Self::Define(input, ..) | Self::Sort(input, _, None) => {
                input.gives_groups()
            }
            _ => false,
        }
    }

    /// The reason for a call on the host after which the rows only leave the device again. The CPU does
    /// better to take over there.
    pub fn ends_on_host(&self) -> Option<&str> {
        match self {
            Self::Host(_, on_host) => Some(&on_host.reason),
            Self::Filter(input, _) | Self::Define(input, ..) | Self::Limit { input, .. } => {
                input.ends_on_host()
            }
            _ => None,
        }
    }

    /// The reason for each of its calls on the host.
    pub fn reasons_for_host(&self) -> Vec<&str> {
        let own = if let Self::Host(_, on_host) = self { Some(&*on_host.reason) } else { None };
        self.inputs().into_iter().flat_map(Self::reasons_for_host).chain(own).collect()
    }

    /// The number of operators that the device runs for it and its inputs.
    pub fn operators(&self) -> usize {
        let own = match self {
            Self::Scan(_) | Self::OneRow | Self::Define(..) | Self::Host(..) => 0,
            Self::JoinGraph { inputs, .. } => inputs.len() - 1,
            _ => 1,
        };
        own + self.inputs().into_iter().map(Self::operators).sum::<usize>()
    }

    /// Whether a limit ends it before it has read all of its one input.
    pub fn stops_early(&self) -> bool {
        matches!(self, Self::Limit { input, fetch: Some(_), .. } if !input.gathers())
    }

    /// Its inputs, in the order in which their pipelines are made.
    pub fn inputs(&self) -> Vec<&Self> {
        match self {
            Self::Scan(_) | Self::OneRow => Vec::new(),
            Self::Filter(input, _)
            | Self::Define(input, ..)
            | Self::Host(input, _)
            | Self::Aggregate(input, ..)
            | Self::Sort(input, ..)
            | Self::Expand { input, .. }
            | Self::Running(input, _)
            | Self::Window(input, _)
            | Self::Limit { input, .. } => vec![input],
            Self::JoinGraph { inputs, .. } | Self::Union(inputs, _) => inputs.iter().collect(),
            Self::Join(join) => vec![&join.left, &join.right],
        }
    }

    /// The scans, in that order.
    pub fn scans(&self) -> Vec<&Scan> {
        match self {
            Self::Scan(scan) => vec![scan],
            _ => self.inputs().into_iter().flat_map(Self::scans).collect(),
        }
    }

    /// The scanned column that all of `value` is made from, as a scan and a position in it.
    pub fn origin(&self, value: &Expr) -> Option<(&Scan, usize)> {
        let [column] = &value.column_exprs()[..] else { return None };
        let definition = match self {
            Self::Scan(scan) => {
                return Some((scan, scan.columns.iter().position(|own| own == column)?));
            }
            Self::Define(_, own, expr) if own == column => Some(expr),
            Self::Aggregate(_, _, keys) => {
                keys.iter().find(|(own, _)| own == column).map(|(_, key)| key)
            }
            _ => None,
        };
        self.inputs().into_iter().find_map(|input| input.origin(definition.unwrap_or(column)))
    }
}

/// The order that the plan would give its rows in.
#[derive(Debug, Clone)]
pub enum Order {
    Any,
    /// The fragment's rows are in it too.
    Holds(Vec<SortKey>),
    /// They would have to be sorted by these keys, or cannot be for this reason.
    Required(std::result::Result<Vec<SortKey>, String>),
}

impl Order {
    /// The same order, for rows that the device has shuffled.
    pub fn required(self) -> Self {
        match self {
            Self::Holds(keys) => Self::Required(Ok(keys)),
            other => other,
        }
    }
}

#[derive(Debug)]
pub struct Fragment {
    pub root: Node,
    /// The columns of the plan that it stands for. A projection changes only these.
    pub outputs: Vec<Expr>,
    pub schema: SchemaRef,
    pub order: Order,
    /// Whether there is any work in it, beyond moving rows.
    pub computes: bool,
}

impl Fragment {
    /// The plans of its scans.
    pub fn inputs(&self) -> Vec<Plan> {
        self.root.scans().into_iter().map(|scan| scan.plan.clone()).collect()
    }

    /// The fragment with these columns in scope.
    pub fn after(self, columns: Vec<Hoisted>) -> Self {
        columns.into_iter().fold(self, |rows, column| {
            rows.wrap(|input| match column {
                Hoisted::OnHost(call) => Node::Host(input, Box::new(call)),
                Hoisted::Random(column) => Node::Define(input, column, Expr::random()),
            })
        })
    }

    /// The fragment with the output at `position` made of nothing but columns.
    pub fn with_plain_output(mut self, position: usize) -> Result<Self> {
        let mut definitions = Vec::new();
        self.outputs[position] = self.outputs[position].map_parts(&mut |expr| {
            if expr.as_column().is_some() {
                return Ok(expr.clone());
            }
            let column = Expr::new_column(&format!("[{expr}]"), expr.data_type())?;
            Ok(definitions.push_mut((column, expr.clone())).0.clone())
        })?;
        let define =
            |rows: Self, (column, expr)| rows.wrap(|input| Node::Define(input, column, expr));
        Ok(definitions.into_iter().fold(self, define))
    }

    /// The fragment with one more node on top.
    pub fn wrap(self, node: impl FnOnce(Box<Node>) -> Node) -> Self {
        Self { root: node(Box::new(self.root)), ..self }
    }
}
