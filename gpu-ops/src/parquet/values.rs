//! Writes the pages' values as a narrow column.
//!
//! Every value is found in a *table* of PLAIN values: its own page, or its chunk's dictionary.
//! Differences are first added up into a table, and tables of strings become ones of spans or codes.
//! So one kernel writes every column, and its range is known beforehand from the tables alone.

use super::format::{Format, Numbers};
use super::headers::Contents;
use super::{DELTAS_PROGRAM, Decoding, Stretch, upload_fields};
use crate::column::{Domain, Range};
use crate::device::{Arg, Buffer, args};
use crate::{Column, Encoder, Result};

/// As in `values.cl`.
#[derive(Debug, Clone, Copy)]
enum Source {
    InOrder,
    Indices,
    BooleanRuns,
}

/// Tables that are ready to be read.
pub struct Tables {
    pub domain: Domain,
    pub plain: Buffer,
    pub numbers: Numbers,
    /// Where each is in `plain`.
    pub starts: Vec<usize>,
}

/// The pages that have values, and the tables that they use.
#[derive(Default)]
struct Plan {
    tables: Vec<Stretch>,
    pages: Vec<(Stretch, Source, Option<usize>)>,
    /// Differences, each with the place of the table that they make.
    deltas: Vec<(Stretch, usize)>,
    /// The values that are in their own pages' tables.
    plain_values: usize,
}

impl Decoding<'_> {
    /// The column of the rows that are not NULL. `stretches` has each page's values.
    pub(super) fn read_values(
        &self,
        stretches: Vec<Stretch>,
        encoder: &mut Encoder,
    ) -> Result<Column> {
        let (job, format) = (self.job, self.pages.chunks[0].format);
        let plan = self.plan(stretches, format)?;
        self.expand(&plan.deltas, format)?;
        let Tables { domain, plain, numbers, starts } = match format {
            Format::Strings(length) => {
                self.strings(&plan.tables, length, plan.plain_values, encoder)?
            }
            Format::Numbers(numbers) => self.numbers(&plan.tables, numbers, encoder)?,
        };

        let mut len = 0;
        let fields = plan.pages.iter().flat_map(|&(stretch, source, table)| {
            let (at, count) = table.map_or((0, 0), |n| (starts[n], plan.tables[n].count));
            len += stretch.count;
            stretch.and([source as usize, at, count, len - stretch.count])
        });
        let pages = upload_fields(job, fields)?;
        let data_type = encoder.data_type.clone();
        let width = domain.width(&data_type).max(encoder.min_width);
        let (values, shift) = (job.allocate(len, width)?, domain.base().wrapping_neg());
        let from = [&args![&pages, &self.pages.bytes, &plain][..], &numbers.args()].concat();
        let to = args![Arg::bits(shift, 16), &values, width, self.damage.word()];
        self.kernels.for_tiles("write_values", plan.pages.len(), &[&from[..], to].concat())?;
        Ok(Column { data_type, len, domain, values, width, validity: None })
    }

    fn plan(&self, stretches: Vec<Stretch>, format: Format) -> Result<Plan> {
        let mut plan = Plan::default();
        // The latest, as the numbers of its chunk and of its table.
        let mut dictionary = None;
        for (page, stretch) in self.pages.list.iter().zip(stretches) {
            if stretch.count == 0 {
                continue;
            }
            let own = plan.tables.len();
            let (source, table) = match page.contents {
                Contents::Dictionary | Contents::Plain => {
                    if stretch.len() < format.least_bytes(stretch.count) {
                        // The page may seem short only because it could not be decompressed.
                        self.damage.check()?;
                        let chunk = &self.pages.chunks[stretch.chunk];
                        return Err(chunk.damaged("a page is too short for its values"));
                    }
                    plan.tables.push(stretch);
                    (Source::InOrder, Some(own))
                }
                Contents::Deltas => {
                    let at = page.expanded_at;
                    let end = at + format.least_bytes(stretch.count);
                    plan.deltas.push((stretch, at));
                    plan.tables.push(Stretch { at, end, ..stretch });
                    (Source::InOrder, Some(own))
                }
                Contents::Indices => {
                    let of_this_chunk = dictionary.filter(|&(chunk, _)| chunk == stretch.chunk);
                    (Source::Indices, of_this_chunk.map(|(_, table)| table))
                }
                Contents::BooleanRuns => (Source::BooleanRuns, None),
            };
            if page.contents == Contents::Dictionary {
                dictionary = Some((stretch.chunk, own));
            } else {
                plan.plain_values += if table == Some(own) { stretch.count } else { 0 };
                plan.pages.push((stretch, source, table));
            }
        }
        Ok(plan)
    }

    fn expand(&self, deltas: &[(Stretch, usize)], format: Format) -> Result<()> {
        if deltas.is_empty() {
            return Ok(());
        }
        let pages = upload_fields(self.job, deltas.iter().flat_map(|&(page, to)| page.and([to])))?;
        let args = args![&pages, &self.pages.bytes, format.least_bytes(1), self.damage.word()];
        self.job.kernels(DELTAS_PROGRAM)?.for_tiles("expand_deltas", deltas.len(), args)
    }

    fn numbers(&self, tables: &[Stretch], numbers: Numbers, encoder: &Encoder) -> Result<Tables> {
        let domain = match numbers.stride {
            _ if encoder.data_type.is_floating() => Domain::Float,
            1 => Domain::Integer(Range::BOOLEAN),
            _ => Domain::Integer(self.range(tables, numbers)?),
        };
        let starts = tables.iter().map(|table| table.at).collect();
        Ok(Tables { domain, plain: self.pages.bytes.clone(), numbers, starts })
    }

    /// The footer's statistics would be cheaper, but a wrong range would let kernels out of their bounds.
    fn range(&self, tables: &[Stretch], numbers: Numbers) -> Result<Range> {
        let listed = upload_fields(self.job, tables.iter().flat_map(|table| table.and([])))?;
        let ranges = self.job.allocate(tables.len(), size_of::<[i128; 2]>())?;
        let args =
            [&args![&listed, &self.pages.bytes][..], &numbers.args(), args![&ranges]].concat();
        self.kernels.for_tiles("find_ranges", tables.len(), &args)?;
        let ranges = self.job.download::<[i128; 2]>(&ranges, tables.len())?.into_iter();
        Ok(ranges
            .map(|[lo, hi]| Range::new(lo, hi))
            .reduce(Range::union)
            .unwrap_or(Range::single(0)))
    }
}
