//! PoCL 3.1 may abort when launches of one kernel overlap, even in different contexts. So the devices that
//! have been [reopened](super::Device::reopened) from one CPU take turns to launch.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Context, Event};
use crate::Result;

/// The last launch, and whose it was.
#[derive(Default)]
pub(super) struct Turns(Mutex<Option<(Weak<Context>, Event)>>);

impl Turns {
    /// Calls `launch` once the kernels of other contexts have ended.
    pub fn take(
        &self,
        context: &Arc<Context>,
        launch: impl FnOnce() -> Result<Event>,
    ) -> Result<Event> {
        let (mut last, own) = (self.0.lock(), Arc::downgrade(context));
        if let Some((_, event)) = last.take_if(|(other, _)| !other.ptr_eq(&own)) {
            event.outlast();
        }
        launch().inspect(|event| *last = Some((own, event.clone())))
    }
}
