//! Typed expressions over columns. They form a graph: a value used twice is computed once.

mod build;
mod calendar;
mod cast;
mod compound;
mod display;
mod function;
mod host_function;
mod json;
mod lambda;
mod lists;
mod literal;
mod lookup;
mod native;
mod nested;
mod random;
mod recipe;
mod regex;
mod search;
mod structure;
mod text;
mod time_format;
mod whole;
mod zone;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{ArrayRef, Datum};
use arrow::compute::kernels::numeric;
use arrow::datatypes::DataType;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub(crate) use self::regex::Automaton;
pub(crate) use calendar::CALENDAR;
pub use calendar::DatePart;
pub use compound::Split;
pub(crate) use compound::{Control, Loop, record_fields};
use display::Label;
pub(crate) use display::list;
pub use function::Function;
pub(crate) use host_function::FAULT_OPERANDS;
pub use host_function::HostFunction;
pub(crate) use json::JSON_TOKENS;
pub use json::{JsonForm, JsonStep};
pub use lambda::Lambda;
pub use lists::{Elements, Keeps};
pub(crate) use literal::{Deferred, Literal};
pub use lookup::Lookup;
pub use native::{Bitwise, Case, Math};
pub use search::Matches;
pub(crate) use search::{Outcome, Search};
pub(crate) use structure::{Constants, Structure};
pub use text::TextFunction;
pub(crate) use text::Yields;
pub(crate) use time_format::Piece;
pub use whole::Rounding;
pub(crate) use whole::{Steps, WHOLE};

use crate::Result;
use crate::column::Range;
use crate::column::types::{Family, plain_type};
use crate::error::unsupported;

/// The most operations in an expression.
const MAX_SIZE: usize = 4000;
/// The deepest nesting of operations, which bounds recursion here and in the driver's compiler.
const MAX_DEPTH: usize = 200;

/// Up to this many operations, counting a shared one each time it is used, an expression can be
/// walked as a tree. Sharing can make that count grow exponentially.
const SMALL_TREE: usize = 500;

/// The operations that a call to a user's function is guessed to be worth.
const CALL_COST: u64 = 100;
/// The iterations that a loop over a list is guessed to take.
const WHILE_ITERATIONS: u64 = 8;

