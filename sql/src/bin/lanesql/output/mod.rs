//! Prints results and messages.

mod errors;
mod far_times;
mod formats;
mod grid;
mod tables;
mod text;

pub use errors::{describe, report};
pub use formats::{Format, Layout, Printer};
pub use grid::Grid;
pub use text::{printable, sql_type, text_rows};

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
