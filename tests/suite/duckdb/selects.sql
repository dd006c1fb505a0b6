CREATE TABLE t (g INT, s VARCHAR, x DOUBLE, k INT) AS VALUES
    (1, 'a', 1.5, 10), (1, NULL, 2.5, 30), (1, 'c', NULL, NULL), (1, 'c', 0.5, 20), (2, 'd', 4, 5), (2, 'e', 5, 6),
    (2, 'e', 7, 7), (3, NULL, NULL, NULL);
SELECT * FROM (SELECT g, s, k FROM t) PIVOT (sum(k) FOR s IN ('c', 'e' AS other, NULL));
SELECT g, c_total, e_n FROM t PIVOT (sum(k) AS total, count(*) AS n FOR s IN ('c', e) GROUP BY g) AS p WHERE p.g < 3;
SELECT "1_a", "2_e" FROM (SELECT g, s, k FROM t) PIVOT (arg_max(k, k) FOR (g, s) IN ((1, 'a'), (2, 'e')));
SELECT * FROM (SELECT * FROM t WHERE s = 'c') UNPIVOT (value FOR name IN (x AS ex, k));
SELECT name, count(*), count(value) FROM t UNPIVOT INCLUDE NULLS (value FOR name IN (g, k)) GROUP BY name;
SELECT name, a, b FROM (SELECT 1 AS p, 2 AS q, 3 AS r, NULL::INT AS s) UNPIVOT ((a, b) FOR name IN ((p, q), (r, s)));
SELECT g % 2, count(*) FROM t GROUP BY ALL ORDER BY ALL DESC;
SELECT * EXCLUDE (x, g) FROM t WHERE k < 20 ORDER BY ALL DESC LIMIT 3;
WITH u AS (SELECT g FROM t) SELECT g FROM u UNION SELECT 0 ORDER BY ALL;
SELECT g, sum(k) AS total, count(*) AS n, total + n AS more, more * 2 FROM t GROUP BY g;
SELECT g + 10 AS g, g * 2 AS h, h + 1 AS i FROM t WHERE i > 5;
SELECT k + 1 AS "Next", next * 2 AS twice, sum(twice) OVER (ORDER BY next) FROM t WHERE g = 2;
SELECT g % 2 AS odd, odd + 1 AS label, count(*) FROM t GROUP BY odd, label;
SELECT g, g, k AS g, 1, 1, k::VARCHAR, k FROM t WHERE k = 5;
SELECT count(*), count(*), sum(k) AS n, max(k) AS n FROM t;
SELECT *, -k AS k, s FROM t WHERE g = 2 ORDER BY k;
SELECT s, s_1 FROM (SELECT upper(s) AS s, t.* FROM t WHERE k = 5);
SELECT column_name, min, max, approx_unique, avg, count, null_percentage FROM (SUMMARIZE SELECT k, s FROM t);
-- rows: g|Int32|2|2|1|2.0|0.0|2.0|2.0|2.0|3|0.00, k|Int32|5|7|3|6.0|1.0|5.5|6.0|6.5|3|0.00
SUMMARIZE SELECT g, k FROM t WHERE g = 2;
SELECT count(*) FROM (SUMMARIZE t);
-- error: PIVOT needs its values written out
SELECT * FROM t PIVOT (sum(k) FOR s IN (SELECT s FROM t));
-- error: PIVOT and UNPIVOT are supported only after a table
PIVOT t ON s USING sum(k);
-- error: r cannot be used again in its SELECT
SELECT random() AS r, r + 1 FROM t;
-- error: No field named later
SELECT later + 1, k AS later FROM t;
