//! Lists the files of this machine.
//!
//! That is done for every plan, and handing a request to another thread takes far longer than the
//! request does. So a file is looked at once, and its store is asked only if it has changed.

use std::collections::HashMap;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::plan_err;
use datafusion::execution::object_store::ObjectStoreUrl;
use futures::{StreamExt, TryStreamExt, stream};
use glob::Pattern;
use itertools::{Either, Itertools};
use lanesql_engine::identity::local_e_tag;
use object_store::ObjectStoreExt;
use object_store::path::Path as Key;
use tempfile::{NamedTempFile, TempPath};
use walkdir::{DirEntry, WalkDir};

use super::{Listing, MATCHING, Selection, WILDCARDS, cannot_read};
use crate::file::File;
use crate::similar::nearest;
use crate::threads::blocking;
use crate::{Access, Error, Folders, Result};

/// How many requests for the metadata of files are under way at once.
const REQUESTS: usize = 32;

/// The files of the previous listing, by their names.
type Earlier<'a> = HashMap<&'a str, &'a File>;

/// A file that is on the disk, and whose metadata the object store has not been asked for yet.
struct Found {
    path: PathBuf,
    e_tag: Option<String>,
    copy: Option<TempPath>,
}

pub async fn list(
    state: &dyn Session,
    path: PathBuf,
    selection: Selection,
    earlier: &Earlier<'_>,
) -> Result<Listing> {
    let Listing { files: found, left_out } = match path.metadata() {
        Ok(file) if file.is_file() => {
            vec![Found { path, e_tag: Some(local_e_tag(&file)), copy: None }].into()
        }
        _ => {
            let folders = state.config().get_extension::<Folders>();
            blocking(move || {
                let Listing { files, left_out } = paths(&path, selection)?;
                if let Some(folders) = folders {
                    files.iter().try_for_each(|file| folders.admit_local(file, Access::Read))?;
                }
                Ok(Listing { files: files.into_iter().map(Found::at).try_collect()?, left_out })
            })
            .await?
        }
    };
    // The same names lead elsewhere once the working folder or a link on the way has changed.
    let is_in_place = found.first().is_some_and(|first| {
        first
            .unchanged(earlier)
            .is_some_and(|file| first.key().is_ok_and(|key| key == file.meta.location))
    });
    let (mut files, changed): (Vec<_>, Vec<_>) = found.into_iter().partition_map(|found| {
        let unchanged = found.unchanged(earlier).filter(|_| is_in_place);
        unchanged.map_or(Either::Right(found), |file| Either::Left(file.clone()))
    });
    let changed = changed.into_iter().map(|found| found.into_file(state)).collect_vec();
    files.extend(stream::iter(changed).buffered(REQUESTS).try_collect::<Vec<_>>().await?);
    Ok(Listing { files, left_out })
}

/// Describes the temporary file `copy`, under the name of its original.
pub async fn copied(state: &dyn Session, original: PathBuf, copy: TempPath) -> Result<File> {
    Found { path: original, e_tag: None, copy: Some(copy) }.into_file(state).await
}

impl Found {
    /// Looks at the file at `path`. A pipe is copied to a temporary file, since files are read twice.
    fn at(path: PathBuf) -> Result<Self> {
        let look = || {
            let file = path.metadata()?;
            if file.is_file() {
                return Ok::<_, io::Error>((Some(local_e_tag(&file)), None));
            }
            let mut copy = NamedTempFile::new()?;
            io::copy(&mut std::fs::File::open(&path)?, &mut copy)?;
            Ok((None, Some(copy.into_temp_path())))
        };
        let (e_tag, copy) = look().map_err(|error| cannot_read(path.display(), error))?;
        Ok(Self { path, e_tag, copy })
    }

