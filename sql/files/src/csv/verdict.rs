//! Chooses each column's type and reading from the evidence, and says what that took for granted.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use itertools::Itertools;

use super::columns::Reading;
use super::evidence::Evidence;
use super::times::FIRST_SHORT_YEAR;
use super::values::quoted;
use crate::options::{DateOrder, Mark, Options};

/// The error is why a column could be read in two ways.
type Verdict<T> = Result<T, String>;

pub struct Judge<'a> {
    options: &'a Options,
    delimiter: Option<u8>,
    /// What the columns that leave no doubt agree on.
    mark: Option<Mark>,
    order: Option<DateOrder>,
    /// Whether one of those also shows that thousands are marked.
    has_groups: bool,
    /// Each with the column that it is about.
    pub notes: Vec<(String, &'a str)>,
}

impl<'a> Judge<'a> {
    pub fn new(
        columns: &[(String, Evidence)],
        delimiter: Option<u8>,
        options: &'a Options,
    ) -> Self {
        let all = || columns.iter().map(|(_, evidence)| evidence);
        let proven_order =
            |evidence: &Evidence| evidence.likely_orders().into_iter().exactly_one().ok();
        Self {
            options,
            delimiter,
            mark: all().filter_map(Evidence::proven_mark).all_equal_value().ok(),
            order: all().filter_map(proven_order).all_equal_value().ok(),
            has_groups: all()
                .filter_map(|evidence| evidence.style(evidence.proven_mark()?))
                .any(|style| style.is_grouped),
            notes: Vec::new(),
        }
    }

    pub fn column(&mut self, name: &'a str, evidence: &Evidence) -> Verdict<(DataType, Reading)> {
        let mut notes = Vec::new();
        let verdict = match self.options.type_of(name) {
            Some(data_type) => self.declared(data_type, evidence, &mut notes),
            None if self.options.all_text => Ok((DataType::Utf8View, Reading::Text)),
            None => self.inferred(evidence, &mut notes),
        };
        let (data_type, reading) = verdict.map_err(|doubt| format!("column {name} has {doubt}"))?;
        match evidence.null_word.as_deref() {
            Some(word) if reading != Reading::Text => {
                notes.push(format!("took {} for NULL (option nullstr)", quoted(word)))
            }
            Some(word @ ("NULL" | "\\N")) if !self.options.all_text => {
                notes.push(format!("kept {word} as text (option nullstr)"))
            }
            _ => {}
        }
        self.notes.extend(notes.into_iter().map(|note| (note, name)));
        Ok((data_type, reading))
    }

    fn declared(
        &self,
        data_type: &DataType,
        evidence: &Evidence,
        notes: &mut Vec<String>,
    ) -> Verdict<(DataType, Reading)> {
        use DataType::{Date32, Date64, Time32, Time64, Timestamp};
        let reading = match data_type {
            _ if data_type.is_string() => Reading::Text,
            _ if data_type.is_numeric() => Reading::Number(self.mark(evidence, notes)?),
            Date32 | Date64 | Timestamp(..) => Reading::Moment(self.order(evidence, notes)?),
            Time32(_) | Time64(_) if evidence.are_clocks => Reading::Clock,
            _ => Reading::Cast,
        };
        Ok((data_type.clone(), reading))
    }

