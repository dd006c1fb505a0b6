//! Where to tell the user things that are not errors.

use std::fmt;
use std::sync::Arc;

/// Receives notes for the user, such as which separator a CSV file was taken to have. By default
/// each note is a `tracing` warning.
#[derive(Clone)]
pub struct Notes(Arc<dyn Fn(&str) + Send + Sync>);

impl Notes {
    /// Calls `hear` with each note.
    pub fn new(hear: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self(Arc::new(hear))
    }

    /// Drops every note.
    pub fn ignored() -> Self {
        Self::new(|_| ())
    }

    /// Passes one note on.
    pub fn tell(&self, note: &str) {
        self.0(note);
    }
}

impl Default for Notes {
    fn default() -> Self {
        Self::new(|note| tracing::warn!("{note}"))
    }
}

impl fmt::Debug for Notes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Notes")
    }
}
