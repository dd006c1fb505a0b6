//! How much device memory a fragment reserves before it starts.
//!
//! The size depends on the fragment and its history alone, never on what else is running. So a fragment
//! makes the same choices, and needs the same kernels, however busy the device is.

use super::{Facts, InputFacts};

/// A first run reserves this much for each row that it scans, beside its columns: enough to join,
/// group or sort them all if they are narrow.
const BYTES_PER_ROW: f64 = 128.0;

/// A later run reserves this many times what any earlier one has asked for, since its constants may differ.
const MARGIN: f64 = 1.25;

/// Pipelines run side by side only where the device has this many times what they are estimated to need.
const MARGIN_FOR_OVERLAP: f64 = 4.0;

/// The most that one fragment plans for under `limit`. The rest lets small queries run beside the largest.
pub fn planned_memory(limit: usize) -> usize {
    limit - limit / 16
}

#[derive(Debug, Clone, Copy)]
pub struct MemoryNeeds {
    pub reservation: usize,
    /// The memory that it takes for all of its builds to run at once.
    pub for_overlap: usize,
}

impl MemoryNeeds {
    /// `is_resident` says whether all of its inputs are on the device.
    pub(super) fn new(facts: &Facts, is_resident: bool) -> Self {
        let Facts { inputs, record, work, .. } = facts;
        let need = |input: &InputFacts| 2.0 * input.encoded_bytes + BYTES_PER_ROW * input.rows;
        let (all, largest) =
            (inputs.iter().map(need).sum::<f64>(), inputs.iter().map(need).fold(0.0, f64::max));
        // A run that loads its inputs needs far more than one that finds them, so each kind has its own figure.
        let seen =
            |is_resident| record.runs(is_resident).memory().map(|bytes| bytes as f64 * MARGIN);
        let reservation =
            seen(is_resident).unwrap_or_else(|| seen(!is_resident).unwrap_or(0.0).max(all));
        // Other constants may keep far more rows than any run has, and then such work cannot spill.
        let columns: f64 = inputs.iter().map(|input| input.encoded_bytes).sum();
        let rows = work.indivisible_rows;
        let least = if rows > 0.0 { 2.0 * columns + BYTES_PER_ROW * rows } else { 0.0 };
        Self {
            reservation: reservation.max(least) as usize,
            // The largest input streams past the others.
            for_overlap: ((all - largest) * MARGIN_FOR_OVERLAP) as usize,
        }
    }
}
