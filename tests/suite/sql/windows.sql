SELECT id, row_number() OVER (ORDER BY text DESC, id), rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w FROM t WINDOW w AS (PARTITION BY word ORDER BY small);
SELECT id, ntile(7) OVER w, ntile(900) OVER w, lag(text) OVER w, lead(price, 3) OVER w, lag(small, -2, 99) OVER w, lead(word, 1, 'none') OVER w FROM t WINDOW w AS (PARTITION BY word, flag ORDER BY id);
SELECT id, lag(small) OVER (ORDER BY id), lag(small, 2) OVER (ORDER BY id DESC), nth_value(small, 2) OVER (ORDER BY id DESC), sum(small) OVER (ORDER BY id DESC) FROM t;
SELECT id, first_value(text) OVER w, last_value(text) OVER w, nth_value(real, 3) OVER w, nth_value(real, -2) OVER w FROM t WINDOW w AS (PARTITION BY small ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING);
SELECT id, count(*) OVER w, sum(price) OVER w, avg(price) OVER w, min(text) OVER w, max(real) OVER w, sum(real) OVER () FROM t WINDOW w AS (PARTITION BY small);
SELECT id, count(flag) OVER w, sum(sparse) OVER w, avg(real) OVER w, max(word) OVER w, bit_xor(small) OVER w, round(stddev(real) OVER w, 4) FROM t WINDOW w AS (PARTITION BY flag ORDER BY small);
SELECT id, sum(small) OVER w, min(day) OVER w, count(*) OVER w FROM t WINDOW w AS (PARTITION BY word ORDER BY id ROWS BETWEEN 4 PRECEDING AND 2 FOLLOWING);
SELECT id, sum(small) OVER (w ROWS BETWEEN 1 FOLLOWING AND 3 FOLLOWING), count(small) OVER (w ROWS BETWEEN 5 PRECEDING AND 2 PRECEDING), max(small) OVER (w ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING) FROM t WINDOW w AS (PARTITION BY small ORDER BY id);
SELECT id, count(*) OVER (ORDER BY small RANGE BETWEEN CURRENT ROW AND CURRENT ROW), sum(id) OVER (ORDER BY small RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) FROM t;
SELECT f64, rank() OVER (ORDER BY f64), count(*) OVER (PARTITION BY f64), sum(i64) OVER (ORDER BY i64) FROM extremes;
SELECT id, rank() OVER (ORDER BY small), sum(real) OVER (PARTITION BY word) FROM t WHERE id < 0 OR small > 99;
SELECT r.id, u.id, place FROM (SELECT id, small, row_number() OVER (PARTITION BY word ORDER BY price, id) AS place FROM t) r JOIN u USING (small) WHERE place <= 3;
SELECT word, sum(price), sum(price) * 100 / sum(sum(price)) OVER (), rank() OVER (ORDER BY count(id) DESC) place FROM t GROUP BY word
ORDER BY place, word;
SELECT f64, sum(f64) OVER (PARTITION BY i32), var_pop(f64) OVER (ORDER BY i8) FROM extremes WHERE i8 IN (0, 1, 127);
