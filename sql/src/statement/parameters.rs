//! The parameters of a statement: `?`, `$1` and `$name`.
//!
//! Each is replaced by the tokens of its value's literal, after the text has been cut into tokens. So a
//! value never becomes SQL, and may stand wherever a literal may: in a `LIMIT`, as a format, or as a path.

use std::collections::HashMap;

use datafusion::common::{Diagnostic, ScalarValue, Span, plan_datafusion_err, plan_err};
use itertools::Itertools;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::literals::literal;
use crate::Result;

/// The values of a statement's parameters, in order or by name.
///
/// ```
/// use lanesql::Parameters;
///
/// let in_order = Parameters::from([20.into(), "Oslo".into()]);
/// let by_name = Parameters::named([("least", 20.into()), ("city", "Oslo".into())]);
/// ```
#[derive(Debug, Clone, Default)]
pub struct Parameters(
    /// Each name is without its `$`. One that has no value stays a placeholder.
    Vec<(String, Option<ScalarValue>)>,
);

impl Parameters {
    /// Values for parameters such as `$city`. The names are without the `$`.
    pub fn named<N: Into<String>>(values: impl IntoIterator<Item = (N, ScalarValue)>) -> Self {
        Self(values.into_iter().map(|(name, value)| (name.into(), Some(value))).collect())
    }

    /// Values for some of `$1`, `$2` and so on.
    pub(crate) fn partial(values: impl IntoIterator<Item = Option<ScalarValue>>) -> Self {
        Self((1_usize..).map(|number| number.to_string()).zip(values).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Replaces the parameters among `tokens`, which have been [numbered](number).
    pub(super) fn bind(&self, tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
        let values =
            HashMap::<_, _>::from_iter(self.0.iter().map(|(name, value)| (name.as_str(), value)));
        let mut bound = Vec::with_capacity(tokens.len());
        for found in &tokens {
            match name_of(found).map(|name| (name, values.get(name))) {
                None | Some((_, Some(None))) => bound.push(found.clone()),
                Some((_, Some(Some(value)))) => {
                    let literal = literal(value)?.into_iter();
                    bound.extend(literal.map(|token| TokenWithSpan { token, span: found.span }));
                }
                Some((name, None)) => {
                    let message = format!("no value is given for the parameter ${name}");
                    let place =
                        Diagnostic::new_error(&message, Span::try_from_sqlparser_span(found.span));
                    return Err(plan_datafusion_err!("{message}").with_diagnostic(place));
                }
            }
        }
        let wanted = names(&tokens);
        match self.0.iter().find(|(name, _)| wanted.len() < self.0.len() && !wanted.contains(name))
        {
            Some((name, _)) => {
                plan_err!(
                    "a value is given for ${name}, which the statement does not have; a parameter is written ?, $1 or $name"
                )
            }
            None => Ok(bound),
        }
    }
}

/// Values for `?` in order, or for `$1`, `$2` and so on.
impl From<Vec<ScalarValue>> for Parameters {
    fn from(values: Vec<ScalarValue>) -> Self {
        Self::partial(values.into_iter().map(Some))
    }
}

/// As for a `Vec`.
impl<const N: usize> From<[ScalarValue; N]> for Parameters {
    fn from(values: [ScalarValue; N]) -> Self {
        Vec::from(values).into()
    }
}

fn name_of(token: &TokenWithSpan) -> Option<&str> {
    let Token::Placeholder(name) = &token.token else { return None };
    name.get(1..)
}

/// Turns the first `?` into `$1`, and so on.
pub fn number(tokens: &mut [TokenWithSpan]) -> Result<()> {
    if !tokens.iter().filter_map(name_of).map(str::is_empty).all_equal() {
        return plan_err!("a statement cannot have both ? and parameters such as $1 or $name");
    }
    let unnamed = tokens.iter_mut().filter(|token| name_of(token) == Some(""));
    for (number, unnamed) in (1..).zip(unnamed) {
        unnamed.token = Token::Placeholder(format!("${number}"));
    }
    Ok(())
}

/// The names of the parameters among numbered `tokens`. Numbers come in their order, and then names as they first occur.
pub fn names(tokens: &[TokenWithSpan]) -> Vec<String> {
    let names = tokens.iter().filter_map(name_of).unique();
    names.sorted_by_key(|name| name.parse().unwrap_or(usize::MAX)).map(String::from).collect()
}
