//! Fragments that run at the same time, and so share the device's memory.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::worker::Stop;

/// The others may be waiting for this very fragment's rows, so waiting ends if none has finished
/// for this long, and in any case after `LONGEST_WAIT`. Nothing can then deadlock.
const PATIENCE: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// How often a waiting fragment looks whether it has been dropped.
const GLANCE: Duration = Duration::from_millis(20);

/// The fragments on the devices now, and how many have ever left.
static CROWD: Mutex<(usize, u64)> = Mutex::new((0, 0));
static ONE_LEFT: Condvar = Condvar::new();

/// A fragment's place in the crowd, until this is dropped.
pub struct Presence {
    /// How many there were once it had joined.
    pub crowd: usize,
}

impl Presence {
    pub fn now() -> Self {
        let mut crowd = CROWD.lock();
        crowd.0 += 1;
        Self { crowd: crowd.0 }
    }

    pub fn once_alone(stop: &Stop) -> Self {
        let mut crowd = CROWD.lock();
        let (start, mut last_change) = (Instant::now(), Instant::now());
        while crowd.0 > 0
            && !stop.is_stopped()
            && last_change.elapsed() < PATIENCE
            && start.elapsed() < LONGEST_WAIT
        {
            let left = crowd.1;
            ONE_LEFT.wait_for(&mut crowd, GLANCE);
            if crowd.1 != left {
                last_change = Instant::now();
            }
        }
        crowd.0 += 1;
        Self { crowd: crowd.0 }
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let mut crowd = CROWD.lock();
        *crowd = (crowd.0 - 1, crowd.1 + 1);
        ONE_LEFT.notify_all();
    }
}
