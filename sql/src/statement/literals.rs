//! A value as the tokens of the literal that a person would write for it.

use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::datatypes::{DataType, IntervalUnit};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::common::{ScalarValue, internal_datafusion_err, not_impl_err, plan_err};
use itertools::Itertools;
use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::Result;
use crate::display::sql_type;

/// How many lists and structs a value may have inside one another.
const DEEPEST: usize = 16;

pub fn literal(value: &ScalarValue) -> Result<Vec<Token>> {
    of_row(&value.to_array()?, 0, 0)
}

fn of_row(values: &dyn Array, row: usize, depth: usize) -> Result<Vec<Token>> {
    use DataType::*;
    if depth > DEEPEST {
        return plan_err!(
            "a parameter has more than {DEEPEST} lists and structs inside one another"
        );
    }
    if values.data_type().is_null() || values.is_null(row) {
        return own("NULL");
    }
    let text = || array_value_to_string(values, row);
    let items = |items: &dyn Array| {
        let items = (0..items.len()).map(|item| of_row(items, item, depth + 1));
        enclosed(Token::LBracket, items, Token::RBracket)
    };
    match values.data_type() {
        Utf8 | LargeUtf8 | Utf8View => Ok(vec![Token::SingleQuotedString(text()?)]),
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
            Ok(vec![Token::HexStringLiteral(text()?)])
        }
        Boolean => own(&text()?),
        integer if integer.is_integer() => number(&text()?),
        float if float.is_floating() => {
            let double = ScalarValue::try_from_array(values, row)?.cast_to(&Float64)?;
            match f64::try_from(double)? {
                finite if finite.is_finite() => number(&format!("{finite:?}")),
                other => cast(other.to_string(), &Float64),
            }
        }
        Interval(_) | Duration(_) => {
            let interval = ScalarValue::try_from_array(values, row)?;
            let ScalarValue::IntervalMonthDayNano(Some(parts)) =
                interval.cast_to(&Interval(IntervalUnit::MonthDayNano))?
            else {
                return plan_err!("a parameter is too long for an interval");
            };
            let (months, days, nanoseconds) = (parts.months, parts.days, parts.nanoseconds);
            cast(
                format!("{months} months {days} days {nanoseconds} nanoseconds"),
                values.data_type(),
            )
        }
        plain if plain.is_decimal() || plain.is_temporal() => cast(text()?, plain),
        List(_) => items(&values.as_list::<i32>().value(row)),
        LargeList(_) => items(&values.as_list::<i64>().value(row)),
        FixedSizeList(..) => items(&values.as_fixed_size_list().value(row)),
        Struct(fields) => {
            let fields = fields.iter().zip(values.as_struct().columns()).map(|(field, column)| {
                let name = vec![Token::SingleQuotedString(field.name().clone()), Token::Colon];
                Ok([name, of_row(column, row, depth + 1)?].concat())
            });
            enclosed(Token::LBrace, fields, Token::RBrace)
        }
        Dictionary(_, plain) => literal(&ScalarValue::try_from_array(values, row)?.cast_to(plain)?),
        other => not_impl_err!("a parameter of type {} is not supported", sql_type(other)),
    }
}

/// The tokens of SQL that has no text of the user's in it.
fn own(sql: &str) -> Result<Vec<Token>> {
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize();
    tokens.map_err(|error| internal_datafusion_err!("{error} in {sql}"))
}

fn number(digits: &str) -> Result<Vec<Token>> {
    if digits.starts_with('-') { own(&format!("({digits})")) } else { own(digits) }
}

fn cast(text: String, to: &DataType) -> Result<Vec<Token>> {
    let rest = own(&format!(" AS {})", sql_type(to)))?;
    Ok([own("CAST(")?, vec![Token::SingleQuotedString(text)], rest].concat())
}

fn enclosed(
    open: Token,
    items: impl Iterator<Item = Result<Vec<Token>>>,
    close: Token,
) -> Result<Vec<Token>> {
    let items: Vec<_> = items.try_collect()?;
    Ok([vec![open], items.join(&Token::Comma), vec![close]].concat())
}
