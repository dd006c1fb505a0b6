//! Sorts, top-k and k-th largest, against a stable sort of Arrow's row format.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray, UInt32Array, UInt64Array,
};
use arrow::compute::{SortOptions, take};
use arrow::datatypes::DataType;
use itertools::iproduct;
use lanesql_gpu_ops::{Job, Pipeline, SortKey};
use proptest::prelude::{Strategy, any};
use proptest::sample::select;
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use crate::arrays::{Spread, all_types, array, batch, comparable, drawn, pool, rows_of, text};
use crate::cases::{Sample, for_all_sizes, for_any, samples};
use crate::device::{Storage, assert_strategy, collect, columns, is_simulated, job};

const NAMES: [&str; 3] = ["a", "b", "c"];

/// Rows with the keys that they are to be sorted by, and the order that they should come in.
struct Sorting {
    batch: RecordBatch,
    options: Vec<SortOptions>,
    order: Vec<usize>,
}

impl Sorting {
    fn new(keys: Vec<(ArrayRef, SortOptions)>) -> Self {
        let bytes = comparable(&keys);
        let mut order = Vec::from_iter(0..bytes.len());
        order.sort_by_key(|&row| &bytes[row]);
        let (arrays, options): (Vec<_>, _) = keys.into_iter().unzip();
        Self { batch: batch(NAMES.into_iter().zip(arrays)), options, order }
    }

    fn in_any_direction(random: &mut StdRng, keys: impl IntoIterator<Item = ArrayRef>) -> Self {
        let directed = |key| (key, SortOptions::new(random.random(), random.random()));
        Self::new(keys.into_iter().map(directed).collect())
    }

    fn keys(&self, rows: &Pipeline) -> Vec<SortKey> {
        let keys = rows.columns()[1..].iter().zip(&self.options);
        keys.map(|(key, options)| SortKey::new(key, *options)).collect()
    }

    /// Checks that `found` is the rows at `places` of the order.
    #[track_caller]
    fn check(&self, job: &Job, found: &Pipeline, places: Range<usize>) {
        let rows = self.order.iter().take(places.end).skip(places.start).copied().map(Some);
        let ids = found.collect(job, &columns(found, ["id"])).unwrap();
        assert_eq!(
            ids.column(0),
            &rows_of(&self.batch["id"], rows),
            "{places:?} {:?}",
            self.options
        );
    }

    /// Checks every column of a sort, and returns that.
    #[track_caller]
    fn check_whole_rows(&self, job: &Job, storage: Storage) -> Pipeline {
        let scanned = storage.scan(job, &self.batch);
        let sorted = scanned.clone().sort(self.keys(&scanned)).unwrap();
        let places = self.order.iter().copied().map(Some);
        let expected = self.batch.columns().iter().map(|all| rows_of(all, places.clone()));
        let (schema, options) = (self.batch.schema(), &self.options);
        assert!(
            collect(job, &sorted).columns() == Vec::from_iter(expected),
            "{schema} {options:?}"
        );
        sorted
    }

    /// Checks a sort, a top-k and a slice from the middle.
    fn check_all(&self, job: &Job, storage: Storage) {
        let (rows, count) = (storage.scan(job, &self.batch), self.order.len());
        let sorted = rows.clone().sort(self.keys(&rows)).unwrap();
        self.check(job, &sorted, 0..count);
        self.check(job, &rows.clone().top_k(self.keys(&rows), 10).unwrap(), 0..10);
        self.check(job, &sorted.limit(count / 2, Some(5)).unwrap(), count / 2..count / 2 + 5);
    }
}

/// The rows that are to this device's sort of few rows what `rows` are to the smallest device's.
fn scaled(rows: usize) -> usize {
    rows * (job().device().info().compute_units / 2).isqrt().max(1)
}

/// Past the sort of few rows, and so in several tiles.
fn many_rows() -> impl Strategy<Value = Sample> {
    samples(scaled(2100)..scaled(if is_simulated() { 2200 } else { 9000 }))
}

#[test]
fn a_sort_is_stable_at_every_size() {
    for_all_sizes(|sample| {
        let mut random = sample.random();
        for spread in [Spread::Dense(3), Spread::Sparse(5000)] {
            let key = array(&mut random, &DataType::Int64, sample.rows, spread);
            Sorting::in_any_direction(&mut random, [key]).check_all(&job(), Storage::CODED);
        }
    });
}

