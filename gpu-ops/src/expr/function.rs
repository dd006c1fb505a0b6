//! Functions that a user has written in OpenCL C.

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;

use super::{Expr, Op, list};
use crate::Result;
use crate::column::types::plain_c_type;
use crate::error::{invalid, unsupported};

type Twin = dyn Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync;

/// A function in OpenCL C, which is compiled into the kernels that call it, and its twin for the host.
///
/// It takes and gives Booleans and numbers. A string parameter is two in C:
/// `global const uchar* bytes, uint length`. It is not called where an argument is NULL.
#[derive(Clone)]
pub struct Function(Arc<Definition>);

struct Definition {
    name: String,
    source: String,
    parameters: Vec<DataType>,
    result: DataType,
    twin: Box<Twin>,
}

impl Function {
    /// The function `name` that `source` defines. `twin` gets an array for each parameter, and
    /// gives NULL where any of them has one.
    pub fn new(
        name: &str,
        source: &str,
        parameters: Vec<DataType>,
        result: DataType,
        twin: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Self> {
        if !is_identifier(name) {
            return Err(invalid!("{name:?} is not a name in OpenCL C"));
        }
        let numbers = parameters.iter().filter(|given| !given.is_string());
        if let Some(other) = numbers.chain([&result]).find(|given| plain_c_type(given).is_none()) {
            return Err(unsupported!("function {name} cannot take or give {other}"));
        }
        if parameters.is_empty() {
            return Err(invalid!("function {name} has no parameter"));
        }
        let (name, source) = (name.to_owned(), source.to_owned());
        Ok(Self(Arc::new(Definition { name, source, parameters, result, twin: Box::new(twin) })))
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The types of its parameters.
    pub fn parameters(&self) -> &[DataType] {
        &self.0.parameters
    }

    /// Its result for `arguments`. As it may not bear every value, it counts as able to fail.
    pub fn call(&self, arguments: &[Expr]) -> Result<Expr> {
        if !arguments.iter().map(Expr::data_type).eq(self.parameters()) {
            return Err(invalid!("function {} takes ({})", self.name(), list(self.parameters())));
        }
        Expr::node(Op::Call(self.clone()), &Vec::from_iter(arguments), &self.0.result, true)
    }

    pub(crate) fn on_host(&self, arguments: &[ArrayRef]) -> Result<ArrayRef> {
        let results = (self.0.twin)(arguments)?;
        if *results.data_type() == self.0.result && results.len() == arguments[0].len() {
            Ok(results)
        } else {
            Err(invalid!("the twin of {} gave another type or length", self.name()))
        }
    }

    pub(crate) fn source(&self) -> &str {
        &self.0.source
    }

    /// The declaration that its source must agree with, under this `name`.
    pub(crate) fn declaration(&self, name: &str) -> String {
        let parameters = self.parameters().iter().enumerate().map(|(position, data_type)| {
            match plain_c_type(data_type) {
                Some(c_type) => format!("{c_type} x{position}"),
                None => format!("global const uchar* x{position}, uint length{position}"),
            }
        });
        let result = plain_c_type(&self.0.result).unwrap_or_default();
        format!("{result} {name}({})", list(parameters))
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Function({})", self.name())
    }
}
