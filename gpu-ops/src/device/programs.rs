//! Compiled programs, cached in memory and on disk.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::disk_cache::{self, read_binary, write_binary};
use super::driver::{BuildLog, Program};
use super::file_lock::FileLock;
use super::{Device, DeviceInfo};
use crate::{Error, Result, timeline};

/// How long to wait for another process that is compiling the same program.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// The most times that a build which fails for no stated reason is tried.
const BUILD_ATTEMPTS: usize = 4;

/// One `.cl` file of this crate.
#[derive(Debug)]
pub struct SourceFile {
    pub name: &'static str,
    pub text: &'static str,
}

/// The `.cl` file of that name beside the calling module.
macro_rules! source_file {
    ($name:literal) => {
        &$crate::device::SourceFile { name: $name, text: include_str!($name) }
    };
}
pub(crate) use source_file;

/// The files of a program that is the same for every query. `crate::fixed` lists them all.
pub type FixedProgram = &'static [&'static SourceFile];

const PRELUDE: &SourceFile = source_file!("prelude.cl");

/// Follows a user's source, which may have no kernel of its own. Not every driver survives that.
const ANY_KERNEL: &str = "kernel void lanesql_any_kernel(global int* unused) {}";

/// What a program is made of, in this order.
#[derive(Debug, Clone, Default)]
pub struct ProgramSource {
    /// A user's own source, which sees none of this crate's.
    pub preamble: String,
    pub files: Vec<&'static SourceFile>,
    pub generated: String,
    /// The most registers that a work-item may take, where the compiler can be told.
    pub most_registers: Option<usize>,
}

impl ProgramSource {
    pub fn fixed(files: FixedProgram) -> Self {
        Self { files: files.to_vec(), ..Self::default() }
    }

    /// A whole program of a user's own.
    pub fn of_user(source: String) -> Self {
        Self { preamble: source, ..Self::default() }
    }

    fn key(&self) -> Key {
        let names = self.files.iter().map(|file| file.name).collect();
        (names, [&*self.preamble, &self.generated].join("\0"))
    }

    fn text(&self) -> String {
        let is_users = self.files.is_empty() && self.generated.is_empty();
        let first = if is_users { ANY_KERNEL } else { PRELUDE.text };
        let texts = [first].into_iter().chain(self.files.iter().map(|file| file.text));
        self.preamble.clone() + &texts.chain([&*self.generated]).collect::<Vec<_>>().join("\n")
    }

    fn options(&self, device: &DeviceInfo) -> String {
        let DeviceInfo { group_size, nvidia_generation, .. } = *device;
        let limit = self.most_registers.filter(|_| nvidia_generation > 0);
        let limit = limit.map(|most| format!(" -cl-nv-maxrregcount={most}")).unwrap_or_default();
        // Without -w some drivers print warnings on the host program's stderr.
        format!(
            "-cl-std=CL1.2 -w -DGROUP_SIZE={group_size} -DNVIDIA_GENERATION={nvidia_generation}{limit}"
        )
    }
}

/// A program is identified by its files' names and its other text.
type Key = (Vec<&'static str>, String);

/// Each program has its own lock: threads that want the same one compile it once.
type Slot = Arc<Mutex<Option<Arc<Program>>>>;

#[derive(Default)]
pub struct Programs(Mutex<HashMap<Key, Slot>>);

impl Device {
    /// The program, with the time it took if it was compiled.
    pub(crate) fn program(
        &self,
        parts: &ProgramSource,
    ) -> Result<(Arc<Program>, Option<Duration>)> {
        let context = self.context()?;
        let slot = Arc::clone(context.programs.0.lock().entry(parts.key()).or_default());
        let mut slot = slot.lock();
        if let Some(program) = &*slot {
            return Ok((Arc::clone(program), None));
        }

        let (source, options) = (parts.text(), parts.options(self.info()));
        let path = self.cache_path(&source, &options);
        let load = || context.driver.load(&read_binary(path.as_deref()?)?, &options).ok();
        let (mut loaded, mut _lock) = (load(), None);
        if loaded.is_none() {
            _lock = path.as_deref().and_then(|path| FileLock::take(path, LONGEST_WAIT));
            loaded = load();
        }
        let (program, compile_time) = match loaded {
            Some(program) => (program, None),
            None => {
                let start = Instant::now();
                tracing::trace!(generated = parts.generated, "compiling");
                let program = until_conclusive(|| context.driver.compile(&source, &options))?;
                if let Some(path) = path
                    && let Some(binary) = program.binary()
                    && let Err(error) = write_binary(&path, &binary)
                {
                    tracing::warn!(%error, path = %path.display(), "a compiled kernel was not saved");
                }
                (program, Some(timeline::note_since(start, "compile", "program")))
            }
        };
        Ok((Arc::clone(slot.insert(Arc::new(program))), compile_time))
    }

    /// Whether the program is in the cache folder. This does not start the device.
    pub(crate) fn has_saved(&self, parts: &ProgramSource) -> bool {
        self.cache_path(&parts.text(), &parts.options(self.info()))
            .is_some_and(|path| path.exists())
    }

    fn cache_path(&self, source: &str, options: &str) -> Option<PathBuf> {
        let info = self.info();
        let identity = [&info.platform, &info.name, &info.driver, options, source].join("\0");
        Some(disk_cache::path_of(self.cache_folder.as_deref()?, &identity))
    }
}

/// PoCL fails a build, and finds no fault in the source, when another process is building the same.
/// Processes with different cache folders share no [lock](FileLock), but do share the driver's own.
fn until_conclusive<T>(mut build: impl FnMut() -> Result<Result<T, BuildLog>>) -> Result<T> {
    let is_unexplained =
        |log: &str| log.contains("CL_BUILD_PROGRAM_FAILURE") && !log.contains("error");
    let mut attempts = 1..BUILD_ATTEMPTS;
    loop {
        match build()? {
            Err(BuildLog(log)) if is_unexplained(&log) && attempts.next().is_some() => {}
            outcome => return outcome.map_err(|BuildLog(log)| Error::Build(log)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_build_that_fails_for_no_reason_is_tried_again() {
        let unexplained = "CL_BUILD_PROGRAM_FAILURE, build log: Device cpu failed to build";
        let explained = "CL_BUILD_PROGRAM_FAILURE, build log: error: expected ';'";
        for (log, failures, expected) in [
            (unexplained, 2, (true, 3)),
            (unexplained, usize::MAX, (false, BUILD_ATTEMPTS)),
            (explained, 1, (false, 1)),
            ("CL_OUT_OF_RESOURCES", 1, (false, 1)),
        ] {
            let mut builds = 0;
            let outcome = until_conclusive(|| {
                builds += 1;
                Ok(if builds > failures { Ok(()) } else { Err(BuildLog(log.to_owned())) })
            });
            assert_eq!((outcome.is_ok(), builds), expected, "{log}");
        }
    }
}
