SELECT to_char(day, '%Y-%m'), count(*) FROM t GROUP BY 1;
SELECT id, to_char(day, '%A, %B %-d, %Y %H:%M'), to_char(day, 'no field') FROM t;
SELECT id, to_char(moment, '%F %T%.f'), to_char(zoned, '%I:%M %p %:z'), to_char(time, '%H%M%S%.6f'), to_char(long_day, '%G-W%V-%u') FROM kinds;
SELECT id, to_timestamp(small), to_timestamp(real / 3), to_timestamp(price), to_timestamp_seconds(sparse / 1000), to_timestamp_millis(sparse), to_timestamp_micros(real), to_timestamp_nanos(price) FROM t;
SELECT id, to_timestamp(utc), to_timestamp_seconds(moment), to_timestamp(d64), to_date(zoned), to_date(long_day), to_date(small), to_date(d32) FROM kinds;
SELECT date_trunc('minute', to_timestamp_seconds(id * 7)), count(*) FROM t GROUP BY 1;
SELECT iso, to_date(left(iso, 10)), to_timestamp(iso), to_timestamp_millis(iso || '.4567'), to_timestamp_seconds(iso || '.5+01:00') FROM numerals;
SELECT european, to_date(european, '%d/%m/%Y'), to_timestamp_seconds(european, '%d/%m/%Y') FROM numerals;
SELECT logged, to_timestamp_millis(logged, '%b %d %Y %I:%M:%S%.f %p %z'), to_date(logged, '%b %d %Y %I:%M:%S%.f %p %#z') FROM numerals;
-- The host tries the second format.
SELECT european, to_date(european, '%m/%d/%Y', '%d/%m/%Y') FROM numerals;
SELECT id, make_date(2000 + small, id % 12 + 1, id % 28 + 1), make_date(2024, 2, id % 29 + 1) FROM t;
-- error: Unable to parse date from 2023, 2, 29
SELECT make_date(2023, 2, id % 29 + 1) FROM t;
-- error: Error parsing timestamp from '31/4/2024' using format '%d/%m/%Y'
SELECT to_date(substr(iso, 9, 2) || '/4/2024', '%d/%m/%Y') FROM numerals;
-- error: Failed to convert
SELECT to_char(day, '%Y') FROM extremes WHERE i8 = 127;
-- error: exceeds the representable
SELECT to_timestamp(i64) FROM extremes;
