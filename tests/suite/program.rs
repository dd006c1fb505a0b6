//! The `lanesql` program, as scripts see it.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use arrow::ipc::reader::StreamReader;

use crate::results::{assert_contains, lines};

/// Cargo builds only a package's own programs for its tests, so this asks it for the workspace's.
static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(cargo) = std::env::var_os("CARGO") {
        let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
        // The build script of `ring` watches these, so they would have all of DataFusion built again.
        let is_ours =
            |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
        let built = Command::new(cargo)
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| !is_ours(&name.to_string_lossy())))
            .args(["build", "--quiet", "--workspace", "--profile", profile])
            .status();
        assert!(built.unwrap().success());
    }
    let tests = std::env::current_exe().unwrap();
    tests.ancestors().nth(2).unwrap().join("lanesql")
});

pub fn lanesql<'a>(args: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = Command::new(&*PATH);
    command.args(args);
    command
}

/// Its stdout and stderr, given that it ends with this exit code.
#[track_caller]
pub fn output(command: &mut Command, code: i32) -> (String, String) {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(code), "{stdout}{stderr}");
    (stdout, stderr)
}

/// Points the OpenCL loader at no drivers.
pub fn without_drivers(mut command: Command) -> Command {
    command.env("OCL_ICD_VENDORS", "/nonexistent/").env_remove("OCL_ICD_FILENAMES");
    command
}

#[test]
fn each_format_keeps_text_as_text() {
    let sql = "SELECT * FROM (VALUES (1, 'a,\"b\"'), (NULL, chr(27) || '[2J')) AS t(n, s)";
    let printed = |format| output(&mut lanesql(["--format", format, "-c", sql]), 0);
    let table = "\
+------+-----------+
|    n | s         |
+------+-----------+
|    1 | a,\"b\"     |
| NULL | \\u{1b}[2J |
+------+-----------+
";
    assert_eq!(printed("table"), (table.to_owned(), String::new()));
    let vertical = "-[ row 1 ]-\nn | 1\ns | a,\"b\"\n-[ row 2 ]-\nn | NULL\ns | \\u{1b}[2J\n";
    assert_eq!(printed("vertical").0, vertical);
    let stream =
        lanesql(["--format=arrow", "-c", "CREATE TABLE u (n INT); DELETE FROM u", "-c", sql])
            .output()
            .unwrap()
            .stdout;
    let batches = StreamReader::try_new(&stream[..], None).unwrap().map(Result::unwrap);
    assert_eq!(lines(&Vec::from_iter(batches)), ["1|a,\"b\"", "NULL|\x1b[2J"]);
    assert_eq!(printed("csv").0, "n,s\n1,\"a,\"\"b\"\"\"\n,\x1b[2J\n");
    assert_eq!(
        printed("json").0,
        "[{\"n\":1,\"s\":\"a,\\\"b\\\"\"},{\"n\":null,\"s\":\"\\u001b[2J\"}]\n"
    );
}

#[test]
fn a_result_without_rows_still_has_its_columns() {
    let printed =
        |format| output(&mut lanesql(["--format", format, "-c", "SELECT 1 AS n WHERE false"]), 0).0;
    assert_eq!([printed("csv"), printed("json")], ["n\n", "[]\n"]);
}

#[test]
fn statements_share_a_session_and_each_is_timed() {
    let create = "CREATE TABLE t (a INT) AS VALUES (1), (2); CACHE TABLE t";
    let args = [
        "--mode",
        "require",
        "--format",
        "csv",
        "--timer",
        "-c",
        create,
        "-c",
        "-- sum\nSELECT sum(a) AS n FROM t;",
    ];
    let (stdout, stderr) = output(&mut lanesql(args), 0);
    assert_eq!(stdout, "n\n3\n");
    let decimals = |line: &str| {
        Some(line.strip_prefix("Time: ")?.strip_suffix(" ms")?.split_once('.')?.1.len())
    };
    assert_eq!(stderr.lines().map(decimals).collect::<Vec<_>>(), [Some(3); 3], "{stderr}");
}

#[test]
fn files_and_commands_run_in_their_order_after_the_init_file() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("init.sql"), "CREATE TEMP TABLE t AS SELECT 1 AS n").unwrap();
    std::fs::write(folder.path().join("double.sql"), "UPDATE t SET n = 2 * n").unwrap();
    let mut program = lanesql(["--format=csv", "-c", "FROM t", "-f", "double.sql", "-c", "FROM t"]);
    let printed = output(program.args(["--init", "init.sql"]).current_dir(&folder), 0).0;
    assert_eq!(printed, "n\n1\ncount\n1\nn\n2\n");
}

