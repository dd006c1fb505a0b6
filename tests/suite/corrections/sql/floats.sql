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
