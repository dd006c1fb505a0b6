//! Lists the files whose lines a map/reduce job reads.

use std::slice;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::execution::object_store::ObjectStoreUrl;
use lanesql_engine::dataset::FileLister;
use object_store::ObjectMeta;
use parking_lot::Mutex;

use crate::Result;
use crate::file::File;
use crate::listing::{self, Selection};

/// The files at a path, for `Dataset::read_lines`. A folder gives the files of any name that are
/// directly in it or in its partition folders, such as `year=2024`.
#[derive(Debug)]
pub struct LineFiles {
    path: String,
    /// The files as they were last listed.
    latest: Mutex<Arc<[File]>>,
}

impl LineFiles {
    /// Takes the path or URL of a file, a folder or a pattern. Nothing is listed yet.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), latest: Mutex::default() }
    }
}

#[async_trait]
impl FileLister for LineFiles {
    async fn list(&self, state: &dyn Session) -> Result<(ObjectStoreUrl, Vec<ObjectMeta>)> {
        let mut files = self.latest.lock().clone();
        // A pipe cannot be read again, so its first copy serves every job.
        if files.iter().all(|file| file.copy.is_none()) {
            let paths = slice::from_ref(&self.path);
            files = listing::list(state, paths, Selection::TopLevel, &files).await?.files.into();
            self.latest.lock().clone_from(&files);
        }
        Ok((files[0].store_url.clone(), files.iter().map(|file| file.meta.clone()).collect()))
    }
}
