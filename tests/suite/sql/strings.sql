SELECT id, word = 'ant', word <> 'cat', word < 'antler', word >= 'b', word <= 'ant', word > '' FROM t;
SELECT id, text = word, text < word, text > 'pre2', text <> '' FROM t;
SELECT id, word LIKE 'ant%', word LIKE '_meu', word LIKE '%\%', word NOT LIKE '%e%e', word LIKE '' FROM t;
SELECT id, text LIKE 'pre%', text LIKE '%é', text LIKE '%1%2%3%', text LIKE '%\_x', text LIKE '% _ ', text LIKE '_%_1_' FROM t;
SELECT id, text LIKE '%prepre1%', text NOT LIKE '%epreprepreprep%9%', text LIKE '%11', text LIKE '%1_1%é' FROM t;
SELECT id, substr(word, 2), substr(word, 0, 2), substr(text, 4, 9), substr(text, -2, 5), substr(text, 11) FROM t;
SELECT id FROM t WHERE substr(text, 1, 2) IN ('12', '13', '21', '33') OR word IN ('', '蜂', 'cat', 'dog');
SELECT id, CASE WHEN flag THEN word WHEN small > 0 THEN text ELSE 'neither' END FROM t;
-- Text that would be code, if it ever entered a kernel's source.
SELECT id, CASE WHEN word <> '"); } */ \' THEN '/* #error "' END FROM t;
