//! Ctrl-C, the signals that end the program, and its end.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

use signal_hook::consts::SIGINT;

/// How long a cancelled statement is given to remove what it has written.
pub const GRACE: Duration = Duration::from_secs(2);

/// The signal that is ending the program, or 0.
static ENDING: AtomicI32 = AtomicI32::new(0);
static IS_PRESSED: AtomicBool = AtomicBool::new(false);
static IS_STATEMENT_RUNNING: AtomicBool = AtomicBool::new(false);

#[derive(Debug)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the statement was cancelled")
    }
}

impl std::error::Error for Interrupted {}

/// Ends the process at once. The usual way would tear down the driver's compiler, and so crash a thread
/// that is still compiling in the background.
pub fn exit(code: i32) -> ! {
    // Whoever reads it may have gone.
    let _ = io::stdout().flush();
    signal_hook::low_level::exit(code)
}

/// As shells report the end of a program by a signal: the one that has come, or else Ctrl-C.
pub fn exit_code() -> i32 {
    128 + Some(ENDING.load(Ordering::SeqCst)).filter(|signal| *signal > 0).unwrap_or(SIGINT)
}

/// Ctrl-C and, where there is such a thing, SIGTERM.
pub struct Signals {
    #[cfg(unix)]
    streams: [tokio::signal::unix::Signal; 2],
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        cfg_select! {
            unix => {
                use tokio::signal::unix::{SignalKind, signal};
                Ok(Self { streams: [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?] })
            }
            _ => Ok(Self {}),
        }
    }

    /// The number of the next.
    pub async fn next(&mut self) -> i32 {
        cfg_select! {
            unix => {
                let [interrupt, terminate] = &mut self.streams;
                tokio::select! {
                    _ = interrupt.recv() => SIGINT,
                    _ = terminate.recv() => signal_hook::consts::SIGTERM,
                }
            }
            _ => tokio::signal::ctrl_c().await.map_or(SIGINT, |()| SIGINT),
        }
    }
}

/// From now on a signal cancels the statement, so that it cleans up, and then ends the program. In the
/// shell, Ctrl-C only does the first. The listener has a thread of its own, which no query can keep busy.
pub fn listen(is_shell: bool) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let mut signals = runtime.block_on(async { Signals::listen() })?;
    thread::Builder::new().spawn(move || {
        loop {
            let signal = runtime.block_on(signals.next());
            let is_end = !is_shell || signal != SIGINT;
            ENDING.store(if is_end { signal } else { 0 }, Ordering::SeqCst);
            IS_PRESSED.store(true, Ordering::SeqCst);
            if is_end {
                let deadline = Instant::now() + GRACE;
                while IS_STATEMENT_RUNNING.load(Ordering::SeqCst) && Instant::now() < deadline {
                    thread::sleep(super::TICK);
                }
                signal_hook::low_level::exit(exit_code());
            }
        }
    })?;
    Ok(())
}

/// While this exists, a statement is running, and Ctrl-C cancels that statement.
pub struct InterruptGuard(());

impl InterruptGuard {
    pub fn start() -> Self {
        IS_STATEMENT_RUNNING.store(true, Ordering::SeqCst);
        Self(())
    }

    pub fn check(&self) -> Result<(), Interrupted> {
        if IS_PRESSED.swap(false, Ordering::SeqCst) { Err(Interrupted) } else { Ok(()) }
    }
}

impl Drop for InterruptGuard {
    fn drop(&mut self) {
        IS_STATEMENT_RUNNING.store(false, Ordering::SeqCst);
    }
}

/// Forgets a Ctrl-C that came too late for the statement that it was meant for.
pub fn forget() {
    IS_PRESSED.store(false, Ordering::SeqCst);
}
