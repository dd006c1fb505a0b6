CREATE TABLE a (x INT, y INT) AS VALUES (1, 1), (2, 2), (2, 3), (4, NULL), (NULL, 5);
CREATE TABLE b (x INT, z INT) AS VALUES (1, 10), (2, NULL), (3, 30), (NULL, 40);
DELETE FROM a WHERE 1 = 0;
DELETE FROM a WHERE NULL;
DELETE FROM a WHERE x > 1 AND x < 1;
UPDATE a SET y = 0 WHERE false;
EXPLAIN DELETE FROM a;
EXPLAIN UPDATE a SET y = 0;

-- rows: 1|1, 2|2, 2|3, 4|NULL, NULL|5
SELECT * FROM a;

UPDATE a SET y = (SELECT max(z) FROM b WHERE b.x = a.x) WHERE x IN (SELECT x FROM b);

-- rows: 1|10, 2|NULL, 2|NULL, 4|NULL, NULL|5
SELECT * FROM a;

UPDATE a SET x = y, y = x WHERE y > 4;

-- rows: 10|1, 2|NULL, 2|NULL, 4|NULL, 5|NULL
SELECT * FROM a;

DELETE FROM a WHERE x NOT IN (SELECT x FROM b);

-- rows: 5
SELECT count(*) FROM a;

DELETE FROM a AS q WHERE EXISTS (SELECT 1 FROM a WHERE a.x > q.x);

-- rows: 10|1
SELECT * FROM a;

-- error: Divide by zero
UPDATE b SET z = 100 / (x - 3);

-- rows: 1|10, 2|NULL, 3|30, NULL|40
SELECT * FROM b;
CREATE TABLE made AS SELECT 1 AS v;
INSERT INTO made VALUES ((SELECT max(v) + 1 FROM made)), (7);
UPDATE made SET v = NULL WHERE v = 7;
-- rows: 1, 2, NULL
SELECT v FROM made;
-- error: no column of the table
UPDATE made SET other.v = 9;
-- error: the aggregate sum cannot be in SET
UPDATE made SET v = sum(v);
