CREATE TABLE p (id INT PRIMARY KEY, code INT UNIQUE, n INT);
INSERT INTO p VALUES (1, NULL, 1), (2, NULL, 2), (3, 7, 3);

-- error: violates
INSERT INTO p VALUES (4, 8, 0), (1, 9, 0);

-- error: violates
INSERT INTO p VALUES (4, 8, 0), (5, 8, 0);

-- error: violates
UPDATE p SET code = 7;

-- error: null
INSERT INTO p VALUES (NULL, 1, 1);

UPDATE p SET id = 4 - id;

-- rows: 3|6
SELECT count(*), sum(id) FROM p;

-- rows: 7, NULL
SELECT DISTINCT code FROM p;

-- rows: 7|1, NULL|2
SELECT code, count(*) FROM p GROUP BY code;

-- error: violates
CREATE TABLE q (id INT PRIMARY KEY) AS VALUES (1), (1);

-- error: a key of an external table
CREATE EXTERNAL TABLE r (id INT PRIMARY KEY) STORED AS CSV LOCATION 'r.csv';
CREATE TABLE listed (id INT PRIMARY KEY) AS VALUES (1), (2);
-- rows: 1, 2
SELECT DISTINCT id FROM (SELECT id, unnest([1, 2]) FROM listed);
-- rows: 1|1, 1|1, 2|1, 2|1
SELECT id, count(*) FROM (SELECT id, unnest([1, 2]) AS u FROM listed) GROUP BY id, u;
-- rows: 1|2
SELECT id, u FROM (SELECT id, unnest([1, 2]) AS u FROM listed) ORDER BY id, u DESC LIMIT 1;
-- error: NULLS NOT DISTINCT is not supported
CREATE TABLE once (a INT, UNIQUE NULLS NOT DISTINCT (a));
