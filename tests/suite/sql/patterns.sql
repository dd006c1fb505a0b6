SELECT id, regexp_replace(phrase, '[0-9]', '#'), regexp_replace(phrase, '[0-9]', '#', 'g'), regexp_replace(phrase, 'σ|(\d)(\d)', '\2\\1${1}x$$', 'gi') FROM phrases;
SELECT id, regexp_replace(text, '', '-', 'g'), regexp_replace(text, 'e*', '[\0]', 'g'), regexp_replace(word, '(?<first>.)(.*)', '\2$first') FROM t;
SELECT regexp_replace('http://www.' || word || '.org/' || text, '^https?://(?:www\.)?([^/]+)/.*$', '\1'), count(*) FROM t GROUP BY 1;
SELECT regexp_replace(split_part(text, '_', 1), '[0-9]+', ':id', 'g'), count(*) FROM t GROUP BY 1;
-- Both read one list. A group that takes no part in the match is not in it.
SELECT id, regexp_match(text, '(pre)?(\d)(\d*)')[1], regexp_match(text, '(pre)?(\d)(\d*)')[3] FROM t;
SELECT id, regexp_match(phrase, '\d\d')[1], regexp_match(phrase, '(.)(σ)', 'i')[-1], regexp_match(phrase, 'x')[0], regexp_match(phrase, '\b(\w)(\d)')[2] FROM phrases;
SELECT regexp_match(word, 'n(.)')[1], count(*) FROM t WHERE regexp_match(text, '(\d)_x')[1]::INT = 3 GROUP BY 1;
SELECT id, regexp_match(text, '7(.)7') IS NULL, regexp_match(lpad(word, 9) || text, ' (\S+)e')[1] FROM t;
SELECT id, regexp_replace(coded_text, '\d', '', 'g'), regexp_match(large, '(a)nt')[1] FROM kinds;
