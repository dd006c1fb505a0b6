//! Tells what format a file has.

use std::io::Read;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::file::File;
use crate::threads::blocking;

/// The format of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// Apache Parquet.
    Parquet,
    /// Text with any separator between its columns.
    Csv,
    /// JSON records, one after another or in an array.
    Json,
    /// An Arrow IPC file or stream.
    Arrow,
}

/// A file's name in lower case without its last extension, and that compression, if it names one.
pub fn split_compression(name: &str) -> (String, Option<&'static str>) {
    let name = name.to_lowercase();
    let endings =
        [(".gz", "gzip"), (".zst", "zstd"), (".zstd", "zstd"), (".bz2", "bzip2"), (".xz", "xz")];
    let split = |(ending, compression)| Some((name.strip_suffix(ending)?.to_owned(), compression));
    match endings.into_iter().find_map(split) {
        Some((stem, compression)) => (stem, Some(compression)),
        None => (name, None),
    }
}

impl Kind {
    /// The name that DataFusion has for the format.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Arrow => "arrow",
        }
    }

    pub(crate) fn of_extension(extension: &str) -> Option<Self> {
        Some(match extension.to_lowercase().as_str() {
            "parquet" | "parq" | "pq" => Self::Parquet,
            "csv" | "tsv" | "tab" | "tbl" | "psv" => Self::Csv,
            "json" | "jsonl" | "ndjson" => Self::Json,
            "arrow" | "arrows" | "feather" | "ipc" => Self::Arrow,
            _ => return None,
        })
    }

    pub(crate) fn of_name(name: &str) -> Option<Self> {
        Self::of_extension(split_compression(name).0.rsplit_once('.')?.1)
    }

    /// The binary format whose files start like this.
    pub(crate) fn of_magic(head: &[u8]) -> Option<Self> {
        match head {
            [b'P', b'A', b'R', b'1', 0..0x20, ..]
            | [b'P', b'A', b'R', b'E', _, _, 0..0x09, 0, ..] => Some(Self::Parquet),
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => {
                Some(Self::Arrow)
            }
            _ => None,
        }
    }

    /// The format that the files' names give or, failing that, the one that the first file starts with.
    pub(crate) async fn of_files(files: &[File]) -> Result<Self> {
        let named = files.iter().filter_map(|file| Some((Self::of_name(&file.name)?, file)));
        match named.unique_by(|(kind, _)| *kind).collect_vec()[..] {
            [] => {}
            [(kind, _)] => return Ok(kind),
            [(_, one), (_, other), ..] => {
                return Err(one.fault(format_args!(
                    "its format is not that of {}; choose one with a pattern such as '*.parquet'",
                    other.name
                )));
            }
        }
        let file = files[0].clone();
        blocking(move || {
            let mut head = Vec::new();
            let read = file.contents(None)?.0.take(256).read_to_end(&mut head);
            read.map_err(|error| file.damaged(error))?;
            let text = String::from_utf8_lossy(&head);
            let is_json =
                text.trim_start_matches(['\u{feff}', '[', ' ', '\r', '\n']).starts_with('{');
            Ok(Self::of_magic(&head).unwrap_or(if is_json { Self::Json } else { Self::Csv }))
        })
        .await
    }
}
