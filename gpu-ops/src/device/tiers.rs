//! What a device knows of each kernel spec: how much it has been interpreted, and its compiled program.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::Program;
use crate::spec::KernelSpec;

/// Each time that this many more specs have been seen, those that have earned nothing are forgotten.
const SPECS_BETWEEN_SWEEPS: usize = 10_000;

#[derive(Default)]
pub struct Tier {
    pub compiled: Option<Arc<Program>>,
    /// An estimate, since most kernels are not timed.
    pub interpreted_seconds: f64,
    pub first_job: Option<u64>,
    /// Whether a compiler has been asked for it.
    pub is_requested: bool,
}

#[derive(Default)]
pub struct Tiers {
    specs: Mutex<HashMap<KernelSpec, Tier>>,
    /// One for each edition.
    pub interpreters: [OnceLock<Arc<Program>>; 2],
    /// Set if the driver cannot build or launch the interpreter.
    pub refuses_interpreter: AtomicBool,
}

impl Tiers {
    pub fn compiled(&self, spec: &KernelSpec) -> Option<Arc<Program>> {
        self.specs.lock().get(spec)?.compiled.clone()
    }

    pub fn update<T>(&self, spec: &KernelSpec, change: impl FnOnce(&mut Tier) -> T) -> T {
        let mut specs = self.specs.lock();
        if let Some(tier) = specs.get_mut(spec) {
            return change(tier);
        }
        if specs.len().is_multiple_of(SPECS_BETWEEN_SWEEPS) {
            specs.retain(|_, tier| tier.is_requested || tier.compiled.is_some());
        }
        change(specs.entry(spec.clone()).or_default())
    }
}
