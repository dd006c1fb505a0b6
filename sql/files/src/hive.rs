//! Columns whose values are in the names of folders: `year=2024/city=Oslo/`.

use chrono::NaiveDate;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::ScalarValue;
use itertools::Itertools;
use object_store::path::PathPart;
use percent_encoding::percent_decode_str;

use crate::Result;
use crate::file::File;

const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// The values in a folder's name that stand for NULL. DuckDB writes the second.
pub const HIVE_NULLS: [&str; 2] = [HIVE_NULL, "NULL"];

/// The folder of the rows whose column `name` has this value.
pub fn folder_name(name: &str, value: Option<&str>) -> String {
    let escaped = |text: &str| PathPart::from(text).as_ref().to_owned();
    let value = match value {
        None => HIVE_NULL.to_owned(),
        // Escaping its first letter tells the text from the word for NULL.
        Some(text) if HIVE_NULLS.contains(&text) => {
            format!("%{:02X}{}", text.as_bytes()[0], &text[1..])
        }
        Some(text) => escaped(text),
    };
    format!("{}={value}", escaped(name).replace('=', "%3D"))
}

/// The names and values in the file's path, outermost first.
fn pairs(file: &File) -> impl Iterator<Item = (String, Option<String>)> {
    let folders = file.name.rsplit_once(std::path::is_separator).map_or("", |(folders, _)| folders);
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = folders.split(std::path::is_separator).filter_map(|folder| folder.split_once('='));
    pairs.filter(|(name, _)| !name.is_empty()).map(move |(name, text)| {
        (decoded(name), (!HIVE_NULLS.contains(&text)).then(|| decoded(text)))
    })
}

fn text_of(file: &File, name: &str) -> Option<String> {
    pairs(file).filter(|(found, _)| found == name).last()?.1
}

/// A column is of integers or dates if every value would be written back just as it is, and else text.
pub fn fields(files: &[File]) -> Vec<Field> {
    let field = |name: String| {
        let texts = files.iter().filter_map(|file| text_of(file, &name)).collect_vec();
        let all = |holds: fn(&String) -> bool| !texts.is_empty() && texts.iter().all(holds);
        let data_type = if all(is_spelling_of::<i64>) {
            DataType::Int64
        } else if all(is_spelling_of::<NaiveDate>) {
            DataType::Date32
        } else {
            DataType::Utf8View
        };
        Field::new(name, data_type, true)
    };
    files.iter().flat_map(pairs).map(|(name, _)| name).unique().map(field).collect()
}

fn is_spelling_of<T: std::str::FromStr + ToString>(text: &String) -> bool {
    text.parse::<T>().is_ok_and(|value| value.to_string() == *text)
}

/// NULL for a file whose path lacks the column.
pub fn value(file: &File, field: &Field) -> Result<ScalarValue> {
    let text = ScalarValue::Utf8(text_of(file, field.name()));
    text.cast_to(field.data_type()).map_err(|_| {
        file.fault(format_args!("{} is {text}, which is no {}", field.name(), field.data_type()))
    })
}
