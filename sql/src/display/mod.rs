//! Errors, progress, types and values as a person reads them. The program, the server and the Python
//! package all show them this way.

mod errors;
mod progress;
mod text;
mod types;

pub use errors::{ErrorKind, ErrorReport};
pub use progress::progress_line;
pub use text::{is_command, printable, text_rows};
pub use types::sql_type;
