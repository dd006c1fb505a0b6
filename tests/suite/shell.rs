//! The shell, as a person at a terminal sees it.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{fs, thread};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use tempfile::TempDir;

use crate::program::lanesql;
use crate::results::assert_contains;

/// Only so that a hang ends the test.
const PATIENCE: Duration = Duration::from_secs(120);

const SIZE: (u16, u16) = (70, 80);
const PROMPT: &str = "lanesql>";
const CTRL_C: &str = "\x03";
const UP: &str = "\x1b[A";

/// It would run for days.
const ENDLESS: &str = "SELECT sum(value % 7) FROM range(1000000000000000)";

struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    keys: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    screen: vt100::Parser,
    _master: Box<dyn MasterPty + Send>,
}

fn ends_at_prompt(screen: &str) -> bool {
    screen.ends_with(&format!("\n{PROMPT}"))
}

impl Terminal {
    fn start(folder: &Path, no_color: &str, args: &[&str]) -> Self {
        let size = PtySize { rows: SIZE.0, cols: SIZE.1, ..PtySize::default() };
        let pair = native_pty_system().openpty(size).unwrap();
        let mut command = CommandBuilder::new(lanesql([]).get_program());
        command.args(args);
        command.cwd(folder);
        for (name, value) in
            [("TERM", "xterm"), ("NO_COLOR", no_color), ("LANESQL_HISTORY", "history")]
        {
            command.env(name, value);
        }
        if no_color.is_empty() {
            command.env_remove("NO_COLOR");
        }
        let (mut reader, (sender, output)) =
            (pair.master.try_clone_reader().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut bytes) {
                drop(sender.send(bytes[..count].to_vec()));
            }
        });
        Self {
            child: pair.slave.spawn_command(command).unwrap(),
            keys: pair.master.take_writer().unwrap(),
            output,
            screen: vt100::Parser::new(SIZE.0.try_into().unwrap(), SIZE.1.try_into().unwrap(), 0),
            _master: pair.master,
        }
    }

    fn shell(folder: &Path, no_color: &str) -> Self {
        let mut terminal = Self::start(folder, no_color, &["--mode", "off"]);
        terminal.prompt();
        terminal
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// The screen, once it is as wanted.
    #[track_caller]
    fn until(&mut self, is_wanted: impl Fn(&str) -> bool) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let text = self.screen.screen().contents();
            if is_wanted(text.trim_end()) {
                return text;
            }
            let bytes =
                self.output.recv_timeout(deadline.saturating_duration_since(Instant::now()));
            self.screen.process(&bytes.unwrap_or_else(|_| panic!("the screen stays:\n{text}")));
        }
    }

    /// Waits for a fresh prompt, and gives what is above it.
    #[track_caller]
    fn prompt(&mut self) -> String {
        self.until(ends_at_prompt)
    }

    /// Starts from a clear screen, so that what is seen is an answer to these keys.
    fn clear(&mut self) -> &mut Self {
        self.press("\x0c").until(|text| text == PROMPT);
        self
    }

    #[track_caller]
    fn enter(&mut self, keys: &str) -> String {
        self.clear().press(keys).press("\r").prompt()
    }

    fn has_colour(&self) -> bool {
        let cells = (0..SIZE.0).flat_map(|row| (0..SIZE.1).map(move |column| (row, column)));
        let mut cells = cells.filter_map(|(row, column)| self.screen.screen().cell(row, column));
        cells.any(|cell| cell.fgcolor() != vt100::Color::Default || cell.bold() || cell.dim())
    }

    fn exit_code(&mut self) -> u32 {
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        drop(self.child.kill());
    }
}

fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("sales.csv"), "City;Amount\nOslo;1,5\nLima;2\n").unwrap();
    folder
}

fn is_running(screen: &str) -> bool {
    screen.ends_with("s running")
}

#[test]
fn a_statement_of_several_lines_gives_a_table_and_is_remembered() {
    let folder = folder();
    let mut terminal = Terminal::shell(folder.path(), "");
    let screen = terminal.enter("SELECT city, amount\rFROM sales.csv WHERE city <> ';'\r;");
    let table = "\
┌─────────┬────────┐
│ City    │ Amount │
│ varchar │ double │
├─────────┼────────┤
│ Oslo    │    1.5 │
│ Lima    │    2.0 │
└─────────┴────────┘
2 rows
Time: ";
    for part in ["Note: sales.csv: took ';' to separate columns", table, " ms, on the CPU"] {
        assert_contains(&screen, part);
    }
    assert_eq!(terminal.press("\x04").exit_code(), 0);
    assert_contains(&Terminal::shell(folder.path(), "").enter(UP), table);
}

#[test]
fn it_says_when_the_device_ran_a_statement() {
    let folder = folder();
    let mut terminal = Terminal::shell(folder.path(), "");
    let screen = terminal
        .enter("SET gpu.mode = 'require'; COPY (SELECT sum(value) FROM range(9)) TO 'n.csv';");
    let device = lanesql::Device::best().unwrap();
    assert_contains(&screen, &format!(" ms, on {}", device.info().name));
}

