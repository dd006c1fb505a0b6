CREATE TABLE a (x INT, y INT) AS VALUES (1, 1), (2, 2), (2, 3), (4, NULL), (NULL, 5);
CREATE TABLE b (x INT, z INT) AS VALUES (1, 10), (2, NULL), (3, 30), (NULL, 40);

-- rows: 1|true|false, 2|true|false, 2|true|false, 4|NULL|true, NULL|NULL|NULL
SELECT x, x IN (SELECT x FROM b), x NOT IN (SELECT x FROM b WHERE x > 0) FROM a;

-- rows: 5
SELECT y FROM a WHERE y = 5 OR x NOT IN (SELECT x FROM b);

-- rows: 1, 3, 5, NULL
SELECT y FROM a WHERE x NOT IN (SELECT z FROM b WHERE b.x = a.y);

-- rows: 5, NULL
SELECT y FROM a WHERE (x IN (SELECT x FROM b)) IS NULL;

-- rows: 1|false|false, 2|true|false, 2|true|false, 4|true|false, NULL|NULL|false
SELECT x, x > ALL (SELECT x FROM b WHERE z < 20), x >= ANY (SELECT x FROM b WHERE x > 9) FROM a;

-- rows: 1|NULL, 2|NULL, 3|NULL, 5|true, NULL|true
SELECT y, x <> ALL (SELECT b.x FROM b WHERE b.z > a.y * 10) FROM a;

-- rows: 1, 2, 3, 5, NULL
SELECT y FROM a WHERE EXISTS (SELECT count(*) FROM b WHERE b.x = a.x);

-- rows: 5, NULL
SELECT y FROM a WHERE 0 IN (SELECT count(*) FROM b WHERE b.x = a.x);

-- rows: 1|1, 2|2, 3|2, 5|1, NULL|NULL
SELECT y, (SELECT count(*) + 1 FROM b WHERE b.x < a.x HAVING count(*) < 2) FROM a;

-- rows: 2, 3, NULL
SELECT y FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.x <= a.x LIMIT 1 OFFSET 1);

-- rows: 1|10, 2|NULL, 3|NULL, 5|NULL, NULL|30
SELECT y, (SELECT z FROM b WHERE b.x <= a.x ORDER BY b.x DESC LIMIT 1) FROM a;

-- rows: 1, 2, 3, NULL, 5
SELECT y FROM a ORDER BY (SELECT max(z) FROM b WHERE b.x <= a.x), y;

-- rows: 2, 4, NULL
SELECT x FROM a GROUP BY x HAVING count(*) > (SELECT count(*) FROM b WHERE b.x = a.x);

-- rows: 1|10, 2|NULL, 3|NULL, 5|NULL, NULL|NULL
SELECT y, z FROM a LEFT JOIN b ON a.x = b.x AND z IN (SELECT y * 10 FROM a);

-- rows: 1, 2, NULL
SELECT y FROM a WHERE x = ANY ((SELECT x FROM b WHERE b.x = a.y) UNION (SELECT 4));

-- rows: 1|10, 2|NULL, 3|30
SELECT y, z FROM a, LATERAL (SELECT z FROM b WHERE b.x IN (SELECT c.x FROM b AS c WHERE c.x = a.y)) AS l;

-- rows: 1|1, 2|2, 3|3, 5|5, NULL|NULL
SELECT y, (SELECT a.y AS v FROM (SELECT a.x FROM b) AS f ORDER BY v LIMIT 1) FROM a;

-- rows: 7
SELECT coalesce((SELECT 1 FROM b WHERE x > 9), 7);

-- error: more than one row
SELECT (SELECT y FROM a WHERE a.x = b.x) FROM b;
