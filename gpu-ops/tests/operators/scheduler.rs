//! Which pipelines run at once, and what happens when one of them fails.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use arrow::array::record_batch;
use lanesql_gpu_ops::{Error, Job, Join, JoinKind, Result, Table};

use crate::device::{job_on, job};
use crate::watched::{Rows, Stalled, Watched, lines, with_threads};

/// Waits until `condition` holds. The deadline only keeps a broken scheduler from hanging the tests.
fn wait_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(300);
    while !condition() {
        assert!(Instant::now() < deadline, "another branch never got there");
        thread::sleep(Duration::from_millis(1));
    }
}

/// A hook that holds each read up until `parties` have begun.
fn meeting(parties: usize) -> impl Fn(&Job) -> Result<()> + Clone + Send + Sync + 'static {
    let arrived = Arc::new(AtomicUsize::new(0));
    move |_| {
        arrived.fetch_add(1, Ordering::SeqCst);
        wait_until(|| arrived.load(Ordering::SeqCst) >= parties);
        Ok(())
    }
}

/// Waits until `job` is cancelled, and then fails with an error of its own.
fn until_cancelled(job: &Job) -> Result<()> {
    let batch = record_batch!(("n", Int32, [1])).unwrap();
    wait_until(|| matches!(Table::upload(job, &batch), Err(Error::Cancelled)));
    Err(Error::Invalid("a later error".to_owned()))
}

/// Joins `facts` with one table on `k` and with another on `v`, so neither can filter the other.
fn star([facts, by_key, by_value]: [Watched; 3]) -> Rows {
    let facts = facts.scan();
    let Rows { k, v, .. } = facts.clone();
    facts.joined(&k, &by_key.scan().below(4)).joined(&v, &by_value.scan().below(20))
}

fn star_rows() -> Vec<String> {
    lines((0..20).map(|v| (v % 10, v)).filter(|(k, _)| *k < 4))
}

fn star_inputs(job: &Job) -> [Watched; 3] {
    [Watched::new(job, 100, 10), Watched::new(job, 50, 50), Watched::new(job, 50, 50)]
}

#[test]
fn independent_builds_and_the_streamed_scan_start_together() {
    let (job, meet) = (with_threads(job()), meeting(3));
    let rows = star(star_inputs(&job).map(|input| input.on_read(meet.clone())));
    assert_eq!(rows.lines(&job).unwrap(), star_rows());
}

#[test]
fn a_join_that_builds_its_left_side_starts_both_sides_together() {
    let (job, meet) = (with_threads(job()), meeting(2));
    let [right, left, _] = star_inputs(&job).map(|input| input.on_read(meet.clone()).scan());
    let join = Join::new(JoinKind::Semi).on(&left.k, &right.k).building_left();
    assert_eq!(left.joined_by(join, &right).lines(&job).unwrap(), lines((0..10).map(|k| (k, k))));
}

#[test]
fn the_caller_runs_every_task_that_no_thread_has_started() {
    let (caller, executor) = (thread::current().id(), Arc::new(Stalled::default()));
    let inputs = star_inputs(&job());
    let rows = star(inputs.clone().map(|input| {
        input.on_read(move |_| {
            assert_eq!(thread::current().id(), caller);
            Ok(())
        })
    }));
    let state = Arc::new(());
    for job in [job(), job().with_executor(executor.clone())] {
        assert_eq!(rows.lines(&job.with_state(state.clone())).unwrap(), star_rows());
    }
    // The helpers that come late hold no job, and do nothing.
    assert_eq!(Arc::strong_count(&state), 1);
    let late = std::mem::take(&mut *executor.0.lock().unwrap());
    assert_eq!(late.len(), 2);
    late.into_iter().for_each(|work| work());
    assert_eq!(inputs.map(|input| input.take_reads()), [2; 3]);
}

