//! Writes the TPC-DS tables as Parquet.

use std::fs::File;
use std::path::Path;

use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::properties::WriterProperties;
use rayon::prelude::*;

use crate::Result;
use crate::tpcds_tables::{Part, parts};

/// A folder for each table, in `folder`.
pub fn write(folder: &Path, scale: f64) -> Result<()> {
    let write = |part| write_part(folder, part).map_err(|error| error.to_string());
    Ok(parts(scale)?.into_par_iter().with_max_len(1).try_for_each(write)?)
}

fn write_part(folder: &Path, Part { table, number, batches }: Part) -> Result<()> {
    std::fs::create_dir_all(folder.join(table))?;
    let file = File::create(folder.join(table).join(format!("{number:04}.parquet")))?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = ArrowWriter::try_new(file, batches.schema(), Some(properties))?;
    for batch in batches {
        writer.write(&batch?)?;
    }
    writer.close()?;
    Ok(())
}
