SELECT word, bool_and(flag), bool_or(small > 48), bit_and(small | 8), bit_or(sparse), bit_xor(sparse) FROM t GROUP BY word;
SELECT bit_and(u64), bit_or(i8), bit_xor(u64), bit_xor(i64), bit_xor(DISTINCT i8 % 2), median(wide), median(f64) FROM extremes;
-- Far from zero, where a sum of squares would lose every digit.
SELECT word, round(var(real), 4), round(var_pop(small + 1e9), 2), round(stddev(price), 4), stddev_pop(id * 0 + 0.1), round(var(DISTINCT small), 4) FROM t GROUP BY word;
SELECT id % 4000, round(stddev(real), 4), round(var_pop(real), 4) FROM t GROUP BY id % 4000;
SELECT var(real), median(real), bit_or(small), count(DISTINCT word), sum(DISTINCT small), count(*) FROM t WHERE id < 0 OR small > 99;
SELECT flag, count(DISTINCT word), count(DISTINCT text), sum(DISTINCT small), avg(DISTINCT price), count(*), max(text), count(DISTINCT small) FILTER (WHERE id < 50) FROM t GROUP BY flag;
SELECT small, count(DISTINCT day), avg(real), count(word, flag) FROM t GROUP BY small;
SELECT word, median(real), median(small), median(price), median(DISTINCT small), percentile_cont(0.3) WITHIN GROUP (ORDER BY real), percentile_cont(0.1) WITHIN GROUP (ORDER BY sparse DESC), count(*) FROM t GROUP BY word;
SELECT median(price), median(real) FILTER (WHERE flag), percentile_cont(real, 0.999) FROM t;
SELECT word, flag, grouping(word), count(*), sum(price), min(text) FROM t GROUP BY ROLLUP (word, flag);
SELECT word, flag, small / 25, count(DISTINCT day), median(real), avg(real) FROM t GROUP BY CUBE (word, flag, small / 25);
SELECT text, small, count(*) FILTER (WHERE flag) FROM t GROUP BY GROUPING SETS ((text), (small), (small), (text, small));
SELECT word, flag, count(day), avg(price), avg(real), max(sparse), max(text), bit_xor(sparse), bool_and(flag), sum(small) FILTER (WHERE real > 0) FROM t GROUP BY CUBE (word, flag);
SELECT word, small / 10, round(var_pop(real), 3), round(stddev(CASE WHEN small > 40 THEN real END), 3) FROM t GROUP BY ROLLUP (word, small / 10);
SELECT text, id % 2, count(*), sum(sparse) FROM t GROUP BY ROLLUP (text, id % 2);
SELECT word, count(*), count(small), avg(price), min(text), var(real) FROM t WHERE id < 0 OR small > 99 GROUP BY ROLLUP (word);
SELECT word, flag, count(*), min(price) FROM t GROUP BY GROUPING SETS ((word), (flag));
SELECT word, count(*), sum(small) FROM t WHERE id < 0 OR small > 99 GROUP BY GROUPING SETS ((word), (), ());
SELECT word, small FROM t INTERSECT SELECT word, small FROM u;
SELECT word, small FROM t EXCEPT SELECT word, small FROM u;
-- Sums past 128 bits, of both signs, whose means fit.
SELECT small, avg(CAST(sparse AS DECIMAL(13, 0)) * CAST('2000000000000000000001' AS DECIMAL(22, 0))) FROM t GROUP BY small;
SELECT flag, avg(CAST('9000000000000000000000000000000001' AS DECIMAL(34, 0)) + small), avg(CAST(small AS DECIMAL(30, 0))) FROM t GROUP BY flag;
-- error: Arithmetic Overflow in AvgAccumulator
SELECT avg(wide) FROM extremes WHERE i8 = 127;
-- The first value is far from all the others.
SELECT round(var(CASE WHEN t.id + u.id = 49 THEN 1e9 ELSE 0.1 * (t.id % 7) END)) FROM t, u;
