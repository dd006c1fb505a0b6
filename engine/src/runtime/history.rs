//! What has been seen of each kind of fragment. It holds times and counts, never results.

use datafusion::execution::cache::lru_queue::LruQueue;
use parking_lot::Mutex;

use super::Demand;

/// Past this many records, the one that was used least recently is forgotten.
const MOST_RECORDS: usize = 10_000;

/// Fragments that differ only in their constants, or a little in their inputs' sizes, share one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint(pub u64);

pub struct History(Mutex<LruQueue<Fingerprint, Record>>);

#[derive(Debug, Clone, Copy, Default)]
pub struct Record {
    pub cpu: Recent,
    /// With some input uploaded.
    pub streamed: DeviceRuns,
    /// With all of its inputs in the cache.
    pub resident: DeviceRuns,
    /// The rows that its latest run on the CPU gave.
    pub result_rows: Option<usize>,
    pub has_run_on_device: bool,
    /// How many of its latest runs on the device have failed.
    pub failures: u32,
    /// The runs for which it stays on the CPU because of that.
    pub barred_runs: u32,
    /// The seconds that a ready device would have saved since it was last prepared for the fragment.
    pub lost: f64,
    /// The runs that those were lost on.
    pub lost_runs: u32,
    /// How often the device has been prepared for it in the background.
    pub preparations: i32,
    pub is_being_prepared: bool,
}

impl Record {
    pub fn runs_mut(&mut self, are_resident: bool) -> &mut DeviceRuns {
        if are_resident { &mut self.resident } else { &mut self.streamed }
    }

    pub fn runs(&self, are_resident: bool) -> DeviceRuns {
        if are_resident { self.resident } else { self.streamed }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct DeviceRuns {
    pub times: Recent,
    /// The most device memory that any of them has asked for and got.
    most_memory: Option<usize>,
    /// What the latest asked for, if it did not get that.
    refused_memory: Option<usize>,
}

impl DeviceRuns {
    pub fn add_demand(&mut self, demand: Demand) {
        self.refused_memory = (!demand.was_met).then_some(demand.bytes);
        self.most_memory = self.most_memory.max(demand.was_met.then_some(demand.bytes));
    }

    /// The memory that the next is expected to ask for.
    pub fn memory(&self) -> Option<usize> {
        self.most_memory.max(self.refused_memory)
    }
}

/// The last few times, in seconds.
#[derive(Debug, Clone, Copy, Default)]
pub struct Recent {
    times: [f64; 3],
    count: usize,
}

impl Recent {
    pub fn add(&mut self, time: f64) {
        self.times[self.count % self.times.len()] = time;
        self.count += 1;
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// The best of them, since disturbance only ever adds. A first run is often slow for reasons
    /// that pass, so alone it goes only half way from a lower `estimate`.
    pub fn or(&self, estimate: f64) -> f64 {
        match &self.times[..self.count.min(self.times.len())] {
            [] => estimate,
            [only] => only.min((only * estimate).sqrt().max(only / 2.0)),
            several => several.iter().copied().fold(f64::MAX, f64::min),
        }
    }
}

impl History {
    pub fn record(&self, fingerprint: Fingerprint) -> Record {
        self.0.lock().get(&fingerprint).copied().unwrap_or_default()
    }

    pub fn update<T>(&self, fingerprint: Fingerprint, change: impl FnOnce(&mut Record) -> T) -> T {
        let mut records = self.0.lock();
        let mut record = records.peek(&fingerprint).copied().unwrap_or_default();
        let outcome = change(&mut record);
        records.put(fingerprint, record);
        if records.len() > MOST_RECORDS {
            records.pop();
        }
        outcome
    }
}

impl Default for History {
    fn default() -> Self {
        Self(Mutex::new(LruQueue::new()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_demand_counts_only_for_the_next_run() {
        let mut runs = DeviceRuns::default();
        let mut after = |(bytes, was_met)| {
            runs.add_demand(Demand { bytes, was_met });
            runs.memory().unwrap()
        };
        assert_eq!(
            [(10, true), (90, false), (30, true), (5, true)].map(&mut after),
            [10, 90, 30, 30]
        );
    }

    #[test]
    fn recent_times_replace_the_estimate() {
        let mut recent = Recent::default();
        let mut after = |time| {
            recent.add(time);
            recent.or(4.0)
        };
        assert_eq!([9.0, 7.0, 8.0, 20.0, 30.0].map(&mut after), [6.0, 7.0, 7.0, 7.0, 8.0]);
    }
}
