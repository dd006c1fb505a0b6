//! Workers, as processes of their own on loopback.

mod answers;
mod failures;
mod placement;
mod safety;

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStderr, Command, Stdio};

use crate::runtimes::interpreting;
use datafusion::prelude::SessionConfig;
use lanesql::{Cluster, Mode, Session, SessionBuilder};
use tempfile::TempDir;

use crate::program::lanesql;
use crate::results::run;

/// With these, tables of a few thousand rows are divided, and joined both by broadcast and by shuffle.
const SMALL_SHARES: [(&str, &str); 4] = [
    ("datafusion.execution.target_partitions", "2"),
    ("datafusion.optimizer.repartition_file_min_size", "100"),
    ("datafusion.optimizer.hash_join_single_partition_threshold", "20000"),
    ("datafusion.optimizer.hash_join_single_partition_threshold_rows", "1000"),
];

/// A running `lanesql worker`, which is killed when it is dropped.
struct Process {
    child: Child,
    messages: Lines<BufReader<ChildStderr>>,
    url: String,
}

/// The command that starts a worker on a free port.
fn worker<'a>(args: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = lanesql(["worker", "--listen", "127.0.0.1:0"].into_iter().chain(args));
    command.env_remove("LANESQL_TOKEN");
    command
}

impl Process {
    fn start(mut command: Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let messages = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut process = Self { child, messages, url: String::new() };
        process.url = process.says("Listening on ");
        process
    }

    /// Workers that may read what is under `folder`.
    fn reading<const N: usize>(folder: &str) -> [Self; N] {
        std::array::from_fn(|_| Self::start(worker(["--allow-dir", folder])))
    }

    /// Waits for a message that starts so, and gives the rest of it.
    fn says(&mut self, start: &str) -> String {
        let mut others = String::new();
        for line in self.messages.by_ref().map(Result::unwrap) {
            match line.strip_prefix(start) {
                Some(rest) => return rest.to_owned(),
                None => others += &line,
            }
        }
        panic!("the worker never said {start:?}, but: {others}");
    }

    fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    fn exit_code(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}

fn urls(workers: &[Process]) -> Vec<&str> {
    workers.iter().map(|worker| worker.url.as_str()).collect()
}

fn builder(cluster: Cluster, mode: Mode) -> SessionBuilder {
    let config = SessionConfig::new().with_information_schema(true);
    let config =
        SMALL_SHARES.iter().fold(config, |config, (key, value)| config.set_str(key, value));
    interpreting().with_config(config).with_mode(mode).with_cluster(cluster)
}

fn session(workers: &[Process], mode: Mode) -> Session {
    builder(Cluster::new(urls(workers)).unwrap(), mode).build()
}

/// A temporary folder, and its path.
fn folder() -> (TempDir, String) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().to_str().unwrap().to_owned();
    (folder, path)
}

/// Writes a query's rows to a Parquet file, in row groups of so many rows.
async fn write_parquet(session: &Session, query: &str, path: &str, rows: usize) {
    let options = format!("OPTIONS ('format.max_row_group_size' '{rows}')");
    run(session, &format!("COPY ({query}) TO '{path}' STORED AS PARQUET {options}")).await;
}

fn local() -> Session {
    Session::builder().with_mode(Mode::Off).build()
}

async fn analyzed(session: &Session, sql: &str) -> String {
    run(session, &format!("EXPLAIN ANALYZE {sql}")).await.join("\n")
}

/// What EXPLAIN ANALYZE shows of each task that ran on `worker`, from its device on.
fn tasks_of<'a>(explained: &'a str, worker: &Process) -> Vec<&'a str> {
    let heading = format!(": worker {}, on ", worker.url);
    let tasks =
        explained.split(&heading).skip(1).map(|rest| rest.split(": worker ").next().unwrap());
    tasks.map(|task| task.split("in all, metrics").next().unwrap()).collect()
}