#[test]
fn ctrl_c_cancels_the_statement_and_keeps_the_shell() {
    let folder = folder();
    let mut terminal = Terminal::shell(folder.path(), "");
    terminal.enter("CREATE TABLE t AS SELECT 41 AS n;");
    for start in ["", "CREATE OR REPLACE TABLE t AS "] {
        terminal.clear().press(&format!("{start}{ENDLESS}; DROP TABLE t;\r")).until(is_running);
        let screen = terminal.press(CTRL_C).prompt();
        assert_contains(&screen, "the statement was cancelled");
        assert!(!screen.contains("running"), "{screen}");
    }
    terminal.clear().press("DROP TABLE t\r").press(CTRL_C).prompt();
    assert_contains(&terminal.enter("SELECT n + 1 FROM t;"), " 42 │");
    assert_eq!(terminal.press(".quit\r").exit_code(), 0);
}

#[test]
fn ctrl_c_ends_a_script_and_its_copy_leaves_nothing() {
    let (folder, sql) = (folder(), format!("COPY ({ENDLESS}) TO 'n.csv'"));
    let mut terminal = Terminal::start(folder.path(), "", &["--mode", "off", "-c", &sql]);
    terminal.until(is_running);
    assert_eq!(terminal.press(CTRL_C).exit_code(), 130);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_long_load_or_scan_shows_how_far_it_is() {
    let folder = folder();
    let mut terminal = Terminal::shell(folder.path(), "");
    terminal.enter("COPY (SELECT * FROM range(1000000)) TO 'a.parquet';");
    let mut shows = |sql: &str, what: &str| {
        let is_shown = |text: &str| text.trim_end().ends_with(what) && text.contains("% ");
        terminal.clear().press(&format!("{sql};\r"));
        let was_shown = is_shown(&terminal.until(|text| is_shown(text) || ends_at_prompt(text)));
        if was_shown {
            terminal.press(CTRL_C).prompt();
        }
        was_shown
    };
    assert!(shows("SELECT max(md5(repeat(value::TEXT, 2000))) FROM 'a.parquet'", "running"));
    // The more threads there are, the larger a file must be to take long.
    assert!([20, 80, 240].into_iter().any(|millions| {
        let mut file = fs::File::create(folder.path().join("long.csv")).unwrap();
        let lines = "1,31/12/2024\n".repeat(1_000_000);
        (0..millions).for_each(|_| file.write_all(lines.as_bytes()).unwrap());
        shows("FROM 'long.csv' LIMIT 1", "inspecting long.csv")
    }));
}

#[test]
fn a_large_result_is_cut_down_to_the_screen() {
    let folder = folder();
    let mut terminal = Terminal::shell(folder.path(), "");
    let text = "repeat('語', 50) || chr(27) || '[2J'";
    let columns = String::from_iter((1..9).map(|n| format!(", {text} AS s{n}")));
    let screen = terminal
        .enter(&format!("SELECT value{columns}, chr(27) || '[2J' AS e FROM range(100000);"));
    for part in [
        "│     19 │ 語語",
        "│      ⋮ │",
        "│  99980 │",
        "…",
        "\\u{1b}[2J │",
        "100,000 rows (40 shown), 10 columns (",
    ] {
        assert_contains(&screen, part);
    }
    let table = Vec::from_iter(screen.lines().filter(|line| line.starts_with('│')));
    assert_eq!(table.len(), 43, "{screen}");
    let width = |line: &str| line.chars().count() + line.matches('語').count();
    assert!(
        table.iter().all(|line| width(line) == width(table[0]) && width(line) <= 80),
        "{screen}"
    );
}

#[test]
fn tab_completes() {
    let folder = folder();
    let mut terminal = Terminal::shell(folder.path(), "");
    terminal.enter("CREATE TABLE orders (\"Unit Price\" INT, customer TEXT);");
    for (keys, line) in [
        ("sele\t cust\t, \"un\t FRO\t or\t", "select customer, \"Unit Price\" FROM orders"),
        ("FROM 'sal\t' WHERE amo\t > strpo\t", "FROM 'sales.csv' WHERE Amount > strpos"),
        (".sch\t ord\t", ".schema orders"),
    ] {
        terminal.clear().press(keys).until(|text| text == format!("{PROMPT} {line}"));
        terminal.press(CTRL_C).prompt();
    }
}

#[test]
fn colours_unless_no_color_is_set() {
    let folder = folder();
    for (no_color, has_colour) in [("", true), ("1", false)] {
        let mut terminal = Terminal::shell(folder.path(), no_color);
        terminal.clear().press("SELECT 'a").until(|text| text.ends_with("'a"));
        assert_eq!(terminal.has_colour(), has_colour);
        let screen = terminal.press("', NULL; SELECT nothing;\r").prompt();
        assert_contains(&screen, "Error: there is no column nothing");
        assert_eq!(terminal.has_colour(), has_colour);
    }
}
