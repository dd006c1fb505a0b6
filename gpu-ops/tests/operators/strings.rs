//! Functions of strings, against Arrow's kernels or those of `str`.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, Int32Array, Int64Array, StringArray};
use arrow::compute::kernels::cmp;
use arrow::compute::kernels::comparison::{ends_with, ilike, like, starts_with};
use arrow::compute::{cast, regexp_is_match_scalar};
use arrow::datatypes::{DataType, TimeUnit};
use lanesql_gpu_ops::{Case, Comparison, Expr, HostFunction, TextFunction};
use md5::{Digest, Md5};
use proptest::collection::vec;
use proptest::prelude::Strategy;
use proptest::sample::select;
use rand::Rng;

use crate::arrays::{Spread, array, drawn};
use crate::cases::{Sample, for_all_sizes, for_any, small_samples};
use crate::device::{Storage, is_simulated};
use crate::expressions::{Outcome, boxed, check, check_twins, operands};

/// Long strings, and short ones to look for in them.
fn texts(sample: Sample) -> [ArrayRef; 2] {
    let mut random = sample.random();
    [Spread::Sparse(100), Spread::Dense(30)]
        .map(|spread| array(&mut random, &DataType::Utf8, sample.rows, spread))
}

/// `function` of each row's two strings, which may be NULL.
fn each<'a, T>(
    [a, b]: &'a [ArrayRef; 2],
    function: impl Fn(Option<&str>, Option<&str>) -> Option<T> + 'a,
) -> impl Iterator<Item = Option<T>> + 'a {
    a.as_string::<i32>().iter().zip(b.as_string::<i32>()).map(move |(a, b)| function(a, b))
}

fn strings(
    arrays: &[ArrayRef; 2],
    function: impl Fn(Option<&str>, Option<&str>) -> Option<String>,
) -> Outcome {
    Ok(Arc::new(each(arrays, function).collect::<StringArray>()))
}

fn counts(
    arrays: &[ArrayRef; 2],
    function: impl Fn(Option<&str>, Option<&str>) -> Option<usize>,
) -> Outcome {
    Ok(Arc::new(each(arrays, function).map(|count| Some(count? as i32)).collect::<Int32Array>()))
}

#[test]
fn strings_are_made_at_every_size() {
    for_all_sizes(|sample| {
        let arrays = texts(sample);
        let joined = |a: Option<&str>, b: Option<&str>| {
            Some(Vec::from_iter(a.into_iter().chain(b)).join("é"))
        };
        check(Storage::TEXT, &arrays, |a, b| {
            let join = Expr::from("é").text(TextFunction::Join, &[a.clone(), b.clone()]);
            vec![(join, strings(&arrays, joined))]
        });
    });
}

#[test]
fn strings_that_outgrow_their_heap_are_made_again() {
    let (arrays, long) = (texts(Sample { rows: 70, seed: 0 }), "蜂".repeat(200));
    check(Storage::TEXT, &arrays, |a, _| {
        let replaced = a.text(TextFunction::Replace, &["a".into(), long.as_str().into()]);
        vec![(replaced, strings(&arrays, |a, _| Some(a?.replace('a', &long))))]
    });
}

