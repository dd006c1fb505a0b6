CREATE TABLE a (x INT, y INT) AS VALUES (1, 1), (2, 2), (2, 3), (4, NULL), (NULL, 5);

-- rows: 1000001
SELECT 1_000_000 + 1;

-- rows: 1
SELECT y FROM a WHERE x IS DISTINCT FROM 2 AND y < 5;

-- rows: n1|3x|n7|-1-1|a5d|3y
SELECT 'n' || 7 % 3, 1 + 2 || 'x', 'n' || 2 * 3 + 1, 1 - 2 || '' || 3 - 4, 'a' || 2 + 3 || 'd', (1 + 2) || 'y';

-- rows: true|false|true
SELECT 'abc' SIMILAR TO 'a%', 'abc' SIMILAR TO 'b', 'a.c' SIMILAR TO '(a|b)._';

-- rows: 2
SELECT count(*) FROM a TABLESAMPLE (2 ROWS);

-- rows: 0
SELECT count(*) FROM a TABLESAMPLE (0 PERCENT);

-- rows: 5
SELECT count(*) FROM a TABLESAMPLE BERNOULLI (100);

-- rows: 1|true, 2|false, 3|false, 5|NULL, NULL|false
SELECT y, (x, y < 9) = (1, true) FROM a;

-- rows: 1|1, 2|2, 2|5
SELECT x, sum(y) OVER (w ORDER BY y) FROM a WHERE x < 3 WINDOW w AS (PARTITION BY x);

-- rows: 1|1, 2|2, NULL|3
SELECT x, count(*) FROM a WHERE x < 3 GROUP BY x WITH ROLLUP;

-- error: POSITIONAL JOIN is not supported
SELECT * FROM a POSITIONAL JOIN a AS b;

-- error: FOR UPDATE is not supported
SELECT * FROM a FOR UPDATE;

-- error: WITH ORDINALITY is not supported
SELECT * FROM range(3) WITH ORDINALITY;

-- error: CHECK (n > 0) is not supported
CREATE TABLE c (n INT CHECK (n > 0));

-- error: is not a number
SELECT 1__0;
-- rows: false|true, true|false
SELECT x ISNULL, x NOTNULL FROM (VALUES (1), (NULL)) AS t(x);
-- rows: 16777217.0
SELECT CAST(16777217 AS FLOAT(53));
-- rows: 2|1
SELECT l[2].a, {'a': 1}.a FROM (SELECT [{'a': 1}, {'a': 2}] AS l);
-- rows: 10|7|2|1
SELECT sum((x + 1) * 2), sum(x + 1 * 2), count(CASE WHEN x IN (SELECT * FROM range(3)) THEN 1 END), count(CASE WHEN x IN (SELECT * FROM range(2)) THEN 1 END) FROM (VALUES (1), (2)) AS t(x);
-- error: the window function row_number cannot be in WHERE
SELECT * FROM range(3) WHERE row_number() OVER () = 1;
-- error: LIMIT and OFFSET take constants
SELECT * FROM range(3) LIMIT (SELECT 2);
-- error: planning: No function matches
SELECT sum('a');

-- rows: 01ff|01ff|5c7831
SELECT encode('\x01ff'::BYTEA, 'hex') AS a, encode(CAST('\x01\xFF' AS BYTEA), 'hex') AS b, encode('\x1'::BYTEA, 'hex') AS c;
