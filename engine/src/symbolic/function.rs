//! A user's function in OpenCL C, with its Rust twin.

use std::fmt;
use std::marker::PhantomData;

use datafusion::arrow::array::ArrayRef;
use datafusion::common::plan_datafusion_err;
use datafusion::error::Result;
use datafusion::logical_expr::ScalarUDF;
use lanesql_gpu_ops::{Expr, Function, Lambda};

use super::{Data, Scalar, Val, exprs_of, fields_of};
use crate::udf::Recorded;

/// A function from `A` to `R` that you have written twice: in OpenCL C for the device, where it is
/// fused into its pipeline's kernel, and in Rust for the CPU.
///
/// `A` is a number, a `bool`, a `String` or a tuple of those, and `R` is a number or a `bool`. In C
/// they are `char` to `ulong`, `float`, `double` and `bool`, and a string is two parameters:
/// `global const uchar* bytes, uint length`. Nothing checks the C's memory accesses, or that the
/// two agree. Functions that meet in one kernel must not define the same name.
pub struct ClFunction<A, R> {
    function: Function,
    of: PhantomData<fn(A) -> R>,
}

impl<A: Data, R: Scalar> ClFunction<A, R> {
    /// The function `name` that `source` defines. It is compiled when a kernel first calls it.
    pub fn new(
        name: &str,
        source: &str,
        twin: impl Fn(A) -> R + Send + Sync + 'static,
    ) -> Result<Self> {
        let fields = fields_of::<A>();
        if fields.iter().any(|field| field.is_nullable()) {
            return Err(plan_datafusion_err!("function {name} cannot take an Option"));
        }
        let on_host = move |arguments: &[ArrayRef]| {
            let call = |row| A::read(row, &mut arguments.iter()).map(&twin);
            let (results, mut columns) =
                (Vec::from_iter((0..arguments[0].len()).map(call)), Vec::new());
            R::write(results.iter().map(Option::as_ref), &mut columns);
            Ok(columns.remove(0))
        };
        let parameters = fields.iter().map(|field| field.data_type().clone()).collect();
        let function = Function::new(name, source, parameters, R::DATA_TYPE, on_host);
        Ok(Self {
            function: function.map_err(|error| plan_datafusion_err!("{error}"))?,
            of: PhantomData,
        })
    }

    /// Calls it, inside a closure.
    pub fn call(&self, arguments: A::Sym) -> Val<R> {
        Val::new(|| self.function.call(&exprs_of(arguments)?))
    }

    /// The same function for SQL, where a NULL argument gives NULL.
    pub fn to_udf(&self) -> Result<ScalarUDF> {
        let parameters =
            self.function.parameters().iter().map(|of| Expr::parameter("argument", of));
        let parameters: Vec<_> = parameters.collect();
        let lambda = self.function.call(&parameters).and_then(|call| Lambda::new(parameters, call));
        let lambda = lambda.map_err(|error| plan_datafusion_err!("{error}"))?;
        Ok(Recorded::named(self.function.name(), lambda).into())
    }
}

impl<A, R> Clone for ClFunction<A, R> {
    fn clone(&self) -> Self {
        Self { function: self.function.clone(), of: PhantomData }
    }
}

impl<A, R> fmt::Debug for ClFunction<A, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.function.fmt(f)
    }
}
