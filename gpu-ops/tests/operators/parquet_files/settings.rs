//! Files that the crate writes, with each of its settings.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, Decimal128Array, FixedSizeBinaryArray, Int32Array, Int64Array,
    ListArray, StringArray, new_null_array,
};
use arrow::compute::{concat, filter, is_not_null};
use arrow::datatypes::{DataType, Int32Type};
use itertools::iproduct;
use lanesql_gpu_ops::parquet::{Location, Pages};
use lanesql_gpu_ops::{Encoder, Error};
use parquet::basic::{Compression, Encoding, Type};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::{File, VERSIONS, Values, codecs};
use crate::arrays::{Spread, all_types, array};
use crate::cases::{Sample, for_all_sizes, for_any, samples};
use crate::device::{is_simulated, job};

fn without_nulls(array: &ArrayRef) -> ArrayRef {
    filter(array, &is_not_null(array).unwrap()).unwrap()
}

/// The ways in which the kernels cover a type.
pub fn covered(data_type: &DataType) -> Vec<Values> {
    let file = File::of(&new_null_array(data_type, 1), WriterProperties::builder());
    let own = match file.footer.parquet_schema().column(0).physical_type() {
        Type::BOOLEAN => Some(Values::In(Encoding::RLE)),
        Type::INT32 | Type::INT64 => Some(Values::In(Encoding::DELTA_BINARY_PACKED)),
        _ => None,
    };
    let all = [Values::In(Encoding::PLAIN), Values::Dictionary, Values::DictionaryThenPlain];
    all.into_iter().chain(own).collect()
}

#[test]
fn every_type_is_read_with_every_combination_of_settings() {
    let job = job();
    let others = [DataType::Decimal128(5, 1), DataType::Decimal128(22, 0)];
    let types = [&all_types()[..], &others].concat();
    for_any(samples(100..400), |sample| {
        let mut random = sample.random();
        for data_type in &types {
            let all = iproduct!(covered(data_type), VERSIONS, codecs(), [false, true]);
            for settings in all.step_by(if is_simulated() { 23 } else { 1 }) {
                println!("{data_type} {settings:?}");
                let (values, version, codec, is_required) = settings;
                let spreads = [Spread::Dense(1), Spread::Dense(9), Spread::Sparse(300)];
                let spread = *spreads.choose(&mut random).unwrap();
                let array = array(&mut random, data_type, sample.rows, spread);
                let array = if is_required { without_nulls(&array) } else { array };
                let properties = (values.properties(version, codec))
                    .set_data_page_row_count_limit(random.random_range(1..300))
                    .set_max_row_group_row_count(Some(random.random_range(70..400)));
                File::of(&array, properties).check(&job, 0);
            }
        }
    });
}

#[test]
fn a_page_may_have_any_number_of_rows() {
    let job = job();
    for_all_sizes(|sample| {
        for data_type in [DataType::Boolean, DataType::Int64, DataType::Utf8View] {
            let array = array(&mut sample.random(), &data_type, sample.rows, Spread::Sparse(50));
            for values in covered(&data_type) {
                File::of(&array, values.properties(VERSIONS[0], Compression::SNAPPY))
                    .check(&job, 0);
            }
        }
    });
}

#[test]
fn long_pages_of_short_and_long_runs_are_read() {
    let job = job();
    let rows = if is_simulated() { 2500 } else { 100_000 };
    for_any(samples(rows..rows + 100), |sample| {
        let mut random = sample.random();
        let mut run = || {
            let value = random.random_bool(0.7).then(|| random.random::<i32>() >> 20);
            vec![value; *[1, 1, 2, 9, 17, 300].choose(&mut random).unwrap()]
        };
        let numbers = std::iter::repeat_with(&mut run).flatten().take(sample.rows);
        let array: ArrayRef = Arc::new(Int32Array::from_iter(numbers));
        for values in covered(&DataType::Int32) {
            let properties = values.properties(VERSIONS[1], Compression::LZ4_RAW);
            File::of(&array, properties.set_data_page_row_count_limit(usize::MAX)).check(&job, 0);
        }
    });
}

/// Noise, runs of a byte and repeats of what came before, each short or long, near or far.
fn compressible(random: &mut StdRng, len: usize) -> Vec<u8> {
    let mut bytes = vec![0];
    while bytes.len() < len {
        let longest = *[4, 8, 8, 20, 70, 300, len / 8].choose(random).unwrap();
        let length = random.random_range(1..=longest);
        let farthest = bytes.len().min(*[1, 3, 30, 3000, 70_000].choose(random).unwrap());
        let distance = random.random_bool(0.7).then(|| random.random_range(1..=farthest));
        for _ in 0..length {
            bytes.push(distance.map_or_else(|| random.random(), |back| bytes[bytes.len() - back]));
        }
    }
    bytes
}

#[test]
fn literals_and_matches_of_any_length_and_distance_are_decompressed() {
    let job = job();
    let (values, len) = if is_simulated() { (1, 3000) } else { (20, 150_000) };
    for_any(samples(len..2 * len), |sample| {
        let mut random = sample.random();
        let values = Vec::from_iter((0..values).map(|_| compressible(&mut random, sample.rows)));
        let array: ArrayRef = Arc::new(BinaryArray::from_iter_values(values));
        for codec in [Compression::SNAPPY, Compression::LZ4_RAW] {
            File::of(&array, Values::In(Encoding::PLAIN).properties(VERSIONS[0], codec))
                .check(&job, 0);
        }
    });
}

