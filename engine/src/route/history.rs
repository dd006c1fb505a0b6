//! What has been seen of each shape of fragment in this process. It holds times and counts, never results.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use parking_lot::Mutex;

/// Past this many shapes all are forgotten, which bounds the memory.
const MOST_SHAPES: usize = 10_000;

static HISTORY: LazyLock<Mutex<HashMap<Shape, Record>>> = LazyLock::new(Mutex::default);

/// Fragments that differ only in their constants, or a little in their inputs' sizes, are one shape.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape(u64);

#[derive(Debug, Clone, Copy, Default)]
pub struct Record {
    pub cpu: Recent,
    /// With some input uploaded, and with all in the cache.
    pub streamed: Recent,
    pub resident: Recent,
    /// The rows that its latest run on the CPU gave.
    pub result_rows: Option<usize>,
    /// Whether its kernels are at hand, if that has been found out.
    pub compiled: Option<bool>,
    /// The seconds that the device would have saved since the last rehearsal, had it been ready.
    pub lost: f64,
    /// The runs that those were lost on.
    pub lost_runs: u32,
    pub rehearsals: i32,
    pub is_rehearsing: bool,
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

impl Shape {
    /// The shape of pipelines that are explained as `lines`, in these `circumstances`.
    pub fn new(lines: &[String], circumstances: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        circumstances.hash(&mut hasher);
        let unquoted = lines.iter().flat_map(|line| line.split('\'').step_by(2));
        let words =
            unquoted.flat_map(|text| text.split(|character: char| " (),-".contains(character)));
        words
            .filter(|word| word.starts_with(|first: char| !first.is_ascii_digit()))
            .for_each(|word| word.hash(&mut hasher));
        Self(hasher.finish())
    }

    pub fn record(self) -> Record {
        HISTORY.lock().get(&self).copied().unwrap_or_default()
    }

    pub fn update<T>(self, change: impl FnOnce(&mut Record) -> T) -> T {
        let mut history = HISTORY.lock();
        if history.len() >= MOST_SHAPES {
            history.clear();
        }
        change(history.entry(self).or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constants_are_no_part_of_a_shape() {
        let shape = |line: &str| Shape::new(&[line.to_owned()], ());
        let original = shape("1: scan t -> filter c1 < 1995-03-15 AND s = 'a' AND n > 5");
        assert_eq!(
            shape("1: scan t -> filter c1 < 2001-01-01 AND s = 'it''s' AND n > -0.25"),
            original
        );
        assert_ne!(shape("1: scan t -> filter c2 < 1995-03-15 AND s = 'a' AND n > 5"), original);
        assert_ne!(shape("1: scan t -> filter c1 > 1995-03-15 AND s = 'a' AND n > 5"), original);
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
