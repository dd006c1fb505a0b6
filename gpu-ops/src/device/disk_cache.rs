//! Compiled programs on disk, which all of a user's processes share.

use std::cmp::Reverse;
use std::fs::{DirEntry, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use itertools::Itertools;
use sha2::{Digest, Sha256};

/// Names the layout of a cache file: a SHA-256 digest, then the driver's binary that it covers.
const FOLDER: &str = "kernels-v1";
const DIGEST_BYTES: usize = 32;

/// The most that the programs take.
const MOST_BYTES: u64 = 512 << 20;

/// The file of the program that has this `identity`.
pub(super) fn path_of(cache_folder: &Path, identity: &str) -> PathBuf {
    let name: String =
        Sha256::digest(identity)[..16].iter().map(|byte| format!("{byte:02x}")).collect();
    cache_folder.join(FOLDER).join(name)
}

/// Where compiled kernels are kept: `$LANESQL_CACHE_DIR`, or `lanesql` in the user's cache folder.
pub fn cache_folder() -> Option<PathBuf> {
    match std::env::var_os("LANESQL_CACHE_DIR") {
        Some(folder) if !folder.is_empty() => Some(folder.into()),
        _ => Some(dirs::cache_dir()?.join("lanesql")),
    }
}

/// Drivers crash on a damaged binary, so only one that matches its digest is handed over.
pub(super) fn read_binary(path: &Path) -> Option<Vec<u8>> {
    let contents = std::fs::read(path).ok()?;
    // Its time says when it was last used. The folder may be read-only.
    let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
    let (digest, binary) = contents.split_at_checked(DIGEST_BYTES)?;
    (Sha256::digest(binary)[..] == *digest).then(|| binary.to_vec())
}

pub(super) fn write_binary(path: &Path, binary: &[u8]) -> std::io::Result<()> {
    write_cache_file(path, &[&Sha256::digest(binary), binary].concat())?;
    path.parent().map_or(Ok(()), |folder| trim(folder, MOST_BYTES))
}

/// Removes the files that were used least recently, until the rest take at most `bytes`.
fn trim(folder: &Path, bytes: u64) -> std::io::Result<()> {
    let describe = |entry: DirEntry| {
        let file = entry.metadata().ok()?;
        Some((Reverse(file.modified().ok()?), file.len(), entry.path()))
    };
    let mut total = 0;
    for (_, size, path) in folder.read_dir()?.flatten().filter_map(describe).sorted() {
        total += size;
        if total > bytes {
            // Another process may have just done it.
            let _ = std::fs::remove_file(path);
        }
    }
    Ok(())
}

/// Writes a file of the [cache](cache_folder) so that other processes see all of it or none.
pub fn write_cache_file(path: &Path, contents: &[u8]) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(contents)?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_programs_that_were_used_least_recently_go_first() {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["a", "b", "c"].map(|name| folder.path().join(name));
        for (path, seconds) in paths.iter().zip(1..) {
            write_binary(path, &[0; 68]).unwrap();
            File::open(path)
                .unwrap()
                .set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
                .unwrap();
        }
        assert!(read_binary(&paths[0]).is_some());
        trim(folder.path(), 250).unwrap();
        assert_eq!(paths.map(|path| path.exists()), [true, false, true]);
    }
}
