//! Where a copy is written, and how it gets to where it belongs.

use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::common::exec_datafusion_err;
use datafusion::execution::SessionState;
use futures::TryStreamExt;
use object_store::buffered::BufWriter;
use object_store::path::Path as Key;
use object_store::{ObjectStore, ObjectStoreExt};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use url::Url;

use crate::files::{Place, blocking};
use crate::{Error, Result};

const NOT_EMPTY: &str = "the folder is not empty; choose another, or add to it with (APPEND)";

/// The links that are followed, as on Linux.
const LINKS: usize = 40;

pub struct Target {
    /// As the user wrote it.
    name: String,
    destination: Destination,
    is_folder: bool,
    /// Holds the result until it is whole, and is removed whatever happens.
    staging: TempDir,
}

enum Destination {
    /// Links have been followed, so that they stay.
    Path(PathBuf),
    /// A pipe or a device, which cannot be replaced.
    Stream(PathBuf),
    Store(Arc<dyn ObjectStore>, Key),
}

fn cannot_write(name: &str, why: impl Display) -> Error {
    exec_datafusion_err!("cannot write {name}: {why}")
}

impl Target {
    /// Fails now, before any work is done, where it can be seen that writing would.
    pub async fn new(
        state: &SessionState,
        name: &str,
        has_parts: bool,
        appends: bool,
    ) -> Result<Self> {
        let (name, is_folder) = (name.to_owned(), has_parts || name.ends_with('/'));
        let target = match Place::of(state, &name)? {
            Place::Local(path) => {
                blocking(move || {
                    Self::local(&name, &path, is_folder, appends)
                        .map_err(|why| cannot_write(&name, why))
                })
                .await?
            }
            Place::Stored { store, key, .. } => {
                let key = Key::parse(key)?;
                if is_folder && !appends && store.list(Some(&key)).try_next().await?.is_some() {
                    return Err(cannot_write(&name, NOT_EMPTY));
                }
                let destination = Destination::Store(store, key);
                Self { name, destination, is_folder, staging: TempDir::new()? }
            }
        };
        match appends && !target.is_folder {
            true => Err(cannot_write(&target.name, "only a folder can be appended to")),
            false => Ok(target),
        }
    }

    fn local(name: &str, path: &Path, is_folder: bool, appends: bool) -> io::Result<Self> {
        let (name, found) = (name.to_owned(), path.metadata().ok());
        let is_folder = is_folder || path.is_dir();
        // These may lead to a file that the process has open, and will write more to.
        let is_descriptor =
            ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].map(|it| path.starts_with(it));
        match found {
            Some(found) if is_folder && !found.is_dir() => {
                return Err(io::ErrorKind::NotADirectory.into());
            }
            Some(_) if is_folder && !appends && path.read_dir()?.next().is_some() => {
                return Err(io::Error::other(NOT_EMPTY));
            }
            Some(found) if !is_folder && (!found.is_file() || is_descriptor.contains(&true)) => {
                let destination = Destination::Stream(path.to_owned());
                return Ok(Self { name, destination, is_folder, staging: TempDir::new()? });
            }
            Some(found) if found.permissions().readonly() => {
                return Err(io::Error::other("it is read-only"));
            }
            _ => {}
        }
        let path = follow_links(std::path::absolute(path)?);
        // Only within one file system is a move a single step.
        let nearest = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(&path);
        let staging =
            tempfile::Builder::new().prefix(".lanesql-").tempdir_in(nearest.canonicalize()?);
        let staging = staging.map_err(|error| io::Error::from(error.kind()))?;
        Ok(Self { name, destination: Destination::Path(path), is_folder, staging })
    }

    pub fn is_folder(&self) -> bool {
        self.is_folder
    }

    pub fn staged(&self) -> PathBuf {
        self.staging.path().join("result")
    }

    /// Where DataFusion is to write. As a URL, no character of it is taken for a wildcard.
    pub fn staging_url(&self) -> Result<String> {
        let url = match self.is_folder {
            true => Url::from_directory_path(self.staged()),
            false => Url::from_file_path(self.staged()),
        };
        url.map(String::from).map_err(|()| cannot_write(&self.name, "its path is not absolute"))
    }

    /// Puts what has been written in its place.
    pub async fn commit(self) -> Result<()> {
        let (name, staged) = (self.name.clone(), self.staged());
        let outcome = match &self.destination {
            Destination::Store(store, key) => upload(&staged, store, key).await,
            Destination::Stream(path) | Destination::Path(path) => {
                let path = path.clone();
                blocking(move || Ok(self.deliver(&path))).await?
            }
        };
        outcome.map_err(|why| cannot_write(&name, why))
    }

    fn deliver(self, path: &Path) -> io::Result<()> {
        let staged = self.staged();
        if let Destination::Stream(_) = self.destination {
            return io::copy(
                &mut File::open(staged)?,
                &mut File::options().append(true).open(path)?,
            )
            .map(drop);
        }
        if self.is_folder {
            fs::create_dir_all(&staged)?;
        }
        let files = files_in(&staged)?;
        files
            .iter()
            .try_for_each(|(file, _)| File::options().write(true).open(file)?.sync_all())?;
        match path.metadata() {
            Ok(old) if old.is_dir() => return add_all(&files, path),
            Ok(old) => fs::set_permissions(&staged, old.permissions())?,
            Err(_) => {}
        }
        move_to(&staged, path)
    }
}

