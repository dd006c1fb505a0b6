CREATE TABLE t (g INT, s VARCHAR, x DOUBLE, k INT) AS VALUES
    (1, 'a', 1.5, 10), (1, NULL, 2.5, 30), (1, 'c', NULL, NULL), (1, 'c', 0.5, 20), (2, 'd', 4, 5), (2, 'e', 5, 6),
    (2, 'e', 7, 7), (3, NULL, NULL, NULL);
SELECT g, arg_max(s, k), arg_min(s, k), arg_max_null(s, k), max_by(x, k), argmin(k, s) IS NULL FROM t GROUP BY g;
SELECT arg_max(s, k) FILTER (WHERE g = 2), arg_min(k, x), arg_max(s, k, 2), min(k, 3), max(k, 1) FROM t;
SELECT k, arg_max(s, x) OVER (PARTITION BY g), arg_min(k, x) OVER (ORDER BY k ROWS 1 PRECEDING) FROM t WHERE k < 25;
SELECT g, first(s ORDER BY k), last(x ORDER BY k NULLS FIRST), any_value(s ORDER BY k DESC NULLS LAST) FROM t GROUP BY g;
SELECT first(g), last(g), any_value(x), arbitrary(g) FROM t WHERE s = 'c';
SELECT k, first(s) OVER w, last(s) OVER w, any_value(s) OVER w FROM t WHERE k > 7 WINDOW w AS (ORDER BY k DESC);
SELECT g, count_if(k > 6), sum((k > 6)::INT), countif(k % 2), approx_count_distinct(x) FROM t GROUP BY g;
SELECT g FROM t GROUP BY g HAVING count_if(k > 5) > 1 ORDER BY arg_max(x, k) DESC;
SELECT g, mode(s) FROM t GROUP BY g;
SELECT g + 1, mode(s) FILTER (WHERE k < 6), mode(g), count(*) FROM t GROUP BY ALL;
SELECT mode() WITHIN GROUP (ORDER BY g) FROM t;
SELECT mode(k), quantile_disc(k, 0.5), quantile_cont(k, [0.5]), count_if(k > 1), list(k) FROM t WHERE g > 9;
SELECT g, mode(g), quantile_disc(k, 0.5) FROM t GROUP BY ROLLUP (g);
SELECT k, mode(s) OVER (PARTITION BY g), quantile_disc(k, 0.5) OVER (ORDER BY k ROWS 2 PRECEDING) FROM t WHERE g = 2;
SELECT quantile_disc(k, [0, 0.5, 0.51, 1]), quantile(s, 0.5), percentile_disc(0.25) WITHIN GROUP (ORDER BY k DESC) FROM t;
SELECT g, percentile_disc(0.5) WITHIN GROUP (ORDER BY x), quantile_disc(k, 0.9) FILTER (WHERE x < 6), sum(k) FROM t GROUP BY g;
SELECT quantile_disc(n, 0.1), quantile_disc(n, 0.7) FROM generate_series(1, 30) AS numbers(n);
SELECT g, quantile_cont(x, [0.25, 0.5]), quantile_cont(x, 0.5), approx_quantile(x, 1) FROM t GROUP BY g;
SELECT percentile_cont([0.25, 1]) WITHIN GROUP (ORDER BY x DESC), quantile_cont(0.25) WITHIN GROUP (ORDER BY x DESC) FROM t;
SELECT list(k ORDER BY k), string_agg(s ORDER BY k), listagg(DISTINCT s, '-' ORDER BY s), group_concat(k ORDER BY k) FROM t WHERE g = 2;
SELECT variance(k), round(geomean(k), 3), round(weighted_avg(x, k), 3) FROM t WHERE g = 2;
-- error: arg_max takes a value, a key, and perhaps a count
SELECT arg_max(s) FROM t;
-- error: quantile_disc takes constant fractions from 0 to 1
SELECT quantile_disc(k, 2) FROM t;
