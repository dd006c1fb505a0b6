//! Parquet files as a source of cached columns.

use lanesql_gpu_ops::{Job, Result};

use super::{Columns, Reader};
use crate::chunks::runs;
use crate::input::ReadContext;
use crate::input::parquet::{Decoder, ParquetTable, RowGroup, Wanted};
use crate::parts::Part;
use crate::runtime::cache::ColumnData;

pub fn data(table: &ParquetTable, part: &Part) -> ColumnData {
    let (url, files) = (table.url.clone(), table.files.clone());
    ColumnData::Files { url, files, field: part.root.clone(), reading: None }
}

pub fn open<'a>(
    table: &'a ParquetTable,
    job: &Job,
    context: &ReadContext,
) -> Result<impl Reader + use<'a>> {
    let row_groups = table.open(job, context)?;
    let chunks = runs(row_groups.iter().map(RowGroup::rows), job.device().rows_per_chunk());
    Ok(ParquetReader {
        parts: &table.parts,
        chunks: chunks.into_iter().map(|run| row_groups[run].to_vec()).collect(),
        decoder: Decoder::new(job, context, &table.name),
    })
}

struct ParquetReader<'a> {
    parts: &'a [Part],
    chunks: Vec<Vec<RowGroup>>,
    decoder: Decoder,
}

impl Reader for ParquetReader<'_> {
    fn chunk_rows(&self) -> Vec<usize> {
        self.chunks.iter().map(|groups| groups.iter().map(RowGroup::rows).sum()).collect()
    }

    fn read(&self, positions: Vec<usize>) -> Result<Columns<'_>> {
        let wanted = positions.iter().flat_map(|&position| {
            let part = &self.parts[position];
            (self.chunks.iter().cloned())
                .map(|row_groups| Wanted { part: part.clone(), row_groups })
        });
        let rows = self.chunk_rows().into_iter().fold(0, usize::saturating_add);
        let columns = self.decoder.clone().columns(wanted.collect(), rows);
        let positions = positions
            .into_iter()
            .flat_map(|position| std::iter::repeat_n(position, self.chunks.len()));
        Ok(Box::new(positions.zip(columns).map(|(position, column)| Ok((position, column?)))))
    }
}
