//! Random types, pools of their values, and those values as SQL.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, BinaryArray, BooleanArray, Float32Array, Float64Array, StringArray,
    make_array,
};
use arrow::buffer::Buffer;
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit::{self, *};

use crate::answers::texts;
use crate::dice::Dice;

pub const INTEGERS: [DataType; 8] = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64];
pub const FLOATS: [DataType; 2] = [Float32, Float64];
const UNITS: [TimeUnit; 4] = [Second, Millisecond, Microsecond, Nanosecond];

/// `Utf8` and `Binary` stand for all of their encodings.
pub fn any_type(dice: &Dice) -> DataType {
    match dice.roll(0..20) {
        0 => Boolean,
        1..5 => dice.pick(&INTEGERS),
        5..8 => dice.pick(&FLOATS),
        8..11 => any_decimal(dice),
        11 | 12 => dice.pick(&[Date32, Date32, Date64]),
        13..16 => any_timestamp(dice),
        16 => dice.pick(&[
            Time32(Second),
            Time32(Millisecond),
            Time64(Microsecond),
            Time64(Nanosecond),
        ]),
        17 => Duration(dice.pick(&UNITS)),
        18 => Binary,
        _ => Utf8,
    }
}

pub fn any_decimal(dice: &Dice) -> DataType {
    let scale = |precision: u8| dice.pick(&[0, 1, 2, 2, 4, 10, 20]).min(precision as i8);
    match (dice.roll(0..6), dice.pick(&[3, 9, 12, 15, 18, 19, 20, 28, 38])) {
        (0, precision) => Decimal32(precision.min(9), scale(precision.min(9))),
        (1, precision) => Decimal64(precision.min(18), scale(precision.min(18))),
        (_, precision) => Decimal128(precision, scale(precision)),
    }
}

pub fn any_timestamp(dice: &Dice) -> DataType {
    let zones = ["UTC", "+05:30", "-08:00", "America/Sao_Paulo", "Australia/Lord_Howe"];
    let zone = dice.percent(55).then(|| dice.pick(&zones));
    Timestamp(dice.pick(&UNITS), zone.map(Arc::from))
}

/// Values for columns and literals to draw from, some of them equal and none NULL.
///
/// Dates and timestamps are of the years 1700 to 2200, unless `any_year` is set.
pub fn pool(dice: &Dice, data_type: &DataType, len: usize, any_year: bool) -> ArrayRef {
    let each = 0..len;
    match data_type {
        Boolean => Arc::new(BooleanArray::from_iter(each.map(|_| Some(dice.percent(50))))),
        Float32 => Arc::new(Float32Array::from_iter_values(
            floats(dice, len, f32::MAX.into(), 1e-45).into_iter().map(|x| x as f32),
        )),
        Float64 => Arc::new(Float64Array::from(floats(dice, len, f64::MAX, 5e-324))),
        Utf8 => Arc::new(StringArray::from(strings(dice, len))),
        Binary => {
            let bytes = || dice.several(0..15, || dice.pick(&[0, 0, 1, b'a', 0x7f, 0x80, 0xff]));
            Arc::new(BinaryArray::from_iter_values(each.map(|_| bytes())))
        }
        Date32 => from_integers(data_type, moments(dice, len, 1, any_year.then_some(31))),
        Date64 => {
            let days = moments(dice, len, 1, any_year.then_some(31));
            from_integers(data_type, days.into_iter().map(|day| day * 86_400_000).collect())
        }
        Timestamp(unit, _) => {
            from_integers(data_type, moments(dice, len, per_day(unit), any_year.then_some(63)))
        }
        _ => from_integers(data_type, integers(dice, len, bounds(data_type))),
    }
}

fn per_day(unit: &TimeUnit) -> i128 {
    86_400 * 1000_i128.pow(UNITS.iter().position(|other| other == unit).unwrap() as u32)
}

fn bounds(data_type: &DataType) -> (i128, i128) {
    let bits = 8 * data_type.primitive_width().unwrap();
    match data_type {
        Decimal32(digits, _) | Decimal64(digits, _) | Decimal128(digits, _) => {
            let most = 10_i128.pow((*digits).into()) - 1;
            (-most, most)
        }
        Time32(unit) | Time64(unit) => (0, per_day(unit) - 1),
        _ if data_type.is_unsigned_integer() => (0, (1 << bits) - 1),
        _ => (-1 << (bits - 1), (1 << (bits - 1)) - 1),
    }
}

