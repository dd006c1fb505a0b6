CREATE TABLE t (d DATE, ts TIMESTAMP, n INT) AS VALUES
    (DATE '2024-01-31', TIMESTAMP '2024-02-29 13:45:10.25', 2), (DATE '2021-01-02', TIMESTAMP '1969-12-31 23:59:30', -1), (NULL, NULL, NULL);
SELECT year(d), quarter(d), month(d), week(d), day(d), dayofweek(d), isodow(d), dayofyear(d), yearweek(d), isoyear(d) FROM t;
SELECT hour(ts), minute(ts), second(ts), millisecond(ts), century(ts), decade(ts), millennium(ts), hour(d) FROM t;
SELECT dayname(d), monthname(ts), last_day(ts), days_in_month(d), date(ts), date_part('dayofyear', d), extract(weekday FROM ts) FROM t;
SELECT epoch(ts), epoch(d), epoch_ms(ts), epoch_us(d), epoch_ns(ts), epoch(ts - d), epoch_ms(INTERVAL 1 DAY) FROM t;
SELECT epoch_ms(1700000000123), make_timestamp(1700000000123456), make_timestamp(2024, 1, 2, 3, 4, 5.5), hour(TIME '10:11:12');
SELECT date_diff('year', d, ts), date_diff('quarter', d, ts), date_diff('month', d, ts), date_diff('week', d, ts), datediff('day', d, ts) FROM t;
SELECT date_diff('hour', ts, d), date_diff('minute', ts, d), date_diff('second', ts, d), date_diff('ms', ts, d) FROM t;
SELECT date_sub('year', d, ts), date_sub('month', d, ts), date_sub('week', d, ts), date_sub('day', d, ts), datesub('hour', ts, d) FROM t;
SELECT date_sub('month', DATE '2024-01-31', DATE '2024-02-28'), date_diff('minute', TIME '10:00:50', TIME '10:01:10');
SELECT time_bucket(INTERVAL 1 WEEK, d), time_bucket(INTERVAL 5 MONTH, d), time_bucket(INTERVAL 7 HOUR, ts), time_bucket('15 minutes', ts) FROM t;
SELECT time_bucket(INTERVAL 1 DAY, ts, INTERVAL 14 HOUR), time_bucket(INTERVAL 2 DAY, ts, TIMESTAMP '2024-01-02 01:00:00') FROM t;
SELECT strftime(ts, '%Y-%m-%d %H:%M:%S.%f|%g|%-d %b|%j|%I%p'), strftime('%A %x', d), strftime(d, '%H:%M') FROM t;
SELECT strptime('03/02/2024', '%d/%m/%Y'), strptime('2024-03', '%Y-%m'), strptime('2024-01-01 10', '%Y-%m-%d %H'), strptime('5.25', '%S.%f');
SELECT try_strptime('x', '%Y'), try_strptime('Feb 3, 2024 1:05 PM', '%b %-d, %Y %-I:%M %p'), epoch(strptime('2024-01-01 10:00 +02:00', '%Y-%m-%d %H:%M %z'));
SELECT ts + INTERVAL (n) DAY, d + n * INTERVAL 90 MINUTE, ts - to_months(n), date_add(d, INTERVAL 1 HOUR), ts + to_seconds(1.5) FROM t;
SELECT n, count(*) OVER (ORDER BY d RANGE BETWEEN INTERVAL 4 YEARS PRECEDING AND CURRENT ROW) FROM t;
SELECT year(d), count(*) FROM t WHERE month(d) = 1 GROUP BY year(d) ORDER BY year(d);
SELECT count(*) FROM range(day(DATE '2024-01-03'));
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
