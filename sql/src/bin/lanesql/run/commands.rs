//! The commands that start with a dot.

use std::io::Write;
use std::path::Path;

use clap::ValueEnum;
use lanesql::datafusion::common::utils::quote_identifier;

use super::{Quit, Runner};
use crate::Result;
use crate::output::{Format, printable, sql_type};

/// Each one's name, its argument, and what it does.
pub const COMMANDS: [(&str, &str, &str); 8] = [
    ("help", "", "Show this"),
    ("tables", "", "List the tables and views"),
    ("schema", "[TABLE | FILE]", "Show the columns of one table or file, or of all tables"),
    ("mode", "FORMAT", "Print results as a table, vertical, csv, json, ndjson, markdown or arrow"),
    ("maxrows", "N | all", "Show this many rows of a table on a terminal"),
    ("timer", "on | off", "Print each statement's time"),
    ("read", "FILE", "Run the statements in a file"),
    ("quit", "", "Leave, as Ctrl-D does"),
];

const ADVICE: &str = "\
A statement ends with a semicolon. Tab completes, Ctrl-R searches the history, and Ctrl-C cancels.
  SELECT * FROM 'sales.csv';
  SELECT city, sum(amount) FROM 'sales/*.parquet' GROUP BY city;
  COPY (SELECT * FROM read_csv('sales.txt', delim = ';')) TO 'sales.parquet';
  EXPLAIN SELECT ...;   -- says what runs on the GPU, and why the rest does not";

impl Runner {
    /// `line` is without its dot.
    pub(super) fn command(&mut self, line: &str) -> Result<()> {
        let line = line.trim_end_matches(';');
        let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let (argument, mut stdout) = (argument.trim(), std::io::stdout());
        match (name, argument) {
            ("help", _) => {
                for (name, argument, effect) in COMMANDS {
                    writeln!(stdout, "{:24}{effect}", format!(".{name} {argument}"))?;
                }
                writeln!(stdout, "\n{ADVICE}")?;
            }
            ("tables", "") => {
                self.tables().iter().try_for_each(|name| writeln!(stdout, "{}", printable(name)))?
            }
            ("schema", "") => self.tables().iter().try_for_each(|name| self.schema(name))?,
            ("schema", file) if Path::new(file).is_file() => {
                self.schema(&format!("'{}'", file.replace('\'', "''")))?
            }
            ("schema", table) => self.schema(table)?,
            ("mode", name) if let Ok(format) = Format::from_str(name, true) => {
                self.layout.format = format
            }
            ("maxrows", "all") => self.layout.most_rows = usize::MAX,
            ("maxrows", count) if let Ok(count) = count.parse() => self.layout.most_rows = count,
            ("timer", "on" | "off") => self.is_timed = argument == "on",
            ("read", path) if !path.is_empty() => {
                self.file(Path::new(path.trim_matches(['\'', '"'])))?
            }
            ("quit" | "exit" | "q", "") => return Err(Quit.into()),
            _ => {
                return Err(match COMMANDS.iter().find(|(known, ..)| *known == name) {
                    Some((_, argument, effect)) => {
                        format!("the form is .{name} {argument}\n{effect}")
                    }
                    None => format!("there is no command .{name}; .help lists them"),
                }
                .into());
            }
        }
        Ok(())
    }

    /// As SQL names them, in order.
    pub fn tables(&self) -> Vec<String> {
        let (context, mut tables) = (self.session.context(), Vec::new());
        let config = context.copied_config();
        let defaults = &config.options().catalog;
        let Some(catalog) = context.catalog(&defaults.default_catalog) else { return tables };
        for schema in catalog.schema_names() {
            let prefix = if schema == defaults.default_schema {
                String::new()
            } else {
                format!("{}.", quote_identifier(&schema))
            };
            let names =
                catalog.schema(&schema).map(|schema| schema.table_names()).unwrap_or_default();
            tables.extend(names.iter().map(|name| format!("{prefix}{}", quote_identifier(name))));
        }
        tables.sort();
        tables
    }

    fn schema(&mut self, table: &str) -> Result<()> {
        let columns = self.columns_of(table)?;
        let columns = columns.fields().iter().map(|field| {
            let constraint = if field.is_nullable() { "" } else { " NOT NULL" };
            let line = format!(
                "    {} {}{constraint}",
                quote_identifier(field.name()),
                sql_type(field.data_type())
            );
            printable(&line).into_owned()
        });
        let columns = itertools::join(columns, ",\n");
        Ok(writeln!(std::io::stdout(), "CREATE TABLE {} (\n{columns}\n);", printable(table))?)
    }
}
