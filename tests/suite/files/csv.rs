//! CSV files as people save them: the rows of a clean file, or a message that says what to set.

use super::Desk;
use crate::results::assert_contains;

/// A file's text; its columns and rows, with `;` between them; and a part of the notes, if there
/// are to be any.
type Case<'a> = (&'a str, &'a str, &'a str);

async fn check(cases: &[Case<'_>]) {
    for (text, rows, note) in cases {
        check_bytes(text.as_bytes(), rows, note).await;
    }
}

async fn check_bytes(bytes: &[u8], rows: &str, note: &str) {
    let (desk, text) = (Desk::new(), String::from_utf8_lossy(bytes));
    desk.write("t.csv", bytes);
    assert_eq!(desk.run("SELECT * FROM '@t.csv'").await.join(";"), rows, "{text}");
    match note {
        "" => assert_eq!(desk.notes(), "", "{text}"),
        _ => assert_contains(&desk.notes(), note),
    }
}

#[tokio::test]
async fn separators_and_line_ends() {
    // 2.50 would stay as it is, were it text.
    let rows = "id|v;1|2.5;2|4.0";
    check(&[
        ("id,v\n1,2.50\n2,4\n", rows, ""),
        ("id,v\r\n1,2.50\r\n2,4", rows, ""),
        ("id,v\r1,2.50\r2,4\r", rows, ""),
        ("id;v\n1;2.50\n2;4\n", rows, "@t.csv: took ';' to separate columns (option delim)"),
        ("id\tv\n1\t2.50\n2\t4\n", rows, "took '\\t'"),
        ("id|v|\n1|2.50|\n2|4|\n", rows, "took '|'"),
        ("sep=:\nid:v\n1:2.50\n2:4\n", rows, ""),
        (" id , v \n 1 , 2.50\n 2 , 4 \n", rows, "option trim"),
        ("\"id\",\"v\"\n\"1\",\"2.50\"\n\"2\",\"4\"\n", rows, ""),
        ("a;b\nx, y, z;1\nu, v, w;2\n", "a|b;x, y, z|1;u, v, w|2", "took ';'"),
        ("item;price, EUR\na;1,50\nb;2,25\n", "item|price, EUR;a|1.5;b|2.25", "took ';'"),
        ("a\t1,50\nb\t2,25\n", "column0|column1;a|1.5;b|2.25", "took '\\t'"),
        ("name\nSmith; John\nAda\nBo\n", "name;Smith; John;Ada;Bo", ""),
    ])
    .await;
}

#[tokio::test]
async fn quotes() {
    check(&[
        ("a,b\n\"x,\n\"\"y\"\"\",1\n", "a|b;x,\n\"y\"|1", ""),
        ("a,b\n\"say \\\"hi\\\"\",1\n", "a|b;say \"hi\"|1", "option escape"),
        ("a,b\n5\" nail,1\n6\" nail,2\n", "a|b;5\" nail|1;6\" nail|2", ""),
        ("a,b\n\"\",1\n,2\n", "a|b;|1;NULL|2", ""),
    ])
    .await;
}

#[tokio::test]
async fn encodings() {
    let (text, rows) = ("name,n\nMüller,1\nJosé Peña,2\n", "name|n;Müller|1;José Peña|2");
    let marked = format!("\u{feff}{text}");
    let wide =
        |text: &str, order: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(order));
    check_bytes(marked.as_bytes(), rows, "").await;
    check_bytes(&wide(&marked, u16::to_le_bytes), rows, "").await;
    check_bytes(&wide(&marked, u16::to_be_bytes), rows, "").await;

    let desk = Desk::new();
    let western = encoding_rs::WINDOWS_1252.encode(text).0.to_vec();
    for (bytes, line, encoding) in
        [(western, 2, "windows-1252"), (wide(text, u16::to_le_bytes), 1, "utf-16")]
    {
        desk.write("t.csv", bytes);
        desk.fails("FROM '@t.csv'", &format!("@t.csv: line {line} is not UTF-8 text")).await;
        desk.fails("FROM '@t.csv'", "encoding = ").await;
        assert_eq!(
            desk.run(&format!("FROM read_csv('@t.csv', encoding = '{encoding}')")).await.join(";"),
            rows
        );
    }
    desk.write("t.csv", b"a\nb\n\x81 \n");
    desk.fails("FROM read_csv('@t.csv', encoding = 'shift_jis')", "line 3 is not Shift_JIS").await;
}

