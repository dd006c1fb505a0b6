CREATE TABLE t (s VARCHAR, p VARCHAR) AS VALUES ('ab12-c3', '[a-z](\d)'), ('none', '(o)'), ('', 'x'), (NULL, 'x');

-- rows: 12|12||1, NULL|NULL|NULL|NULL, |||, |||
SELECT regexp_extract(s, '\d+'), regexp_extract(s, '([a-z]+)(\d+)', 2), regexp_extract(s, '(x)?(\d)', 1), regexp_extract(s, '(x)?(?P<n>\d)', 2) FROM t;

-- rows: NULL|NULL|NULL|NULL, |b1|1|1, |||, |||o
SELECT regexp_extract(s, '(\d)', 3), regexp_extract(s, 'B\d', 'i'), regexp_extract(s, '(B)(\d)', 2, 'i'), regexp_extract(s, p, 1) FROM t;

-- rows: NULL|NULL|NULL|NULL|NULL, false|false|false|false|false, false|false|false|true|false, true|true|false|false|false
SELECT regexp_matches(s, '\d'), regexp_matches(s, '^AB', 'i'), regexp_matches(s, '.', 'l'), regexp_full_match(s, 'n|none'), regexp_full_match(s, p) FROM t;

-- rows: NULL|NULL|NULL, [12, 3]|[NULL, 1, 3]|3, []|[]|1, []|[]|1
SELECT regexp_extract_all(s, '\d+'), regexp_extract_all(s, '([a-c])(\d)?', 2), len(regexp_split_to_array(s, '\d+')) FROM t;

-- rows: NULL|NULL|[a, b, c]|[a, b, c], ab12|2|[a, b, c]|[a, b, c], none|1|[a, b, c]|[a, b, c], |1|[a, b, c]|[a, b, c]
SELECT string_split(s, '-')[1], len(string_split(s, '-')), string_split('abc', ''), regexp_split_to_array('abc', '') FROM t;

-- rows: 0|0|2||false|false|false|3, 4|4|2|NONE|false|true|false|3, 7|7|2|AB12-C3|true|false|true|3, NULL|NULL|2|NULL|NULL|NULL|NULL|3
SELECT len(s), length(s), strlen('é'), ucase(s), prefix(s, 'ab'), suffix(s, 'e'), contains(s, '-'), 7 // 2 FROM t;

-- rows: long|1|2.5, short|2|2.5, short|NULL|1.0, short|NULL|2.5
SELECT if(len(s) > 4, 'long', 'short'), if(len(s) = 0, NULL, 8 // len(s)), if(s = '', 1, 2.5) FROM t;

-- error: '(' is no regular expression: unclosed group
SELECT regexp_extract(s, '(') FROM t;

-- error: regexp_matches has no option 'z'
SELECT regexp_matches(s, 'a', 'z') FROM t;

-- error: there is no function skewness
SELECT skewness(1);
