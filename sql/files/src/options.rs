//! The named options of `read_csv` and its like. Where DuckDB has an option, it has the same name.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, plan_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::ExprSchemable;
use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};
use sqlparser::ast::{Expr, UnaryOperator, Value};

use crate::Result;
use crate::kind::Kind;
use crate::similar::did_you_mean;

const FOR_ALL: &[&str] = &["filename", "hive_partitioning", "union_by_name"];
const FOR_TEXT: &[&str] =
    &["auto_detect", "columns", "compression", "encoding", "sample_size", "types"];
#[rustfmt::skip]
const FOR_CSV: &[&str] = &[
    "all_varchar", "comment", "date_order", "dateformat", "decimal_separator", "delim", "delimiter",
    "escape", "header", "ignore_errors", "keep_empty_rows", "names", "null_padding", "nullstr",
    "quote", "sep", "skip", "skip_footer", "timestampformat", "trim",
];

/// How to read a table's files. An option that is None, empty or false is guessed from the files,
/// or does not apply.
#[derive(Debug, Clone, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Options {
    /// The format. Without it, the files' names or first bytes decide.
    pub kind: Option<Kind>,
    pub(crate) adds_filename: bool,
    pub(crate) ignores_hive: bool,
    pub(crate) union_by_name: bool,

    #[serde(with = "encoding")]
    pub(crate) encoding: Option<&'static Encoding>,
    /// How many rows of each file are inspected. None is all.
    pub sample_rows: Option<usize>,
    /// The columns whose types are given rather than inferred.
    #[serde(with = "types")]
    pub types: Vec<(String, DataType)>,
    pub(crate) names: Vec<String>,

    pub(crate) delimiter: Option<u8>,
    /// `Some(None)` says that the files have no quote character. The same holds for `escape`.
    pub(crate) quote: Option<Option<u8>>,
    pub(crate) escape: Option<Option<u8>>,
    pub(crate) comment: Option<u8>,
    pub(crate) header: Option<bool>,
    pub(crate) skip: Option<usize>,
    pub(crate) skip_footer: Option<usize>,
    pub(crate) null_words: Option<Vec<String>>,
    pub(crate) decimal_mark: Option<Mark>,
    pub(crate) date_order: Option<DateOrder>,
    pub(crate) date_format: Option<String>,
    pub(crate) timestamp_format: Option<String>,
    /// Whether each CSV column that is not in `types` is read as text.
    pub all_text: bool,
    pub(crate) trim: Option<bool>,
    pub(crate) keeps_empty_rows: bool,
    pub(crate) null_padding: bool,
    pub(crate) ignore_errors: bool,
}

/// What comes between a number's whole part and its fraction.
#[derive(Debug, Clone, Copy, PartialEq, Hash, Serialize, Deserialize)]
pub enum Mark {
    Point,
    Comma,
}

/// The order in which a date gives its day, month and year.
#[derive(Debug, Clone, Copy, PartialEq, Hash, Serialize, Deserialize)]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

impl Options {
    /// The default options for files of one format.
    pub fn of_kind(kind: Kind) -> Self {
        Self { kind: Some(kind), ..Self::default() }
    }

    pub(crate) fn set(&mut self, state: &SessionState, name: &str, value: &Expr) -> Result<()> {
        let known = match self.kind {
            Some(Kind::Csv) => [FOR_ALL, FOR_TEXT, FOR_CSV].concat(),
            Some(Kind::Json) => [FOR_ALL, FOR_TEXT].concat(),
            _ => FOR_ALL.to_vec(),
        };
        if !known.contains(&name) {
            let hint = did_you_mean(name, &known);
            let hint = hint.unwrap_or_else(|| format!("there are {}", known.join(", ")));
            return plan_err!("there is no option {name}; {hint}");
        }
        let set = self.set_known(state, name, value);
        set.map_err(|wanted| plan_datafusion_err!("{name} takes {wanted}, not {value}"))
    }

    /// Fails with a description of the values that the option takes.
    fn set_known(&mut self, state: &SessionState, name: &str, value: &Expr) -> Parsed<()> {
        match name {
            "filename" => self.adds_filename = flag(value)?,
            "hive_partitioning" => self.ignores_hive = !flag(value)?,
            "union_by_name" => self.union_by_name = flag(value)?,
            // A file's first bytes say how it is compressed.
            "compression" => drop(text(value)?),
            // What no option settles is always detected.
            "auto_detect" => drop(flag(value)?),
            "encoding" => self.encoding = Some(encoding(value)?),
            "sample_size" if value.to_string() == "-1" => self.sample_rows = None,
            "sample_size" => self.sample_rows = Some(count(value)?),
            "types" => self.types = types(state, value)?,
            "columns" => {
                self.types = types(state, value)?;
                self.names = self.types.iter().map(|(name, _)| name.clone()).collect();
            }
            "names" => self.names = texts(value)?,
            "delim" | "delimiter" | "sep" => self.delimiter = Some(byte(value)?.ok_or(CHARACTER)?),
            "quote" => self.quote = Some(byte(value)?),
            "escape" => self.escape = Some(byte(value)?),
            "comment" => self.comment = byte(value)?,
            "header" => self.header = Some(flag(value)?),
            "skip" => self.skip = Some(count(value)?),
            "skip_footer" => self.skip_footer = Some(count(value)?),
            "nullstr" => self.null_words = Some(texts(value)?),
            "decimal_separator" => {
                self.decimal_mark = Some(match text(value).as_deref() {
                    Ok(".") => Mark::Point,
                    Ok(",") => Mark::Comma,
                    _ => return Err("'.' or ','"),
                })
            }
            "date_order" => {
                self.date_order =
                    Some(match text(value).map(|text| text.to_lowercase()).as_deref() {
                        Ok("dmy") => DateOrder::Dmy,
                        Ok("mdy") => DateOrder::Mdy,
                        Ok("ymd") => DateOrder::Ymd,
                        _ => return Err("'dmy', 'mdy' or 'ymd'"),
                    })
            }
            "dateformat" => self.date_format = Some(time_format(value)?),
            "timestampformat" => self.timestamp_format = Some(time_format(value)?),
            "all_varchar" => self.all_text = flag(value)?,
            "trim" => self.trim = Some(flag(value)?),
            "keep_empty_rows" => self.keeps_empty_rows = flag(value)?,
            "null_padding" => self.null_padding = flag(value)?,
            "ignore_errors" => self.ignore_errors = flag(value)?,
            _ => return Err("nothing"),
        }
        Ok(())
    }

