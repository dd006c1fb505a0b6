CREATE TABLE t AS SELECT 1 AS id, [3, NULL, 1, 3] AS l, [{'qty': 2, 'price': 1.5}, {'qty': 1, 'price': 4.0}] AS items
    UNION ALL SELECT 2, [], [] UNION ALL SELECT 3, NULL, NULL;

-- rows: 1|4|4|3|2|7|3|3|[3, 3, 1, NULL], 2|0|0|0|0|NULL|NULL|NULL|[], 3|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL
SELECT id, len(l), length(l), list_count(l), list_unique(l), list_sum(l), list_first(l), list_last(l), list_reverse_sort(l) FROM t;

-- rows: 9007199254740995|0.30|2|false|2
SELECT list_sum([9007199254740993, 2]), list_sum([0.10::DECIMAL(4, 2), 0.20::DECIMAL(4, 2)]), list_aggregate([1, 2], 'max'), contains([12], 1), list_sum([true, true]);

-- rows: 1|[3, NULL, 1, 3]|[3, 3]|[4, NULL, 2, 4], 2|[]|[]|[], 3|NULL|NULL|NULL
SELECT id, list_transform(l, x -> x * id), list_filter(l, lambda x: x > 1 AND x < 5), list_apply(l, (x) -> [x][1] + 1) FROM t;

-- rows: 1|7.0|1, 2|NULL|0, 3|NULL|NULL
SELECT id, list_sum(list_transform(items, lambda i: i.qty * i.price)), len(list_filter(items, i -> i.QTY > 1)) FROM t;

-- rows: [4, 6]|[2, 9]
SELECT [x * 2 FOR x IN [1, 2, 3] IF x > 1], list_transform([[1], [2, 3]], lambda l: list_sum(list_transform(l, lambda x: x + len(l))));

-- rows: [1]|[March]
SELECT list_transform(['{"a": 1}'], lambda j: j ->> 'a'), list_transform([DATE '2024-03-01'], lambda d: monthname(d));

-- rows: 0.7071|1.0|11.0
SELECT round(list_cosine_similarity([1, 0], [1, 1]), 4), round(list_cosine_distance([1, 0], [0, 1]), 4), list_dot_product([1, 2], [3, 4]);

-- rows: 1|1, 1|3, 1|3, 1|NULL
SELECT id, n FROM t, unnest(t.l) AS u(n);

-- rows: 1|3.0
SELECT id, item.qty * item.price FROM t CROSS JOIN LATERAL unnest(items) AS u(item) WHERE item.qty > 1;

-- rows: 1|4.0, 2|1.5
SELECT item.qty, sum(item.price) FROM t, unnest(items) AS u(item) WHERE id = 1 GROUP BY 1;

-- rows: 1|NULL, 2|NULL, 3|NULL
SELECT id, u.n FROM t LEFT JOIN unnest(l) AS u(n) ON true WHERE n IS NULL;

-- rows: 3|1, 3|4
SELECT n, place FROM t JOIN unnest(l) WITH ORDINALITY AS u(n, place) ON n > 1;

-- rows: 1|1|1|1, 1|1|1|2
SELECT a.id, b.id, n, item.qty FROM t AS a, t AS b, unnest(a.l) AS u(n), unnest(b.items) AS v(item) WHERE a.id = b.id AND n = 1;

-- rows: 1|1
SELECT id, u FROM t JOIN t AS other USING (id), unnest(other.l) AS u WHERE u < 2;

-- error: list_sum takes a list as argument 1, not Int64
SELECT list_sum(id) FROM t;

-- error: unnest in FROM takes lists, and id is Int64
SELECT * FROM t, unnest(id);

-- rows: 1|true|false|true, 2|false|true|false, 3|NULL|NULL|false
SELECT id, 3 IN l, 1 NOT IN t.l, id IN [1, 5] AND position('a' IN 'ba') = 2 FROM t;

-- rows: 0.0|0.0, 0.0|1.0
SELECT list_min(v), v <=> [0.0, 1.0] FROM (VALUES ([1.0::DOUBLE, 0.0]), ([0.0, 2.0])) AS vectors(v);
