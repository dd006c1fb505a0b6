CREATE TABLE t AS SELECT TIMESTAMPTZ '2024-03-10 04:00:00+00' AS a, TIMESTAMPTZ '2024-03-11 03:00:00+00' AS b;

CREATE VIEW hours AS SELECT hour(a) AS h FROM t;

-- rows: 4
SELECT h FROM hours;

-- rows: 1709960400.0|1710028800.0
SELECT epoch(time_bucket(INTERVAL 1 DAY, a, 'America/New_York')), epoch(time_bucket(INTERVAL 1 DAY, a)) FROM t;

SET TimeZone = 'America/New_York';

-- rows: 23
SELECT h FROM hours;

-- rows: 2024-03-09T23:00:00-05:00|2024-03-09T00:00:00-05:00|2024-03-09|Saturday|10 23|2024-03-10T23:00:00-04:00|true
SELECT a, date_trunc('day', a), a::DATE, dayname(a), strftime(b, '%d %H'), a + INTERVAL 1 DAY, a < '2024-03-10' FROM t;

-- rows: 1|23|1|13
SELECT date_diff('day', a, b), date_diff('hour', a, b), date_sub('day', a, b), hour(a AT TIME ZONE 'Asia/Tokyo') FROM t;

-- rows: 2024-03-09T23:00:00
SELECT strptime(strftime(a, '%x %H'), '%x %H') FROM t;

-- rows: 1704121200|10|1719842400, 1704121200|10|1719842400
SELECT epoch(to_timestamp(s))::BIGINT, hour(to_timestamp_millis(s)), epoch(to_timestamp_seconds(replace(s, '-01-', '/7/'), '%Y/%m/%d %T'))::BIGINT
FROM (VALUES ('2024-01-01 10:00:00'), ('2024-01-01 10:00:00')) AS v(s);

-- rows: 1|1, 1|2
SELECT count(*) OVER (ORDER BY at RANGE INTERVAL 1 DAY PRECEDING), row_number() OVER (ORDER BY at)
FROM (SELECT a - INTERVAL 30 MINUTES AS at FROM t UNION ALL SELECT b + INTERVAL 15 MINUTES FROM t);

SET TimeZone = '+00:00';
