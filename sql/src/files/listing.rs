//! Finds the files at a path: a file, a folder or a pattern, here or in an object store.

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::{plan_datafusion_err, plan_err};
use datafusion::execution::object_store::ObjectStoreUrl;
use futures::TryStreamExt;
use glob::{MatchOptions, Pattern};
use itertools::Itertools;
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;
use url::{Position, Url};

use super::{File, Kind, local, remote};
use crate::{Error, Result};

pub const WILDCARDS: [char; 3] = ['*', '?', '['];

pub const MATCHING: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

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

/// The files at `paths`: at least one for each, in order of their names. Those that are as they were
/// in an `earlier` list may be taken from there.
pub async fn list(
    state: &dyn Session,
    paths: &[String],
    kind: Option<Kind>,
    earlier: &[File],
) -> Result<Vec<File>> {
    let earlier = earlier.iter().map(|file| (&file.meta.location, file)).collect();
    let mut all: Vec<File> = Vec::new();
    for path in paths {
        let mut files = match Place::of(state, path)? {
            Place::Local(path) => local::list(state, path, kind, &earlier).await?,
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

pub fn cannot_read(path: impl std::fmt::Display, why: impl std::fmt::Display) -> Error {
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
pub fn data_files<T>(mut files: Vec<(String, T)>, kind: Option<Kind>) -> Result<Vec<T>> {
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
    local::copied(state, file.name.clone().into(), copy).await
}
