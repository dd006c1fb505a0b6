//! Damaged files. `damaged_pages_give_an_error_or_what_the_crate_reads` is the fuzz target.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, StringArray};
use arrow::datatypes::DataType;
use lanesql_gpu_ops::parquet::{ColumnChunk, Location, Pages};
use lanesql_gpu_ops::{Error, Job};
use parquet::basic::{Compression, Encoding};
use proptest::prelude::any;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::settings::covered;
use super::{File, NAME, VERSIONS, Values, codecs};
use crate::arrays::{Spread, array};
use crate::cases::for_any;
use crate::device::{is_simulated, job};

/// The bytes that are most often special in a length, a tag or a width.
const TELLING: [u8; 12] = [0, 1, 2, 3, 15, 32, 33, 65, 0x7F, 0x80, 0xF0, 0xFF];

impl File {
    fn changed(&self, change: impl FnOnce(&mut [u8])) -> Self {
        let (start, length) = self.footer.metadata().row_group(0).column(0).byte_range();
        let mut bytes = self.bytes.to_vec();
        change(&mut bytes[start as usize..][..length as usize]);
        Self { bytes: bytes.into(), footer: self.footer.clone() }
    }

    /// With the last occurrence of `old` in its first chunk overwritten.
    fn replacing(&self, old: &[u8], new: &[u8]) -> Self {
        self.changed(|chunk| {
            let at = chunk.windows(old.len()).rposition(|window| window == old).unwrap();
            chunk[at..][..new.len()].copy_from_slice(new);
        })
    }
}

fn any_file(random: &mut StdRng) -> File {
    use DataType::*;
    let types = [Boolean, Int32, Int64, Float64, Decimal128(25, 2), Utf8, Utf8View, Binary];
    let data_type = types.choose(random).unwrap();
    let spread = *[Spread::Dense(3), Spread::Sparse(40)].choose(random).unwrap();
    let rows = random.random_range(1..if is_simulated() { 150 } else { 700 });
    let array = array(random, data_type, rows, spread);
    // The kernels see the damage itself most often where the host does not decompress.
    let codec = codecs()[*[0, 0, 0, 1, 1, 2, 2, 3, 4].choose(random).unwrap()];
    let (values, version) = (*covered(data_type).choose(random).unwrap(), VERSIONS[rows % 2]);
    File::of(&array, values.properties(version, codec).set_data_page_row_count_limit(300))
}

fn mutate(random: &mut StdRng, bytes: &mut [u8]) {
    // Headers, levels and widths are at the start.
    let reach = *[60, bytes.len(), bytes.len()].choose(random).unwrap();
    let at = random.random_range(0..reach.min(bytes.len()));
    let length = random.random_range(1..=12.min(bytes.len() - at));
    let elsewhere = random.random_range(0..=bytes.len() - length);
    match random.random_range(0..7) {
        0 | 1 => bytes[at] ^= 1 << random.random_range(0..8),
        2 => bytes[at] = *TELLING.choose(random).unwrap(),
        3 => bytes[at..at + length].fill(*TELLING.choose(random).unwrap()),
        4 => random.fill(&mut bytes[at..at + length]),
        5 => bytes.copy_within(elsewhere..elsewhere + length, at),
        _ => bytes[at..].rotate_left(1),
    }
}

/// Whether the device refuses the file.
fn is_refused(job: &Job, file: &File) -> bool {
    let decoded = match file.decode(job, 0) {
        Ok(column) => column.to_arrow(job).unwrap(),
        Err(Error::Unsupported(_)) => return true,
        Err(error @ Error::Damaged(_)) if error.to_string().contains(NAME) => return true,
        Err(error) => panic!("{error}"),
    };
    decoded.to_data().validate_full().unwrap();
    assert_eq!(decoded.len() as i64, file.footer.metadata().file_metadata().num_rows());
    // Most damage only changes values. The crate also minds some that the values do not depend on.
    if let Ok(Ok(expected)) = catch_unwind(AssertUnwindSafe(|| file.read(0))) {
        assert_eq!(&decoded, &expected);
    }
    false
}

/// Each case is 500 inputs, and 40 on Oclgrind.
#[test]
fn damaged_pages_give_an_error_or_what_the_crate_reads() {
    let (job, inputs) = (job(), if is_simulated() { 40 } else { 500 });
    for_any(any::<u64>(), |first_seed| {
        let refused = (0..inputs).filter(|&number| {
            let seed = first_seed.wrapping_add(number);
            println!("input {seed}");
            let random = &mut StdRng::seed_from_u64(seed);
            let file = any_file(random).changed(|chunk| {
                (0..random.random_range(1..=3)).for_each(|_| mutate(random, chunk));
            });
            is_refused(&job, &file)
        });
        let refused = refused.count() as u64;
        assert!(inputs / 4 < refused && refused < inputs, "{refused} of {inputs} were refused");
    });
}

#[track_caller]
fn assert_damaged<T>(outcome: lanesql_gpu_ops::Result<T>, why: &str) {
    let message = outcome.err().expect("an error").to_string();
    assert!(message.contains(&format!("column x of {NAME}: ")), "{message}");
    assert!(message.contains(why), "{message}");
}

