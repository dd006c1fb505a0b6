//! A text file, decoded to UTF-8 and cut into blocks of whole records.

use std::io::Read;
use std::sync::Arc;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use futures::stream::BoxStream;
use lanesql_engine::Task;

use super::file::{blocking_items, in_parallel};
use super::{File, Kind};
use crate::Result;

/// What one thread takes at a time.
const BLOCK_BYTES: usize = 1 << 20;

/// A quote that is never closed must not bring the rest of the file into memory.
const RECORD_BYTES: usize = 64 << 20;

pub struct Text {
    file: File,
    bytes: Box<dyn Read + Send>,
    /// None while all has been ASCII, and nobody has named an encoding.
    decoder: Option<Decoder>,
    /// What has been decoded and not yet taken, and the line on which that starts.
    ahead: String,
    line: usize,
    has_started: bool,
    has_ended: bool,
}

/// Whole records.
pub struct Block {
    pub text: String,
    pub first_line: usize,
    /// The file's, as far as it has been read.
    pub encoding: &'static Encoding,
    /// The last block is the whole file, or no shorter than a block's usual size.
    pub is_last: bool,
}

impl Text {
    pub fn open(
        file: &File,
        encoding: Option<&'static Encoding>,
        task: Option<Arc<Task>>,
    ) -> Result<Self> {
        Ok(Self {
            file: file.clone(),
            bytes: file.contents(task)?,
            decoder: encoding.map(Encoding::new_decoder),
            ahead: String::new(),
            line: 1,
            has_started: false,
            has_ended: false,
        })
    }

    /// The encoding of what has been read.
    pub fn encoding(&self) -> &'static Encoding {
        self.decoder.as_ref().map_or(UTF_8, Decoder::encoding)
    }

    /// The text that comes next, and whether that is all.
    pub fn peek(&mut self) -> Result<(&str, bool)> {
        self.fill(BLOCK_BYTES)?;
        Ok((&self.ahead, self.has_ended))
    }

    /// Takes the next `bytes` of text, or as many as there are.
    pub fn take(&mut self, bytes: usize) -> Result<String> {
        self.fill(bytes)?;
        let rest = self.ahead.split_off(self.ahead.floor_char_boundary(bytes));
        let taken = std::mem::replace(&mut self.ahead, rest);
        self.line += line_ends(&taken);
        Ok(taken)
    }

    /// The results of `work` on each block of the rest, in order, `threads` at a time. `whole`
    /// gives the length of the whole records at the start of some text.
    pub fn map_blocks<T: Send + 'static>(
        mut self,
        whole: impl Fn(&str) -> usize + Send + 'static,
        threads: usize,
        work: impl Fn(Block) -> Result<T> + Send + Sync + 'static,
    ) -> BoxStream<'static, Result<T>> {
        let blocks = std::iter::from_fn(move || self.next_block(&whole).transpose());
        in_parallel(blocking_items(blocks), threads, work)
    }

    fn next_block(&mut self, whole: impl Fn(&str) -> usize) -> Result<Option<Block>> {
        let (first_line, mut size) = (self.line, BLOCK_BYTES);
        while size <= RECORD_BYTES {
            self.fill(size + BLOCK_BYTES)?;
            let is_last = self.ahead.len() < size + BLOCK_BYTES;
            let length = match is_last {
                true if self.ahead.is_empty() => return Ok(None),
                true => self.ahead.len(),
                false => whole(&self.ahead[..self.ahead.floor_char_boundary(size)]),
            };
            if length > 0 {
                let text = self.take(length)?;
                return Ok(Some(Block { text, first_line, encoding: self.encoding(), is_last }));
            }
            size *= 2;
        }
        Err(self.file.fault(format_args!(
            "the record on line {first_line} is longer than {} MiB; a quote may be left open",
            RECORD_BYTES >> 20
        )))
    }

    fn fill(&mut self, wanted: usize) -> Result<()> {
        let mut raw = Vec::new();
        while self.ahead.len() < wanted && !self.has_ended {
            raw.clear();
            raw.reserve(BLOCK_BYTES);
            let read = self.bytes.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut raw);
            self.has_ended = read.map_err(|error| self.file.damaged(error))? < BLOCK_BYTES;
            if !std::mem::replace(&mut self.has_started, true) {
                self.look_at_head(&raw)?;
            }
            if self.decoder.is_none() && !raw.is_ascii() {
                let encoding = guess_encoding(&raw, self.has_ended);
                self.decoder = Some(encoding.new_decoder_without_bom_handling());
            }
            self.decode(&raw)?;
        }
        Ok(())
    }

    fn look_at_head(&mut self, head: &[u8]) -> Result<()> {
        if let Some(kind) = Kind::of_magic(head) {
            let name = kind.name();
            return Err(self
                .file
                .fault(format_args!("this is not text: read it with read_{name}")));
        }
        if head.starts_with(b"PK\x03\x04") || head.starts_with(b"\xd0\xcf\x11\xe0") {
            return Err(self
                .file
                .fault("this is a workbook or a zip archive; save its table as CSV"));
        }
        if head.starts_with(b"\xff\xfe\0\0") || head.starts_with(b"\0\0\xfe\xff") {
            return Err(self.file.fault("UTF-32 cannot be read; save the file as UTF-8"));
        }
        if self.decoder.is_some() {
            return Ok(());
        }
        let marked = Encoding::for_bom(head).map(|(encoding, _)| encoding);
        self.decoder = marked.or_else(|| unmarked_utf16(head)).map(Encoding::new_decoder);
        let is_binary = |byte: &&u8| matches!(byte, 0..8 | 0x0e..0x1b);
        let count = head.iter().take(1 << 10).filter(is_binary).count();
        match self.decoder.is_none() && count > 8 && count * 20 > head.len().min(1 << 10) {
            true => Err(self.file.fault("this is not text, Parquet or Arrow IPC")),
            false => Ok(()),
        }
    }

    fn decode(&mut self, raw: &[u8]) -> Result<()> {
        let Some(decoder) = &mut self.decoder else {
            self.ahead.push_str(&String::from_utf8_lossy(raw));
            return Ok(());
        };
        let room = decoder.max_utf8_buffer_length_without_replacement(raw.len());
        self.ahead.reserve(room.unwrap_or_default());
        match decoder.decode_to_string_without_replacement(raw, &mut self.ahead, self.has_ended).0 {
            DecoderResult::InputEmpty => Ok(()),
            _ => Err(self.file.fault(format_args!(
                "line {} is not {}; name the file's encoding, as in encoding = 'windows-1252'",
                self.line + line_ends(&self.ahead),
                decoder.encoding().name()
            ))),
        }
    }
}