/// An arithmetic operator, with the meaning that it has in DataFusion.
///
/// On integers, `+ - *` wrap and `/` truncates. On decimals and times they fail past the type's bits,
/// and `/` adds four digits of scale. Division by zero is an error, except on floats.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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

    /// The same, but an error where that would wrap.
    pub(crate) fn checked_on_host(self, left: &dyn Datum, right: &dyn Datum) -> Result<ArrayRef> {
        match self {
            Self::Add => Ok(numeric::add(left, right)?),
            Self::Subtract => Ok(numeric::sub(left, right)?),
            Self::Multiply => Ok(numeric::mul(left, right)?),
            Self::Divide | Self::Remainder => self.on_host(left, right),
        }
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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

/// Tells a column from every other one in the process, whatever their names.
///
/// Expressions name columns by identity rather than position, so they survive the reordering
/// of joins unchanged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ColumnId(u64);

pub(crate) type ColumnSet = BTreeSet<ColumnId>;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Op {
    Column(ColumnId, String),
    Literal(Literal),
    Deferred(Deferred),
    /// Its number tells it from every other draw.
    Random(u64),
    Arithmetic(Arithmetic),
    /// The same on integers, but an error where that would wrap.
    Checked(Arithmetic),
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
    Text(TextFunction),
    Regex(Automaton),
    /// The list of this pattern's groups, which only [`Expr::group`] takes apart.
    Groups(String),
    Search(Arc<Search>),
    /// The part of a document at this path, or an empty string. It is NULL where `json.cl` gives up.
    Json(Arc<[JsonStep]>),
    /// The string of these pieces, each of which has an operand.
    Spell(Arc<[Piece]>),
    /// A cast from a string in the plainest form of its type. Any other string gives NULL.
    ParsePlain,
    /// Whether the operand is one of these, none of which is NULL.
    Among(Arc<[Literal]>),
    /// The year, quarter, month or day of a `Date32`.
    DatePart(DatePart),
    /// The date on which a month begins, counting months from January of the year 0.
    FirstOfMonth,
    /// On whole numbers of any types, as on 128-bit integers. The divisor is positive.
    Whole(Arithmetic),
    /// The same for `/` or `%`, but rounding down.
    Floored(Arithmetic),
    /// Of a whole number.
    Steps(Arc<Steps>),
    /// The operand's whole number as another type, or NULL outside these bounds.
    Within(Range),
    /// The same, but an overflow with this message outside the bounds.
    Confined(Range, String),
    /// The first operand, unless the second holds: then the function's error on the others.
    Guard(HostFunction),
    /// Of the first operand. If there is a second, it computes the same on the device.
    PerEntry(HostFunction),
    /// Which bucket the operands' hash picks. It is never NULL.
    Bucket,
    /// As `If`, but all three are evaluated.
    Select,
    Bitwise(Bitwise),
    Math(Math),
    /// As IEEE 754 does it.
    CompareFloats(Comparison),
    /// With -0.0 below 0.0.
    CompareTotally(Comparison),
    /// The operand that is first in this order.
    Extreme(Comparison),
    /// To an integer, as Rust's `as` does.
    Convert,
    /// With the message for a NULL.
    Required(String),
    ByteLength,
    Recase(Case),
    Lookup(Lookup),
    Call(Function),
    Record,
    /// A value of a [nested](crate::column::nested) type: its encoding, and then its fields if it is a struct.
    Nested,
    /// So many new bytes, which are still to be written.
    Space,
    /// Writes a value at an offset of a space, and gives the offset after it. A number or a Boolean is
    /// written as its frame, and a binary value as it is.
    Put,
    /// The number or the Boolean whose frame is at an offset of a binary value. It is NULL past the end.
    Framed,
    /// From an offset of a binary value, so many bytes, as any type of string or binary value.
    Slice,
    Field(usize),
    /// Of this many iterations. Its operands are as in [`Loop`], and it is a record.
    Loop(u32),
    /// A loop that goes on while its first operand is true, which stands in the counter's place.
    While,
    /// A loop's counter, or one of its values.
    Variable(u64),
    Split(Split),
    Positions,
    /// A list of the offsets, below the first operand, at which the frames of the second start. Each has
    /// so many bytes, unless they differ.
    Offsets(Option<u32>),
}

struct Node {
    op: Op,
    data_type: DataType,
    /// No fewer than its distinct operations.
    size: usize,
    tree_size: usize,
    /// The same for the tree that is displayed, in which a label hides the operations beneath it.
    shown_size: usize,
    depth: usize,
    /// How many times its most repeated operation runs.
    iterations: u64,
    /// Those of the loops around it that it reads.
    variables: Vec<u64>,
    can_fail: bool,
    operands: Vec<Expr>,
    label: Option<Box<Label>>,
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        (self.tree_size, &self.op, &self.data_type, &self.operands)
            == (other.tree_size, &other.op, &other.data_type, &other.operands)
    }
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
#[derive(Clone)]
pub struct Expr(Arc<Node>);

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.is_same_node(other) || self.0.tree_size <= SMALL_TREE && self.0 == other.0
    }
}

impl std::fmt::Debug for Expr {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Expr({self}: {})", self.data_type())
    }
}

impl Expr {
    /// A column that is distinct from all others, for [`Pipeline::scan_as`](crate::Pipeline::scan_as)
    /// and its kin to give values to.
    pub fn new_column(name: &str, data_type: &DataType) -> Result<Self> {
        Family::of(data_type)?;
        Ok(Self::parameter(name, plain_type(data_type)))
    }

