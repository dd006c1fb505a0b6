-- A unique dense key, a repeated one, and then keys that must be hashed.
SELECT t.id, t.word, u.text, u.price FROM t JOIN u ON t.id = u.id;
SELECT t.id, u.id FROM t JOIN u ON t.small = u.small;
SELECT t.id, u.id, u.word FROM t JOIN u ON t.sparse = u.sparse;
SELECT t.id, u.id FROM t JOIN u ON t.text = u.text;
SELECT t.id, u.id FROM t JOIN u ON t.word = u.word AND t.small = u.small AND t.price > u.price;
SELECT t.id, u.id FROM t JOIN u ON t.real = u.real;
SELECT t.id, u.id FROM t JOIN u ON t.sparse IS NOT DISTINCT FROM u.sparse;
SELECT t.id, u.id, u.text FROM t LEFT JOIN u ON t.id = u.id AND u.price > t.price;
SELECT t.id, u.id, t.word FROM u LEFT JOIN t ON t.sparse = u.sparse AND t.flag;
SELECT t.id, u.id, t.word, u.word FROM t FULL JOIN u ON t.sparse = u.sparse AND t.small < u.small;
-- A constant on the side that may be missing is NULL where it is.
SELECT t.id, v.one, v.filled FROM t LEFT JOIN (SELECT id, 1 AS one, coalesce(small, 0) AS filled FROM u) v ON t.id = v.id;
SELECT u.id, count(t.id) FROM u LEFT JOIN t ON t.small = u.small AND t.word LIKE 'a%' GROUP BY u.id;
SELECT t.id, n.word FROM t LEFT JOIN nothing n ON t.id = n.id;
SELECT t.id FROM t JOIN nothing n ON t.text = n.text;
SELECT a.word, count(*), sum(c.price) FROM u a, t b, u c, t d WHERE a.id = b.id AND b.small = c.small AND c.id = d.id AND d.word = a.word GROUP BY 1;
SELECT count(*), sum(a.id * b.id) FROM u a, u b WHERE a.price < b.price;
SELECT a.i8, b.wide FROM extremes a CROSS JOIN extremes b;
SELECT a.i8, b.i8 FROM extremes a JOIN extremes b ON a.i64 = b.i64 AND a.u64 = b.u64 AND a.wide = b.wide AND a.f64 = b.f64;
-- Only one narrow column is read, which can stand in the table's slots: unless a key is repeated, or a value has every bit set.
SELECT t.id, v.n FROM t LEFT JOIN (SELECT id, CAST(id * 3 AS REAL) AS n FROM u) v ON t.id = v.id;
SELECT t.id, v.n FROM t JOIN (SELECT id, CASE WHEN id % 2 = 0 THEN 'even' ELSE 'odd' END AS n FROM u) v ON t.id = v.id;
SELECT t.id, v.value FROM t JOIN (SELECT value, value * 2 % 101 AS k FROM range(102)) v ON t.id = v.k * 2;
SELECT t.id, v.n FROM t JOIN (VALUES (1, 0), (2, 4294967295), (3, 7)) v(id, n) ON t.id = v.id;
SELECT t.id, v.n FROM t JOIN (VALUES (1, 0), (2, 4294967294), (3, 7)) v(id, n) ON t.id = v.id;
-- A test of keys moves down to the smaller input.
SELECT t.id, u.id FROM t JOIN u ON t.small = u.small WHERE u.id IN (SELECT small FROM t) AND u.sparse NOT IN (SELECT id FROM t);
-- DataFusion leaves this sort out, since the join gives the right side's order and then the left's.
SELECT r.id, l.id FROM (SELECT * FROM u ORDER BY id DESC LIMIT 40) l JOIN (SELECT * FROM t ORDER BY id LIMIT 90) r ON l.word = r.word
ORDER BY r.id, l.id DESC;
