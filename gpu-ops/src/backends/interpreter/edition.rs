//! Which operations an interpreter has.
//!
//! Every function in the interpreter adds to the time that a machine's first run waits for it, and a long one
//! makes the compiler spill registers that every query needs. So the long functions that few queries call
//! are only in a second interpreter.

use crate::spec::{KernelSpec, Library};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edition {
    /// One of the fixed programs.
    Common,
    /// It takes far longer to compile than a fused kernel, so a job waits for that only if it asks to be
    /// interpreted.
    Full,
}

impl Edition {
    /// The smallest that can run `spec`.
    pub fn of(spec: &KernelSpec) -> Self {
        let is_common = spec.libraries().all(|library| Self::Common.has(library));
        if is_common { Self::Common } else { Self::Full }
    }

    pub fn has(self, library: Library) -> bool {
        self == Self::Full || !library.is_long()
    }
}