#[tokio::test]
async fn titles_headers_and_empty_rows() {
    let rows = "id|name;1|a;2|b";
    check(&[
        ("Sales report\nid,name\n1,a\n2,b\n", rows, "start on line 2"),
        ("Sales report,\n,\nid,name\n1,a\n2,b\n", rows, "start on line 3"),
        ("# made today\n# by hand\n\nid,name\n1,a\n2,b\n", rows, "start on line 4"),
        ("\n\nid,name\n1,a\n\n2,b\n\n\n", rows, ""),
        ("id,name\n1,a\n,\n2,b\n,\n", rows, "left out line 3 and 1 more"),
        ("id,name\n1,a\nid,name\n2,b\n", rows, "the header's repeat on line 3"),
        ("id,name,,\n1,a,,\n2,b,,\n", rows, ""),
        ("1,a\n2,b\n", "column0|column1;1|a;2|b", "a row, not a header"),
        ("city,2023,2024\nOslo,5,6\n", "city|2023|2024;Oslo|5|6", "the columns' names"),
        (",a,a\n1,2,3\n", "column0|a|a_1;1|2|3", "renamed another column a to a_1"),
        ("id,name\n", "id|name", ""),
        ("# one, two\n# three\nid,name\n1,a\n2,b\n", rows, "start on line 3"),
        ("Staff list,,\na,b,c\nx,y,z\n", "a|b|c;x|y|z", "start on line 2"),
        (
            "By:,Ann\nOn:,Monday\n\ns,n\na,1\nb,2\nc,3\nd,4\n",
            "s|n;a|1;b|2;c|3;d|4",
            "start on line 4",
        ),
        ("s,n\na,1\n\nb,?!\nc,3\nd,4\ne,5\nf,6\n", "s|n;a|1;b|?!;c|3;d|4;e|5;f|6", "on line 4"),
        ("s,n\r\r\nb,?!\r\r\nc,3\r\r\nd,4\r\r\n", "s|n;b|?!;c|3;d|4", "read as text"),
        ("a@example.org\nb@example.org\n", "a@example.org;b@example.org", "option header"),
        ("state,2018\nAlpha,R+15\n", "state|2018;Alpha|R+15", "the columns' names"),
        ("team,0,1,2\nReds,0.5,0.1,0.2\n", "team|0|1|2;Reds|0.5|0.1|0.2", "the columns' names"),
        ("Ann,1990\nBo,1985\n", "column0|column1;Ann|1990;Bo|1985", "a row, not a header"),
        ("genres\nAction|Drama\nCrime|War\n", "genres;Action|Drama;Crime|War", ""),
        ("a,A\n1,2\n", "a|A;1|2", "differs only in letter case"),
    ])
    .await;
}

#[tokio::test]
async fn rows_above_an_empty_row_are_no_title() {
    let (desk, below) = (Desk::new(), String::from_iter((0..20).map(|n| format!("p{n},{n}\n"))));
    for above in ["a,1\nb,tbd\n,\nx,soon\n", "a,tbd\nb,tbd\n\nx,tbd\n"] {
        desk.write("t.csv", format!("name,n\n{above}{below}"));
        assert_eq!(desk.run("SELECT count(*), min(name) FROM '@t.csv'").await[1], "23|a");
    }
}

