SELECT * FROM baskets WHERE small > 0;
SELECT u.id, vector, items, pairs, span, huge FROM u LEFT JOIN baskets USING (id) ORDER BY u.id DESC;

SELECT id, array_length(numbers), array_length(words), cardinality(vector), empty(items) FROM baskets WHERE id > 1;
SELECT id, numbers[1], numbers[-1], numbers[small % 4], words[1], words[3], words[-2], words[small % 4], prices[2] FROM baskets WHERE id > 1;
SELECT id, items[1], items[3]['tags'][1], items[1]['sold'], items[1]['new'], items[2] IS NULL, huge[1] FROM baskets WHERE id > 1;
SELECT id, upper(words[2]), lower(words[-1]), upper(items[1]['sku']) FROM baskets WHERE id > 1;
SELECT id, numbers[2:3], words[2:9], items[1:1], words[3:2] FROM baskets WHERE id > 1;
SELECT id, array_has(numbers, 3), array_has(numbers, id % 6), array_has(words, 'bee'), array_has(words, words[2]) FROM baskets WHERE id > 1;
SELECT id, array_has_any(words, ['bee', 'É1']), array_has_all(numbers, [-7, small]), array_has_any(numbers, [NULL, 9]), array_has_all(words, words[1:1])
FROM baskets WHERE id > 1;
SELECT id, array_min(numbers), array_max(prices), array_max(vector), array_sum(numbers), array_avg(vector), array_length(array_compact(words))
FROM baskets WHERE id > 1;

SELECT id, array_compact(words), array_compact(items), CAST(numbers AS DOUBLE[]), CAST(vector AS DOUBLE[]) FROM baskets WHERE id > 1;

SELECT id, array_distance(vector, [1.0, 2.0, 0.5]), inner_product(vector, vector), cosine_distance(vector, [0.5, 0.0, 1.0]) FROM baskets WHERE id > 1;
SELECT id, array_distance(vector, (SELECT vector FROM baskets WHERE id = 4)) AS distance FROM baskets
ORDER BY distance, id LIMIT 9;
-- error: requires both list inputs to have the same length, got 3 and 2
SELECT sum(inner_product(vector, [1.0, 2.0])) FROM baskets;
-- error: Both arrays must have the same length
SELECT sum(array_distance(vector, [1.0, 2.0])) FROM baskets;

SELECT id, unnest(numbers) FROM baskets;
SELECT word, count(*) FROM (SELECT unnest(words) AS word FROM baskets) GROUP BY word;
SELECT id, unnest(items) FROM baskets WHERE small < 0;
SELECT item['sku'], sum(item['count'] * item['cost']) FROM (SELECT unnest(items) AS item FROM baskets) GROUP BY 1;
SELECT id, unnest(tags) FROM (SELECT id, item['tags'] AS tags FROM (SELECT id, unnest(items) AS item FROM baskets));
SELECT id, unnest(nested) FROM kinds WHERE small = 3 AND nested IS NOT NULL;

SELECT id, [small, 1], [word, text], [real], [price], [flag], [day], [[word], NULL], named_struct('a', word, 'b', [id]), [named_struct('x', text)]
FROM t WHERE id % 9 = 0;
SELECT [i8], [i64], [u64], [wide], [f64], [u64][1], [i8, i8][2], [wide][1] FROM extremes WHERE i32 <> 5 OR i32 IS NULL;
SELECT words[1:1], count(*) FROM baskets GROUP BY 1;
SELECT nested['inner'], max(id) FROM kinds WHERE id < 99 GROUP BY 1;
SELECT small, first_value(items ORDER BY id DESC), count(DISTINCT numbers) FROM baskets GROUP BY small;

SELECT small, array_agg(word ORDER BY id), array_agg(real ORDER BY id) FILTER (WHERE flag) FROM t GROUP BY small;
SELECT array_agg(items ORDER BY id DESC), array_agg(small ORDER BY id) FROM baskets WHERE id < 30;
SELECT flag, array_agg(DISTINCT word ORDER BY word DESC), array_agg(DISTINCT small % 4 ORDER BY small % 4) FROM t GROUP BY flag;
SELECT array_agg(id ORDER BY id) FROM t WHERE id % 2 = 5;
SELECT flag, word, array_agg(id ORDER BY id) FROM t WHERE id < 60 GROUP BY ROLLUP (flag, word);

SELECT id, string_to_array(text, 'e'), string_to_array(word, 'nt'), string_to_array(text, '蜂 ')[2] FROM t WHERE id % 3 = 0;
SELECT piece, count(*) FROM (SELECT unnest(string_to_array(phrase, ',')) AS piece FROM phrases) GROUP BY piece;
