//! What the reader of each format is given to inspect a table's files, and what it gives back.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::datasource::file_format::FileMeta;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use itertools::Itertools;
use lanesql_engine::identity::Reading;
use lanesql_engine::progress::Task;

use crate::Batches;
use crate::file::{File, describe};
use crate::kind::Kind;
use crate::notes::Notes;
use crate::options::Options;

/// The most notes on one table.
const NOTES: usize = 20;

/// The columns of some files, and the means to read them.
#[derive(Debug)]
pub struct Contents {
    pub schema: SchemaRef,
    pub access: Access,
}

/// How a table's files are read.
#[derive(Debug)]
pub enum Access {
    /// DataFusion's Parquet reader scans them.
    Parquet(Box<Footers>),
    /// A decoder of this crate reads them.
    Decoded(Arc<dyn Decoder>),
}

/// What the footers of a table's Parquet files say.
#[derive(Debug)]
pub struct Footers {
    pub format: ParquetFormat,
    /// Each file's statistics and order, unless the settings say to collect none.
    pub proven: Vec<FileMeta>,
}

/// Reads files from start to end. A file is known by its position among those inspected.
pub trait Decoder: fmt::Debug + Send + Sync {
    fn kind(&self) -> Kind;

    /// The file's exact number of rows, if that is known.
    fn rows(&self, file: usize) -> Option<usize>;

    /// The file's rows, in order, with those of `columns` that it has.
    fn batches(self: Arc<Self>, file: usize, columns: SchemaRef, threads: usize) -> Batches;
}

/// An inspection in progress: the files to look at, and the guesses made so far.
pub struct Inspection<'a> {
    pub files: &'a [File],
    pub options: &'a Options,
    pub threads: usize,
    pub task: Arc<Task>,
    /// What was guessed, and of which file.
    pub notes: Vec<(String, &'a File)>,
}

impl<'a> Inspection<'a> {
    pub fn note(&mut self, file: &'a File, note: String) {
        self.notes.push((note, file));
    }

    /// Tells each note once, with the names of the files that it is about.
    pub fn report(self, to: &Notes) {
        let notes = grouped(self.notes);
        for (note, files) in notes.iter().take(NOTES) {
            to.tell(&format!("{}: {note}", describe(files.iter().copied())));
        }
        if let Some(more @ 1..) = notes.len().checked_sub(NOTES) {
            to.tell(&format!("{}: made {more} more such guesses", describe(self.files)));
        }
    }
}

/// Gathers the subjects of equal notes. The notes stay in the order of their first appearance.
pub fn grouped<T>(notes: Vec<(String, T)>) -> Vec<(String, Vec<T>)> {
    let order = notes.iter().map(|(note, _)| note).unique().cloned().collect_vec();
    let mut subjects = notes.into_iter().into_group_map();
    order.into_iter().filter_map(|note| subjects.remove_entry(&note)).collect()
}

/// The key under which the column cache keeps what is decoded from `inputs`.
pub fn reading_of(inputs: impl Hash) -> Reading {
    Reading(BuildHasherDefault::<DefaultHasher>::new().hash_one(inputs))
}
