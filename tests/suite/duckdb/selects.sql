CREATE TABLE t (g INT, s VARCHAR, x DOUBLE, k INT) AS VALUES
    (1, 'a', 1.5, 10), (1, NULL, 2.5, 30), (1, 'c', NULL, NULL), (1, 'c', 0.5, 20), (2, 'd', 4, 5), (2, 'e', 5, 6),
    (2, 'e', 7, 7), (3, NULL, NULL, NULL);

-- rows: 1|20|NULL|30, 2|NULL|13|NULL, 3|NULL|NULL|NULL
SELECT * FROM (SELECT g, s, k FROM t) PIVOT (sum(k) FOR s IN ('c', 'e' AS other, NULL));

-- rows: 1|20|0, 2|NULL|2
SELECT g, c_total, e_n FROM t PIVOT (sum(k) AS total, count(*) AS n FOR s IN ('c', e) GROUP BY g) AS p WHERE p.g < 3;

-- rows: 10|7
SELECT "1_a", "2_e" FROM (SELECT g, s, k FROM t) PIVOT (arg_max(k, k) FOR (g, s) IN ((1, 'a'), (2, 'e')));

-- rows: 1|c|ex|0.5, 1|c|k|20.0
SELECT * FROM (SELECT * FROM t WHERE s = 'c') UNPIVOT (value FOR name IN (x AS ex, k));

-- rows: g|8|8, k|8|6
SELECT name, count(*), count(value) FROM t UNPIVOT INCLUDE NULLS (value FOR name IN (g, k)) GROUP BY name;

-- rows: p_q|1|2
SELECT name, a, b FROM (SELECT 1 AS p, 2 AS q, 3 AS r, NULL::INT AS s) UNPIVOT ((a, b) FOR name IN ((p, q), (r, s)));

-- rows: 1|5, 0|3
SELECT g % 2, count(*) FROM t GROUP BY ALL ORDER BY ALL DESC;

-- rows: 2|60|NULL, 4|18|-42, 6|NULL|NULL
SELECT g * 2 AS twice, sum(k) AS total, total - lag(total) OVER (ORDER BY twice) FROM t GROUP BY ALL;

-- rows: 1|1|all|4, 2|2|all|3, 3|3|all|1
SELECT g, g, 'all', count(*) FROM t GROUP BY ALL;

-- rows: e|7, e|6, d|5
SELECT * EXCLUDE (x, g) FROM t WHERE k < 20 ORDER BY ALL DESC LIMIT 3;

-- rows: 0, 1, 2, 3
WITH u AS (SELECT g FROM t) SELECT g FROM u UNION SELECT 0 ORDER BY ALL;

-- rows: 1|60|4|64|128, 2|18|3|21|42, 3|NULL|1|NULL|NULL
SELECT g, sum(k) AS total, count(*) AS n, total + n AS more, more * 2 FROM t GROUP BY g;

-- rows: 13|6|7
SELECT g + 10 AS g, g * 2 AS h, h + 1 AS i FROM t WHERE i > 5;

-- rows: 6|12|12, 7|14|26, 8|16|42
SELECT k + 1 AS "Next", next * 2 AS twice, sum(twice) OVER (ORDER BY next) FROM t WHERE g = 2;

-- rows: 0|1|3, 1|2|5
SELECT g % 2 AS odd, odd + 1 AS label, count(*) FROM t GROUP BY odd;

-- rows: 2|2|5|1|1|5|5
SELECT g, g, k AS g, 1, 1, k::VARCHAR, k FROM t WHERE k = 5;

-- rows: 8|8|78|30
SELECT count(*), count(*), sum(k) AS n, max(k) AS n FROM t;

-- rows: 2|e|7.0|7|-7|e, 2|e|5.0|6|-6|e, 2|d|4.0|5|-5|d
SELECT *, -k AS k, s FROM t WHERE g = 2 ORDER BY k;

-- rows: D|d
SELECT s, s_1 FROM (SELECT upper(s) AS s, t.* FROM t WHERE k = 5);

CREATE TABLE pairs AS SELECT a.k, b.k FROM t AS a JOIN t AS b ON a.k = b.k + 1;

-- rows: 6|5, 7|6
SELECT k, k_1 FROM pairs;

CREATE VIEW both_sides AS SELECT a.k, b.k FROM pairs AS a, pairs AS b;

-- rows: 1
SELECT count(*) FROM both_sides WHERE k < k_1;

-- rows: k|5|30|6|13.0|8|25.00, s|a|e|4|NULL|8|25.00
SELECT column_name, min, max, approx_unique, avg, count, null_percentage FROM (SUMMARIZE SELECT k, s FROM t);

-- rows: g|Int32|2|2|1|2.0|0.0|2.0|2.0|2.0|3|0.00, k|Int32|5|7|3|6.0|1.0|5.5|6.0|6.5|3|0.00
SUMMARIZE SELECT g, k FROM t WHERE g = 2;

-- rows: 4
SELECT count(*) FROM (SUMMARIZE t);

-- error: PIVOT needs its values written out
SELECT * FROM t PIVOT (sum(k) FOR s IN (SELECT s FROM t));

-- error: PIVOT and UNPIVOT are supported only after a table
PIVOT t ON s USING sum(k);

-- error: r cannot be used again in its SELECT
SELECT random() AS r, r + 1 FROM t;

-- error: later
SELECT later + 1, k AS later FROM t;

-- rows: 1
SELECT count(*) FROM (SELECT d::DATE, d::TIMESTAMP, d::TIMESTAMPTZ AT TIME ZONE 'UTC', d::TIMESTAMPTZ AT TIME ZONE 'Asia/Tokyo' FROM (VALUES ('2024-01-01')) AS v(d));

-- rows: 9
SELECT hour(timezone('Asia/Tokyo', TIMESTAMPTZ '2024-01-01 00:00:00+00'));

CREATE TABLE moments AS SELECT ts::TIMESTAMP AS ts FROM (VALUES ('2024-01-01 10:00:00'), ('2024-01-01 10:00:00')) AS v(ts);

-- rows: 2024-01-01|10:00:00|2
SELECT ts::DATE, ts::TIME, count(*) FROM moments GROUP BY ALL;

-- rows: 2024-01-01|10:00:00|2
SELECT ts::DATE AS day, ts::TIME AS clock, count(*) FROM moments GROUP BY day, 2 ORDER BY day;

-- rows: 10|1|2
SELECT hour(ts AT TIME ZONE 'UTC'), hour(ts AT TIME ZONE 'Asia/Tokyo'), count(*) FROM moments GROUP BY 1, 2;

-- rows: 2024-01-01|2024-01-01|4
SELECT a.ts::DATE, b.ts::DATE, count(*) FROM moments a, moments b GROUP BY a.ts::DATE, b.ts::DATE ORDER BY a.ts::DATE;
