SELECT id, length(phrase), octet_length(phrase), bit_length(phrase), ascii(phrase), reverse(phrase) FROM phrases;
SELECT id, upper(phrase), lower(phrase), lower(phrase || 'Σ'), upper(concat(part, phrase)) FROM phrases;
SELECT id, strpos(phrase, part), starts_with(phrase, part), ends_with(phrase, part), contains(phrase, part), phrase LIKE part FROM phrases;
SELECT id, left(phrase, n), right(phrase, n), substr(phrase, n), substr(phrase, n, id % 4), left(phrase, -2) FROM phrases;
SELECT id, trim(phrase), ltrim(phrase, part), rtrim(phrase, 'Σ0 '), btrim(phrase, part) FROM phrases;
SELECT id, split_part(phrase, part, n), split_part(phrase, ',', 3), replace(phrase, part, '<蜂>') FROM phrases WHERE n <> 0;
SELECT id, phrase || part || '!', concat(phrase, part, n), concat_ws(part, phrase, NULL, part), CASE WHEN n > 0 THEN phrase ELSE part || '?' END FROM phrases;
SELECT id, length(word), upper(word), lower(word), trim(word, 'a'), word || '!', replace(word, 'nt', ''), strpos(word, 't') FROM t;
SELECT id, phrase ILIKE '%σ', phrase ILIKE 'k1%', phrase NOT ILIKE '_\%%', phrase ILIKE '\%\_\\%', part ILIKE 'X_' FROM phrases;
SELECT id, phrase ~ '^\p{Greek}+\d{2,3}\s?$', phrase ~* 'σ$|^k', phrase !~ '(1|2)+3', regexp_like(phrase, 'A.\d', 'is'), phrase ~ 'z*', phrase SIMILAR TO '%1_' FROM phrases;
-- The strings that are made are far longer than the room that is first set aside for them.
SELECT max(length(s)), count(DISTINCT s) FROM (SELECT replace(phrase, '1', repeat('long', 200)) AS s FROM phrases);
SELECT a.id, b.id FROM phrases a JOIN phrases b ON a.phrase || 'Σ' = concat(b.part, b.id, 'Σ');
SELECT part || n, count(*), min(phrase || '.') FROM phrases GROUP BY part || n;
SELECT id, CAST(small AS VARCHAR), CAST(price AS VARCHAR), CAST(flag AS VARCHAR), CAST(day AS VARCHAR) FROM t;
SELECT CAST(i64 AS VARCHAR), CAST(u64 AS VARCHAR), CAST(wide AS VARCHAR), TRY_CAST(CAST(u64 AS VARCHAR) AS BIGINT) back FROM extremes;
SELECT id, TRY_CAST(phrase AS INT), TRY_CAST(phrase AS TINYINT UNSIGNED) tiny, TRY_CAST(part AS BIGINT) FROM phrases;
SELECT id FROM phrases WHERE phrase IN ('60', ' 25', 'a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i', 'j', 'k', 'l', 'm', 'n', 'o', 'Σ15', '');
SELECT id, word NOT IN ('ant', 'a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i', 'j', 'k', 'l', 'm', 'n', 'o', '蜂', NULL) FROM t;
SELECT id, initcap(phrase), initcap(part || phrase), md5(phrase), levenshtein(phrase, part), levenshtein('x,y,1', phrase) FROM phrases;
-- DataFusion panics on a negative length that is not a constant.
SELECT id, lpad(phrase, 8), rpad(phrase, n + 6, part), lpad(part, abs(n), 'é.'), rpad(phrase, -1), lpad(CAST(id AS VARCHAR), 5, '0') FROM phrases;
SELECT id, lpad(text, small + 50, word), rpad(word, 4), md5(word), initcap(word), levenshtein(word, text) FROM t;
SELECT id, md5(bytes) FROM kinds;
-- error: lpad requested length 2400000000 too large
SELECT lpad(phrase, n * 400000000) FROM phrases WHERE id = 12;
-- Functions that have no kernel, over few values.
SELECT sha224(word), repeat(word, 2), find_in_set(word, 'bee,ant'), count(*) FROM t GROUP BY word;
SELECT id, translate(word, 'an', 'A'), array_length(string_to_array(word, 'n')), word ~ '\bant\b' FROM t WHERE repeat(word, 2) > 'b';
SELECT id, CASE WHEN part = '1' THEN CAST(part AS DOUBLE) END FROM phrases;
-- error: Cannot cast string ','
SELECT CAST(part AS DOUBLE) FROM phrases WHERE part IN ('1', ',');
-- error: Cannot cast string 'Σ15'
SELECT CAST(phrase AS INT) FROM phrases WHERE id IN (15, 60);
-- error: negative count not allowed: -6
SELECT substr(phrase, 1, n) FROM phrases WHERE n NOT BETWEEN -5 AND -1;
-- error: field position must not be zero
SELECT split_part(phrase, part, n) FROM phrases;
SELECT id, phrase ~ '\b1\d+\b', phrase ~* '\Bσ\b' FROM phrases;
-- Plain forms, which the device reads, among others that it leaves to the host.
SELECT s, TRY_CAST(s AS DOUBLE) a, TRY_CAST(s AS REAL) b, TRY_CAST(s AS DECIMAL(7, 2)) c, TRY_CAST(s AS BOOLEAN) d FROM numerals;
SELECT stamp, TRY_CAST(stamp AS DATE) a, TRY_CAST(stamp AS TIMESTAMP) b, arrow_try_cast(stamp, 'Timestamp(Millisecond, Some("-03:00"))') c FROM numerals;
-- error: Cannot cast string 'true'
SELECT CAST(s AS DOUBLE) FROM numerals WHERE s LIKE '1%5' OR s = 'true';
-- Bytes that end in the start of a character share a heap with strings whose case is changed later.
SELECT id, bytes, upper(made) FROM (
    SELECT id, text || 'é' AS made, CASE WHEN flag THEN arrow_cast(text || 'x', 'Binary') ELSE X'61626364656667FF' END AS bytes
    FROM t ORDER BY id LIMIT 4000);
