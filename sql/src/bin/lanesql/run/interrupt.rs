//! Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fmt, io, thread};

use futures::FutureExt;

/// How long a cancelled statement is given to remove what it has written.
pub const GRACE: Duration = Duration::from_secs(2);

/// As shells report the end of a program by Ctrl-C.
pub const EXIT_CODE: u8 = 130;

static IS_PRESSED: AtomicBool = AtomicBool::new(false);
static IS_HEEDED: AtomicBool = AtomicBool::new(false);

#[derive(Debug)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the statement was cancelled")
    }
}

impl std::error::Error for Interrupted {}

/// From now on Ctrl-C cancels a statement. It has a thread of its own, which no query can keep busy.
pub fn listen(ends_program: bool) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    // The first poll installs the handler.
    let mut pressed = Box::pin(tokio::signal::ctrl_c());
    runtime.block_on(async { (&mut pressed).now_or_never() }).transpose()?;
    thread::Builder::new().spawn(move || {
        while runtime.block_on(&mut pressed).is_ok() {
            IS_PRESSED.store(true, Ordering::SeqCst);
            if ends_program {
                if IS_HEEDED.load(Ordering::SeqCst) {
                    thread::sleep(GRACE);
                }
                std::process::exit(EXIT_CODE.into());
            }
            pressed.set(tokio::signal::ctrl_c());
        }
    })?;
    Ok(())
}

/// Lasts as long as a statement runs.
pub struct Heed(());

impl Heed {
    pub fn start() -> Self {
        IS_HEEDED.store(true, Ordering::SeqCst);
        Self(())
    }

    pub fn check(&self) -> Result<(), Interrupted> {
        if IS_PRESSED.swap(false, Ordering::SeqCst) { Err(Interrupted) } else { Ok(()) }
    }
}

impl Drop for Heed {
    fn drop(&mut self) {
        IS_HEEDED.store(false, Ordering::SeqCst);
    }
}

/// Forgets a Ctrl-C that came too late for the statement that it was meant for.
pub fn forget() {
    IS_PRESSED.store(false, Ordering::SeqCst);
}
