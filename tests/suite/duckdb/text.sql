CREATE TABLE t (s VARCHAR, p VARCHAR) AS VALUES ('ab12-c3', '[a-z](\d)'), ('none', '(o)'), ('', 'x'), (NULL, 'x');
SELECT regexp_extract(s, '\d+'), regexp_extract(s, '([a-z]+)(\d+)', 2), regexp_extract(s, '(x)?(\d)', 1), regexp_extract(s, '(x)?(?P<n>\d)', 2) FROM t;
SELECT regexp_extract(s, '(\d)', 3), regexp_extract(s, 'B\d', 'i'), regexp_extract(s, '(B)(\d)', 2, 'i'), regexp_extract(s, p, 1) FROM t;
SELECT regexp_matches(s, '\d'), regexp_matches(s, '^AB', 'i'), regexp_matches(s, '.', 'l'), regexp_full_match(s, 'n|none'), regexp_full_match(s, p) FROM t;
SELECT regexp_extract_all(s, '\d+'), regexp_extract_all(s, '([a-c])(\d)?', 2), len(regexp_split_to_array(s, '\d+')) FROM t;
SELECT string_split(s, '-')[1], len(string_split(s, '-')), string_split('abc', ''), regexp_split_to_array('abc', '') FROM t;
SELECT len(s), length(s), strlen('é'), ucase(s), prefix(s, 'ab'), suffix(s, 'e'), contains(s, '-'), 7 // 2 FROM t;
SELECT if(len(s) > 4, 'long', 'short'), if(len(s) = 0, NULL, 8 // len(s)) FROM t;
-- error: '(' is no regular expression: unclosed group
SELECT regexp_extract(s, '(') FROM t;
-- error: regexp_matches has no option 'z'
SELECT regexp_matches(s, 'a', 'z') FROM t;
-- error: there is no function skewness
SELECT skewness(1);
