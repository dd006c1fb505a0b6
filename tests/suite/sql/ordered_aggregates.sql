SELECT small, first_value(text ORDER BY real, id), last_value(day ORDER BY real, id), count(*) FROM t GROUP BY small;
SELECT first_value(word ORDER BY price DESC NULLS LAST, id), last_value(real ORDER BY text, id DESC) FROM t;
SELECT flag, first_value(sparse ORDER BY id) FILTER (WHERE small > 40), last_value(sparse ORDER BY id) FILTER (WHERE small > 400) FROM t GROUP BY flag;
SELECT word, first_value(small ORDER BY id % 7 <> 3, id) IGNORE NULLS, last_value(small ORDER BY id % 7 = 3, id) IGNORE NULLS FROM t GROUP BY word;
SELECT flag, word, first_value(id ORDER BY real, id), last_value(id ORDER BY real, id) FROM u JOIN (SELECT id, flag FROM t) USING (id) GROUP BY ROLLUP (flag, word);
SELECT first_value(small ORDER BY id), last_value(word ORDER BY id), string_agg(word, ',' ORDER BY id) FROM t WHERE id % 2 = 5;
SELECT DISTINCT ON (small) small, id, text FROM t ORDER BY small, day DESC, id;
SELECT DISTINCT ON (word, flag) id, price FROM t ORDER BY word, flag, id DESC LIMIT 7;

SELECT small, string_agg(word, ' > ' ORDER BY day, id) FROM t GROUP BY small;
SELECT id % 900, string_agg(text, '蜂' ORDER BY id DESC) FILTER (WHERE flag), max(id) FROM t GROUP BY 1;
SELECT small, string_agg(word, '' ORDER BY id), string_agg(text, NULL ORDER BY id DESC) FROM u GROUP BY small;
SELECT flag, string_agg(DISTINCT word, ',' ORDER BY word DESC), count(DISTINCT small) FROM t GROUP BY flag;
SELECT string_agg(text, ';' ORDER BY id) FROM u;
SELECT path, count(*) FROM (SELECT string_agg(word, '/' ORDER BY id) AS path FROM t GROUP BY id / 2) GROUP BY path;

-- An estimate of so few values is exact on the CPU too.
SELECT flag, approx_distinct(word) FROM t GROUP BY flag;
