//! A text file as UTF-8, parsed in blocks on all threads from its first byte.
//!
//! Where a record starts cannot be told from the middle of a file, since values may hold line ends.
//! So each block starts where a record is *likely* to, and is parsed at once. The results are then
//! taken in order. If a block has ended inside a record, the guess was wrong, and the next block is
//! parsed again from that record's start.

mod source;

use std::sync::Arc;

use bytes::Bytes;
use encoding_rs::Encoding;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use lanesql_engine::progress::Task;

use source::{Chunk, Load, SEARCH_BYTES, Source, Window};

use crate::Result;
use crate::file::File;
use crate::threads::{blocking, in_parallel};

/// A quote that is never closed must not bring the rest of the file into memory.
const RECORD_BYTES: usize = 64 << 20;

pub struct Text {
    origin: Origin,
    source: Source,
}

/// What a message says of where text comes from.
struct Origin {
    file: File,
    encoding: &'static Encoding,
}

/// Text that starts with a record.
pub struct Block<'a> {
    pub text: &'a str,
    /// Zero, except when a block is parsed again for the sake of its error's message.
    pub first_line: usize,
    /// The last block is the whole file, or about as long as any other.
    pub is_last: bool,
}

/// What a parser makes of a block's whole records.
pub struct Parsed<T> {
    pub output: T,
    /// The length of those records. In the last block there is no other text.
    pub length: usize,
}

/// A block's output, and its place in the file.
pub struct Placed<T> {
    pub output: T,
    pub first_line: usize,
    pub lines: usize,
    pub is_last: bool,
}

impl Text {
    /// `named` is the encoding that the options give.
    pub fn open(
        file: &File,
        named: Option<&'static Encoding>,
        task: Option<Arc<Task>>,
    ) -> Result<Self> {
        let source = Source::open(file, named, task)?;
        let origin = Origin { file: file.clone(), encoding: source.encoding };
        // UTF-16 with no mark, like most binary files, has zeros from the start.
        if source
            .head
            .bytes
            .iter()
            .take_while(|byte| !b"\r\n".contains(byte))
            .any(|byte| *byte == 0)
        {
            return Err(origin.undecodable(1));
        }
        Ok(Self { origin, source })
    }

    /// The start of the text.
    pub fn head(&self) -> Result<Block<'_>> {
        let Chunk { bytes, is_last } = &self.source.head;
        let whole = match simdutf8::compat::from_utf8(bytes) {
            Err(error) if error.error_len().is_none() && !is_last => error.valid_up_to(),
            _ => bytes.len(),
        };
        Ok(Block { text: self.origin.text(&bytes[..whole], 1)?, first_line: 1, is_last: *is_last })
    }

    /// The outputs of `parse` for the text from the head's offset `start` on, in order. `likely_start`
    /// gives the offset at which a record seems to start in some text.
    pub fn parse<T: Send + 'static>(
        self,
        start: usize,
        threads: usize,
        likely_start: impl Fn(&str) -> Option<usize> + Send + Sync + 'static,
        parse: impl Fn(&Block) -> Result<Parsed<T>> + Send + Sync + 'static,
    ) -> BoxStream<'static, Result<Placed<T>>> {
        let line = 1 + line_ends(&self.source.head.bytes[..start]);
        let parser = Arc::new(Parser { origin: self.origin, parse: Box::new(parse) });
        let loads = self
            .source
            .windows(start)
            .enumerate()
            .map(|(index, load)| load.map(|load| (index, load)));
        let attempts = in_parallel(loads, threads, {
            let parser = parser.clone();
            move |(index, load): (usize, Load)| {
                let Window { bytes, next } = load()?;
                let from = if index == 0 {
                    0
                } else {
                    cut(&bytes[..next.unwrap_or(bytes.len())], &likely_start)
                };
                let to = next.map_or(bytes.len(), |next| next + cut(&bytes[next..], &likely_start));
                Ok(parser.attempt(bytes.slice(from..to), next.is_none(), 0))
            }
        });
        let sequence = Sequence { parser, attempts, line, unparsed: Vec::new() };
        stream::try_unfold(sequence, async |mut sequence| {
            Ok(sequence.next().await?.map(|block| (block, sequence)))
        })
        .boxed()
    }
}

