-- Large values pass through many rules whole, and one value cannot have endless findings.
SELECT plan(4);
SET client_min_messages = error;

CREATE TABLE page (id integer PRIMARY KEY, body text, copy text);
CREATE TABLE page_in AS SELECT n AS id, repeat(md5(n::text), 500) AS body, NULL::text AS copy FROM generate_series(1, 200) AS n;
SELECT winnow.add_target('page', 'page'), winnow.add_source('page', 's', origin => 'page_in'),
       winnow.add_rule('page.s', 0, 'copy', assign => 'copy = upper(body)') \g /dev/null
SELECT winnow.add_rule('page.s', n, 'r' || n, assign => $$body = body || 'x'$$) FROM generate_series(1, 20) AS n \g /dev/null
SELECT is(rows_loaded, 200::bigint, 'rules that write far more than a chunk holds') FROM winnow.try_run('page');
SELECT set_eq('TABLE page', $$SELECT id, body || repeat('x', 20), upper(body) FROM page_in$$, 'keep the values of earlier rules');

CREATE TABLE list (id integer PRIMARY KEY, body jsonb);
CREATE TABLE list_in AS SELECT n AS id, to_jsonb(array_fill(0, ARRAY[n])) AS body FROM unnest('{100,350}'::integer[]) AS n;
SELECT winnow.add_target('list', 'list'), winnow.add_source('list', 's', origin => 'list_in'),
       winnow.add_check('list', 'body$[*]', 'minimum', '1'), winnow.try_run('list') \g /dev/null
SELECT results_eq($$SELECT count(*) FROM winnow.findings WHERE target = 'list' GROUP BY row_number ORDER BY row_number$$,
                  '{100,101}'::bigint[], 'a check keeps a hundred findings for one value');
SELECT is(message, 'body: this check has 250 more findings in the value; only the first 100 are kept', 'and says how many more it had')
FROM winnow.findings WHERE target = 'list' AND value IS NULL;

SELECT * FROM finish();
