//! Paths into JSON documents, against `serde_json`.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::DataType;
use lanesql_gpu_ops::{HostFunction, JsonForm, JsonStep};
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

use crate::cases::{for_any, small_samples};
use crate::device::Storage;
use crate::expressions::check;

/// What the host says of a document, so that a test sees which ones it was asked about.
const ASKED: &str = "asked";

fn value(random: &mut StdRng, depth: usize) -> Value {
    let scalars = [json!(null), json!(true), json!(-12), json!(0.5), json!(""), json!("é]"), json!("\"\n")];
    let count = random.random_range(0..4);
    match random.random_range(0..if depth == 0 { 1 } else { 5 }) {
        0 => scalars.choose(random).unwrap().clone(),
        1 | 2 => (0..count).map(|_| value(random, depth - 1)).collect(),
        _ => ["a", "ab", "é"][..count].iter().map(|&key| (key, value(random, depth - 1))).collect(),
    }
}

fn paths() -> Vec<Vec<JsonStep>> {
    let (key, at) = (|key: &str| JsonStep::Key(key.to_owned()), JsonStep::Index);
    vec![vec![], vec![key("ab")], vec![at(1)], vec![key("a"), at(0)], vec![at(0), key("a"), key("é")]]
}

/// The value as text. It is `ASKED` unless that is a part of the document, which `is_spaced` or not.
fn expected(document: &str, is_spaced: bool, path: &[JsonStep], form: JsonForm) -> Option<String> {
    let Ok(document) = serde_json::from_str::<Value>(document) else { return Some(ASKED.into()) };
    let value = path.iter().try_fold(&document, |value, step| match step {
        JsonStep::Key(key) => value.get(key),
        JsonStep::Index(index) => value.get(*index as usize),
    })?;
    let json = value.to_string();
    match value {
        Value::Null if form == JsonForm::Text => None,
        Value::String(_) if form == JsonForm::Text && json.contains('\\') => Some(ASKED.into()),
        Value::String(text) if form == JsonForm::Text => Some(text.clone()),
        Value::Array(_) | Value::Object(_) if is_spaced && json.len() > 2 => Some(ASKED.into()),
        _ => Some(json),
    }
}

fn check_paths(documents: Vec<Option<String>>, expected: impl Fn(&str, &[JsonStep], JsonForm) -> Option<String>) {
    let asked = HostFunction::new("asked", &DataType::Utf8, |documents| {
        let documents = documents[0].as_string::<i32>().iter();
        Ok(Arc::new(documents.map(|document| document.and(Some(ASKED))).collect::<StringArray>()))
    });
    let array: ArrayRef = Arc::new(StringArray::from(documents.clone()));
    for form in [JsonForm::Json, JsonForm::Text] {
        for path in paths() {
            let values = documents.iter().map(|document| expected(document.as_ref()?, &path, form));
            let values: ArrayRef = Arc::new(values.collect::<StringArray>());
            check(Storage::TEXT, &[array.clone(), array.clone()], |a, _| {
                vec![(a.json_value(&path, form, &asked), Ok(values.clone()))]
            });
        }
    }
}

#[test]
fn paths_lead_to_the_values_that_serde_finds() {
    for_any(small_samples(), |sample| {
        let mut random = sample.random();
        let documents = (0..sample.rows).map(|row| {
            let value = value(&mut random, 4);
            match row % 9 {
                0 => None,
                1..4 => Some(format!("\t{value:#} ")),
                // Without one of its brackets, colons or quotes, it is seldom JSON.
                4 | 5 => {
                    let mut text = value.to_string();
                    let marks = Vec::from_iter(text.match_indices(['[', ']', '{', '}', ':', '"']));
                    if let Some(&(place, _)) = marks.choose(&mut random) {
                        text.remove(place);
                    }
                    Some(text)
                }
                _ => Some(value.to_string()),
            }
        });
        check_paths(documents.collect(), |document, path, form| {
            expected(document, document.starts_with('\t'), path, form)
        });
    });
}

#[test]
fn what_is_not_plainly_json_is_left_to_the_host() {
    let deep = "[".repeat(63) + &"]".repeat(63);
    let documents = [
        "", " ", "[1,]", "[,1]", "[1 2]", "[1}", "{\"a\"}", "{\"a\":}", "{\"a\":1,}", "{1:2}", "1,", "[]]",
        "01", "1.", "-", "1e", "NaN", "tru", "truefalse", "\"\t\"", r#""\x""#, r#""\ud800""#, "[\"a\":1]",
        &deep,
    ];
    check_paths(documents.map(|document| Some(document.into())).into(), |_, _, _| Some(ASKED.into()));
}

#[test]
fn the_first_key_of_its_name_counts_unless_an_earlier_one_has_an_escape() {
    let documents = [r#"{"ab":1,"ab":2,"\n":"\uD83D\ude00"}"#, r#"{"\u0061b":1,"ab":2}"#];
    let documents: ArrayRef = Arc::new(StringArray::from(documents.to_vec()));
    let asked = HostFunction::new("itself", &DataType::Utf8, |documents| Ok(documents[0].clone()));
    let expected = StringArray::from(vec!["1", documents.as_string::<i32>().value(1)]);
    check(Storage::TEXT, &[documents.clone(), documents.clone()], |a, _| {
        let value = a.json_value(&paths()[1], JsonForm::Text, &asked);
        vec![(value, Ok(Arc::new(expected.clone())))]
    });
}
