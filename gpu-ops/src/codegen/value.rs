//! Values inside a kernel.

use crate::column::{Domain, Range};

/// The C type that holds an integer: the narrowest that its range fits, whatever its Arrow type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Int,
    Long,
    Wide,
}

impl Class {
    pub fn of(range: Range) -> Self {
        if range.within(Range::signed(32)) {
            Self::Int
        } else if range.within(Range::signed(64)) {
            Self::Long
        } else {
            Self::Wide
        }
    }

    pub fn c_type(self) -> &'static str {
        match self {
            Self::Int => "int",
            Self::Long => "long",
            Self::Wide => "wide",
        }
    }

    pub fn width(self) -> usize {
        match self {
            Self::Int => 4,
            Self::Long => 8,
            Self::Wide => 16,
        }
    }

    /// Code of this class as code of another. Narrowing keeps the low bits.
    pub fn convert(self, code: &str, to: Self) -> String {
        match (self, to) {
            _ if self == to => code.to_owned(),
            (_, Self::Wide) => format!("WIDE({code})"),
            (Self::Wide, _) => format!("({}){code}.x", to.c_type()),
            _ => format!("({}){code}", to.c_type()),
        }
    }
}

/// The unsigned C type of `width` bytes.
pub fn stored_type(width: usize) -> &'static str {
    match width {
        1 => "uchar",
        2 => "ushort",
        4 => "uint",
        8 => "ulong",
        _ => "wide",
    }
}

/// One row's value of an expression.
#[derive(Debug, Clone)]
pub struct Value {
    /// A C name, call or parenthesised expression: the number, the code or the span.
    pub code: String,
    /// The like for whether it is not NULL, unless it never is.
    pub valid: Option<String>,
    pub domain: Domain,
}

impl Value {
    pub fn integer(code: impl Into<String>, range: Range) -> Self {
        Self { code: code.into(), valid: None, domain: Domain::Integer(range) }
    }

    pub fn boolean(code: impl Into<String>) -> Self {
        Self::integer(code, Range::BOOLEAN)
    }

    pub fn float(code: impl Into<String>) -> Self {
        Self { code: code.into(), valid: None, domain: Domain::Float }
    }

    pub fn with_valid(self, valid: Option<String>) -> Self {
        Self { valid, ..self }
    }

    /// The bounds of an integer or a code.
    pub fn range(&self) -> Range {
        self.domain.range().unwrap_or(Range::signed(64))
    }

    pub fn class(&self) -> Class {
        Class::of(self.range())
    }

    pub fn as_class(&self, class: Class) -> String {
        self.class().convert(&self.code, class)
    }

    pub fn is_always_null(&self) -> bool {
        self.valid.as_deref() == Some("false")
    }

    pub fn is_valid(&self) -> &str {
        self.valid.as_deref().unwrap_or("true")
    }

    /// `code`, provided that this value is not NULL.
    pub fn valid_and(&self, code: &str) -> String {
        match &self.valid {
            Some(valid) => format!("({valid} && {code})"),
            None => code.to_owned(),
        }
    }

    pub fn is_true(&self) -> String {
        self.valid_and(&self.code)
    }

    /// Whether none of `values` is NULL, unless none can be.
    pub fn all_valid<'a>(values: impl IntoIterator<Item = &'a Self>) -> Option<String> {
        let tests: Vec<_> = values.into_iter().filter_map(|value| value.valid.as_deref()).collect();
        match tests[..] {
            [] => None,
            [test] => Some(test.to_owned()),
            _ => Some(format!("({})", tests.join(" && "))),
        }
    }
}

/// The C type of a value in this domain.
pub fn c_type(domain: &Domain) -> &'static str {
    match domain {
        Domain::Integer(range) => Class::of(*range).c_type(),
        Domain::Codes(_) => "int",
        Domain::Float => "double",
        Domain::Text(_) => "ulong",
    }
}
