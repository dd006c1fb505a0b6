//! Parquet decoded on the device, against the `parquet` crate's reader.

mod damage;
mod settings;
mod writers;

use arrow::array::{ArrayRef, RecordBatch, new_empty_array};
use arrow::compute::concat;
use arrow::error::ArrowError;
use bytes::Bytes;
use lanesql_gpu_ops::parquet::{ColumnChunk, Location, Pages};
use lanesql_gpu_ops::{Column, Encoder, Job, Result};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};

const NAME: &str = "a.parquet";

const VERSIONS: [WriterVersion; 2] = [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0];

fn codecs() -> [Compression; 5] {
    use Compression::*;
    [UNCOMPRESSED, SNAPPY, LZ4_RAW, ZSTD(Default::default()), GZIP(Default::default())]
}

/// How a writer is told to store values.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Values {
    In(Encoding),
    Dictionary,
    /// A dictionary that is soon full, after which the chunk goes on plain.
    DictionaryThenPlain,
}

impl Values {
    fn properties(self, version: WriterVersion, codec: Compression) -> WriterPropertiesBuilder {
        let properties = WriterProperties::builder().set_writer_version(version);
        let properties = properties.set_compression(codec).set_write_batch_size(50);
        match self {
            Self::In(encoding) => properties.set_dictionary_enabled(false).set_encoding(encoding),
            Self::Dictionary => properties.set_encoding(Encoding::PLAIN),
            Self::DictionaryThenPlain => {
                properties.set_encoding(Encoding::PLAIN).set_dictionary_page_size_limit(40)
            }
        }
    }
}

#[derive(Clone)]
struct File {
    bytes: Bytes,
    footer: ArrowReaderMetadata,
}

impl File {
    fn new(bytes: Vec<u8>) -> Self {
        let bytes = Bytes::from(bytes);
        Self { footer: ArrowReaderMetadata::load(&bytes, Default::default()).unwrap(), bytes }
    }

    /// Of one column, which is required if it has no NULL.
    fn of(array: &ArrayRef, properties: WriterPropertiesBuilder) -> Self {
        let batch = RecordBatch::try_from_iter([("x", array.clone())]).unwrap();
        let properties = Some(properties.build());
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), properties).unwrap();
        writer.write(&batch).unwrap();
        Self::new(writer.into_inner().unwrap())
    }

    fn chunks(&self, column: usize) -> Result<Vec<(ColumnChunk, Location)>> {
        let data_type = self.footer.schema().field(column).data_type();
        let chunks = self.footer.metadata().row_groups().iter().map(|group| {
            let chunk = ColumnChunk::new(NAME, self.bytes.len() as u64, group, column, data_type)?;
            let bytes = self.bytes.slice(chunk.range().start as usize..chunk.range().end as usize);
            Ok((chunk, Location::Memory(bytes)))
        });
        chunks.collect()
    }

    /// The column on the device, uploaded so many row groups at a time.
    fn decode_in_sets(&self, job: &Job, column: usize, row_groups: usize) -> Result<Column> {
        let chunks = self.chunks(column)?;
        let sets = chunks.chunks(row_groups).map(|set| Pages::upload(job, set.to_vec()));
        Encoder::new(self.footer.schema().field(column).data_type())?.decode(job, sets)
    }

    fn decode(&self, job: &Job, column: usize) -> Result<Column> {
        self.decode_in_sets(job, column, usize::MAX)
    }

    /// The column as the crate reads it.
    fn read(&self, column: usize) -> Result<ArrayRef, ArrowError> {
        let Self { bytes, footer } = self.clone();
        let mut arrays = vec![new_empty_array(footer.schema().field(column).data_type())];
        let only = ProjectionMask::roots(footer.parquet_schema(), [column]);
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, footer);
        for batch in reader.with_projection(only).build()? {
            arrays.push(batch?.column(0).clone());
        }
        concat(&Vec::from_iter(arrays.iter().map(AsRef::as_ref)))
    }

    /// Decodes a column, and checks it against the crate's reader.
    #[track_caller]
    fn check(&self, job: &Job, column: usize) -> Column {
        let decoded = self.decode(job, column).unwrap();
        assert_eq!(&decoded.to_arrow(job).unwrap(), &self.read(column).unwrap());
        decoded
    }
}
