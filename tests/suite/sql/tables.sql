-- Every column but `id` has NULLs. `word` gets a dictionary and `text`, when cached, does not.
-- Floats are quarters, so that their sums are exact in any order.
CREATE TABLE t AS
SELECT
    i AS id,
    CASE WHEN i % 7 <> 3 THEN CAST(r % 100 - 50 AS INT) END AS small,
    CASE WHEN i % 11 <> 4 THEN (r % 900 - 450) * 10000000019 END AS sparse,
    CASE WHEN i % 13 <> 5 THEN CAST(CAST(r % 200000 - 50000 AS DECIMAL(15, 2)) / 100 AS DECIMAL(15, 2)) END AS price,
    CASE WHEN i % 17 <> 6 THEN (r % 4001 - 2000) / 4.0 END AS real,
    CASE WHEN i % 5 <> 1 THEN r % 3 = 0 END AS flag,
    CASE WHEN i % 19 <> 7 THEN CAST(CAST(r % 40000 - 15000 AS INT) AS DATE) END AS day,
    CASE WHEN i % 23 <> 8 THEN ['', 'ant', 'Ant', 'antler', 'bee', 'émeu', '50%', '蜂'][r % 8 + 1] END AS word,
    CASE WHEN i % 29 <> 9 THEN repeat('pre', r % 7) || r || ['', 'é', '_x', ' 蜂 '][i % 4 + 1] END AS text
FROM (SELECT i, i * i * 2654435761 % 4294967291 AS r FROM generate_series(1, 5000) AS g(i));

CREATE TABLE u AS
SELECT id * 3 AS id, small, sparse, price, real, word, text FROM t WHERE id % 16 = 0;

CREATE TABLE extremes AS
SELECT
    CAST(column1 AS TINYINT) AS i8,
    CAST(column2 AS INT) AS i32,
    CAST(column3 AS BIGINT) AS i64,
    CAST(column4 AS BIGINT UNSIGNED) AS u64,
    CAST(column5 AS DECIMAL(38, 2)) AS wide,
    CAST(column6 AS DOUBLE) AS f64,
    CAST(CAST(column7 AS INT) AS DATE) AS day
FROM (VALUES
    ('-128', '-2147483648', '-9223372036854775808', '0', '-999999999999999999999999999999999999.99', '-inf', '-96465293'),
    ('127', '2147483647', '9223372036854775807', '18446744073709551615', '999999999999999999999999999999999999.99', 'inf', '95026237'),
    ('-1', '-1', '-1', '9223372036854775808', '-0.05', 'NaN', '-96465292'),
    ('0', '0', '0', '1', '0.15', '-0.0', '95026236'),
    ('1', '1', '4294967296', '4294967295', '184467440737095516.16', '0.0', '11016'),
    (NULL, NULL, NULL, NULL, NULL, NULL, NULL));

CREATE TABLE nothing AS SELECT * FROM t WHERE false;

-- One column for each of the other types.
CREATE TABLE kinds AS
SELECT
    id,
    small,
    to_timestamp_nanos(sparse * 400003 + id) AS moment,
    arrow_cast(sparse / 1000 + small, 'Timestamp(Second, Some("+05:30"))') AS zoned,
    arrow_cast(sparse + small, 'Timestamp(Millisecond, Some("UTC"))') AS utc,
    arrow_cast(abs(sparse) % 86400000000, 'Time64(Microsecond)') AS time,
    arrow_cast(sparse / 100, 'Duration(Millisecond)') AS duration,
    arrow_cast(day, 'Date64') AS long_day,
    arrow_cast(price, 'Decimal32(7, 2)') AS d32,
    arrow_cast(price, 'Decimal64(12, 3)') AS d64,
    arrow_cast(word, 'Dictionary(Int8, Utf8)') AS coded,
    arrow_cast(text, 'Dictionary(Int32, Utf8)') AS coded_text,
    arrow_cast(small, 'Dictionary(Int16, Int32)') AS coded_number,
    CAST(text AS BYTEA) AS bytes,
    arrow_cast(word, 'LargeUtf8') AS large,
    CASE WHEN id % 9 <> 0 THEN [id, small] END AS list,
    CASE WHEN id % 10 <> 0 THEN named_struct('n', small, 'inner', named_struct('word', word, 'ids', [id])) END AS nested
