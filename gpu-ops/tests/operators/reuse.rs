//! Aggregates that occur twice in a graph.

use std::thread;

use lanesql_gpu_ops::{Job, Join, JoinKind};

use crate::device::{job_on, job};
use crate::watched::{Rows, Watched, lines, with_threads};

/// The sums of the first ten keys of `Watched::new(_, 100, 10)`.
fn sums(keys: i64) -> impl Iterator<Item = (i64, i64)> {
    (0..keys).map(|k| (k, 450 + 10 * k))
}

/// The keys of `left` that `right` has too, with the values of `right`.
fn looked_up(left: Rows, right: &Rows) -> Rows {
    let key = left.k.clone();
    Rows { v: right.v.clone(), ..left.joined(&key, right) }
}

#[test]
fn an_aggregate_that_occurs_twice_runs_once_in_each_run() {
    let input = Watched::new(&job(), 100, 10);
    let rows = looked_up(input.scan().summed(), &input.scan().summed());
    let explained = [
        "1: scan watched -> aggregate sum(v) by k",
        "2: reused groups of 1 -> build (k)",
        "3: groups of 1 -> probe 2 inner on (k) -> output",
    ];
    assert_eq!(rows.pipeline.explain(&[], None), explained);
    let run = |job: Job| {
        assert_eq!(rows.lines(&job).unwrap(), lines(sums(10)));
        assert!(rows.analysis(&job)[1].starts_with(explained[1]));
    };
    thread::scope(|scope| {
        for job in [job(), job(), with_threads(job()), with_threads(job())] {
            scope.spawn(|| run(job));
        }
    });
    assert_eq!(input.take_reads(), 4);
}

#[test]
fn readers_on_different_threads_share_the_groups() {
    let input = Watched::new(&job(), 100, 10);
    let (left, right) = (input.scan().summed(), input.scan().summed());
    // A left join gives no runtime filter, so neither side waits for the other.
    let join = Join::new(JoinKind::Left).on(&left.k, &right.k);
    let rows = Rows { v: right.v.clone(), ..left.joined_by(join, &right) };
    for _ in 0..20 {
        assert_eq!(rows.lines(&with_threads(job())).unwrap(), lines(sums(10)));
        assert_eq!(input.take_reads(), 1);
    }
}

#[test]
fn only_equal_aggregates_of_the_same_input_are_shared() {
    let job = job();
    let (input, other) = (Watched::new(&job, 100, 10), Watched::new(&job, 100, 10));
    let mut anonymous = input.clone();
    anonymous.has_source_id = false;
    let of = |input: &Watched, limit| input.scan().below(limit).summed();
    let swapped = input.scan().below(2);
    let swapped = Rows { k: swapped.v, v: swapped.k, ..swapped }.summed();
    let cases = [
        ([of(&input, 2), of(&input, 2)], 2, 1),
        ([of(&input, 2), of(&input, 3)], 3, 2),
        ([of(&input, 2), swapped], 2, 2),
        ([of(&input, 2), of(&other, 2)], 2, 2),
        ([of(&anonymous, 2), of(&anonymous, 2)], 2, 2),
    ];
    for (parts, second_keys, reads) in cases {
        let expected = lines((0..2).chain(0..second_keys).map(|k| (k, k)));
        assert_eq!(Rows::united(&parts).lines(&job).unwrap(), expected);
        assert_eq!(input.take_reads() + other.take_reads(), reads);
    }
}

#[test]
fn an_aggregate_is_shared_inside_and_outside_another_that_is() {
    let (job, input) = (job(), Watched::new(&job(), 100, 10));
    let inner = || input.scan().summed();
    let rows = Rows::united(&[inner().summed(), inner(), inner().summed()]);
    assert_eq!(rows.lines(&job).unwrap(), lines((0..3).flat_map(|_| sums(10))));
    assert_eq!(input.take_reads(), 1);
}

#[test]
fn a_runtime_filter_is_given_up_only_if_all_the_groups_are_needed_anyway() {
    let (input, keys) = (Watched::new(&job(), 100, 10), Watched::new(&job(), 50, 50));
    let filtered = |limit| {
        let groups = input.scan().summed();
        groups.clone().joined(&groups.k, &keys.scan().below(limit))
    };
    let cases = [
        (Rows::united(&[filtered(4), input.scan().summed()]), 10, 1, 0),
        (Rows::united(&[filtered(4), filtered(3)]), 3, 2, 2),
    ];
    for (rows, second_keys, reads, filters) in cases {
        for job in [job(), with_threads(job())] {
            assert_eq!(rows.lines(&job).unwrap(), lines(sums(4).chain(sums(second_keys))));
            assert_eq!(input.take_reads(), reads);
            assert_eq!(rows.analysis(&job).concat().matches("runtime_filters=1").count(), filters);
        }
    }
}

#[test]
fn groups_that_do_not_fit_are_computed_again() {
    let job = job().with_working_memory(1 << 20);
    let input = Watched::new(&job, 60_000, 60_000);
    let rows = Rows::united(&[input.scan().summed(), input.scan().summed()]);
    assert_eq!(rows.lines(&job).unwrap(), lines((0..2).flat_map(|_| 0..60_000).map(|k| (k, k))));
    assert_eq!(input.take_reads(), 2);
    assert!(!rows.analysis(&job).concat().contains("reused"));
}

#[test]
fn groups_are_dropped_after_their_last_reader() {
    let job = job_on(&job().device().reopened(0));
    let input = Watched::new(&job, 100, 10);
    let before = job.device().memory_used();
    let last = input.on_read(move |job| {
        assert_eq!(job.device().memory_used(), before);
        Ok(())
    });
    let rows = Rows::united(&[input.scan().summed(), input.scan().summed(), last.scan()]);
    assert_eq!(rows.lines(&job).unwrap().len(), 120);
    assert_eq!(input.take_reads(), 2);
}