/// A range of some width at some place, since those decide the encoding and the strategies.
fn integers(dice: &Dice, len: usize, (least, most): (i128, i128)) -> Vec<i128> {
    let power = || dice.pick(&[1, -1]) << dice.pick(&[7, 8, 15, 16, 24, 31, 32, 53, 63, 64, 100]);
    let edge = || dice.pick(&[least, least + 1, most - 1, most, -1, 0, 1, power(), power() - 1]);
    let middle = if dice.percent(65) { 0 } else { edge() };
    let reach = dice.pick(&[3, 3, 20, 127, 128, 1000, 32_768, 1 << 31, 1 << 40, most]);
    let low = middle.clamp(least, most).saturating_sub(reach).max(least);
    let high = middle.clamp(least, most).saturating_add(reach).min(most);
    let edges = dice.pick(&[0, 0, 5, 50]);
    let value = || if dice.percent(edges) { edge() } else { dice.roll(low..=high) };
    (0..len).map(|_| value().clamp(least, most)).collect()
}

/// Ticks since 1970. Some take up to `bits`, which is far beyond the calendar.
fn moments(dice: &Dice, len: usize, per_day: i128, bits: Option<u32>) -> Vec<i128> {
    // Around 1970, 1900-03-01, 2000-02-29, 2021-01-01, 2024-01-31 and 2100-03-01.
    let day = || dice.pick(&[0, -25_508, 11_016, 18_628, 19_753, 47_541]);
    let (usual_day, reach) = (day(), dice.pick(&[2, 40, 800, 30_000]));
    let value = || match (dice.roll(0..10), bits) {
        (0, Some(bits)) => dice.pick(&[-1 << bits, (1 << bits) - 1]) >> dice.pick(&[0, 0, 9, 12]),
        (1 | 2, _) => day() * per_day + dice.roll(-1..=1),
        _ => (usual_day + dice.roll(-reach..=reach)) * per_day + dice.roll(0..per_day),
    };
    (0..len).map(|_| value()).collect()
}

fn from_integers(data_type: &DataType, values: Vec<i128>) -> ArrayRef {
    let width = data_type.primitive_width().unwrap();
    let bytes = values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(width));
    let data = ArrayData::builder(data_type.clone()).len(values.len()).align_buffers(true);
    make_array(data.add_buffer(Buffer::from_iter(bytes)).build().unwrap())
}

fn floats(dice: &Dice, len: usize, largest: f64, smallest: f64) -> Vec<f64> {
    let edges = [0.0, 0.0, 0.5, 1.0, 2.5, f64::INFINITY, f64::NAN, largest, smallest];
    let (edge_share, style) = (dice.pick(&[0, 10, 60]), dice.roll(0..4));
    let magnitude = || match style {
        _ if dice.percent(edge_share) => dice.pick(&edges),
        0 => f64::from(dice.roll(0..40)) / 4.0,
        1 => dice.roll(0.0..1000.0),
        2 => 2_f64.powi(dice.pick(&[7, 8, 24, 31, 32, 53, 63, 64])) + dice.pick(&[-1.0, -0.5, 0.0]),
        _ => dice.roll(1.0..2.0) * 2_f64.powi(dice.roll(-120..120)),
    };
    (0..len).map(|_| magnitude().copysign(dice.pick(&[1.0, 1.0, -1.0]))).collect()
}

const ASCII: &[&str] = &["a", "a", "b", "ab", "A", "B", "k", "s", " ", "0", "12", "%", "_", "."];

/// Among them are letters whose length changes with their case, or whose case depends on their place.
const OTHERS: &[&str] = &[
    "é", "É", "ß", "İ", "ı", "Σ", "σ", "\u{212a}", "ſ", "日本", "😀", "\n", "\t", "\0", "\\", "'",
];

/// A few characters that strings are likely to contain.
pub fn fragment(dice: &Dice) -> String {
    dice.several(1..=2, || dice.pick(if dice.percent(80) { ASCII } else { OTHERS })).concat()
}

fn strings(dice: &Dice, len: usize) -> Vec<String> {
    if dice.percent(8) {
        return integers(dice, len, bounds(&Int64)).iter().map(i128::to_string).collect();
    }
    let prefix = "a shared prefix ".repeat(dice.pick(&[0, 0, 0, 1, 5]));
    let (others, longest) = (dice.pick(&[0, 10, 50]), dice.pick(&[2, 5, 12, 30]));
    let piece = || dice.pick(if dice.percent(others) { OTHERS } else { ASCII });
    let string = || dice.maybe(90, || prefix.clone()) + &dice.several(0..=longest, piece).concat();
    (0..len).map(|_| string()).collect()
}

pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// A constant of just the pool's type.
pub fn literal(dice: &Dice, pool: &ArrayRef) -> String {
    let text = texts(&pool.slice(dice.roll(0..pool.len()), 1)).remove(0).unwrap();
    match pool.data_type() {
        Boolean | Int64 => format!("({text})"),
        Utf8 => quoted(&text),
        Binary => format!("X'{text}'"),
        to @ (Date32 | Time32(_)) => format!("arrow_cast(CAST({text} AS INT), '{to}')"),
        to if to.is_temporal() => format!("arrow_cast({text}, '{to}')"),
        to => format!("arrow_cast('{text}', '{to}')"),
    }
}
