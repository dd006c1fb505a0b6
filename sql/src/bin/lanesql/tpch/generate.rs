//! Writes the tables as Parquet files, once.

use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};
use lanesql::arrow::array::RecordBatchReader;
use lanesql::datafusion::parquet::arrow::ArrowWriter;
use lanesql::datafusion::parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves,
};
use lanesql::datafusion::parquet::basic::Compression;
use lanesql::datafusion::parquet::file::properties::WriterProperties;
use rayon::prelude::*;

use crate::Result;
use crate::output::note;

/// Rows in a row group, each of which one thread generates and encodes.
const ROWS_PER_PART: f64 = 500_000.0;

type Batches = Box<dyn RecordBatchReader>;

pub struct Table {
    pub name: &'static str,
    /// Its rows at scale factor 1, or 0 if it has a few at any scale.
    rows: f64,
    /// One of so many parts, counted from 1, at a scale.
    part: fn(f64, i32, i32) -> Batches,
}

macro_rules! table {
    ($name:literal, $rows:literal, $generator:ident, $arrow:ident) => {
        Table {
            name: $name,
            rows: $rows,
            part: |scale, part, parts| {
                Box::new(tpchgen_arrow::$arrow::new(tpchgen::generators::$generator::new(
                    scale, part, parts,
                )))
            },
        }
    };
}

pub const TABLES: [Table; 8] = [
    table!("region", 0.0, RegionGenerator, RegionArrow),
    table!("nation", 0.0, NationGenerator, NationArrow),
    table!("supplier", 1e4, SupplierGenerator, SupplierArrow),
    table!("customer", 1.5e5, CustomerGenerator, CustomerArrow),
    table!("part", 2e5, PartGenerator, PartArrow),
    table!("partsupp", 8e5, PartSuppGenerator, PartSuppArrow),
    table!("orders", 1.5e6, OrderGenerator, OrderArrow),
    table!("lineitem", 6e6, LineItemGenerator, LineItemArrow),
];

/// Makes sure that every table has its file, and returns the folder that they are in.
pub fn ensure_files(root: &Path, scale: f64) -> Result<PathBuf> {
    let folder = root.join(format!("sf{scale}"));
    let missing: Vec<_> = TABLES.iter().filter(|table| !table.path(&folder).exists()).collect();
    if missing.is_empty() {
        return Ok(folder);
    }
    note!("Generating scale factor {scale} in {}", folder.display());
    let parts = missing.iter().map(|table| table.parts(scale) as u64).sum();
    let style = ProgressStyle::with_template("{msg:9} {wide_bar} {percent}%, {eta} left")?;
    let progress = ProgressBar::new(parts).with_style(style);
    for table in missing {
        progress.set_message(table.name);
        let written = table.write(&folder, scale, &progress);
        written
            .map_err(|error| format!("cannot write {}: {error}", table.path(&folder).display()))?;
    }
    progress.finish_and_clear();
    Ok(folder)
}

impl Table {
    pub fn path(&self, folder: &Path) -> PathBuf {
        folder.join(self.name).with_extension("parquet")
    }

    fn parts(&self, scale: f64) -> i32 {
        (self.rows * scale / ROWS_PER_PART).ceil().max(1.0) as i32
    }

    /// The file gets its name last, so an interrupted run leaves nothing that would be reused.
    fn write(&self, folder: &Path, scale: f64, progress: &ProgressBar) -> Result<()> {
        std::fs::create_dir_all(folder)?;
        let unfinished =
            tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        let parts = self.parts(scale);
        let part = |number| (self.part)(scale, number, parts);
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let writer =
            ArrowWriter::try_new(unfinished.as_file(), part(1).schema(), Some(properties))?;
        let (mut file, encoders) = writer.into_serialized_writer()?;

        let numbers: Vec<_> = (1..=parts).collect();
        for wave in numbers.chunks(rayon::current_num_threads()) {
            let encoded =
                wave.par_iter().map(|&number| encode(part(number), &encoders, number as usize - 1));
            for columns in encoded.collect::<Result<Vec<_>>>()? {
                let mut row_group = file.next_row_group()?;
                columns
                    .into_iter()
                    .try_for_each(|column| column.append_to_row_group(&mut row_group))?;
                row_group.close()?;
                progress.inc(1);
            }
        }
        file.close()?;
        unfinished.persist(self.path(folder))?;
        Ok(())
    }
}

fn encode(
    batches: Batches,
    encoders: &ArrowRowGroupWriterFactory,
    row_group: usize,
) -> Result<Vec<ArrowColumnChunk>> {
    let schema = batches.schema();
    let mut writers = encoders.create_column_writers(row_group)?;
    for batch in batches {
        // No column is nested, so each has one writer.
        for ((writer, field), array) in
            writers.iter_mut().zip(schema.fields()).zip(batch?.columns())
        {
            compute_leaves(field, array)?.iter().try_for_each(|leaf| writer.write(leaf))?;
        }
    }
    Ok(writers.into_iter().map(|writer| writer.close()).collect::<Result<_, _>>()?)
}
