//! Runs one statement on another thread, so that it can be watched and cancelled.

use std::cell::Cell;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use lanesql::Session;
use lanesql::arrow::array::RecordBatch;
use lanesql::arrow::datatypes::SchemaRef;
use lanesql::datafusion::prelude::DataFrame;
use lanesql::statement_thread::StatementThread;
use tokio::sync::oneshot;

use super::Runner;
use super::interrupt::GRACE;
use crate::Result;
use crate::output::Format;

pub enum Event {
    Columns(SchemaRef),
    Rows(RecordBatch),
    /// With the time from the start to the last batch.
    Ended(lanesql::Result<Duration>),
}

/// What is done to a result's columns for its format's sake.
pub type Finish = fn(DataFrame) -> lanesql::Result<DataFrame>;

pub fn finish_for(format: Format, guards_formulas: bool) -> Finish {
    match format {
        Format::Csv if guards_formulas => lanesql::guard_formulas,
        Format::Json | Format::Ndjson => lanesql::with_distinct_names,
        _ => Ok,
    }
}

/// Dropping it cancels the statement.
pub struct Execution {
    events: Receiver<Event>,
    cancel: Option<oneshot::Sender<()>>,
    thread: Option<StatementThread>,
    has_ended: Cell<bool>,
}

impl Execution {
    pub fn start(runner: &Runner, sql: &str, finish: Finish) -> Result<Self> {
        let (runtime, session) = (runner.runtime.clone(), runner.session.clone());
        let (watcher, sql) = (runner.watcher.clone(), sql.to_owned());
        let ((sender, events), (cancel, cancelled)) = (mpsc::sync_channel(1), oneshot::channel());
        let run = async move {
            let ended = async {
                match (run(&session, &sql, finish, &sender).await, watcher.plan()) {
                    (Err(error), Some(plan)) => Err(session.name_damaged_file(error, &plan).await),
                    (Err(error), None) => Err(session.name_damaged_footer(error, &sql).await),
                    (ended, _) => ended,
                }
            };
            tokio::select! {
                biased;
                _ = cancelled => {}
                ended = ended => drop(sender.send(Event::Ended(ended))),
            }
        };
        let thread = StatementThread::take()?;
        thread.run(move || runtime.block_on(run));
        Ok(Self { events, cancel: Some(cancel), thread: Some(thread), has_ended: Cell::new(false) })
    }

    /// The next event, if it comes in time.
    pub fn next(&self, timeout: Duration) -> Result<Option<Event>> {
        match self.events.recv_timeout(timeout) {
            Ok(event) => {
                self.has_ended.set(matches!(event, Event::Ended(_)));
                Ok(Some(event))
            }
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => {
                Err("the statement met an internal error".into())
            }
        }
    }
}

impl Drop for Execution {
    fn drop(&mut self) {
        self.cancel = None;
        let deadline = Instant::now() + GRACE;
        while let Some(left) = deadline.checked_duration_since(Instant::now())
            && self.events.recv_timeout(left).is_ok()
        {}
        if let Some(thread) = self.thread.take().filter(|_| self.has_ended.get()) {
            thread.put_back();
        }
    }
}

/// An event that cannot be sent is of a statement that is being cancelled.
async fn run(
    session: &Session,
    sql: &str,
    finish: Finish,
    events: &SyncSender<Event>,
) -> lanesql::Result<Duration> {
    let start = Instant::now();
    let mut rows = session.sql(sql).await?;
    let columns = rows.schema().inner();
    if !columns.fields().is_empty() && !super::is_plan(columns) {
        rows = finish(rows)?;
    }
    let _ = events.send(Event::Columns(rows.schema().inner().clone()));
    let mut batches = rows.execute_stream().await?;
    while let Some(batch) = batches.try_next().await? {
        let _ = events.send(Event::Rows(batch));
        // A stream that is always ready would keep the cancellation from being seen.
        tokio::task::yield_now().await;
    }
    Ok(start.elapsed())
}
