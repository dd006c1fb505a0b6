//! Every kind of join and of table, against nested loops.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Int32Array, RecordBatch};
use arrow::datatypes::DataType;
use lanesql_gpu_ops::{Comparison, Expr, Job, Join, JoinKind, Pipeline};
use proptest::prelude::any;
use proptest::sample::select;

use crate::arrays::{Spread, all_types, batch, drawn, identities, integers, pool, rows_of};
use crate::cases::{Sample, for_all_sizes, for_any, small_samples};
use crate::device::{Storage, assert_strategy, columns, is_simulated, job, scan, sorted_lines};

fn kinds() -> Vec<JoinKind> {
    use JoinKind::*;
    let mark = Expr::new_column("mark", &DataType::Boolean).unwrap();
    vec![Inner, Left, Full, Semi, Anti, NotIn, Mark(mark)]
}

#[derive(Debug, Clone, Copy, Default)]
struct Options {
    build_left: bool,
    nulls_match: bool,
    /// Whether a left row's id must also be less than the right one's.
    residual: bool,
    dictionaries: bool,
}

/// The two sides of a join, each with an `id` and a `key`.
struct Sides([RecordBatch; 2]);

impl Sides {
    /// Both have keys that are NULL, that occur twice, and that the other lacks.
    fn new(sample: Sample, data_type: &DataType, spread: Spread) -> Self {
        let mut random = sample.random();
        let keys = pool(&mut random, data_type, spread);
        let side = |rows| batch([("key", drawn(&mut random, &keys, rows))]);
        Self([sample.rows, sample.rows * 2 / 3].map(side))
    }

    fn expected(&self, kind: &JoinKind, options: Options) -> Vec<ArrayRef> {
        let [left, right] = &self.0;
        let [ours, theirs] = [left, right].map(|side| identities(&[side["key"].clone()]));
        let matches_of = |row: usize| {
            let can_match = options.nulls_match || left["key"].is_valid(row);
            let matches = |&other: &usize| {
                can_match && ours[row] == theirs[other] && (!options.residual || row < other)
            };
            (0..theirs.len()).filter(matches).collect()
        };
        let matches: Vec<Vec<_>> = (0..ours.len()).map(matches_of).collect();
        let left_rows = |keeps: &dyn Fn(usize) -> bool| {
            vec![rows_of(&left["id"], (0..ours.len()).filter(|&row| keeps(row)).map(Some))]
        };
        match kind {
            JoinKind::Semi => return left_rows(&|row| !matches[row].is_empty()),
            JoinKind::Anti => return left_rows(&|row| matches[row].is_empty()),
            JoinKind::NotIn => {
                let is_known = |row| left["key"].is_valid(row) && right["key"].null_count() == 0;
                return left_rows(&|row| {
                    theirs.is_empty() || is_known(row) && matches[row].is_empty()
                });
            }
            JoinKind::Mark(_) => {
                let marks = matches.iter().map(|own| Some(!own.is_empty()));
                return vec![left["id"].clone(), Arc::new(marks.collect::<BooleanArray>())];
            }
            _ => {}
        }
        let (mut pairs, mut is_matched) = (Vec::new(), vec![false; theirs.len()]);
        for (row, own) in matches.iter().enumerate() {
            pairs.extend(own.iter().map(|&other| (Some(row), Some(other))));
            pairs.extend((own.is_empty() && *kind != JoinKind::Inner).then_some((Some(row), None)));
            own.iter().for_each(|&other| is_matched[other] = true);
        }
        let unmatched = (0..theirs.len()).filter(|&other| !is_matched[other]);
        pairs
            .extend(unmatched.filter(|_| *kind == JoinKind::Full).map(|other| (None, Some(other))));
        let (ours, theirs): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        vec![rows_of(&left["id"], ours), rows_of(&right["id"], theirs)]
    }

    /// Checks the join, and returns its pipeline.
    fn check(&self, job: &Job, kind: &JoinKind, options: Options) -> Pipeline {
        let storage = Storage { chunks: 1, dictionaries: options.dictionaries };
        let [left, right] = self.0.each_ref().map(|side| storage.scan(job, side));
        let [[id, key], [other_id, other_key]] =
            [&left, &right].map(|side| columns(side, ["id", "key"]));
        let mut join = Join::new(kind.clone()).on(&key, &other_key);
        if options.residual {
            join = join.with_filter(&id.compare(Comparison::Less, &other_id).unwrap());
        }
        if options.nulls_match {
            join = join.with_matching_nulls();
        }
        if options.build_left {
            join = join.building_left();
        }
        let outputs = match kind {
            JoinKind::Inner | JoinKind::Left | JoinKind::Full => vec![id, other_id],
            JoinKind::Mark(mark) => vec![id, mark.clone()],
            _ => vec![id],
        };
        let joined = left.join(right, join).unwrap();
        let found = sorted_lines(joined.collect(job, &outputs).unwrap().columns());
        assert_eq!(found, sorted_lines(&self.expected(kind, options)), "{kind:?} {options:?}");
        joined
    }
}

#[test]
fn a_join_at_every_size() {
    for_all_sizes(|sample| {
        let sides = Sides::new(sample, &DataType::Int64, Spread::Sparse(sample.rows + 2));
        sides.check(&job(), &JoinKind::Left, Options::default());
    });
}

fn check_every_kind(spread: Spread, strategy: impl Fn(&JoinKind, bool) -> &'static str) {
    for_any(small_samples(), |sample| {
        let sides = Sides::new(sample, &DataType::Int64, spread);
        for (kind, build_left) in itertools::iproduct!(kinds(), [false, true]) {
            let job = job();
            let joined = sides.check(&job, &kind, Options { build_left, ..Options::default() });
            assert_strategy(&job, &joined, strategy(&kind, build_left));
        }
    });
}