#[test]
fn strings_are_searched_cut_and_rewritten_as_rust_does_it() {
    use TextFunction::*;
    for_any(small_samples(), |sample| {
        let arrays = &texts(sample);
        check(Storage::TEXT, arrays, |a, b| {
            let (other, number) = (std::slice::from_ref(b), |count: i64| [count.into()]);
            let position = |a: &str, b: &str| a.find(b).map_or(0, |at| a[..at].chars().count() + 1);
            let from = |text: &str, skip, take| text.chars().skip(skip).take(take).collect();
            let needle = || Expr::from("ab");
            vec![
                (a.text(Length, &[]), counts(arrays, |a, _| Some(a?.chars().count()))),
                (a.text(Position, other), counts(arrays, |a, b| Some(position(a?, b?)))),
                (a.text(StartsWith, other), boxed(starts_with(&arrays[0], &arrays[1]))),
                (a.text(EndsWith, other), boxed(ends_with(&arrays[0], &arrays[1]))),
                (a.text(Like, other), boxed(like(&arrays[0], &arrays[1]))),
                (a.text(From, &number(3)), strings(arrays, |a, _| Some(from(a?, 2, usize::MAX)))),
                (a.text(Left, &number(2)), strings(arrays, |a, _| Some(from(a?, 0, 2)))),
                (a.text(Right, &number(-4)), strings(arrays, |a, _| Some(from(a?, 4, usize::MAX)))),
                (
                    a.text(TrimStart, other),
                    strings(arrays, |a, b| {
                        Some(a?.trim_start_matches(&Vec::from_iter(b?.chars())[..]).into())
                    }),
                ),
                (
                    a.text(TrimEnd, other),
                    strings(arrays, |a, b| {
                        Some(a?.trim_end_matches(&Vec::from_iter(b?.chars())[..]).into())
                    }),
                ),
                (
                    a.text(SplitPart, &[needle(), 2_i64.into()]),
                    strings(arrays, |a, _| Some(a?.split("ab").nth(1).unwrap_or("").into())),
                ),
                (
                    a.text(Replace, &[needle(), b.clone()]),
                    strings(arrays, |a, b| Some(a?.replace("ab", b?))),
                ),
                (
                    b.text(Cycle, &number(7)),
                    strings(arrays, |_, b| Some(b?.chars().cycle().take(7).collect())),
                ),
                (a.text(Reverse, &[]), strings(arrays, |a, _| Some(a?.chars().rev().collect()))),
            ]
        });
    });
}

#[test]
fn digests_and_distances_are_right_at_the_ends_of_their_blocks() {
    let text = |length: usize, step: usize| {
        String::from_iter((0..length).map(|at| ['a', 'b', 'a', 'é', 'c'][at * at / step % 5]))
    };
    let rows = if is_simulated() { 60..70 } else { 0..200 };
    let arrays: [ArrayRef; 2] = [
        Arc::new(StringArray::from_iter(rows.clone().map(|row| (row != 9).then(|| text(row, 7))))),
        Arc::new(StringArray::from_iter_values(rows.map(|row| text(row * 37 % 150, 6)))),
    ];
    let digest = |text: &str| Md5::digest(text).iter().map(|byte| format!("{byte:02x}")).collect();
    check(Storage::TEXT, &arrays, |a, b| {
        vec![
            (a.text(TextFunction::Md5, &[]), strings(&arrays, |a, _| a.map(digest))),
            (
                a.text(TextFunction::EditDistance, std::slice::from_ref(b)),
                counts(&arrays, |a, b| Some(strsim::levenshtein(a?, b?))),
            ),
        ]
    });
}

#[test]
fn regular_expressions_match_as_arrows_do() {
    // The table for Unicode's letters is larger than the simulator's staging buffers.
    let word = if is_simulated() { r"(?-u:\w)" } else { r"\w" };
    let atoms = select(vec!["a", "b", ".", "é", "[a-z]", "[^a]", r"\s", "(ab|蜂)", word]);
    let terms = (atoms, select(vec!["", "", "*", "+", "?", "{2}"]));
    let body = vec(terms.prop_map(|(atom, repeat)| [atom, repeat].concat()), 1..4);
    let pattern = (select(vec!["", "^", "(?i)"]), body, select(vec!["", "$"]))
        .prop_map(|(start, body, end)| [start, &body.concat(), end].concat());
    for_any((small_samples(), vec(pattern, 4)), |(sample, patterns)| {
        let arrays = texts(sample);
        check(Storage::TEXT, &arrays, |a, _| {
            let expected =
                |pattern| regexp_is_match_scalar(arrays[0].as_string::<i32>(), pattern, None);
            patterns.iter().map(|pattern| (a.matches(pattern), boxed(expected(pattern)))).collect()
        });
    });
}

