//! Brings values from different domains into one, and joins columns end to end.

use super::{Column, Dictionary, Domain, PROGRAM, check_rows, text};
use crate::device::{Arg, args};
use crate::error::invalid;
use crate::tuning::DICTIONARY_ENTRIES;
use crate::{Job, Result};

/// How a value moves into the common domain.
#[derive(Debug)]
pub enum Recode {
    Keep,
    /// A code becomes this table's entry: another code, or a span.
    Lookup(Vec<u64>),
    /// A span's heap has moved: add this to it.
    Shift(u64),
}

/// The narrowest domain that holds all of `domains`, and each one's way into it.
pub fn unify(job: &Job, domains: &[&Domain]) -> Result<(Domain, Vec<Recode>)> {
    let keep = |domain| Ok((domain, domains.iter().map(|_| Recode::Keep).collect()));
    match *domains.first().ok_or_else(|| invalid!("there is nothing to concatenate"))? {
        Domain::Integer(first) => {
            let ranges = domains.iter().filter_map(|domain| domain.range());
            keep(Domain::Integer(ranges.fold(*first, super::Range::union)))
        }
        Domain::Float => keep(Domain::Float),
        Domain::Text(heap)
            if domains
                .iter()
                .all(|other| matches!(other, Domain::Text(same) if same.same_as(heap))) =>
        {
            keep(Domain::Text(heap.clone()))
        }
        Domain::Text(_) | Domain::Codes(_) => {
            merge_dictionaries(domains).map_or_else(|| merge_heaps(job, domains), Ok)
        }
    }
}

fn merge_dictionaries(domains: &[&Domain]) -> Option<(Domain, Vec<Recode>)> {
    let mut dictionaries = Vec::new();
    for domain in domains {
        let Domain::Codes(dictionary) = domain else { return None };
        dictionaries.push(dictionary);
    }
    let merged = Dictionary::new(dictionaries.iter().flat_map(|dictionary| dictionary.iter()));
    if merged.len() > DICTIONARY_ENTRIES {
        return None;
    }
    let recodes = dictionaries.iter().map(|dictionary| {
        if dictionary.len() == merged.len() {
            Recode::Keep
        } else {
            Recode::Lookup(merged.codes_of(dictionary.iter()))
        }
    });
    Some((Domain::Codes(merged.clone()), recodes.collect()))
}

fn merge_heaps(job: &Job, domains: &[&Domain]) -> Result<(Domain, Vec<Recode>)> {
    let (mut heaps, mut recodes, mut total) = (Vec::new(), Vec::new(), 0);
    for domain in domains {
        let (heap, recode) = match domain {
            Domain::Text(heap) => (heap, Recode::Shift(text::span(total, 0)?)),
            Domain::Codes(dictionary) => {
                (&dictionary.on_device(job)?.0, Recode::Lookup(dictionary.spans(total)?))
            }
            Domain::Integer(_) | Domain::Float => {
                return Err(invalid!("numbers are mixed with strings"));
            }
        };
        heaps.push((heap, total));
        recodes.push(recode);
        total += heap.len();
    }
    text::span(total, 0)?;
    let merged = job.allocate(total, 1)?;
    for (heap, start) in heaps {
        job.copy(heap, &merged, start)?;
    }
    Ok((Domain::Text(merged), recodes))
}

impl Column {
    /// One column of the rows of `parts`, which have one type.
    pub(crate) fn concat(job: &Job, parts: &[&Self]) -> Result<Self> {
        let domains: Vec<_> = parts.iter().map(|part| &part.domain).collect();
        Self::recoded(job, parts, unify(job, &domains)?)
    }

    /// The same strings as spans of a heap.
    pub(crate) fn as_text(&self, job: &Job) -> Result<Self> {
        Self::recoded(job, &[self], merge_heaps(job, &[&self.domain])?)
    }

    pub(super) fn recoded(
        job: &Job,
        parts: &[&Self],
        (domain, recodes): (Domain, Vec<Recode>),
    ) -> Result<Self> {
        let data_type = parts[0].data_type.clone();
        let len = check_rows(parts.iter().map(|part| part.len as u64).sum())?;
        let width = domain.width(&data_type);
        let values = job.allocate(len, width)?;
        let nullable = parts.iter().any(|part| part.validity.is_some());
        let validity = nullable.then(|| job.bitmap(len, true)).transpose()?;

        let kernels = job.kernels(PROGRAM)?;
        let mut start = 0;
        for (part, recode) in parts.iter().zip(recodes) {
            let (table, shift) = match recode {
                Recode::Keep => (None, part.domain.base().wrapping_sub(domain.base())),
                Recode::Lookup(table) => (Some(job.upload(&table)?), 0),
                Recode::Shift(shift) => (None, shift.into()),
            };
            let from = args![
                &part.values,
                part.width,
                part.validity.as_ref(),
                table.as_ref(),
                Arg::bits(shift, 16)
            ];
            let to = args![&values, width, validity.as_ref(), start];
            kernels.for_rows("append", part.len, &[&from[..], to].concat())?;
            start += part.len;
        }
        Ok(Self { data_type, len, domain, values, width, validity })
    }
}
