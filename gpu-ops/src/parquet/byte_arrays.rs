//! Turns tables of strings into tables of spans or, if few are distinct, of one dictionary's codes.
//!
//! The dictionaries of row groups are merged on the host, where they are small.

use foldhash::HashMap;

use super::format::Numbers;
use super::values::Tables;
use super::{Decoding, Stretch, upload_fields};
use crate::column::{Dictionary, Domain, text};
use crate::device::{Buffer, args};
use crate::error::unsupported;
use crate::tuning::{MERGED_PLAIN_STRINGS, MERGED_STRING_BYTES};
use crate::{Encoder, Result};

impl Decoding<'_> {
    /// `plain_values` of the strings are rows' own, and the others are the entries of dictionaries.
    pub(super) fn strings(
        &self,
        tables: &[Stretch],
        fixed_length: Option<usize>,
        plain_values: usize,
        encoder: &mut Encoder,
    ) -> Result<Tables> {
        let (job, prefix) = (self.job, if fixed_length.is_some() { 0 } else { size_of::<u32>() });
        let (mut fields, mut starts, mut count, mut bytes) = (Vec::new(), Vec::new(), 0, 0);
        for table in tables {
            fields.extend(table.and([count, bytes]));
            starts.push(count * size_of::<u64>());
            count += table.count;
            bytes += table.len() - prefix * table.count;
        }
        if count >> 28 != 0 || tables.iter().any(|table| table.len() >> text::LENGTH_BITS != 0) {
            return Err(unsupported!("its pages of strings are too large"));
        }
        let (spans, heap) = (job.allocate(count, 8)?, job.allocate(bytes, 1)?);
        let pages = upload_fields(job, fields.into_iter())?;
        let (fixed, is_utf8) = (fixed_length.unwrap_or(0), encoder.data_type.is_string());
        let args =
            args![&pages, &self.pages.bytes, fixed, is_utf8, &spans, &heap, self.damage.word()];
        self.kernels.for_tiles("gather_strings", tables.len(), args)?;

        let limit = job.device().dictionary_limit(encoder.dictionary_limit);
        let may_be_few = limit > 0
            && bytes <= MERGED_STRING_BYTES
            && plain_values <= MERGED_PLAIN_STRINGS
            && tables.iter().all(|table| table.count <= limit.max(plain_values));
        let merged = may_be_few.then(|| self.merge(&spans, count, &heap, limit)).transpose()?;
        let (domain, plain) = merged.flatten().unwrap_or_else(|| {
            encoder.dictionary_limit = 0;
            (Domain::Text(heap), spans)
        });
        Ok(Tables { domain, plain, numbers: Numbers::WORDS, starts })
    }

    /// One dictionary of `count` strings and the code of each, unless over `limit` are distinct.
    fn merge(
        &self,
        spans: &Buffer,
        count: usize,
        heap: &Buffer,
        limit: usize,
    ) -> Result<Option<(Domain, Buffer)>> {
        self.damage.check()?;
        let spans = self.job.download::<u64>(spans, count)?;
        let heap = self.job.download::<u8>(heap, heap.len())?;
        let string = |&span: &u64| &heap[text::span_start(span)..][..text::span_length(span)];
        let mut codes = HashMap::default();
        for span in &spans {
            codes.insert(string(span), 0);
            if codes.len() > limit {
                return Ok(None);
            }
        }
        let dictionary = Dictionary::new(codes.keys().copied());
        codes.iter_mut().for_each(|(entry, code)| *code = dictionary.locate(entry).start as u64);
        let table: Vec<u64> = spans.iter().map(|span| codes[string(span)]).collect();
        Ok(Some((Domain::Codes(dictionary), self.job.upload(&table)?)))
    }
}
