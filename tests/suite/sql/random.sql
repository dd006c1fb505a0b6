-- Each bound is over six standard deviations from the mean.
SELECT count(*) BETWEEN 360 AND 640 FROM t WHERE random() < 0.1;
SELECT count(DISTINCT r), min(r) >= 0, max(r) < 1, avg(r) BETWEEN 0.47 AND 0.53 FROM (SELECT random() AS r FROM t);
SELECT count(*) BETWEEN 1050 AND 1450 FROM (SELECT random() AS a, random() AS b FROM t) WHERE a < 0.5 AND b < 0.5;
-- A number is the same wherever it is read.
SELECT max(r) < 0.5 FROM (SELECT r FROM (SELECT id, random() AS r FROM t) WHERE r < 0.5 ORDER BY id LIMIT 1000);
SELECT max(r) < 0.1 FROM (SELECT random() AS r, id FROM t ORDER BY r LIMIT 10);
-- A row has one number before a join that multiplies it, and each of its matches has one afterwards.
SELECT count(DISTINCT a.r) = count(DISTINCT a.id), count(*) FROM (SELECT id, small, random() AS r FROM u) a JOIN t ON a.small = t.small;
SELECT count(DISTINCT r), count(*) FROM (SELECT random() AS r FROM u JOIN t ON u.small = t.small);
