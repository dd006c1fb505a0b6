-- A web server's log, for DuckDB to generate. `draw` is even over [0, 1), and `skewed` makes small
-- numbers common, about as Zipf's law does.
CREATE OR REPLACE MACRO draw(seed, salt) AS (hash(seed::BIGINT * 64 + salt) >> 11) / 2 ** 53;
CREATE OR REPLACE MACRO skewed(seed, salt, size) AS floor(size ** draw(seed, salt))::BIGINT;
CREATE OR REPLACE MACRO pick(choices, seed, salt) AS choices[skewed(seed, salt, len(choices) + 1)];
CREATE OR REPLACE MACRO word(seed, salt) AS
    pick(['news', 'shop', 'video', 'map', 'mail', 'погода', 'forum', 'café', '旅行', 'help'], seed, salt)
    || substr(hex(hash(skewed(seed, salt + 1, 5000))), 1, 4);
CREATE OR REPLACE MACRO address(page) AS
    'https://' || word(page // 7, 20) || '.example/' || word(page, 22) || '/' || hex(hash(page))
    || CASE WHEN page % 5 = 0 THEN '?from=' || word(page, 24) ELSE '' END;

-- All the threads share the scan of a table, and only one reads a range.
CREATE TEMPORARY TABLE numbers AS FROM range($rows) AS numbers(i);

SELECT
    i AS hit_id,
    TIMESTAMP '2025-07-01' + to_seconds(i * 2592000 // $rows) AS at_time,
    epoch(at_time)::BIGINT AS unix_time,
    (hash(visitor) >> 1)::BIGINT AS user_id,
    (hash(visitor, 1) % 2 ** 31)::INT AS client_ip,
    skewed(visitor, 2, 9000)::INT AS region_id,
    skewed(page, 3, 6000)::INT AS site_id,
    address(page) AS url,
    word(page, 4) || ' ' || word(page, 6) || ' - ' || word(page // 3, 8) AS title,
    CASE WHEN draw(i, 10) < 0.6 THEN address(skewed(i, 11, $rows // 4)) END AS referrer,
    CASE WHEN draw(i, 12) < 0.13 THEN word(phrase, 13) || ' ' || word(phrase, 15) ELSE '' END AS search_phrase,
    pick(['Chrome', 'Safari', 'Firefox', 'Edge', 'Opera', 'curl'], visitor, 17) AS browser,
    pick(['Android', 'Windows', 'iOS', 'macOS', 'Linux'], visitor, 18) AS os,
    pick([1920, 390, 1366, 412, 2560, 1440], visitor, 19)::SMALLINT AS screen_width,
    pick([200, 200, 200, 200, 304, 404, 301, 500], i, 26)::SMALLINT AS status,
    CASE WHEN draw(i, 27) < 0.01 THEN skewed(i, 28, 40) ELSE 0 END::SMALLINT AS campaign_id,
    skewed(i, 29, 5e6)::INT AS bytes_sent,
    skewed(i, 30, 3e4)::INT AS response_ms,
    draw(i, 31) < 0.07 AS is_refresh
FROM (
    SELECT i, skewed(i, 0, $rows) AS visitor, skewed(i, 1, $rows) AS page, skewed(i, 32, $rows) AS phrase
    FROM numbers
)
