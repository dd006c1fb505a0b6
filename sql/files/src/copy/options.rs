//! `COPY`'s options: DataFusion's, DuckDB's spelling of them, and what the file's name implies.

use datafusion::common::{plan_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::dml::CopyTo;
use datafusion::sql::parser::{CopyToStatement, Statement};
use sqlparser::ast::{Expr, UtilityOption, Value};
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::Result;
use crate::kind::{Kind, split_compression};

pub const APPEND: &str = "format.append";
pub const GUARD_FORMULAS: &str = "format.guard_formulas";
pub const KEEP_KEYS: &str = "execution.keep_partition_by_columns";
pub const OVERWRITE: &str = "format.overwrite";
pub const SINGLE_FILE: &str = "single_file_output";

/// How the names of options end that Parquet's writer panics on, if they are 0.
const SIZES: [&str; 4] = ["_size", "_limit", "_length", "_bytes"];

/// DuckDB's names, and DataFusion's.
const SYNONYMS: [(&str, &str); 9] = [
    ("codec", "compression"),
    ("dateformat", "date_format"),
    ("delim", "delimiter"),
    ("header", "has_header"),
    ("null", "null_value"),
    ("nullstr", "null_value"),
    ("row_group_size", "max_row_group_size"),
    ("sep", "delimiter"),
    ("timestampformat", "timestamp_format"),
];

/// Removes the list from `COPY ... TO 'path' (FORMAT csv, HEADER)`, which DataFusion cannot parse.
pub fn take_option_list(
    tokens: &mut Vec<TokenWithSpan>,
    dialect: &dyn Dialect,
) -> Result<Vec<UtilityOption>> {
    let is = |token: &Token, keyword| matches!(token, Token::Word(word) if word.keyword == keyword);
    let mut words = tokens.iter().map(|token| &token.token).enumerate();
    if !words.any(|(_, token)| is(token, Keyword::COPY)) {
        return Ok(Vec::new());
    }
    let words: Vec<_> = words.filter(|(_, token)| !matches!(token, Token::Whitespace(_))).collect();
    let list = (0..words.len()).find_map(|start| match words[start..] {
        [(_, to), (path, Token::SingleQuotedString(_)), (list, Token::LParen), ..]
            if is(to, Keyword::TO) =>
        {
            Some((path, list))
        }
        [(_, to), (path, Token::SingleQuotedString(_)), (_, with), (list, Token::LParen), ..]
            if is(to, Keyword::TO) && is(with, Keyword::WITH) =>
        {
            Some((path, list))
        }
        _ => None,
    });
    let Some((path, list)) = list else { return Ok(Vec::new()) };
    let mut parser = Parser::new(dialect).with_tokens_with_locations(tokens[list..].to_vec());
    let options = parser.parse_utility_options()?;
    tokens.drain(path + 1..list + parser.index());
    Ok(options)
}

fn copy_in(statement: &mut Statement) -> Option<&mut CopyToStatement> {
    match statement {
        Statement::CopyTo(copy) => Some(copy),
        Statement::Explain(explain) => copy_in(&mut explain.statement),
        _ => None,
    }
}

/// Gives the statement the options that [`take_option_list`] took from it.
pub fn add_options(statement: &mut Statement, options: Vec<UtilityOption>) -> Result<()> {
    for UtilityOption { name, arg } in options {
        let Some(copy) = copy_in(statement) else { return plan_err!("only COPY takes {name}") };
        let name = name.value.to_lowercase();
        let values = arg.as_ref().map_or_else(|| vec!["true".to_owned()], words);
        match (name.as_str(), &values[..]) {
            ("partition_by", _) => copy.partitioned_by = values,
            ("format", [format]) => copy.stored_as = Some(format.clone()),
            (_, [value]) => copy.options.push((name, Value::SingleQuotedString(value.clone()))),
            _ => return plan_err!("{name} takes one value"),
        }
    }
    Ok(())
}

fn unquoted(value: &Value) -> String {
    value.clone().into_string().unwrap_or_else(|| value.to_string())
}

fn words(value: &Expr) -> Vec<String> {
    match value {
        Expr::Tuple(values) => values.iter().flat_map(words).collect(),
        Expr::Nested(value) => words(value),
        Expr::Identifier(word) => vec![word.value.clone()],
        Expr::Value(value) => {
            vec![unquoted(&value.value)]
        }
        _ => vec![value.to_string()],
    }
}

/// Puts a copy's options in DataFusion's terms, and adds those that its file's name implies.
pub fn normalize_options(state: &SessionState, statement: &mut Statement) -> Result<()> {
    let Some(copy) = copy_in(statement) else { return Ok(()) };
    let (name, compression) = split_compression(copy.target.trim_end_matches('/'));
    let extension = name.rsplit_once('.').map(|(_, extension)| extension);
    let format = copy.stored_as.as_deref().or(extension).unwrap_or_default().to_lowercase();
    let kind = Kind::of_extension(&format);
    if kind.is_none() && state.get_file_format_factory(&format).is_none() {
        let what = match &copy.stored_as {
            Some(_) => format!("there is no format {format}"),
            None => format!("the name {} does not tell its format", copy.target),
        };
        return plan_err!("{what}; end the statement with (FORMAT csv), or parquet, json or arrow");
    }
    copy.stored_as = Some(kind.map_or(&*format, |kind| kind.name()).to_owned());

    let mut options = Vec::new();
    match (kind, compression) {
        (Some(Kind::Csv | Kind::Json), Some(compression)) => {
            options.push(("compression", compression))
        }
        (_, Some(_)) => {
            return plan_err!("{}: only CSV and JSON are compressed whole", copy.target);
        }
        _ => {}
    }
    match [Some(&*format), extension].map(Option::unwrap_or_default) {
        _ if kind != Some(Kind::Csv) => {}
        ["tsv" | "tab", _] | [_, "tsv" | "tab"] => options.push(("delimiter", "\t")),
        ["psv" | "tbl", _] | [_, "psv" | "tbl"] => options.push(("delimiter", "|")),
        _ => {}
    }
    let given = std::mem::take(&mut copy.options);
    let given = given.iter().map(|(key, value)| (key.to_lowercase(), unquoted(value)));
    // Of two with one key, the later counts.
    let implied = options.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned()));
    for (key, value) in implied.chain(given) {
        let key = key.strip_prefix("format.").filter(|key| !key.contains('.')).unwrap_or(&key);
        let key = SYNONYMS.iter().find(|(theirs, _)| *theirs == key).map_or(key, |(_, ours)| ours);
        let value = match (kind, key, &*value.to_lowercase()) {
            (_, _, zero)
                if zero.parse() == Ok(0) && SIZES.iter().any(|size| key.ends_with(size)) =>
            {
                return plan_err!("{key} must be more than 0");
            }
            (_, "has_header", "1" | "on") => "true",
            (_, "has_header", "0" | "off") => "false",
            (_, "delimiter", "\\t") => "\t",
            (_, "compression", "none") => "uncompressed",
            (Some(Kind::Parquet), "compression", "zstd") => "zstd(3)",
            (Some(Kind::Parquet), "compression", "gzip") => "gzip(6)",
            (Some(Kind::Parquet), "compression", "brotli") => "brotli(1)",
            _ => &value,
        };
        copy.options.push((key.to_owned(), Value::SingleQuotedString(value.to_owned())));
    }
    Ok(())
}

/// Removes an option that is not the format's, and gives its value if it is there.
pub fn take_flag(copy: &mut CopyTo, key: &str) -> Result<Option<bool>> {
    let name = key.trim_start_matches("format.");
    let parse = |value: String| {
        let flag = value.trim().to_lowercase().parse();
        flag.map_err(|_| plan_datafusion_err!("{name} takes true or false, not {value}"))
    };
    copy.options.remove(key).map(parse).transpose()
}