#[tokio::test]
async fn numbers() {
    let rows = "id|v;1|1234.5;2|3.75";
    check(&[
        ("id;v\n1;1234,5\n2;3,75\n", rows, "written as 1.234,5 is"),
        ("id;v\n1;1.234,50\n2;3,75\n", rows, "written as 1.234,5 is"),
        ("id;v\n1;1 234,50 €\n2;3,75 €\n", rows, "left out the €"),
        ("id,v\n1,\"1,234.50\"\n2,3.75\n", rows, "written as 1,234.5 is"),
        ("id,v\n1,\"1234,5\"\n2,\"3,75\"\n", rows, "written as 1.234,5 is"),
        ("id,v\n1,$5.50\n2,($1.25)\n", "id|v;1|5.5;2|-1.25", "left out the $"),
        ("zip,n\n01234,1\n12345,2\n", "zip|n;01234|1;12345|2", ""),
        ("m\n90071992547409.93\n1\n", "m;90071992547409.93;1.00", ""),
        ("m\n9007199254740993\n0.5\n", "m;9007199254740993.0;0.5", ""),
        ("m\n0.30000000000000004\n0.10000000000000001\n", "m;0.30000000000000004;0.1", ""),
        (
            "id\n1234567890123456789\nNaN\n",
            "id;1234567890123456789;NaN",
            "no type holds all the digits",
        ),
        ("a;b\n1.234,5;1.234\n", "a|b;1234.5|1234", "written as 1.234,5 is"),
        ("id\n12345678901234567890123\n", "id;12345678901234567890123", ""),
    ])
    .await;
}

#[tokio::test]
async fn dates() {
    let rows = "id|d;1|2024-12-31;2|2024-02-01";
    check(&[
        ("id,d\n1,2024-12-31\n2,2024/02/01\n", rows, ""),
        ("id,d\n1,31/12/2024\n2,01/02/2024\n", rows, "column d: took dates to be day first"),
        ("id,d\n1,12/31/2024\n2,2/1/2024\n", rows, "month first"),
        ("id,d\n1,31.12.24\n2,01.02.24\n", rows, "years of two digits"),
        ("id,d\n1,31-Dec-2024\n2,\"February 1, 2024\"\n", rows, ""),
        ("t\n9:05\n23:10\n", "t;09:05:00;23:10:00", ""),
        ("t\n12/31/2024 5:30 PM\n", "t;2024-12-31T17:30:00", "month first"),
        ("t\n2024-12-31T17:30:00+01:00\n", "t;2024-12-31T16:30:00Z", ""),
    ])
    .await;
}

#[tokio::test]
async fn words_for_null() {
    check(&[
        (
            "id,v\n1,2.50\n2,NA\n3,#N/A\n4,-\n",
            "id|v;1|2.5;2|NULL;3|NULL;4|NULL",
            "took \"NA\" for NULL",
        ),
        ("id,country\n1,NA\n2,NO\n", "id|country;1|NA;2|NO", ""),
        ("v\n1.50\n2\n3\nlots\n", "v;1.50;2;3;lots", "because of \"lots\" on line 5"),
    ])
    .await;
}

#[tokio::test]
async fn the_last_line_of_a_long_file_counts() {
    let desk = Desk::new();
    let rows = "7,01/02/2024,\"a\nb\"\n".repeat(300_000);
    desk.write("t.csv", format!("v,d,s\n{rows}0.5,01/31/2024,Müller\n"));
    assert_eq!(
        desk.run("SELECT count(*), sum(v), min(d), min(s) FROM '@t.csv'").await[1],
        "300001|2100000.5|2024-01-02|Müller"
    );
    desk.write("t.csv", format!("v,d,s\n{rows}1\n{rows}"));
    desk.fails("SELECT * FROM '@t.csv'", "@t.csv: line 600002 has 1 value").await;
}

