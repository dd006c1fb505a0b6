//! Calls to users' functions. Their source comes before all of this crate's own, so that it sees
//! none of that.

use std::fmt::Write;

use super::{Class, Translator, Value};
use crate::column::Domain;
use crate::column::types::native_range;
use crate::expr::list;
use crate::spec::{KernelSpec, Operand, Type};
use crate::{Error, Expr, Function, Job, Result, user_source};

impl Translator<'_> {
    pub(super) fn call(
        &mut self,
        expr: &Expr,
        function: &Function,
        arguments: &[Value],
    ) -> Result<Value> {
        let known = self.functions.iter().position(|known| {
            known.name() == function.name() && known.source() == function.source()
        });
        let number = known.unwrap_or_else(|| {
            self.functions.push(function.clone());
            self.functions.len() - 1
        });
        let operand = |argument: &Value| match argument.domain {
            Domain::Integer(_) => Ok(self.as_class(argument, Class::Long)),
            Domain::Float => Ok(argument.operand),
            Domain::Codes(_) | Domain::Text(_) => self.text(argument),
        };
        let operands = arguments.iter().map(operand).collect::<Result<Vec<_>>>()?;
        let (valid, data_type) = (self.all_valid(arguments), expr.data_type());
        let ty = if data_type.is_floating() { Type::Double } else { Type::Long };
        let call = |this: &mut Self| Ok(this.spec.call(number, &operands, ty));
        let result = self.guarded(valid, Operand::constant(ty, 0), call)?;
        Ok(if ty == Type::Double {
            Value::float(result)
        } else {
            self.plain_value(result, native_range(data_type))
        })
    }
}

/// The source of the functions that are called.
pub(super) fn preamble(job: &Job, functions: &[Function]) -> String {
    let mut preamble = String::new();
    for (number, function) in functions.iter().enumerate() {
        // One source may define several of them.
        if !functions[..number].iter().any(|earlier| earlier.source() == function.source()) {
            preamble += &user_source::enclosed(job.device(), function.source());
        }
        let parameters = function.parameters().iter().enumerate();
        let arguments = parameters.map(|(position, data_type)| {
            if data_type.is_string() {
                format!("x{position}, length{position}")
            } else {
                format!("x{position}")
            }
        });
        let (name, head) =
            (function.name(), function.declaration(&KernelSpec::function_name(number)));
        let _ = writeln!(preamble, "{};", function.declaration(name));
        let _ = writeln!(preamble, "{head} {{ return {name}({}); }}", list(arguments));
    }
    preamble
}

/// `error`, which came of compiling the kernel, or the fault in a function that lies behind it.
pub(super) fn blame(job: &Job, functions: &[Function], error: Error) -> Error {
    let fault = |function: &Function| {
        let declaration = function.declaration(function.name());
        user_source::fault(job, function.source(), function.name(), Some(&declaration))
    };
    match error {
        Error::Build(_) => functions.iter().find_map(fault).unwrap_or(error),
        other => other,
    }
}
