CREATE TABLE t AS SELECT TIMESTAMPTZ '2024-03-10 04:00:00+00' AS a, TIMESTAMPTZ '2024-03-11 03:00:00+00' AS b;
CREATE VIEW hours AS SELECT hour(a) AS h FROM t;
SELECT h FROM hours;
SELECT epoch(time_bucket(INTERVAL 1 DAY, a, 'America/New_York')), epoch(time_bucket(INTERVAL 1 DAY, a)) FROM t;
SET TimeZone = 'America/New_York';
SELECT h FROM hours;
SELECT a, date_trunc('day', a), a::DATE, dayname(a), strftime(b, '%d %H'), a + INTERVAL 1 DAY, a < '2024-03-10' FROM t;
SELECT date_diff('day', a, b), date_diff('hour', a, b), date_sub('day', a, b), hour(a AT TIME ZONE 'Asia/Tokyo') FROM t;
SET TimeZone = '+00:00';