    fn unchanged<'a>(&self, earlier: &Earlier<'a>) -> Option<&'a File> {
        let file = *earlier.get(self.path.to_str()?)?;
        (self.e_tag.is_some() && file.meta.e_tag == self.e_tag).then_some(file)
    }

    fn key(&self) -> Result<Key> {
        let path = std::path::absolute(self.copy.as_deref().unwrap_or(&self.path))?;
        Ok(match path.components().contains(&Component::ParentDir) {
            true => Key::from_filesystem_path(path)?,
            false => Key::from_absolute_path(path)?,
        })
    }

    async fn into_file(self, state: &dyn Session) -> Result<File> {
        let (name, store_url) =
            (self.path.display().to_string(), ObjectStoreUrl::local_filesystem());
        let store = state.runtime_env().object_store(&store_url)?;
        let meta = async { Ok::<_, Error>(store.head(&self.key()?).await?) };
        let meta = meta.await.map_err(|error| cannot_read(&name, error.message()))?;
        Ok(File { name, meta, store, store_url, copy: self.copy.map(Arc::new) })
    }
}

fn paths(path: &Path, selection: Selection) -> Result<Listing<PathBuf>> {
    let text = path.to_string_lossy();
    // A name that looks like a pattern may be a file's very own.
    match path.metadata() {
        Ok(found) if found.is_dir() => {
            let mut files = files_under(path).map_err(|error| cannot_read(&text, error))?;
            if selection == Selection::TopLevel {
                // No name says which files are data here, so pipes and broken links are left out.
                files.retain(|(_, path)| path.is_file());
            }
            selection.choose(files).map_err(|error| cannot_read(&text, error.message()))
        }
        Ok(_) => Ok(vec![path.to_owned()].into()),
        Err(_) if text.contains(WILDCARDS) => {
            // The folders that exist under their own names are no part of the pattern.
            let folder = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new(""));
            let rest = path.strip_prefix(folder).unwrap_or(path);
            let pattern = Path::new(&Pattern::escape(&folder.to_string_lossy())).join(rest);
            let found = glob::glob_with(&pattern.to_string_lossy(), MATCHING);
            let found = found.map_err(|error| cannot_read(&text, error))?;
            let files: Result<Vec<_>, _> = found.filter_ok(|path| !path.is_dir()).collect();
            files.map(Listing::from).map_err(|error| cannot_read(&text, error))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let hint = similar(path).map(|near| format!("; did you mean {}?", near.display()));
            plan_err!("there is no file {text}{}", hint.unwrap_or_default())
        }
        Err(error) => Err(cannot_read(&text, error)),
    }
}

/// The files under `folder`, each with its path inside that. Links are followed, and folders whose
/// names start with a point are left out.
fn files_under(folder: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    // `walkdir` notices a link to a folder that it is in. After a link to a folder above the root, it
    // would walk through the root a second time.
    let mut ancestors = Vec::new();
    let is_wanted = |entry: &DirEntry| {
        if !entry.file_type().is_dir() {
            return true;
        }
        let is_hidden = entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
        let real = entry.path().canonicalize().unwrap_or_else(|_| entry.path().to_owned());
        ancestors.truncate(entry.depth());
        let is_repeated = ancestors.contains(&real);
        ancestors.push(real);
        !is_hidden && !is_repeated
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_wanted) {
        let path = match entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => entry.into_path(),
            Err(error) if error.loop_ancestor().is_some() => continue,
            Err(error) => match error.path() {
                // A broken link is an error only if it is chosen for reading.
                Some(path) if path.is_symlink() && !path.is_dir() => path.to_owned(),
                _ => return Err(error.into()),
            },
        };
        files.push((path_inside(folder, &path), path));
    }
    Ok(files)
}

/// The part of `path` below `folder`, with `/` between its names on every system.
pub fn path_inside(folder: &Path, path: &Path) -> String {
    path.strip_prefix(folder).unwrap_or(path).iter().map(|name| name.to_string_lossy()).join("/")
}

/// A file beside `missing` whose name is nearly the same.
fn similar(missing: &Path) -> Option<PathBuf> {
    let entries = Path::new(".").join(missing.parent()?).read_dir().ok()?;
    let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    Some(missing.with_file_name(nearest(missing.file_name()?.to_str()?, names)?))
}
