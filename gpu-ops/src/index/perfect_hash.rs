//! Keys whose ranges are small enough for every combination of their values to have a slot.

use crate::column::{Domain, MAX_ROWS, Range};

/// How one key contributes to a slot of a [`PerfectHash`]: its offset in `range`, times `stride`.
#[derive(Debug, Clone)]
pub struct KeyRange {
    pub domain: Domain,
    pub range: Range,
    /// The range's values, and then a place for NULL if the key is `nullable`.
    pub places: usize,
    pub nullable: bool,
    pub stride: usize,
}

impl KeyRange {
    pub fn domain_without_null(&self) -> Option<&Domain> {
        (!self.nullable).then_some(&self.domain)
    }
}

/// Numbers every combination of the keys' values, so that an array with that many slots has no collisions.
#[derive(Debug, Clone)]
pub struct PerfectHash {
    pub key_ranges: Vec<KeyRange>,
    pub slots: usize,
}

impl PerfectHash {
    /// The perfect hash for keys of these domains and nullabilities, if it has at most `max_slots` slots.
    pub fn fit<'a>(
        keys: impl Iterator<Item = (&'a Domain, bool)>,
        max_slots: u128,
    ) -> Option<Self> {
        let (mut key_ranges, mut slots) = (Vec::new(), 1_usize);
        for (domain, nullable) in keys {
            let range = domain.range()?;
            let places =
                usize::try_from(range.span()).ok()?.checked_add(1 + usize::from(nullable))?;
            key_ranges.push(KeyRange {
                domain: domain.clone(),
                range,
                places,
                nullable,
                stride: slots,
            });
            slots = slots.checked_mul(places)?;
        }
        (slots <= MAX_ROWS && slots as u128 <= max_slots.max(1))
            .then_some(Self { key_ranges, slots })
    }
}
