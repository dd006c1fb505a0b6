SELECT id, abs(small), abs(price), abs(real), signum(real), isnan(real), iszero(real), iszero(price), nanvl(real, 1) FROM t;
SELECT id, round(real), round(real, 1), round(real, -1), ceil(real), floor(real), trunc(real), trunc(real, 1), round(CAST(real AS REAL), 1) AS single FROM t;
SELECT id, round(price), round(price, 1), round(price, -2), round(price, 5), ceil(price), floor(price), trunc(price, 1), round(small, -1) FROM t;
SELECT abs(f64), signum(f64), isnan(f64), nanvl(f64, 2), round(f64), trunc(f64), abs(wide), round(wide, 1), CAST(f64 AS BOOLEAN) FROM extremes;
SELECT id, sqrt(abs(real)), degrees(real), radians(real), round(ln(id), 6), round(log(2, id + 0.5), 6), round(power(real, 2), 3), round(sin(real) + atan2(real, 3), 6) FROM t;
SELECT id, greatest(small, id % 50, 7), least(word, text), nullif(small, 3), nullif(word, 'ant'), coalesce(word, text, '?') FROM t;
SELECT greatest(f64, 0.0), least(f64, 0.0), nullif(f64, 0.0), CASE f64 WHEN 0.0 THEN 1 END FROM extremes;
SELECT id, small & 12, sparse | id, small ^ -1, sparse << (id % 70), small >> 2 FROM t;
SELECT id, small IN (1, 2, 3, 5, 8, 13, 21, 34, -1, -2, -3, -5, -8, -13, -21, -34, 49, -50, 99), real NOT IN (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, -17.25, small) FROM t;
SELECT id, d32 + d32, d32 * arrow_cast(2, 'Decimal32(1, 0)'), d64 - d64 / arrow_cast(7, 'Decimal64(2, 0)'), -d32, d32 < d64, round(d64, 1) FROM kinds;
-- error: overflow on abs
SELECT abs(i32) FROM extremes;
-- error: square root of a negative number
SELECT sqrt(real) FROM t;
-- error: zero raised to a negative power
SELECT power(small, -1) FROM t;
-- error: Overflow
SELECT d32 * d32 FROM kinds;
-- Whole powers that a double holds exactly.
SELECT id, power(real, 2), power(real, 3), power(2.0, small), power(10.0, id % 23), power(-0.5, small) FROM t;
