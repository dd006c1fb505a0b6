//! Gives each work-item a few neighbouring rows, where one row is too little to ask of memory.
//!
//! A work-item waits for one load at a time, so with narrow columns too few bytes are under way to
//! keep memory busy. The first row of a strip brings the others into the cache.

use super::Generator;
use crate::tuning::{STRIP_ROW_BYTES, STRIP_ROWS};

/// The loop around that over the rows. In it, `strip` is the `i` of the first of them.
pub struct Strips {
    pub rows: usize,
    /// Lines that come before and after each strip's rows.
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Generator<'_> {
    /// The rows that a strip should have, by what has been written so far.
    pub fn strip_rows(&self) -> usize {
        // A probe wants the cache for its table.
        let is_light = self.heaviest == 1 && !self.stage.multiplies() && !self.probes();
        let is_narrow = self.stage.selection.is_none() && self.scanned_bytes <= STRIP_ROW_BYTES;
        if is_light && is_narrow { STRIP_ROWS } else { 1 }
    }

    /// Neighbouring work-items then no longer have neighbouring rows.
    pub fn take_strips(&mut self, strips: Strips) {
        self.strips = Some(strips);
    }
}

impl Strips {
    /// `lines`, which are the loop over single rows, as a loop over strips.
    pub(super) fn around(&self, lines: &[String]) -> Vec<String> {
        let Self { rows, before, after } = self;
        let header = format!("FOR_EACH_IN_STRIP(i, strip, {rows}) {{");
        let inner = before.iter().chain([&header]).chain(lines.iter().skip(1)).chain(after);
        let inner = inner.map(|line| format!("    {line}"));
        let outer = format!("FOR_EACH_STRIP(strip, {rows}) {{");
        [outer].into_iter().chain(inner).chain(["}".to_owned()]).collect()
    }
}
