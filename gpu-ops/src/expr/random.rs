//! Random numbers.

use arrow::datatypes::DataType;

use super::{Expr, Op, fresh_number};

impl Expr {
    /// A `Float64` from 0 up to 1, which is drawn anew for each row and each run.
    ///
    /// Other expressions are computed wherever they are read, perhaps in several kernels. This one must be all
    /// that a column is [defined](crate::Pipeline::define) as, which says what rows it is drawn for.
    pub fn random() -> Self {
        Self::leaf(Op::Random(fresh_number()), &DataType::Float64)
    }

    pub(crate) fn is_random(&self) -> bool {
        matches!(self.op(), Op::Random(_))
    }
}
