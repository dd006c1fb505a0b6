//! JSON, with an object on each line.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{Array, AsArray, Float64Array, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::json::writer::{
    Encoder, EncoderFactory, EncoderOptions, LineDelimited, NullableEncoder, WriterBuilder,
    make_encoder,
};
use datafusion::common::config::JsonOptions;
use lanesql_engine::chunks::chunks;

use super::compression::Compression;
use super::{Output, TEXT_CHUNK_BYTES, feed};
use crate::threads::{blocking, in_parallel};
use crate::{Batches, Result};

#[derive(Debug)]
pub struct Writer {
    compression: Compression,
    floats: NonFinite,
}

impl Writer {
    pub fn new(options: &JsonOptions, is_table: bool) -> Self {
        let compression =
            Compression { kind: options.compression, level: options.compression_level };
        Self { compression, floats: NonFinite { are_refused: is_table } }
    }

    pub async fn write(
        &self,
        rows: Batches,
        Output { path, budget, .. }: Output<'_>,
    ) -> Result<()> {
        let Self { compression, floats } = *self;
        let lines = move |batches| lines(batches, floats);
        let file = blocking(move || Ok(compression.create(&path)?)).await?;
        let texts = in_parallel(chunks(rows, usize::MAX, TEXT_CHUNK_BYTES), budget.threads, lines);
        let file = feed(texts, file, |file, text| Ok(file.writer().write_all(&text)?)).await?;
        blocking(move || Ok(file.finish().map(drop)?)).await
    }
}

/// A NULL has its key, or a column of them would be lost.
fn lines(batches: Vec<RecordBatch>, floats: NonFinite) -> Result<Vec<u8>> {
    let builder =
        WriterBuilder::new().with_explicit_nulls(true).with_encoder_factory(Arc::new(floats));
    let mut writer = builder.build::<_, LineDelimited>(Vec::new());
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    Ok(writer.into_inner())
}

/// Writes `NaN` and `Infinity` as Python and DuckDB do, where Arrow would write `null`.
#[derive(Debug, Clone, Copy)]
struct NonFinite {
    are_refused: bool,
}

impl EncoderFactory for NonFinite {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        static STOCK: LazyLock<EncoderOptions> = LazyLock::new(EncoderOptions::default);
        if !array.data_type().is_floating() {
            return Ok(None);
        }
        let values: Float64Array = cast(array, &DataType::Float64)?.as_primitive().clone();
        if self.are_refused && values.iter().flatten().any(|value| !value.is_finite()) {
            let cause = "an external table of JSON cannot hold NaN or an infinity";
            return Err(ArrowError::JsonError(cause.to_owned()));
        }
        let floats = Floats { values, finite: make_encoder(field, array, &STOCK)? };
        Ok(Some(NullableEncoder::new(Box::new(floats), array.logical_nulls())))
    }
}

struct Floats<'a> {
    values: Float64Array,
    finite: NullableEncoder<'a>,
}

impl Encoder for Floats<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        match self.values.value(row) {
            f64::INFINITY => out.extend(b"Infinity"),
            f64::NEG_INFINITY => out.extend(b"-Infinity"),
            value if value.is_nan() => out.extend(b"NaN"),
            _ => self.finite.encode(row, out),
        }
    }
}
