SELECT word, round(covar_samp(real, small), 4), round(covar_pop(real, small), 4), regr_count(real, small) FROM t GROUP BY word;
SELECT round(regr_slope(real, id), 8), round(regr_intercept(real, id), 4), round(regr_avgx(real, id), 4), round(regr_avgy(real, id), 4) FROM t;
SELECT flag, round(regr_sxx(real, small), 2), round(regr_syy(real, small), 0), round(regr_sxy(real, small) FILTER (WHERE id > 99), 1) FROM t GROUP BY ROLLUP (flag);
-- Groups of no pairs, of one, and of one value of x.
SELECT id, covar_samp(real, small), covar_pop(real, small), regr_slope(real, small), regr_count(real, small) FROM u GROUP BY id;
SELECT small, regr_slope(real, small), regr_intercept(real, small) FROM t GROUP BY small;
-- Values that are large and close together.
SELECT flag, round(covar_pop(real + 1e9, small + 1e9), 1) FROM t GROUP BY flag;
-- More accumulators than one kernel takes.
SELECT flag, sum(id), round(covar_pop(real, id), 2), round(covar_pop(small, id), 2), round(covar_pop(small, real), 2), round(covar_pop(price, real), 1) FROM t GROUP BY flag;
SELECT id, round(covar_pop(real, id) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) / 7, 1) + 0 FROM u;