#[test]
fn a_file_runs_up_to_its_first_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}SELECT ';' AS a;\n\nSELEC 2;\nSELECT 3;").unwrap();
    let (stdout, stderr) = output(lanesql(["--format", "csv", "-f"]).arg(file.path()), 1);
    assert_eq!(stdout, "a\n;\n");
    let expected = "\
Error: expected an SQL statement, found SELEC
In FILE, line 3
  3 | SELEC 2
    | ^^^^^
Hint: did you mean SELECT?
";
    assert_eq!(stderr, expected.replace("FILE", file.path().to_str().unwrap()));
}

#[test]
fn an_error_in_a_long_line_shows_the_part_around_it() {
    let sql = format!("SELECT '{}', '語\x1b', wrong, '{}'", "a".repeat(99), "b".repeat(99));
    let expected = r"Error: there is no column wrong
  1 | ...aaaaaaaaaaaaaaaaaaaaaaaaaa', '語\u{1b}', wrong, 'bbbbbbbbbbbbbbbbbbbbbbbbbbb...
    |                                             ^^^^^
";
    assert_eq!(output(&mut lanesql(["-c", &sql]), 1).1, expected);
}

#[test]
fn commands_work_in_scripts() {
    let folder = tempfile::tempdir().unwrap();
    let setup = "CREATE TABLE \"T\" (a DECIMAL(9, 2) NOT NULL, \"b c\" TEXT); CREATE VIEW v AS SELECT 1 AS n;";
    std::fs::write(folder.path().join("set up.sql"), setup).unwrap();
    std::fs::write(folder.path().join("loop.sql"), ".read loop.sql").unwrap();
    let run = |script, code| output(lanesql(["-c", script]).current_dir(&folder), code);
    let script = ".read 'set up.sql'\n.tables\n.schema \"T\"\n.mode ndjson\n.timer on\nFROM v;\n.quit\nFROM v;";
    let (stdout, stderr) = run(script, 0);
    let schema = "CREATE TABLE \"T\" (\n    a DECIMAL(9, 2) NOT NULL,\n    \"b c\" VARCHAR\n);";
    assert_eq!(stdout, format!("\"T\"\nv\n{schema}\n{{\"n\":1}}\n"));
    assert_eq!(stderr.matches("Time: ").count(), 1);
    assert_contains(&run(".help", 0).0, ".read FILE");
    assert_contains(&run(".read loop.sql", 1).1, "files are read 16 deep already");
}

