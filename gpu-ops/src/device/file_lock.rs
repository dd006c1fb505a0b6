//! Lets one process at a time compile a program.
//!
//! The others then find it in the cache. PoCL also needs this: while two processes build the same
//! source, it may crash, or give a binary that crashes whoever loads it.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const POLLING_INTERVAL: Duration = Duration::from_millis(10);

/// It ends when it is dropped, or with its process.
pub struct FileLock {
    path: PathBuf,
    _lock: File,
}

impl FileLock {
    /// Waits for the right to make `file`. None if its folder has no locks, or if `patience` has run
    /// out, as it does when the other process is suspended.
    pub fn take(file: &Path, patience: Duration) -> Option<Self> {
        std::fs::create_dir_all(file.parent()?).ok()?;
        let (path, start) = (file.with_extension("lock"), Instant::now());
        let lock = File::create(&path).ok()?;
        loop {
            match lock.try_lock() {
                Ok(()) => return Some(Self { path, _lock: lock }),
                Err(TryLockError::WouldBlock) if start.elapsed() < patience => {
                    std::thread::sleep(POLLING_INTERVAL);
                }
                Err(_) => return None,
            }
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Whoever comes later finds the file that was made, and needs no lock.
        let _ = std::fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_has_one_maker_at_a_time() {
        let folder = tempfile::tempdir().unwrap();
        let [file, other] = ["a", "b"].map(|name| folder.path().join(name));
        let first = FileLock::take(&file, Duration::ZERO).unwrap();
        assert!(FileLock::take(&file, POLLING_INTERVAL).is_none());
        assert!(FileLock::take(&other, Duration::ZERO).is_some());
        std::thread::scope(|scope| {
            let second =
                scope.spawn(|| FileLock::take(&file, Duration::MAX).map(|_| file.exists()));
            std::fs::write(&file, "made").unwrap();
            drop(first);
            assert_eq!(second.join().unwrap(), Some(true));
        });
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
