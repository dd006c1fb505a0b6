//! Lets a column be named in any letter case, where only one column can be meant.
//!
//! DataFusion alone knows what is in scope where. So the statement is planned as written, each
//! name that is reported missing is given the spelling of the column that it matches, and the
//! statement is planned again. A name that matches exactly is never touched.

use std::collections::HashSet;

use datafusion::common::{Column, SchemaError, Span, plan_err};
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement as DataFusionStatement;
use itertools::Itertools;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::binding::are_twins;
use super::{Attempt, Planner, aliases, mistakes, repeats, scopes};
use crate::statement::Statement;
use crate::{Error, Result};

/// A name that no column has.
const PROBE: &str = "\0probe";

/// A column that is not there, and those that are.
type Missing<'a> = (&'a Column, &'a [Column]);

pub fn missing(error: &Error) -> impl Iterator<Item = Missing<'_>> {
    error.iter().filter_map(|error| match error.find_root() {
        Error::SchemaError(error, _) => match &**error {
            SchemaError::FieldNotFound { field, valid_fields } => {
                Some((&**field, &valid_fields[..]))
            }
            _ => None,
        },
        _ => None,
    })
}

/// The spellings of the columns that differ from the missing one in letter case alone.
fn spellings<'a>((column, present): Missing<'a>) -> Vec<&'a str> {
    let in_its_table = |other: &&Column| match (&column.relation, &other.relation) {
        (Some(table), Some(other)) => table.resolved_eq(other),
        (table, _) => table.is_none(),
    };
    let names = present.iter().filter(in_its_table).map(|other| other.name.as_str());
    names.filter(|other| are_twins(other, &column.name)).unique().collect()
}

/// For `who.name`, which is missed as a column of a table `who`, the one column such as `Who`.
fn struct_column<'a>((column, present): Missing<'a>) -> Option<&'a str> {
    let parts = column.relation.as_ref()?.to_vec();
    let is_table = |part: &str| {
        present
            .iter()
            .any(|other| other.relation.as_ref().is_some_and(|table| table.table() == part))
    };
    let names = present.iter().map(|other| other.name.as_str());
    names
        .filter(|name| parts.iter().any(|part| are_twins(name, part) && !is_table(part)))
        .unique()
        .exactly_one()
        .ok()
}

/// The positions of the unquoted words that name the column, and have a point after them.
fn uses_of_struct(tokens: &[TokenWithSpan], column: &str) -> Vec<usize> {
    let is_use = |(word, next): (&TokenWithSpan, &TokenWithSpan)| {
        matches!(&word.token, Token::Word(word) if word.quote_style.is_none() && word.value.to_lowercase() == column.to_lowercase())
            && next.token == Token::Period
    };
    tokens.iter().tuple_windows().positions(is_use).collect()
}

