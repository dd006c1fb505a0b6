//! What a closure does to one row means what it does in Rust.

use chrono::{Datelike, TimeDelta, Timelike};
use lanesql::Session;
use lanesql::dataset::{Broadcast, Maybe, NaiveDate, Sym, Val, lit, range, record, repeat};

use super::{check, check_fails};

fn pairs<T: Copy>(values: &[T]) -> Vec<(T, T)> {
    values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b))).collect()
}

macro_rules! integers {
    ($($type:ident),*) => {$(
        #[tokio::test]
        async fn $type() {
            let rows = pairs(&[$type::MIN, $type::MAX, $type::MAX / 3, 0, 1, 7, 100, (0 as $type).wrapping_sub(5)]);
            check(
                |session| session.dataset(rows.clone()).map(|(a, b)| {
                    let distance = b.cast::<u32>();
                    let arithmetic = [a + b, a - b, a * b, b.gt(0).if_else(a / b, a % 3), a.min(b), a.max(b)];
                    let bits = [a & b, a | b, a ^ b, !a, a << distance, a >> distance, a >> 3, a & 15];
                    (arithmetic, bits, (a.cast::<i8>(), a.cast::<u16>(), a.cast::<u64>(), a.cast::<f32>(), a.lt(b)))
                }),
                rows.iter().map(|&(a, b)| {
                    let quotient = if b > 0 { a / b } else { a % 3 };
                    let arithmetic = [a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), quotient, a.min(b), a.max(b)];
                    let bits = [a & b, a | b, a ^ b, !a, a.wrapping_shl(b as u32), a.wrapping_shr(b as u32), a >> 3, a & 15];
                    (arithmetic, bits, (a as i8, a as u16, a as u64, a as f32, a < b))
                }),
            )
            .await;
        }
    )*};
}

integers!(i8, u8, i32, u32, i64, u64);

macro_rules! floats {
    ($($type:ident),*) => {$(
        #[tokio::test]
        async fn $type() {
            let rows = pairs(&[$type::NAN, $type::INFINITY, $type::MIN, 0.0, 0.1, -2.5, 3.0, 1e10, 1e-40]);
            check(
                |session| session.dataset(rows.clone()).map(|(a, b)| {
                    let results = [a * b + a, a / b, a % b, a.min(b), a.max(b), a.abs().sqrt(), a.round(), a.floor(), -a];
                    (results, [a.lt(b), a.ge(b), a.eq(b), a.is_nan()], a.cast::<i32>(), a.cast::<u64>(), a.cast::<f32>())
                }),
                rows.iter().map(|&(a, b)| {
                    let results = [a * b + a, a / b, a % b, a.min(b), a.max(b), a.abs().sqrt(), a.round(), a.floor(), -a];
                    (results, [a < b, a >= b, a == b, a.is_nan()], a as i32, a as u64, a as f32)
                }),
            )
            .await;
        }
    )*};
}

floats!(f32, f64);

/// Few, for a dictionary, and then many.
fn texts() -> [Vec<String>; 2] {
    let few = [
        "",
        " ",
        "a,b,,c,",
        "Straße İstanbul ǅ ȺȾ",
        "\u{212A}elvin\u{A0}ΐ 𐐀x",
        "50%_\\ off",
        "ABCDEFGHIJKLMNOPQRSTUVWXYZ@[`{ abcxyz",
        "日本語、テキスト",
    ];
    [
        few.map(String::from).to_vec(),
        (0..5000)
            .map(|i| format!("{}{}", i / 2, few[i % few.len()]))
            .chain(few.map(String::from))
            .collect(),
    ]
}

