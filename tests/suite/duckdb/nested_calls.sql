CREATE TABLE t AS SELECT k, g, j, d::DATE AS d FROM (VALUES
    (1, 1, '{"ms": 1.5}', '2024-01-31'), (2, 1, '{"ms": "2.5"}', '2024-02-29'), (3, 2, '{"ms": " 4 "}', NULL), (4, 2, '{}', '2024-02-01'), (5, 3, 'no JSON', NULL)
) AS v(k, g, j, d);

-- rows: 8.0
SELECT sum(CASE WHEN k < 5 THEN (j ->> 'ms')::DOUBLE END) FROM t;

-- rows: 1|1.5, 2|2.5
SELECT k, (j ->> 'ms')::DECIMAL(4, 1) FROM t WHERE k < 3;

-- rows: 1|1, 2|32, 3|NULL, 4|32, 5|NULL
SELECT k, dayofyear(strftime(d, '%Y-%m-01')::DATE) FROM t;

-- rows: 1|2|no JSON, 2|2|no JSON, 3|4|no JSON, 4|4|no JSON, 5|NULL|no JSON
SELECT k, arg_max(k, d) OVER (PARTITION BY g), arg_min(j, -k::DOUBLE) OVER () FROM t;

-- error: 'no JSON' is not JSON
SELECT sum((j ->> 'ms')::DOUBLE) FROM t;
