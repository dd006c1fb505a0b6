//! Finds the files at a path: a file, a folder or a pattern, here or in an object store.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::{plan_datafusion_err, plan_err};
use datafusion::execution::object_store::ObjectStoreUrl;
use futures::{StreamExt, TryStreamExt, stream};
use glob::{MatchOptions, Pattern};
use itertools::Itertools;
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use tempfile::{NamedTempFile, TempPath};
use tokio::io::AsyncWriteExt;
use url::{Position, Url};

use super::{File, Kind, blocking, remote};
use crate::planning::nearest;
use crate::{Error, Result};

const WILDCARDS: [char; 3] = ['*', '?', '['];

const MATCHING: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// Requests for files' sizes that are under way at once.
const REQUESTS: usize = 32;

/// A path, taken apart.
pub enum Place {
    Local(PathBuf),
    Stored { url: ObjectStoreUrl, store: Arc<dyn ObjectStore>, key: String },
}

/// `path` with the home folder in place of a leading `~`.
fn local_path(path: &str) -> PathBuf {
    let at_home = || Some(std::env::home_dir()?.join(path.strip_prefix("~/")?));
    at_home().unwrap_or_else(|| path.into())
}

impl Place {
    pub fn of(state: &dyn Session, path: &str) -> Result<Self> {
        let Some((_, rest)) = path.split_once("://") else {
            return Ok(Self::Local(local_path(path)));
        };
        let url = Url::parse(path).map_err(|error| plan_datafusion_err!("{path}: {error}"))?;
        if url.scheme() == "file" {
            let local = url.to_file_path().map_err(|()| plan_datafusion_err!("{path} is no path"));
            return local.map(Self::Local);
        }
        let key = rest.split_once('/').map_or("", |(_, key)| key);
        let key = match remote::is_http(url.as_str()) {
            true if url.query().is_some() => {
                return plan_err!(
                    "{}: a URL with a query cannot be read",
                    &url[..Position::AfterPath]
                );
            }
            true => percent_encoding::percent_decode_str(&url.path()[1..]).decode_utf8_lossy(),
            false => key.into(),
        };
        let store_url = ObjectStoreUrl::parse(&url[..Position::BeforePath])?;
        let runtime = state.runtime_env();
        let store = runtime.object_store(&store_url).or_else(|_| {
            let store = remote::connect(store_url.as_ref())?;
            runtime.register_object_store(store_url.as_ref(), store.clone());
            Ok::<_, Error>(store)
        })?;
        Ok(Self::Stored { url: store_url, store, key: key.into_owned() })
    }
}

/// The files at `paths`: at least one for each, in order of their names.
pub async fn list(state: &dyn Session, paths: &[String], kind: Option<Kind>) -> Result<Vec<File>> {
    let mut all: Vec<File> = Vec::new();
    for path in paths {
        let mut files = match Place::of(state, path)? {
            Place::Local(local) => list_local(state, local, kind).await?,
            Place::Stored { url, store, key } => {
                let file = |meta: ObjectMeta| File {
                    name: format!("{url}{}", meta.location),
                    meta,
                    store: store.clone(),
                    store_url: url.clone(),
                    copy: None,
                };
                let files = list_stored(&url, &*store, &key, kind).await;
                let files = files.map_err(|error| cannot_read(path, error.message()))?;
                let mut files = files.into_iter().map(file).collect_vec();
                if let [file] = &mut files[..]
                    && remote::is_http(url.as_str())
                    && store.get_range(&file.meta.location, 0..1).await.is_err()
                {
                    *file = download(state, file).await?;
                }
                files
            }
        };
        if files.is_empty() {
            return plan_err!("there is no file to read at {path}");
        }
        files.sort_by(|a, b| a.meta.location.cmp(&b.meta.location));
        all.extend(files);
    }
    match all.iter().map(|file| &file.store_url).all_equal() {
        true => Ok(all),
        false => plan_err!("one table's files must be in one place; join places with UNION ALL"),
    }
}

fn cannot_read(path: impl std::fmt::Display, why: impl std::fmt::Display) -> Error {
    plan_datafusion_err!("cannot read {path}: {why}")
}

async fn list_stored(
    url: &ObjectStoreUrl,
    store: &dyn ObjectStore,
    key: &str,
    kind: Option<Kind>,
) -> Result<Vec<ObjectMeta>> {
    let is_http = remote::is_http(url.as_str());
    let folder = match key.find(WILDCARDS) {
        Some(first) if !is_http => {
            let pattern = Pattern::new(key).map_err(|error| plan_datafusion_err!("{error}"))?;
            let folder =
                Key::parse(key[..first].rsplit_once('/').map_or("", |(folder, _)| folder))?;
            let matches =
                |meta: &ObjectMeta| pattern.matches_with(meta.location.as_ref(), MATCHING);
            let found: Vec<_> = store.list(Some(&folder)).try_collect().await?;
            return Ok(found.into_iter().filter(matches).collect());
        }
        _ => Key::parse(key)?,
    };
    if is_http || !(key.is_empty() || key.ends_with('/')) {
        match store.head(&folder).await {
            Err(object_store::Error::NotFound { .. }) if is_http => return Ok(Vec::new()),
            Err(object_store::Error::NotFound { .. }) => {}
            found => return Ok(vec![found?]),
        }
    }
    let found: Vec<_> = store.list(Some(&folder)).try_collect().await?;
    let inside = |meta: &ObjectMeta| meta.location.as_ref()[folder.as_ref().len()..].to_owned();
    data_files(found.into_iter().map(|meta| (inside(&meta), meta)).collect(), kind)
}

