//! A thread for the statements of an interface that blocks, such as the program or Python.

use std::cell::Cell;
use std::sync::mpsc;
use std::{io, thread};

/// Planning and running both recurse. Only the part of a stack that is used takes memory.
pub const STACK_BYTES: usize = 64 << 20;

/// It does one piece of work after another, and ends when it has been dropped and has done them all.
///
/// A new thread, or another of a pool each time, would start every statement with a cold stack, heap and cache.
#[derive(Debug)]
pub struct StatementThread(mpsc::Sender<Box<dyn FnOnce() + Send>>);

thread_local! {
    static IDLE: Cell<Option<StatementThread>> = const { Cell::new(None) };
}

impl StatementThread {
    /// The one that the calling thread has [put back](Self::put_back), or else a new one.
    pub fn take() -> io::Result<Self> {
        if let Some(idle) = IDLE.take() {
            return Ok(idle);
        }
        let (sender, queue) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        let builder = thread::Builder::new().name("statements".to_owned()).stack_size(STACK_BYTES);
        builder.spawn(move || queue.into_iter().for_each(|work| work()))?;
        Ok(Self(sender))
    }

    /// Queues `work`. If earlier work has panicked, it is only dropped.
    pub fn run(&self, work: impl FnOnce() + Send + 'static) {
        drop(self.0.send(Box::new(work)));
    }

    /// Keeps it for the caller's next statement. One whose work may be stuck is dropped instead.
    pub fn put_back(self) {
        IDLE.set(Some(self));
    }
}