#[tokio::test]
async fn strings() {
    for texts in texts() {
        check(
            |session| {
                session.dataset(texts.clone()).map(|text| {
                    let tests = [
                        text.contains("%_\\"),
                        text.starts_with("a,"),
                        text.ends_with("x"),
                        text.lt("5"),
                        text.is_empty(),
                    ];
                    (
                        text.to_lowercase(),
                        text.substring(2, 9).to_uppercase(),
                        text.len(),
                        tests,
                        text.max("5"),
                    )
                })
            },
            texts.iter().map(|text| {
                let tests = [
                    text.contains("%_\\"),
                    text.starts_with("a,"),
                    text.ends_with('x'),
                    text.as_str() < "5",
                    text.is_empty(),
                ];
                let part: String = text.chars().skip(2).take(9).collect();
                (
                    text.to_lowercase(),
                    part.to_uppercase(),
                    text.len() as u32,
                    tests,
                    text.as_str().max("5").to_owned(),
                )
            }),
        )
        .await;
    }
}

#[tokio::test]
async fn edited_strings() {
    for mut texts in texts() {
        texts.push("\u{3000}\t a,b \u{a0}\n".to_owned());
        check(
            |session| {
                session.dataset(texts.clone()).map(|text| {
                    let trimmed = [text.trim(), text.trim_start(), text.trim_end()];
                    let edited =
                        [text.replace(",", "、"), text.split_part(',', 1), text + "!" + text];
                    (trimmed, edited, text.char_count())
                })
            },
            texts.iter().map(|text| {
                let trimmed = [text.trim(), text.trim_start(), text.trim_end()].map(String::from);
                let second = text.split(',').nth(1).unwrap_or_default().to_owned();
                let edited = [text.replace(',', "、"), second, format!("{text}!{text}")];
                (trimmed, edited, text.chars().count() as u32)
            }),
        )
        .await;
    }
}

#[tokio::test]
async fn parts_of_times() {
    let first =
        NaiveDate::from_ymd_opt(1896, 1, 1).unwrap().and_hms_milli_opt(0, 0, 0, 500).unwrap();
    let times = Vec::from_iter((0..20_000).map(|step| first + TimeDelta::seconds(step * 200_003)));
    check(
        |session| {
            session.dataset(times.clone()).map(|time| {
                let date = [time.quarter(), time.ordinal(), time.weekday(), time.iso_week()];
                let seconds = [time.timestamp(), time.seconds_since(first)];
                (date, [time.hour(), time.minute(), time.second()], seconds, time.add_seconds(-9))
            })
        },
        times.iter().map(|&time| {
            let weekday = time.weekday().number_from_monday();
            let date = [time.quarter(), time.ordinal(), weekday, time.iso_week().week()];
            let seconds = [time.and_utc().timestamp(), (time - first).num_seconds()];
            (
                date,
                [time.hour(), time.minute(), time.second()],
                seconds,
                time - TimeDelta::seconds(9),
            )
        }),
    )
    .await;
}

#[tokio::test]
async fn pieces_of_strings() {
    for texts in texts() {
        for separator in [',', '、'] {
            let pieces =
                texts.iter().flat_map(|text| (0..).zip(text.split(separator).map(String::from)));
            check(
                |session| {
                    session
                        .dataset(texts.clone())
                        .flat_map(|text| text.split(separator).with_position())
                },
                pieces,
            )
            .await;
        }
        let pieces = texts.iter().flat_map(|text| text.split_whitespace().map(String::from));
        check(
            |session| session.dataset(texts.clone()).flat_map(|text| text.split_whitespace()),
            pieces,
        )
        .await;
        let words = texts.iter().flat_map(|text| text.split(|next: char| !next.is_alphanumeric()));
        check(
            |session| {
                session
                    .dataset(texts.clone())
                    .flat_map(|text| text.words().filter(|word| word.len().gt(1)))
            },
            words.filter(|word| word.len() > 1).map(String::from),
        )
        .await;
    }
}

