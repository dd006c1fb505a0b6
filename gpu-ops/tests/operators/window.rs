//! Window functions, against each row's frame taken by itself.

use std::ops::Range;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{partition, take_record_batch};
use arrow::datatypes::DataType;
use lanesql_gpu_ops::{Aggregate, Arithmetic, Bitwise, Bound, Expr, Job, Position, Window};
use proptest::prelude::{Just, Strategy};
use proptest::prop_oneof;

use crate::aggregate::keyed;
use crate::arrays::{Spread, identities, integers, rows_of};
use crate::cases::{Sample, for_all_sizes, for_any, samples, small_samples};
use crate::device::{Storage, columns, job};
use crate::reference::{Call, assert_aggregate};

/// Rows in the order of `key`, which partitions them, and then of `small`, which has ties.
struct Partitioned {
    batch: RecordBatch,
    /// For each row, the rows of its partition and then its peers.
    runs: Vec<[Range<usize>; 2]>,
}

impl Partitioned {
    fn new(sample: Sample) -> Self {
        let batch = keyed(sample, &DataType::Utf8, Spread::Sparse(sample.rows / 50 + 1));
        let keys = |batch: &RecordBatch| [batch["key"].clone(), batch["small"].clone()];
        let (identities, mut order) =
            (identities(&keys(&batch)), Vec::from_iter(0..sample.rows as u32));
        order.sort_by_key(|&row| &identities[row as usize]);
        let batch = take_record_batch(&batch, &UInt32Array::from(order)).unwrap();

        let runs = |count: usize| {
            let runs = partition(&keys(&batch)[..count]).unwrap().ranges();
            runs.into_iter().flat_map(|run| vec![run.clone(); run.len()])
        };
        let runs = runs(1).zip(runs(2)).map(Into::into).collect();
        Self { batch, runs }
    }

    /// The values that `outputs` asks of the window. It is also given a way to name columns.
    fn compute(
        &self,
        job: &Job,
        chunks: usize,
        outputs: impl FnOnce(&mut Window, &dyn Fn(&str) -> Expr) -> Vec<Expr>,
    ) -> RecordBatch {
        let rows = Storage::TEXT.in_chunks(chunks).scan(job, &self.batch);
        let mut window = Window::new(&columns(&rows, ["key"]), &columns(&rows, ["small"])).unwrap();
        let outputs = outputs(&mut window, &|name| rows.column(name).unwrap());
        rows.window(window).unwrap().collect(job, &outputs).unwrap()
    }

    fn frame(&self, row: usize, start: Bound, end: Bound) -> Vec<usize> {
        let [partition, peers] = &self.runs[row];
        let place = |bound, unbounded, peer, past: i64| match bound {
            Bound::Unbounded => unbounded,
            Bound::Rows(offset) => (row as i64 + offset + past)
                .clamp(partition.start as i64, partition.end as i64)
                as usize,
            _ => peer,
        };
        (place(start, partition.start, peers.start, 0)..place(end, partition.end, peers.end, 1))
            .collect()
    }

    fn check_frames(&self, chunks: usize, (start, end): (Bound, Bound), calls: &[Call]) {
        let mut aggregates = Vec::new();
        let found = self.compute(&job(), chunks, |window, column| {
            aggregates.extend(calls.iter().map(|(function, name)| function(column(name))));
            aggregates
                .iter()
                .map(|own| window.aggregate(own.clone(), start, end).unwrap())
                .collect()
        });
        let frames = Vec::from_iter((0..self.runs.len()).map(|row| self.frame(row, start, end)));
        for (found, aggregate, (_, name)) in itertools::izip!(found.columns(), &aggregates, calls) {
            assert_aggregate(found, aggregate, &self.batch[name], &frames);
        }
    }
}

#[test]
fn rows_know_their_places_and_their_neighbours() {
    use Position::*;
    for_all_sizes(|sample| {
        let rows = Partitioned::new(sample);
        let found = rows.compute(&job(), 1, |window, column| {
            let mut outputs = Vec::from(
                [Row, FirstPeer, PastPeers, End, PeerGroup]
                    .map(|own| window.position(own).unwrap()),
            );
            let earlier = outputs[0].arithmetic(Arithmetic::Subtract, &2_i64.into()).unwrap();
            outputs.push(window.value_at(&column("text"), &earlier).unwrap());
            outputs
        });

        let (places, mut group) = (Vec::from_iter(found.columns()[..5].iter().map(integers)), 0);
        assert_eq!(found.num_rows(), sample.rows);
        for (row, [partition, peers]) in rows.runs.iter().enumerate() {
            group =
                if row == partition.start { 0 } else { group + usize::from(row == peers.start) };
            let [own, first, past, end] =
                [row, peers.start, peers.end, partition.end].map(|place| place - partition.start);
            let expected = [own, first, past, end, group].map(|place| Some(place as i64));
            assert_eq!(
                Vec::from_iter(places.iter().map(|column| column[row])),
                expected,
                "row {row}"
            );
        }
        let earlier = rows.runs.iter().enumerate();
        let earlier =
            earlier.map(|(row, [partition, _])| (row >= partition.start + 2).then(|| row - 2));
        assert_eq!(found.column(5), &rows_of(&rows.batch["text"], earlier));
    });
}

#[test]
fn a_running_sum_at_every_size() {
    for_all_sizes(|sample| {
        let frame = (Bound::Unbounded, Bound::Peers);
        Partitioned::new(sample).check_frames(1, frame, &[(Aggregate::Sum, "large")]);
    });
}

#[test]
fn any_frame_has_its_rows_even_across_chunks() {
    let bound = || prop_oneof![1 => Just(Bound::Unbounded), 3 => (-9..9_i64).prop_map(Bound::Rows)];
    let peers = || prop_oneof![Just(Bound::Unbounded), Just(Bound::Peers)];
    let frames = prop_oneof![3 => (bound(), bound()), 1 => (peers(), peers())];
    for_any((small_samples(), frames), |(sample, frame)| {
        let calls: [Call; 2] = [(Aggregate::Count, "large"), (Aggregate::Sum, "large")];
        Partitioned::new(sample).check_frames(3, frame, &calls);
    });
}

#[test]
fn every_aggregate_has_a_form_for_frames() {
    let calls: [Call; 6] = [
        (Aggregate::Sum, "decimal"),
        (Aggregate::Average, "float"),
        (Aggregate::Min, "large"),
        (Aggregate::Max, "text"),
        (|value| Aggregate::Bits(Bitwise::Xor, value), "large"),
        (Aggregate::Variance, "float"),
    ];
    for_any(samples(130..160), |sample| {
        let rows = Partitioned::new(sample);
        for frame in [(Bound::Rows(-3), Bound::Rows(1)), (Bound::Unbounded, Bound::Unbounded)] {
            rows.check_frames(1, frame, &calls);
        }
    });
}