impl Planner<'_> {
    /// The plan of a statement that has failed with `error`, if nothing is wrong but letter case,
    /// [aliases] that are used again, and [repeats].
    pub(super) async fn respell(
        &self,
        mut tokens: Vec<TokenWithSpan>,
        mut error: Error,
    ) -> Result<LogicalPlan> {
        let lacks_places = !self.state.config_options().sql_parser.collect_spans
            && (error.diagnostic().is_some() || missing(&error).next().is_some());
        if lacks_places || repeats::is_possible_cause(&error) {
            error = match self.attempt_tokens(tokens.clone()).await {
                Err(error) => error,
                planned => return planned,
            };
        }
        if missing(&error).next().is_none() {
            return Err(error);
        }
        let statement = self.parse(tokens.clone())?;
        let namesakes = scopes::namesakes(&statement, self.state);
        let alias_uses = aliases::possible_uses(&statement, self.state);
        let mut respelt = HashSet::new();
        loop {
            let (before, mut mistake) = (respelt.len(), None);
            for missing in missing(&error).unique_by(|(column, _)| *column) {
                if let Some(spelling) = struct_column(missing) {
                    for position in uses_of_struct(&tokens, spelling) {
                        tokens[position].token = Token::make_word(spelling, Some('"'));
                        respelt.insert(position);
                    }
                    if respelt.len() > before {
                        break;
                    }
                }
                let position = self.locate(&tokens, &respelt, missing).await;
                let place = position.map(|position| tokens[position].span.start);
                let group =
                    namesakes.iter().find(|group| place.is_some_and(|it| group.contains(&it)));
                let places = group.map_or(place.as_slice(), Vec::as_slice).iter();
                let mut replace = |place: &Location, word: Token| {
                    let position = tokens.partition_point(|token| token.span.start < *place);
                    tokens[position].token = word;
                    respelt.insert(position);
                };
                match (place, &spellings(missing)[..]) {
                    (Some(_), [spelling]) => {
                        places.for_each(|place| {
                            replace(place, Token::make_word(spelling, Some('"')))
                        });
                    }
                    (Some(place), []) if alias_uses.contains(&place) => {
                        let uses = places.filter(|place| alias_uses.contains(place));
                        uses.for_each(|place| replace(place, aliases::mark(&missing.0.name)));
                    }
                    (_, spellings) => {
                        let span =
                            position.and_then(|at| Span::try_from_sqlparser_span(tokens[at].span));
                        mistake = Some(mistakes::unknown_column(missing, spellings, span));
                        break;
                    }
                }
            }
            if respelt.len() == before {
                return Err(match mistake {
                    Some(mistake) => error.with_diagnostic(mistake),
                    None => error,
                });
            }
            error = match self.attempt_tokens(tokens.clone()).await {
                Err(error) => error,
                planned => return planned,
            };
        }
    }

    /// The token that names the missing column. Of several that might, it is the one which, if
    /// it is renamed, is missed among the same columns.
    async fn locate(
        &self,
        tokens: &[TokenWithSpan],
        respelt: &HashSet<usize>,
        (column, present): Missing<'_>,
    ) -> Option<usize> {
        let span = column.spans().first();
        let might_be = |position: &usize| {
            let TokenWithSpan { token: Token::Word(word), span: place } = &tokens[*position] else {
                return false;
            };
            (word.value == column.name || word.value.to_lowercase() == column.name)
                && !respelt.contains(position)
                && span.is_none_or(|span| span.end == place.end.into())
        };
        let candidates = (0..tokens.len()).filter(might_be).collect_vec();
        if let [only] = candidates[..] {
            return Some(only);
        }
        for candidate in candidates {
            let mut probed = tokens.to_vec();
            probed[candidate].token = Token::make_word(PROBE, Some('"'));
            let is_same = |(probe, among): Missing| {
                probe.name == PROBE
                    && probe.relation == column.relation
                    && alike(among, present, column)
            };
            if self.attempt_tokens(probed).await.is_err_and(|error| missing(&error).any(is_same)) {
                return Some(candidate);
            }
        }
        None
    }

    async fn attempt_tokens(&self, tokens: Vec<TokenWithSpan>) -> Result<LogicalPlan> {
        let mut statement = self.parse(tokens)?;
        aliases::inline(&mut statement, self.state)?;
        match self.attempt(statement.clone(), Attempt::WithPlaces).await {
            Err(error) if repeats::is_possible_cause(&error) => {
                self.attempt(statement, Attempt::RenamingRepeats).await
            }
            outcome => outcome,
        }
    }

    pub(super) fn parse(&self, tokens: Vec<TokenWithSpan>) -> Result<DataFusionStatement> {
        match Statement::parse(tokens, &self.state.config_options().sql_parser)? {
            Statement::DataFusion(statement) => Ok(*statement),
            _ => plan_err!("the statement is not DataFusion's"),
        }
    }
}

/// Whether two scopes have the same columns of this one's name, in any letter case.
fn alike(one: &[Column], other: &[Column], column: &Column) -> bool {
    let name = column.name.to_lowercase();
    let is_namesake = |other: &&Column| other.name.to_lowercase() == name;
    one.iter().filter(is_namesake).eq(other.iter().filter(is_namesake))
}
