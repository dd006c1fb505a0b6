//! Regular expressions with groups, against Arrow's `regexp_match` and the `regex` crate.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::compute::{is_null, regexp_match};
use arrow::datatypes::DataType;
use lanesql_gpu_ops::{Error, Expr, Matches};
use proptest::collection::vec;
use proptest::prelude::{Strategy, prop_oneof};
use proptest::sample::select;
use rand::seq::IndexedRandom;
use regex::Regex;

use crate::cases::{Sample, for_any, small_samples};
use crate::device::{Storage, is_simulated};
use crate::expressions::{Outcome, boxed, check};

/// Short strings of few characters, so that patterns match them in many ways.
fn texts(sample: Sample) -> ArrayRef {
    let (mut random, characters) = (sample.random(), ['a', 'a', 'b', 'b', '1', ' ', '\n', 'é', '蜂']);
    let mut text = |length| String::from_iter((0..length).flat_map(|_| characters.choose(&mut random)));
    let rows = (0..sample.rows).map(|row| (row % 31 != 7).then(|| text(row % 12)));
    Arc::new(rows.collect::<StringArray>())
}

fn patterns() -> impl Strategy<Value = String> {
    let atom = select(vec!["a", "b", ".", "é", "[^a]", "[0-9]", "", "^", "$", r"\b", "(?m:$)"]);
    atom.prop_map(str::to_owned).prop_recursive(4, 12, 3, |inner| {
        let repeat = select(vec!["*", "+", "?", "*?", "+?", "??", "{2}"]);
        prop_oneof![
            vec(inner.clone(), 2..4).prop_map(|parts| parts.concat()),
            vec(inner.clone(), 2).prop_map(|parts| format!("(?:{})", parts.join("|"))),
            inner.clone().prop_map(|part| format!("({part})")),
            (inner, repeat).prop_map(|(part, repeat)| format!("({part}){repeat}")),
        ]
    })
}

fn replaced(texts: &ArrayRef, pattern: &str, with: &str, matches: Matches) -> Outcome {
    let (regex, limit) = (Regex::new(pattern).unwrap(), usize::from(matches == Matches::First));
    let texts = texts.as_string::<i32>().iter();
    Ok(Arc::new(texts.map(|text| Some(regex.replacen(text?, limit, with))).collect::<StringArray>()))
}

fn check_pattern(storage: Storage, texts: &ArrayRef, pattern: &str) {
    let lists = regexp_match(texts, &StringArray::new_scalar(pattern), None).unwrap();
    let element = |position: fn(usize) -> Option<usize>| -> Outcome {
        let pick = |list: Option<ArrayRef>| {
            let list = list?;
            let position = position(list.len()).filter(|&position| position < list.len())?;
            Some(list.as_string::<i32>().value(position).to_owned())
        };
        Ok(Arc::new(lists.as_list::<i32>().iter().map(pick).collect::<StringArray>()))
    };
    check(storage, &[texts.clone(), texts.clone()], |a, _| {
        let groups = a.groups(pattern).unwrap();
        let replacing = |with, matches| {
            (a.replace_matches(pattern, with, matches), replaced(texts, pattern, with, matches))
        };
        vec![
            (groups.is_null(), boxed(is_null(&lists))),
            (groups.group(1), element(|_| Some(0))),
            (groups.group(2), element(|_| Some(1))),
            (groups.group(-1), element(|length| length.checked_sub(1))),
            replacing("${1}", Matches::First),
            replacing("<${2}é$0$$${1}$9${x}>", Matches::All),
        ]
    });
}

#[test]
fn groups_are_those_of_the_regex_crate() {
    for_any((small_samples(), vec(patterns(), 4)), |(sample, patterns)| {
        for pattern in &patterns {
            check_pattern(Storage::TEXT, &texts(sample), pattern);
        }
    });
}

#[test]
fn awkward_patterns_match_as_in_the_regex_crate() {
    let texts = texts(Sample { rows: 300, seed: 0 });
    let patterns = [
        "",
        "^a?([^b]+)b.*$",
        "^(?:a|(b))(?s:.*)$",
        "(a*)*b|(a)",
        "(a|ab)(b1|1|)",
        "(.{1,4}?)(?<x>b+)$",
        r"\b(a+)|(?m)^(.)",
    ];
    for pattern in patterns {
        check_pattern(Storage::TEXT, &texts, pattern);
    }
    check_pattern(Storage::CODED, &texts, patterns[3]);
    // The table for Unicode's letters is larger than the simulator's staging buffers.
    if !is_simulated() {
        check_pattern(Storage::TEXT, &texts, r"(\w+) (\w+)");
    }
}

#[test]
fn patterns_past_a_limit_are_refused() {
    let text = Expr::new_column("text", &DataType::Utf8).unwrap();
    for (pattern, reason) in
        [("(a", "unclosed group"), ("(a{40})", "31 positions"), (&"(a)".repeat(16), "15 groups")]
    {
        let refusal = text.groups(pattern).unwrap().group(1);
        assert!(matches!(&refusal, Err(Error::Unsupported(why)) if why.contains(reason)), "{refusal:?}");
    }
}
