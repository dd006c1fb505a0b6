SELECT id, date_part('isoyear', day), date_part('week', day), date_part('doy', day), date_part('dow', day), date_part('isodow', day), date_part('hour', day), date_part('epoch', day) FROM t;
SELECT date_part('year', day), date_part('doy', day), date_part('dow', day), TRY_CAST(day AS TIMESTAMP) FROM extremes;
SELECT id, date_part('year', moment), date_part('day', moment), date_part('minute', moment), date_part('millisecond', moment), date_part('nanosecond', moment), date_part('epoch', moment) FROM kinds;
SELECT id, date_part('month', zoned), date_part('hour', zoned), date_part('second', utc), date_part('microsecond', time), date_part('quarter', long_day), date_part('day', duration), date_part('epoch', duration) FROM kinds;
SELECT id, date_trunc('year', moment), date_trunc('quarter', utc), date_trunc('month', zoned), date_trunc('week', moment), date_trunc('day', zoned), date_trunc('hour', zoned), date_trunc('second', moment), date_trunc('minute', time) FROM kinds;
SELECT id, date_bin(INTERVAL '15 minutes', moment), date_bin(INTERVAL '3 days', zoned, TIMESTAMP '2001-02-03 04:05:06'), date_bin(INTERVAL '5 months', utc, TIMESTAMP '2000-01-31 12:00:00') FROM kinds;
SELECT id, day + INTERVAL '1 month', day - INTERVAL '13 months 2 days', day + INTERVAL '36 hours', day + small, day - DATE '2000-02-29' FROM t;
SELECT id, moment + INTERVAL '1 year 1 second', zoned - INTERVAL '1 month 0.5 seconds', time + INTERVAL '5 hours', long_day + INTERVAL '2 months', moment - TIMESTAMP '1999-12-31', utc + duration, duration - duration FROM kinds;
SELECT id, CAST(moment AS DATE), CAST(zoned AS DATE), CAST(zoned AS TIME) a, CAST(long_day AS DATE), CAST(long_day AS TIMESTAMP) b, CAST(utc AS BIGINT), arrow_cast(moment, 'Timestamp(Second, Some("-08:00"))') c, to_unixtime(utc), from_unixtime(id) FROM kinds;
SELECT date_trunc('year', day), count(*), min(day + INTERVAL '1 day') FROM t WHERE day < TIMESTAMP '2020-01-01 12:00:00' GROUP BY 1;
SELECT id, day + INTERVAL '19 months' - INTERVAL '17 days' - INTERVAL '19 hours 4 months' + INTERVAL '1 month' - INTERVAL '2 months' FROM t;
SELECT id, moment - TIMESTAMP '1970-01-02' > INTERVAL '30 minutes', moment - TIMESTAMP '1970-01-01' < INTERVAL '1 day', INTERVAL '-1 month 3 days' >= duration, duration - duration = INTERVAL '0 seconds' FROM kinds;
-- error: out of range
SELECT moment + INTERVAL '280 years' FROM kinds;
-- error: exceeds the representable
SELECT CAST(day AS TIMESTAMP(9)) FROM extremes;
SELECT id, time - TIME '12:00:00' > INTERVAL '1 hour', CAST(duration AS INTERVAL) <= INTERVAL '90 minutes' FROM kinds;
SELECT id, duration + INTERVAL '1 day' > INTERVAL '30 hours', time - CAST(moment AS TIME) < INTERVAL '1 hour' FROM kinds;
SELECT id, utc + (duration - INTERVAL '1 month') FROM kinds;