#[test]
fn threads_change_no_runtime_filter_or_strategy() {
    let [facts, first, second] = star_inputs(&job());
    let groups = facts.scan().summed();
    let key = groups.k.clone();
    // The first table filters the second, and both filter the aggregate.
    let rows = groups.joined(&key, &first.scan().below(4)).joined(&key, &second.scan());
    let analysis = |job: Job| {
        assert_eq!(rows.lines(&job).unwrap(), lines((0..4).map(|k| (k, 450 + 10 * k))));
        rows.analysis(&job)
    };
    let alone = analysis(job());
    assert!(
        alone[0].contains("runtime_filters=2") && alone[2].contains("runtime_filters=1"),
        "{alone:?}"
    );
    for _ in 0..20 {
        assert_eq!(analysis(with_threads(job())), alone);
    }
}

#[test]
fn tables_that_outgrow_the_memory_are_joined_beside_others() {
    let job = with_threads(job().with_working_memory(1 << 20));
    let [facts, large] = [(); 2].map(|()| Watched::new(&job, 20_000, 20_000).scan());
    let (small, Rows { k, v, .. }) = (Watched::new(&job, 50, 50).scan(), facts.clone());
    let rows = facts.joined(&k, &large).joined(&v, &small);
    assert_eq!(rows.lines(&job).unwrap(), lines((0..50).map(|k| (k, k))));
    assert!(job.report().spilled_bytes > 0);
}

#[test]
fn six_tables_are_built_at_once_under_a_small_memory_limit() {
    let device = job().device().reopened(0).with_memory_limit(8 << 20);
    let job = with_threads(job_on(&device));
    let (input, meet) = (Watched::new(&job, 30_000, 30_000), meeting(6));
    let mut rows = Watched::new(&job, 50, 50).scan();
    for _ in 0..6 {
        let table = input.on_read(meet.clone()).scan();
        let join = Join::new(JoinKind::Left).on(&rows.v, &table.k);
        rows = Rows { v: table.v.clone(), ..rows.joined_by(join, &table) };
    }
    assert_eq!(rows.lines(&job).unwrap(), lines((0..50).map(|k| (k, k))));
}

/// The star join, in which the input at `position` calls `fail` once all three are being read. The
/// others wait to be cancelled.
fn failing_star(job: &Job, position: usize, fail: fn() -> Result<()>) -> Rows {
    let (meet, mut inputs) = (meeting(3), star_inputs(job));
    for (own, input) in inputs.iter_mut().enumerate() {
        let meet = meet.clone();
        *input = input.on_read(move |job| {
            meet(job)?;
            if own == position { fail() } else { until_cancelled(job) }
        });
    }
    star(inputs)
}

#[test]
fn the_first_error_cancels_the_other_branches_and_is_reported() {
    let state = Arc::new(());
    let job = with_threads(job()).with_state(state.clone());
    for position in 0..3 {
        let failing =
            || failing_star(&job, position, || Err(Error::Invalid("the first".to_owned())));
        // The failure is at the top, beneath another build, and in a union that has already given rows.
        let other = Watched::new(&job, 50, 50).scan();
        let nested = other.clone().joined(&other.k, &failing());
        for rows in [failing(), nested, Rows::united(&[other, failing()])] {
            assert_eq!(rows.lines(&job).unwrap_err().to_string(), "the first");
        }
    }
    assert_eq!(star(star_inputs(&job)).lines(&job).unwrap(), star_rows());
    drop(job);
    assert_eq!(Arc::strong_count(&state), 1, "a task has outlived its run");
}

#[test]
fn a_panic_in_any_branch_reaches_the_caller() {
    let job = with_threads(job());
    for position in 0..3 {
        let rows = failing_star(&job, position, || panic!("a broken input"));
        let panic = catch_unwind(AssertUnwindSafe(|| rows.lines(&job))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"a broken input"));
    }
}

#[test]
fn cancelling_the_job_stops_every_branch() {
    let (job, meet) = (with_threads(job()), meeting(3));
    let owner = job.clone();
    let hook = move |job: &Job| meet(job).map(|()| owner.cancel());
    let rows = star(star_inputs(&job).map(|input| input.on_read(hook.clone())));
    assert!(matches!(rows.lines(&job), Err(Error::Cancelled)));
}
