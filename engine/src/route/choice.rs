//! The choice between the CPU and the device, from times alone.

use std::fmt;

/// What keeps a fragment off the device, whatever the times.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    NoFixedPrograms,
    RecentFailure,
}

/// In seconds.
#[derive(Debug, Clone, Copy)]
pub struct Times {
    pub cpu: f64,
    /// On the device as things stand, uploads included.
    pub device: f64,
    /// On the device once the cache holds all that it can.
    pub hot: f64,
    /// What is left of getting the device ready.
    pub startup: f64,
    /// Compiling what the device's interpreters cannot run, such as the user's own OpenCL C.
    pub compile: f64,
    /// The longest that the device may be estimated to take, and still be chosen.
    pub allowed: f64,
    pub obstacle: Option<Obstacle>,
}

impl Times {
    pub fn favour_device(&self) -> bool {
        // The device may turn out to lack its programs, and the CPU then starts late by the wait.
        let wait = self.startup + self.compile;
        self.obstacle.is_none() && wait < self.cpu && self.device + wait < self.allowed
    }

    /// Why they do not.
    pub fn reason_for_cpu(&self) -> String {
        let reason = match self.obstacle {
            Some(Obstacle::NoFixedPrograms) => "the device's fixed programs are not compiled yet",
            Some(Obstacle::RecentFailure) => "it has lately failed on the device",
            None => "the device does not pay",
        };
        format!("{reason}: {self}")
    }
}

/// `estimate=4.0 ms + 500 ms start-up + 200 ms compiling (CPU 190.0 ms)`
impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "estimate={:.1} ms", self.device * 1e3)?;
        if self.startup > 0.0 {
            write!(f, " + {:.0} ms start-up", self.startup * 1e3)?;
        }
        if self.compile > 0.0 {
            write!(f, " + {:.0} ms compiling", self.compile * 1e3)?;
        }
        write!(f, " (CPU {:.1} ms)", self.cpu * 1e3)
    }
}
