//! A target in an object store, which shows an object only once it is whole.

use std::io;
use std::path::Path;
use std::sync::Arc;

use futures::{TryStreamExt, future};
use object_store::buffered::BufWriter;
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use tokio::io::AsyncWriteExt;

use super::{Existing, Location, files_under};
use crate::copy::staging::Staging;

type Store = Arc<dyn ObjectStore>;

pub async fn open(
    store: Store,
    key: Key,
    folder: Option<Existing>,
) -> io::Result<(Location, Option<Existing>, Staging)> {
    files_to_replace(&store, &key, folder, &[]).await?;
    Ok((Location::Store(store, key), folder, Staging::inside(&std::env::temp_dir())?))
}

fn inside(folder: &Key, path: &str) -> io::Result<Key> {
    Key::parse(format!("{folder}/{path}")).map_err(io::Error::other)
}

/// The objects under `key` that the result replaces, leaving out those in `ours`.
async fn files_to_replace(
    store: &Store,
    key: &Key,
    folder: Option<Existing>,
    ours: &[Key],
) -> io::Result<Vec<Key>> {
    let Some(existing) = folder.filter(|existing| existing.needs_listing()) else {
        return Ok(Vec::new());
    };
    // An empty object may be a folder's marker.
    let is_theirs =
        |meta: &ObjectMeta| future::ready(meta.size > 0 && !ours.contains(&meta.location));
    let path = |meta: ObjectMeta| {
        meta.location.as_ref()[key.as_ref().len()..].trim_start_matches('/').to_owned()
    };
    let files = store.list(Some(key)).try_filter(is_theirs).map_ok(path).try_collect().await?;
    existing.files_to_replace(files)?.iter().map(|path| inside(key, path)).collect()
}

/// Uploads all of the result, or none.
pub async fn upload(
    staged: &Path,
    store: &Store,
    to: &Key,
    folder: Option<Existing>,
) -> io::Result<()> {
    if folder.is_none() {
        return upload_one(staged, store, to).await;
    }
    let mut uploaded = Vec::new();
    let outcome = async {
        let old = files_to_replace(store, to, folder, &[]).await?;
        for file in files_under(staged)? {
            let key = inside(to, &file)?;
            upload_one(&staged.join(file), store, &key).await?;
            uploaded.push(key);
        }
        // A store has no locks. Of two writers at once, at least the later sees the other's files now.
        if files_to_replace(store, to, folder, &uploaded)
            .await?
            .iter()
            .any(|key| !old.contains(key))
        {
            return Err(io::Error::other("another writer has just added files to the folder"));
        }
        Ok(old)
    }
    .await;
    if outcome.is_err() {
        for key in &uploaded {
            // The first error is the one to report.
            let _ = store.delete(key).await;
        }
    }
    for key in outcome? {
        store.delete(&key).await?;
    }
    Ok(())
}

async fn upload_one(file: &Path, store: &Store, to: &Key) -> io::Result<()> {
    let mut writer = BufWriter::new(store.clone(), to.clone());
    if let Err(error) = tokio::io::copy(&mut tokio::fs::File::open(file).await?, &mut writer).await
    {
        let _ = writer.abort().await;
        return Err(error);
    }
    writer.shutdown().await
}
