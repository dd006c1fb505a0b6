-- The shape of the h2o.ai benchmark's table and of one to join it with, for DuckDB to generate.
-- `draw` is even over the whole numbers below `size`.
CREATE MACRO draw(seed, salt, size) AS (hash(seed::BIGINT * 64 + salt) % size::UBIGINT)::BIGINT;

-- All the threads share the scan of a table, and only one reads a range.
CREATE TEMPORARY TABLE numbers AS FROM range($rows) AS numbers(i);

CREATE VIEW x AS SELECT
    printf('id%03d', draw(i, 1, 100) + 1) AS id1,
    printf('id%03d', draw(i, 2, 100) + 1) AS id2,
    printf('id%010d', draw(i, 3, $rows // 100) + 1) AS id3,
    (draw(i, 4, 100) + 1)::INT AS id4,
    (draw(i, 5, 100) + 1)::INT AS id5,
    (draw(i, 6, $rows // 100) + 1)::INT AS id6,
    (draw(i, 7, 5) + 1)::INT AS v1,
    (draw(i, 8, 15) + 1)::INT AS v2,
    draw(i, 9, 100000000) / 1e6 AS v3
FROM numbers;

CREATE VIEW medium AS SELECT
    (i + 1)::INT AS k, printf('id%010d', i + 1) AS s, draw(i, 10, 100000000) / 1e6 AS w
FROM range($rows // 110) AS numbers(i);
