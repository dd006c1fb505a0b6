//! Random arrays of every type. All are slices of longer ones, and start in mid-byte of their bitmaps.

use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, AsArray, BinaryArray, BooleanArray, Float64Array, Int64Array, RecordBatch,
    StringArray, UInt32Array, make_array,
};
use arrow::buffer::{Buffer, MutableBuffer};
use arrow::compute::kernels::numeric::add;
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use arrow::row::{RowConverter, SortField};
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};

const SLICED_OFF: usize = 3;

/// What strings are made of: one to four bytes a character, a NUL, and what `LIKE` treats specially.
const PIECES: [&str; 12] = ["a", "b", "ab", "A", " ", "\0", "é", "ß", "蜂", "🐝", "%", "_"];

pub fn numeric_types() -> Vec<DataType> {
    use DataType::*;
    let integers = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64];
    [&integers[..], &[Float32, Float64, Decimal128(15, 2), Decimal128(38, 10)]].concat()
}

pub fn all_types() -> Vec<DataType> {
    use DataType::*;
    use TimeUnit::*;
    let others = [Boolean, Decimal32(9, 2), Decimal64(18, 10), Utf8, LargeUtf8, Utf8View];
    let binary = [Binary, LargeBinary, BinaryView];
    let times = [Date32, Date64, Time32(Second), Time64(Nanosecond), Duration(Millisecond)];
    [
        &numeric_types()[..],
        &others,
        &binary,
        &times,
        &[Timestamp(Nanosecond, Some("+01:00".into()))],
    ]
    .concat()
}

/// What values an array has, besides NULLs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Spread {
    /// This many small ones, next to each other.
    Dense(usize),
    /// This many from all over the type, its extremes among them.
    Sparse(usize),
}

pub fn array(random: &mut StdRng, data_type: &DataType, rows: usize, spread: Spread) -> ArrayRef {
    let pool = pool(random, data_type, spread);
    drawn(random, &pool, rows)
}

/// `rows` values of `pool`, or NULLs. Given enough rows its first values and a NULL all occur, so
/// that arrays of different sizes have one range and share their kernels.
pub fn drawn(random: &mut StdRng, pool: &ArrayRef, rows: usize) -> ArrayRef {
    let count = pool.len() as u32;
    let certain = [Some(0), None].into_iter().chain((1..count.min(12)).map(Some));
    let others =
        std::iter::repeat_with(|| random.random_bool(0.9).then(|| random.random_range(0..count)));
    let mut picks: Vec<_> = certain.chain(others).take(rows).collect();
    picks.shuffle(random);
    picks.splice(0..0, [Some(0); SLICED_OFF]);
    take(pool, &UInt32Array::from(picks), None).unwrap().slice(SLICED_OFF, rows)
}

/// The values that an array is drawn from, edge cases first.
pub fn pool(random: &mut StdRng, data_type: &DataType, spread: Spread) -> ArrayRef {
    let (Spread::Dense(count) | Spread::Sparse(count)) = spread;
    let is_dense = spread == Spread::Dense(count);
    let small = |low: i128| {
        let high = low + count as i128 - 1;
        [low, high].into_iter().chain(low + 1..high).take(count)
    };
    if *data_type == DataType::Boolean {
        return Arc::new(BooleanArray::from(vec![false, true]));
    }
    if data_type.is_floating() {
        let edges = [0.0, -0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, 5e-324, -2.5];
        let others = std::iter::repeat_with(|| {
            random.random_range(-1.0..1.0) * 10_f64.powi(random.random_range(-3..20))
        });
        let floats = if is_dense {
            Float64Array::from_iter_values(small(-2).map(|value| value as f64 / 4.0))
        } else {
            Float64Array::from_iter_values(edges.into_iter().chain(others).take(count))
        };
        return cast(&floats, data_type).unwrap();
    }
    if data_type.is_binary() {
        let edges = [&[][..], &[0], &[255], &[255, 0]].map(<[u8]>::to_vec);
        let others = std::iter::repeat_with(|| {
            let length = random.random_range(0..if is_dense { 4 } else { 60 });
            (0..length).map(|_| *[0, 1, 127, 128, 255].choose(random).unwrap()).collect()
        });
        let values = Vec::from_iter(edges.into_iter().chain(others).take(count));
        return cast(&BinaryArray::from_iter_values(values), data_type).unwrap();
    }
    let Some(width) = data_type.primitive_width() else {
        let edges = ["", "\0", "a", "a\0"].map(str::to_owned);
        let others = std::iter::repeat_with(|| text(random, if is_dense { 3 } else { 20 }));
        let strings = StringArray::from_iter_values(Vec::from_iter(
            edges.into_iter().chain(others).take(count),
        ));
        return cast(&strings, data_type).unwrap();
    };

    let (low, high) = bounds(data_type, width);
    let others = std::iter::repeat_with(|| {
        random.random_range(low..=high) >> random.random_range(0..8 * width)
    });
    let values: Vec<_> = if is_dense {
        small(low.max(-2)).map(|value| value.min(high)).collect()
    } else {
        [low, high, 0, 1, low.max(-1)].into_iter().chain(others).take(count).collect()
    };
    let mut bytes = MutableBuffer::new(width * count);
    values.iter().for_each(|value| bytes.extend_from_slice(&value.to_le_bytes()[..width]));
    let data = ArrayData::builder(data_type.clone()).len(count).add_buffer(Buffer::from(bytes));
    make_array(data.build().unwrap())
}

