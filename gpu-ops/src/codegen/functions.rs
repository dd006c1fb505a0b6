//! Calls to users' functions. Their source comes before all of this crate's own, so that it sees
//! none of that.

use std::fmt::Write;

use super::native::plain;
use super::{Generator, Value};
use crate::column::types::{native_range, plain_c_type};
use crate::expr::list;
use crate::user_source;
use crate::{Error, Expr, Function, Result};

impl Generator<'_> {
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
        let mut codes = Vec::new();
        for (argument, data_type) in arguments.iter().zip(function.parameters()) {
            codes.push(match plain_c_type(data_type) {
                Some(c_type) => plain(argument, c_type),
                None => {
                    let text = self.text(argument)?;
                    format!("{0}.bytes, {0}.length", self.define("text", "string", text))
                }
            });
        }
        let mut code = format!("{}({})", alias(number), list(codes));
        if let Some(valid) = Value::all_valid(arguments) {
            code = format!("({valid} ? {code} : 0)");
        }
        if expr.data_type().is_floating() {
            self.require_doubles()?;
            return Ok(self.rounded(expr.data_type(), &code));
        }
        Ok(self.plain_value(&code, native_range(expr.data_type())))
    }

    /// The source of the functions that are called.
    pub(super) fn preamble(&self) -> String {
        let mut preamble = String::new();
        for (number, function) in self.functions.iter().enumerate() {
            // One source may define several of them.
            if !self.functions[..number].iter().any(|earlier| earlier.source() == function.source())
            {
                preamble += &user_source::enclosed(self.job.device(), function.source());
            }
            let parameters = function.parameters().iter().enumerate();
            let arguments = parameters.map(|(position, data_type)| {
                if data_type.is_string() {
                    format!("x{position}, length{position}")
                } else {
                    format!("x{position}")
                }
            });
            let (name, head) = (function.name(), function.declaration(&alias(number)));
            let _ = writeln!(preamble, "{};", function.declaration(name));
            let _ = writeln!(preamble, "{head} {{ return {name}({}); }}", list(arguments));
        }
        preamble
    }

    /// `error`, which came of compiling the kernel, or the fault in a function that lies behind it.
    pub(super) fn blame(&self, error: Error) -> Error {
        let fault = |function: &Function| {
            let declaration = function.declaration(function.name());
            user_source::fault(self.job, function.source(), function.name(), Some(&declaration))
        };
        match error {
            Error::Build(_) => self.functions.iter().find_map(fault).unwrap_or(error),
            other => other,
        }
    }
}

/// A name that no variable of a kernel can hide.
fn alias(number: usize) -> String {
    format!("user_function_{number}")
}
