//! Typed expressions over columns. They form a graph: a value used twice is computed once.

mod build;
mod display;
mod literal;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{ArrayRef, Datum};
use arrow::compute::kernels::numeric;
use arrow::datatypes::DataType;

pub(crate) use literal::{Deferred, Literal};

use crate::Result;
use crate::column::types::Family;
use crate::error::unsupported;

/// The most operations in an expression, counting a shared one each time it is used.
const MAX_SIZE: usize = 4000;
/// The deepest nesting of operations, which bounds recursion here and in the driver's compiler.
const MAX_DEPTH: usize = 100;

/// An arithmetic operator, with the meaning that it has in DataFusion.
///
/// On integers, `+ - *` wrap and `/` truncates. On decimals they fail only past 128 bits, and `/`
/// adds four digits of scale. Division by zero is an error, except on floats.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Arithmetic {
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `/`
    Divide,
    /// `%`
    Remainder,
}

impl Arithmetic {
    /// Arrow's own kernel, which defines the result's type and the errors.
    pub(crate) fn on_host(self, left: &dyn Datum, right: &dyn Datum) -> Result<ArrayRef> {
        Ok(match self {
            Self::Add => numeric::add_wrapping(left, right),
            Self::Subtract => numeric::sub_wrapping(left, right),
            Self::Multiply => numeric::mul_wrapping(left, right),
            Self::Divide => numeric::div(left, right),
            Self::Remainder => numeric::rem(left, right),
        }?)
    }

    /// The same in SQL and in C.
    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        }
    }
}

/// A comparison. Strings compare by bytes; floats by total order, except that `-0.0 = 0.0`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Comparison {
    /// `=`
    Equal,
    /// `<>`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
}

impl Comparison {
    pub(crate) fn c_symbol(self) -> &'static str {
        match self {
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
        }
    }

    /// The comparison that gives the same result with its operands exchanged.
    pub(crate) fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            Self::Equal | Self::NotEqual => self,
        }
    }
}

/// A field of a calendar date.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum DatePart {
    /// The year.
    Year,
    /// The quarter, from 1.
    Quarter,
    /// The month, from 1.
    Month,
    /// The day of the month, from 1.
    Day,
}

/// Tells a column from every other one in the process, whatever their names.
///
/// Expressions name columns by identity rather than position, so they survive the reordering
/// of joins unchanged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ColumnId(u64);

pub(crate) type ColumnSet = BTreeSet<ColumnId>;

#[derive(Debug, PartialEq)]
pub(crate) enum Op {
    Column(ColumnId, String),
    Literal(Literal),
    Deferred(Deferred),
    Arithmetic(Arithmetic),
    Negate,
    Compare(Comparison),
    And,
    Or,
    Not,
    IsNull,
    /// Condition, then, otherwise. Only the branch taken is evaluated.
    If,
    Cast {
        null_on_failure: bool,
    },
    Like(String),
    /// In characters.
    Substring {
        skip: u32,
        take: u32,
    },
    DatePart(DatePart),
    /// Which bucket the operands' hash picks. It is never NULL.
    Bucket,
}

#[derive(Debug, PartialEq)]
struct Node {
    op: Op,
    data_type: DataType,
    size: usize,
    depth: usize,
    can_fail: bool,
    operands: Vec<Expr>,
}

/// A typed expression. It is cheap to clone, and checked as it is built.
///
/// Any operand may be NULL, with SQL's consequences. Operands are not converted implicitly:
/// use [`Expr::cast`].
///
/// ```
/// # use arrow::datatypes::DataType;
/// # use lanesql_gpu_ops::{Arithmetic, Comparison, Expr};
/// let price = Expr::new_column("price", &DataType::Int64)?;
/// let doubled = price.arithmetic(Arithmetic::Multiply, &Expr::from(2_i64))?;
/// let cheap = doubled.compare(Comparison::Less, &Expr::from(100_i64))?;
/// assert_eq!(cheap.to_string(), "(price * 2) < 100");
/// assert!(price.like("a%").is_err());
/// # Ok::<(), lanesql_gpu_ops::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Expr(Arc<Node>);

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.is_same_node(other) || self.0 == other.0
    }
}

