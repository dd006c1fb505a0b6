CREATE TABLE t (id INT, j JSON) AS VALUES
    (1, '{"a": "h\"i é", "n": null, "l": [1, 2, 3], "o": {"k": true, "s": "a b"}, "x y": "12", "items": [{"v": 1}, {"v": "z"}]}'),
    (2, ' [10, {"a": -1.5}] '), (3, NULL);

-- rows: 1|"h\"i é"|h"i é|null|NULL|{"k":true,"s":"a b"}|NULL, 2|NULL|NULL|NULL|NULL|NULL|NULL, 3|NULL|NULL|NULL|NULL|NULL|NULL
SELECT id, j -> 'a', j ->> 'a', j -> 'n', j ->> 'n', j -> 'o', j ->> 'missing' FROM t;

-- rows: 1|1|3|NULL|NULL|12|2|true, 2|NULL|NULL|-1.5|10|NULL|NULL|NULL, 3|NULL|NULL|NULL|NULL|NULL|NULL|NULL
SELECT id, j -> 'l' ->> 0, j ->> '$.l[#-1]', j -> 1 ->> 'a', j ->> -2, j ->> '$."x y"', j -> 'l' ->> id, j -> 'o' ->> 'k' FROM t;

-- rows: 1|"a b"|a b|[1, 2, 3]|[1, z], 2|NULL|NULL|[]|[], 3|NULL|NULL|NULL|NULL
SELECT id, json_extract(j, '$.o.s'), json_extract_string(j, '$.o.s'), json_extract(j, '$.l[*]'), json_extract_string(j, '$.items[*].v') FROM t;

-- rows: 1|12|NULL|NULL|true, 2|NULL|NULL|-1.5|NULL, 3|NULL|NULL|NULL|NULL
SELECT id, json_extract(j, '$."x y"')::INT, (j -> 'n')::INT, (j -> '$[1].a')::DOUBLE, (j -> '$.o.k')::BOOLEAN FROM t;

-- rows: 1
SELECT id FROM t WHERE j ->> 'x y' = '12' AND '1' = (j ->> '$.l[0]');

-- rows: 2, 3
SELECT id FROM t WHERE j ->> 'a' IS NULL;

-- rows: 1|0|3|[k, s]|OBJECT|UBIGINT|true, 2|2|NULL|NULL|ARRAY|NULL|false, 3|NULL|NULL|NULL|NULL|NULL|NULL
SELECT id, json_array_length(j), json_array_length(j, '$.l'), json_keys(j, '$.o'), json_type(j), json_type(j, '$.l[0]'), json_exists(j, '$.n') FROM t;

-- rows: true|false|false|NULL|2
SELECT json_valid('{"a": 1}'), json_valid('{"a": 1'), json_valid(''), json_valid(NULL), '{"a": 2}'::JSON ->> 'a';

-- error: '{"a": 1,' is not JSON
SELECT json_extract('{"a": 1,', '$.a');

-- error: the JSON path '$.a[x' has a mistake at '[x'
SELECT j ->> '$.a[x' FROM t;
