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

/// Some items have no public name in `chrono`, and can only be known by their specifiers.
fn is_item(item: &Item, specifier: &str) -> bool {
    StrftimeItems::new(specifier).next().as_ref() == Some(item)
}

/// A fraction of a second with a fixed number of digits.
struct Fraction {
    /// What comes before the digits.
    point: &'static str,
    digits: u32,
}

impl Fraction {
    fn of(item: &Item) -> Option<Self> {
        let mut all = itertools::iproduct!([".", ""], [3, 6, 9]);
        let (point, digits) =
            all.find(|(point, digits)| is_item(item, &format!("%{point}{digits}f")))?;
        Some(Self { point, digits })
    }

    /// The nanoseconds that its last digit counts.
    fn unit(&self) -> i64 {
        10_i64.pow(9 - self.digits)
    }
}