#[test]
fn every_type_sorts() {
    for_any(samples(40..70), |sample| {
        let (job, mut random) = (job(), sample.random());
        for data_type in all_types() {
            let key = array(&mut random, &data_type, sample.rows, Spread::Sparse(30));
            let sorting = Sorting::in_any_direction(&mut random, [key]);
            sorting.check_all(&job, Storage::TEXT);
            sorting.check_all(&job, Storage::CODED);
        }
    });
}

#[test]
fn any_mix_of_keys_sorts() {
    let spreads = select(vec![Spread::Dense(3), Spread::Sparse(12), Spread::Sparse(3000)]);
    let keys = proptest::collection::vec((select(all_types()), spreads), 2..=NAMES.len());
    for_any(
        (many_rows(), keys, 1..4_usize, any::<bool>()),
        |(sample, keys, chunks, dictionaries)| {
            let mut random = sample.random();
            let key = |(data_type, spread)| array(&mut random, &data_type, sample.rows, spread);
            let keys: Vec<_> = keys.into_iter().map(key).collect();
            let sorting = Sorting::in_any_direction(&mut random, keys);
            sorting.check_all(&job(), Storage { chunks, dictionaries });
        },
    );
}

#[test]
fn many_rows_take_the_radix_sort() {
    let rows = if is_simulated() { 4200 } else { 100_003 };
    let (job, mut random) = (job(), Sample { rows, seed: 0 }.random());
    let key = array(&mut random, &DataType::Int16, rows, Spread::Dense(400));
    let sorting = Sorting::in_any_direction(&mut random, [key]);
    let rows = Storage::CODED.scan(&job, &sorting.batch);
    let sorted = rows.clone().sort(sorting.keys(&rows)).unwrap();
    sorting.check(&job, &sorted, 0..usize::MAX);
    assert_strategy(&job, &sorted, "radix sort");
}

#[test]
fn a_larger_device_ranks_more_rows() {
    let most = scaled(2048);
    for (rows, strategy) in [(most, "rank sort"), (most + 1, "radix sort")] {
        let (job, mut random) = (job(), Sample { rows, seed: 0 }.random());
        let key = array(&mut random, &DataType::Int16, rows, Spread::Dense(400));
        let sorting = Sorting::in_any_direction(&mut random, [key]);
        let scanned = Storage::CODED.scan(&job, &sorting.batch);
        let sorted = scanned.clone().sort(sorting.keys(&scanned)).unwrap();
        sorting.check(&job, &sorted, 0..rows);
        assert_strategy(&job, &sorted, strategy);
    }
}

/// As [`array`], but with no NULL.
fn without_nulls(
    random: &mut StdRng,
    data_type: &DataType,
    rows: usize,
    spread: Spread,
) -> ArrayRef {
    let pool = pool(random, data_type, spread);
    let picks =
        UInt32Array::from_iter_values((0..rows).map(|_| random.random_range(0..pool.len() as u32)));
    take(&pool, &picks, None).unwrap()
}

#[test]
fn narrow_rows_are_moved_whole() {
    use DataType::*;
    let (job, rows) = (job(), scaled(if is_simulated() { 2100 } else { 9001 }));
    let mut random = Sample { rows, seed: 0 }.random();
    let all: &[&[_]] = &[
        &[Int8, Float32, UInt16],
        &[Float64],
        &[Int64],
        &[Boolean, Utf8, Date32],
        &[UInt32, Int16],
    ];
    for types in &all[..if is_simulated() { 1 } else { all.len() }] {
        for flips in [false, true] {
            let key = |(data_type, descending)| {
                let key = without_nulls(&mut random, data_type, rows, Spread::Sparse(30));
                (key, SortOptions::new(descending, false))
            };
            let sorting = Sorting::new(types.iter().zip([flips, !flips, flips]).map(key).collect());
            let sorted = sorting.check_whole_rows(&job, Storage::CODED);
            assert_strategy(&job, &sorted, "radix sort of whole rows");
            sorting.check(&job, &sorted.limit(7, Some(rows - 9)).unwrap(), 7..rows - 2);
        }
    }
}

