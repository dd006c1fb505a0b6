//! The choice between the CPU and the device, from times alone.
//!
//! Being wrong must cost little. Start-up and compiling take as long as a large query does, so they
//! are paid in the foreground only by a query that surely repays them, and otherwise in the
//! background once repetition has.

use std::fmt;

/// How far the model may overrate the CPU's time, before it has been seen.
const CPU_DOUBT: f64 = 1.5;

/// The same, where being wrong would also waste start-up or compiling.
const CPU_DOUBT_WHEN_COLD: f64 = 3.0;

/// A try that may be abandoned, for want of a kernel, risks at most this share of the CPU's time.
const TRY_SHARE: f64 = 0.4;

/// A try also loads its programs from disk, which takes about this share of compiling them.
const LOADING_SHARE: f64 = 0.02;

/// How far the model may underrate loading columns. It does not know how long their strings are,
/// and a file of few row groups is read on few threads.
const COLUMN_DOUBT: f64 = 10.0;

/// In seconds.
#[derive(Debug, Clone, Copy, Default)]
pub struct Times {
    pub cpu: f64,
    /// Whether `cpu` comes from runs of this fragment rather than from the model.
    pub cpu_is_seen: bool,
    /// Whether the CPU might skip most of the input, by the statistics of its files.
    pub cpu_may_skip: bool,
    /// On the device as things stand, uploads included.
    pub device: f64,
    /// On the device once the cache holds all that it can.
    pub hot: f64,
    /// Zero if the driver has started.
    pub startup: f64,
    /// The time to compile all its kernels.
    pub compile: f64,
    /// Whether those are at hand, if that is known.
    pub compiled: Option<bool>,
    /// Whether the CPU could take over after the inputs have been read.
    pub can_restart: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Cpu,
    Device,
    /// The device, unless a kernel turns out to need compiling.
    DeviceIfCompiled,
}

impl Times {
    pub fn choice(&self) -> Choice {
        let wins =
            |time: f64, doubt: f64| time * if self.cpu_is_seen { 1.0 } else { doubt } < self.cpu;
        let ready = self.device + self.startup;
        if self.cpu_may_skip && !self.cpu_is_seen {
            return Choice::Cpu;
        }
        if wins(ready + self.compile, CPU_DOUBT_WHEN_COLD) {
            return Choice::Device;
        }
        let risk = self.startup
            + self.hot
            + (self.device - self.hot) * COLUMN_DOUBT
            + self.compile * LOADING_SHARE;
        let worth_trying = match self.compiled {
            Some(true) => wins(ready, CPU_DOUBT),
            None if self.startup > 0.0 => wins(risk / TRY_SHARE, CPU_DOUBT_WHEN_COLD),
            None => wins(risk / TRY_SHARE, CPU_DOUBT),
            Some(false) => false,
        };
        match (worth_trying, self.can_restart, self.compiled) {
            (true, true, _) => Choice::DeviceIfCompiled,
            (true, false, Some(true)) => Choice::Device,
            _ => Choice::Cpu,
        }
    }
}

/// `estimate=4.0 ms + 500.0 ms start-up + 200.0 ms compiling (CPU 190.0 ms)`
impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "estimate={:.1} ms", self.device * 1e3)?;
        if self.startup > 0.0 {
            write!(f, " + {:.0} ms start-up", self.startup * 1e3)?;
        }
        if self.compiled != Some(true) {
            let unless = if self.compiled.is_none() { " unless cached" } else { "" };
            write!(f, " + {:.0} ms compiling{unless}", self.compile * 1e3)?;
        }
        write!(f, " (CPU {:.1} ms", self.cpu * 1e3)?;
        f.write_str(if self.cpu_may_skip && !self.cpu_is_seen {
            ", or less if it skips rows)"
        } else {
            ")"
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Choice::*;
    use super::*;

    #[test]
    fn cold_costs_are_paid_only_where_they_are_surely_repaid() {
        let cold = Times {
            device: 0.1,
            hot: 0.1,
            startup: 0.5,
            compile: 0.4,
            can_restart: true,
            ..Times::default()
        };
        let started = Times { startup: 0.0, ..cold };
        let warm = Times { compiled: Some(true), ..started };
        for (times, choice) in [
            (Times { cpu: 2.0, ..cold }, Cpu),
            (Times { cpu: 2.0, cpu_is_seen: true, ..cold }, Device),
            (Times { cpu: 4.0, ..cold }, Device),
            (Times { cpu: 400.0, cpu_may_skip: true, ..cold }, Cpu),
            (Times { cpu: 0.5, ..started }, DeviceIfCompiled),
            (Times { cpu: 0.5, hot: 0.01, ..started }, Cpu),
            (Times { cpu: 0.5, can_restart: false, ..started }, Cpu),
            (Times { cpu: 0.5, compiled: Some(false), ..started }, Cpu),
            (Times { cpu: 0.2, ..started }, Cpu),
            (Times { cpu: 0.2, ..warm }, DeviceIfCompiled),
            (Times { cpu: 0.2, can_restart: false, ..warm }, Device),
            (Times { cpu: 0.11, ..warm }, Cpu),
            (Times { cpu: 0.11, cpu_is_seen: true, ..warm }, DeviceIfCompiled),
            (Times { cpu: 0.09, cpu_is_seen: true, ..warm }, Cpu),
        ] {
            assert_eq!(times.choice(), choice, "{times:?}");
        }
    }
}