FROM t;

-- More distinct strings than a dictionary takes, with some that are awkward.
CREATE TABLE phrases AS
SELECT
    i AS id,
    ['', ' ', 'ΟΔΟΣ', 'Σ', 'aΣ''b', 'aΣ. ', 'İß', 'K', '-', '+', 'x,y,,z', '%_\'][i % 12 + 1] || i || ['', 'Σ', ' ', 'ΑΣ'][i % 5 + 1] AS phrase,
    ['', ' ', '1', ',', 'Σ', '%1_', '%\_%', 'x,'][i % 9 + 1] AS part,
    i % 13 - 6 AS n
FROM generate_series(1, 6000) AS g(i);

CREATE TABLE numerals AS
SELECT
    CASE WHEN i < 8 THEN ['true', 'false', 'Yes', '-0', 'NaN', '', '-'][i]
        ELSE ['', '-', '', '+', '0', ' ', '.'][i % 7 + 1] || (i * i * i % 10007 * i) || ['', '.5', '.125', '.', 'e-3', '.995', '.00000000000000049'][i % 11 % 7 + 1] END AS s,
    lpad(CAST(i * 7 % 900 + 1500 AS VARCHAR), 4, '0') || '-' || lpad(CAST(i % 13 AS VARCHAR), 2, '0') || '-' || lpad(CAST(i % 32 AS VARCHAR), 2, '0')
        || ['', '', ' 23:59:59', 'T01:02:03.4567', 'T24:00:00', 'T00:00:60', ' 10:00:00Z', 'T10:00:00.', ' 10:00:00.0000000019'][i % 9 + 1] AS stamp,
    to_char(from_unixtime(1711800000 + i * 3607), '%F %T') AS iso,
    to_char(from_unixtime(i * i * 80 - 1000000000), ['%-d/%-m/%Y', '%d/%m/%Y', ' %e/%m/%Y'][i % 3 + 1]) AS european,
    to_char(to_timestamp_micros(i * i * 80000001 - 1000000000000000), ['%b %d %Y %I:%M:%S%.f %p -0330', '%b %e %Y %l:%M:%S %P +14:00'][i % 2 + 1]) AS logged
FROM generate_series(1, 7000) AS g(i);

-- Lists of every kind of element, with NULLs at every level.
CREATE TABLE baskets AS
SELECT
    id, small,
    CASE WHEN id % 8 <> 0 THEN array_slice([small, id % 5, NULL, -7], 1, id % 5) END AS numbers,
    CASE WHEN id % 9 <> 0 THEN array_slice([word, text, 'É' || (id % 3)], 1, id % 4) END AS words,
    array_slice([price, -price], 1, id % 3) AS prices,
    CASE WHEN id % 13 <> 0 THEN arrow_cast([real, 0.25 * (id % 9), small / 4.0], 'FixedSizeList(3, Float32)') END AS vector,
    array_slice([
        named_struct('sku', word, 'count', small, 'cost', real, 'tags', [text], 'sold', day, 'new', flag),
        NULL,
        named_struct('sku', text, 'count', 1, 'cost', 0.5, 'tags', [word, 'x'], 'sold', NULL, 'new', true)
    ], 1, id % 4) AS items,
    CASE WHEN id % 6 <> 0 THEN map(['k'], [id]) END AS pairs,
    CASE WHEN id % 7 <> 0 THEN INTERVAL '1 month 2 hours' END AS span,
    [arrow_cast(price, 'Decimal256(50, 2)')] AS huge
FROM t WHERE id <= 700;
