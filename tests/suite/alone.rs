//! For tests of what a whole process shares: device memory, the drivers, what routing has learnt.

use std::path::Path;
use std::process::Command;

const MARK: &str = "LANESQL_TEST_IS_ALONE";

pub fn is_already_alone() -> bool {
    std::env::var_os(MARK).is_some()
}

/// Whether the calling test has a process to itself. If not, this runs it in one and checks that it
/// passes, and the caller has nothing left to do.
pub fn is_alone() -> bool {
    is_alone_with_cache(None)
}

/// As [`is_alone`], with a folder of its own for kernels and rates.
pub fn is_alone_with_cache(folder: Option<&Path>) -> bool {
    if is_already_alone() {
        return true;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]).env(MARK, "1");
    command.envs(folder.map(|folder| ("LANESQL_CACHE_DIR", folder)));
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && printed.contains(" 1 passed"), "{printed}");
    false
}

/// Waits for something that another thread is about to bring about.
pub async fn eventually(what: &str, condition: impl Fn() -> bool) {
    for _ in 0..12_000 {
        if condition() {
            return;
        }
        tokio::task::yield_now().await;
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    panic!("it never happened that {what}");
}
