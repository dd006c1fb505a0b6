//! A text file of several blocks gives its rows whole and in order, wherever the blocks are cut.

use lanesql::Mode;

use super::Desk;
use crate::results::assert_contains;

/// With values of a kilobyte, these fill several blocks.
const ROWS: usize = 7000;

const CHECK: &str = "SELECT count(*), sum(length(s)), bool_and(n = place - 1) \
                     FROM (SELECT *, row_number() OVER () AS place FROM '@t')";

async fn check(bytes: impl AsRef<[u8]>, length: usize) {
    let desk = Desk::new();
    desk.write("t", bytes);
    assert_eq!(desk.run(CHECK).await[1], format!("{ROWS}|{}|true", ROWS * length));
}

fn csv(value: &str, end: &str) -> String {
    format!("n,s{end}") + &String::from_iter((0..ROWS).map(|n| format!("{n},\"{value}\"{end}")))
}

#[tokio::test]
async fn values_that_look_like_rows() {
    for end in ["\n", "\r\n", "\r"] {
        let value = format!("1,é{end}").repeat(200);
        check(csv(&value, end), value.chars().count()).await;
    }
}

#[tokio::test]
async fn text_that_has_to_be_decoded() {
    let (value, text) = ("𠮷\n".repeat(150), csv(&"𠮷\n".repeat(150), "\n"));
    let marked = "\u{feff}".encode_utf16().chain(text.encode_utf16());
    check(Vec::from_iter(marked.flat_map(u16::to_le_bytes)), value.chars().count()).await;
}

#[tokio::test]
async fn json_in_any_layout() {
    let inner = vec!["{\"n\":1.25e3,\"s\":\"\\ud842\\udfb7\"}"; 30];
    for (start, between, end) in [("", "\n", "\n"), ("[", ",", "]"), ("[\n", ",\n", "\n]")] {
        let list = inner.join(&format!(",{}", between.trim_matches(',')));
        let rows = (0..ROWS).map(|n| format!("{{\"n\":{n},\"s\":\"é\\\"\",\"l\":[{list}]}}"));
        check(format!("{start}{}{end}", itertools::join(rows, between)), 2).await;
    }
}

#[tokio::test]
async fn a_record_may_be_longer_than_a_block() {
    let (desk, long) = (Desk::new(), "é".repeat(3 << 20));
    desk.write("t.csv", format!("n,s\n1,a\n2,{long}\n3,c\n"));
    desk.write("t.json", format!("{{\"n\":3,\"s\":\"{long}\"}}\n{{\"n\":3,\"s\":\"ac\"}}"));
    for file in ["t.csv", "t.json"] {
        let sql = format!("SELECT sum(n), sum(length(s)) FROM '@{file}'");
        assert_eq!(desk.run(&sql).await[1], format!("6|{}", (3 << 20) + 2));
    }
}

#[tokio::test]
async fn messages_give_the_line_in_the_whole_file() {
    let (desk, text) = (Desk::new(), csv(&"x".repeat(1000), "\n"));
    desk.write("t.csv", [text.as_bytes(), b"1,\xa35\n"].concat());
    desk.fails("FROM '@t.csv'", &format!("line {} is not UTF-8", ROWS + 2)).await;
    desk.write("t.csv", text + ",\nmany,x\n");
    desk.run("SELECT count(*) FROM '@t.csv'").await;
    let notes = desk.notes();
    assert_contains(&notes, &format!("left out line {}", ROWS + 2));
    assert_contains(&notes, &format!("\"many\" on line {}", ROWS + 3));
}

#[tokio::test]
async fn parsed_columns_stay_on_the_device_until_the_file_or_its_reading_changes() {
    let desk = Desk::in_mode(Mode::Require);
    let cached = async |table| {
        let columns = desk.run("SHOW CACHE").await;
        columns.iter().filter(|line| line.contains(table)).count()
    };
    for (name, k) in [("parsed/k=1/a.csv", 1), ("parsed/k=2/b.csv", 2)] {
        desk.write(name, format!("n,s,unread\n{k},x,\n{k}0,NA,\n"));
    }
    assert_eq!(desk.run("SELECT sum(n) FROM '@parsed'").await[1], "33");
    assert_eq!(cached("parsed|").await, 1);
    // Columns that were loaded apart have their rows in one order.
    assert_eq!(desk.run("SELECT sum(n * k) FROM '@parsed' WHERE s = 'NA'").await[1], "50");
    assert_eq!(cached("parsed|").await, 3);
    assert_eq!(desk.run("SELECT count(s) FROM read_csv('@parsed', nullstr = 'NA')").await[1], "2");
    desk.write("parsed/k=2/b.csv", "n,s,unread\n3,x,\n30,NA,\n");
    assert_eq!(desk.run("SELECT sum(n) FROM '@parsed'").await[1], "44");
}

/// Where each row is a line, a scan passes over all that comes after the last column that it needs.
#[tokio::test]
async fn some_columns_of_long_lines() {
    let (desk, long) = (Desk::new(), "x,".repeat(500));
    let lines = |line: &dyn Fn(usize) -> String| String::from_iter((0..ROWS).map(line));
    desk.write(
        "t.csv",
        "q,n,s\r\n".to_owned() + &lines(&|n| format!("\"a,\"\"\",{n},\"{long}\"\r\n")),
    );
    desk.write(
        "sparse.json",
        lines(&|n| {
            if n % 2 == 0 {
                format!("{{\"q\":1,\"n\":{n},\"s\":\"{long}\"}}\n")
            } else {
                format!("{{\"n\": {n}, \"s\":\"{long}\"}}\n")
            }
        }),
    );
    desk.write("twice.json", lines(&|n| format!("{{\"n\":0,\"s\":\"{long}\",\"n\":{n}}}\n")));
    desk.write(
        "pairs.json",
        lines(&|n| format!("{{\"n\":{n},\"s\":\"{long}\"}}{}", ["", "\n\n"][n % 2])),
    );
    for file in ["t.csv", "sparse.json", "twice.json", "pairs.json"] {
        let sql = format!("SELECT count(n), sum(n) FROM '@{file}'");
        assert_eq!(desk.run(&sql).await[1], format!("{ROWS}|{}", ROWS * (ROWS - 1) / 2), "{file}");
    }
}

#[tokio::test]
async fn a_value_after_the_sample_is_never_changed() {
    let desk = Desk::new();
    let padding = "x".repeat(1000);
    for (usual, last) in
        [("0.5", "9007199254740993"), ("\"2024-01-01\"", "\"2024-01-01T10:00:00\"")]
    {
        let values = || std::iter::repeat_n(usual, 10_000).chain([last]);
        desk.write(
            "t.csv",
            String::from_iter(
                ["v,p\n".to_owned()]
                    .into_iter()
                    .chain(values().map(|v| format!("{v},{padding}\n"))),
            ),
        );
        desk.fails("SELECT max(v) FROM read_csv('@t.csv', sample_size = 9)", "on line 10002").await;
        desk.write(
            "t.json",
            String::from_iter(values().map(|v| format!("{{\"v\":{v},\"p\":\"{padding}\"}}\n"))),
        );
        desk.fails("SELECT max(v) FROM read_json('@t.json', sample_size = 9)", "key v has a value")
            .await;
    }
}
