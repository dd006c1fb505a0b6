//! JSON as programs really write it.

use super::Desk;

async fn check(text: &str, select: &str, rows: &str) {
    let desk = Desk::new();
    desk.write("t.json", text);
    assert_eq!(
        desk.run(&format!("SELECT {select} FROM '@t.json'")).await[1..].join(";"),
        rows,
        "{text}"
    );
}

#[tokio::test]
async fn values_are_not_changed() {
    for (text, rows) in [
        (r#"{"v":"\ud842\udfb7\u00e9\n"}"#, "𠮷é\n"),
        (r#"{"v":NaN} {"v":Infinity} {"v":-Infinity} {"v":1}"#, "NaN;inf;-inf;1.0"),
        (r#"{"v":123456789012345678901} {"v":1}"#, "123456789012345678901;1"),
        (r#"{"v":90071992547409.93} {"v":1}"#, "90071992547409.93;1.00"),
        (r#"{"v":1234567890123456789} {"v":1e400}"#, "1234567890123456789;1e400"),
        (r#"{"v":"2024-01-01T00:00:00.1234567891"}"#, "2024-01-01T00:00:00.1234567891"),
        (r#"{"v":[1],"v":[2,3]} {"v":null}"#, "[2, 3];NULL"),
    ] {
        check(text, "v", rows).await;
    }
}

#[tokio::test]
async fn a_key_whose_kind_varies_is_json_text() {
    for (text, rows) in [
        (r#"{"v":"a"} {"v":["a", 1]} {"v":null}"#, r#""a";["a", 1];NULL"#),
        (r#"{"v":[]} {"v":{"a":1}}"#, r#"[];{"a":1}"#),
        (r#"{"v":{"c":[1,2]}} {"v":{"c":[[1,2]]}}"#, "{c: [1, 2]};{c: [[1,2]]}"),
        (r#"{"v":{}}"#, "{}"),
    ] {
        check(text, "v", rows).await;
    }
}

#[tokio::test]
async fn fields_are_named_in_any_letter_case() {
    let text =
        r#"{"user":{"name":"a"},"Who":{"firstName":"b","Home":{"City":"c"}},"l":[{"Id":4}]}"#;
    check(
        text,
        "user.name, t.user.name AS again, who.firstname, t.WHO.home.city, l[1].id",
        "a|a|b|c|4",
    )
    .await;
}

#[tokio::test]
async fn what_is_not_json_names_its_line() {
    let desk = Desk::new();
    let deep = format!("{{\"a\":{}", "[".repeat(100_000));
    for (text, message) in [
        ("{}\n{\"a\":\"\\ud842\"}\n", "line 2 is not JSON"),
        ("{\"a\":1}\n5\n", "line 2 has something other than an object"),
        ("{\"a\":1}\n{\"a\":", "ends inside the row on line 2"),
        (&deep, "line 1 is not JSON: recursion limit"),
    ] {
        desk.write("t.json", text);
        desk.fails("FROM '@t.json'", message).await;
    }
}