#[test]
fn numbers_become_strings_and_strings_numbers() {
    for_any(small_samples(), |sample| {
        let mut random = sample.random();
        let numbers = [DataType::Int64, DataType::Decimal128(38, 10)]
            .map(|data_type| array(&mut random, &data_type, sample.rows, Spread::Sparse(200)));
        check_texts(&numbers);
        let arrays = [cast(&numbers[0], &DataType::Utf8).unwrap(), texts(sample)[0].clone()];
        check(Storage::TEXT, &arrays, |a, b| {
            let parsed = |(own, text): (&Expr, _)| {
                (own.try_cast(&DataType::Int32), cast(text, &DataType::Int32))
            };
            [a, b].into_iter().zip(arrays.iter().map(AsRef::as_ref)).map(parsed).collect()
        });
    });
}

#[test]
fn floats_are_written_as_arrow_writes_them() {
    let step = if is_simulated() { 211 } else { 1 };
    for_any(small_samples(), |sample| {
        let mut random = sample.random();
        // Powers of two are nearer to one neighbour, and those of ten are where the form changes.
        let twos = (-1074..1024).map(|power| 2_f64.powi(power / 2) * 2_f64.powi(power - power / 2));
        let tens = (-324..310).map(|power| format!("1e{power}").parse::<f64>().unwrap());
        let edges = twos.chain(tens).step_by(step).flat_map(|it| [it.next_down(), it, it.next_up()]);
        let drawn = (0..sample.rows).flat_map(|_| {
            let short = f64::from(random.random_range(-99_999..99_999)) / 1e3;
            [f64::from_bits(random.random()), f32::from_bits(random.random()).into(), short]
        });
        let special = [None, Some(-0.0), Some(f64::NAN), Some(f64::NEG_INFINITY)];
        let doubles: Float64Array = edges.chain(drawn).map(Some).chain(special).collect();
        let floats = [cast(&doubles, &DataType::Float32).unwrap(), Arc::new(doubles)];
        check_texts(&floats);
    });
}

#[test]
fn timestamps_are_written_as_arrow_writes_them() {
    let types = [
        DataType::Timestamp(TimeUnit::Nanosecond, None),
        DataType::Timestamp(TimeUnit::Microsecond, Some("Europe/London".into())),
    ];
    for_any(small_samples(), |sample| {
        let mut random = sample.random();
        let ticks: Int64Array = (0..sample.rows)
            .map(|_| {
                let whole = 1000_i64.pow(random.random_range(0..4));
                Some((random.random::<i64>() >> random.random_range(5..14)) / whole * whole)
            })
            .chain([None, Some(0)])
            .collect();
        check_texts(&types.each_ref().map(|of| cast(&ticks, of).unwrap()));
    });
}

fn check_texts(arrays: &[ArrayRef; 2]) {
    check(Storage::TEXT, arrays, |a, b| {
        let written = |(own, array): (&Expr, &ArrayRef)| {
            (own.cast(&DataType::Utf8), cast(array, &DataType::Utf8))
        };
        [a, b].into_iter().zip(arrays).map(written).collect()
    });
}

#[test]
fn strings_are_parsed_as_arrow_parses_them() {
    let plain =
        ["-12.50", "7", "true", "2024-02-29", "1969-12-31T23:59:59.5", "2001-01-01 00:00:00"];
    let others =
        ["", "1e3", " 7", "5.", "yes", "2023-02-29", "2024-2-9", "2024-02-29T10:00:00Z", "é"];
    let pool: ArrayRef = Arc::new(StringArray::from([&plain[..], &others].concat()));
    let timestamp = DataType::Timestamp(TimeUnit::Nanosecond, None);
    let types = [DataType::Float64, DataType::Boolean, DataType::Date32, timestamp];
    for_any(small_samples(), |sample| {
        let texts = drawn(&mut sample.random(), &pool, sample.rows);
        check(Storage::TEXT, &[texts.clone(), texts.clone()], |a, _| {
            types.iter().map(|to| (a.try_cast(to), cast(&texts, to))).collect()
        });
    });
}

