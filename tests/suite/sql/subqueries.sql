SELECT id FROM t WHERE small IN (SELECT small FROM u WHERE price > 1000);
SELECT id FROM u WHERE EXISTS (SELECT 1 FROM t WHERE t.sparse = u.sparse AND t.flag);
SELECT id FROM u WHERE EXISTS (SELECT 1 FROM t WHERE t.small = u.small AND t.price > u.price + 1500);
SELECT id FROM t WHERE NOT EXISTS (SELECT 1 FROM u WHERE u.text = t.text);
SELECT id FROM u WHERE NOT EXISTS (SELECT 1 FROM t WHERE t.sparse = u.sparse AND t.small > u.small);
SELECT id FROM t WHERE flag OR EXISTS (SELECT 1 FROM u WHERE u.id = t.id);
-- NOT IN over a NULL, over no NULL, and over nothing.
SELECT id FROM t WHERE sparse NOT IN (SELECT sparse FROM u);
SELECT id FROM t WHERE sparse NOT IN (SELECT sparse FROM u WHERE sparse > 0);
SELECT id FROM t WHERE sparse NOT IN (SELECT sparse FROM nothing);
SELECT id FROM t WHERE price > (SELECT avg(price) FROM u);
SELECT id, small + (SELECT max(small) FROM u WHERE id < 0) FROM t;
SELECT id FROM t WHERE price = (SELECT min(price) FROM t other WHERE other.small = t.small);
SELECT small, word FROM t INTERSECT SELECT small, word FROM u;
SELECT small, word FROM t EXCEPT SELECT small, word FROM u;
-- Unions, under and over other work.
SELECT word, count(*), sum(price) FROM (SELECT word, price FROM t WHERE flag UNION ALL SELECT text, price FROM u UNION ALL SELECT word, NULL FROM nothing) GROUP BY word;
SELECT small FROM t UNION SELECT small + 1 FROM u;
SELECT id, n FROM (SELECT id, 1 AS n FROM t UNION ALL SELECT id, 2 FROM u) ORDER BY id DESC, n LIMIT 30;
SELECT t.id, v.n FROM t LEFT JOIN (SELECT small, count(*) AS n FROM t GROUP BY 1 UNION ALL SELECT small, count(*) FROM u GROUP BY 1) v ON t.id = v.small;
SELECT id FROM t WHERE small NOT IN (SELECT small FROM u WHERE u.id < t.id AND small IS NOT NULL);
SELECT id FROM t WHERE small NOT IN (SELECT small FROM u WHERE u.id < t.id);
