//! Prints results and messages.

mod far_times;
mod formats;
mod grid;
mod tables;

use std::io::Write;

use console::style;
use lanesql::display::ErrorReport;

pub use formats::{Format, Layout, Printer};
pub use grid::Grid;
pub use lanesql::display::{printable, sql_type, text_rows};

use crate::Failure;

/// Prints a line on stderr. Unlike `eprintln!` it does not panic if that is closed.
macro_rules! note {
    ($($message:tt)*) => {{
        use std::io::Write as _;
        let message = format!($($message)*);
        for line in message.lines() {
            let _ = writeln!(std::io::stderr(), "{}", $crate::output::printable(line));
        }
    }};
}
pub(crate) use note;

/// Prints it on stderr.
pub fn report(error: &Failure) {
    let text =
        error.downcast_ref().map_or_else(|| error.to_string(), |own| ErrorReport::of(own).message);
    let text = itertools::join(text.lines().map(printable), "\n");
    let _ = writeln!(std::io::stderr(), "{} {text}", style("Error:").for_stderr().red().bold());
}
