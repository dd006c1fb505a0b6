//! Parses one statement: one of lanesql's own, or else one of DataFusion's.

pub mod arrays;
mod from_first;
mod literals;
mod parameters;
mod syntax_errors;

use datafusion::common::config::{self, SqlParserOptions};
use datafusion::common::{plan_datafusion_err, plan_err};
use datafusion::sql::parser::{DFParserBuilder, ResetStatement, Statement as DataFusionStatement};
use datafusion::sql::planner::IdentNormalizer;
use lanesql_files::copy;
use sqlparser::ast::{self, ObjectName};
use sqlparser::dialect::{Dialect, dialect_from_str};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{IsOptional, Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

pub use parameters::Parameters;

use crate::corrections::syntax;
use crate::settings::Change;
use crate::{Error, Result, dialect, limits};

#[derive(Debug)]
pub enum Statement {
    Action(Action),
    ShowCache,
    ShowDevices,
    ShowThreads,
    ShowMemoryLimit,
    DataFusion(Box<DataFusionStatement>),
}

/// A statement of lanesql's own that gives no rows.
#[derive(Debug)]
pub enum Action {
    CacheTable { table: ObjectName, columns: Option<Vec<String>> },
    UncacheTable { table: ObjectName, if_exists: bool },
    Set(Change),
}

/// A statement as it was written. Without `parameters`, any that it has stay placeholders.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub sql: &'a str,
    pub parameters: Option<&'a Parameters>,
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(sql: &'a str) -> Self {
        Self { sql, parameters: None }
    }
}

fn dialect(options: &SqlParserOptions) -> Result<Box<dyn Dialect>> {
    if options.dialect == config::Dialect::Generic {
        return Ok(Box::new(dialect::Grammar));
    }
    let dialect = dialect_from_str(options.dialect);
    dialect.ok_or_else(|| plan_datafusion_err!("there is no SQL dialect {}", options.dialect))
}

impl Text<'_> {
    pub fn tokens(self, options: &SqlParserOptions) -> Result<Vec<TokenWithSpan>> {
        let mut tokens = self.written_tokens(options)?;
        syntax::correct_tokens(&mut tokens)?;
        dialect::rewrite_tokens(&mut tokens)?;
        from_first::select_all(&mut tokens);
        if let Some(parameters) = self.parameters.filter(|_| !is_prepare(&tokens)) {
            tokens = parameters.bind(tokens)?;
        }
        arrays::write_as_lists(&mut tokens);
        Ok(tokens)
    }

    pub fn parameter_names(self, options: &SqlParserOptions) -> Result<Vec<String>> {
        let tokens = self.written_tokens(options)?;
        Ok(if is_prepare(&tokens) { Vec::new() } else { parameters::names(&tokens) })
    }

    fn written_tokens(self, options: &SqlParserOptions) -> Result<Vec<TokenWithSpan>> {
        limits::check_text(self.sql)?;
        let tokens = Tokenizer::new(&*dialect(options)?, self.sql).tokenize_with_location();
        let mut tokens = tokens
            .map_err(|error| syntax_errors::explained(ParserError::from(error).into(), &[]))?;
        limits::check_tokens(&tokens)?;
        parameters::number(&mut tokens)?;
        Ok(tokens)
    }
}

/// The parameters of a `PREPARE` get their values from `EXECUTE`.
fn is_prepare(tokens: &[TokenWithSpan]) -> bool {
    let first = tokens.iter().find(|found| !matches!(found.token, Token::Whitespace(_)));
    first.is_some_and(
        |first| matches!(&first.token, Token::Word(word) if word.keyword == Keyword::PREPARE),
    )
}

impl Statement {
    pub fn read(text: Text, options: &SqlParserOptions) -> Result<Self> {
        let explain = |error: Error| match text.tokens(options) {
            Ok(tokens) => syntax_errors::explained(error, &tokens),
            Err(_) => error,
        };
        Self::parse(text.tokens(options)?, options).map_err(explain)
    }