#[tokio::test]
async fn a_doubt_is_an_error_that_names_its_remedy() {
    for (text, message, option, rows) in [
        (
            "d\n03/04/2024\n",
            "column d has \"03/04/2024\" on line 2",
            "date_order = 'dmy'",
            "d;2024-04-03",
        ),
        ("a\tv\nx\t1,234\n", "column v has \"1,234\"", "decimal_separator = ','", "a|v;x|1.234"),
        (
            "p;lat\n1,5;59.913\n",
            "column lat has \"59.913\"",
            "decimal_separator = '.'",
            "p|lat;1,5|59.913",
        ),
        (
            "state,2018\nAlpha,15\n",
            "line 1 may be the columns' names",
            "header = true",
            "state|2018;Alpha|15",
        ),
        (
            "tbd,1,5\n2,3,4\n",
            "line 1 may be the columns' names",
            "header = false",
            "column0|column1|column2;tbd|1|5;2|3|4",
        ),
        ("a,b\n1,2\n3,4\nMade today\n", "line 4 has 1 value", "skip_footer = 1", "a|b;1|2;3|4"),
        ("a,b\nx,2\ny,4\nTotal,6\n", "line 4 starts with", "skip_footer = 1", "a|b;x|2;y|4"),
        ("a,b\nx,2\nTotal (1),2\nBy Ann,\n", "line 3 starts with", "skip_footer = 2", "a|b;x|2"),
        ("a,b\n1,2\n3\n5,6\n", "line 3 has 1 value", "null_padding = true", "a|b;1|2;3|NULL;5|6"),
        ("a,b\n1,2\n3,4,9\n5,6\n", "line 3 has 3 values", "ignore_errors = true", "a|b;1|2;5|6"),
        ("a,b\n1,x\n2,\"y\n", "line 3 is never closed", "quote = ''", "a|b;1|x;2|\"y"),
    ] {
        let desk = Desk::new();
        desk.write("t.csv", text);
        for part in ["@t.csv: ", message, option] {
            desk.fails("SELECT * FROM '@t.csv'", part).await;
        }
        let read = desk.run(&format!("SELECT * FROM read_csv('@t.csv', {option})")).await;
        assert_eq!(read.join(";"), rows);
    }
}

#[tokio::test]
async fn options_overrule_guesses() {
    let desk = Desk::new();
    desk.write("t", "a:b\n01:x\n%note\n2:none\n");
    let sql =
        |options| format!("SELECT * FROM read_csv('@t', delim => ':', comment := '%', {options})");
    for (options, rows) in [
        ("types = {'A': 'INT'}, nullstr = 'none'", "a|b;1|x;2|NULL"),
        ("header = false, names = ['p', 'q']", "p|q;a|b;01|x;2|none"),
        ("skip = 1, header = false, columns = {'p': 'DOUBLE', 'q': 'TEXT'}", "p|q;1.0|x;2.0|none"),
        ("all_varchar = true, filename = true", "a|b|filename;01|x|@t;2|none|@t"),
    ] {
        assert_eq!(desk.run(&sql(options)).await.join(";"), rows);
    }
    for (options, message) in [
        ("heder = true", "there is no option heder; did you mean header?"),
        ("skip = -1", "skip takes a count, not -1"),
        ("quote = 'ab'", "quote takes one ASCII character"),
        ("types = {'b': 'INT'}", "column b has \"x\" on line 2, which is no Int32"),
        ("types = {'c': 'INT'}", "types names c, but the columns are a, b"),
        ("5", "takes options as name = value"),
    ] {
        desk.fails(&sql(options), message).await;
    }
}

#[tokio::test]
async fn files_of_two_dialects_are_judged_apart() {
    let desk = Desk::new();
    desk.write("eu.csv", "k;v;w\na;1,5;\n");
    desk.write("us.csv", "k,v,w\nb,1.234,7\n");
    assert_eq!(
        desk.run("SELECT v, w + 1 FROM '@*.csv' ORDER BY k").await[1..],
        ["1.5|NULL", "1.234|8"]
    );
    desk.write("us.csv", "k,v,w\nb,9007199254740993,7\n");
    assert_eq!(desk.run("SELECT max(v) FROM '@*.csv'").await[1], "9007199254740993.0");
}

#[tokio::test]
async fn first_lines_that_may_be_rows_are_never_dropped() {
    let desk = Desk::new();
    let scores = "P1,1\n".repeat(20);
    for (text, option) in [
        (&*format!("name,score\nAnn,absent\n\nBob,sick\n{scores}"), "skip = 3 or skip = 0"),
        ("Ann,,\nBob,Oslo,x\nCy,Rome,y\nDi,Bern,z\n", "skip = 1 or skip = 0"),
        ("country,2019,2020\nNO,2001,1999\nSE,1950,2100\n", "header = true"),
    ] {
        desk.write("t.csv", text);
        desk.fails("FROM '@t.csv'", option).await;
    }
}