    /// The type that `types` gives a column, whose name it may spell in any case.
    pub(crate) fn type_of(&self, column: &str) -> Option<&DataType> {
        let find =
            |same: fn(&str, &str) -> bool| self.types.iter().find(|(name, _)| same(name, column));
        Some(&find(|a, b| a == b).or_else(|| find(str::eq_ignore_ascii_case))?.1)
    }

    /// Fails if `types` names what is not among `columns`.
    pub(crate) fn check_types(&self, columns: &[&str]) -> Result<()> {
        let is_column = |name: &str| columns.iter().any(|column| column.eq_ignore_ascii_case(name));
        match self.types.iter().find(|(name, _)| !is_column(name)) {
            Some((name, _)) => {
                plan_err!("types names {name}, but the columns are {}", columns.join(", "))
            }
            None => Ok(()),
        }
    }
}

type Parsed<T> = Result<T, &'static str>;

const CHARACTER: &str = "one ASCII character, such as ';' or '\\t'";

fn literal(value: &Expr) -> Option<&Value> {
    match value {
        Expr::Value(value) => Some(&value.value),
        Expr::UnaryOp { op: UnaryOperator::Plus, expr } => literal(expr),
        _ => None,
    }
}

fn text(value: &Expr) -> Parsed<String> {
    match value {
        Expr::Identifier(word) => Some(word.value.clone()),
        _ => literal(value).cloned().and_then(Value::into_string),
    }
    .ok_or("text in quotes")
}

/// One text, or a list of them.
pub fn texts(value: &Expr) -> Parsed<Vec<String>> {
    match value {
        Expr::Array(list) => list.elem.iter().map(text).collect(),
        _ => text(value).map(|text| vec![text]),
    }
    .map_err(|_| "text in quotes, or a list such as ['a', 'b']")
}

fn flag(value: &Expr) -> Parsed<bool> {
    match text(value).unwrap_or_else(|_| value.to_string()).to_lowercase().as_str() {
        "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        _ => Err("true or false"),
    }
}

fn count(value: &Expr) -> Parsed<usize> {
    literal(value).and_then(|number| number.to_string().parse().ok()).ok_or("a count")
}

fn byte(value: &Expr) -> Parsed<Option<u8>> {
    match text(value).map_err(|_| CHARACTER)?.as_bytes() {
        [] => Ok(None),
        br"\t" => Ok(Some(b'\t')),
        [byte] if !matches!(byte, b'\n' | b'\r') => Ok(Some(*byte)),
        _ => Err(CHARACTER),
    }
}

fn encoding(value: &Expr) -> Parsed<&'static Encoding> {
    let label = text(value)?.to_lowercase().replace("latin-", "latin");
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or("a name such as 'windows-1252'")
}

fn time_format(value: &Expr) -> Parsed<String> {
    let format = text(value)?;
    let is_valid = chrono::format::StrftimeItems::new(&format).parse().is_ok();
    is_valid.then_some(format).ok_or("a format such as '%d/%m/%Y'")
}

fn types(state: &SessionState, value: &Expr) -> Parsed<Vec<(String, DataType)>> {
    const WANTED: &str = "columns and SQL types, such as {'zip': 'VARCHAR'}";
    let Expr::Dictionary(entries) = value else { return Err(WANTED) };
    let data_type = |name: &Expr| {
        let nothing = DFSchema::empty();
        let cast = format!("CAST(NULL AS {})", text(name).ok()?);
        state.create_logical_expr(&cast, &nothing).ok()?.get_type(&nothing).ok()
    };
    let typed =
        entries.iter().map(|entry| Some((entry.key.value.clone(), data_type(&entry.value)?)));
    typed.collect::<Option<_>>().ok_or(WANTED)
}

/// Serialises an encoding by its name.
mod encoding {
    use encoding_rs::Encoding;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    type Value = Option<&'static Encoding>;

    pub fn serialize<S: Serializer>(value: &Value, to: S) -> Result<S::Ok, S::Error> {
        value.map(Encoding::name).serialize(to)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Value, D::Error> {
        let find = |name: String| Encoding::for_label(name.as_bytes()).ok_or(Error::custom(name));
        Option::deserialize(from)?.map(find).transpose()
    }
}

/// Serialises columns' types as Arrow prints them.
mod types {
    use datafusion::arrow::datatypes::DataType;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    type Column = (String, DataType);

    pub fn serialize<S: Serializer>(columns: &[Column], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(columns.iter().map(|(name, of)| (name, of.to_string())))
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Vec<Column>, D::Error> {
        let parse = |(name, of): (String, String)| Ok((name, of.parse().map_err(Error::custom)?));
        Vec::deserialize(from)?.into_iter().map(parse).collect()
    }
}
