//! Workers that are absent, die or are stopped, and queries that are cancelled.

use std::io::Read;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::thread;

use crate::runtimes::eventually;
use crate::runtimes::gpu_options;
use datafusion::physical_plan::collect;
use futures::{StreamExt, TryStreamExt};
use lanesql::{Cluster, GpuRuntime, Mode, Session, Worker};
use tiny_http::{Header, Response};
use tokio::net::TcpSocket;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::{Process, builder, folder, local, session, urls, worker, write_parquet};
use crate::http::respond;
use crate::program::{lanesql, output};
use crate::results::{assert_contains, assert_fails, lines, run};

/// Serves one Parquet file, and can keep its readers waiting. That holds a query in mid-course.
struct Tap {
    server: Arc<tiny_http::Server>,
    /// While this is locked, a request is reported and waits.
    valve: Arc<tokio::sync::Mutex<()>>,
    waiting: mpsc::UnboundedReceiver<()>,
}

/// A query whose workers are waiting for their file.
struct Held {
    valve: tokio::sync::OwnedMutexGuard<()>,
    query: JoinHandle<lanesql::Result<Vec<String>>>,
}

const SUMS: [&str; 2] = ["0|20245500", "1|20250000"];

impl Tap {
    async fn start() -> Self {
        let (_folder, path) = folder();
        let file = format!("{path}/t.parquet");
        write_parquet(&local(), "SELECT value AS n FROM range(9000)", &file, 1000).await;
        let bytes = std::fs::read(file).unwrap();
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let (valve, (report, waiting)) = (Arc::default(), mpsc::unbounded_channel());
        let tap = Self { server: server.clone(), valve: Arc::clone(&valve), waiting };
        thread::spawn(move || {
            for request in server.incoming_requests() {
                if valve.try_lock().is_err() && report.send(()).is_ok() {
                    drop(valve.blocking_lock());
                }
                let range = request.headers().iter().find(|header| header.field.equiv("Range"));
                let range = range.and_then(|range| range.value.as_str()[6..].split_once('-'));
                let part = range.map(|(first, last)| [first, last].map(|at| at.parse().unwrap()));
                let [first, last] = part.unwrap_or([0, bytes.len() - 1]);
                let place = format!("bytes {first}-{last}/{}", bytes.len());
                let response = Response::from_data(&bytes[first..=last])
                    .with_status_code(if part.is_some() { 206 } else { 200 })
                    .with_header(Header::from_bytes("Content-Range", place).unwrap());
                respond(request, response);
            }
        });
        tap
    }

    fn url(&self) -> String {
        format!("http://{}/data", self.server.server_addr())
    }

    fn sql(&self) -> String {
        format!("SELECT n % 2, sum(n) FROM '{}/t.parquet' GROUP BY 1 ORDER BY 1", self.url())
    }

