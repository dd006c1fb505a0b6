//! The hidden folder that holds a result until it is whole.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

const PREFIX: &str = ".lanesql-";
const RESULT: &str = "result";
const REPLACED: &str = "replaced";

/// It is removed when it is dropped. If the process is killed first, the next one beside it does that.
pub struct Staging {
    folder: TempDir,
    /// Shows that the folder is in use, for as long as the process lives.
    _lock: Option<File>,
}

/// None where folders cannot be locked.
pub fn lock(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|folder| folder.lock().is_ok())
}

pub fn is_staging(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
}

impl Staging {
    pub fn inside(parent: &Path) -> io::Result<Self> {
        let entries = parent.read_dir().into_iter().flatten().flatten();
        entries
            .map(|entry| entry.path())
            .filter(|path| is_staging(path))
            .for_each(|path| remove_if_abandoned(&path));
        // The error would name a folder that the user knows nothing of.
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .tempdir_in(parent)
            .map_err(|error| io::Error::from(error.kind()))?;
        Ok(Self { _lock: lock(folder.path()), folder })
    }

    /// Where the result is written, as a file or a folder.
    pub fn result(&self) -> PathBuf {
        self.folder.path().join(RESULT)
    }

    /// Where the files that the result replaces wait until it is in place.
    pub fn replaced(&self) -> PathBuf {
        self.folder.path().join(REPLACED)
    }
}

/// One with no result may be about to be locked, and one with replaced files may have their only copy.
fn remove_if_abandoned(folder: &Path) {
    let is_disposable = folder.join(RESULT).exists() && !folder.join(REPLACED).exists();
    if is_disposable && File::open(folder).is_ok_and(|folder| folder.try_lock().is_ok()) {
        // It may be another user's, and blocks nothing.
        let _ = fs::remove_dir_all(folder);
    }
}
