//! Calls of scalar functions: the dispatch on their names, and those that take any type.

use datafusion::arrow::datatypes::DataType;
use datafusion::physical_expr::ScalarFunctionExpr;
use lanesql_gpu_ops::Arithmetic;
use lanesql_gpu_ops::{Comparison, Expr, HostFunction, Result};

use super::{Physical, Scope, as_type, text_constant};
use crate::error::decline;
use crate::udf::Recorded;
use crate::udf::built_in;
use crate::udf::own::OwnScalar;

/// A call of one of DataFusion's functions, with its arguments lowered.
pub struct Call<'a> {
    scope: &'a Scope<'a>,
    expr: &'a Physical,
    pub name: &'a str,
    pub arguments: &'a [Physical],
    pub values: Vec<Expr>,
    pub data_type: &'a DataType,
}

impl Call<'_> {
    /// `kernel`, except that the call has an error where `condition` holds.
    pub fn failing_if(&self, kernel: &Expr, condition: &Expr) -> Result<Expr> {
        self.scope.failing_if(self.expr, &self.operands(), kernel, condition)
    }

    /// `kernel`, which is NULL where the call has an error.
    pub fn strictly(&self, kernel: &Expr) -> Result<Expr> {
        self.failing_if(kernel, &kernel.is_null()?)
    }

    /// The call as a function of its first argument. The others must be constants.
    pub fn on_host(&self) -> Result<HostFunction> {
        self.scope.on_host(self.expr, &self.operands()[..1])
    }

    /// As [`Scope::or_per_entry`].
    pub fn or_per_entry(&self, kernel: Expr) -> Result<Expr> {
        self.scope.or_per_entry(self.expr, &self.operands(), kernel)
    }

    /// In DataFusion, where it may be a dictionary.
    pub fn argument_type(&self, position: usize) -> Result<DataType> {
        self.scope.type_of(&self.arguments[position])
    }

    pub fn no_kernel(&self) -> Result<Expr> {
        Err(decline!("function {} has no kernel for these arguments", self.name))
    }

    /// `kernel`, which EXPLAIN is to show as this call of the function `name`.
    fn shown(&self, name: &str, kernel: Expr) -> Result<Expr> {
        let template = format!("{name}({})", vec!["{}"; self.values.len()].join(", "));
        let typed = as_type(&kernel, self.data_type)?;
        // Only the sole owner of an expression can say how it is shown.
        drop(kernel);
        Ok(typed.shown_as(&template, &self.values))
    }

    fn operands(&self) -> Vec<(&Physical, &Expr)> {
        self.arguments.iter().zip(&self.values).collect()
    }
}

impl Scope<'_> {
    pub(super) fn function(&self, expr: &Physical, function: &ScalarFunctionExpr) -> Result<Expr> {
        let (arguments, data_type) = (function.args(), function.return_type());
        if let Some(recorded) = function.fun().inner().downcast_ref::<Recorded>() {
            return recorded.lambda.apply(&self.lower_all(arguments)?);
        }
        let name = built_in::scalar(function.fun())?;
        if let ("date_bin", [stride, value, origin @ ..]) = (name, arguments) {
            let time = self.lower(value)?;
            let bin =
                |nanoseconds| super::temporal::date_bin(stride, &time, origin.first(), nanoseconds);
            if !function.fun().inner().is::<OwnScalar>() {
                return bin(&DataType::Int64);
            }
            let bin = bin(&DataType::Decimal128(38, 0))?;
            return self.failing_if(expr, &[(value, &time)], &bin, &bin.is_null()?);
        }
        if let ("checked_cast" | "checked_try_cast", [value, _]) = (name, arguments) {
            return self.checked_cast(expr, value, data_type, name == "checked_try_cast");
        }
        if let ("add_in_zone", [time, interval]) = (name, arguments) {
            return self.moved(expr, [time, interval], 1, Expr::add_interval_in_zone);
        }
        if let ("interval_length", [interval, like]) = (name, arguments) {
            return self.interval_length(expr, [interval, like]);
        }
        if name == "random" {
            return self.random();
        }
        if let ("opaque" | "varying", [value, ..]) = (name, arguments) {
            return self.lower(value);
        }
        if let Some(lowered) = self.of_lists(name, arguments, data_type) {
            return lowered;
        }
        let call = Call {
            scope: self,
            expr,
            name,
            arguments,
            values: self.lower_all(arguments)?,
            data_type,
        };
        if let Some(lowered) = as_operator(&call) {
            return lowered;
        }
        let lowered = super::strings::lower(&call)
            .map(|kernel| call.or_per_entry(kernel?))
            .or_else(|| super::regex::lower(&call))
            .or_else(|| super::json::lower(&call))
            .or_else(|| of_any_type(&call))
            .or_else(|| super::math::lower(&call))
            .or_else(|| super::temporal::lower(&call))
            .or_else(|| super::conversions::lower(&call));
        let kernel = lowered.unwrap_or_else(|| Err(decline!("function {name} has no kernel")))?;
        call.shown(if name == "or_else" { "coalesce" } else { name }, kernel)
    }
}

