//! Files as tables: `FROM 'sales/*.csv'`, `read_csv(...)` and their like.
//!
//! A table's files are listed for every scan, and inspected whenever the list is not one that has
//! been seen before. Inspecting reads a Parquet file's footer, and the whole of a text file.

pub mod csv;
mod file;
pub mod hive;
mod ipc;
mod json;
mod kind;
mod listing;
mod local;
mod mentions;
mod numbers;
mod options;
mod parquet;
mod remote;
mod schemas;
#[cfg(feature = "cluster")]
mod shipped;
mod source;
mod spellings;
mod table;
mod text;
mod widening;

use std::collections::{HashSet, VecDeque};
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::config::TableParquetOptions;
use futures::stream::BoxStream;
use itertools::Itertools;
use lanesql_engine::Task;
use lanesql_engine::identity::Reading;
use object_store::ObjectMeta;
use parking_lot::Mutex;

use file::File;
pub use kind::{Kind, split_compression};
use listing::Listing;
pub use listing::{Place, is_hidden};
pub use mentions::{Mentions, path_in};
pub use options::Options;
pub use schemas::distinct_names;
#[cfg(feature = "cluster")]
pub use shipped::DecodedScan;
pub use table::FileTable;

use crate::Result;

/// The lists of files whose inspection a session remembers.
const REMEMBERED: usize = 64;

/// The most notes on one table.
const NOTES: usize = 20;

/// The years that a timestamp of nanoseconds holds whole.
const NANOSECOND_YEARS: Range<i32> = 1678..2262;

/// Where to say what was guessed.
#[derive(Clone)]
pub struct Notes(pub Arc<dyn Fn(&str) + Send + Sync>);

impl Default for Notes {
    fn default() -> Self {
        Self(Arc::new(|note| tracing::warn!("{note}")))
    }
}

impl fmt::Debug for Notes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Notes")
    }
}

/// What a session knows of the files that it has read.
#[derive(Debug)]
pub struct Files {
    notes: Notes,
    /// The files that a note has said were left out of their folders' tables.
    left_out: Mutex<HashSet<String>>,
    /// The most recently used comes first.
    inspected: Mutex<VecDeque<(Subject, Arc<Inspected>)>>,
}

/// All that an inspection depends on.
#[derive(Debug, PartialEq)]
struct Subject {
    store: String,
    files: Vec<ObjectMeta>,
    options: Options,
    parquet: TableParquetOptions,
}

/// The columns of some files, and the means to read them.
#[derive(Debug)]
struct Contents {
    schema: SchemaRef,
    access: Access,
}

/// The contents, and what tells this reading of the files from others.
#[derive(Debug)]
struct Inspected {
    contents: Contents,
    reading: Reading,
}

#[derive(Debug)]
enum Access {
    Parquet(Box<parquet::Footers>),
    Decoded(Arc<dyn Decoder>),
}

pub type Batches = BoxStream<'static, Result<RecordBatch>>;

/// Reads files from start to end. A file is known by its position among those inspected.
trait Decoder: fmt::Debug + Send + Sync {
    fn kind(&self) -> Kind;

    /// Its exact number of rows, if that is known.
    fn rows(&self, file: usize) -> Option<usize>;

    /// Its rows, in order, with those of `columns` that it has.
    fn batches(self: Arc<Self>, file: usize, columns: SchemaRef, threads: usize) -> Batches;
}

/// What an inspection has to hand.
struct Inspection<'a> {
    files: &'a [File],
    options: &'a Options,
    threads: usize,
    task: Arc<Task>,
    /// What was guessed, and of which file.
    notes: Vec<(String, &'a File)>,
}

impl<'a> Inspection<'a> {
    fn note(&mut self, file: &'a File, note: String) {
        self.notes.push((note, file));
    }

    /// Each note once, with its files.
    fn report(self, to: &Notes) {
        let notes = grouped(self.notes);
        for (note, files) in notes.iter().take(NOTES) {
            to.0(&format!("{}: {note}", describe(files.iter().copied())));
        }
        if let Some(more @ 1..) = notes.len().checked_sub(NOTES) {
            to.0(&format!("{}: made {more} more such guesses", describe(self.files)));
        }
    }
}

/// What each note is about, with the notes in the order of their first appearance.
fn grouped<T>(notes: Vec<(String, T)>) -> Vec<(String, Vec<T>)> {
    let order = notes.iter().map(|(note, _)| note).unique().cloned().collect_vec();
    let mut subjects = notes.into_iter().into_group_map();
    order.into_iter().filter_map(|note| subjects.remove_entry(&note)).collect()
}

impl Files {
    pub fn new(notes: Notes) -> Arc<Self> {
        Arc::new(Self { notes, left_out: Mutex::default(), inspected: Mutex::default() })
    }

    /// The files at `paths`. Those that are left out are noted, once.
    async fn list(
        &self,
        state: &dyn Session,
        paths: &[String],
        options: &Options,
        earlier: &[File],
    ) -> Result<Vec<File>> {
        let Listing { files, mut left_out } =
            listing::list(state, paths, options.kind, earlier).await?;
        left_out.retain(|name| self.left_out.lock().insert(name.clone()));
        if !left_out.is_empty() {
            let names = describe_names(left_out.iter().map(String::as_str));
            self.notes.0(&format!(
                "{names}: left out of the folder's table, not being named as its data files are"
            ));
        }
        Ok(files)
    }

    /// The contents of `files`, of which there is at least one.
    async fn inspect(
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
        let reading = reading_of(format!("{:?}", (&subject.files, &subject.options)));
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

fn reading_of(description: impl Hash) -> Reading {
    Reading(BuildHasherDefault::<DefaultHasher>::new().hash_one(description))
}

/// Some files, in a few words.
fn describe<'a>(files: impl IntoIterator<Item = &'a File>) -> String {
    describe_names(files.into_iter().map(|file| file.name.as_str()))
}

fn describe_names<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let first = names.next().unwrap_or_default();
    match names.count() {
        0 => first.to_owned(),
        others => format!("{first} and {others} more"),
    }
}