/// In UTF-16, every other byte of digits, separators and Latin letters is zero.
fn unmarked_utf16(head: &[u8]) -> Option<&'static Encoding> {
    let pairs = head[..head.len().min(1 << 10)].chunks_exact(2);
    let mostly_zero = |side: usize| {
        let zeros = |side| pairs.clone().filter(|pair: &&[u8]| pair[side] == 0u8).count();
        zeros(side) * 4 > pairs.len() && zeros(1 - side) * 8 < zeros(side)
    };
    [UTF_16BE, UTF_16LE].into_iter().zip(0..).find(|(_, side)| mostly_zero(*side)).map(|(e, _)| e)
}

/// Text that is mostly UTF-8 is taken for that, so that its flaws are reported and the rest is not garbled.
fn guess_encoding(raw: &[u8], is_last: bool) -> &'static Encoding {
    if std::str::from_utf8(raw).err().is_none_or(|error| error.error_len().is_none() && !is_last) {
        return UTF_8;
    }
    let (mut valid, mut invalid) = (0, 0);
    for chunk in raw.utf8_chunks() {
        valid += chunk.valid().chars().filter(|character| !character.is_ascii()).count();
        invalid += usize::from(!chunk.invalid().is_empty());
    }
    if valid >= invalid {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(raw, is_last);
    detector.guess(None, Utf8Detection::Deny)
}

/// A line ends with `\n`, `\r\n` or `\r`.
pub fn line_ends(text: &str) -> usize {
    let bytes = text.as_bytes();
    let lone_returns =
        memchr::memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) != Some(&b'\n'));
    memchr::memchr_iter(b'\n', bytes).count() + lone_returns.count()
}
