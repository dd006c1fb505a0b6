//! What work costs on this machine, as it is kept beside the compiled kernels.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// Names the layout. A file that cannot be read as that is measured again.
const FILE: &str = "calibration-v3.json";

/// A runtime's calibrations.
pub struct Calibrations {
    file: Option<PathBuf>,
    /// By the value of `gpu.device`, which is all that is known of a device until its driver starts.
    known: OnceLock<Mutex<BTreeMap<String, Calibration>>>,
    is_checked: AtomicBool,
}

/// The rates that `auto` mode estimates by, measured on one device and this machine's CPU.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Calibration {
    pub(crate) device: String,
    pub(crate) rates: Rates,
}

/// Seconds for one of each thing.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Rates {
    /// Loading the driver and making a context.
    pub startup: f64,
    /// Compiling one program.
    pub compile: f64,
    /// The launches and round trips of one pipeline, however few its rows.
    pub pipeline: f64,
    /// A byte of Arrow, on all threads.
    pub encode: f64,
    /// A byte on the link.
    pub link: f64,
    /// A value of a result, from device memory into Arrow, on one thread.
    pub download: f64,
    /// A value decoded from Parquet, on one thread.
    pub parquet: f64,
    /// The same from a file's bytes to a column on the device, by its kernels.
    pub device_parquet: f64,
    pub device: Operators,
    /// On one thread.
    pub cpu: Operators,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Operators {
    /// A value scanned, filtered or summed.
    pub value: f64,
    /// A row put into, or looked up in, a large table.
    pub hash: f64,
    pub sort: f64,
}

impl Rates {
    /// Until they are measured: a modest card beside a fast processor, so that doubt favours the CPU.
    pub const ASSUMED: Self = Self {
        startup: 0.6,
        compile: 0.1,
        pipeline: 3e-4,
        encode: 5e-11,
        link: 1e-10,
        download: 3e-9,
        parquet: 4e-9,
        device_parquet: 3e-10,
        device: Operators { value: 2e-11, hash: 5e-10, sort: 2e-9 },
        cpu: Operators { value: 1e-9, hash: 2e-8, sort: 5e-8 },
    };
}

impl Calibration {
    /// The name of the device that it was measured on.
    pub fn device(&self) -> &str {
        &self.device
    }

    /// Each rate for a person to read: what it is, its value, and the value's unit.
    pub fn rates(&self) -> Vec<(&'static str, f64, &'static str)> {
        let Rates {
            startup, compile, pipeline, encode, link, download, parquet, device, cpu, ..
        } = self.rates;
        let millions = |seconds: f64| 1e-6 / seconds;
        vec![
            ("starting the driver", startup * 1e3, "ms"),
            ("compiling a program", compile * 1e3, "ms"),
            ("launching a pipeline", pipeline * 1e3, "ms"),
            ("encoding Arrow", 1e-9 / encode, "GB/s"),
            ("the link", 1e-9 / link, "GB/s"),
            ("one CPU thread: downloading results", millions(download), "M values/s"),
            ("device: scanning", millions(device.value), "M values/s"),
            ("device: joining and grouping", millions(device.hash), "M rows/s"),
            ("device: sorting", millions(device.sort), "M rows/s"),
            ("device: decoding Parquet", millions(self.rates.device_parquet), "M values/s"),
            ("one CPU thread: scanning", millions(cpu.value), "M values/s"),
            ("one CPU thread: joining and grouping", millions(cpu.hash), "M rows/s"),
            ("one CPU thread: sorting", millions(cpu.sort), "M rows/s"),
            ("one CPU thread: decoding Parquet", millions(parquet), "M values/s"),
        ]
    }
}

impl Calibrations {
    pub fn new(cache_folder: Option<&Path>) -> Self {
        let file = cache_folder.map(|folder| folder.join(FILE));
        Self { file, known: OnceLock::new(), is_checked: false.into() }
    }

    pub fn get(&self, device_setting: &str) -> Option<Calibration> {
        self.known().lock().get(device_setting).cloned()
    }

    pub fn rates(&self, device_setting: &str) -> Rates {
        self.known().lock().get(device_setting).map_or(Rates::ASSUMED, |known| known.rates)
    }

    /// Puts it to use. If the file cannot be written, it lasts as long as the runtime.
    pub fn insert(&self, device_setting: &str, calibration: Calibration) {
        let mut known = self.known().lock();
        known.extend(self.read_file());
        known.insert(device_setting.to_owned(), calibration);
        if let Err(error) = self.write_file(&known) {
            tracing::warn!(%error, "the calibration was not saved");
        }
    }

    /// Takes on to measure the rates if they are missing, and says whether the caller is the first to.
    pub fn start_check(&self) -> bool {
        !self.is_checked.swap(true, Ordering::Relaxed)
    }

    fn known(&self) -> &Mutex<BTreeMap<String, Calibration>> {
        self.known.get_or_init(|| Mutex::new(self.read_file()))
    }

    fn read_file(&self) -> BTreeMap<String, Calibration> {
        let contents = self.file.as_ref().and_then(|file| std::fs::read(file).ok());
        let mut known: BTreeMap<_, Calibration> =
            contents.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        known.retain(|_, calibration| {
            calibration.rates().iter().all(|(_, value, _)| value.is_normal() && *value > 0.0)
        });
        known
    }

    fn write_file(&self, known: &BTreeMap<String, Calibration>) -> std::io::Result<()> {
        let file = self.file.as_ref().ok_or(std::io::ErrorKind::NotFound)?;
        lanesql_gpu_ops::write_cache_file(file, &serde_json::to_vec_pretty(known)?)
    }
}