    async fn hold(&mut self, session: &Session) -> Held {
        let plan = session.sql(&self.sql()).await.unwrap().create_physical_plan().await.unwrap();
        let (valve, context) =
            (self.valve.clone().lock_owned().await, session.context().task_ctx());
        let query = tokio::spawn(async move { Ok(lines(&collect(plan, context).await?)) });
        self.waiting.recv().await.unwrap();
        Held { valve, query }
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl Held {
    async fn release(self) -> lanesql::Result<Vec<String>> {
        drop(self.valve);
        self.query.await.unwrap()
    }
}

/// A session, and the notes that it has made.
fn noting(workers: &[Process]) -> (Session, Arc<Mutex<Vec<String>>>) {
    let notes = Arc::<Mutex<Vec<_>>>::default();
    let (heard, cluster) = (notes.clone(), Cluster::new(urls(workers)).unwrap());
    let hear = move |note: &str| heard.lock().unwrap().push(note.to_owned());
    (builder(cluster, Mode::Off).with_notes(hear).build(), notes)
}

#[tokio::test]
async fn a_query_without_rows_yet_is_tried_again_when_a_worker_is_killed() {
    let mut tap = Tap::start().await;
    let mut workers = Process::reading::<3>(&tap.url());
    let (session, notes) = noting(&workers);
    // The first also has the stages that are for one worker.
    for victim in [0, 2] {
        let held = tap.hold(&session).await;
        workers[victim].kill();
        assert_eq!(held.release().await.unwrap(), SUMS);
        assert_eq!(run(&session, &tap.sql()).await, SUMS);
        let notes = std::mem::take(&mut *notes.lock().unwrap());
        assert_eq!(notes.len(), 1, "the second query does not wait for it: {notes:?}");
        assert!(notes[0].starts_with(&format!("worker {} is lost", workers[victim].url)));
    }
    let held = tap.hold(&session).await;
    workers[1].kill();
    let error = held.release().await.unwrap_err().to_string();
    assert_contains(&error, &format!("worker {} is lost", workers[1].url));
}

#[tokio::test]
async fn a_result_ends_with_an_error_when_a_worker_is_killed() {
    let mut workers = [(); 3].map(|()| Process::start(worker([])));
    let numbers = session(&workers, Mode::Off).range(0..1_u64 << 50).map(|n| n + 1);
    let mut batches = numbers.stream().await.unwrap();
    batches.try_next().await.unwrap().unwrap();
    workers[1].kill();
    let error = batches.by_ref().try_for_each(async |_| Ok(())).await.unwrap_err();
    assert_contains(&error.to_string(), &format!("worker {} is lost", workers[1].url));
    assert!(batches.next().await.is_none());
}

#[tokio::test]
async fn a_worker_that_falls_silent_is_lost() {
    let mut tap = Tap::start().await;
    let workers = Process::reading::<2>(&tap.url());
    let (session, notes) = noting(&workers);
    let held = tap.hold(&session).await;
    workers[1].signal("STOP");
    assert_eq!(held.release().await.unwrap(), SUMS);
    assert_contains(&notes.lock().unwrap()[0], &format!("worker {} is lost", workers[1].url));
}

#[tokio::test]
async fn a_worker_that_cannot_be_reached_is_named() {
    // It has the port, and does not listen.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (absent, present) = (socket.local_addr().unwrap(), Process::start(worker([])));
    let client = |workers: &str, code| {
        let sql = "SELECT sum(value) AS n FROM range(5)";
        output(&mut lanesql(["--format", "csv", "--workers", workers, "-c", sql]), code)
    };
    let lost = format!("worker http://{absent} is lost: Connection refused");
    assert_contains(&client(&absent.to_string(), 1).1, &format!("Error: {lost}"));
    let (rows, messages) = client(&format!("{absent},{}", present.url), 0);
    assert_eq!(rows, "n\n10\n");
    assert_contains(&messages, &format!("Note: {lost}"));
}

#[tokio::test]
async fn sigterm_lets_running_stages_finish_and_admits_no_more() {
    let mut tap = Tap::start().await;
    let mut workers = Process::reading::<2>(&tap.url());
    let (running, notes) = noting(&workers);
    let held = tap.hold(&running).await;
    workers[1].signal("TERM");
    workers[1].says("Stopping");
    let late = session(&workers[1..], Mode::Off);
    assert_fails(&late, "SELECT sum(value) FROM range(5)", "it is stopping").await;
    assert_eq!(held.release().await.unwrap(), SUMS);
    assert_eq!(*notes.lock().unwrap(), [""; 0]);
    assert_eq!(workers[1].exit_code(), Some(0));

    let held = tap.hold(&session(&workers[..1], Mode::Off)).await;
    workers[0].signal("TERM");
    workers[0].says("Stopping");
    workers[0].signal("TERM");
    assert_eq!(workers[0].exit_code(), Some(130));
    assert_contains(&held.release().await.unwrap_err().to_string(), "is lost");
}

/// A worker stops only when it has no task left.
#[test]
fn the_tasks_of_a_client_end_with_it() {
    let mut worker = Process::start(worker([]));
    let sql = "SELECT value + 1 FROM range(1000000000000000)";
    let mut client = lanesql(["--format", "csv", "--workers", &worker.url, "-c", sql]);
    let mut client = client.stdout(Stdio::piped()).spawn().unwrap();
    client.stdout.as_mut().unwrap().read_exact(&mut [0; 100]).unwrap();
    client.kill().unwrap();
    client.wait().unwrap();
    worker.signal("TERM");
    assert_eq!(worker.exit_code(), Some(0));
}

#[tokio::test]
async fn a_worker_whose_plans_hold_all_their_threads_still_answers() {
    let plans = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let worker = Worker::builder().bind(([127, 0, 0, 1], 0).into()).await.unwrap();
    let session = builder(Cluster::new([worker.url()]).unwrap(), Mode::Off).build();
    let (release, released) = std::sync::mpsc::channel::<()>();
    plans.spawn(async move { released.recv() });
    let runtime = plans.handle().clone();
    thread::spawn(move || runtime.block_on(worker.serve_until(std::future::pending())));

    // Its refusal of a file shows that it has heard the call.
    let (_folder, path) = folder();
    write_parquet(&local(), "SELECT 1 AS n", &format!("{path}/t.parquet"), 1).await;
    assert_fails(&session, &format!("SELECT n + 1 FROM '{path}/t.parquet'"), "--allow-dir").await;
    drop(release);
    assert_eq!(run(&session, "SELECT sum(value) FROM range(5)").await, ["10"]);
    plans.shutdown_background();
}

#[tokio::test]
async fn a_batch_size_that_would_end_a_worker_is_refused() {
    let workers = [Process::start(worker([]))];
    let (session, sql) =
        (session(&workers, Mode::Off), "SELECT sum(value) FROM range(5) WHERE value > 1");
    run(&session, "SET datafusion.execution.batch_size = 9999999999999").await;
    assert_fails(&session, sql, "a batch_size of at most 1048576").await;
    run(&session, "SET datafusion.execution.batch_size = 1048576").await;
    assert_eq!(run(&session, sql).await, ["9"]);
}

/// The workers are in this process, where their memory can be seen.
#[tokio::test(flavor = "multi_thread")]
async fn cancelling_frees_the_memory_of_the_workers() {
    let (mut urls, runtime) = (Vec::new(), GpuRuntime::builder().build());
    let limits = gpu_options(Mode::Require).with_runtime(runtime);
    for _ in 0..2 {
        let worker = Worker::builder()
            .with_limits(limits.clone())
            .bind(([127, 0, 0, 1], 0).into())
            .await
            .unwrap();
        urls.push(worker.url().to_owned());
        tokio::spawn(worker.serve_until(std::future::pending()));
    }
    let device = limits.device().unwrap();
    for count in [1, 2] {
        let session = builder(Cluster::new(&urls[..count]).unwrap(), Mode::Require).build();
        let counts = session.range(0..1_u64 << 40).map(|n| n % 1000).count_by_value();
        let query = tokio::spawn(async move { counts.collect().await });
        eventually("the device is in use", || device.memory_used() > 0).await;
        query.abort();
        assert!(query.await.unwrap_err().is_cancelled());
        eventually("its memory is free", || device.memory_used() == 0).await;
    }
}
