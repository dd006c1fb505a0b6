//! Columns in any letter case, and help with names that are wrong.

use crate::files::Desk;

async fn desk() -> Desk {
    let desk = Desk::new();
    desk.run("CREATE TABLE caps (\"ID\" INT, \"Amount\" INT, \"Year\" INT) AS VALUES (1, 10, 7), (2, 20, 7)").await;
    desk.run("CREATE TABLE low (id INT, city TEXT) AS VALUES (1, 'Oslo'), (3, 'Lima')").await;
    desk.run(
        "CREATE TABLE twins (\"Ab\" INT, \"AB\" INT, c INT, \"C\" INT) AS VALUES (1, 2, 3, 4)",
    )
    .await;
    desk
}

#[tokio::test]
async fn a_column_matches_in_any_case() {
    let desk = desk().await;
    for (sql, rows) in [
        ("SELECT Amount, caps.id, \"YEAR\" FROM caps WHERE AMOUNT > 10", "Amount|ID|Year;20|2|7"),
        (
            "SELECT year, sum(amount) AS amount FROM caps GROUP BY year HAVING min(id) > 0 ORDER BY amount",
            "Year|amount;7|30",
        ),
        (
            "SELECT c.id, l.id FROM caps c JOIN low l ON c.id = l.id WHERE c.amount + 1 > 0",
            "ID|id;1|1",
        ),
        ("SELECT id FROM low WHERE EXISTS (SELECT 1 FROM caps WHERE caps.id + 1 = low.id)", "id;3"),
        ("SELECT id + 1 AS n FROM low UNION ALL SELECT id * 5 FROM caps ORDER BY n", "n;2;4;5;10"),
        ("SELECT count(*) AS n FROM caps a JOIN caps b USING (year)", "n;4"),
        ("SELECT sum(amount) OVER (ORDER BY id) AS n FROM caps ORDER BY id DESC", "n;30;10"),
        (
            "WITH w AS (SELECT * FROM caps) SELECT * EXCLUDE (amount, year) FROM w WHERE id IN (2)",
            "ID;2",
        ),
        (
            "SELECT sum(amount) AS amount FROM caps HAVING sum(amount) > 1 ORDER BY sum(amount)",
            "amount;30",
        ),
        ("SELECT id % 9 AS id FROM caps GROUP BY id % 9 ORDER BY id DESC", "id;2;1"),
        ("SELECT id * 0 AS id FROM caps GROUP BY id", "id;0;0"),
        ("SELECT * REPLACE (0 AS amount) FROM caps WHERE id = 1", "ID|Amount|Year;1|0|7"),
        ("SELECT total FROM (SELECT 1 AS \"Total\")", "Total;1"),
        ("SELECT c, \"C\" FROM twins", "c|C;3|4"),
        ("INSERT INTO caps (id, amount) VALUES (5, 50)", "count;1"),
        ("UPDATE caps SET amount = amount + 1 WHERE id = 5", "count;1"),
        ("DELETE FROM caps WHERE amount = 51", "count;1"),
    ] {
        assert_eq!(desk.run(sql).await.join(";"), rows, "{sql}");
    }
}

#[tokio::test]
async fn a_mistake_has_its_place_and_a_hint() {
    let desk = desk().await;
    // The place is between the bars.
    for (marked, message, hint) in [
        ("SELECT id, |amuont| FROM caps", "there is no column amuont", "did you mean Amount?"),
        (
            "SELECT 1 FROM caps c WHERE c.|yaer| > 1",
            "there is no column c.yaer",
            "did you mean c.Year?",
        ),
        ("SELECT |price| * 2 FROM low", "there is no column price", "the columns are id, city"),
        (
            "SELECT |ab| FROM twins",
            "more than one column may be meant by ab",
            "write \"Ab\" or \"AB\"",
        ),
        ("SELECT * FROM |capz|", "there is no table capz", "did you mean caps?"),
        ("|SELCT| 1", "expected an SQL statement, found SELCT", "did you mean SELECT?"),
        (
            "SELECT * FROM low WHER |id| = 1",
            "expected end of statement, found id",
            "did you mean WHERE?",
        ),
        ("SELECT 1 +||", "expected an expression, found the end", ""),
        ("SELECT ||'a", "Unterminated string literal", ""),
    ] {
        let error = desk.session.sql(&marked.replace('|', "")).await.unwrap_err();
        let found = error.diagnostic().unwrap_or_else(|| panic!("{marked}: {error}"));
        let hints = String::from_iter(found.helps.iter().map(|help| help.message.as_str()));
        assert_eq!((found.message.as_str(), hints.as_str()), (message, hint));
        let span = found
            .span
            .map(|span| [span.start.column - 1, span.end.column].map(|at| Some(at as usize)));
        assert_eq!(span, Some([marked.find('|'), marked.rfind('|')]), "{marked}");
    }
}

#[tokio::test]
async fn letter_case_never_silently_changes_a_meaning() {
    let (desk, sql) =
        (desk().await, "SELECT * FROM low WHERE EXISTS (SELECT 1 FROM caps WHERE id = 3)");
    desk.fails(sql, "write \"ID\" or low.id").await;
    for join in ["NATURAL JOIN caps", "JOIN caps USING (id)"] {
        let rows =
            crate::results::run(&desk.session, &format!("SELECT id, city FROM low {join}")).await;
        assert_eq!(rows, ["1|Oslo"]);
    }
}

#[tokio::test]
async fn a_query_may_start_with_from() {
    let desk = desk().await;
    for sql in [
        "FROM low WHERE id = 1",
        "FROM low SELECT id, city WHERE id = 1",
        "WITH w AS (FROM low WHERE id < 2) FROM w WHERE id IS DISTINCT FROM 3",
        "FROM low WHERE id = 9 UNION ALL FROM low WHERE id = 1",
        "FROM (FROM low) |> WHERE id = 1 |> SELECT id, city",
        "SELECT * EXCEPT (n) FROM (SELECT *, extract(year FROM now()) AS n FROM low) WHERE id = 1",
    ] {
        assert_eq!(desk.run(sql).await, ["id|city", "1|Oslo"], "{sql}");
    }
}
