CREATE TABLE t (g INT, s VARCHAR, x DOUBLE, k INT) AS VALUES
    (1, 'a', 1.5, 10), (1, NULL, 2.5, 30), (1, 'c', NULL, NULL), (1, 'c', 0.5, 20), (2, 'd', 4, 5), (2, 'e', 5, 6),
    (2, 'e', 7, 7), (3, NULL, NULL, NULL);

-- rows: 1|c|a|NULL|2.5|false, 2|e|d|e|7.0|false, 3|NULL|NULL|NULL|NULL|true
SELECT g, arg_max(s, k), arg_min(s, k), arg_max_null(s, k), max_by(x, k), argmin(k, s) IS NULL FROM t GROUP BY g;

-- rows: e|20|[c, a]|[5, 6, 7]|[30]
SELECT arg_max(s, k) FILTER (WHERE g = 2), arg_min(k, x), arg_max(s, k, 2), min(k, 3), max(k, 1) FROM t;

-- rows: 10|a|10, 20|a|20, 5|e|5, 6|e|5, 7|e|6
SELECT k, arg_max(s, x) OVER (PARTITION BY g), arg_min(k, x) OVER (ORDER BY k ROWS 1 PRECEDING) FROM t WHERE k < 25;

-- rows: 1|a|2.5|c, 2|d|7.0|e, 3|NULL|NULL|NULL
SELECT g, first(s ORDER BY k), last(x ORDER BY k NULLS FIRST), any_value(s ORDER BY k DESC NULLS LAST) FROM t GROUP BY g;

-- rows: 1|1|0.5|1
SELECT first(g), last(g), any_value(x), arbitrary(g) FROM t WHERE s = 'c';

-- rows: 10|NULL|a|c, 20|NULL|c|c, 30|NULL|NULL|NULL
SELECT k, first(s) OVER w, last(s) OVER w, any_value(s) OVER w FROM t WHERE k > 7 WINDOW w AS (ORDER BY k DESC);

-- rows: 1|3|3|0|3, 2|1|1|2|3, 3|NULL|NULL|NULL|0
SELECT g, count_if(k > 6), sum((k > 6)::INT), countif(k % 2 = 1), approx_count_distinct(x) FROM t GROUP BY g;

-- rows: 2, 1
SELECT g FROM t GROUP BY g HAVING count_if(k > 5) > 1 ORDER BY arg_max(x, k) DESC;

-- rows: 1|c, 2|e, 3|NULL
SELECT g, mode(s) FROM t GROUP BY g;

-- rows: 2|NULL|1|4, 3|d|2|3, 4|NULL|3|1
SELECT g + 1, mode(s) FILTER (WHERE k < 6), mode(g), count(*) FROM t GROUP BY ALL;

-- rows: 1
SELECT mode() WITHIN GROUP (ORDER BY g) FROM t;

-- rows: NULL|NULL|NULL|NULL|NULL
SELECT mode(k), quantile_disc(k, 0.5), quantile_cont(k, [0.5]), count_if(k > 1), list(k) FROM t WHERE g > 9;

-- rows: 1|1|20, 2|2|6, 3|3|NULL, NULL|1|7
SELECT g, mode(g), quantile_disc(k, 0.5) FROM t GROUP BY ROLLUP (g);

-- rows: 5|e|5, 6|e|5, 7|e|6
SELECT k, mode(s) OVER (PARTITION BY g), quantile_disc(k, 0.5) OVER (ORDER BY k ROWS 2 PRECEDING) FROM t WHERE g = 2;

-- rows: [5, 7, 10, 30]|c|20
SELECT quantile_disc(k, [0, 0.5, 0.51, 1]), quantile(s, 0.5), percentile_disc(0.25) WITHIN GROUP (ORDER BY k DESC) FROM t;

-- rows: 1|1.5|30|60, 2|5.0|6|18, 3|NULL|NULL|NULL
SELECT g, percentile_disc(0.5) WITHIN GROUP (ORDER BY x), quantile_disc(k, 0.9) FILTER (WHERE x < 6), sum(k) FROM t GROUP BY g;

-- rows: 3|21
SELECT quantile_disc(n, 0.1), quantile_disc(n, 0.7) FROM generate_series(1, 30) AS numbers(n);

-- rows: 1|[1.0, 1.5]|1.5|2.5, 2|[4.5, 5.0]|5.0|7.0, 3|NULL|NULL|NULL
SELECT g, quantile_cont(x, [0.25, 0.5]), quantile_cont(x, 0.5), approx_quantile(x, 1) FROM t GROUP BY g;

-- rows: [4.75, 0.5]
SELECT percentile_cont([0.25, 1]) WITHIN GROUP (ORDER BY x DESC) FROM t;

-- rows: [5, 6, 7]|d,e,e|5,6,7
SELECT list(k ORDER BY k), string_agg(s ORDER BY k), group_concat(k ORDER BY k) FROM t WHERE g = 2;

-- rows: a-c-d-e
SELECT listagg(DISTINCT s, '-' ORDER BY s) FROM t;

-- rows: 1.0|5.944|5.5
SELECT variance(k), round(geomean(k), 3), round(weighted_avg(x, k), 3) FROM t WHERE g = 2;

-- error: arg_max takes a value, a key, and perhaps a count
SELECT arg_max(s) FROM t;

-- error: quantile_disc takes constant fractions from 0 to 1
SELECT quantile_disc(k, 2) FROM t;

-- error: max takes a constant count above zero
SELECT max(k, g) FROM t;

-- error: mode cannot take an aggregate or a window function
SELECT mode(max(k)) FROM t;

-- rows: 5|d|6.0, 6|d|6.0, 7|d|6.0
SELECT k, last_value(nullif(s, 'e') IGNORE NULLS) OVER (ORDER BY k), first_value(1 + nullif(x, 4) IGNORE NULLS) OVER ()
FROM (FROM t WHERE g = 2 AND x < 6 UNION ALL SELECT 2, 'e', NULL, 7);

-- rows: 1|60, 2|18, 3|18
SELECT g, last_value(sum(k) IGNORE NULLS) OVER (ORDER BY g) FROM t GROUP BY g;
