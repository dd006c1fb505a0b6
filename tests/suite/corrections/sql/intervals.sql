CREATE TABLE spans (k INT, since TIMESTAMP, until TIMESTAMP) AS VALUES (1, '2024-01-01', '2024-01-10'), (2, '2024-01-01', '2024-01-01 05:00:00'), (3, '2024-01-01', '9999-12-31');
-- rows: 1, 3
SELECT k FROM spans WHERE until - since > INTERVAL '1 day';
-- rows: 1
SELECT k FROM spans WHERE until - since BETWEEN INTERVAL '9 days' AND INTERVAL '1 month';
-- rows: false, true
SELECT arrow_cast(s, 'Duration(Second)') > INTERVAL '1 hour' FROM (VALUES (-3890000007391), (3890000007391)) AS t(s);
-- rows: true|false
SELECT INTERVAL '1 day' = INTERVAL '24 hours', INTERVAL '1 day' > INTERVAL '25 hours';
CREATE TABLE waits (k INT, i INTERVAL) AS VALUES (1, INTERVAL '1 day'), (2, INTERVAL '100 hours'), (3, INTERVAL '24 hours'), (4, NULL);
-- rows: 100 hours|2
SELECT max(i), count(DISTINCT i) FROM waits;
-- rows: 1, 3, 2, 4
SELECT k FROM waits ORDER BY i, k;
-- rows: 1, 1, 2
SELECT count(*) FROM waits GROUP BY i;
-- rows: 100 hours|1, NULL|1
SELECT i, count(*) FROM waits WHERE k = 2 GROUP BY ROLLUP (i);
-- rows: 3
SELECT count(*) FROM (SELECT DISTINCT i FROM waits);
-- rows: 1|1|2, 2|3|1, 3|1|2
SELECT k, rank() OVER (ORDER BY i ROWS UNBOUNDED PRECEDING), count(*) OVER (PARTITION BY i) FROM waits WHERE k < 4;
-- rows: 100 hours
SELECT i FROM waits WHERE k < 3 EXCEPT SELECT i FROM waits WHERE k = 3;
-- rows: 100 hours|2 days, 2 days|1 days, 2 days|2 days
SELECT greatest(i, INTERVAL '2 days'), least(i, INTERVAL '2 days') FROM waits WHERE k <> 3;
-- error: cannot compare intervals here
SELECT max(i) OVER () FROM waits;
-- rows: 1 days 124 hours
SELECT sum(i) FROM waits;
-- error: overflow
SELECT sum(INTERVAL '2000000000 months') FROM waits GROUP BY k > 0;
-- rows: 2024-03-10T05:00:00|2024-03-11
SELECT DATE '2024-03-10' + INTERVAL '5 hours', DATE '2024-03-10' + INTERVAL '1 day';
CREATE TABLE days (d DATE) AS VALUES ('9999-12-31');
-- rows: 2024-01-01T05:00:00, 2024-01-10T00:00:00, 9999-12-31T00:00:00
SELECT d FROM days UNION SELECT until FROM spans;
-- rows: 3
SELECT k FROM spans WHERE until IN (SELECT d FROM days);
-- rows: 1
SELECT count(*) FROM (SELECT until FROM spans INTERSECT SELECT d FROM days);
-- rows: true
SELECT now() < ANY (SELECT until FROM spans);
-- error: the time zone 'Nowhere/City' is not supported
SET TIME ZONE 'Nowhere/City';
SET TIME ZONE 'America/New_York';
-- rows: 2024-11-03T01:30:00-05:00|2024-03-10T03:30:00-04:00
SELECT TIMESTAMPTZ '2024-11-02 01:30:00' + INTERVAL '1 day', TIMESTAMPTZ '2024-03-11 02:30:00' - INTERVAL '1 day';
SET TIME ZONE '+00:00';