    /// A new column of any type, to be a parameter of a [`Lambda`].
    pub fn parameter(name: &str, data_type: &DataType) -> Self {
        Self::leaf(Op::Column(ColumnId(fresh_number()), name.to_owned()), data_type)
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

    /// About how many operations computing it takes for one row, its loops included.
    pub fn cost(&self) -> u64 {
        self.0.iterations.saturating_mul(self.0.size as u64)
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

    /// Whether all of those are among `columns`.
    pub fn reads_only(&self, columns: &BTreeSet<ColumnId>) -> bool {
        if self.0.tree_size > SMALL_TREE {
            return self.columns().is_subset(columns);
        }
        self.as_column().is_none_or(|column| columns.contains(&column))
            && self.operands().iter().all(|operand| operand.reads_only(columns))
    }

    /// The columns that it reads, each as the expression that it is.
    pub fn column_exprs(&self) -> Vec<Self> {
        let columns = distinct_nodes([self]).filter(|node| node.as_column().is_some());
        columns.sorted_by_key(|column| column.as_column()).cloned().collect()
    }

    /// The conditions that it is the `AND` of, in order.
    pub fn conjuncts(&self) -> Vec<Self> {
        match self.op() {
            Op::And if self.0.tree_size <= MAX_SIZE => {
                self.operands().iter().flat_map(Self::conjuncts).collect()
            }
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

    /// The same for clones of one expression, and for no other while it lives.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// Whether it reads no variable of a loop that it is inside.
    pub(crate) fn is_closed(&self) -> bool {
        self.0.variables.is_empty()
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

    /// The same operation, on other operands of the same types.
    pub(crate) fn with_operands(&self, operands: &[Self]) -> Result<Self> {
        Self::node(self.op().clone(), &Vec::from_iter(operands), self.data_type(), self.can_fail())
    }

    fn leaf(op: Op, data_type: &DataType) -> Self {
        Self(Arc::new(Node {
            variables: if let Op::Variable(number) = op { vec![number] } else { Vec::new() },
            op,
            data_type: data_type.clone(),
            size: 1,
            tree_size: 1,
            shown_size: 1,
            depth: 1,
            iterations: 1,
            can_fail: false,
            operands: Vec::new(),
            label: None,
        }))
    }

    fn node(op: Op, operands: &[&Self], data_type: &DataType, can_fail: bool) -> Result<Self> {
        let mut size = 1 + operands.iter().map(|operand| operand.0.size).sum::<usize>();
        if size > MAX_SIZE {
            size = 1 + distinct_nodes(operands.iter().copied()).count();
        }
        let depth = 1 + operands.iter().map(|operand| operand.0.depth).max().unwrap_or(0);
        if size > MAX_SIZE || depth > MAX_DEPTH {
            return Err(unsupported!(
                "an expression is over the limit of {MAX_SIZE} operations, nested {MAX_DEPTH} deep"
            ));
        }
        let iterations = operands.iter().map(|operand| operand.0.iterations).max().unwrap_or(1);
        let variables = operands.iter().flat_map(|operand| &operand.0.variables);
        let mut variables: Vec<_> = variables.copied().sorted().dedup().collect();
        if let Op::Loop(_) | Op::While = op {
            let own = &operands[usize::from(op == Op::While)..=operands.len() / 3];
            variables.retain(|number| !own.iter().any(|own| own.0.variables == [*number]));
        }
        Ok(Self(Arc::new(Node {
            iterations: match op {
                Op::Loop(count) => iterations.saturating_mul(count.into()),
                Op::While => iterations.saturating_mul(WHILE_ITERATIONS),
                Op::Call(_) => iterations.max(CALL_COST),
                _ => iterations,
            },
            op,
            data_type: data_type.clone(),
            size,
            tree_size: operands.iter().fold(1, |sum, next| sum.saturating_add(next.0.tree_size)),
            shown_size: display::shown_size(operands.iter().copied()),
            depth,
            variables,
            can_fail: can_fail || operands.iter().any(|operand| operand.can_fail()),
            operands: operands.iter().map(|&operand| operand.clone()).collect(),
            label: None,
        })))
    }
}

fn fresh_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Each operation of `exprs` once.
fn distinct_nodes<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> impl Iterator<Item = &'a Expr> {
    let (mut pending, mut seen) = (Vec::from_iter(exprs), foldhash::HashSet::default());
    std::iter::from_fn(move || {
        // A node with one owner can be reached in only one way.
        let mut is_new =
            |expr: &Expr| Arc::strong_count(&expr.0) == 1 || seen.insert(expr.address());
        let expr = std::iter::from_fn(|| pending.pop()).find(|expr| is_new(expr))?;
        pending.extend(expr.operands());
        Some(expr)
    })
}

/// The columns that any of `exprs` reads.
pub(crate) fn columns_of<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> ColumnSet {
    distinct_nodes(exprs).filter_map(Expr::as_column).collect()
}

/// Those of `columns` that are among `ids`.
pub(crate) fn among(columns: &[Expr], ids: &ColumnSet) -> Vec<Expr> {
    columns
        .iter()
        .filter(|column| column.as_column().is_some_and(|id| ids.contains(&id)))
        .cloned()
        .collect()
}
