-- On many rows a plain pattern is decided by a table. It must agree with the server's own expressions.
SELECT no_plan();
SELECT setseed(0.17) \g /dev/null

CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text
RETURN choices[1 + floor(random() * cardinality(choices))];

CREATE FUNCTION atoms(depth integer) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT string_agg(CASE WHEN depth > 0 AND random() < 0.25
                                   THEN pick('(', '(?:') || atoms(depth - 1) || pick('', '|', '|' || atoms(depth - 1)) || ')' || pick('', '?', '{2}', '{0,2}', '*')
                                   ELSE pick('a', 'a', 'b', '1', '.', '\.', '\d', '\D', '[ab]', '[^a]', '[.-1]', '[a\]]', '-', 'é')
                                        || pick('', '', '', '?', '*', '+', '{2}', '{1,3}', '{2,}', '+?') END, '')
            FROM generate_series(0, floor(random() * 3)::integer));
END $$;

CREATE TABLE word AS
SELECT (SELECT coalesce(string_agg(pick('a', 'a', 'a', 'b', 'b', '1', '.', '-', ']', CASE WHEN (n + i) % 5 = 0 THEN 'é' END), ''), '')
        FROM generate_series(1, n % 7) AS i) AS v
FROM generate_series(1, 1500) AS n;

CREATE TABLE trial AS
SELECT pattern, failed, (SELECT count(*) FROM word WHERE v !~ pattern) AS expected
FROM (SELECT pick('', '^', '^') || atoms(2) || pick('', '', '', '', '|b') || pick('', '$', '$') AS pattern FROM generate_series(1, 400) OFFSET 0) AS drawn,
     winnow.check_table('word', jsonb_build_array(jsonb_build_object('path', 'v', 'kind', 'pattern', 'value', pattern)));

SELECT is_empty('SELECT * FROM trial WHERE failed <> expected', 'random patterns fail the rows that the server says');
SELECT cmp_ok(count(*), '>', 200::bigint, 'and most of them pass some rows and fail others') FROM trial WHERE expected BETWEEN 1 AND 1499;

CREATE TABLE line AS SELECT v FROM generate_series(1, 600), unnest(ARRAY['a', e'a\n', 'A', 'a{', 'aa']) AS v;
SELECT is((SELECT failed / 600 FROM winnow.check_table('line', jsonb_build_array(jsonb_build_object('path', 'v', 'kind', 'pattern', 'value', pattern)))),
          expected::bigint, 'what the server would read otherwise: ' || pattern)
FROM (VALUES ('^a$', 4), ('^a.$', 3), ('(?i)^a$', 3), ('^a{$', 4), ('^a++a$', 5), ('^(?=aa)a', 4), ('^(a)\1$', 4), ('^\Qa{\E$', 4), ('', 0)) AS cases (pattern, expected);

SELECT finish();
