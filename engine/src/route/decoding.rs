//! Whether Parquet is decoded on the device or on the CPU.

use lanesql_gpu_ops::Result;

use super::model::busy_threads;
use crate::error::decline;
use crate::runtime::Rates;
use crate::{GpuOptions, Mode, ParquetDecoding};

/// Decoding a column waits for the device about as often as this many pipelines do.
const PIPELINES_PER_COLUMN: f64 = 3.0;

/// The size that a value is taken to have in Arrow: a decimal's, or a short string's.
const VALUE_BYTES: f64 = 16.0;

/// With less device memory, a row group or two are decoded at a time, and each waits for its longest
/// page. At 512 MiB, TPC-H on an H100 then takes nearly twice as long as on DataFusion.
const LEAST_MEMORY: usize = 3 << 29;

#[derive(Debug, Clone, Copy)]
pub struct Decoding {
    setting: ParquetDecoding,
    /// Whether the choice is left open, and the device has too little memory to be chosen.
    is_cramped: bool,
    rates: Rates,
    threads: usize,
}

impl Decoding {
    pub fn new(options: &GpuOptions, rates: Rates, threads: usize) -> Self {
        let setting = match (options.parquet(), options.mode()) {
            (ParquetDecoding::Auto, Mode::Force | Mode::Require) => ParquetDecoding::Device,
            (setting, _) => setting,
        };
        let is_cramped = options.parquet() == ParquetDecoding::Auto
            && options.memory_limit().is_some_and(|limit| limit < LEAST_MEMORY);
        Self { setting, is_cramped, rates, threads }
    }

    /// The seconds for which the device decodes one column.
    pub fn time(&self, rows: f64) -> f64 {
        PIPELINES_PER_COLUMN * self.rates.pipeline + rows * self.rates.device_parquet
    }

    /// Declines a scan of so many rows, if it is for the CPU to decode.
    pub fn check(&self, rows: f64) -> Result<()> {
        let Rates { parquet, encode, .. } = self.rates;
        let on_cpu = rows * (parquet / busy_threads(self.threads, rows) + VALUE_BYTES * encode);
        match self.setting {
            ParquetDecoding::Cpu => Err(decline!("gpu.parquet is 'cpu'")),
            _ if self.is_cramped => Err(decline!("that is faster with so little device memory")),
            ParquetDecoding::Auto if on_cpu < self.time(rows) => {
                Err(decline!("that is estimated to be faster"))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_device_decodes_where_that_is_faster_or_asked_for() {
        let auto = Decoding {
            setting: ParquetDecoding::Auto,
            is_cramped: false,
            rates: Rates::ASSUMED,
            threads: 16,
        };
        let slow = Decoding { rates: Rates { device_parquet: 1e-8, ..auto.rates }, ..auto };
        for (decoding, rows, is_on_device) in [
            (auto, 1e4, false),
            (auto, 1e7, true),
            (slow, 1e9, false),
            (Decoding { setting: ParquetDecoding::Device, ..slow }, 1.0, true),
            (Decoding { setting: ParquetDecoding::Cpu, ..auto }, 1e9, false),
        ] {
            assert_eq!(decoding.check(rows).is_ok(), is_on_device, "{decoding:?}, {rows} rows");
        }
    }
}
