//! Gives each work-item a few neighbouring rows, where the loads of one row cannot keep memory busy.
//!
//! A work-item waits for one load at a time, so with narrow columns too few bytes are under way. With
//! neighbouring rows, loading the first brings the others into the cache.

use super::Generator;
use crate::tuning::{ITEMS_PER_THREAD, NARROW_ROW_BYTES};

/// A loop that gives a work-item `rows` neighbouring rows in each iteration. The loop over single rows
/// goes inside it, and there the variable `strip` is the `i` of the first of those rows.
pub struct OuterLoop {
    pub rows: usize,
    /// Lines that come before and after the inner loop.
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Generator<'_> {
    /// How many rows a work-item should take at a time, judging by the code written so far.
    pub fn items_per_thread(&self) -> usize {
        // A probe wants the cache for its table.
        let is_light = self.heaviest == 1 && !self.stage.multiplies() && !self.probes();
        let is_narrow = self.stage.selection.is_none() && self.scanned_bytes <= NARROW_ROW_BYTES;
        if is_light && is_narrow { ITEMS_PER_THREAD } else { 1 }
    }

    /// Puts `outer_loop` around the rows. Neighbouring work-items then no longer have neighbouring rows.
    pub fn set_outer_loop(&mut self, outer_loop: OuterLoop) {
        self.outer_loop = Some(outer_loop);
    }
}

impl OuterLoop {
    /// Wraps `lines`, which are the loop over single rows, in this loop.
    pub(super) fn around(&self, lines: &[String]) -> Vec<String> {
        let Self { rows, before, after } = self;
        let header = format!("FOR_EACH_IN_STRIP(i, strip, {rows}) {{");
        let inner = before.iter().chain([&header]).chain(lines.iter().skip(1)).chain(after);
        let inner = inner.map(|line| format!("    {line}"));
        let outer = format!("FOR_EACH_STRIP(strip, {rows}) {{");
        [outer].into_iter().chain(inner).chain(["}".to_owned()]).collect()
    }
}