#[test]
fn the_host_computes_a_function_once_for_each_distinct_string() {
    let doubled = |text: Option<&str>| Some(text?.repeat(2));
    let function = HostFunction::new("doubled", &DataType::Utf8, move |arguments| {
        Ok(Arc::new(arguments[0].as_string::<i32>().iter().map(doubled).collect::<StringArray>()))
    });
    for_any(small_samples(), |sample| {
        let arrays = texts(sample);
        for storage in [Storage::CODED, Storage::TEXT] {
            check(storage, &arrays, |a, _| {
                vec![(a.per_entry(&function, None), strings(&arrays, |a, _| doubled(a)))]
            });
        }
    });
}

#[test]
fn the_host_sees_each_distinct_number_of_a_chunk_once() {
    let function = HostFunction::new("shown", &DataType::Utf8, |arguments| {
        let shown = cast(&arguments[0], &DataType::Utf8)?;
        assert!(crate::device::sorted_lines(arguments).is_sorted_by(|a, b| a < b || b == "NULL"));
        Ok(shown)
    });
    for_any(small_samples(), |sample| {
        // The first range has a bit for each of its values, and the second needs a hash table.
        for spread in [Spread::Dense(30), Spread::Sparse(30)] {
            let numbers = array(&mut sample.random(), &DataType::Int64, sample.rows, spread);
            check(Storage::TEXT, &[numbers.clone(), numbers.clone()], |a, _| {
                vec![(a.per_entry(&function, None), cast(&numbers, &DataType::Utf8))]
            });
        }
    });
}

#[test]
fn like_matches_text_and_dictionaries() {
    let pieces = select(vec!["%", "%", "_", "a", "b", "é", "蜂", "\\%", "\\_", "\0"]);
    let patterns = vec(vec(pieces, 0..5).prop_map(|pieces| pieces.concat()), 4);
    for_any((small_samples(), patterns), |(sample, patterns)| {
        let mut random = sample.random();
        let arrays = [Spread::Dense(300), Spread::Sparse(300)]
            .map(|spread| array(&mut random, &DataType::Utf8, sample.rows, spread));
        for storage in [Storage::TEXT, Storage::CODED] {
            check(storage, &arrays, |a, b| {
                let both = |(pattern, (expr, array)): (&String, (&Expr, &ArrayRef))| {
                    let scalar = StringArray::new_scalar(pattern);
                    [
                        (expr.like(pattern), boxed(like(array, &scalar))),
                        (expr.like_in_any_case(pattern), boxed(ilike(array, &scalar))),
                    ]
                };
                patterns
                    .iter()
                    .zip([a, b].into_iter().zip(&arrays).cycle())
                    .flat_map(both)
                    .collect()
            });
        }
    });
}

#[test]
fn strings_are_searched_and_compared_wherever_their_words_begin() {
    let parts = ["abcde", "abcd", "abcdé", "ab\0", "ababcde"];
    let padded =
        |(before, part, after)| format!("{}{part}{}", "x".repeat(before), "e".repeat(after));
    let all = Vec::from_iter(itertools::iproduct!(0..18, parts, 0..2).map(padded));
    let next = all.iter().cycle().skip(3).take(all.len());
    let arrays = [StringArray::from_iter_values(&all), StringArray::from_iter_values(next)];
    let arrays = arrays.map(|array| Arc::new(array) as ArrayRef);
    check(Storage::TEXT, &arrays, |a, b| {
        let matches =
            |pattern| (a.like(pattern), boxed(like(&arrays[0], &StringArray::new_scalar(pattern))));
        let patterns = ["%abcde%", "%ab\0%", "%\0\0%", "%bc_e", "%x%cd%e", "%_é%"];
        let is_less = (a.compare(Comparison::Less, b), boxed(cmp::lt(&arrays[0], &arrays[1])));
        patterns.into_iter().map(matches).chain([is_less]).collect()
    });
}

#[test]
fn functions_of_strings_agree_with_the_host() {
    for_any(small_samples(), |sample| {
        check_twins(&operands(sample, &DataType::Utf8, Spread::Sparse(100)), |a, b| {
            Ok(vec![
                a.substring(2, Some(3))?,
                a.recase(Case::Upper)?,
                b.recase(Case::Lower)?,
                b.recase(Case::Title)?,
                a.byte_length()?,
                a.least(b)?,
                a.is_null()?.if_else(&"none".into(), b)?,
            ])
        });
    });
}
