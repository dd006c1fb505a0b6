//! Dates and times to and from text, in the formats of `chrono`'s `strftime`.

mod parse;
mod write;

use chrono::format::{Item, StrftimeItems};

pub use write::Piece;

use crate::Result;
use crate::error::unsupported;
use crate::tuning::TIME_FORMAT_BYTES;

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const SHORT_MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

fn items(format: &str) -> Result<StrftimeItems<'_>> {
    if format.len() > TIME_FORMAT_BYTES {
        return Err(unsupported!("a format is over the limit of {TIME_FORMAT_BYTES} bytes"));
    }
    Ok(StrftimeItems::new(format))
}

/// A fraction of a second with a fixed number of digits.
struct Fraction {
    /// What comes before the digits.
    point: &'static str,
    digits: u32,
}

impl Fraction {
    /// `chrono` has no public names for those without a point, so all are known by their specifiers.
    fn of(item: &Item) -> Option<Self> {
        let mut all = itertools::iproduct!([".", ""], [3, 6, 9]);
        let (point, digits) = all.find(|(point, digits)| {
            StrftimeItems::new(&format!("%{point}{digits}f")).next().as_ref() == Some(item)
        })?;
        Some(Self { point, digits })
    }

    /// The nanoseconds that its last digit counts.
    fn unit(&self) -> i64 {
        10_i64.pow(9 - self.digits)
    }
}
