CREATE TABLE trades (id INT, k VARCHAR, t INT) AS VALUES (1, 'a', 1), (2, 'a', 4), (3, 'a', 7), (4, 'b', 4), (5, NULL, 4), (6, 'a', NULL), (7, 'c', 9);
CREATE TABLE quotes (k VARCHAR, t BIGINT, bid INT) AS VALUES ('a', 2, 20), ('a', 4, NULL), ('a', 6, 60), ('a', 6, 60), ('b', 5, 50), (NULL, 1, 10), ('a', NULL, 0);
SELECT id, q.t, bid FROM trades ASOF JOIN quotes AS q ON trades.k = q.k AND trades.t >= q.t;
SELECT id, q.t FROM trades AS a ASOF LEFT JOIN quotes AS q ON a.k = q.k AND a.t > q.t;
SELECT id, q.t FROM trades AS a ASOF JOIN quotes AS q ON q.t >= a.t AND q.k = a.k;
SELECT id, q.t FROM trades AS a ASOF JOIN quotes AS q ON a.t < q.t;
SELECT id, k, t, bid FROM trades ASOF LEFT JOIN quotes USING (k, t);
SELECT id, bid FROM trades AS a ASOF JOIN quotes AS q ON a.k = q.k AND a.t - 1 >= q.t AND q.bid > 0;
SELECT id, p.t, q.t FROM trades AS a ASOF JOIN quotes AS p ON a.k = p.k AND a.t >= p.t ASOF JOIN quotes AS q ON a.k = q.k AND a.t < q.t;
SELECT a.id, b.id FROM trades AS a ASOF JOIN quotes AS q ON a.k = q.k AND a.t >= q.t JOIN trades AS b ON b.t = q.t AND b.k = q.k;
SELECT id FROM trades SEMI JOIN quotes ON trades.k = quotes.k;
SELECT * FROM trades ANTI JOIN quotes USING (k);
SELECT id, q.t FROM trades AS a, LATERAL (SELECT t FROM quotes WHERE k = a.k AND t < a.t ORDER BY t DESC LIMIT 1) AS q;
SELECT id, q.t FROM trades AS a LEFT JOIN LATERAL (SELECT t FROM quotes WHERE k = a.k ORDER BY t LIMIT 2) AS q ON true WHERE id IN (1, 7);
SELECT count(*) FROM trades, quotes USING SAMPLE 20;
SELECT count(*) FROM trades WHERE id > 0 USING SAMPLE reservoir(3 ROWS);
SELECT a.k, count(*) FROM trades AS a WHERE id < 3 GROUP BY 1 USING SAMPLE 100% (bernoulli) ORDER BY 1;
SELECT count(*) FROM (FROM trades USING SAMPLE 0 PERCENT (bernoulli));
SELECT count(*) FROM trades TABLESAMPLE reservoir(100%);
-- rows: true
SELECT count(*) < 50 FROM range(10000) AS numbers(n) WHERE n < 100 USING SAMPLE 100 ROWS;
-- error: an ASOF JOIN needs exactly one inequality
SELECT * FROM trades AS a ASOF JOIN quotes AS q ON a.k = q.k;
-- error: an ASOF JOIN is either an inner or a left join
SELECT * FROM trades AS a ASOF FULL JOIN quotes AS q ON a.t >= q.t;
-- error: and no seed
SELECT * FROM trades USING SAMPLE 10% (system, 42);