/// Where a block starts in a chunk: at a likely record or else, at least, not inside a character or a
/// line's end.
fn cut(chunk: &[u8], likely_start: impl Fn(&str) -> Option<usize>) -> usize {
    let is_inside = |byte: &&u8| matches!(byte, 0x80..0xc0 | b'\n');
    let first = chunk.iter().take(3).take_while(is_inside).count();
    let window = &chunk[first..chunk.len().min(SEARCH_BYTES)];
    let valid = simdutf8::compat::from_utf8(window)
        .or_else(|error| str::from_utf8(&window[..error.valid_up_to()]));
    first + valid.ok().and_then(likely_start).unwrap_or(0)
}

impl Origin {
    fn text<'a>(&self, bytes: &'a [u8], first_line: usize) -> Result<&'a str> {
        simdutf8::compat::from_utf8(bytes).map_err(|error| {
            self.undecodable(first_line + line_ends(&bytes[..error.valid_up_to()]))
        })
    }

    fn undecodable(&self, line: usize) -> crate::Error {
        self.file.fault(format_args!(
            "line {line} is not {} text. Name the file's encoding with an option such as \
             encoding = 'windows-1252' or encoding = 'utf-16'",
            self.encoding.name()
        ))
    }
}

type Parse<T> = dyn Fn(&Block) -> Result<Parsed<T>> + Send + Sync;

struct Parser<T> {
    origin: Origin,
    parse: Box<Parse<T>>,
}

/// A block that has been parsed in the hope that it starts with a record.
struct Attempt<T> {
    bytes: Bytes,
    is_last: bool,
    /// With the number of lines that were parsed.
    outcome: Result<(Parsed<T>, usize)>,
}

impl<T> Parser<T> {
    fn attempt(&self, bytes: Bytes, is_last: bool, first_line: usize) -> Attempt<T> {
        let outcome = self.origin.text(&bytes, first_line).and_then(|text| {
            let parsed = (self.parse)(&Block { text, first_line, is_last })?;
            let lines = line_ends(&bytes[..parsed.length]);
            Ok((parsed, lines))
        });
        Attempt { bytes, is_last, outcome }
    }
}

/// Takes the attempts in order, and makes good those that started inside a record.
struct Sequence<T> {
    parser: Arc<Parser<T>>,
    attempts: BoxStream<'static, Result<Attempt<T>>>,
    /// The start of a record that the latest block has not held the end of, and its line.
    unparsed: Vec<u8>,
    line: usize,
}

impl<T: Send + 'static> Sequence<T> {
    async fn next(&mut self) -> Result<Option<Placed<T>>> {
        if self.unparsed.len() > RECORD_BYTES {
            return Err(self.parser.origin.file.fault(format_args!(
                "the record on line {} is longer than {} MiB; a quote may be left open",
                self.line,
                RECORD_BYTES >> 20
            )));
        }
        let Some(mut attempt) = self.attempts.try_next().await? else { return Ok(None) };
        if !self.unparsed.is_empty() {
            self.unparsed.extend_from_slice(&attempt.bytes);
            attempt.bytes = std::mem::take(&mut self.unparsed).into();
            attempt = self.repeat(attempt, 0).await?;
        }
        if attempt.outcome.is_err() {
            attempt = self.repeat(attempt, self.line).await?;
        }
        let ((Parsed { output, length }, lines), first_line) = (attempt.outcome?, self.line);
        (self.unparsed, self.line) = (attempt.bytes[length..].to_vec(), first_line + lines);
        Ok(Some(Placed { output, first_line, lines, is_last: attempt.is_last }))
    }

    fn repeat(
        &self,
        attempt: Attempt<T>,
        first_line: usize,
    ) -> impl Future<Output = Result<Attempt<T>>> + use<T> {
        let (parser, Attempt { bytes, is_last, .. }) = (self.parser.clone(), attempt);
        blocking(move || Ok(parser.attempt(bytes, is_last, first_line)))
    }
}

/// A line ends with `\n`, `\r\n` or `\r`.
pub fn line_ends(bytes: &[u8]) -> usize {
    let lone_returns =
        memchr::memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) != Some(&b'\n'));
    memchr::memchr_iter(b'\n', bytes).count() + lone_returns.count()
}
