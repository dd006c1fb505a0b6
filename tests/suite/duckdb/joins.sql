CREATE TABLE trades (id INT, k VARCHAR, t INT) AS VALUES (1, 'a', 1), (2, 'a', 4), (3, 'a', 7), (4, 'b', 4), (5, NULL, 4), (6, 'a', NULL), (7, 'c', 9);

CREATE TABLE quotes (k VARCHAR, t BIGINT, bid INT) AS VALUES ('a', 2, 20), ('a', 4, NULL), ('a', 6, 60), ('a', 6, 60), ('b', 5, 50), (NULL, 1, 10), ('a', NULL, 0);

-- rows: 1, 2, 3, 4, 6
SELECT id FROM trades SEMI JOIN quotes ON trades.k = quotes.k;

-- rows: 5|NULL|4, 7|c|9
SELECT * FROM trades ANTI JOIN quotes USING (k);

-- rows: 2|2, 3|6
SELECT id, q.t FROM trades AS a, LATERAL (SELECT t FROM quotes WHERE k = a.k AND t < a.t ORDER BY t DESC LIMIT 1) AS q;

-- rows: 1|2, 1|4, 7|NULL
SELECT id, q.t FROM trades AS a LEFT JOIN LATERAL (SELECT t FROM quotes WHERE k = a.k ORDER BY t LIMIT 2) AS q ON true WHERE id IN (1, 7);

-- rows: 20
SELECT count(*) FROM trades, quotes USING SAMPLE 20;

-- rows: 3
SELECT count(*) FROM trades WHERE id > 0 USING SAMPLE reservoir(3 ROWS);

-- rows: a|2
SELECT a.k, count(*) FROM trades AS a WHERE id < 3 GROUP BY 1 USING SAMPLE 100% (bernoulli) ORDER BY 1;

-- rows: 0
SELECT count(*) FROM (FROM trades USING SAMPLE 0 PERCENT (bernoulli));

-- rows: 7
SELECT count(*) FROM trades TABLESAMPLE reservoir(100%);

-- rows: true
SELECT count(*) < 50 FROM range(10000) AS numbers(n) WHERE n < 100 USING SAMPLE 100 ROWS;

-- error: a sample with a seed is not supported
SELECT * FROM trades USING SAMPLE 10% (system, 42);

CREATE TABLE docs AS SELECT value AS id, 'topic ' || (value % 2) AS topic, [value, 1.0] AS embedding FROM range(3000);

-- rows: 42|0.0, 40|2.0, 44|2.0
SELECT d.id, list_distance(d.embedding, q.embedding) FROM docs d, docs q WHERE q.id = 42 AND d.topic = 'topic 0' ORDER BY 2, 1 LIMIT 3;

-- rows: 41|1500|2250000, 42|1500|2248500
SELECT q.id, count(*), sum(d.id) FROM docs d JOIN docs q ON upper(d.topic) = upper(q.topic) WHERE q.id IN (41, 42) GROUP BY 1;

-- rows: 0|1|NULL, 5|2|3
SELECT q.id, count(*), max(d.id) FROM docs q LEFT JOIN docs d ON d.id % 2 = q.id % 2 AND d.embedding[2] = 1 AND d.id < q.id WHERE q.id * (q.id - 5) = 0 GROUP BY 1;
