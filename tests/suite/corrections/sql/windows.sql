CREATE TABLE readings (k INT, v INT) AS VALUES (1, NULL), (2, 4), (3, 0), (4, NULL), (5, 2);

-- rows: 1|NULL|0, 2|3|1, 3|3|1, 4|3|1, 5|9|2
SELECT k, sum(12 / v) FILTER (WHERE v <> 0) OVER (ORDER BY k), count(*) FILTER (WHERE v > 0) OVER (ORDER BY k) FROM readings;

-- rows: 1|NULL|4, 2|4|4, 3|0|0, 4|0|2, 5|2|2
SELECT k, last_value(v) IGNORE NULLS OVER (ORDER BY k),
    first_value(v) IGNORE NULLS OVER (ORDER BY k ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)
FROM readings;

-- rows: 1|NULL|NULL, 2|NULL|NULL, 3|0|4, 4|0|4, 5|0|0
SELECT k, nth_value(v, 2) IGNORE NULLS OVER (ORDER BY k), nth_value(v, -2) IGNORE NULLS OVER (ORDER BY k) FROM readings;

-- rows: 1|NULL, 2|NULL, 3|-1.0, 4|-1.0, 5|1.0
SELECT k, round(corr(v, k) OVER (ORDER BY k ROWS 2 PRECEDING), 3) FROM readings;

CREATE TABLE edges (i BIGINT, u INT UNSIGNED) AS VALUES (9223372036854775807, 0), (NULL, 1);
-- rows: 0|1|1|0, 1|1|2|1
SELECT u, count(*) OVER (ORDER BY i RANGE BETWEEN CURRENT ROW AND 1 FOLLOWING), row_number() OVER (ORDER BY i),
    count(*) OVER (ORDER BY u RANGE BETWEEN 2 PRECEDING AND 1 PRECEDING)
FROM edges;

-- rows: 1, 2, 3, 4, 5
SELECT count(*) OVER (ORDER BY TIMESTAMP '2024-01-01' + k * INTERVAL '1 hour') FROM readings;
