CREATE TABLE t (x DOUBLE, ts TIMESTAMP, s VARCHAR) AS VALUES (0.1, '2024-01-01', 'b'), (0.2, '2024-01-02', NULL);

-- rows: s|b|NULL|50.00, ts|2024-01-01T00:00:00|2024-01-01T12:00:00|0.00, x|0.1|0.15000000000000002|0.00
SELECT column_name, min, avg, null_percentage FROM (SUMMARIZE t);

-- rows: ts|Timestamp(µs)|2024-01-01T00:00:00|2024-01-02T00:00:00|2|2024-01-01T12:00:00|NULL|2024-01-01T06:00:00|2024-01-01T12:00:00|2024-01-01T18:00:00|2|0.00
SUMMARIZE SELECT ts FROM t;

-- rows: n|Int64|1|3|3|2.0|1.0|1.5|2.0|2.5|3|0.00
SUMMARIZE SELECT value AS n FROM range(1, 4);

-- rows: 12|4|4
SELECT count(*), min(count), max(count) FROM (SUMMARIZE FROM t a, t b, t c, t d WHERE a.x = c.x AND b.x = d.x);