#[test]
fn chunks_with_their_own_ranges_are_joined_by_the_first_pass() {
    let (job, rows) = (job(), if is_simulated() { 2100 } else { 30_001 });
    let mut random = Sample { rows: 0, seed: 0 }.random();
    // Each chunk starts higher or lower than the last, and is as wide as all of them together.
    let mut drifting = |step: i64, span: i64| {
        let keys = (0..rows).map(|row| row * step / rows + random.random_range(0..span));
        Arc::new(Int64Array::from_iter_values(keys)) as ArrayRef
    };
    for (step, span, descending) in
        [(90, 100, true), (-7001, 3000, false), (1 << 30, 1 << 20, true)]
    {
        let keys = [drifting(-step, span), drifting(step, span)];
        let sorting =
            Sorting::new(keys.map(|key| (key, SortOptions::new(descending, false))).into());
        let scanned = Storage::CODED.in_chunks(3).scan(&job, &sorting.batch);
        let sorted = scanned.clone().sort(sorting.keys(&scanned)).unwrap();
        let found = sorted.collect(&job, &columns(&sorted, ["a", "b"])).unwrap();
        let places = sorting.order.iter().copied().map(Some);
        let expected = ["a", "b"].map(|name| rows_of(&sorting.batch[name], places.clone()));
        assert!(found.columns() == expected, "{step}");
        assert_strategy(&job, &sorted, "radix sort of whole rows from several chunks");
    }
}

/// Keys of this many bits that tie on their first 16 in runs of these lengths, and some of them wholly.
fn tied_keys(random: &mut StdRng, bits: u32, runs: &[usize]) -> Vec<u64> {
    let leads = (0..).zip(runs).flat_map(|(run, &length)| vec![run * 16_411 % 65_536; length]);
    let mut rest = || random.random_range(0..20) * ((1 << (bits - 20)) / 20);
    let mut keys = Vec::from_iter(leads.map(|lead: u64| lead << (bits - 16) | rest()));
    keys.shuffle(random);
    keys
}

#[test]
fn rows_that_tie_on_the_leading_bytes_are_ranked() {
    type Keys = fn(Vec<u64>) -> ArrayRef;
    let kinds: [(_, Keys); 3] = [
        (64, |keys| Arc::new(Float64Array::from_iter_values(keys.into_iter().map(f64::from_bits)))),
        (64, |keys| Arc::new(UInt64Array::from(keys))),
        (40, |keys| Arc::new(UInt64Array::from(keys))),
    ];
    let (job, short_runs) = (job(), if is_simulated() { 1100 } else { scaled(4000) });
    let mut random = Sample { rows: 0, seed: 0 }.random();
    for (bits, array) in &kinds[..if is_simulated() { 1 } else { kinds.len() }] {
        // A run of over 32 rows is too long to be ranked.
        for (long_runs, descending) in iproduct!([[31, 32], [33, 70]], [false, true]) {
            let runs = Vec::from_iter((0..short_runs).map(|run| 1 + run % 3).chain(long_runs));
            let key = array(tied_keys(&mut random, *bits, &runs));
            let sorting = Sorting::new(vec![(key, SortOptions::new(descending, false))]);
            let sorted = sorting.check_whole_rows(&job, Storage::CODED.in_chunks(2));
            assert_strategy(&job, &sorted, "radix sort of whole rows by leading bytes");
        }
    }
}

#[test]
fn a_group_counts_several_tiles_of_a_large_sort() {
    let job = job();
    let (units, group_size) =
        (job.device().info().compute_units, if is_simulated() { 64 } else { 256 });
    // Each unit has eight groups, and each of a group's work-items 16 rows of a tile.
    let rows = (2 * 8 * units + 1) * group_size * 16 - 5;
    let mut random = Sample { rows, seed: 0 }.random();
    let key = without_nulls(&mut random, &DataType::Int16, rows, Spread::Dense(200));
    let sorting = Sorting::in_any_direction(&mut random, [key]);
    let scanned = Storage::CODED.scan(&job, &sorting.batch);
    sorting.check(&job, &scanned.clone().sort(sorting.keys(&scanned)).unwrap(), 0..rows);
}

