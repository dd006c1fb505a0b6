-- Half hours around the changes of 2018, in which São Paulo skipped a midnight and repeated the hour before one.
WITH z AS (SELECT id, from_unixtime(CASE WHEN id % 2 = 0 THEN 1518800000 ELSE 1541200000 END + id % 199 * 1800, 'America/Sao_Paulo') AS ts FROM t)
SELECT id, date_part('hour', ts), date_part('dow', ts), date_trunc('hour', ts), date_trunc('day', ts), date_trunc('week', ts), date_bin(INTERVAL '1 day', ts), CAST(ts AS DATE), CAST(ts AS TIME) AS time, to_local_time(ts), to_char(ts, '%F %R %z'), ts + INTERVAL '1 hour' FROM z;
SELECT date_trunc('month', from_unixtime(sparse / 1000, 'Europe/Oslo')), count(*) FROM t GROUP BY 1;
SELECT id, from_unixtime(small * 8640000 + 43200, 'America/New_York') + INTERVAL '5 months 3 days 2 hours', from_unixtime(small * 8640000 + 43200, 'Europe/Oslo') - INTERVAL '100 days' FROM t;
SELECT id, arrow_cast(day, 'Timestamp(Second, Some("Asia/Kolkata"))') FROM t WHERE day > DATE '1950-01-01';
SELECT iso, arrow_cast(iso, 'Timestamp(Microsecond, Some("Europe/Oslo"))') AS parsed FROM numerals WHERE iso NOT LIKE '% 02:%';
-- These are NULL in Arrow where the clocks change, and have a value in a session.
SELECT id, arrow_try_cast(from_unixtime(1711800000 + id * 3607), 'Timestamp(Millisecond, Some("Europe/Oslo"))') FROM t;
SELECT iso, stamp, arrow_try_cast(iso, 'Timestamp(Second, Some("Europe/Oslo"))') AS a, arrow_try_cast(stamp, 'Timestamp(Second, Some("Europe/Oslo"))') AS b FROM numerals;