/// The call's arguments, each as the type of its result, combined from left to right.
fn fold(call: &Call, combine: impl Fn(&Expr, &Expr) -> Result<Expr>) -> Result<Expr> {
    let Some((first, rest)) = call.values.split_first() else { return call.no_kernel() };
    rest.iter().try_fold(as_type(first, call.data_type)?, |so_far, next| {
        combine(&so_far, &as_type(next, call.data_type)?)
    })
}

fn of_any_type(call: &Call) -> Option<Result<Expr>> {
    let extreme =
        |order| fold(call, |a, b| b.compare_totally(order, a)?.or(&a.is_null()?)?.if_else(b, a));
    Some(match call.name {
        "coalesce" | "nvl" | "or_else" => fold(call, Expr::or_else),
        "greatest" => extreme(Comparison::Greater),
        "least" => extreme(Comparison::Less),
        "nullif" => fold(call, |a, b| {
            a.compare_totally(Comparison::Equal, b)?.if_else(&Expr::null(a.data_type())?, a)
        }),
        "make_array" => Expr::list(call.data_type, &call.values),
        "string_to_array" => {
            match (&call.values[..], call.arguments.get(1).and_then(text_constant)) {
                ([text, _], Some(separator)) if !separator.is_empty() => {
                    text.pieces(call.data_type, separator)
                }
                _ => call.no_kernel(),
            }
        }
        "struct" => structure(call.data_type, call.values.iter()),
        "named_struct" => structure(call.data_type, call.values.iter().skip(1).step_by(2)),
        _ => return None,
    })
}

fn structure<'a>(data_type: &DataType, values: impl Iterator<Item = &'a Expr>) -> Result<Expr> {
    let DataType::Struct(fields) = data_type else {
        return Err(decline!("{data_type} is no struct"));
    };
    let values = values.zip(fields).map(|(value, field)| as_type(value, field.data_type()));
    Expr::nested(data_type, &true.into(), &values.collect::<Result<Vec<_>>>()?)
}

/// The functions that stand for an operator or a check, and that no query calls by name.
fn as_operator(call: &Call) -> Option<Result<Expr>> {
    let (first, rest) = call.values.split_first()?;
    Some(match call.name {
        "checked_decimal" => between(first, rest.first()?, rest.get(1)?)
            .and_then(|fits| call.failing_if(first, &fits.not()?)),
        "at_least_zero" => first.greatest(&0_i64.into()),
        "between" => between(first, rest.first()?, rest.get(1)?),
        "checked_add" => fold(call, |a, b| a.checked(Arithmetic::Add, b)),
        "checked_subtract" => fold(call, |a, b| a.checked(Arithmetic::Subtract, b)),
        "checked_multiply" => fold(call, |a, b| a.checked(Arithmetic::Multiply, b)),
        "single_row" => (first.compare(Comparison::Greater, &1_i64.into()))
            .and_then(|has_more| call.failing_if(first, &has_more)),
        "get_field" => call.arguments[1..].iter().try_fold(first.clone(), field),
        _ => return None,
    })
}

fn between(value: &Expr, low: &Expr, high: &Expr) -> Result<Expr> {
    value
        .compare(Comparison::GreaterOrEqual, low)?
        .and(&value.compare(Comparison::LessOrEqual, high)?)
}

fn field(whole: Expr, name: &Physical) -> Result<Expr> {
    let found = match (whole.data_type(), text_constant(name)) {
        (DataType::Struct(fields), Some(name)) => fields.find(name),
        _ => None,
    };
    whole
        .field(found.ok_or_else(|| decline!("looking into {} has no kernel", whole.data_type()))?.0)
}
