//! The only way from a worker to any file: stores that read under some folders, and write nothing.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use datafusion::common::{config_datafusion_err, plan_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::execution::object_store::ObjectStoreUrl;
use futures::stream::{self, BoxStream, StreamExt};
use lanesql_engine::identity::{local_e_tag, stamped};
use lanesql_files::Place;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result as StoreResult,
};

use crate::Result;

#[derive(Debug)]
pub struct Folders(HashMap<ObjectStoreUrl, Arc<Confined>>);

impl Folders {
    /// Replaces the stores of `state` by ones that read only under `paths`.
    pub fn confining(state: &SessionState, paths: &[String]) -> Result<Self> {
        let local = ObjectStoreUrl::local_filesystem();
        let confined =
            |url: &ObjectStoreUrl, store| Confined { url: url.clone(), store, folders: vec![] };
        let disk = confined(&local, Arc::new(LocalFileSystem::new()));
        let mut stores = HashMap::from([(local.clone(), disk)]);
        for path in paths {
            let (url, store, folder) = match Place::of(state, path)? {
                Place::Stored { url, store, key } => (url, store, Key::parse(key)?),
                Place::Local(folder) => {
                    let found = Key::from_filesystem_path(&folder).ok().filter(|_| folder.is_dir());
                    let found =
                        found.ok_or_else(|| config_datafusion_err!("{path} is no folder"))?;
                    (local.clone(), stores[&local].store.clone(), found)
                }
            };
            stores.entry(url).or_insert_with_key(|url| confined(url, store)).folders.push(folder);
        }
        let stores = HashMap::from_iter(stores.into_iter().map(|(url, own)| (url, Arc::new(own))));
        for (url, store) in &stores {
            state.runtime_env().register_object_store(url.as_ref(), Arc::clone(store) as _);
        }
        Ok(Self(stores))
    }

    /// Checks a file that a plan names, before anything is read or found in a cache, and gives its
    /// identity. That of a file on this machine is the worker's own copy's, and any other has the
    /// client's `e_tag`.
    pub fn check(
        &self,
        store: &str,
        path: &str,
        size: u64,
        e_tag: Option<&String>,
    ) -> Result<ObjectMeta> {
        let (url, key) = (ObjectStoreUrl::parse(store)?, Key::parse(path)?);
        let store = self.0.get(&url);
        let found = store.and_then(|store| store.resolve(&key));
        let found = found.ok_or_else(|| plan_datafusion_err!("{}", refusal(&url, &key)))?;
        let identity = |e_tag| {
            stamped(ObjectMeta {
                location: key.clone(),
                last_modified: Default::default(),
                size,
                e_tag,
                version: None,
            })
        };
        if !is_local(&url) {
            return Ok(identity(e_tag.cloned()));
        }
        let own = LocalFileSystem::new().path_to_filesystem(&found)?.metadata()?;
        if own.len() != size {
            return plan_err!("/{key} has {} bytes there, and {size} for the client", own.len());
        }
        Ok(identity(Some(local_e_tag(&own))))
    }
}

fn is_local(url: &ObjectStoreUrl) -> bool {
    *url == ObjectStoreUrl::local_filesystem()
}

/// It is the same for a file that does not exist, so that it tells nothing of what is elsewhere.
fn refusal(url: &ObjectStoreUrl, key: &Key) -> String {
    let place = if is_local(url) { "/" } else { url.as_str() };
    format!("{place}{key} is not a file in a folder that the worker may read (--allow-dir)")
}

#[derive(Debug)]
struct Confined {
    url: ObjectStoreUrl,
    store: Arc<dyn ObjectStore>,
    /// With no links in them.
    folders: Vec<Key>,
}

impl Confined {
    /// Where `key` leads, if that is a file which may be read.
    fn resolve(&self, key: &Key) -> Option<Key> {
        let mut key = key.clone();
        if is_local(&self.url) {
            let path = LocalFileSystem::new().path_to_filesystem(&key).ok()?;
            key = Key::from_filesystem_path(&path).ok().filter(|_| path.is_file())?;
        }
        self.folders.iter().any(|folder| key.prefix_matches(folder)).then_some(key)
    }

    fn readable(&self, key: &Key) -> StoreResult<Key> {
        self.resolve(key).ok_or_else(|| denied(refusal(&self.url, key)))
    }
}

fn denied(why: impl Into<String>) -> object_store::Error {
    object_store::Error::Generic { store: "worker", source: why.into().into() }
}

fn only_reads<T>() -> StoreResult<T> {
    Err(denied("a worker only reads the files that a plan names"))
}

impl fmt::Display for Confined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Confined({})", self.store)
    }
}

#[async_trait]
impl ObjectStore for Confined {
    async fn get_opts(&self, key: &Key, options: GetOptions) -> StoreResult<GetResult> {
        let mut found = self.store.get_opts(&self.readable(key)?, options).await?;
        found.meta.location = key.clone();
        Ok(found)
    }

    async fn get_ranges(&self, key: &Key, ranges: &[Range<u64>]) -> StoreResult<Vec<Bytes>> {
        self.store.get_ranges(&self.readable(key)?, ranges).await
    }

    async fn put_opts(&self, _: &Key, _: PutPayload, _: PutOptions) -> StoreResult<PutResult> {
        only_reads()
    }

    async fn put_multipart_opts(
        &self,
        _: &Key,
        _: PutMultipartOptions,
    ) -> StoreResult<Box<dyn MultipartUpload>> {
        only_reads()
    }

    async fn copy_opts(&self, _: &Key, _: &Key, _: CopyOptions) -> StoreResult<()> {
        only_reads()
    }

    fn delete_stream(
        &self,
        _: BoxStream<'static, StoreResult<Key>>,
    ) -> BoxStream<'static, StoreResult<Key>> {
        stream::iter([only_reads()]).boxed()
    }

    fn list(&self, _: Option<&Key>) -> BoxStream<'static, StoreResult<ObjectMeta>> {
        stream::iter([only_reads()]).boxed()
    }

    async fn list_with_delimiter(&self, _: Option<&Key>) -> StoreResult<ListResult> {
        only_reads()
    }
}

#[cfg(test)]
mod tests {
    use datafusion::execution::SessionStateBuilder;
    use object_store::ObjectStoreExt;

    use super::*;

    #[tokio::test]
    async fn even_an_allowed_folder_is_only_read() {
        let (folder, state) = (tempfile::tempdir().unwrap(), SessionStateBuilder::new().build());
        std::fs::write(folder.path().join("old"), "rows").unwrap();
        Folders::confining(&state, &[folder.path().display().to_string()]).unwrap();
        let store = state.runtime_env().object_store(ObjectStoreUrl::local_filesystem()).unwrap();
        let key = |name| Key::from_absolute_path(folder.path().join(name)).unwrap();
        let (old, new) = (key("old"), key("new"));
        for outcome in [
            store.put(&new, "more".into()).await.map(drop),
            store.put_multipart(&new).await.map(drop),
            store.copy(&old, &new).await,
            store.rename(&old, &new).await,
            store.delete(&old).await,
        ] {
            assert!(outcome.unwrap_err().to_string().contains("a worker only reads"));
        }
        assert_eq!(store.get(&old).await.unwrap().bytes().await.unwrap(), "rows");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
