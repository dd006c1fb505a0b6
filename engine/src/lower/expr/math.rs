//! Functions of numbers.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use lanesql_gpu_ops::Arithmetic::{Add, Divide, Multiply};
use lanesql_gpu_ops::{Comparison, Expr, Math, Result, Rounding};

use super::functions::Call;
use super::integer_constant;
use crate::error::external;

/// Those that are one function of floats on the device too.
const PLAIN: [(&str, Math); 18] = [
    ("acos", Math::Acos),
    ("acosh", Math::Acosh),
    ("asin", Math::Asin),
    ("asinh", Math::Asinh),
    ("atan", Math::Atan),
    ("atan2", Math::Atan2),
    ("atanh", Math::Atanh),
    ("cbrt", Math::Cbrt),
    ("cos", Math::Cos),
    ("cosh", Math::Cosh),
    ("exp", Math::Exp),
    ("ln", Math::Ln),
    ("log10", Math::Log10),
    ("log2", Math::Log2),
    ("sin", Math::Sin),
    ("sinh", Math::Sinh),
    ("tan", Math::Tan),
    ("tanh", Math::Tanh),
];

pub fn lower(call: &Call) -> Option<Result<Expr>> {
    let (x, other) = (call.values.first()?, call.values.get(1));
    if let Some(&(_, function)) = PLAIN.iter().find(|(name, _)| *name == call.name) {
        return Some(x.math(function, other));
    }
    let function: fn(&Call, &Expr) -> Result<Expr> = match call.name {
        "abs" => abs,
        "ceil" => |call, x| round(call, x, Math::Ceil, Rounding::Up),
        "floor" => |call, x| round(call, x, Math::Floor, Rounding::Down),
        "round" => |call, x| round(call, x, Math::Round, Rounding::Nearest),
        "trunc" => |call, x| round(call, x, Math::Trunc, Rounding::TowardZero),
        "sqrt" => {
            |call, x| call.failing_if(&x.math(Math::Sqrt, None)?, &is(x, Comparison::Less, 0.0)?)
        }
        "power" => power,
        "log" => log,
        "cot" => |_, x| constant_as(x, 1.0)?.arithmetic(Divide, &x.math(Math::Tan, None)?),
        "degrees" => {
            |_, x| x.arithmetic(Multiply, &factor(x, 1_f32.to_degrees(), 1_f64.to_degrees())?)
        }
        "radians" => {
            |_, x| x.arithmetic(Multiply, &factor(x, 1_f32.to_radians(), 1_f64.to_radians())?)
        }
        "canonical" => canonical,
        "signum" => signum,
        "isnan" => |_, x| is_nan(x),
        "iszero" => |_, x| is(x, Comparison::Equal, 0.0),
        "nanvl" => |call, x| is_nan(x)?.if_else(call.values.last().unwrap_or(x), x),
        _ => return None,
    };
    Some(function(call, x))
}

/// A constant of the type of `x`.
fn constant_as(x: &Expr, value: f64) -> Result<Expr> {
    let constant =
        ScalarValue::from(value).cast_to(x.data_type()).and_then(|value| value.to_array());
    Expr::literal(&constant.map_err(external)?)
}

fn factor(x: &Expr, single: f32, double: f64) -> Result<Expr> {
    constant_as(x, if *x.data_type() == DataType::Float32 { single.into() } else { double })
}

fn is(x: &Expr, comparison: Comparison, value: f64) -> Result<Expr> {
    x.compare_partially(comparison, &constant_as(x, value)?)
}

fn is_nan(x: &Expr) -> Result<Expr> {
    x.compare_partially(Comparison::NotEqual, x)
}

/// Adding zero takes the sign off a zero.
fn canonical(call: &Call, x: &Expr) -> Result<Expr> {
    if !x.data_type().is_floating() {
        return call.no_kernel();
    }
    canonical_float(x)
}

pub fn canonical_float(x: &Expr) -> Result<Expr> {
    is_nan(x)?.select(&constant_as(x, f64::NAN)?, &x.arithmetic(Add, &constant_as(x, 0.0)?)?)
}

fn abs(call: &Call, x: &Expr) -> Result<Expr> {
    match x.data_type() {
        float if float.is_floating() => x.math(Math::Abs, None),
        unsigned if unsigned.is_unsigned_integer() => Ok(x.clone()),
        other => {
            let magnitude = x.greatest(&x.negate()?)?;
            match other.is_integer() {
                true => call.failing_if(&magnitude, &is(&magnitude, Comparison::Less, 0.0)?),
                false => Ok(magnitude),
            }
        }
    }
}

fn round(call: &Call, x: &Expr, of_floats: Math, of_exact: Rounding) -> Result<Expr> {
    let digits = call.arguments.get(1).map_or(Some(0), integer_constant);
    let Some(Ok(digits)) = digits.map(i32::try_from) else { return call.no_kernel() };
    if !x.data_type().is_floating() {
        return call.strictly(&x.round(of_exact, digits, call.data_type)?);
    }
    if call.arguments.len() == 1 {
        let whole = x.math(of_floats, None)?;
        return match of_floats {
            Math::Trunc => is(x, Comparison::Equal, 0.0)?.select(&constant_as(x, 0.0)?, &whole),
            _ => Ok(whole),
        };
    }
    let double = 10_f64.powi(digits);
    let factor = factor(
        x,
        if of_floats == Math::Trunc { 10_f32.powi(digits) } else { double as f32 },
        double,
    )?;
    x.arithmetic(Multiply, &factor)?.math(of_floats, None)?.arithmetic(Divide, &factor)
}

fn power(call: &Call, x: &Expr) -> Result<Expr> {
    let [_, exponent] = &call.values[..] else { return call.no_kernel() };
    let is_undefined = is(x, Comparison::Equal, 0.0)?.and(&is(exponent, Comparison::Less, 0.0)?)?;
    call.failing_if(&x.math(Math::Power, Some(exponent))?, &is_undefined)
}

fn log(call: &Call, first: &Expr) -> Result<Expr> {
    let (base, x) = match &call.values[..] {
        [_, x] => (first.cast(x.data_type())?, x),
        _ => (constant_as(first, 10.0)?, first),
    };
    x.math(Math::Ln, None)?.arithmetic(Divide, &base.math(Math::Ln, None)?)
}

fn signum(_: &Call, x: &Expr) -> Result<Expr> {
    let rest = is(x, Comparison::Equal, 0.0)?.select(&constant_as(x, 0.0)?, x)?;
    let rest = is(x, Comparison::Less, 0.0)?.select(&constant_as(x, -1.0)?, &rest)?;
    is(x, Comparison::Greater, 0.0)?.select(&constant_as(x, 1.0)?, &rest)
}
