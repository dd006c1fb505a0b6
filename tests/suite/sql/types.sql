SELECT id, coded, coded_text, coded_number, bytes, large, NULL FROM kinds WHERE small > 0;
SELECT coded, count(*), min(coded_text), max(bytes), sum(coded_number), count(NULL) FROM kinds WHERE coded <> 'bee' GROUP BY coded;
SELECT bytes, octet_length(large), CAST(bytes AS VARCHAR) string, length(large) FROM kinds WHERE bytes > CAST('pre2' AS BYTEA)
ORDER BY bytes DESC, id;
SELECT a.id, b.id FROM kinds a JOIN u b ON a.coded_text = b.text AND a.coded_number = b.small;
SELECT id, repeat(coded, 2), repeat(coded_text, 2), to_hex(coded_number), upper(coded), coded LIKE 'a%' FROM kinds WHERE id % 3 = 0;
SELECT a.id, repeat(b.coded_text, 2) FROM u a LEFT JOIN kinds b ON a.id = b.id AND repeat(b.coded_text, 2) < a.word;
SELECT small, sum(duration), avg(duration), sum(d32), avg(d32), sum(d64), avg(d64), min(time), max(zoned) FROM kinds GROUP BY small;
-- Lists and structs, whole.
SELECT id, list, nested FROM kinds WHERE small > 10 AND list IS NOT NULL;
SELECT list, nested['inner'], id FROM kinds
ORDER BY nested['n'], id LIMIT 700;
SELECT u.id, list, nested, CASE WHEN u.small > 0 THEN list END FROM u LEFT JOIN kinds ON u.id = kinds.id;
SELECT nested['inner']['word'], count(list), count(nested), sum(nested['n']) FROM kinds GROUP BY 1;
SELECT id, lag(list) OVER (ORDER BY id) FROM (SELECT id, list FROM kinds WHERE small = 1 UNION ALL SELECT -id, list FROM kinds WHERE small = 2);
-- Most of these values fail, but no row brings one to the function.
SELECT sum(CASE WHEN small BETWEEN 0 AND 20 THEN factorial(coded_number) END) FROM kinds;
