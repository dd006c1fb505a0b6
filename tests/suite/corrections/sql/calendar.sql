CREATE TABLE hours AS SELECT n, TIMESTAMP '2023-01-25' + n * INTERVAL '7 hours' AS local
FROM (SELECT unnest(range(0, 240)) AS n UNION ALL SELECT NULL UNION ALL SELECT 100) AS numbers;

-- rows: 2725289|321872173|1900258|1907187|629575
SELECT sum(behind * n), sum(ahead * n), sum(before * n), sum(earliest * n), sum(turned * n) FROM (
    SELECT n, count(*) OVER (ORDER BY local RANGE INTERVAL '1 month' PRECEDING) AS behind,
        sum(n) OVER (ORDER BY local RANGE BETWEEN CURRENT ROW AND INTERVAL '1 month' FOLLOWING) AS ahead,
        max(n) OVER (ORDER BY local RANGE BETWEEN UNBOUNDED PRECEDING AND INTERVAL '1 month' PRECEDING) AS before,
        first_value(n) OVER (ORDER BY local RANGE INTERVAL '1 month' PRECEDING) AS earliest,
        count(n) FILTER (WHERE n % 3 > 0) OVER (PARTITION BY n % 2 ORDER BY local DESC RANGE INTERVAL '1 month' PRECEDING) AS turned
    FROM hours
) AS framed;

-- rows: 1, 1, 3
SELECT count(*) OVER (ORDER BY t RANGE INTERVAL '1 month' PRECEDING)
FROM (VALUES (TIMESTAMP '2023-02-28 12:00:00'), (TIMESTAMP '2023-03-29 23:00:00'), (TIMESTAMP '2023-03-30 01:00:00')) AS v(t);

SET TIME ZONE 'America/New_York';

-- rows: 1, 1
SELECT count(*) OVER (ORDER BY t RANGE INTERVAL '1 day' PRECEDING)
FROM (VALUES (TIMESTAMPTZ '2024-03-09 02:30:00'), (TIMESTAMPTZ '2024-03-11 02:30:00')) AS v(t);

-- rows: 2325230|270647868
SELECT sum(behind * n), sum(ahead * n) FROM (
    SELECT n, count(*) OVER (ORDER BY t RANGE INTERVAL '1 day' PRECEDING) AS behind,
        sum(n) OVER (ORDER BY t RANGE BETWEEN INTERVAL '1 hour' FOLLOWING AND INTERVAL '1 day' FOLLOWING) AS ahead
    FROM (SELECT n, TIMESTAMPTZ '2024-03-09' + n * INTERVAL '17 minutes' AS t FROM hours) AS spring
) AS framed;

-- rows: 1700000000|17|1710036000, 1710036000|21|1710036000, NULL|NULL|1710036000
SELECT extract(epoch FROM to_timestamp(s))::BIGINT, extract(hour FROM to_timestamp(s)), extract(epoch FROM to_timestamp(1710036000))::BIGINT
FROM (VALUES (1700000000), (1710036000), (NULL)) AS v(s);

-- rows: 24
SELECT count(*) FROM generate_series(TIMESTAMPTZ '2024-03-10', TIMESTAMPTZ '2024-03-11', INTERVAL '1 hour');

-- rows: 12
SELECT count(*) FROM range(DATE '2024-03-10', TIMESTAMP '2024-03-10 12:00:00', INTERVAL '1 hour');

-- rows: -28|-18|-53|-52|-52500|-52500000, 2|5|6|7|7500|7500000, NULL|NULL|NULL|NULL|NULL|NULL
SELECT extract(day FROM d), extract(hour FROM d), extract(minute FROM d), date_part('seconds', d), extract(millisecond FROM d), extract(microsecond FROM d)
FROM (SELECT TIMESTAMP '2024-01-03 05:06:07.5' - t AS d FROM (VALUES (TIMESTAMP '2024-01-01'), (TIMESTAMP '2024-02-01'), (NULL)) AS v(t)) AS differences;

SET TIME ZONE '+00:00';
