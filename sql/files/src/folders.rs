//! The only way from a worker or a server to any file: it is confined to some folders.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::path::{Component, Path};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use datafusion::catalog::Session;
use datafusion::common::{config_datafusion_err, plan_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::execution::object_store::ObjectStoreUrl;
use futures::stream::{self, BoxStream, StreamExt};
use lanesql_engine::identity::{local_e_tag, stamped};
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result as StoreResult,
};

use crate::Result;
use crate::place::{Address, Place};

/// What is done to a file. Whoever may write one may also read it.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Access {
    /// Reading it, or listing a folder.
    Read,
    /// Making, replacing or deleting it.
    Write,
}

/// The folders that clients may use, by store. As an extension of a session's configuration, it also
/// has each path checked before anything is looked at or connected to.
#[derive(Debug)]
pub struct Folders(HashMap<ObjectStoreUrl, Arc<Confined>>);

/// Where `path` points. In a session that is confined to [`Folders`], those must allow the `access`.
pub fn place_of(state: &dyn Session, path: &str, access: Access) -> Result<Place> {
    let address = Address::parse(path)?;
    if let Some(folders) = state.config().get_extension::<Folders>() {
        folders.admit(&address, access)?;
    }
    address.open(state)
}

impl Folders {
    /// Replaces the stores of `state` by ones that allow only so much under each of these paths or URLs.
    pub fn confining(state: &SessionState, allowed: &[(String, Access)]) -> Result<Self> {
        let local = ObjectStoreUrl::local_filesystem();
        let confined =
            |url: &ObjectStoreUrl, store| Confined { url: url.clone(), store, folders: vec![] };
        let disk = confined(&local, Arc::new(LocalFileSystem::new()));
        let mut stores = HashMap::from([(local.clone(), disk)]);
        for (path, access) in allowed {
            let (url, store, folder) = match Address::parse(path)?.open(state)? {
                Place::Stored { url, store, key } => (url, store, Key::parse(key)?),
                Place::Local(folder) => {
                    let found = Key::from_filesystem_path(&folder).ok().filter(|_| folder.is_dir());
                    let found =
                        found.ok_or_else(|| config_datafusion_err!("{path} is no folder"))?;
                    (local.clone(), stores[&local].store.clone(), found)
                }
            };
            let store = stores.entry(url).or_insert_with_key(|url| confined(url, store));
            store.folders.push((folder, *access));
        }
        let stores = HashMap::from_iter(stores.into_iter().map(|(url, own)| (url, Arc::new(own))));
        for (url, store) in &stores {
            state.runtime_env().register_object_store(url.as_ref(), Arc::clone(store) as _);
        }
        Ok(Self(stores))
    }

    /// Checks a path on this machine, which may be a pattern or not exist yet.
    pub(crate) fn admit_local(&self, path: &Path, access: Access) -> Result<()> {
        match self.0[&ObjectStoreUrl::local_filesystem()].allows_path(path, access) {
            true => Ok(()),
            false => plan_err!("{}", refusal(path.display(), access)),
        }
    }

    /// Checks a path or a URL that DataFusion is about to read by itself.
    pub fn check_readable(&self, path: &str) -> Result<()> {
        self.admit(&Address::parse(path)?, Access::Read)
    }