#[tokio::test]
async fn dates() {
    let day = |year, month, day| NaiveDate::from_ymd_opt(year, month, day).unwrap();
    let times =
        [day(2024, 2, 28), day(1969, 12, 31)].map(|date| date.and_hms_opt(23, 0, 0).unwrap());
    check(
        |session| {
            session.dataset(times).map(|time| {
                let next = time.date().add_days(1);
                (
                    next,
                    next.year(),
                    next.month(),
                    next.day(),
                    next.days_since(day(1970, 1, 1)),
                    time.gt(times[1]),
                )
            })
        },
        [(day(2024, 2, 29), 2024, 2, 29, 19_782, true), (day(1970, 1, 1), 1970, 1, 1, 0, false)],
    )
    .await;
}

record! {
    #[derive(Debug, Clone)]
    struct Inner { r#type: String, sizes: [Option<u8>; 2] }

    #[derive(Debug, Clone)]
    struct Outer { inner: Option<Inner>, depth: Option<Option<i32>>, pair: (bool, f64) }
}

#[tokio::test]
async fn options_and_structs() {
    let inner = |sizes| Some(Inner { r#type: "t".to_owned(), sizes });
    let rows = [
        (None, None),
        (inner([None, None]), Some(None)),
        (inner([Some(0), Some(4)]), Some(Some(0))),
    ];
    let rows = rows.map(|(inner, depth)| Outer { inner, depth, pair: (true, 0.5) });
    check(
        |session| {
            session
                .dataset(rows.clone())
                .map(|row| Sym::<Outer> { pair: (!row.pair.0, row.pair.1), ..row })
        },
        rows.clone().map(|row| Outer { pair: (false, 0.5), ..row }),
    )
    .await;
    check(
        |session| {
            session.dataset(rows.clone()).map(|row| {
                let size = row.inner.and_then(|inner| inner.sizes[1]);
                let depth = row.depth.unwrap_or(Maybe::some(lit(5))).filter(|depth| depth.ne(0));
                (
                    size.map(|size| 12 / size),
                    depth.map(|depth| (10 / depth, lit(true))),
                    row.inner.is_some(),
                )
            })
        },
        [(None, Some((2, true)), false), (None, None, true), (Some(3), None, true)],
    )
    .await;
    check(|session| session.dataset(rows.clone()).flat_map(|row| row.depth), [None, Some(0)]).await;
}

#[tokio::test]
async fn ranges_and_arrays() {
    let bounds = [(-128_i8, 127), (5, 5), (9, 2), (-1, 2)];
    check(
        |session| session.dataset(bounds).flat_map(|(a, b)| range::<i8>(a, b)),
        bounds.into_iter().flat_map(|(a, b)| a..b),
    )
    .await;
    check(
        |session| session.range(0..3_i32).flat_map(|i| [i, i * 10, lit(-1)]),
        (0..3).flat_map(|i| [i, i * 10, -1]),
    )
    .await;
    check(|session| session.range(u64::MAX - 2..u64::MAX).map(|i| i + 1), [u64::MAX - 1, u64::MAX])
        .await;
    let names = Broadcast::new(&["x".to_owned(), "y".to_owned()]).unwrap();
    check(
        |session| session.range(0..2_u8).flat_map(|i| names.items().map(|name| (i, name))),
        [(0, "x"), (0, "y"), (1, "x"), (1, "y")].map(|(i, name)| (i, name.to_owned())),
    )
    .await;
}

#[tokio::test]
async fn loops() {
    let steps = |start: u64| {
        (0..50).fold((start, 0_u32), |(n, steps), _| match n {
            1 => (n, steps),
            _ => (if n % 2 == 0 { n / 2 } else { 3 * n + 1 }, steps + 1),
        })
    };
    check(
        |session| {
            session.range(1..100_u64).map(|start| {
                let collatz = repeat(50, (start, lit(0_u32)), |(n, steps), _| {
                    n.eq(1)
                        .if_else((n, steps), ((n % 2).eq(0).if_else(n / 2, 3 * n + 1), steps + 1))
                });
                let swapped = repeat(3, (start, lit(0)), |(a, b), _| (b, a));
                let nested =
                    repeat(4, start, |sum, i| repeat(3, sum, |sum, j| sum + (i * j).cast::<u64>()));
                let found = repeat(9, Maybe::none(), |found, i| {
                    found.or(start.eq(i.cast::<u64>()).then_some(i))
                });
                (collatz, swapped, nested, found, repeat(0, start, |n, _| n / 0))
            })
        },
        (1..100).map(|start| {
            (steps(start), (0, start), start + 18, (start < 9).then_some(start as u32), start)
        }),
    )
    .await;
}

#[tokio::test]
async fn a_shared_value_is_computed_once() {
    let mixed = |n: u64| (0..40).fold(n, |n, _| (n ^ n >> 7).wrapping_mul(n | 1));
    check(
        |session| session.range(0..9_u64).map(|n| (0..40).fold(n, |n, _| (n ^ n >> 7) * (n | 1))),
        (0..9).map(mixed),
    )
    .await;
}

#[tokio::test]
async fn only_rows_that_get_there_can_fail() {
    let table = Broadcast::new(&[10_i32, 20]).unwrap();
    check(|session| session.range(0..4_i32).filter(|i| i.ne(0)).filter(|i| (6 / i).gt(2)), [1, 2])
        .await;
    check(|session| session.range(0..4_i32).filter(|i| i.lt(2) & table.at(i).gt(10)), [1]).await;
    check(|session| session.range(0..3_i32).map(|i| i.lt(2).if_else(table.at(i), i)), [10, 20, 2])
        .await;
    let wide = [(0_i32, 1_i32, 2_i32, 3_i32), (2, 3, 4, 5)];
    check(
        |session| {
            session.dataset(wide).filter(|row| row.0.ne(0)).map(|(a, b, c, d)| (a, (b + c + d) / a))
        },
        [(2, 6)],
    )
    .await;
    check(
        |session| session.dataset(wide).top_by(1, |row| row.0).map(|(a, b, c, d)| (b + c + d) / a),
        [6],
    )
    .await;
    check(
        |session| session.dataset(wide).rev().take(1).map(|(a, b, c, d)| (a, (b + c + d) / a)),
        [(2, 6)],
    )
    .await;
    check(
        |session| session.range(0..4_i32).filter(|i| i.ne(0)).map(|i| 6 / i).filter(|n| n.gt(2)),
        [6, 3],
    )
    .await;
    let joined = |session: &Session| {
        session.dataset([(1_u8, 0_i32), (2, 3)]).join(&session.dataset([(2, true)]))
    };
    check(|session| joined(session).filter(|(_, (n, _))| (6 / n).gt(1)), [(2, (3, true))]).await;
    check(
        |session| session.range(0..3_u32).flat_map(|i| range::<u32>(0, i).map(|_| 6 / i)),
        [6, 3, 3],
    )
    .await;

    check_fails(|session| session.range(0..4_i32).map(|i| 6 / i), "Divide by zero").await;
    check_fails(
        |session| session.range(0..3_i32).map(|i| table.at(i)),
        "index 2 is out of bounds: the length is 2",
    )
    .await;
    let empty = Broadcast::<String>::new(&[]).unwrap();
    check_fails(
        |session| session.range(-1..0_i32).map(|i| empty.at(i)),
        "index -1 is out of bounds",
    )
    .await;
}

#[tokio::test]
async fn a_misused_value_is_an_error() {
    let outside = lit(1);
    check_fails(|session| session.range(0..2_i32).map(|i| i + outside), "made outside the closure")
        .await;
    let leak = |i: Val<u32>| {
        let mut leaked = i;
        repeat(2, i, |sum, turn| {
            leaked = turn;
            sum
        });
        leaked
    };
    check_fails(
        |session| session.range(0..2_u32).map(leak),
        "a value of a loop's body is used outside it",
    )
    .await;
    check_fails(
        |session| session.range(0..2_i32).map(|i| (0..300).fold(i, |sum, _| sum + 1)),
        "nested 200 deep",
    )
    .await;
    check(
        |session| session.range(0..2_i32).map(|i| (0..190).fold(i, |sum, _| sum + 1)),
        [190, 191],
    )
    .await;
}
