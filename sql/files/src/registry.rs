//! What a session remembers of the files that it has listed and inspected.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::config::TableParquetOptions;
use itertools::Itertools;
use lanesql_engine::identity::Reading;
use lanesql_engine::progress::Task;
use object_store::ObjectMeta;
use parking_lot::Mutex;

use crate::file::{File, describe, describe_names};
use crate::inspection::{Contents, Inspection, reading_of};
use crate::kind::Kind;
use crate::listing::{self, Listing, Selection};
use crate::notes::Notes;
use crate::options::Options;
use crate::{Result, csv, ipc, json, parquet};

/// How many inspections a session remembers.
const REMEMBERED: usize = 64;

/// What a session knows of the files that it has read.
#[derive(Debug)]
pub struct Files {
    notes: Notes,
    /// The files that a note has said were left out of their folders' tables.
    left_out: Mutex<HashSet<String>>,
    /// The most recently used comes first.
    inspected: Mutex<VecDeque<(Subject, Arc<Inspected>)>>,
}

/// Everything that the result of an inspection depends on.
#[derive(Debug, PartialEq)]
struct Subject {
    store: String,
    files: Vec<ObjectMeta>,
    options: Options,
    parquet: TableParquetOptions,
}

/// The result of an inspection, with the hash by which the column cache tells it from others.
#[derive(Debug)]
pub struct Inspected {
    pub contents: Contents,
    pub reading: Reading,
}

impl Files {
    /// Starts with no knowledge of any file. `notes` is told what is guessed about each.
    pub fn new(notes: Notes) -> Arc<Self> {
        Arc::new(Self { notes, left_out: Mutex::default(), inspected: Mutex::default() })
    }

    /// The files at `paths`. Those that are left out are noted, once.
    pub(crate) async fn list(
        &self,
        state: &dyn Session,
        paths: &[String],
        options: &Options,
        earlier: &[File],
    ) -> Result<Vec<File>> {
        let Listing { files, mut left_out } =
            listing::list(state, paths, Selection::Data(options.kind), earlier).await?;
        left_out.retain(|name| self.left_out.lock().insert(name.clone()));
        if !left_out.is_empty() {
            let names = describe_names(left_out.iter().map(String::as_str));
            self.notes.tell(&format!(
                "{names}: left out of the folder's table, not being named as its data files are"
            ));
        }
        Ok(files)
    }

    /// The contents of `files`, of which there is at least one.
    pub(crate) async fn inspect(
        &self,
        state: &dyn Session,
        files: &[File],
        options: &Options,
        parquet: &TableParquetOptions,
    ) -> Result<Arc<Inspected>> {
        let subject = Subject {
            store: files[0].store_url.to_string(),
            files: files.iter().map(|file| file.meta.clone()).collect(),
            options: options.clone(),
            parquet: parquet.clone(),
        };
        if let Some(contents) = self.recall(&subject) {
            return Ok(contents);
        }
        let bytes = files.iter().map(|file| file.meta.size).sum();
        let mut inspection = Inspection {
            files,
            options,
            threads: state.config().target_partitions(),
            task: Task::start(state.config(), format!("inspecting {}", describe(files)), bytes),
            notes: Vec::new(),
        };
        let kind = match options.kind {
            Some(kind) => kind,
            None => Kind::of_files(files).await?,
        };
        let contents = match kind {
            Kind::Parquet => parquet::inspect(&inspection, state, parquet).await?,
            Kind::Csv => csv::inspect(&mut inspection).await?,
            Kind::Json => json::inspect(&inspection).await?,
            Kind::Arrow => ipc::inspect(&inspection).await?,
        };
        let names = || contents.schema.fields().iter().map(|field| field.name());
        if let Some(name) = names().duplicates().next() {
            return Err(files[0].fault(format_args!("it has two columns called {name}")));
        }
        for name in names().duplicates_by(|name| name.to_lowercase()) {
            let note =
                format!("kept column {name} apart from one that differs only in letter case");
            files.iter().for_each(|file| inspection.note(file, note.clone()));
        }
        inspection.report(&self.notes);
        let versions = subject.files.iter().map(|file| {
            (&file.location, file.size, file.last_modified, &file.e_tag, &file.version)
        });
        let reading = reading_of((versions.collect_vec(), options));
        let contents = Arc::new(Inspected { contents, reading });
        let mut inspected = self.inspected.lock();
        inspected.push_front((subject, contents.clone()));
        inspected.truncate(REMEMBERED);
        Ok(contents)
    }

    fn recall(&self, subject: &Subject) -> Option<Arc<Inspected>> {
        let mut inspected = self.inspected.lock();
        let position = inspected.iter().position(|(known, _)| known == subject)?;
        let entry = inspected.remove(position)?;
        let contents = entry.1.clone();
        inspected.push_front(entry);
        Some(contents)
    }
}
