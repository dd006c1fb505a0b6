//! Time zones, as tables of the instants at which their clocks change.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::timezone::Tz;
use chrono::{DateTime, Offset, TimeZone};
use parking_lot::Mutex;

use super::calendar::SECOND;
use super::{Comparison, Expr, Steps};
use crate::Result;
use crate::error::unsupported;

/// The seconds from 1840 to 2101. Arrow's zones have no transitions outside those years.
const YEARS_OF_CHANGE: Range<i64> = -4_102_444_800..4_133_980_800;

/// No zone has kept an offset for less than six days, so samples this many seconds apart miss none.
const SAMPLE_SECONDS: i64 = 3 * 86_400;

/// A zone's offsets from UTC, all in seconds.
pub(super) struct Zone {
    /// The instants at which the offset changes, in order.
    transitions: Vec<i64>,
    /// The offset before the first transition, and then after each.
    offsets: Vec<i64>,
}

impl Zone {
    pub fn fixed(offset: i64) -> Arc<Self> {
        Arc::new(Self { transitions: Vec::new(), offsets: vec![offset] })
    }

    /// The zone that Arrow knows by this name or offset.
    pub fn named(name: &str) -> Result<Arc<Self>> {
        // Finding a zone's transitions takes longer than planning a query.
        static KNOWN: Mutex<BTreeMap<String, Arc<Zone>>> = Mutex::new(BTreeMap::new());

        let rules: Tz = name.parse().map_err(|_| unsupported!("there is no time zone {name}"))?;
        let offset_at = |seconds| {
            let instant = DateTime::from_timestamp(seconds, 0).unwrap_or_default().naive_utc();
            i64::from(rules.offset_from_utc_datetime(&instant).fix().local_minus_utc())
        };
        if name == "UTC" || name.starts_with(['+', '-']) {
            return Ok(Self::fixed(offset_at(0)));
        }
        let mut known = KNOWN.lock();
        Ok(known.entry(name.to_owned()).or_insert_with(|| Self::sampled(offset_at).into()).clone())
    }

    /// Arrow does not list a zone's transitions, so each is found by halving the days around it.
    fn sampled(offset_at: impl Fn(i64) -> i64) -> Self {
        let mut offset = offset_at(YEARS_OF_CHANGE.start);
        let mut zone = Self { transitions: Vec::new(), offsets: vec![offset] };
        for sample in YEARS_OF_CHANGE.step_by(SAMPLE_SECONDS as usize) {
            if offset_at(sample) == offset {
                continue;
            }
            let (mut before, mut after) = (sample - SAMPLE_SECONDS, sample);
            while after - before > 1 {
                let middle = before.midpoint(after);
                if offset_at(middle) == offset { before = middle } else { after = middle }
            }
            offset = offset_at(after);
            zone.transitions.push(after);
            zone.offsets.push(offset);
        }
        zone
    }

    pub fn is_fixed(&self) -> bool {
        self.transitions.is_empty()
    }

    /// By how much the clocks are ahead of UTC at an `instant`. Here and below, values and results
    /// count ticks that last `tick` nanoseconds.
    pub fn offset_at(&self, instant: &Expr, tick: i64) -> Result<Expr> {
        self.offset(instant, tick, |_, _| 0)
    }

    /// The instant at which the clocks show `local`. A time that comes twice is the later one, and one that
    /// is skipped is read as the clocks were before.
    pub fn latest_instant(&self, local: &Expr, tick: i64) -> Result<Expr> {
        local.minus(self.offset(local, tick, |_, new| new)?)
    }

    /// The same, but NULL for such times.
    pub fn only_instant(&self, local: &Expr, tick: i64) -> Result<Expr> {
        if self.is_fixed() {
            return self.latest_instant(local, tick);
        }
        // Those are the times between a transition by the old clock and the same one by the new.
        let by_old = self.offset(local, tick, |old, _| old)?;
        let by_new = self.offset(local, tick, |_, new| new)?;
        local.minus(&by_new)?.only_if(&by_old.compare(Comparison::Equal, &by_new)?)
    }

    /// The instant at which the clocks show `local` under `offset`, or the latest if they never do.
    pub fn instant_under(&self, local: &Expr, offset: &Expr, tick: i64) -> Result<Expr> {
        let instant = local.minus(offset)?;
        if self.is_fixed() {
            return Ok(instant);
        }
        let has_offset = self.offset_at(&instant, tick)?.compare(Comparison::Equal, offset)?;
        has_offset.if_else(&instant, &self.latest_instant(local, tick)?)
    }

    /// `lead` says how far `time` is ahead of UTC at a transition between two offsets.
    fn offset(&self, time: &Expr, tick: i64, lead: fn(i64, i64) -> i64) -> Result<Expr> {
        let ticks = |seconds: i64| seconds * SECOND / tick;
        if self.is_fixed() {
            return Ok(Expr::whole(ticks(self.offsets[0]).into()));
        }
        let changes = self.transitions.iter().zip(self.offsets.windows(2));
        time.stepped(Steps {
            starts: changes.map(|(at, pair)| ticks(at + lead(pair[0], pair[1]))).collect(),
            values: self.offsets.iter().copied().map(ticks).collect(),
        })
    }
}
