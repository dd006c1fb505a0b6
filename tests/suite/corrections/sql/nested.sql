CREATE TABLE searches (id INT, list INT[], sought INT[], a INT, b INT);
INSERT INTO searches VALUES (1, NULL, [], 1, NULL), (2, [1, NULL], [], NULL, 2), (3, [], NULL, 3, 4);

-- rows: 1|NULL|NULL, 2|true|false, 3|NULL|NULL
SELECT id, array_has_all(list, sought), array_has_any(list, sought) FROM searches;
-- rows: 1|NULL|NULL, 2|true|false, 3|true|false
SELECT id, list @> [], array_has_any(list, []) FROM searches;
-- rows: 1|true|true, 2|false|true, 3|false|true
SELECT id, array_has([1, NULL], id), array_has([a, b], id) FROM searches;
-- rows: 1, 2, 3
SELECT id FROM (SELECT id, [a, b] AS both FROM searches) WHERE NOT array_has(both, 7);
-- rows: 1|false|true, 2|NULL|NULL, 3|false|false
SELECT id, array_has([]::INT[], a), array_has([1, 2], a) FROM searches;
-- rows: 1|true|NULL|true, 2|NULL|true|true, 3|NULL|true|false
SELECT id, id = ANY([1, NULL]), id > ANY([1, NULL]), id = ANY([1, 2]) FROM searches;
-- rows: 1|NULL|NULL|false, 2|NULL|NULL|false, 3|false|false|NULL
SELECT id, id = ANY(list), id < ANY(list), a = ANY(sought) FROM searches;
-- rows: 3
SELECT id FROM searches WHERE NOT 7 = ANY([a, b]) AND id > 0;
PREPARE among AS SELECT id FROM searches WHERE id = ANY($1);
-- rows: 1, 3
EXECUTE among([1, 3]);

CREATE TABLE points AS
SELECT value AS id, [value, 7] AS ids, CASE WHEN value > 0 THEN named_struct('x', value, 'y', 5) END AS p FROM range(2);
-- rows: 0|NULL|NULL, 1|1|5
SELECT id, unnest(p) FROM points;
-- rows: 1|5|1|1, 1|5|7|1, NULL|NULL|0|0, NULL|NULL|7|0
SELECT unnest(p), unnest(ids), id FROM points;
