//! Finds the NULLs, and afterwards moves the values that there are to their rows.

use super::headers::Contents;
use super::{Decoding, Stretch, upload_fields};
use crate::device::{Buffer, args};
use crate::prefix_sum::start_prefix_sum;
use crate::{Column, Result};

/// As `PREFIXED` in `levels.cl`.
const PREFIXED: usize = u32::MAX as usize;

/// A byte for each row, which is 0 for a NULL.
pub struct Nulls(Buffer);

impl Decoding<'_> {
    /// The values of each page, and the NULLs if there are any.
    pub(super) fn read_levels(&self) -> Result<(Vec<Stretch>, Option<Nulls>)> {
        let Self { job, pages, .. } = *self;
        let (mut stretches, mut with_levels, mut fields) = (Vec::new(), Vec::new(), Vec::new());
        let mut first_row = 0;
        for (index, page) in pages.list.iter().enumerate() {
            let stretch = page.stretch;
            stretches.push(Stretch { at: stretch.at + page.levels.unwrap_or(0), ..stretch });
            if page.contents == Contents::Dictionary {
                continue;
            }
            if pages.chunks[stretch.chunk].column.max_def_level() > 0 && stretch.count > 0 {
                with_levels.push(index);
                fields.extend(stretch.and([page.levels.unwrap_or(PREFIXED), first_row]));
            }
            first_row += stretch.count;
        }
        if with_levels.is_empty() {
            return Ok((stretches, None));
        }

        // The column may be required in some of the files.
        let is_valid = job.filled(pages.rows, 1, 1)?;
        let (listed, found) =
            (upload_fields(job, fields.into_iter())?, job.filled(with_levels.len(), 8, 0)?);
        let args = args![&listed, &self.pages.bytes, &is_valid, &found, self.damage.word()];
        self.kernels.for_tiles("read_levels", with_levels.len(), args)?;
        self.damage.check()?;

        let found = job.download::<[u32; 2]>(&found, with_levels.len())?;
        let mut has_nulls = false;
        for (index, [at, count]) in with_levels.into_iter().zip(found) {
            let stretch = &mut stretches[index];
            if count as usize + pages.list[index].nulls > stretch.count {
                return Err(
                    pages.chunks[stretch.chunk].damaged("a page has fewer NULLs than it says")
                );
            }
            has_nulls |= count as usize != stretch.count;
            (stretch.at, stretch.count) = (at as usize, count as usize);
        }
        Ok((stretches, has_nulls.then_some(Nulls(is_valid))))
    }

    /// The column of all rows, from that of the rows that have values.
    pub(super) fn spread(&self, dense: Column, Nulls(is_valid): &Nulls) -> Result<Column> {
        let (job, len) = (self.job, self.pages.rows);
        let words = len.div_ceil(32);
        let (validity, before) = (job.allocate(words, 4)?, job.allocate(words, 4)?);
        self.kernels.for_rows("pack_validity", words, args![is_valid, len, &validity, &before])?;
        start_prefix_sum(job, &before, words)?;
        let values = job.allocate(len, dense.width)?;
        let args = args![&dense.values, dense.width, &validity, &before, &values];
        self.kernels.for_rows("spread_values", len, args)?;
        Ok(Column { len, values, validity: Some(validity), ..dense })
    }
}
