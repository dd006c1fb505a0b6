//! Finds the files at a path: a file, a folder or a pattern, here or in an object store.

mod local;
mod selection;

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

pub use local::path_inside;
pub use selection::{Selection, is_hidden};

use crate::file::File;
use crate::kind::Kind;
use crate::place::{self, Place};
use crate::{Access, Error, Result, folders};

pub const WILDCARDS: [char; 3] = ['*', '?', '['];

pub const MATCHING: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// The files of a table, and the names of those in its folders that were not taken for data.
pub struct Listing<T = File> {
    pub files: Vec<T>,
    pub left_out: Vec<String>,
}

impl<T> From<Vec<T>> for Listing<T> {
    fn from(files: Vec<T>) -> Self {
        Self { files, left_out: Vec::new() }
    }
}

/// The files at `paths`. Each path must have at least one, and its files are in order of their names.
/// The store is not asked again about a local file that is unchanged since the `earlier` list.
pub async fn list(
    state: &dyn Session,
    paths: &[String],
    selection: Selection,
    earlier: &[File],
) -> Result<Listing> {
    let earlier = earlier.iter().map(|file| (file.name.as_str(), file)).collect();
    let mut all = Listing::<File>::from(Vec::new());
    for path in paths {
        let Listing { mut files, left_out } = match folders::place_of(state, path, Access::Read)? {
            Place::Local(path) => local::list(state, path, selection, &earlier).await?,
            Place::Stored { url, store, key } => {
                let file = |meta: ObjectMeta| File {
                    name: format!("{url}{}", meta.location),
                    meta,
                    store: store.clone(),
                    store_url: url.clone(),
                    copy: None,
                };
                let files = list_stored(&url, &*store, &key, selection).await;
                let Listing { files, left_out } =
                    files.map_err(|error| cannot_read(path, error.message()))?;
                let mut files = files.into_iter().map(file).collect_vec();
                if let [file] = &mut files[..]
                    && place::is_http(url.as_str())
                    && store.get_range(&file.meta.location, 0..1).await.is_err()
                {
                    *file = download(state, file).await?;
                }
                Listing { files, left_out }
            }
        };
        if files.is_empty() {
            return plan_err!("there is no file to read at {path}");
        }
        files.sort_by(|a, b| a.meta.location.cmp(&b.meta.location));
        all.files.extend(files);
        all.left_out.extend(
            left_out.iter().map(|inside| format!("{}/{inside}", path.trim_end_matches('/'))),
        );
    }
    match all.files.iter().map(|file| &file.store_url).all_equal() {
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
    selection: Selection,
) -> Result<Listing<ObjectMeta>> {
    let is_http = place::is_http(url.as_str());
    let folder = match key.find(WILDCARDS) {
        Some(first) if !is_http => {
            let pattern = Pattern::new(key).map_err(|error| plan_datafusion_err!("{error}"))?;
            let folder =
                Key::parse(key[..first].rsplit_once('/').map_or("", |(folder, _)| folder))?;
            let matches =
                |meta: &ObjectMeta| pattern.matches_with(meta.location.as_ref(), MATCHING);
            let found: Vec<_> = store.list(Some(&folder)).try_collect().await?;
            return Ok(found
                .into_iter()
                .filter(|meta| matches(meta) && !is_marker(meta))
                .collect_vec()
                .into());
        }
        _ => Key::parse(key)?,
    };
    if is_http || !(key.is_empty() || key.ends_with('/')) {
        match store.head(&folder).await {
            Err(object_store::Error::NotFound { .. }) if is_http => return Ok(Vec::new().into()),
            Err(object_store::Error::NotFound { .. }) => {}
            Ok(found) if !is_http && is_marker(&found) => {}
            found => return Ok(vec![found?].into()),
        }
    }
    let found: Vec<_> = store.list(Some(&folder)).try_collect().await?;
    let inside = |meta: &ObjectMeta| {
        meta.location.as_ref()[folder.as_ref().len()..].trim_start_matches('/').to_owned()
    };
    selection.choose(
        found
            .into_iter()
            .filter(|meta| !is_marker(meta))
            .map(|meta| (inside(&meta), meta))
            .collect(),
    )
}

/// Whether this is the empty object that web consoles and Hadoop make for each folder.
fn is_marker(object: &ObjectMeta) -> bool {
    object.size == 0 && Kind::of_name(object.location.as_ref()).is_none()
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