#[test]
fn a_statement_on_stdin_is_answered_before_the_next_is_read() {
    let mut command = lanesql(["--format", "ndjson"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut stdin, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let mut lines = BufReader::new(stdout).lines().map(Result::unwrap);
    write!(stdin, "SELECT 1\nAS n;\nSELECT 2 AS n").unwrap();
    assert_eq!(lines.next().unwrap(), r#"{"n":1}"#);
    drop(stdin);
    assert_eq!(Vec::from_iter(lines), [r#"{"n":2}"#]);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_pipe_is_a_file_and_guesses_go_to_stderr() {
    let mut command = lanesql([
        "-c",
        "COPY (SELECT sum(b) AS b FROM '/dev/stdin') TO '/dev/stderr' (FORMAT json)",
    ]);
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"A;B\nx;1\ny;2\n").unwrap();
    drop(writer);
    let stderr = output(command.stdin(reader), 0).1;
    assert_contains(&stderr, "{\"b\":3}\n");
    assert_contains(&stderr, "Note: /dev/stdin: took ';' to separate columns (option delim)\n");
}

#[test]
fn markup_and_formulas_stay_text() {
    let sql = "SELECT -1 AS \"=n\", '=a|<b>*c*[d](http://e)' || chr(10) AS s, ['-'] AS l";
    let printed = |args: &[&str]| output(lanesql(["-c", sql, "--format"]).args(args), 0).0;
    assert_eq!(
        printed(&["markdown"]),
        "| =n | s | l |\n| --: | --- | --- |\n".to_owned()
            + r"| -1 | =a\|\<b\>\*c\*\[d\](http\://e)\\n | \[-\] |"
            + "\n"
    );
    assert_eq!(
        printed(&["csv", "--guard-formulas"]),
        "'=n,s,l\n-1,\"'=a|<b>*c*[d](http://e)\n\",[-]\n"
    );
}

#[test]
fn bad_arguments_are_clear_errors() {
    for (args, code, message) in [
        ("--trace /dev/null/t -c 1", 1, "cannot write /dev/null/t"),
        ("tpch --sf 0.001 --dir /dev/null --memory-limit lots", 1, "gpu.memory_limit is a size"),
        ("-f absent.sql", 1, "cannot read absent.sql"),
        ("--mode fast -c 1", 2, "possible values: auto, force, require, off"),
        ("-c .tabels", 1, "there is no command .tabels"),
        ("-c .mode", 1, "the form is .mode FORMAT"),
        ("--init absent.sql -c 1", 1, "cannot read absent.sql"),
        ("tpch --sf 0", 2, "it must be a number from 0.001"),
        ("tpch --sf nan", 2, "it must be a number from 0.001"),
        ("tpch --queries 1,23", 2, "23 is not in 1..=22"),
        ("tpch --runs 0", 2, "0 is not in 1.."),
        ("tpch --sf 0.001 --dir /dev/null", 1, "cannot write /dev/null/sf0.001/region.parquet"),
    ] {
        let (stdout, stderr) = output(&mut lanesql(args.split(' ')), code);
        assert_eq!(stdout, "");
        assert_contains(&stderr, message);
    }
}

#[test]
fn a_result_streams_and_a_closed_pipe_ends_it_quietly() {
    for format in ["table", "csv", "json", "ndjson", "markdown"] {
        let mut command = lanesql(["--format", format, "-c", "FROM range(1000000000000000)"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let ended = child.wait_with_output().unwrap();
        assert_eq!((ended.status.code(), ended.stderr), (Some(0), Vec::new()));
    }
}

#[test]
fn devices_lists_them_or_says_what_to_install() {
    let best = lanesql::Device::best().unwrap();
    assert_contains(&output(&mut lanesql(["devices"]), 0).0, &best.info().name);
    assert_contains(
        &output(&mut without_drivers(lanesql(["devices"])), 0).1,
        "install your card's OpenCL driver",
    );
}

#[test]
fn without_a_driver_only_require_fails() {
    let command = |mode| {
        without_drivers(lanesql([
            "--mode",
            mode,
            "--format",
            "csv",
            "-c",
            "SELECT sum(value) AS n FROM range(5)",
        ]))
    };
    assert_eq!(output(&mut command("force"), 0).0, "n\n10\n");
    let message = output(&mut command("require"), 1).1;
    assert_contains(&message, "no OpenCL driver reports a device");
    assert_eq!(message.lines().count(), 1, "{message}");
}

#[test]
fn a_trace_has_every_lane_inside_its_statement() {
    let (file, sql) = (
        tempfile::NamedTempFile::new().unwrap(),
        "SELECT sum(value) AS \"a\"\"b\" FROM range(1000)",
    );
    output(lanesql(["--mode", "require", "-c", sql, "--trace"]).arg(file.path()), 0);
    let trace: serde_json::Value = serde_json::from_reader(&file).unwrap();
    let first = |lane: &str| {
        trace["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .find(|event| event["cat"] == lane)
            .expect(lane)
    };
    assert_eq!(first("statement")["name"], sql);
    let starts = ["statement", "encode", "upload", "kernels", "download"]
        .map(|lane| first(lane)["ts"].as_f64().unwrap());
    assert!(starts.iter().all(|&start| start >= starts[0]), "{starts:?}");
}
