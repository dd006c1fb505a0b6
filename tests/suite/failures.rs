//! Tells errors apart by their kind, whichever engine has worded them.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Failure {
    DivisionByZero,
    /// A result is too large for its type, or a value cannot be cast.
    OutOfRange,
    /// A subquery that stands for a value has several rows.
    Cardinality,
    Constraint,
    /// A function does not take the value.
    Argument,
}

const SIGNS: [(Failure, &[&str]); 5] = [
    (Failure::DivisionByZero, &["divide by zero"]),
    (Failure::Cardinality, &["more than one row"]),
    (Failure::Constraint, &["constraint error", "violates", "non-nullable"]),
    (
        Failure::OutOfRange,
        &[
            "overflow",
            "out of range",
            "too large",
            "too small",
            "cast error",
            "conversion error",
            "error parsing",
        ],
    ),
    (Failure::Argument, &["cannot take", "is undefined", "negative substring", "must not be zero"]),
];

impl Failure {
    /// Whether `sql` has an operation that can fail so.
    pub fn has_a_cause_in(self, sql: &str) -> bool {
        let causes: &[&str] = match self {
            Self::DivisionByZero => &[" / ", " % "],
            Self::OutOfRange => &[" + ", " - ", " * ", "sum(", "abs(", " CAST(", "(CAST("],
            Self::Argument => &["sqrt(", "substr(", "split_part("],
            Self::Cardinality | Self::Constraint => &[],
        };
        causes.iter().any(|cause| sql.contains(cause))
    }

    /// None if no value calls for the error: the engine has refused the query, or broken on it.
    pub fn of(message: &str) -> Option<Self> {
        let message = message.to_lowercase();
        let has = |signs: &[&str]| signs.iter().any(|sign| message.contains(sign));
        let is_a_fault = has(&["internal error", "not implemented", "panic", "cannot take over"]);
        SIGNS.iter().find(|(_, signs)| !is_a_fault && has(signs)).map(|(kind, _)| *kind)
    }
}
