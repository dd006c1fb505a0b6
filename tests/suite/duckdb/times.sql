CREATE TABLE t (d DATE, ts TIMESTAMP, n INT) AS VALUES
    (DATE '2024-01-31', TIMESTAMP '2024-02-29 13:45:10.25', 2), (DATE '2021-01-02', TIMESTAMP '1969-12-31 23:59:30', -1), (NULL, NULL, NULL);

-- rows: 2021|1|1|53|2|6|6|2|202053|2020, 2024|1|1|5|31|3|3|31|202405|2024, NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL
SELECT year(d), quarter(d), month(d), week(d), day(d), dayofweek(d), isodow(d), dayofyear(d), yearweek(d), isoyear(d) FROM t;

-- rows: 13|45|10|10250|21|202|3|0, 23|59|30|30000|20|196|2|0, NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL
SELECT hour(ts), minute(ts), second(ts), millisecond(ts), century(ts), decade(ts), millennium(ts), hour(d) FROM t;

-- rows: NULL|NULL|NULL|NULL|NULL|NULL|NULL, Saturday|December|1969-12-31|31|1969-12-31|2|3, Wednesday|February|2024-02-29|31|2024-02-29|31|4
SELECT dayname(d), monthname(ts), last_day(ts), days_in_month(d), date(ts), date_part('dayofyear', d), extract(weekday FROM ts) FROM t;

-- rows: -30.0|1609545600.0|-30000|1609545600000000|-30000000000|-1609545630.0|86400000, 1709214310.25|1706659200.0|1709214310250|1706659200000000|1709214310250000000|2555110.25|86400000, NULL|NULL|NULL|NULL|NULL|NULL|86400000
SELECT epoch(ts), epoch(d), epoch_ms(ts), epoch_us(d), epoch_ns(ts), epoch(ts - d), epoch_ms(INTERVAL 1 DAY) FROM t;

-- rows: 2023-11-14T22:13:20.123|2023-11-14T22:13:20.123456|2024-01-02T03:04:05.500|10
SELECT epoch_ms(1700000000123), make_timestamp(1700000000123456), make_timestamp(2024, 1, 2, 3, 4, 5.5), hour(TIME '10:11:12');

-- rows: -52|-205|-613|-2661|-18630, 0|0|1|4|29, NULL|NULL|NULL|NULL|NULL
SELECT date_diff('year', d, ts), date_diff('quarter', d, ts), date_diff('month', d, ts), date_diff('week', d, ts), datediff('day', d, ts) FROM t;

-- rows: -709|-42585|-2555110|-2555110250, 447097|26825761|1609545630|1609545630000, NULL|NULL|NULL|NULL
SELECT date_diff('hour', ts, d), date_diff('minute', ts, d), date_diff('second', ts, d), date_diff('ms', ts, d) FROM t;

-- rows: -51|-612|-2661|-18629|447096, 0|1|4|29|-709, NULL|NULL|NULL|NULL|NULL
SELECT date_sub('year', d, ts), date_sub('month', d, ts), date_sub('week', d, ts), date_sub('day', d, ts), datesub('hour', ts, d) FROM t;

-- rows: 0|1
SELECT date_sub('month', DATE '2024-01-31', DATE '2024-02-28'), date_diff('minute', TIME '10:00:50', TIME '10:01:10');

-- rows: 2020-12-28|2020-11-01|1969-12-31T22:00:00|1969-12-31T23:45:00, 2024-01-29|2023-10-01|2024-02-29T12:00:00|2024-02-29T13:45:00, NULL|NULL|NULL|NULL
SELECT time_bucket(INTERVAL 1 WEEK, d), time_bucket(INTERVAL 5 MONTH, d), time_bucket(INTERVAL 7 HOUR, ts), time_bucket('15 minutes', ts) FROM t;

-- rows: 1969-12-31T14:00:00|1969-12-30T01:00:00, 2024-02-28T14:00:00|2024-02-29T01:00:00, NULL|NULL
SELECT time_bucket(INTERVAL 1 DAY, ts, INTERVAL 14 HOUR), time_bucket(INTERVAL 2 DAY, ts, TIMESTAMP '2024-01-02 01:00:00') FROM t;

-- rows: 1969-12-31 23:59:30.000000|000|31 Dec|365|11PM|Saturday 2021-01-02|00:00, 2024-02-29 13:45:10.250000|250|29 Feb|060|01PM|Wednesday 2024-01-31|00:00, NULL|NULL|NULL
SELECT strftime(ts, '%Y-%m-%d %H:%M:%S.%f|%g|%-d %b|%j|%I%p'), strftime('%A %x', d), strftime(d, '%H:%M') FROM t;

-- rows: 2024-02-03T00:00:00|2024-03-01T00:00:00|2024-01-01T10:00:00|1900-01-01T00:00:05.250
SELECT strptime('03/02/2024', '%d/%m/%Y'), strptime('2024-03', '%Y-%m'), strptime('2024-01-01 10', '%Y-%m-%d %H'), strptime('5.25', '%S.%f');

-- rows: NULL|2024-02-03T13:05:00|1704096000.0
SELECT try_strptime('x', '%Y'), try_strptime('Feb 3, 2024 1:05 PM', '%b %-d, %Y %-I:%M %p'), epoch(strptime('2024-01-01 10:00 +02:00', '%Y-%m-%d %H:%M %z'));

-- rows: 1969-12-30T23:59:30|2021-01-01T22:30:00|1970-01-31T23:59:30|2021-01-02T01:00:00|1969-12-31T23:59:31.500|2021-01-02T02:00:00, 2024-03-02T13:45:10.250|2024-01-31T03:00:00|2023-12-29T13:45:10.250|2024-01-31T01:00:00|2024-02-29T13:45:11.750|2024-01-31T02:00:00, NULL|NULL|NULL|NULL|NULL|NULL
SELECT ts + INTERVAL (n) DAY, d + n * INTERVAL 90 MINUTE, ts - to_months(n), date_add(d, INTERVAL 1 HOUR), ts + to_seconds(1.5), d + INTERVAL (2) HOUR FROM t;

-- rows: -1|1, 2|2, NULL|1
SELECT n, count(*) OVER (ORDER BY d RANGE BETWEEN INTERVAL 4 YEARS PRECEDING AND CURRENT ROW) FROM t;

-- rows: 2021|1, 2024|1
SELECT year(d), count(*) FROM t WHERE month(d) = 1 GROUP BY year(d) ORDER BY year(d);

-- rows: 3
SELECT count(*) FROM range(date_diff('day', DATE '2024-01-01', DATE '2024-01-04'));

-- error: year takes a date or a time as argument 1, not Int32
SELECT year(n) FROM t;

-- error: date_diff has no unit 'fortnight'
SELECT date_diff('fortnight', d, d) FROM t;

-- error: date_diff takes 3 arguments, not 2
SELECT date_diff(d, d) FROM t;

-- error: the format '%Q' has an unknown field %Q
SELECT strftime(d, '%Q') FROM t;

-- error: time_bucket takes a width above zero
SELECT time_bucket(INTERVAL 0 DAY, d) FROM t;

-- error: parsing timestamp from 'x'
SELECT strptime('x', '%Y-%m-%d');

-- rows: 1970|0|365, 1971|0|35, NULL|1|400
SELECT year(d), grouping(year(d)), count(*) FROM (SELECT DATE '1970-01-01' + n::INT AS d FROM range(400) AS r(n)) GROUP BY ROLLUP (year(d));
