//! Arrays on their way to the device and back.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use lanesql_gpu_ops::{Column, Encoder, Job, Kernel};

use crate::arrays::{Spread, all_types, array, integers};
use crate::cases::{for_all_sizes, for_any, small_samples};
use crate::device::job;

fn encode(job: &Job, array: &ArrayRef) -> Column {
    Encoder::new(array.data_type()).unwrap().encode(job, std::slice::from_ref(array)).unwrap()
}

#[test]
fn every_type_comes_back_as_it_went() {
    for_all_sizes(|sample| {
        let (job, mut random, rows) = (job(), sample.random(), sample.rows);
        for data_type in all_types() {
            let coded = Encoder::new(&data_type).unwrap();
            for (spread, mut encoder) in [
                (Spread::Dense(100), coded.clone()),
                (Spread::Sparse(100), coded.without_dictionary()),
            ] {
                let (array, cut) = (array(&mut random, &data_type, rows, spread), rows / 3);
                let parts =
                    [array.slice(0, cut), array.slice(cut, 0), array.slice(cut, rows - cut)];
                assert_eq!(&encoder.encode(&job, &parts).unwrap().to_arrow(&job).unwrap(), &array);
            }
        }
    });
}

#[test]
fn a_dictionary_array_comes_back_as_its_values() {
    for_any(small_samples(), |sample| {
        for values in [DataType::Utf8, DataType::Int64] {
            let plain = array(&mut sample.random(), &values, sample.rows + 5, Spread::Sparse(50));
            let coded = DataType::Dictionary(Box::new(DataType::Int16), Box::new(values));
            let (job, coded) = (job(), cast(&plain, &coded).unwrap().slice(5, sample.rows));
            assert_eq!(&encode(&job, &coded).to_arrow(&job).unwrap(), &plain.slice(5, sample.rows));
        }
    });
}

#[test]
fn columns_are_stored_narrow() {
    let job = job();
    let encoding = |array: ArrayRef| encode(&job, &array).encoding();
    let from = |low: i64, span: i64| Arc::new(Int64Array::from(vec![low, low + span]));
    assert_eq!(encoding(from(i64::MIN, 255)), "1-byte offsets");
    assert_eq!(encoding(from(-7, 256)), "2-byte offsets");
    assert_eq!(encoding(from(1 << 40, u32::MAX.into())), "4-byte offsets");
    assert_eq!(encoding(from(0, 1 << 32)), "8-byte offsets");
    assert_eq!(
        encoding(Arc::new(StringArray::from(vec![Some("é"), None, Some(""), Some("é")]))),
        "dictionary of 2"
    );
}

#[test]
fn a_value_that_the_encoders_sample_misses_still_fits() {
    let job = job();
    let array: ArrayRef = Arc::new(Int64Array::from_iter_values(
        (0..10_000).map(|row| if row == 1 { i64::MIN } else { row % 5 }),
    ));
    assert_eq!(&encode(&job, &array).to_arrow(&job).unwrap(), &array);
}

#[test]
fn a_users_kernel_sees_plain_values() {
    const SOURCE: &str = "
        kernel void negate(uint rows, global const long* from, global long* to) {
            const uint row = get_global_id(0);
            if (row < rows) to[row] = -from[row];
        }";
    for_all_sizes(|sample| {
        let (job, rows) = (job(), sample.rows);
        let numbers = Column::sequence(&job, &DataType::Int64, -40, rows).unwrap();
        let kernel = Kernel::new(SOURCE, "negate").input(&numbers).output(&DataType::Int64, rows);
        let outputs = futures::executor::block_on(kernel.launch(&job, rows as u32)).unwrap();
        let expected: Vec<_> = (0..rows as i64).map(|row| Some(40 - row)).collect();
        assert_eq!(integers(&outputs[0].to_arrow(&job).unwrap()), expected);
    });
}
