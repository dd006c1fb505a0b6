CREATE TABLE trades (id INT, k VARCHAR, t INT) AS VALUES (1, 'a', 1), (2, 'a', 4), (3, 'a', 7), (4, 'b', 4), (5, NULL, 4), (6, 'a', NULL), (7, 'c', 9);

CREATE TABLE quotes (k VARCHAR, t BIGINT, bid INT) AS VALUES ('a', 2, 20), ('a', 4, NULL), ('a', 6, 60), ('a', 6, 60), ('b', 5, 50), (NULL, 1, 10), ('a', NULL, 0);

-- rows: 2|4|NULL, 3|6|60
SELECT id, q.t, bid FROM trades ASOF JOIN quotes AS q ON trades.k = q.k AND trades.t >= q.t;

-- rows: 1|NULL, 2|2, 3|6, 4|NULL, 5|NULL, 6|NULL, 7|NULL
SELECT id, q.t FROM trades AS a ASOF LEFT JOIN quotes AS q ON a.k = q.k AND a.t > q.t;

-- rows: 1|2, 2|4, 4|5
SELECT id, q.t FROM trades AS a ASOF JOIN quotes AS q ON q.t >= a.t AND q.k = a.k;

-- rows: 1|2, 2|5, 4|5, 5|5
SELECT id, q.t FROM trades AS a ASOF JOIN quotes AS q ON a.t < q.t;

-- rows: 1|a|1|NULL, 2|a|4|NULL, 3|a|7|60, 4|b|4|NULL, 5|NULL|4|NULL, 6|a|NULL|NULL, 7|c|9|NULL
SELECT id, k, t, bid FROM trades ASOF LEFT JOIN quotes USING (k, t);

-- rows: 2|20, 3|60
SELECT id, bid FROM trades AS a ASOF JOIN quotes AS q ON a.k = q.k AND a.t - 1 >= q.t AND q.bid > 0;

-- rows: 2|4|6
SELECT id, p.t, q.t FROM trades AS a ASOF JOIN quotes AS p ON a.k = p.k AND a.t >= p.t ASOF JOIN quotes AS q ON a.k = q.k AND a.t < q.t;

-- rows: 2|2
SELECT a.id, b.id FROM trades AS a ASOF JOIN quotes AS q ON a.k = q.k AND a.t >= q.t JOIN trades AS b ON b.t = q.t AND b.k = q.k;

-- error: an ASOF JOIN needs exactly one inequality
SELECT * FROM trades AS a ASOF JOIN quotes AS q ON a.k = q.k;

-- error: an ASOF JOIN is supported only as an inner or a left join
SELECT * FROM trades AS a ASOF FULL JOIN quotes AS q ON a.t >= q.t;