    fn admit(&self, address: &Address, access: Access) -> Result<()> {
        let (url, key) = match address {
            Address::Local(path) => return self.admit_local(path, access),
            Address::Stored { url, key } => (url, key),
        };
        match self.0.get(url).zip(Key::parse(key).ok()) {
            Some((store, key)) if store.allows(&key, access) => Ok(()),
            _ => plan_err!("{}", refusal(format_args!("{url}{key}"), access)),
        }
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
        let found = found
            .ok_or_else(|| plan_datafusion_err!("{}", refusal(shown(&url, &key), Access::Read)))?;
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

fn shown(url: &ObjectStoreUrl, key: &Key) -> String {
    format!("{}{key}", if is_local(url) { "/" } else { url.as_str() })
}

/// It is the same for a file that does not exist, so that it tells nothing of what is elsewhere.
fn refusal(place: impl fmt::Display, access: Access) -> String {
    match access {
        Access::Read => {
            format!("{place} is not a file in a folder that clients may read (--allow-dir)")
        }
        Access::Write => {
            format!("{place} is not in a folder that clients may write to (--allow-write)")
        }
    }
}

#[derive(Debug, Clone)]
struct Confined {
    url: ObjectStoreUrl,
    store: Arc<dyn ObjectStore>,
    /// With no links in them.
    folders: Vec<(Key, Access)>,
}

impl Confined {
    /// `key` has no links in it.
    fn allows(&self, key: &Key, wanted: Access) -> bool {
        self.folders.iter().any(|(folder, access)| *access >= wanted && key.prefix_matches(folder))
    }

    /// Whether the longest part of a local path that exists leads to an allowed folder, and the rest stays inside that.
    fn allows_path(&self, path: &Path, access: Access) -> bool {
        let Ok(path) = std::path::absolute(path) else { return false };
        let Some(found) = path.ancestors().find(|part| part.symlink_metadata().is_ok()) else {
            return false;
        };
        let mut rest = path.components().skip(found.components().count());
        rest.all(|name| matches!(name, Component::Normal(_)))
            && (found.is_file() || found.is_dir())
            && Key::from_filesystem_path(found).is_ok_and(|key| self.allows(&key, access))
    }

    /// Where `key` leads, if that is a file which may be read.
    fn resolve(&self, key: &Key) -> Option<Key> {
        let mut key = key.clone();
        if is_local(&self.url) {
            let path = LocalFileSystem::new().path_to_filesystem(&key).ok()?;
            key = Key::from_filesystem_path(&path).ok().filter(|_| path.is_file())?;
        }
        self.allows(&key, Access::Read).then_some(key)
    }

    fn readable(&self, key: &Key) -> StoreResult<Key> {
        self.resolve(key).ok_or_else(|| self.denial(key, Access::Read))
    }

    /// Checks a file or a folder that need not exist.
    fn admit<'a>(&self, key: &'a Key, access: Access) -> StoreResult<&'a Key> {
        let is_allowed = match is_local(&self.url) {
            true => self.allows_path(&Path::new("/").join(key.as_ref()), access),
            false => self.allows(key, access),
        };
        if is_allowed { Ok(key) } else { Err(self.denial(key, access)) }
    }

    fn denial(&self, key: &Key, access: Access) -> object_store::Error {
        let source = refusal(shown(&self.url, key), access).into();
        match access {
            // DataFusion tries a path as a file, and then as a folder if it is not found.
            Access::Read => object_store::Error::NotFound { path: key.to_string(), source },
            Access::Write => {
                object_store::Error::PermissionDenied { path: key.to_string(), source }
            }
        }
    }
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

    async fn put_opts(
        &self,
        key: &Key,
        bytes: PutPayload,
        options: PutOptions,
    ) -> StoreResult<PutResult> {
        self.store.put_opts(self.admit(key, Access::Write)?, bytes, options).await
    }

    async fn put_multipart_opts(
        &self,
        key: &Key,
        options: PutMultipartOptions,
    ) -> StoreResult<Box<dyn MultipartUpload>> {
        self.store.put_multipart_opts(self.admit(key, Access::Write)?, options).await
    }

    async fn copy_opts(&self, from: &Key, to: &Key, options: CopyOptions) -> StoreResult<()> {
        self.store.copy_opts(&self.readable(from)?, self.admit(to, Access::Write)?, options).await
    }

    fn delete_stream(
        &self,
        keys: BoxStream<'static, StoreResult<Key>>,
    ) -> BoxStream<'static, StoreResult<Key>> {
        let confined = self.clone();
        let admitted = keys.map(move |key| confined.admit(&key?, Access::Write).cloned());
        self.store.delete_stream(admitted.boxed())
    }

    /// A link that leads out of the folders is an error, lest a table silently lack its rows.
    fn list(&self, folder: Option<&Key>) -> BoxStream<'static, StoreResult<ObjectMeta>> {
        if let Err(denial) = self.admit(folder.unwrap_or(&Key::default()), Access::Read) {
            return stream::iter([Err(denial)]).boxed();
        }
        let confined = self.clone();
        let checked = move |file: ObjectMeta| confined.readable(&file.location).map(|_| file);
        self.store.list(folder).map(move |file| checked(file?)).boxed()
    }

    async fn list_with_delimiter(&self, folder: Option<&Key>) -> StoreResult<ListResult> {
        self.admit(folder.unwrap_or(&Key::default()), Access::Read)?;
        let found = self.store.list_with_delimiter(folder).await?;
        found.objects.iter().try_for_each(|file| self.readable(&file.location).map(drop))?;
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use datafusion::execution::SessionStateBuilder;
    use object_store::ObjectStoreExt;

    use super::*;

    #[tokio::test]
    async fn a_folder_that_may_be_read_is_not_written() {
        let (folder, state) = (tempfile::tempdir().unwrap(), SessionStateBuilder::new().build());
        std::fs::write(folder.path().join("old"), "rows").unwrap();
        Folders::confining(&state, &[(folder.path().display().to_string(), Access::Read)]).unwrap();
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
            assert!(outcome.unwrap_err().to_string().contains("clients may write to"));
        }
        assert_eq!(store.get(&old).await.unwrap().bytes().await.unwrap(), "rows");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
