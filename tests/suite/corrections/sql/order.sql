CREATE TABLE a (x INT, y INT) AS VALUES (1, 1), (2, 2), (2, 3), (4, NULL), (NULL, 5);
CREATE TABLE b (x INT, z INT) AS VALUES (1, 10), (2, NULL), (3, 30), (NULL, 40);

-- rows: 5
SELECT y FROM (SELECT * FROM a ORDER BY y DESC NULLS LAST) AS s LIMIT 1;

-- rows: 2, 3
SELECT * FROM (SELECT y FROM a ORDER BY y LIMIT 2 OFFSET 1) AS s ORDER BY y;

-- rows: 1|NULL, 2|NULL, NULL|1, NULL|2
SELECT x, y FROM a WHERE x = y GROUP BY GROUPING SETS ((x), (y)) ORDER BY x, y;

-- rows: NULL, 2
SELECT x FROM a WHERE x = 2 GROUP BY ROLLUP (x) ORDER BY x NULLS FIRST;

-- rows: NULL, NULL, NULL, NULL, 1
SELECT c FROM a LEFT JOIN (SELECT x AS w, 1 AS c FROM b WHERE x = 1) AS f ON x = w ORDER BY c NULLS FIRST;

-- rows: 1|2, NULL|3
SELECT c, count(*) FROM a LEFT JOIN (SELECT x AS w, 1 AS c FROM b) AS f ON y = w + 1 GROUP BY c;

-- rows: NULL|NULL, 3|3, 2|2, 1|1, 1|1, 1|1, 1|1, 1|1, 1|1
SELECT * FROM (SELECT 1 AS p, 1 AS q FROM a UNION ALL SELECT x AS p, x AS q FROM b) AS u ORDER BY q DESC NULLS FIRST, p;

CREATE TABLE steps (id INT, g INT, s VARCHAR) AS VALUES (1, 1, 'a'), (2, 2, 'b'), (3, 1, 'c'), (4, 2, 'd');
-- rows: d-c-b-a|[2, 1, 2, 1]|d|a|d
SELECT string_agg(s, '-'), array_agg(g), first_value(s), last_value(s), first(s) FROM (SELECT g, s FROM steps ORDER BY id DESC) AS sorted;
-- rows: 1|ca, 2|b
SELECT g, string_agg(s, '') FROM (SELECT * FROM steps ORDER BY -id LIMIT 9) WHERE id < 4 GROUP BY g;
-- rows: 1|3, 2|4
SELECT DISTINCT ON (g) g, id FROM (SELECT * FROM steps ORDER BY id DESC);

-- rows: d-c-b-a|a-b-c-d|d
SELECT string_agg(s, '-'), string_agg(s, '-' ORDER BY s), first_value(s) FROM (SELECT s FROM steps ORDER BY id DESC) AS sorted;

CREATE TABLE letters (s VARCHAR) AS VALUES ('x'), ('y'), ('z');
-- rows: 9|x, 9|y, 9|z, 1|a
SELECT 1 AS k, 'a' AS s FROM range(100) UNION ALL SELECT 9, rtrim(s) FROM letters ORDER BY k DESC, s LIMIT 4;
-- rows: 9|x, 9|y, 9|z, 1|a
SELECT 9 AS k, rtrim(s) AS s FROM letters UNION ALL SELECT 1, 'a' FROM range(100) ORDER BY k DESC, s LIMIT 4;
