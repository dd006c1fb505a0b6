//! Runs seeds in processes of their own, one for each core.
//!
//! Threads would not do: a driver may compile one kernel at a time in a process, dictionaries are
//! switched off for a whole process, and a crash should cost only the seed that caused it.

use std::io::{BufRead, BufReader, Read, Seek};
use std::ops::Range;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use lanesql::Kernels;
use tokio::runtime::{Builder, Runtime};

use super::case::{Case, Outcome};
use crate::answers::setting;

/// Tells a process that it is a worker, and for which seeds.
const SEEDS: &str = "LANESQL_TEST_WORKER_SEEDS";

/// Precedes each outcome that a worker prints.
const MARK: &str = "outcome: ";

/// Enough to repay starting a driver, and few enough that the cores finish together.
const MOST_SEEDS_EACH: u64 = 80;

pub fn runtime() -> Runtime {
    Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
}

/// Whether this process is a worker. If so it has done its work, and the caller has none left.
pub fn served(kernels: Kernels) -> bool {
    let Some(seeds) = setting::<String>(SEEDS) else { return false };
    let runtime = runtime();
    for seed in serde_json::from_str::<Range<u64>>(&seeds).unwrap() {
        let outcome = runtime.block_on(async { Case::new(seed).await.run(kernels).await });
        println!("{MARK}{}", serde_json::to_string(&outcome).unwrap());
    }
    true
}

/// Has workers run the calling test, and passes on each seed's outcome as it comes.
pub fn run(seeds: Range<u64>, report: impl Fn(u64, Outcome) + Sync) {
    let test = std::thread::current().name().unwrap().to_owned();
    let cores = std::thread::available_parallelism().unwrap().get() as u64;
    let each = (seeds.end - seeds.start).div_ceil(cores).clamp(1, MOST_SEEDS_EACH);
    let starts = Mutex::new(seeds.clone().step_by(each as usize));
    let next_start = || starts.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..cores {
            scope.spawn(|| {
                while let Some(start) = next_start() {
                    let mut left = start..seeds.end.min(start + each);
                    while !left.is_empty() {
                        run_worker(&test, &mut left, &report);
                    }
                }
            });
        }
    });
}

/// Takes seeds from `left` until none is, or one kills the worker.
fn run_worker(test: &str, left: &mut Range<u64>, report: &impl Fn(u64, Outcome)) {
    let mut messages = tempfile::tempfile().unwrap();
    let mut worker = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", test, "--nocapture"])
        .env(SEEDS, serde_json::to_string(left).unwrap())
        .env("RUST_BACKTRACE", "0")
        .stdout(Stdio::piped())
        .stderr(messages.try_clone().unwrap())
        .spawn()
        .unwrap();
    for line in BufReader::new(worker.stdout.take().unwrap()).lines() {
        if let Some((_, outcome)) = line.unwrap().split_once(MARK) {
            report(left.next().unwrap(), serde_json::from_str(outcome).unwrap());
        }
    }
    let status = worker.wait().unwrap();
    if let Some(seed) = left.next() {
        let mut printed = Vec::new();
        messages.rewind().and_then(|()| messages.read_to_end(&mut printed)).unwrap();
        let last = String::from_utf8_lossy(&printed[printed.len().saturating_sub(600)..]);
        report(seed, Outcome::Different(format!("the process ended with {status}: {last}")));
    }
}