fn follow_links(mut path: PathBuf) -> PathBuf {
    for _ in 0..LINKS {
        let Ok(link) = path.read_link() else { break };
        path.pop();
        path.push(link);
    }
    path
}

/// The file at `path` or those under it, each with the names that lead to it from there.
fn files_in(path: &Path) -> io::Result<Vec<(PathBuf, Vec<String>)>> {
    let (mut files, mut pending) = (Vec::new(), vec![(path.to_owned(), Vec::new())]);
    while let Some((path, names)) = pending.pop() {
        if !path.metadata()?.is_dir() {
            files.push((path, names));
            continue;
        }
        for entry in path.read_dir()? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            pending.push((entry.path(), [&names[..], &[name]].concat()));
        }
    }
    Ok(files)
}

fn move_to(from: &Path, to: &Path) -> io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::rename(from, to)
}

/// Moves all of the files into `folder`, or none. DataFusion has given them random names.
fn add_all(files: &[(PathBuf, Vec<String>)], folder: &Path) -> io::Result<()> {
    let place = |names: &[String]| folder.join(PathBuf::from_iter(names));
    for (moved, (file, names)) in files.iter().enumerate() {
        move_to(file, &place(names)).inspect_err(|_| {
            files[..moved].iter().for_each(|(_, names)| drop(fs::remove_file(place(names))));
        })?;
    }
    Ok(())
}

/// Uploads all of the files, or none. A store shows an object only once it is whole.
async fn upload(staged: &Path, store: &Arc<dyn ObjectStore>, to: &Key) -> io::Result<()> {
    let mut uploaded = Vec::new();
    for (file, names) in if staged.exists() { files_in(staged)? } else { Vec::new() } {
        let key =
            Key::parse(itertools::chain([to.to_string()], names).collect::<Vec<_>>().join("/"));
        let key = key.map_err(io::Error::other)?;
        if let Err(error) = upload_one(&file, BufWriter::new(store.clone(), key.clone())).await {
            for key in uploaded {
                // The first error is the one to report.
                let _ = store.delete(&key).await;
            }
            return Err(error);
        }
        uploaded.push(key);
    }
    Ok(())
}

async fn upload_one(file: &Path, mut writer: BufWriter) -> io::Result<()> {
    if let Err(error) = tokio::io::copy(&mut tokio::fs::File::open(file).await?, &mut writer).await
    {
        let _ = writer.abort().await;
        return Err(error);
    }
    writer.shutdown().await
}
