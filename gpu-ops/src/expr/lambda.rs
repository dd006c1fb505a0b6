//! An expression with parameters, which can be put into another or run on the host.

use std::fmt;

use arrow::datatypes::DataType;
use foldhash::HashMap;

use super::{Expr, Op, columns_of, list};
use crate::Result;
use crate::column::types::are_alike;
use crate::error::invalid;

/// A function made of operations. It gives the same on the device and on the host, where those of
/// calendars, long lists, regular expressions and [`TextFunction`](super::TextFunction) are refused.
///
/// ```
/// # use std::sync::Arc;
/// # use arrow::{array::{ArrayRef, Int64Array}, datatypes::DataType};
/// # use lanesql_gpu_ops::{Arithmetic, Expr, Lambda};
/// let x = Expr::parameter("x", &DataType::Int64);
/// let square = Lambda::new(vec![x.clone()], x.arithmetic(Arithmetic::Multiply, &x)?)?;
/// assert_eq!(square.apply(&[3_i64.into()])?.to_string(), "3 * 3");
///
/// let values: ArrayRef = Arc::new(Int64Array::from(vec![2, 5]));
/// assert_eq!(*square.evaluate(&[values], 2)?, Int64Array::from(vec![4, 25]));
/// # Ok::<(), lanesql_gpu_ops::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Lambda {
    parameters: Vec<Expr>,
    body: Expr,
}

impl Lambda {
    /// `body`, which may read no column but `parameters`.
    pub fn new(parameters: Vec<Expr>, body: Expr) -> Result<Self> {
        if !body.is_closed() {
            return Err(invalid!("a value of a loop's body is used outside it"));
        }
        if !body.columns().is_subset(&columns_of(&parameters)) {
            return Err(invalid!("{body} reads a value that is not among its parameters"));
        }
        Ok(Self { parameters, body })
    }

    /// The columns that stand for its arguments.
    pub fn parameters(&self) -> &[Expr] {
        &self.parameters
    }

    /// Its result, in terms of those.
    pub fn body(&self) -> &Expr {
        &self.body
    }

    /// Its result, in terms of `arguments`.
    pub fn apply(&self, arguments: &[Expr]) -> Result<Expr> {
        self.check_arguments(arguments.iter().map(Expr::data_type))?;
        let mut done = HashMap::default();
        for (parameter, argument) in self.parameters.iter().zip(arguments) {
            done.insert(parameter.address(), argument.cast(parameter.data_type())?);
        }
        substituted(&self.body, &mut done)
    }

    pub(crate) fn check_arguments<'a>(
        &self,
        types: impl ExactSizeIterator<Item = &'a DataType>,
    ) -> Result<()> {
        let is_alike = |(given, wanted): (&DataType, &Expr)| are_alike(given, wanted.data_type());
        if types.len() == self.parameters.len() && types.zip(&self.parameters).all(is_alike) {
            Ok(())
        } else {
            Err(invalid!("the arguments of {self} are not of its parameters' types"))
        }
    }
}

/// `done` has what each node, by its address, has become. It keeps shared values shared.
fn substituted(expr: &Expr, done: &mut HashMap<usize, Expr>) -> Result<Expr> {
    if let Some(known) = done.get(&expr.address()) {
        return Ok(known.clone());
    }
    let mut operands = Vec::new();
    for operand in expr.operands() {
        operands.push(substituted(operand, done)?);
    }
    let new = match (expr.op(), &operands[..]) {
        // Each copy of a loop has variables of its own, so that one may stand inside another.
        (Op::Variable(_), _) => Expr::variable(expr.data_type()),
        (Op::Field(position), [record]) => record.field(*position)?,
        (_, []) => expr.clone(),
        _ => expr.with_operands(&operands)?,
    };
    done.insert(expr.address(), new.clone());
    Ok(new)
}

impl fmt::Display for Lambda {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "|{}| {}", list(&self.parameters), self.body)
    }
}
