//! Runs scripts, wherever they come from, and prints their results.

mod commands;
mod execution;
pub mod input;
pub mod interrupt;
mod watch;

use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, IsTerminal};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use lanesql::arrow::datatypes::{Schema, SchemaRef};
use lanesql::datafusion::prelude::SessionConfig;
use lanesql::display::ErrorReport;
use lanesql::script::{Splitter, Statement, gives_count};
use lanesql::{Mode, Session, SessionBuilder};
use tokio::runtime::Handle;

pub use commands::COMMANDS;
use execution::{Event, Execution, Finish};
use input::{Piece, pieces};
use interrupt::InterruptGuard;
use watch::{ProgressLine, Watcher};

use crate::output::{Format, Layout, Printer, note, printable};
use crate::trace::Trace;
use crate::{Result, Sql};

/// How often a running statement's progress is drawn, and Ctrl-C looked for.
const TICK: Duration = Duration::from_millis(50);

/// The files that may be open inside one another by `.read`.
const FILES: usize = 16;

/// Ends the script or the shell, as a success.
#[derive(Debug)]
pub struct Quit;

impl fmt::Display for Quit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("quit")
    }
}

impl std::error::Error for Quit {}

pub struct Runner {
    pub runtime: Handle,
    pub session: Session,
    pub trace: Option<Trace>,
    watcher: Arc<Watcher>,
    /// What the session has guessed about files.
    notes: mpsc::Receiver<String>,
    layout: Layout,
    is_timed: bool,
    is_shell: bool,
    guards_formulas: bool,
    /// The names of the files being read, the innermost last.
    files: Vec<String>,
}

fn is_plan(columns: &Schema) -> bool {
    columns.fields().iter().map(|field| field.name()).eq(["plan_type", "plan"])
}

/// A session whose errors have their places in the SQL.
pub fn session(mode: Mode) -> SessionBuilder {
    let mut config = SessionConfig::new().with_information_schema(true);
    config.options_mut().sql_parser.collect_spans = true;
    Session::builder().with_config(config).with_mode(mode)
}

impl Runner {
    pub fn new(runtime: Handle, options: &Sql, is_shell: bool) -> Result<Self> {
        let (sender, notes) = mpsc::channel();
        let builder = options.cluster.configure(session(options.mode))?;
        let session = builder.with_notes(move |note| drop(sender.send(note.to_owned()))).build();
        Ok(Self {
            watcher: Watcher::of(&session),
            trace: options.trace.as_deref().map(Trace::start).transpose()?,
            notes,
            layout: Layout { format: options.format, most_rows: options.max_rows },
            is_timed: options.timer || is_shell,
            is_shell,
            guards_formulas: options.guard_formulas,
            ..Self::for_setup(runtime, session)
        })
    }

    /// One that prints plain tables, and adds nothing of its own to `session`.
    pub fn for_setup(runtime: Handle, session: Session) -> Self {
        Self {
            runtime,
            session,
            trace: None,
            watcher: Arc::default(),
            notes: mpsc::channel().1,
            layout: Layout { format: Format::Table, most_rows: usize::MAX },
            is_timed: false,
            is_shell: false,
            guards_formulas: false,
            files: Vec::new(),
        }
    }

    pub fn file(&mut self, path: &Path) -> Result<()> {
        let name = path.display().to_string();
        if self.files.len() == FILES {
            return Err(format!("cannot read {name}: files are read {FILES} deep already").into());
        }
        let file = File::open(path).map_err(|error| format!("cannot read {name}: {error}"))?;
        self.files.push(name.clone());
        let outcome = self.script(BufReader::new(file), &name);
        self.files.pop();
        outcome
    }

    /// Runs each statement as soon as it has been read, up to the first that fails.
    pub fn script(&mut self, mut input: impl BufRead, name: &str) -> Result<()> {
        let (mut splitter, mut line) = (Splitter::default(), String::new());
        for number in 1.. {
            line.clear();
            match input.read_line(&mut line) {
                Ok(0) => break,
                Ok(_) => {}
                Err(error) => {
                    return Err(format!("cannot read {name}, line {number}: {error}").into());
                }
            }
            let line = if number == 1 { line.trim_start_matches('\u{feff}') } else { &line };
            pieces(&mut splitter, line).into_iter().try_for_each(|piece| self.piece(piece))?;
        }
        splitter.finish().map_or(Ok(()), |last| self.piece(Piece::Sql(last)))
    }

    fn piece(&mut self, piece: Piece) -> Result<()> {
        let Statement { sql, line } = match piece {
            Piece::Command(command) => return self.command(&command),
            Piece::Sql(statement) => statement,
        };
        let (start, mut printer, layout) = (Instant::now(), None, self.layout);
        let finish = execution::finish_for(layout.format, self.guards_formulas);
        // A reader of the output would stop at the end of the first stream.
        let is_shown = layout.format != Format::Arrow || !gives_count(&sql);
        let ended = self.follow(&sql, finish, |event, progress_line| {
            match (event, &mut printer) {
                (Event::Columns(columns), _) if is_shown && !columns.fields().is_empty() => {
                    printer = Some(Printer::new(layout, columns.clone(), is_plan(&columns))?);
                }
                (Event::Rows(batch), Some(printer)) => {
                    let text = printer.encode(&batch)?;
                    if !text.is_empty() && std::io::stdout().is_terminal() {
                        progress_line.clear();
                    }
                    Printer::print(&text)?;
                }
                _ => {}
            }
            Ok(())
        });
        let place = self.watcher.place(&self.session).filter(|_| self.is_shell);
        let file = self.files.last().map(String::as_str);
        let time = ended?.map_err(|error| ErrorReport::of(&error).describe(&sql, line, file))?;
        self.trace.iter_mut().for_each(|trace| trace.add_statement(&sql, start));
        printer.map_or(Ok(()), Printer::finish)?;
        if self.is_timed {
            let place = place.map(|place| format!(", on {place}")).unwrap_or_default();
            note!("Time: {:.3} ms{place}", time.as_secs_f64() * 1e3);
        }
        Ok(())
    }

    /// The columns of what may follow `FROM`.
    fn columns_of(&self, table: &str) -> Result<SchemaRef> {
        let (sql, mut found) =
            (format!("SELECT * FROM {table} LIMIT 0"), Arc::new(Schema::empty()));
        let ended = self.follow(&sql, Ok, |event, _| {
            if let Event::Columns(columns) = event {
                found = columns;
            }
            Ok(())
        });
        self.watcher.place(&self.session);
        ended?.map_err(|error| ErrorReport::of(&error).describe("", 1, None))?;
        Ok(found)
    }

    /// Runs a statement and shows its progress. The inner error is the statement's own.
    fn follow(
        &self,
        sql: &str,
        finish: Finish,
        mut take: impl FnMut(Event, &mut ProgressLine) -> Result<()>,
    ) -> Result<lanesql::Result<Duration>> {
        let interrupts = InterruptGuard::start();
        let execution = Execution::start(self, sql, finish)?;
        let mut progress_line = ProgressLine::start();
        loop {
            interrupts.check()?;
            let event = execution.next(TICK)?;
            for note in self.notes.try_iter() {
                progress_line.clear();
                note!("Note: {}", printable(&note));
            }
            match event {
                Some(Event::Ended(ended)) => return Ok(ended),
                Some(event) => take(event, &mut progress_line)?,
                None => {}
            }
            progress_line.update(&self.session, &self.watcher);
        }
    }
}
