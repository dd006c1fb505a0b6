SELECT id, small FROM t ORDER BY small, id;
SELECT id FROM t ORDER BY word DESC NULLS LAST, real NULLS FIRST, sparse DESC, id;
SELECT id, text FROM t ORDER BY text DESC, id;
SELECT id FROM u ORDER BY price * small, id DESC;
SELECT id, text FROM t ORDER BY price DESC, id LIMIT 10;
SELECT id FROM t ORDER BY flag, word, text, id LIMIT 100 OFFSET 1200;
SELECT id FROM t WHERE small = 7 ORDER BY day, id LIMIT 1000;
SELECT id FROM t ORDER BY real DESC, id OFFSET 4990;
SELECT word, sum(price) AS total FROM t GROUP BY word ORDER BY total DESC LIMIT 3;
SELECT small, max(id) AS last FROM t GROUP BY small ORDER BY last DESC LIMIT 5;
SELECT sum(id) FROM (SELECT id FROM t ORDER BY sparse, id LIMIT 77);
SELECT id FROM nothing ORDER BY text LIMIT 3;
SELECT i8 FROM extremes ORDER BY f64 DESC;
SELECT i8 FROM extremes ORDER BY wide NULLS FIRST, u64;
-- `word` is constant in each input of the union, so DataFusion sorts those by `small` alone.
WITH r AS (SELECT * FROM t WHERE word = 'ant')
SELECT * FROM (SELECT small, word, count(*) FROM r GROUP BY 1, 2 UNION ALL SELECT small, NULL, count(*) FROM r GROUP BY 1)
ORDER BY small, word NULLS FIRST LIMIT 31;
