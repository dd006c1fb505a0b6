CREATE TABLE numbers AS SELECT value AS k FROM range(1000);

-- rows: 1000
WITH lots AS (SELECT k, random() AS lot FROM numbers)
SELECT count(*) FROM lots a JOIN lots b ON a.k = b.k AND a.lot = b.lot;

-- rows: 1000|1000
WITH lots AS (SELECT k, random() AS lot FROM numbers), again AS (SELECT * FROM lots)
SELECT count(*), count(DISTINCT k) FROM (SELECT k FROM again WHERE lot < 0.5 UNION ALL SELECT k FROM again WHERE lot >= 0.5);

-- rows: 100
WITH some AS (SELECT * FROM numbers TABLESAMPLE (100 ROWS))
SELECT count(*) FROM some WHERE k IN (SELECT k FROM some);

-- Each of these is a query of its own.
-- rows: 2
SELECT count(DISTINCT lot) FROM (SELECT * FROM (SELECT random() AS lot) t UNION ALL SELECT * FROM (SELECT random() AS lot) t);

CREATE VIEW pair AS WITH lots AS (SELECT random() AS lot) SELECT a.lot, a.lot = b.lot AS is_same FROM lots a, lots b;
CREATE TABLE earlier AS SELECT * FROM pair;
-- rows: true|false
SELECT pair.is_same, pair.lot = earlier.lot FROM pair, earlier;

-- rows: 0
WITH a AS (SELECT random() AS lot), b AS (SELECT random() AS lot)
SELECT count(*) FROM a JOIN a AS a2 USING (lot) JOIN b USING (lot) JOIN b AS b2 USING (lot);
-- rows: 0
SELECT count(*) FROM pair AS a JOIN pair AS b USING (lot);
-- rows: 1000
WITH lots AS (SELECT random() AS lot FROM numbers, LATERAL (SELECT numbers.k + 1 AS next) AS l)
SELECT count(*) FROM lots a JOIN lots b USING (lot);

-- An operand is drawn once, however often its operator looks at it.
-- rows: 0|0|0|0|0
SELECT count(*) FILTER (WHERE a IS NULL OR a = 0), count(*) FILTER (WHERE b = 0), count(*) FILTER (WHERE c), count(*) FILTER (WHERE NOT d), count(*) - count(e)
FROM (
    SELECT coalesce(nullif(CAST(floor(random() * 2) AS INT), 0), 5) AS a, nullif(floor(random() * 2), 0) AS b,
        floor(random() * 3) BETWEEN 1 AND 0.5 AS c, CAST(floor(random() * 2) * 5 AS INT) NOT BETWEEN 1 AND 2 AS d,
        greatest(CASE WHEN random() < 0.5 THEN INTERVAL '1 day' END, INTERVAL '1 hour') AS e
    FROM numbers
);

-- rows: 1|1
SELECT count(DISTINCT count), count(DISTINCT avg) FROM (SUMMARIZE SELECT value AS a, value AS b, value AS c FROM range(9000) USING SAMPLE 50% (bernoulli));
