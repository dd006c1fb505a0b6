//! The one notion of a file's identity, by which everything that is remembered about a file is found.
//!
//! A file is known by its [`ObjectMeta`]. A remote file's e-tag is its server's. A local file's is made
//! here, of its device, inode, size and times, among them the time of its last change of status, which
//! no program can set. A file with no e-tag has no validator, and nothing is cached of it.
//!
//! DataFusion's caches compare only sizes and times. So the fraction of a second in each file's time is
//! replaced by a hash of its e-tag, or by a random number if it has none.

use std::collections::HashMap;
use std::fmt;
use std::fs::Metadata;
use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::ops::Range;
#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use bytes::Bytes;
use chrono::Timelike;
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::object_store::{ObjectStoreRegistry, ObjectStoreUrl};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload,
    OBJECT_STORE_COALESCE_DEFAULT, ObjectMeta, ObjectStore, ObjectStoreExt, PutMultipartOptions,
    PutOptions, PutPayload, PutResult, RenameOptions, Result, coalesce_ranges,
};
use url::Url;

/// The longest tick of the clock by which Linux stamps files. Two changes within one get the same time.
const TICK: Duration = Duration::from_millis(10);

/// Local files that are looked at side by side, for a listing.
const REQUESTS: usize = 32;

/// Says of a file in a scan that the cache may keep its decoded columns. Scans with equal readings
/// decode a file alike: the number is a hash of the options and of all else that the decoder has seen.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Reading(pub u64);

/// Whether a change to the file would show in `meta`.
pub fn has_validator(meta: &ObjectMeta) -> bool {
    meta.e_tag.is_some()
}

/// The e-tag of a local file.
pub fn local_e_tag(file: &Metadata) -> String {
    let (device, inode) = cfg_select! {
        unix => (file.dev(), file.ino()),
        _ => (0, 0),
    };
    let nanoseconds =
        |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    let modified = file.modified().map_or(0, nanoseconds);
    format!("{device:x}-{inode:x}-{:x}-{modified:x}-{:x}", file.len(), nanoseconds(changed(file)))
}

/// When a local file was last written to, renamed or given other attributes.
fn changed(file: &Metadata) -> SystemTime {
    cfg_select! {
        unix => UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32),
        _ => file.modified().unwrap_or(UNIX_EPOCH),
    }
}

/// An e-tag without its quotes, which some servers leave out of a listing.
fn bare_e_tag(meta: &ObjectMeta) -> Option<&str> {
    Some(meta.e_tag.as_ref()?.trim_start_matches("W/").trim_matches('"'))
}

/// `meta`, with its e-tag folded into its time.
pub fn stamped(mut meta: ObjectMeta) -> ObjectMeta {
    let hash = bare_e_tag(&meta).map_or_else(
        || RandomState::new().hash_one(()),
        |e_tag| {
            let mut hasher = DefaultHasher::new();
            e_tag.hash(&mut hasher);
            hasher.finish()
        },
    );
    let time = meta.last_modified;
    meta.last_modified = time.with_nanosecond((hash % 1_000_000_000) as u32).unwrap_or(time);
    meta
}

/// A runtime that shares all that `runtime` has, but whose stores give each file its identity, and
/// which lists files afresh for every query.
pub fn identifying(runtime: Option<Arc<RuntimeEnv>>) -> Option<Arc<RuntimeEnv>> {
    let mut builder =
        runtime.as_deref().map_or_else(RuntimeEnvBuilder::new, RuntimeEnvBuilder::from_runtime_env);
    builder.object_store_registry = Arc::new(Registry(builder.object_store_registry));
    // Building fails only in making a spill folder that is named in advance, and this names none.
    builder.with_object_list_cache_limit(0).build_arc().ok().or(runtime)
}

/// `store`, which is at `url`, for one scan: reading one of `files` fails once that has changed.
pub fn pinned<'a>(
    store: Arc<dyn ObjectStore>,
    url: &ObjectStoreUrl,
    files: impl IntoIterator<Item = &'a ObjectMeta>,
) -> Arc<dyn ObjectStore> {
    let pins = files.into_iter().map(|file| (file.location.clone(), file.clone())).collect();
    Arc::new(Identified { pins: Arc::new(pins), ..Identified::new(store, url.as_ref()) })
}

/// What a scan says of a file that is no longer the one which it was planned for.
pub const CHANGED: &str = "it changed while it was being read";