#[test]
fn every_kind_on_dense_keys() {
    check_every_kind(Spread::Dense(200), |kind, build_left| match kind {
        JoinKind::NotIn => "bitmap",
        JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_) if !build_left => "bitmap",
        _ => "direct",
    });
}

#[test]
fn every_kind_on_sparse_keys() {
    check_every_kind(Spread::Sparse(200), |_, _| "keyed hash");
}

#[test]
fn sparse_keys_whose_nulls_match_are_compared_in_their_column() {
    for_any(small_samples(), |sample| {
        let (job, options) = (job(), Options { nulls_match: true, ..Options::default() });
        let sides = Sides::new(sample, &DataType::Int64, Spread::Sparse(200));
        assert_strategy(&job, &sides.check(&job, &JoinKind::Full, options), "hash");
    });
}

#[test]
fn any_kind_on_any_type_with_any_options() {
    let kinds = kinds().into_iter().filter(|kind| *kind != JoinKind::NotIn);
    let cases =
        (small_samples(), select(Vec::from_iter(kinds)), select(all_types()), any::<[bool; 4]>());
    for_any(
        cases,
        |(sample, kind, data_type, [build_left, nulls_match, residual, dictionaries])| {
            let sides = Sides::new(sample, &data_type, Spread::Sparse(100));
            sides.check(&job(), &kind, Options { build_left, nulls_match, residual, dictionaries });
        },
    );
}

#[test]
fn strings_match_under_a_residual_condition() {
    for_any(small_samples(), |sample| {
        let options = Options { nulls_match: true, residual: true, ..Options::default() };
        Sides::new(sample, &DataType::Utf8, Spread::Sparse(100)).check(
            &job(),
            &JoinKind::Full,
            options,
        );
    });
}

#[test]
fn a_few_rows_with_very_many_matches_become_the_table() {
    let side = |keys: Vec<Option<i32>>| batch([("key", Arc::new(Int32Array::from(keys)) as ArrayRef)]);
    let many = side((0..2400).map(|row| Some(row % 2)).collect());
    let few = side(vec![Some(1), None, Some(7), Some(1), Some(0)]);
    let sides = Sides([few, many]);
    for (kind, residual) in itertools::iproduct!([JoinKind::Inner, JoinKind::Left], [false, true]) {
        let (job, options) = (job(), Options { residual, ..Options::default() });
        assert_strategy(&job, &sides.check(&job, &kind, options), "exchanged sides");
    }
}

/// `key` counts up in steps of two from zero, and so has neither NULLs nor duplicates.
fn even_keys(rows: i32) -> RecordBatch {
    let column = |factor| Arc::new(Int32Array::from_iter_values((0..rows).map(|row| factor * row)));
    batch([("key", column(2) as ArrayRef), ("value", column(3))])
}

#[test]
fn not_in_keeps_rows_where_the_right_side_has_no_null() {
    for_any(small_samples(), |sample| {
        let Sides([left, _]) = Sides::new(sample, &DataType::Int32, Spread::Dense(200));
        for rows in [0, 70] {
            Sides([left.clone(), even_keys(rows)]).check(
                &job(),
                &JoinKind::NotIn,
                Options::default(),
            );
        }
    });
}

#[test]
fn one_narrow_column_is_held_in_the_table_itself() {
    for_any(small_samples(), |sample| {
        let (job, Sides([batch, _])) =
            (job(), Sides::new(sample, &DataType::Int32, Spread::Dense(200)));
        let (left, right) = (scan(&job, &batch), scan(&job, &even_keys(70)));
        let ([id, key], [other_key, value]) =
            (columns(&left, ["id", "key"]), columns(&right, ["key", "value"]));
        let joined = left.join(right, Join::new(JoinKind::Left).on(&key, &other_key)).unwrap();
        let found = joined.collect(&job, &[id, value]).unwrap();

        let value =
            |key: i64| (key % 2 == 0 && (0..140).contains(&key)).then_some(key as i32 / 2 * 3);
        let values = integers(&batch["key"]).into_iter().map(|key| value(key?));
        let expected = [batch["id"].clone(), Arc::new(values.collect::<Int32Array>())];
        assert_eq!(sorted_lines(found.columns()), sorted_lines(&expected));
        assert_strategy(&job, &joined, "inline");
    });
}

#[test]
fn a_join_goes_through_host_memory() {
    let sample = Sample { rows: if is_simulated() { 300 } else { 1500 }, seed: 0 };
    let sides = Sides::new(sample, &DataType::Int64, Spread::Sparse(sample.rows));
    for kind in [JoinKind::Inner, JoinKind::Full] {
        let job = job().with_working_memory(160 * sample.rows);
        sides.check(&job, &kind, Options::default());
        assert!(job.report().spilled_bytes > 0, "{kind:?}");
    }
}

#[test]
fn a_join_that_multiplies_rows_gives_them_in_pieces() {
    let rows = if is_simulated() { 40 } else { 1000 };
    let (job, batch) = (job().with_working_memory(4096 * rows), even_keys(rows as i32));
    let pairs = scan(&job, &batch).join(scan(&job, &batch), Join::new(JoinKind::Inner)).unwrap();
    let sizes: Vec<_> =
        pairs.chunks(&job, pairs.columns()).unwrap().map(|chunk| chunk.unwrap().rows()).collect();
    assert_eq!(sizes.iter().sum::<usize>(), rows * rows);
    assert!(sizes.iter().all(|&rows| rows <= job.rows_per_piece()), "{sizes:?}");
}
