SELECT id, small + 1, small * sparse, sparse - id, sparse / 7, small % 7, -small FROM t;
SELECT id, price + small, price * price, price / 3, price % 7, price * (1 - price) * (1 + price) FROM t;
SELECT id, real * 0.1 + real, real / 3, real % 7, real + small, CAST(real AS FLOAT) / CAST(7 AS FLOAT) FROM t;
SELECT id, CAST(price AS INT) a, CAST(price AS DECIMAL(10, 1)) b, CAST(price AS DOUBLE) c, CAST(real AS INT) d, CAST(real AS DECIMAL(10, 1)) e FROM t;
SELECT id, TRY_CAST(sparse AS INT), TRY_CAST(small AS TINYINT UNSIGNED), TRY_CAST(price AS DECIMAL(4, 2)) FROM t;
SELECT id, extract(year FROM day), extract(quarter FROM day), extract(month FROM day), extract(day FROM day) FROM t;
SELECT extract(year FROM day), extract(month FROM day), extract(day FROM day) FROM extremes;
-- Integers wrap at their type's width.
SELECT i8 + i8, i8 * i8, i32 + i32, i32 * i32, i64 + i64, i64 * i64, u64 + u64, u64 * u64, -i64, i64 % -1 FROM extremes;
SELECT CAST(wide AS DOUBLE) a, TRY_CAST(wide AS BIGINT) b, TRY_CAST(f64 AS BIGINT) c, CAST(u64 AS DOUBLE) d, TRY_CAST(wide AS DECIMAL(38, 1)) e FROM extremes;
-- A branch that is not taken cannot fail.
SELECT id, CASE WHEN small <> 0 THEN id / small END FROM t;
-- error: Divide by zero
SELECT id / small FROM t;
-- error: Divide by zero
SELECT sum(price / small) FROM t;
-- error: Overflow happened on: -9223372036854775808 / -1
SELECT i64 / -1 FROM extremes;
-- error: Overflow happened on
SELECT wide * wide FROM extremes;
-- error: Can't cast value
SELECT CAST(sparse AS INT) FROM t;