impl Expr {
    /// A column that is distinct from all others, for [`Pipeline::scan_as`](crate::Pipeline::scan_as)
    /// and its kin to give values to.
    pub fn new_column(name: &str, data_type: &DataType) -> Result<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Family::of(data_type)?;
        let id = ColumnId(NEXT.fetch_add(1, Ordering::Relaxed));
        Ok(Self::leaf(Op::Column(id, name.to_owned()), data_type))
    }

    /// The type of its values.
    pub fn data_type(&self) -> &DataType {
        &self.0.data_type
    }

    /// Whether some operands could make it an error. Such an expression must not be moved ahead
    /// of a filter or a join.
    pub fn can_fail(&self) -> bool {
        self.0.can_fail
    }

    /// The column that it is, if it is just a column.
    pub fn as_column(&self) -> Option<ColumnId> {
        match self.0.op {
            Op::Column(id, _) => Some(id),
            _ => None,
        }
    }

    /// The columns that it reads.
    pub fn columns(&self) -> BTreeSet<ColumnId> {
        columns_of([self])
    }

    /// The conditions that it is the `AND` of, in order.
    pub fn conjuncts(&self) -> Vec<Self> {
        match self.op() {
            Op::And => self.operands().iter().flat_map(Self::conjuncts).collect(),
            _ => vec![self.clone()],
        }
    }

    /// The operator and operands of a comparison.
    pub fn as_comparison(&self) -> Option<(Comparison, &Self, &Self)> {
        match (self.op(), self.operands()) {
            (Op::Compare(comparison), [left, right]) => Some((*comparison, left, right)),
            _ => None,
        }
    }

    /// Whether both are clones of one expression, rather than merely equal.
    pub(crate) fn is_same_node(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Its position in `list`, to which it is added unless it is there.
    pub(crate) fn place_in(&self, list: &mut Vec<Self>) -> usize {
        list.iter().position(|known| known == self).unwrap_or_else(|| {
            list.push(self.clone());
            list.len() - 1
        })
    }

    pub(crate) fn op(&self) -> &Op {
        &self.0.op
    }

    pub(crate) fn operands(&self) -> &[Self] {
        &self.0.operands
    }

    fn leaf(op: Op, data_type: &DataType) -> Self {
        Self(Arc::new(Node {
            op,
            data_type: data_type.clone(),
            size: 1,
            depth: 1,
            can_fail: false,
            operands: Vec::new(),
        }))
    }

    fn node(op: Op, operands: &[&Self], data_type: &DataType, can_fail: bool) -> Result<Self> {
        let size = 1 + operands.iter().map(|operand| operand.0.size).sum::<usize>();
        let depth = 1 + operands.iter().map(|operand| operand.0.depth).max().unwrap_or(0);
        if size > MAX_SIZE || depth > MAX_DEPTH {
            return Err(unsupported!(
                "an expression is over the limit of {MAX_SIZE} operations, nested {MAX_DEPTH} deep"
            ));
        }
        Ok(Self(Arc::new(Node {
            op,
            data_type: data_type.clone(),
            size,
            depth,
            can_fail: can_fail || operands.iter().any(|operand| operand.can_fail()),
            operands: operands.iter().map(|&operand| operand.clone()).collect(),
        })))
    }
}

/// The columns that any of `exprs` reads.
pub(crate) fn columns_of<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> ColumnSet {
    let mut pending: Vec<_> = exprs.into_iter().collect();
    let mut columns = ColumnSet::new();
    while let Some(expr) = pending.pop() {
        columns.extend(expr.as_column());
        pending.extend(expr.operands());
    }
    columns
}

/// Those of `columns` that are among `ids`.
pub(crate) fn among(columns: &[Expr], ids: &ColumnSet) -> Vec<Expr> {
    columns
        .iter()
        .filter(|column| column.as_column().is_some_and(|id| ids.contains(&id)))
        .cloned()
        .collect()
}
