//! Where a result belongs, and how it gets there in one step or not at all.

mod local;
mod stored;

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::common::exec_datafusion_err;
use datafusion::execution::SessionState;
use object_store::ObjectStore;
use object_store::path::Path as Key;
use walkdir::WalkDir;

use super::staging::{Staging, is_staging};
use crate::kind::Kind;
use crate::listing::{is_hidden, path_inside};
use crate::place::Place;
use crate::threads::blocking;
use crate::{Access, Error, Result, folders};

/// What is done about the files that a folder has already.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Existing {
    Refuse,
    Append,
    Overwrite,
    /// As `Append`, where the target turns out to be a folder.
    Keep,
}

pub struct Target {
    /// As the user wrote it.
    name: String,
    location: Location,
    /// None if it is one file.
    folder: Option<Existing>,
    staging: Staging,
}

enum Location {
    /// Links have been followed, so that they stay.
    Path(PathBuf),
    /// A pipe or a device, which cannot be replaced.
    Stream(PathBuf),
    Store(Arc<dyn ObjectStore>, Key),
}

pub fn cannot_write(name: &str, why: impl Display) -> Error {
    exec_datafusion_err!("cannot write {name}: {why}")
}

impl Existing {
    /// Chooses which of a folder's files, given by their paths inside it, the result replaces. An error
    /// says why the folder cannot be written to.
    fn files_to_replace(self, files: Vec<String>) -> io::Result<Vec<String>> {
        match self {
            Self::Refuse if !files.is_empty() => Err(io::Error::other(
                "the folder is not empty; choose another, or use (APPEND) or (OVERWRITE)",
            )),
            Self::Overwrite => {
                let visible = Vec::from_iter(files.into_iter().filter(|file| !is_hidden(file)));
                match visible.iter().find(|file| Kind::of_name(file).is_none()) {
                    Some(file) => Err(io::Error::other(format!(
                        "OVERWRITE replaces only data files, and the folder has {file}"
                    ))),
                    None => Ok(visible),
                }
            }
            _ => Ok(Vec::new()),
        }
    }

    fn needs_listing(self) -> bool {
        matches!(self, Self::Refuse | Self::Overwrite)
    }
}

impl Target {
    /// Fails now, before any work is done, where it can be seen that writing would.
    pub async fn new(
        state: &SessionState,
        name: &str,
        is_folder: bool,
        existing: Existing,
    ) -> Result<Self> {
        let opened = match folders::place_of(state, name, Access::Write)? {
            Place::Local(path) => {
                blocking(move || Ok(local::open(&path, is_folder, existing))).await?
            }
            Place::Stored { store, key, .. } => {
                stored::open(store, Key::parse(key)?, is_folder.then_some(existing)).await
            }
        };
        let (location, folder, staging) = opened.map_err(|why| cannot_write(name, why))?;
        if existing == Existing::Append && folder.is_none() {
            return Err(cannot_write(name, "only a folder can be appended to"));
        }
        Ok(Self { name: name.to_owned(), location, folder, staging })
    }

    pub fn is_folder(&self) -> bool {
        self.folder.is_some()
    }

    /// Where the result is to be written.
    pub fn staged(&self) -> PathBuf {
        self.staging.result()
    }

    /// Puts what has been written in its place.
    pub async fn commit(self) -> Result<()> {
        let Self { name, location, folder, staging } = self;
        let outcome = match location {
            Location::Store(store, key) => {
                stored::upload(&staging.result(), &store, &key, folder).await
            }
            Location::Stream(path) => blocking(move || Ok(local::send(&staging, &path))).await?,
            Location::Path(path) => {
                blocking(move || Ok(local::deliver(&staging, &path, folder))).await?
            }
        };
        outcome.map_err(|why| cannot_write(&name, why))
    }
}

/// The paths inside `folder` of the files under it. A link counts as a file, and staging folders are
/// left out.
fn files_under(folder: &Path) -> io::Result<Vec<String>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let walk = WalkDir::new(folder).min_depth(1).into_iter();
    let mut files = Vec::new();
    for entry in
        walk.filter_entry(|entry| !(entry.file_type().is_dir() && is_staging(entry.path())))
    {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            files.push(path_inside(folder, entry.path()));
        }
    }
    Ok(files)
}
