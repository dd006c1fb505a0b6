CREATE TABLE f (k INT, v DOUBLE)
AS VALUES (1, 'inf'), (2, 'NaN'), (2, 1), (3, '-0.0'), (0, 0), (4, 1e300), (5, 1), (6, 2);

-- rows: 1|inf|inf, 2|1.0|NaN
SELECT k, min(v), max(v) FROM f WHERE k IN (1, 2) GROUP BY k;

-- rows: 0, 3
SELECT k FROM f WHERE v IN (0.0, 7.0, 8.0, 9.0) AND nullif(v, 0.0) IS NULL;

-- rows: 1|2
SELECT count(DISTINCT v), count(DISTINCT k) FROM f WHERE v = 0;

-- rows: 2, 2
SELECT count(*) OVER (PARTITION BY v) FROM f WHERE v = 0;

-- rows: true|true|true
SELECT v / v > 1, ln(v - 1) > 1, -(v / v) > 1 FROM f WHERE k = 3;

-- rows: 1|inf
SELECT k, (SELECT f.v AS c FROM f AS g WHERE g.k > f.k ORDER BY c LIMIT 1) FROM f WHERE k = 1;

-- rows: 3.0
SELECT s FROM (SELECT k, sum(v) OVER (ORDER BY k ROWS 1 PRECEDING) AS s FROM f WHERE k > 3) AS w WHERE k = 6;
CREATE TABLE tops (k INT, v DOUBLE) AS VALUES (1, 1.5), (2, 'NaN'::DOUBLE), (3, 0.0);
-- rows: 2|NaN
SELECT k, max(v) AS m FROM tops GROUP BY k ORDER BY m DESC LIMIT 1;
-- rows: 0.0, 1.5
SELECT DISTINCT v FROM tops ORDER BY v LIMIT 2;

CREATE TABLE signed (k INT, v REAL) AS VALUES (1, '-NaN'::REAL), (2, 'NaN'::REAL), (3, 1.0);
-- rows: 1|2|2, 2|2|2, 3|1|1
SELECT k, rank() OVER (ORDER BY v), count(*) OVER (PARTITION BY v) FROM signed;
-- rows: 2|3
SELECT count(DISTINCT v), count(DISTINCT k) FROM signed;
-- rows: 3, 1, 2
SELECT k FROM signed ORDER BY v, k;
-- rows: 2, 1
SELECT k FROM signed ORDER BY v DESC, k DESC LIMIT 2;
-- rows: 1.0|1, NaN|2
SELECT v, count(*) FROM signed GROUP BY v;
-- rows: 1.0|1, NaN|2, NULL|3
SELECT v, count(*) FROM signed GROUP BY ROLLUP (v) ORDER BY 1;
-- rows: 1.0, NaN
SELECT v FROM signed UNION SELECT -v FROM signed WHERE k < 3;
-- rows: 3, 1
SELECT DISTINCT ON (v) k FROM signed ORDER BY v, k;
-- rows: 5
SELECT count(*) FROM signed a JOIN signed b USING (v);
-- rows: 1.0
SELECT v FROM signed EXCEPT SELECT v FROM signed WHERE k = 2;
-- rows: 3
SELECT k FROM signed WHERE v NOT IN (SELECT v FROM signed WHERE k = 2);
-- rows: 1.0|NaN|NaN
SELECT min(v), max(v), median(v) FROM signed;
-- rows: 1|1
SELECT count(*) FILTER (WHERE v < 5), count(*) FILTER (WHERE NOT 5 <= v) FROM signed;
-- rows: 1, 2
SELECT k FROM signed WHERE v > 5 AND v = 'NaN' AND v >= '-inf' AND v BETWEEN 5 AND 'NaN';
-- rows: NaN|7.0|NULL|true|[1.0, NaN]|true
SELECT greatest(v, 7), least(v, 7), nullif(v, -v), v IN (-v, 1), array_sort([v, 1::REAL]), [v] = [-v]
FROM signed WHERE k = 1;
-- rows: true|true
SELECT v - v > 0, v * 0 = -(v * 0) FROM f WHERE k = 1;
-- rows: 0, 3
SELECT k FROM f WHERE v = 0 ORDER BY v, k;
CREATE TABLE unique_floats (v DOUBLE PRIMARY KEY) AS VALUES ('NaN'::DOUBLE);
-- error: duplicate
INSERT INTO unique_floats VALUES ('-NaN'::DOUBLE);

CREATE TABLE pairs (k INT, x DOUBLE, y DOUBLE)
AS VALUES (1, 1e12 + 1, 2), (1, 1e12 + 2, 1), (1, 1e12 + 3, 3), (1, NULL, 9), (2, 1, 5), (2, 2, 5), (3, 1, 'NaN'), (3, 2, 1);
-- rows: 1|0.5|0.25, 2|NULL|1.0, 3|NaN|NaN
SELECT k, round(corr(y, x), 3), round(regr_r2(y, x), 3) FROM pairs GROUP BY k;
-- rows: 0.5|NULL
SELECT round(corr(y, x) FILTER (WHERE k = 1), 3), corr(y, x) FILTER (WHERE k = 9) FROM pairs;
-- rows: 0.0|0.0
SELECT round(regr_slope(y, x), 9) + 0, round(covar_pop(y, x), 9) + 0
FROM (VALUES (-25511, 1e9), (11008, 1e9), (11008, 1e9 + 1), (11008, 1e9), (-25511, 1e9), (-25511, 1e9 + 1)) AS t(y, x);
-- error: corr does not take DISTINCT
SELECT corr(DISTINCT y, x) FROM pairs;
-- rows: 1.0
SELECT corr(value, value) FROM range(4);

CREATE TABLE spans (k INT, x DOUBLE) AS VALUES (1, 0), (1, 33554432), (2, 8), (2, NULL), (2, 8), (2, 33554440), (3, NULL);
-- rows: 1.0|33554431.0|9.0
SELECT percentile_cont(x, 0.0000000298023223876953125) FILTER (WHERE k = 1),
    percentile_cont(0.0000000298023223876953125) WITHIN GROUP (ORDER BY x DESC) FILTER (WHERE k = 1),
    quantile_cont(DISTINCT x, 0.0000000298023223876953125) FILTER (WHERE k = 2)
FROM spans;
-- rows: 1|1.0|1.0, 2|8.0|8.0, 3|NULL|NULL
SELECT k, percentile_cont(x, 0.0000000298023223876953125), percentile_cont(x::REAL, 0.0000000298023223876953125) FROM spans GROUP BY k;
-- rows: 0|0.0, 1|1.0, 2|33554433.0
SELECT value, percentile_cont(value * 33554432, 0.0000000298023223876953125) OVER (ORDER BY value ROWS 1 PRECEDING) FROM range(3);
