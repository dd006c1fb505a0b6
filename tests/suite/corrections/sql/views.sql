CREATE TABLE a (x INT, y INT) AS VALUES (1, 1), (2, 2), (2, 3), (4, NULL), (NULL, 5);
CREATE VIEW v AS SELECT x FROM a WHERE x > 1;
CREATE VIEW w AS SELECT sum(x) AS total FROM v;
CREATE OR REPLACE TABLE a (x INT) AS VALUES (7), (8);

-- rows: 15
SELECT * FROM w;

DROP TABLE a;

-- error: no longer fits its tables
SELECT * FROM w;

CREATE TABLE a (x INT) AS VALUES (9);

-- rows: 9
SELECT * FROM w;

-- error: cannot be made of itself
CREATE OR REPLACE VIEW v AS SELECT * FROM v;
CREATE TABLE first_one AS SELECT 1 AS x;
PREPARE latest AS SELECT x FROM first_one;
CREATE OR REPLACE TABLE first_one AS SELECT 2 AS x;
-- rows: 2
EXECUTE latest;
CREATE VIEW of_first AS SELECT x FROM first_one;
CREATE SCHEMA other;
CREATE TABLE other.first_one AS SELECT 9 AS x;
SET datafusion.catalog.default_schema = 'other';
CREATE OR REPLACE TABLE public.first_one AS SELECT 3 AS x;
-- rows: 3
SELECT * FROM public.of_first;
SET datafusion.catalog.default_schema = 'public';
