//! Parses one statement: one of lanesql's own, or else one of DataFusion's.

mod from_first;
mod syntax_errors;

use datafusion::common::config::{self, SqlParserOptions};
use datafusion::common::{plan_datafusion_err, plan_err};
use datafusion::sql::parser::{DFParserBuilder, ResetStatement, Statement as DataFusionStatement};
use datafusion::sql::planner::IdentNormalizer;
use lanesql_files::copy;
use sqlparser::ast::ObjectName;
use sqlparser::dialect::{Dialect, dialect_from_str};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{IsOptional, Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::corrections::syntax;
use crate::{Error, Result, dialect, limits};

#[derive(Debug)]
pub enum Statement {
    CacheTable {
        table: ObjectName,
        columns: Option<Vec<String>>,
    },
    UncacheTable {
        table: ObjectName,
        if_exists: bool,
    },
    /// `RESET gpu.name`, which DataFusion has only for its own settings.
    ResetGpu {
        setting: String,
    },
    ShowCache,
    ShowDevices,
    DataFusion(Box<DataFusionStatement>),
}

fn dialect(options: &SqlParserOptions) -> Result<Box<dyn Dialect>> {
    if options.dialect == config::Dialect::Generic {
        return Ok(Box::new(dialect::Grammar));
    }
    let dialect = dialect_from_str(options.dialect);
    dialect.ok_or_else(|| plan_datafusion_err!("there is no SQL dialect {}", options.dialect))
}

pub fn tokenize(sql: &str, options: &SqlParserOptions) -> Result<Vec<TokenWithSpan>> {
    limits::check_text(sql)?;
    let tokens = Tokenizer::new(&*dialect(options)?, sql).tokenize_with_location();
    let mut tokens =
        tokens.map_err(|error| syntax_errors::explained(ParserError::from(error).into(), &[]))?;
    limits::check_tokens(&tokens)?;
    syntax::correct_tokens(&mut tokens)?;
    dialect::rewrite_tokens(&mut tokens)?;
    from_first::select_all(&mut tokens);
    Ok(tokens)
}

impl Statement {
    pub fn read(sql: &str, options: &SqlParserOptions) -> Result<Self> {
        let explain = |error: Error| match tokenize(sql, options) {
            Ok(tokens) => syntax_errors::explained(error, &tokens),
            Err(_) => error,
        };
        Self::parse(tokenize(sql, options)?, options).map_err(explain)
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
                None => match parser.parse_statement()? {
                    DataFusionStatement::Reset(ResetStatement::Variable(name))
                        if name.to_string().to_lowercase().starts_with("gpu.") =>
                    {
                        Self::ResetGpu { setting: name.to_string().to_lowercase() }
                    }
                    mut other => {
                        copy::add_options(&mut other, copy_options)?;
                        Self::DataFusion(Box::new(other))
                    }
                },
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
            Self::CacheTable { table, columns: (!columns.is_empty()).then_some(columns) }
        } else if parser.parse_keyword(Keyword::UNCACHE) {
            parser.expect_keyword_is(Keyword::TABLE)?;
            let if_exists = parser.parse_keywords(&[Keyword::IF, Keyword::EXISTS]);
            Self::UncacheTable { table: parser.parse_object_name(false)?, if_exists }
        } else if parse_show(parser, "CACHE") {
            Self::ShowCache
        } else if parse_show(parser, "DEVICES") {
            Self::ShowDevices
        } else {
            return Ok(None);
        }))
    }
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
