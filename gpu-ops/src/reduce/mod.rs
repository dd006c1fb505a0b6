//! Reducing by any associative function, which atomics cannot express: a segmented scan.

mod running;
mod scan;

use std::fmt;

use arrow::datatypes::DataType;

pub(crate) use running::Running;
pub(crate) use scan::{Sweep, edges};

use crate::error::invalid;
use crate::expr::Op;
use crate::{Arithmetic, Comparison, Expr, Lambda, Result};

/// An associative function that makes one row of values from two.
#[derive(Debug, Clone, PartialEq)]
pub struct Reducer {
    function: Lambda,
    /// The same over rows that have one more value at their end: whether a segment starts there.
    /// Nothing is combined across such a start, and that keeps it associative.
    segmented: Lambda,
}

/// A way to reduce one column that aggregates have a fast path for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fold {
    /// `a + b`
    Sum,
    /// [`Expr::least`]
    Least,
    /// [`Expr::greatest`]
    Greatest,
}

impl Reducer {
    /// `function` takes the earlier row's values and then the later row's, and gives a
    /// [record](Expr::record) of the same types.
    pub fn new(function: Lambda) -> Result<Self> {
        let results = function.body().fields()?;
        let types = || results.iter().map(Expr::data_type);
        if !function.parameters().iter().map(Expr::data_type).eq(types().chain(types())) {
            return Err(invalid!("{function} does not make one row of two of its own kind"));
        }
        let (earlier, later) = function.parameters().split_at(results.len());
        let starts = ["a", "b"].map(|name| Expr::parameter(name, &DataType::Boolean));
        let kept = later.iter().zip(&results).map(|(own, both)| starts[1].select(own, both));
        let fields: Vec<_> = kept.chain([starts[0].or(&starts[1])]).collect::<Result<_>>()?;
        let parameters = [earlier, &starts[..1], later, &starts[1..]].concat();
        Ok(Self { segmented: Lambda::new(parameters, Expr::record(&fields)?)?, function })
    }

    /// The function that it was made of.
    pub fn function(&self) -> &Lambda {
        &self.function
    }

    /// The type of its results: a struct.
    pub fn data_type(&self) -> &DataType {
        self.function.body().data_type()
    }

    /// What it does to each column, if all of them are reduced separately and in a common way.
    pub fn folds(&self) -> Option<Vec<Fold>> {
        let results = self.function.body().fields().ok()?;
        let (earlier, later) = self.function.parameters().split_at(results.len());
        let fold = |(result, (a, b)): (&Expr, (&Expr, &Expr))| {
            let [x, y] = result.operands() else { return None };
            [(a, b), (b, a)].contains(&(x, y)).then_some(())?;
            match result.op() {
                Op::Arithmetic(Arithmetic::Add) if !a.data_type().is_decimal() => Some(Fold::Sum),
                Op::Extreme(Comparison::Less) => Some(Fold::Least),
                Op::Extreme(_) => Some(Fold::Greatest),
                _ => None,
            }
        };
        results.iter().zip(earlier.iter().zip(later)).map(fold).collect()
    }

    /// A new column for each of its results. `values` must be a row that it can take.
    pub fn new_results(&self, values: &[Expr]) -> Result<Vec<Expr>> {
        let results = self.function.apply(&[values, values].concat())?.fields()?;
        let column = |(value, result): (&Expr, Expr)| {
            Expr::new_column(&format!("reduced({value})"), result.data_type())
        };
        values.iter().zip(results).map(column).collect()
    }
}

impl fmt::Display for Reducer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.function.fmt(f)
    }
}
