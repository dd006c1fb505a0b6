CREATE TABLE n (k INT, t TINYINT, i INT, b BIGINT)
AS VALUES (1, 127, 2147483647, 9223372036854775807), (1, -128, 1, 1), (2, 1, -2147483648, -5);

-- error: overflow
SELECT t + t FROM n;

-- error: overflow
SELECT i * i FROM n;

-- error: overflow
SELECT -i FROM n;

-- error: overflow
SELECT b + 1 FROM n;

-- error: overflow
SELECT count(*) FROM n WHERE -2 - b < 0;

-- error: overflow
SELECT 9223372036854775807 + 1;

-- error: overflow
SELECT k, sum(b) FROM n GROUP BY k;

-- error: overflow
SELECT sum(DISTINCT b) FROM n WHERE k = 1;

-- error: overflow
SELECT sum(b) OVER (PARTITION BY k) FROM n;

-- A sum may pass the limit on its way.
-- rows: 9223372036854775803
SELECT sum(b) FROM n;

-- rows: -4, 2
SELECT b + 1 FROM n WHERE b < 9;

-- rows: -10, 2, NULL
SELECT CASE WHEN b < 9 THEN b * 2 END FROM n;

-- rows: Int8|Int64
SELECT arrow_typeof(t + t), arrow_typeof(sum(i)) FROM n WHERE k = 2 GROUP BY t;

PREPARE next(BIGINT) AS SELECT b + $1 FROM n;

-- error: overflow
EXECUTE next(1);
CREATE TABLE long_decimals AS SELECT CAST('12345678901234567890' AS DECIMAL(38, 0)) AS d;
-- error: overflow
SELECT d * d FROM long_decimals;
-- rows: 24691357802469135780
SELECT d + d FROM long_decimals;

CREATE TABLE wide (d DECIMAL(76, 0)) AS VALUES (repeat('9', 76)), ('1');
-- error: overflow
SELECT sum(d) FROM wide;
-- error: overflow
SELECT d + d FROM wide;
-- rows: 1
SELECT sum(d) FROM wide WHERE d < 5;
CREATE TABLE no_rows AS SELECT 1 AS k WHERE false;
-- rows: none
SELECT (CASE WHEN k > 0 THEN -1 ELSE k END)::INT UNSIGNED FROM no_rows;
