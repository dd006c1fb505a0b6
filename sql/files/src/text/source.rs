//! A text file's bytes as UTF-8, in windows that threads can load side by side.

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use futures::stream::{self, BoxStream, StreamExt};
use lanesql_engine::progress::Task;

use crate::Result;
use crate::file::{File, Ranges};
use crate::kind::Kind;
use crate::threads::blocking_items;

/// About what one thread parses at a time.
const CHUNK_BYTES: usize = 2 << 20;

/// How far into a chunk the start of a record is looked for.
pub const SEARCH_BYTES: usize = 32 << 10;

/// No UTF-8 has this byte. It stands for what another encoding could not decode, so that both kinds of
/// fault are reported in one place, where the line is known.
const UNDECODABLE: u8 = 0xff;

pub struct Source {
    pub encoding: &'static Encoding,
    pub head: Chunk,
    rest: Rest,
}

enum Rest {
    /// The file is stored as UTF-8, after a byte-order mark of this length, so any part can be read.
    Stored {
        ranges: Ranges,
        mark: usize,
        task: Option<Arc<Task>>,
    },
    Sequential(Reader),
}

/// Bytes of UTF-8, which may start and end inside a character.
#[derive(Clone)]
pub struct Chunk {
    pub bytes: Bytes,
    pub is_last: bool,
}

/// A chunk, and the start of the next. The last has all of the next, and so is never short.
pub struct Window {
    pub bytes: Bytes,
    /// The offset of the next chunk, unless this is the last window.
    pub next: Option<usize>,
}

/// Gives a window, and may block.
pub type Load = Box<dyn FnOnce() -> Result<Window> + Send>;

impl Source {
    /// A byte-order mark comes before the encoding that is `named`. With neither, the text is UTF-8.
    pub fn open(
        file: &File,
        named: Option<&'static Encoding>,
        task: Option<Arc<Task>>,
    ) -> Result<Self> {
        let (bytes, compression) = file.contents(task.clone())?;
        let mut reader = Reader { file: file.clone(), bytes, decoder: None };
        let mut head = reader.read()?;
        check_format(file, &head.bytes)?;
        let (encoding, mark) =
            Encoding::for_bom(&head.bytes).unwrap_or((named.unwrap_or(UTF_8), 0));
        head.bytes = head.bytes.slice(mark..);
        reader.decoder = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
        let head = reader.decode(head);
        let rest = if head.is_last || reader.decoder.is_some() || compression.is_compressed() {
            Rest::Sequential(reader)
        } else {
            Rest::Stored { ranges: file.ranges()?, mark, task }
        };
        Ok(Self { encoding, head, rest })
    }

    /// The windows from the head's offset `start` on.
    pub fn windows(self, start: usize) -> BoxStream<'static, Result<Load>> {
        match self.rest {
            Rest::Stored { ranges, mark, task } => {
                stream::iter(stored(ranges, (mark + start) as u64, task)).boxed()
            }
            Rest::Sequential(reader) => blocking_items(sequential(
                reader,
                Chunk { bytes: self.head.bytes.slice(start..), ..self.head },
            ))
            .boxed(),
        }
    }
}

fn check_format(file: &File, head: &[u8]) -> Result<()> {
    if let Some(kind) = Kind::of_magic(head) {
        return Err(file.fault(format_args!("this is not text: read it with read_{}", kind.name())));
    }
    if head.starts_with(b"PK\x03\x04") || head.starts_with(b"\xd0\xcf\x11\xe0") {
        return Err(file.fault("this is a workbook or a zip archive; save its table as CSV"));
    }
    Ok(())
}

fn stored(
    ranges: Ranges,
    start: u64,
    task: Option<Arc<Task>>,
) -> impl Iterator<Item = Result<Load>> + Send {
    let (size, ranges, chunk) = (ranges.size(), Arc::new(ranges), CHUNK_BYTES as u64);
    let count = ((size - start) / chunk).max(1);
    (0..count).map(move |index| {
        let (ranges, task, from) = (ranges.clone(), task.clone(), start + index * chunk);
        let next = (index + 1 < count).then_some(CHUNK_BYTES);
        let range = from..next.map_or(size, |next| from + (next + SEARCH_BYTES) as u64);
        let load = move || {
            // Reading the head has counted the first chunk.
            task.filter(|_| index > 0).inspect(|task| task.advance(chunk));
            Ok(Window { bytes: ranges.read(range)?, next })
        };
        Ok(Box::new(load) as Load)
    })
}

fn sequential(mut reader: Reader, first: Chunk) -> impl Iterator<Item = Result<Load>> + Send {
    let mut current = Some(first);
    std::iter::from_fn(move || {
        let chunk = current.take()?;
        let next = if chunk.is_last {
            Ok(Chunk { bytes: Bytes::new(), is_last: true })
        } else {
            reader.read().map(|raw| reader.decode(raw))
        };
        Some(next.map(|next| {
            current = Some(next.clone()).filter(|next| !next.is_last);
            Box::new(move || Ok(joined(chunk, next))) as Load
        }))
    })
}

fn joined(chunk: Chunk, next: Chunk) -> Window {
    let taken = if next.is_last { next.bytes.len() } else { next.bytes.len().min(SEARCH_BYTES) };
    Window {
        bytes: [&chunk.bytes, &next.bytes[..taken]].concat().into(),
        next: (!next.is_last).then_some(chunk.bytes.len()),
    }
}

/// Reads a file from start to end.
struct Reader {
    file: File,
    bytes: Box<dyn Read + Send>,
    /// None for UTF-8.
    decoder: Option<Decoder>,
}

impl Reader {
    fn read(&mut self) -> Result<Chunk> {
        let mut bytes = Vec::new();
        let read = self.bytes.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut bytes);
        let is_last = read.map_err(|error| self.file.damaged(error))? < CHUNK_BYTES;
        Ok(Chunk { bytes: bytes.into(), is_last })
    }

    fn decode(&mut self, raw: Chunk) -> Chunk {
        let Some(decoder) = &mut self.decoder else { return raw };
        let capacity = decoder.max_utf8_buffer_length_without_replacement(raw.bytes.len());
        let mut text = String::with_capacity(capacity.unwrap_or_default());
        let (result, _) =
            decoder.decode_to_string_without_replacement(&raw.bytes, &mut text, raw.is_last);
        let mut bytes = text.into_bytes();
        bytes.extend((result != DecoderResult::InputEmpty).then_some(UNDECODABLE));
        Chunk { bytes: bytes.into(), ..raw }
    }
}