    fn inferred(
        &self,
        evidence: &Evidence,
        notes: &mut Vec<String>,
    ) -> Verdict<(DataType, Reading)> {
        let (text, moments) = ((DataType::Utf8View, Reading::Text), evidence.moments);
        if evidence.values == 0 {
            return Ok(text);
        }
        if evidence.are_booleans {
            return Ok((DataType::Boolean, Reading::Cast));
        }
        if evidence.are_clocks {
            return Ok((DataType::Time64(TimeUnit::Nanosecond), Reading::Clock));
        }
        let fit_no_type = moments.has_zone && moments.lacks_zone
            || moments.has_nanoseconds && moments.is_beyond_nanoseconds;
        if evidence.orders.contains(&true) && !fit_no_type {
            let unit =
                if moments.has_nanoseconds { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
            let timestamp = DataType::Timestamp(unit, moments.has_zone.then(|| "+00:00".into()));
            let data_type = if moments.has_clock { timestamp } else { DataType::Date32 };
            return Ok((data_type, Reading::Moment(self.order(evidence, notes)?)));
        }
        if evidence.are_numbers() {
            if evidence
                .numbers
                .iter()
                .flatten()
                .any(|numbers| numbers.style.is_code || !numbers.style.has_digits)
            {
                return Ok(text);
            }
            let mark = self.mark(evidence, notes)?;
            let Some(data_type) =
                evidence.numbers[mark as usize].unwrap_or_default().digits.data_type()
            else {
                *notes = vec![
                    "read as text, since no type holds all the digits (option types)".to_owned(),
                ];
                return Ok(text);
            };
            return Ok((data_type, Reading::Number(mark)));
        }
        notes.extend(evidence.is_mostly_typed().then(|| match &evidence.first_word {
            Some(word) => format!("read as text because of {word} (options nullstr and types)"),
            None => "read as text, since the values are of several kinds or spellings".to_owned(),
        }));
        Ok(text)
    }

    fn mark(&self, evidence: &Evidence, notes: &mut Vec<String>) -> Verdict<Mark> {
        let fitting = Mark::ALL.into_iter().find(|mark| evidence.numbers[*mark as usize].is_some());
        let Some(mut mark) = fitting else {
            return Ok(self.options.decimal_mark.or(self.mark).unwrap_or(Mark::Point));
        };
        if evidence.mark_matters() {
            let doubt = evidence.doubt();
            let has_commas = evidence.style(Mark::Comma).is_some_and(|style| style.has_mark);
            let (written, symbol) =
                if has_commas { (Mark::Comma, "comma") } else { (Mark::Point, "point") };
            mark = match (self.mark, self.delimiter) {
                (_, Some(b',')) if !has_commas => Mark::Point,
                (Some(mark), _) if mark == written || self.has_groups => mark,
                // Between semicolons, columns from two sources often differ in their marks.
                (Some(Mark::Point), delimiter) if delimiter != Some(b';') => Mark::Point,
                (None, Some(b',')) => Mark::Point,
                (None, Some(b';')) if has_commas => Mark::Comma,
                (None, Some(b';')) => {
                    notes.push(format!("took {doubt} for a fraction (option decimal_separator)"));
                    Mark::Point
                }
                (None, _) if !has_commas => Mark::Point,
                _ => {
                    return Err(format!(
                        "{doubt}, whose {symbol} may mark thousands or a fraction. Use read_csv with \
                         decimal_separator = '.' or decimal_separator = ','"
                    ));
                }
            };
        }
        let style = evidence.style(mark).unwrap_or_default();
        let is_unusual = style.is_grouped || style.has_mark && mark == Mark::Comma;
        if is_unusual && self.options.decimal_mark.is_none() {
            let example = ["1,234.5", "1.234,5"][mark as usize];
            notes.push(format!(
                "took numbers to be written as {example} is (option decimal_separator)"
            ));
        }
        notes.extend(style.currency.map(|symbol| format!("left out the {symbol} (option types)")));
        Ok(mark)
    }

    fn order(&self, evidence: &Evidence, notes: &mut Vec<String>) -> Verdict<DateOrder> {
        let (orders, moments) = (evidence.likely_orders(), evidence.moments);
        if moments.has_short_year {
            let years = format!("{FIRST_SHORT_YEAR} to {}", FIRST_SHORT_YEAR + 99);
            notes.push(format!("took years of two digits for {years} (option dateformat)"));
        }
        let order = match (self.options.date_order, &orders[..]) {
            (Some(order), _) => return Ok(order),
            // Those that leave no doubt are read, and the first of the others is reported.
            (None, []) => return Ok(DateOrder::Ymd),
            (None, [order]) => *order,
            (None, [order, ..]) if !moments.order_matters => return Ok(*order),
            _ => {
                let by_custom = moments.has_dots.then_some(DateOrder::Dmy);
                self.order.or(by_custom).filter(|order| orders.contains(order)).ok_or_else(
                    || {
                        let settings =
                            orders.iter().map(|order| ["'dmy'", "'mdy'", "'ymd'"][*order as usize]);
                        format!(
                            "{}, which may be {}. Use read_csv with date_order = {}",
                            evidence.doubt(),
                            orders.iter().map(|order| order.description()).join(" or "),
                            settings.format(" or date_order = ")
                        )
                    },
                )?
            }
        };
        notes.push(format!("took dates to be {} (option date_order)", order.description()));
        Ok(order)
    }
}
