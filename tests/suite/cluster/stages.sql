-- What DataFusion's own encoding of a window leaves out.
SELECT id, lag(small) IGNORE NULLS OVER (ORDER BY id), last_value(small) IGNORE NULLS OVER (PARTITION BY flag ORDER BY id) FROM t;
SELECT id, lead(small, 2, 7) IGNORE NULLS OVER (ORDER BY id), lag(small) OVER (ORDER BY id), lag(small) OVER (ORDER BY id DESC) FROM t;
SELECT id, nth_value(small, 3) OVER (ORDER BY id ROWS BETWEEN 4 PRECEDING AND 1 FOLLOWING), rank() OVER (ORDER BY id DESC) FROM t;
-- A subquery's value in the keys of a shuffle, and in every task.
SELECT id, sum(small) OVER (PARTITION BY id % (SELECT max(small) FROM u)) FROM t;
SELECT id % (SELECT max(small) FROM u) AS k, count(*) FROM t WHERE real > (SELECT avg(real) FROM t WHERE id < (SELECT count(*) FROM u)) GROUP BY 1;
-- Limits hold across tasks.
SELECT count(*) FROM (SELECT id FROM t WHERE small > 0 LIMIT 700);
SELECT count(*) FROM (SELECT DISTINCT small FROM t LIMIT 30 OFFSET 5);
SELECT id, text FROM t ORDER BY text DESC, id LIMIT 20 OFFSET 1700;
-- States that only DataFusion can merge.
SELECT word, array_agg(id ORDER BY text, id DESC), first_value(id ORDER BY text DESC, id), approx_distinct(sparse),
    nth_value(id, 2 ORDER BY text, id DESC)
FROM t GROUP BY word;
-- Tables that are divided, beside some that are not.
SELECT small, count(*) FROM (SELECT small FROM t UNION ALL SELECT small FROM u UNION ALL SELECT 3 UNION ALL SELECT value FROM range(5)) GROUP BY small;
SELECT t.id, v.column2 FROM t FULL JOIN (VALUES (1, 'a'), (-1, 'b')) v ON t.id = v.column1;
-- A window whose keys are known to be constant before a shuffle.
SELECT id, row_number() OVER (PARTITION BY flag, small ORDER BY id) FROM t WHERE small = 7;
SELECT id, row_number() OVER (PARTITION BY small ORDER BY id) FROM t WHERE small = 7;
-- Keys that are known to be equal before a shuffle.
SELECT t.id, u.id, rank() OVER (PARTITION BY t.word ORDER BY t.id), rank() OVER (PARTITION BY u.word ORDER BY t.id)
FROM t JOIN u ON t.id = u.id AND t.word = u.word;
SELECT b, count(*) FROM (SELECT t.small AS a, u.small AS b FROM t JOIN u ON t.small = u.small ORDER BY a LIMIT 9000) GROUP BY b ORDER BY b;
-- A series keeps its order, and need not give its column.
SELECT value, rank() OVER (PARTITION BY value ORDER BY value) FROM range(50);
SELECT value % 7, count(*) FROM range(30000, 0, -3) GROUP BY value ORDER BY value DESC;
SELECT count(*) FROM range(20000) WHERE random() < 2;
SELECT count(*) FROM range(5, 5) UNION ALL SELECT count(*) FROM range(DATE '2020-01-01', DATE '2021-01-01', INTERVAL '1 day');
-- Limits beyond 32 bits.
SELECT id FROM t LIMIT 4294967297;
SELECT id FROM t WHERE small = 3 LIMIT 4294967296;
SELECT id FROM t OFFSET 4294967297;
SELECT value FROM range(9) LIMIT 4294967297 OFFSET 2;
SELECT small FROM t UNION ALL SELECT DISTINCT small FROM u LIMIT 4294967298;
