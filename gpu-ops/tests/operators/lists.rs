//! Packed lists, against the arrays that they were made of.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Decimal128Array, Float32Array, Int16Array,
    IntervalDayTimeArray, ListArray, RecordBatch, StringArray, StructArray, UInt32Array, UInt64Array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::take;
use arrow::datatypes::{Field, IntervalDayTime, Schema};
use lanesql_gpu_ops::{Case, Chunk, Encoder, Expr, Job, Keeps, Pipeline, Table, encoded_type};
use rand::Rng;
use rand::rngs::StdRng;

use crate::cases::{for_any, small_samples};
use crate::device::job;

fn some<T>(random: &mut StdRng, count: usize, value: impl Fn(&mut StdRng) -> T) -> Vec<Option<T>> {
    (0..count).map(|_| random.random_bool(0.8).then(|| value(random))).collect()
}

fn strings(random: &mut StdRng, count: usize) -> ArrayRef {
    // A length of 240 is a byte that could start a character.
    let string = |random: &mut StdRng| "aé".repeat([0, 1, 3, 80][random.random_range(0..4)]);
    Arc::new(StringArray::from(some(random, count, string)))
}

fn structs(random: &mut StdRng, count: usize) -> ArrayRef {
    let columns = vec![strings(random, count), Arc::new(lists(random, count, strings)) as ArrayRef];
    let fields = columns.iter().map(|column| Field::new("", column.data_type().clone(), true));
    let nulls = NullBuffer::from_iter((0..count).map(|_| random.random_bool(0.8)));
    Arc::new(StructArray::new(fields.collect(), columns, Some(nulls)))
}

type Make = fn(&mut StdRng, usize) -> ArrayRef;

const ELEMENTS: [Make; 8] = [
    strings,
    structs,
    |random, count| Arc::new(BooleanArray::from(some(random, count, Rng::random))),
    |random, count| Arc::new(Int16Array::from(some(random, count, Rng::random))),
    |random, count| Arc::new(UInt64Array::from(some(random, count, Rng::random))),
    |random, count| Arc::new(Float32Array::from(some(random, count, Rng::random))),
    |random, count| Arc::new(Decimal128Array::from(some(random, count, |own| own.random::<i128>() >> 9))),
    |random, count| {
        let interval = |own: &mut StdRng| IntervalDayTime::new(own.random(), own.random());
        Arc::new(IntervalDayTimeArray::from(some(random, count, interval)))
    },
];

/// They are a slice, and those that are NULL have elements beneath them.
fn lists(random: &mut StdRng, count: usize, elements: Make) -> ListArray {
    let offsets = OffsetBuffer::<i32>::from_lengths((0..=count).map(|_| random.random_range(0..4)));
    let elements = elements(random, offsets[count + 1] as usize);
    let nulls = NullBuffer::from_iter((0..=count).map(|_| random.random_bool(0.8)));
    let field = Field::new_list_field(elements.data_type().clone(), true);
    ListArray::new(field.into(), offsets, elements, Some(nulls)).slice(1, count)
}

fn scan(job: &Job, lists: &ListArray) -> (Pipeline, Expr) {
    let mut encoder = Encoder::of_any(lists.data_type()).unwrap().without_dictionary();
    let column = encoder.encode(job, &[Arc::new(lists.clone())]).unwrap();
    let schema = Schema::new(vec![Field::new("list", encoded_type(lists.data_type()), true)]);
    let table = Table::new(schema.into(), vec![Chunk::new(lists.len(), vec![column]).unwrap()]);
    let rows = Pipeline::scan(table.unwrap()).unwrap();
    let list = Expr::nested(lists.data_type(), &rows.column("list").unwrap(), &[]).unwrap();
    (rows, list)
}

/// For each list, the places of its elements among all, or None if it is NULL.
fn places(lists: &ListArray) -> impl Iterator<Item = Option<std::ops::Range<u32>>> {
    let ends = lists.offsets().windows(2).enumerate();
    ends.map(|(row, ends)| lists.is_valid(row).then(|| ends[0] as u32..ends[1] as u32))
}

fn elements_at(lists: &ListArray, places: impl Iterator<Item = Option<u32>>) -> ArrayRef {
    take(lists.values(), &UInt32Array::from_iter(places), None).unwrap()
}

fn for_all_lists(check: impl Fn(&ListArray, Pipeline, Expr, &dyn Fn(&Pipeline, &[Expr]) -> RecordBatch)) {
    for_any(small_samples(), |sample| {
        for elements in ELEMENTS {
            let (job, lists) = (job(), lists(&mut sample.random(), sample.rows, elements));
            let (rows, list) = scan(&job, &lists);
            check(&lists, rows, list, &|rows, outputs| rows.collect(&job, outputs).unwrap());
        }
    });
}

#[test]
fn a_list_has_its_length_and_its_elements() {
    for_all_lists(|lists, rows, list, collect| {
        let second = list.element(&1_i64.into()).unwrap();
        let remade = Expr::list(lists.data_type(), &[second.clone(), second.clone()]).unwrap();
        let again = remade.sublist(1..5).unwrap().element(&0_i64.into()).unwrap();
        let found = collect(&rows, &[list.clone(), list.list_length().unwrap(), second, again]);
        assert_eq!(found.column(0).as_list::<i32>(), lists);
        let lengths = places(lists).map(|own| Some(own?.len() as u32));
        assert_eq!(found.column(1).as_primitive(), &UInt32Array::from_iter(lengths));
        let seconds = elements_at(lists, places(lists).map(|own| own?.nth(1)));
        assert_eq!([found.column(2), found.column(3)], [&seconds; 2]);
    });
}

#[test]
fn lists_with_no_element_give_a_row_only_if_asked() {
    for keeps in [Keeps::Neither, Keeps::Nulls, Keeps::Both] {
        for_all_lists(|lists, rows, list, collect| {
            let elements = list.elements(keeps).unwrap();
            let rows = rows.expand(&elements.offset, &elements.offsets).unwrap();
            let expected = places(lists).flat_map(|own| match (own, keeps) {
                (None, Keeps::Nulls | Keeps::Both) => vec![None],
                (Some(own), Keeps::Both) if own.is_empty() => vec![None],
                (own, _) => own.into_iter().flatten().map(Some).collect(),
            });
            assert_eq!(collect(&rows, &[elements.value]).column(0), &elements_at(lists, expected));
        });
    }
}

#[test]
fn a_string_changes_its_case_whatever_bytes_lie_around_it() {
    for_any(small_samples(), |sample| {
        let (job, lists) = (job(), lists(&mut sample.random(), sample.rows, structs));
        let (rows, list) = scan(&job, &lists);
        let text = list.element(&0_i64.into()).unwrap().field(0).unwrap();
        let found = rows.collect(&job, &[text.recase(Case::Upper).unwrap(), text]).unwrap();
        let upper = found.column(1).as_string::<i32>().iter().map(|own| own.map(str::to_uppercase));
        assert_eq!(found.column(0).as_string::<i32>(), &StringArray::from_iter(upper));
    });
}