    pub fn parse(mut tokens: Vec<TokenWithSpan>, options: &SqlParserOptions) -> Result<Self> {
        let dialect = dialect(options)?;
        let copy_options = copy::take_option_list(&mut tokens, &*dialect)?;
        let builder = DFParserBuilder::new(tokens).with_dialect(&*dialect);
        let mut parser = builder.with_recursion_limit(options.recursion_limit.get()).build()?;
        if at_end(&mut parser.parser) {
            return plan_err!("there is no SQL statement to run");
        }
        let statement =
            match Self::parse_own(&mut parser.parser, options.enable_ident_normalization)? {
                Some(own) => own,
                None => {
                    let mut statement = parser.parse_statement()?;
                    copy::add_options(&mut statement, copy_options)?;
                    match own_change(&statement) {
                        Some(change) => Self::Action(Action::Set(change)),
                        None => Self::DataFusion(Box::new(statement)),
                    }
                }
            };
        let next = parser.parser.peek_token();
        match at_end(&mut parser.parser) {
            true => Ok(statement),
            false if next == Token::SemiColon => plan_err!("one statement can be run at a time"),
            false => Ok(parser.parser.expected("end of statement", next)?),
        }
    }

    /// sqlparser's own `CACHE TABLE` is Spark's, which has no list of columns.
    fn parse_own(parser: &mut Parser, normalize: bool) -> Result<Option<Self>> {
        Ok(Some(if parser.parse_keyword(Keyword::CACHE) {
            parser.expect_keyword_is(Keyword::TABLE)?;
            let table = parser.parse_object_name(false)?;
            let columns = parser.parse_parenthesized_column_list(IsOptional::Optional, false)?;
            let columns: Vec<_> = columns
                .into_iter()
                .map(|name| IdentNormalizer::new(normalize).normalize(name))
                .collect();
            Self::Action(Action::CacheTable {
                table,
                columns: (!columns.is_empty()).then_some(columns),
            })
        } else if parser.parse_keyword(Keyword::UNCACHE) {
            parser.expect_keyword_is(Keyword::TABLE)?;
            let if_exists = parser.parse_keywords(&[Keyword::IF, Keyword::EXISTS]);
            Self::Action(Action::UncacheTable {
                table: parser.parse_object_name(false)?,
                if_exists,
            })
        } else if parse_show(parser, "CACHE") {
            Self::ShowCache
        } else if parse_show(parser, "DEVICES") {
            Self::ShowDevices
        } else if parse_show(parser, "THREADS") {
            Self::ShowThreads
        } else if parse_show(parser, "MEMORY_LIMIT") {
            Self::ShowMemoryLimit
        } else {
            return Ok(None);
        }))
    }
}

fn own_change(statement: &DataFusionStatement) -> Option<Change> {
    let (name, value) = match statement {
        DataFusionStatement::Reset(ResetStatement::Variable(name)) => (name, None),
        DataFusionStatement::Statement(statement) => {
            let (name, value) = assignment(statement)?;
            (name, Some(value))
        }
        _ => return None,
    };
    Change::of(&name.to_string().to_lowercase(), value)
}

/// The name and the value of a `SET`. A list of values has commas between them.
fn assignment(statement: &ast::Statement) -> Option<(&ObjectName, String)> {
    let ast::Statement::Set(ast::Set::SingleAssignment { variable, values, .. }) = statement else {
        return None;
    };
    let text = |value: &ast::Expr| match value {
        ast::Expr::Value(literal) if let Some(text) = literal.clone().into_string() => text,
        other => other.to_string(),
    };
    Some((variable, itertools::join(values.iter().map(text), ", ")))
}

/// Consumes `SHOW subject`, if that is what comes next.
fn parse_show(parser: &mut Parser, subject: &str) -> bool {
    let is_subject = matches!(parser.peek_nth_token(1).token, Token::Word(word) if word.value.eq_ignore_ascii_case(subject));
    let found = is_subject && parser.parse_keyword(Keyword::SHOW);
    if found {
        parser.advance_token();
    }
    found
}

/// Consumes semicolons, and says whether nothing follows them.
fn at_end(parser: &mut Parser) -> bool {
    while parser.consume_token(&Token::SemiColon) {}
    parser.peek_token() == Token::EOF
}
