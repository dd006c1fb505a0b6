SELECT count(*), count(small), sum(small), min(small), max(small), avg(small) FROM t WHERE id > 1;
SELECT sum(price), avg(price), min(price), sum(real), avg(real), max(real), min(text), max(word), max(day), min(sparse) FROM t;
SELECT count(*), count(small), sum(price), avg(price), min(text), max(real) FROM t WHERE id < 0;
SELECT count(*), sum(small), min(word) FROM nothing WHERE flag;
SELECT word, count(*) FROM nothing GROUP BY word;
-- Few groups, a dense range, and then keys that must be hashed.
SELECT word, flag, count(*), sum(price), avg(price), sum(sparse), min(small), max(day), sum(real) FROM t GROUP BY word, flag;
SELECT day, count(small), sum(price), max(small), sum(real) FROM t GROUP BY day;
SELECT sparse, count(*), sum(small), min(text), max(real) FROM t GROUP BY sparse;
SELECT substr(text, 1, 8), small % 2, count(*), avg(price) FROM t GROUP BY 1, 2;
SELECT real, price > 0, count(*) FROM t GROUP BY 1, 2;
SELECT small, sum(price) FROM t GROUP BY small HAVING count(*) > 40 AND sum(price) > 0;
SELECT DISTINCT word, small / 10 FROM t;
SELECT word, count(DISTINCT small) FROM t GROUP BY word;
SELECT flag, count(*) FILTER (WHERE small > 0), sum(price) FILTER (WHERE word = 'bee') FROM t GROUP BY flag;
SELECT n, count(*) FROM (SELECT small, count(price) AS n FROM t GROUP BY small) GROUP BY n;
SELECT sum(i64), sum(u64), sum(wide), min(wide), max(u64), min(i64), max(i32), min(f64) FROM extremes;
SELECT f64, count(*) FROM extremes GROUP BY 1;
SELECT wide, u64, i64, count(*) FROM extremes GROUP BY 1, 2, 3;
