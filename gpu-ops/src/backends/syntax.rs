//! The OpenCL C that both back ends write.

use std::fmt::Display;

use crate::spec::{Definition, Takes, Type};

/// The C type of a value. A buffer is of bytes, until an operation says what it holds.
pub fn c_type(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "bool",
        Type::Int => "int",
        Type::Uint => "uint",
        Type::Long => "long",
        Type::Wide => "wide",
        Type::Float => "float",
        Type::Double => "double",
        Type::Text => "text",
        Type::Input | Type::Table => "global const uchar*",
        Type::Output => "global uchar*",
    }
}

/// The C type of an operation's operand or result, where `open` is the instruction's open type.
pub fn c_type_taken(takes: Takes, open: Type) -> String {
    match takes {
        Takes::Varying(ty) | Takes::Uniform(ty) => c_type(ty.unwrap_or(open)).to_owned(),
        Takes::Reads(element) => format!("global const {element}*"),
        Takes::Writes(element) => format!("global {element}*"),
    }
}

/// The operation's code, with `operands` in it.
pub fn expand(definition: &Definition, operands: impl IntoIterator<Item = impl Display>) -> String {
    operands
        .into_iter()
        .enumerate()
        .fold(definition.code.to_owned(), |code, (position, operand)| {
            code.replace(&format!("{{{position}}}"), &operand.to_string())
        })
}
