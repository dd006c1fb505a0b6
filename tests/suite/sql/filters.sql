SELECT * FROM t WHERE id % 3 = 1;
SELECT id FROM t WHERE small > 10 AND price < 500 OR flag;
SELECT id FROM t WHERE NOT (small > 0 AND flag) OR day IS NULL;
SELECT id, small > 0 AND flag, small > 0 OR flag, flag IS DISTINCT FROM (small > 0) FROM t;
SELECT id FROM t WHERE small IN (1, 2, -3, 40, 77) AND sparse NOT IN (0, 10000000019);
SELECT id, small IN (1, 2, 3, 4, NULL), small NOT IN (1, 2, 3, 4, NULL) FROM t;
SELECT id FROM t WHERE day BETWEEN DATE '1969-06-01' AND DATE '1990-01-01' AND real >= -0.25;
SELECT id FROM t WHERE small > 1000;
SELECT id FROM nothing WHERE small > 0;
SELECT id, CASE small % 3 WHEN 0 THEN price WHEN 1 THEN NULL ELSE -price END, coalesce(small, sparse, 7) FROM t;
SELECT f64 = 0, f64 > 1e308, f64 = f64, i64 < i32, u64 > 9223372036854775807, wide < 0.1 FROM extremes;
-- A limit without an order takes the first rows of a single partition.
SELECT count(*) FROM (SELECT id FROM t WHERE flag LIMIT 700 OFFSET 900);
