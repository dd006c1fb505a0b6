//! The interactive shell.

mod complete;
mod highlight;

use std::path::PathBuf;

use lanesql::script::Splitter;
use rustyline::error::ReadlineError;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Config, Editor, Helper};

use crate::output::{self, note};
use crate::run::input::pieces;
use crate::run::{Quit, Runner, interrupt};
use crate::{Result, is_closed_pipe};

const PROMPT: &str = "lanesql> ";

const HISTORY_ENTRIES: usize = 2000;

/// What the line editor asks about the text being typed.
struct Assistant {
    runner: Runner,
}

impl Helper for Assistant {}

impl Hinter for Assistant {
    type Hint = String;
}

/// Enter starts a new line, unless every statement has ended.
impl Validator for Assistant {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let mut splitter = Splitter::default();
        context.input().split_inclusive('\n').for_each(|line| drop(pieces(&mut splitter, line)));
        Ok(match splitter.is_open() && shorthand(context.input()).is_none() {
            true => ValidationResult::Incomplete,
            false => ValidationResult::Valid(None),
        })
    }
}

/// The command that a newcomer means by a bare word.
fn shorthand(input: &str) -> Option<&'static str> {
    match input.trim().trim_end_matches(';').to_lowercase().as_str() {
        "quit" | "exit" | "\\q" => Some(".quit"),
        "help" | "\\?" => Some(".help"),
        _ => None,
    }
}

/// `LANESQL_HISTORY`, where an empty value is none, or else a file among the user's own.
fn history_path() -> Option<PathBuf> {
    if let Some(path) = std::env::var_os("LANESQL_HISTORY") {
        return (!path.is_empty()).then(|| path.into());
    }
    let folder = dirs::state_dir().or_else(dirs::data_local_dir)?.join("lanesql");
    std::fs::create_dir_all(&folder).ok()?;
    Some(folder.join("history"))
}

pub fn run(runner: Runner) -> Result<()> {
    let config = Config::builder().completion_type(CompletionType::List);
    let mut editor = Editor::with_config(config.max_history_size(HISTORY_ENTRIES)?.build())?;
    editor.set_helper(Some(Assistant { runner }));
    note!(
        "lanesql {}. End a statement with a semicolon; .help has more.",
        env!("CARGO_PKG_VERSION")
    );
    let outcome = converse(&mut editor);
    let trace = editor.helper_mut().and_then(|assistant| assistant.runner.trace.take());
    outcome.and(trace.map_or(Ok(()), |trace| trace.finish()))
}

fn converse(editor: &mut Editor<Assistant, FileHistory>) -> Result<()> {
    let mut history = history_path();
    let give_up = |history: &mut Option<PathBuf>, error| {
        history
            .take()
            .inspect(|path| note!("The history is not kept in {}: {error}", path.display()));
    };
    if let Some(Err(error)) =
        history.as_ref().filter(|path| path.exists()).map(|path| editor.load_history(path))
    {
        give_up(&mut history, error);
    }
    loop {
        let input = match editor.readline(PROMPT) {
            Ok(input) => input,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(ReadlineError::Io(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                note!("The input is not UTF-8.");
                continue;
            }
            Err(error) => return Err(error.into()),
        };
        interrupt::forget();
        if editor.add_history_entry(input.trim_end())?
            && let Some(Err(error)) = history.as_ref().map(|path| editor.append_history(path))
        {
            give_up(&mut history, error);
        }
        let Some(Assistant { runner }) = editor.helper_mut() else { return Ok(()) };
        match runner.script(shorthand(&input).unwrap_or(&input).as_bytes(), "the input") {
            Err(error) if error.is::<Quit>() || is_closed_pipe(&error) => return Ok(()),
            Err(error) => output::report(&error),
            Ok(()) => {}
        }
    }
}