fn bounds(data_type: &DataType, width: usize) -> (i128, i128) {
    use DataType::*;
    match *data_type {
        Decimal32(digits, _) | Decimal64(digits, _) | Decimal128(digits, _) => {
            (1 - 10_i128.pow(digits.into()), 10_i128.pow(digits.into()) - 1)
        }
        _ if data_type.is_unsigned_integer() => (0, (1 << (8 * width)) - 1),
        _ => (-1 << (8 * width - 1), (1 << (8 * width - 1)) - 1),
    }
}

pub fn text(random: &mut StdRng, most_pieces: usize) -> String {
    (0..random.random_range(0..=most_pieces)).map(|_| *PIECES.choose(random).unwrap()).collect()
}

/// A batch of `columns`, after one named `id` that tells its rows apart.
pub fn batch<'a>(columns: impl IntoIterator<Item = (&'a str, ArrayRef)>) -> RecordBatch {
    let mut columns: Vec<_> = columns.into_iter().collect();
    // So far apart that they have one width in a batch of nearly any size.
    let ids = (0..columns[0].1.len() as i64).map(|row| row << 32);
    columns.insert(0, ("id", Arc::new(Int64Array::from_iter_values(ids))));
    let nullable = columns.into_iter().map(|(name, array)| (name, array, true));
    RecordBatch::try_from_iter_with_nullable(nullable).unwrap()
}

pub fn integers(array: &ArrayRef) -> Vec<Option<i64>> {
    cast(array, &DataType::Int64).unwrap().as_primitive::<Int64Type>().iter().collect()
}

pub fn rows_of(array: &ArrayRef, rows: impl IntoIterator<Item = Option<usize>>) -> ArrayRef {
    let rows: UInt32Array = rows.into_iter().map(|row| row.map(|row| row as u32)).collect();
    take(array, &rows, None).unwrap()
}

/// With -0.0 as 0.0: comparisons, groups and joins do not tell them apart, though Arrow does.
pub fn with_one_zero(array: &ArrayRef) -> ArrayRef {
    if !array.data_type().is_floating() {
        return array.clone();
    }
    let zeros = cast(&Float64Array::from(vec![0.0; array.len()]), array.data_type()).unwrap();
    add(array, &zeros).unwrap()
}

/// For each row, bytes that order as the row does by these keys, in Arrow's row format.
pub fn comparable(keys: &[(ArrayRef, arrow::compute::SortOptions)]) -> Vec<Vec<u8>> {
    let fields = keys
        .iter()
        .map(|(array, options)| SortField::new_with_options(array.data_type().clone(), *options));
    let arrays: Vec<_> = keys.iter().map(|(array, _)| array.clone()).collect();
    let rows = RowConverter::new(fields.collect()).unwrap().convert_columns(&arrays).unwrap();
    rows.iter().map(|row| row.data().to_vec()).collect()
}

/// For each row, bytes that are equal where these keys are the same to a group or a join.
pub fn identities(keys: &[ArrayRef]) -> Vec<Vec<u8>> {
    comparable(&Vec::from_iter(keys.iter().map(|key| (with_one_zero(key), Default::default()))))
}
