-- A pattern that is accepted works on values of any length.
SELECT plan(2);
SET client_min_messages = error;

CREATE TABLE memo (id integer PRIMARY KEY, body text);
CREATE TABLE memo_in (id, body) AS VALUES (1, 'short'), (2, repeat('x', 3000)), (3, repeat('x', 3000) || 'banned0999'), (4, 'banned0001');
SELECT winnow.add_target('memo', 'memo'), winnow.add_source('memo', 's', origin => 'memo_in'),
       winnow.add_check('memo', 'body', 'pattern', '(*LF)^(?!.*(?:' || string_agg('banned' || to_char(n, 'FM0000'), '|') || '))')
FROM generate_series(1, 1200) AS n \g /dev/null

SELECT is(error, NULL, 'a pattern of 13,000 characters searches a long value') FROM winnow.try_run('memo');
SELECT is(array_agg(id ORDER BY id), '{1,2}', 'and rejects the rows that have one of its words') FROM memo;

SELECT * FROM finish();