#[test]
fn top_k_and_any_slice_of_it_are_selected() {
    let spreads = select(vec![Spread::Sparse(5000), Spread::Dense(2)]);
    let most = if is_simulated() { 20 } else { 1000_usize };
    for_any((many_rows(), spreads, 0..2100_usize, 1..most), |(sample, spread, skip, fetch)| {
        let (job, mut random) = (job(), sample.random());
        let key = array(&mut random, &DataType::Int64, sample.rows, spread);
        let sorting = Sorting::in_any_direction(&mut random, [key]);
        let rows = Storage::CODED.scan(&job, &sorting.batch);
        let top = |k| rows.clone().top_k(sorting.keys(&rows), k).unwrap();
        sorting.check(&job, &top(0), 0..0);
        sorting.check(&job, &top(fetch), 0..fetch);
        sorting.check(&job, &top(skip).limit(skip + 1, Some(fetch)).unwrap(), 0..0);
        let slice = top(skip + fetch).limit(skip / 2, None).unwrap();
        let slice = slice.limit(skip - skip / 2, Some(usize::MAX)).unwrap();
        sorting.check(&job, &slice, skip..skip + fetch);
        assert_strategy(&job, &slice, "radix select");
    });
}

#[test]
fn top_k_drops_rows_as_chunks_come() {
    for_any(samples(6500..7000), |sample| {
        let (job, mut random) = (job(), sample.random());
        let key = array(&mut random, &DataType::Int32, sample.rows, Spread::Dense(200));
        let sorting = Sorting::in_any_direction(&mut random, [key]);
        let rows = Storage::CODED.in_chunks(3).scan(&job, &sorting.batch);
        let top = rows.clone().top_k(sorting.keys(&rows), 90).unwrap();
        sorting.check(&job, &top.limit(20, None).unwrap(), 20..90);
    });
}

fn check_kth_largest(job: &Job, values: ArrayRef, storage: Storage, ks: &[usize]) {
    let present = values.len() - values.null_count();
    let sorting = Sorting::new(vec![(values, SortOptions::new(true, false))]);
    let rows = storage.scan(job, &sorting.batch);
    for &k in ks.iter().filter(|&&k| k > 0) {
        let kth = rows.clone().kth_largest(&rows.columns()[1], k).unwrap();
        sorting.check(job, &kth, k - 1..k.min(present));
    }
}

#[test]
fn kth_largest_skips_nulls_and_gives_no_row_past_the_last() {
    for_all_sizes(|sample| {
        let rows = sample.rows;
        let values = array(&mut sample.random(), &DataType::Float64, rows, Spread::Sparse(900));
        let present = rows - values.null_count();
        let ks = [1, rows / 2, present, present + 1, rows + 1, usize::MAX];
        check_kth_largest(&job(), values, Storage::CODED, &ks);
    });
}

#[test]
fn kth_largest_takes_any_type_in_chunks() {
    let spreads = select(vec![Spread::Sparse(5000), Spread::Dense(2)]);
    for_any((many_rows(), select(all_types()), spreads), |(sample, data_type, spread)| {
        let values = array(&mut sample.random(), &data_type, sample.rows, spread);
        check_kth_largest(&job(), values, Storage::TEXT.in_chunks(3), &[1, sample.rows / 2]);
    });
}

#[test]
fn a_median_among_ties_is_selected_too() {
    let (job, sample) = (job(), Sample { rows: 4200, seed: 0 });
    let values = array(&mut sample.random(), &DataType::Int8, sample.rows, Spread::Dense(1));
    let sorting = Sorting::new(vec![(values, SortOptions::new(true, false))]);
    let rows = Storage::CODED.scan(&job, &sorting.batch);
    let median = rows.clone().kth_largest(&rows.columns()[1], 2100).unwrap();
    sorting.check(&job, &median, 2099..2100);
    assert_strategy(&job, &median, "radix select");
}

/// Strings that the first bytes of a packed key do not tell apart.
#[derive(Debug, Clone, Copy)]
enum Long {
    /// Short ones, and one that is far longer.
    Outlier,
    /// One long prefix, and then little or much more.
    Prefix { tail: usize },
    /// Forks after long stretches that many share.
    Tree,
    /// Each is a prefix of the next, and NULs make them look like padding.
    Stairs,
}

impl Long {
    const ALL: [Self; 5] = [
        Self::Outlier,
        Self::Prefix { tail: 2 },
        Self::Prefix { tail: 30 },
        Self::Tree,
        Self::Stairs,
    ];