/// Those of a folder's files that hold its data. Each comes with its path inside the folder.
fn data_files<T>(mut files: Vec<(String, T)>, kind: Option<Kind>) -> Result<Vec<T>> {
    if files.iter().any(|(path, _)| path.split('/').any(|part| part == "_delta_log")) {
        return plan_err!("it is a Delta Lake table, whose files include rows that were deleted");
    }
    let is_hidden = |part: &str| part.starts_with(['.', '_']) && !part.contains('=');
    files.retain(|(path, _)| !path.split('/').any(is_hidden));
    let is_data =
        |path: &str| Kind::of_name(path).is_some_and(|found| kind.is_none_or(|kind| kind == found));
    if files.iter().any(|(path, _)| Kind::of_name(path).is_some()) {
        files.retain(|(path, _)| is_data(path));
    }
    Ok(files.into_iter().map(|(_, file)| file).collect())
}

async fn list_local(state: &dyn Session, path: PathBuf, kind: Option<Kind>) -> Result<Vec<File>> {
    let found = blocking(move || {
        let with_copy = |path: PathBuf| {
            let copy = copy_if_pipe(&path).map_err(|error| cannot_read(path.display(), error))?;
            Ok((path, copy))
        };
        local_paths(&path, kind)?.into_iter().map(with_copy).collect::<Result<Vec<_>>>()
    });
    let files = found.await?.into_iter().map(|(path, copy)| local_file(state, path, copy));
    stream::iter(files.collect_vec()).buffered(REQUESTS).try_collect().await
}

async fn local_file(state: &dyn Session, path: PathBuf, copy: Option<TempPath>) -> Result<File> {
    let (name, store_url) = (path.display().to_string(), ObjectStoreUrl::local_filesystem());
    let store = state.runtime_env().object_store(&store_url)?;
    let meta = async {
        let path = std::path::absolute(copy.as_deref().unwrap_or(&path))?;
        let key = match path.components().contains(&Component::ParentDir) {
            true => Key::from_filesystem_path(path)?,
            false => Key::from_absolute_path(path)?,
        };
        Ok::<_, Error>(store.head(&key).await?)
    };
    let meta = meta.await.map_err(|error| cannot_read(&name, error.message()))?;
    Ok(File { name, meta, store, store_url, copy: copy.map(Arc::new) })
}

fn local_paths(path: &Path, kind: Option<Kind>) -> Result<Vec<PathBuf>> {
    let text = path.to_string_lossy();
    // A name that looks like a pattern may be a file's very own.
    match path.metadata() {
        Ok(found) if found.is_dir() => {
            let mut files = Vec::new();
            walk(path, "", &mut Vec::new(), &mut files)
                .map_err(|error| cannot_read(&text, error))?;
            data_files(files, kind).map_err(|error| cannot_read(&text, error.message()))
        }
        Ok(_) => Ok(vec![path.to_owned()]),
        Err(_) if text.contains(WILDCARDS) => {
            // The folders that exist under their own names are no part of the pattern.
            let folder = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new(""));
            let rest = path.strip_prefix(folder).unwrap_or(path);
            let pattern = Path::new(&Pattern::escape(&folder.to_string_lossy())).join(rest);
            let found = glob::glob_with(&pattern.to_string_lossy(), MATCHING);
            let found = found.map_err(|error| cannot_read(&text, error))?;
            let files: Result<_, _> = found.filter_ok(|path| !path.is_dir()).collect();
            files.map_err(|error| cannot_read(&text, error))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let hint = similar(path).map(|near| format!("; did you mean {}?", near.display()));
            plan_err!("there is no file {text}{}", hint.unwrap_or_default())
        }
        Err(error) => Err(cannot_read(&text, error)),
    }
}

/// Adds the files under `folder`. `above` are the folders it is in, which a link must not lead back to.
fn walk(
    folder: &Path,
    inside: &str,
    above: &mut Vec<PathBuf>,
    files: &mut Vec<(String, PathBuf)>,
) -> io::Result<()> {
    let real = folder.canonicalize()?;
    if above.contains(&real) {
        return Ok(());
    }
    above.push(real);
    for entry in folder.read_dir()? {
        let entry = entry?;
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        match path.is_dir() {
            true if name.starts_with('.') => {}
            true => walk(&path, &format!("{inside}{name}/"), above, files)?,
            false => files.push((format!("{inside}{name}"), path)),
        }
    }
    above.pop();
    Ok(())
}

/// A file beside `missing` whose name is nearly the same.
fn similar(missing: &Path) -> Option<PathBuf> {
    let entries = Path::new(".").join(missing.parent()?).read_dir().ok()?;
    let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    Some(missing.with_file_name(nearest(missing.file_name()?.to_str()?, names)?))
}

/// Files are read twice, which a pipe cannot be.
fn copy_if_pipe(path: &Path) -> io::Result<Option<TempPath>> {
    if path.metadata()?.is_file() {
        return Ok(None);
    }
    let mut copy = NamedTempFile::new()?;
    io::copy(&mut std::fs::File::open(path)?, &mut copy)?;
    Ok(Some(copy.into_temp_path()))
}

/// A local copy of a file whose server does not send parts of files.
async fn download(state: &dyn Session, file: &File) -> Result<File> {
    let copy = async {
        let (copy, path) = NamedTempFile::new()?.into_parts();
        let mut copy = tokio::fs::File::from_std(copy);
        let mut pieces = file.store.get(&file.meta.location).await?.into_stream();
        while let Some(piece) = pieces.try_next().await? {
            copy.write_all(&piece).await?;
        }
        copy.flush().await?;
        Ok::<_, Error>(path)
    };
    let copy = copy.await.map_err(|error| cannot_read(&file.name, error.message()))?;
    local_file(state, file.name.clone().into(), Some(copy)).await
}
