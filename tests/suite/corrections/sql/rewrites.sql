CREATE TABLE a (x INT, y INT) AS VALUES (1, 1), (2, 2), (2, 3), (4, NULL), (NULL, 5);
CREATE TABLE b (x INT, z INT) AS VALUES (1, 10), (2, NULL), (3, 30), (NULL, 40);
CREATE TABLE m (d DECIMAL(5, 2), s VARCHAR, n BIGINT)
AS VALUES (1.04, '10', 300), (1.26, '9', 2), (NULL, NULL, NULL);

-- rows: 1.04
SELECT d FROM m WHERE CAST(d AS DECIMAL(5, 1)) = 1.0;

-- rows: 2
SELECT n FROM m WHERE TRY_CAST(n AS TINYINT) > 1;

-- rows: 10, 10, 5
SELECT CAST(n AS VARCHAR) AS text
FROM (SELECT x * 5 AS n FROM a ORDER BY n LIMIT 3) AS f ORDER BY text;

-- rows: NULL|NULL|true, false|true|false, false|true|false
SELECT n IN (1, 2, 3, 4) AND n IN (5, 6, 7, 8), s ~ '.*', power(n, 0) IS NULL FROM m;

-- rows: 0.04, 0.26, NULL
SELECT d % 1 FROM m;

-- rows: 2, 4, NULL
SELECT n & -n FROM m;

-- rows: false, false, false, false, true
SELECT CASE WHEN x <> 2 THEN 10 / (x - 2) > 0 ELSE false END FROM a;

-- rows: 1|0, 2|NULL, 4|0, NULL|NULL
SELECT x, sum(10 % (x - 2)) FILTER (WHERE x <> 2) FROM a GROUP BY x;

-- rows: 1, 1, 1, 2, 2, 2, 3, 3, 3, 5, NULL
SELECT a.y FROM a LEFT JOIN (SELECT d.x FROM (SELECT x FROM b GROUP BY x) AS d, m GROUP BY d.x, s) AS g ON a.x = g.x;

-- rows: false
SELECT min(p) FROM (SELECT (x = 2) IS NOT FALSE AS p FROM b) AS f;

-- rows: 5|10
SELECT min(x * 5), min(CAST(x * 5 AS VARCHAR)) FROM a;

-- rows: 3
SELECT count(*) FILTER (WHERE x IN (1, 2, 7, 8)) FROM a;

-- rows: none
SELECT count(*) FROM a HAVING (SELECT max(x) FROM b) > 9;

-- rows: 3
SELECT count(*) FROM a JOIN a AS c ON a.x IS NOT DISTINCT FROM c.x
WHERE nullif(a.y, 5) = nullif(c.y, 5);

-- rows: 3
SELECT a.y FROM a RIGHT JOIN b ON a.y = b.x WHERE (SELECT 2) > 1 AND least(a.x, a.y) = b.x - 1;

-- rows: 2|2|4.5|Decimal128(14, 1)
SELECT count(DISTINCT a * 2), count(DISTINCT (a * 2) + 0 * 1), sum(d), arrow_typeof(sum(d))
FROM (VALUES (1, 1.5::DECIMAL(4, 1)), (2, 1.5::DECIMAL(4, 1)), (2, 1.5::DECIMAL(4, 1))) v(a, d);

-- rows: 2|4.5|Decimal128(14, 1)
SELECT count(DISTINCT a), sum(d), arrow_typeof(sum(d))
FROM (VALUES (1, 1.5::DECIMAL(4, 1)), (2, 1.5::DECIMAL(4, 1)), (2, 1.5::DECIMAL(4, 1))) v(a, d);

CREATE TABLE widths (n BIGINT) AS VALUES (-1), (2), (NULL);
-- rows: -1||, 2|.a|a., NULL|NULL|NULL
SELECT n, lpad('a', n, '.'), rpad('a', n, '.') FROM widths;
-- rows: 0
SELECT count(*) FROM range(200) WHERE length(lpad('a', (random() * 20)::INT - 10, 'x')) > 10;

-- rows: -1|true|true, 2|true|true, NULL|NULL|NULL
SELECT n, n IN (5, 6, 7, CASE WHEN n > 5 THEN 9 ELSE n END), n IN (5, 6, 7, NULL, coalesce(n, n, 9)) FROM widths;
-- rows: 1970-01-03, NULL, NULL
SELECT TRY_CAST(CAST(CAST(CASE WHEN n < 0 THEN 2147483647 ELSE n END AS INT) AS DATE) AS VARCHAR) FROM widths;

CREATE TABLE points AS SELECT value AS id, CASE WHEN value > 0 THEN named_struct('x', value) END AS p FROM range(4);
-- rows: 1|2, 2|3
SELECT l.id, r.id FROM points l JOIN points r ON l.p['x'] + 1 = r.p['x'];
-- rows: 1, 2, 3
SELECT l.id FROM points l WHERE l.p['x'] IN (SELECT r.p['x'] FROM points r);
-- rows: 1|0|1, NULL|0|1, NULL|1|2
SELECT p['x'], grouping(p['x']), count(*) FROM points WHERE id < 2 GROUP BY ROLLUP (p['x']);

-- rows: 2020-01-02|2|0, NULL|2|1
SELECT d + 1, count(*), grouping(d + 1) FROM (SELECT DATE '2020-01-01' + (value / 5)::INT AS d FROM range(2)) GROUP BY ROLLUP (d + 1);
-- rows: 0|2, 1|1, NULL|3
SELECT value % 2 AS parity, count(*) FROM range(3) GROUP BY CUBE (1);
-- rows: 1, 0
SELECT DISTINCT value % 2 FROM range(3) ORDER BY value % 2 DESC;

CREATE TABLE prices AS SELECT s, regexp_replace(s, '(\d+)', '$\1') AS shown, r FROM (VALUES ('USD 5', '$x'), ('EUR 70', '\10\\')) AS v(s, r);

-- rows: EUR $70|EUR $1.00$1.00|EUR 700\, USD $5|USD $1.00|USD $x
SELECT shown, regexp_replace(s, '(\d)', '$1.00', 'g'), regexp_replace(s, '(\d+)', r) FROM prices;

-- rows: xyz|abc|zaybxc
SELECT string_agg(a, '' ORDER BY a), string_agg(b, '' ORDER BY b), string_agg(DISTINCT a || b, '' ORDER BY a || b DESC)
FROM (VALUES ('y', 'b'), ('z', 'a'), ('x', 'c')) AS v(a, b);

-- rows: 2|4
SELECT (SELECT max(value) FROM range(3)) AS a, (SELECT max(value) FROM range(5)) AS b;

-- rows: 3, 4
SELECT value FROM range(10) WHERE value > (SELECT max(value) FROM range(3)) AND value < (SELECT max(value) FROM range(6));

-- rows: 6|14
SELECT sum((SELECT count(*) FROM generate_series(1, 3) g)) AS a, sum((SELECT count(*) FROM generate_series(1, 7) g)) AS b FROM range(2);