    fn array(self, random: &mut StdRng, rows: usize) -> ArrayRef {
        let stretch = if is_simulated() { 20 } else { 600 };
        let string = |index: usize| match self {
            Self::Outlier if index == 0 => "z".repeat(100 * stretch),
            Self::Outlier => text(random, 6),
            Self::Prefix { tail } => "é".repeat(stretch) + &text(random, tail),
            Self::Tree => {
                let mut part =
                    |_| "ü".repeat(stretch / 2) + ["", "\0", "a"][random.random_range(0..3)];
                String::from_iter((0..index % 5).map(&mut part)) + &text(random, 1)
            }
            Self::Stairs => "\0".repeat(index % (4 * stretch)),
        };
        let pool: ArrayRef = Arc::new(StringArray::from_iter_values((0..rows.max(1)).map(string)));
        drawn(random, &pool, rows)
    }
}

#[test]
fn long_strings_sort_at_every_size() {
    for_all_sizes(|sample| {
        let mut random = sample.random();
        let key = Long::Tree.array(&mut random, sample.rows);
        Sorting::in_any_direction(&mut random, [key]).check_all(&job(), Storage::TEXT);
    });
}

#[test]
fn long_strings_sort_among_other_keys() {
    let rows = if is_simulated() { 60..70 } else { scaled(2100)..scaled(6000) };
    for_any(samples(rows), |sample| {
        let mut random = sample.random();
        for long in Long::ALL {
            let mut number = || array(&mut random, &DataType::Int8, sample.rows, Spread::Dense(2));
            let keys = [number(), number(), long.array(&mut random, sample.rows)];
            for [first, second, third] in [[2, 0, 1], [0, 2, 1]] {
                let keys = [first, second, third].map(|key: usize| keys[key].clone());
                Sorting::in_any_direction(&mut random, keys).check_all(&job(), Storage::TEXT);
            }
        }
    });
}

#[test]
fn kth_largest_takes_long_strings() {
    for_any(many_rows(), |sample| {
        for long in [Long::Prefix { tail: 30 }, Long::Tree] {
            let values = long.array(&mut sample.random(), sample.rows);
            check_kth_largest(&job(), values, Storage::TEXT, &[sample.rows / 2]);
        }
    });
}

#[test]
fn one_long_string_does_not_lengthen_every_key() {
    let sample = Sample { rows: if is_simulated() { 200 } else { 20_000 }, seed: 0 };
    let (job, mut random) = (job(), sample.random());
    // Keys that were all as long would take more than the device has, or a pass for each byte.
    let length = if is_simulated() { 1 << 12 } else { 1 << 24 };
    let string = |row| if row == 7 { "z".repeat(length) } else { text(&mut random, 6) };
    let key = Arc::new(StringArray::from_iter_values((0..sample.rows).map(string)));
    Sorting::new(vec![(key, SortOptions::default())]).check_all(&job, Storage::TEXT);
}

#[test]
fn a_sort_through_host_memory_is_stable_too() {
    let (rows, memory) = if is_simulated() { (300..310, 1 << 15) } else { (9000..12_000, 1 << 20) };
    for_any(samples(rows), |sample| {
        let (job, mut random) = (job().with_working_memory(memory), sample.random());
        let key = array(&mut random, &DataType::Int64, sample.rows, Spread::Dense(3));
        Sorting::in_any_direction(&mut random, [key.clone()]).check_all(&job, Storage::CODED);
        check_kth_largest(&job, key, Storage::CODED, &[sample.rows / 2]);
        assert!(job.report().spilled_bytes > 0);
    });
}

#[test]
fn long_strings_are_merged_through_host_memory() {
    let (rows, memory) = if is_simulated() { (100, 1 << 15) } else { (3000, 1 << 22) };
    let mut random = Sample { rows, seed: 0 }.random();
    for long in [Long::Outlier, Long::Tree] {
        let job =
            job().with_working_memory(if let Long::Tree = long { memory } else { memory / 8 });
        let key = long.array(&mut random, rows);
        let sorting = Sorting::in_any_direction(&mut random, [key]);
        let rows = Storage::TEXT.in_chunks(6).scan(&job, &sorting.batch);
        let sorted = collect(&job, &rows.clone().sort(sorting.keys(&rows)).unwrap());
        let expected = rows_of(&sorting.batch["a"], sorting.order.iter().copied().map(Some));
        assert!(sorted["a"] == expected, "{long:?}");
        assert!(job.report().spilled_bytes > 0, "{long:?}");
    }
}