#[test]
fn pages_of_nothing_but_nulls_are_read() {
    let job = job();
    for data_type in [DataType::Boolean, DataType::Int32, DataType::Float64, DataType::Utf8] {
        let nulls = new_null_array(&data_type, 200);
        let some =
            array(&mut Sample { rows: 0, seed: 1 }.random(), &data_type, 9, Spread::Dense(5));
        let around = concat(&[&nulls, &some, &nulls]).unwrap();
        for (values, version, array) in iproduct!(covered(&data_type), VERSIONS, [&nulls, &around])
        {
            let properties = (values.properties(version, Compression::SNAPPY))
                .set_data_page_row_count_limit(50)
                .set_max_row_group_row_count(Some(150));
            File::of(array, properties).check(&job, 0);
        }
    }
}

#[test]
fn columns_are_as_narrow_as_their_values_allow() {
    let job = job();
    let numbers = (0..1000).map(|row| 1_000_000_000_000 + row % 200);
    let array: ArrayRef = Arc::new(Decimal128Array::from_iter_values(numbers));
    for values in covered(array.data_type()) {
        let file = File::of(&array, values.properties(VERSIONS[0], Compression::SNAPPY));
        assert_eq!(file.check(&job, 0).size_in_bytes(), 1000);
    }
}

/// Row groups of 100 rows, each with `per_group` strings that no other has.
fn file_of_words(rows: usize, per_group: usize, values: Values) -> File {
    let words = (0..rows).map(|row| format!("word {} {}", 7 * row % per_group, row / 100));
    let properties = values.properties(VERSIONS[0], Compression::SNAPPY);
    let array: ArrayRef = Arc::new(StringArray::from_iter_values(words));
    File::of(&array, properties.set_max_row_group_row_count(Some(100)))
}

#[test]
fn the_dictionaries_of_row_groups_are_merged() {
    let job = job();
    for values in covered(&DataType::Utf8) {
        let file = file_of_words(500, 10, values);
        assert!(file.check(&job, 0).is_dictionary());
        let in_sets = file.decode_in_sets(&job, 0, 2).unwrap();
        assert!(in_sets.is_dictionary());
        assert_eq!(&in_sets.to_arrow(&job).unwrap(), &file.read(0).unwrap());
    }
}

#[test]
fn dictionaries_that_are_too_many_to_merge_become_text() {
    let (job, file) = (job(), file_of_words(5000, 100, Values::Dictionary));
    assert!(!file.check(&job, 0).is_dictionary());
    // The first set has few enough, and the second does not.
    let in_sets = file.decode_in_sets(&job, 0, 30).unwrap();
    assert_eq!(&in_sets.to_arrow(&job).unwrap(), &file.read(0).unwrap());
}

#[test]
fn strings_of_one_length_are_read() {
    let values = (0..300_u16).map(|row| (row % 7 > 0).then_some([row as u8, 0, 255]));
    let array = FixedSizeBinaryArray::try_from_sparse_iter_with_size(values, 3).unwrap();
    let (job, array) = (job(), Arc::new(array) as ArrayRef);
    for (values, version) in iproduct!(covered(array.data_type()), VERSIONS) {
        File::of(&array, values.properties(version, Compression::SNAPPY)).check(&job, 0);
    }
}

#[test]
fn a_header_may_have_long_statistics() {
    let array = StringArray::from_iter_values((0..100).map(|row| row.to_string().repeat(400)));
    let properties = (Values::Dictionary.properties(VERSIONS[0], Compression::SNAPPY))
        .set_statistics_enabled(EnabledStatistics::Page)
        .set_write_page_header_statistics(true)
        .set_statistics_truncate_length(None);
    File::of(&(Arc::new(array) as _), properties).check(&job(), 0);
}

#[test]
fn a_file_on_disk_is_read_in_pieces() {
    let (job, rows) = (job(), if is_simulated() { 1000 } else { 500_000 });
    let numbers = (0..rows).map(|row: i64| row.wrapping_mul(0x1234_5678_9ABC_DEF1));
    let array: ArrayRef = Arc::new(Int64Array::from_iter_values(numbers));
    for codec in codecs() {
        let properties = Values::DictionaryThenPlain.properties(VERSIONS[0], codec);
        let file = File::of(&array, properties.set_max_row_group_row_count(Some(90_000)));
        let on_disk = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&on_disk, &file.bytes).unwrap();
        let chunks = file.chunks(0).unwrap().into_iter();
        let chunks = chunks.map(|(chunk, _)| (chunk, Location::File(on_disk.path().into())));
        let pages = Pages::upload(&job, chunks.collect());
        let column = Encoder::new(&DataType::Int64).unwrap().decode(&job, [pages]).unwrap();
        assert_eq!(&column.to_arrow(&job).unwrap(), &array);
    }
}

#[test]
fn what_has_no_kernel_is_left_for_another_reader() {
    let numbers: ArrayRef = Arc::new(Int32Array::from(vec![1, 2]));
    let words: ArrayRef = Arc::new(StringArray::from(vec!["a", "b"]));
    let lists: ArrayRef =
        Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1)])]));
    let cases = [
        (&numbers, Encoding::BYTE_STREAM_SPLIT, Compression::SNAPPY, "BYTE_STREAM_SPLIT"),
        (&words, Encoding::DELTA_BYTE_ARRAY, Compression::SNAPPY, "DELTA_BYTE_ARRAY"),
        (&words, Encoding::DELTA_LENGTH_BYTE_ARRAY, Compression::SNAPPY, "DELTA_LENGTH"),
        (&numbers, Encoding::PLAIN, Compression::LZ4, "codec LZ4"),
        (&lists, Encoding::PLAIN, Compression::SNAPPY, "nested"),
    ];
    for (array, encoding, codec, reason) in cases {
        let file = File::of(array, Values::In(encoding).properties(VERSIONS[1], codec));
        let error = file.chunks(0).unwrap_err();
        assert!(matches!(&error, Error::Unsupported(why) if why.contains(reason)), "{error}");
    }
}
