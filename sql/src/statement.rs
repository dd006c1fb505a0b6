//! Parses one statement: one of lanesql's own, or else one of DataFusion's.

use datafusion::common::config::SqlParserOptions;
use datafusion::common::{TableReference, plan_datafusion_err, plan_err};
use datafusion::sql::parser::{DFParserBuilder, ResetStatement, Statement as DataFusionStatement};
use datafusion::sql::planner::{IdentNormalizer, object_name_to_table_reference};
use sqlparser::dialect::dialect_from_str;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{IsOptional, Parser};
use sqlparser::tokenizer::Token;

use crate::Result;

#[derive(Debug)]
pub enum Statement {
    CacheTable {
        table: TableReference,
        columns: Option<Vec<String>>,
    },
    UncacheTable {
        table: TableReference,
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

impl Statement {
    pub fn parse(sql: &str, options: &SqlParserOptions) -> Result<Self> {
        let dialect = dialect_from_str(options.dialect);
        let dialect = dialect
            .ok_or_else(|| plan_datafusion_err!("there is no SQL dialect {}", options.dialect))?;
        let builder = DFParserBuilder::new(sql).with_dialect(&*dialect);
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
                    other => Self::DataFusion(Box::new(other)),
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
        let table = |parser: &mut Parser| {
            object_name_to_table_reference(parser.parse_object_name(false)?, normalize)
        };
        Ok(Some(if parser.parse_keyword(Keyword::CACHE) {
            parser.expect_keyword_is(Keyword::TABLE)?;
            let table = table(parser)?;
            let columns = parser.parse_parenthesized_column_list(IsOptional::Optional, false)?;
            let columns: Vec<_> = columns
                .into_iter()
                .map(|name| IdentNormalizer::new(normalize).normalize(name))
                .collect();
            Self::CacheTable { table, columns: (!columns.is_empty()).then_some(columns) }
        } else if parser.parse_keyword(Keyword::UNCACHE) {
            parser.expect_keyword_is(Keyword::TABLE)?;
            let if_exists = parser.parse_keywords(&[Keyword::IF, Keyword::EXISTS]);
            Self::UncacheTable { table: table(parser)?, if_exists }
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