#[derive(Debug)]
struct Registry(Arc<dyn ObjectStoreRegistry>);

impl ObjectStoreRegistry for Registry {
    fn register_store(
        &self,
        url: &Url,
        store: Arc<dyn ObjectStore>,
    ) -> Option<Arc<dyn ObjectStore>> {
        self.0.register_store(url, store)
    }

    fn deregister_store(&self, url: &Url) -> datafusion::error::Result<Arc<dyn ObjectStore>> {
        self.0.deregister_store(url)
    }

    fn get_store(&self, url: &Url) -> datafusion::error::Result<Arc<dyn ObjectStore>> {
        Ok(Arc::new(Identified::new(self.0.get_store(url)?, url)))
    }
}

#[derive(Debug, Clone)]
struct Identified {
    store: Arc<dyn ObjectStore>,
    is_local: bool,
    /// The versions that these files must still be.
    pins: Arc<HashMap<Path, ObjectMeta>>,
}

impl Identified {
    fn new(store: Arc<dyn ObjectStore>, url: &Url) -> Self {
        Self { store, is_local: url.scheme() == "file", pins: Arc::default() }
    }

    fn check(&self, found: &ObjectMeta) -> Result<()> {
        let Some(pin) = self.pins.get(&found.location) else { return Ok(()) };
        let e_tags = bare_e_tag(pin).zip(bare_e_tag(found));
        if pin.size == found.size && e_tags.is_none_or(|(pinned, found)| pinned == found) {
            return Ok(());
        }
        let source = format!("cannot read {}: {CHANGED}", found.location).into();
        Err(object_store::Error::Generic { store: "file", source })
    }

    /// A listing has too little of a local file, so each is looked at.
    fn identify(
        &self,
        listing: BoxStream<'static, Result<ObjectMeta>>,
    ) -> BoxStream<'static, Result<ObjectMeta>> {
        if !self.is_local {
            return listing.map_ok(stamped).boxed();
        }
        let this = self.clone();
        let look = move |listed: ObjectMeta| {
            let this = this.clone();
            async move { this.head(&listed.location).await.or_else(|_| Ok(stamped(listed))) }
        };
        listing.map_ok(look).try_buffered(REQUESTS).boxed()
    }
}

/// Waits until a further change to `file` would get a later time than its last.
async fn outlast_tick(file: &Metadata) {
    if let Some(rest) = changed(file).elapsed().ok().and_then(|age| TICK.checked_sub(age)) {
        // The runtime may have no timers. This fails only when it is shutting down.
        let _ = SpawnedTask::spawn_blocking(move || std::thread::sleep(rest)).await;
    }
}

impl fmt::Display for Identified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.store.fmt(f)
    }
}

#[async_trait]
impl ObjectStore for Identified {
    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let is_head = options.head;
        let mut found = self.store.get_opts(path, options).await?;
        if let GetResultPayload::File(file, _) = &found.payload
            && let Ok(file) = file.metadata()
        {
            found.meta.e_tag = Some(local_e_tag(&file));
            if is_head && self.pins.is_empty() {
                outlast_tick(&file).await;
            }
        }
        found.meta = stamped(found.meta);
        self.check(&found.meta).map(|()| found)
    }

    async fn get_ranges(&self, path: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        if !self.pins.contains_key(path) {
            return self.store.get_ranges(path, ranges).await;
        }
        if !self.is_local {
            let fetch = |range| self.get_range(path, range);
            return coalesce_ranges(ranges, fetch, OBJECT_STORE_COALESCE_DEFAULT).await;
        }
        // A local file can be written to while it is open, so it is looked at afterwards.
        let read = self.store.get_ranges(path, ranges).await;
        self.head(path).await.and(read)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.identify(self.store.list(prefix))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let mut listed = self.store.list_with_delimiter(prefix).await?;
        let objects = stream::iter(listed.objects).map(Ok).boxed();
        listed.objects = self.identify(objects).try_collect().await?;
        Ok(listed)
    }

    async fn put_opts(
        &self,
        path: &Path,
        data: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        self.store.put_opts(path, data, options).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.store.put_multipart_opts(path, options).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.store.copy_opts(from, to, options).await
    }

    async fn rename_opts(&self, from: &Path, to: &Path, options: RenameOptions) -> Result<()> {
        self.store.rename_opts(from, to, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.store.delete_stream(paths)
    }
}