fn stored(array: impl arrow::array::Array + 'static, values: Values) -> File {
    let array: ArrayRef = Arc::new(array);
    File::of(&array, values.properties(VERSIONS[0], Compression::UNCOMPRESSED))
}

#[test]
fn each_kind_of_damage_is_named() {
    let job = job();
    let words = stored(StringArray::from(vec!["north", "south"]), Values::In(Encoding::PLAIN));
    // Indices of two bits: a run of 24 of each, whose header is 48.
    let runs = Int32Array::from_iter_values((0..72).map(|row| row / 24 + 7));
    let indices = stored(runs.clone(), Values::Dictionary);
    let deltas = stored(runs, Values::In(Encoding::DELTA_BINARY_PACKED));
    let nulls = Int32Array::from_iter((0..48).map(|row| (row < 24).then_some(7)));
    let levels = stored(nulls.clone(), Values::In(Encoding::PLAIN));
    let second = Values::Dictionary.properties(VERSIONS[1], Compression::UNCOMPRESSED);
    let counted = File::of(&(Arc::new(nulls) as ArrayRef), second);
    let cases = [
        (words.replacing(b"\x05\0\0\0south", b"\x06"), "a string goes past the end of its page"),
        (words.replacing(b"\x05\0\0\0north", &[0xFF; 4]), "a string goes past the end of its page"),
        (words.replacing(b"south", b"\xED\xA0\x80"), "a string is not UTF-8"),
        (indices.replacing(&[48, 2], &[48, 3]), "a value is not in its dictionary"),
        (indices.replacing(&[48, 2], &[46]), "a page has fewer values than it says"),
        (indices.replacing(&[2, 48, 0], &[33]), "a page has fewer values than it says"),
        (deltas.replacing(&[0x80, 1, 4, 72], &[0x80, 1, 0]), "a page's differences cannot be read"),
        (levels.replacing(&[48, 1, 48, 0], &[46]), "a page has fewer definition levels than rows"),
        (counted.replacing(&[48, 1, 48, 0], &[50]), "a page has fewer NULLs than it says"),
        // Nothing after a run's header of 0 is read, and no run has 2^31 values.
        (indices.replacing(&[48, 1, 48, 2], &[0, 96, 1]), "a page has fewer values than it says"),
        (
            indices.replacing(&[48, 0, 48, 1, 48, 2], &[0x80, 0x80, 0x80, 0x80, 16, 0]),
            "fewer values",
        ),
        (levels.replacing(&[48, 1, 48, 0], &[48, 1, 48, 1]), "a page is too short for its values"),
    ];
    for (file, why) in cases {
        assert_damaged(file.decode(&job, 0), why);
    }
}

#[test]
fn a_page_that_claims_a_huge_size_gets_no_memory() {
    let job = job();
    // The page's size takes four bytes of its header, which have room for 134 million.
    let array: ArrayRef = Arc::new(StringArray::from(vec!["a".repeat(1 << 21)]));
    for codec in &codecs()[1..] {
        let file = File::of(&array, Values::In(Encoding::PLAIN).properties(VERSIONS[0], *codec));
        let file = file.changed(|chunk| chunk[3..7].copy_from_slice(&[0xFE, 0xFF, 0xFF, 0x7F]));
        let upload = Pages::upload(&job, file.chunks(0).unwrap());
        assert_damaged(upload, "a page's header gives it a size that cannot be");
    }
}

#[test]
fn the_host_decompresses_no_more_than_a_header_and_the_footer_allow() {
    let (job, random) = (job(), &mut StdRng::seed_from_u64(0));
    let noise = String::from_iter((0..1 << 21).map(|_| random.random_range('a'..='z')));
    let array: ArrayRef = Arc::new(StringArray::from(vec![noise]));
    for codec in &codecs()[3..] {
        let file = File::of(&array, Values::In(Encoding::PLAIN).properties(VERSIONS[0], *codec));
        let claiming = |size: [u8; 4]| {
            let file = file.changed(|chunk| chunk[3..7].copy_from_slice(&size));
            Pages::upload(&job, file.chunks(0).unwrap())
        };
        assert_damaged(claiming([0xFE, 0xFF, 0xFF, 0x7F]), "far larger than the footer says");
        let why = match codec {
            Compression::GZIP(_) => "another size than its header says",
            _ => "too small",
        };
        assert_damaged(claiming([0x80, 0x80, 0x80, 1]), why);
    }
}

#[test]
fn a_truncated_file_is_named() {
    let job = job();
    let file = stored(Int32Array::from_iter_values(0..1000), Values::Dictionary);
    let (chunk, _) = file.chunks(0).unwrap().remove(0);
    let group = file.footer.metadata().row_group(0);
    for len in [0, 10, 2000, chunk.range().end - 1] {
        assert_damaged(ColumnChunk::new(NAME, len, group, 0, &DataType::Int32), "the footer");
        // It may also be cut after its footer has been read.
        let on_disk = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&on_disk, &file.bytes[..len as usize]).unwrap();
        let located = (chunk.clone(), Location::File(on_disk.path().into()));
        assert_damaged(Pages::upload(&job, vec![located]), "");
    }
}
