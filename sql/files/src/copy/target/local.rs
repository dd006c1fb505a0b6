//! A target on this machine.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::{Existing, Location, files_under};
use crate::copy::staging::{self, Staging};

/// The links that are followed, as on Linux.
const LINKS: usize = 40;

/// These may lead to a file that the process has open, and will write more to.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];

pub fn open(
    path: &Path,
    is_folder: bool,
    existing: Existing,
) -> io::Result<(Location, Option<Existing>, Staging)> {
    let folder = (is_folder || path.is_dir()).then_some(existing);
    match path.metadata() {
        Ok(found) if folder.is_some() && !found.is_dir() => {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        Ok(found)
            if folder.is_none()
                && (!found.is_file() || DESCRIPTORS.iter().any(|it| path.starts_with(it))) =>
        {
            return Ok((
                Location::Stream(path.to_owned()),
                None,
                Staging::inside(&std::env::temp_dir())?,
            ));
        }
        Ok(found) if found.permissions().readonly() => {
            return Err(io::Error::other("it is read-only"));
        }
        _ => {}
    }
    folder.map(|existing| files_to_replace(path, existing)).transpose()?;
    let path = follow_links(std::path::absolute(path)?);
    // Only within one file system is a move a single step.
    let nearest = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(&path);
    let staging = Staging::inside(&nearest.canonicalize()?)?;
    Ok((Location::Path(path), folder, staging))
}

fn follow_links(mut path: PathBuf) -> PathBuf {
    for _ in 0..LINKS {
        let Ok(link) = path.read_link() else { break };
        path.pop();
        path.push(link);
    }
    path
}

fn files_to_replace(folder: &Path, existing: Existing) -> io::Result<Vec<String>> {
    existing.files_to_replace(if existing.needs_listing() {
        files_under(folder)?
    } else {
        Vec::new()
    })
}

/// Copies the result to a pipe or a device.
pub fn send(staging: &Staging, path: &Path) -> io::Result<()> {
    io::copy(&mut File::open(staging.result())?, &mut File::options().append(true).open(path)?)
        .map(drop)
}

/// Moves the result to `path`.
pub fn deliver(staging: &Staging, path: &Path, folder: Option<Existing>) -> io::Result<()> {
    let (staged, sync) =
        (staging.result(), |file: &Path| File::options().write(true).open(file)?.sync_all());
    let Some(existing) = folder else {
        sync(&staged)?;
        if let Ok(old) = path.metadata() {
            fs::set_permissions(&staged, old.permissions())?;
        }
        return move_to(&staged, path);
    };
    fs::create_dir_all(&staged)?;
    let files = files_under(&staged)?;
    files.iter().try_for_each(|file| sync(&staged.join(file)))?;
    if !path.exists() {
        match move_to(&staged, path) {
            // Another writer has just made it.
            Err(_) if path.is_dir() => {}
            moved => return moved,
        }
    }
    // With the lock, no other writer adds files between the look at the folder and the moves.
    let _lock = staging::lock(path);
    let (old, replaced) = (files_to_replace(path, existing)?, staging.replaced());
    let out = old.iter().map(|file| (path.join(file), replaced.join(file)));
    move_all(&Vec::from_iter(
        out.chain(files.iter().map(|file| (staged.join(file), path.join(file)))),
    ))?;
    for file in &old {
        // This stops at the first folder that is not empty.
        let _ = path
            .join(file)
            .ancestors()
            .skip(1)
            .take_while(|folder| *folder != path)
            .try_for_each(fs::remove_dir);
    }
    Ok(())
}

fn move_to(from: &Path, to: &Path) -> io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::rename(from, to)
}

/// Makes all of the moves, or none.
fn move_all(moves: &[(PathBuf, PathBuf)]) -> io::Result<()> {
    for (done, (from, to)) in moves.iter().enumerate() {
        move_to(from, to).inspect_err(|_| {
            moves[..done].iter().for_each(|(from, to)| drop(fs::rename(to, from)))
        })?;
    }
    Ok(())
}
