SELECT no_plan();

CREATE TABLE legacy (id text, zip text, price text, born text, local text, seen text, flag text, status text, name text, nothing text, n bigint);
INSERT INTO legacy
SELECT n, lpad(n::text, 5, '0'), CASE WHEN n > 2 THEN n || '.25' WHEN n = 2 THEN ' ' END, to_char(date '2031-01-01' + n, 'YYYY-MM-DD'),
       to_char(date '2031-01-01' + n, 'DD/MM/YYYY'), '2031-01-01 10:00+02', CASE WHEN n % 2 = 0 THEN 'yes' ELSE 'no' END,
       CASE WHEN n % 4 = 0 THEN 'O''K' ELSE 'B' END, 'Zoë ' || repeat('x', n), NULL, n * 1000
FROM generate_series(1, 40) AS n;
CREATE VIEW profiled AS SELECT * FROM winnow.profile('legacy');

SELECT is(string_agg(narrowest_type, ', '), 'smallint, text, numeric(4,2), date, date, timestamptz, boolean, text, text, text, integer',
          'each column gets the narrowest type, and a code with zeros in front stays text') FROM profiled;
SELECT is(t.rows($$SELECT column_name, rows, nulls, blanks, distinct_values, min_length, max_length FROM profiled
                   WHERE column_name IN ('price', 'name', 'nothing')$$),
          '(name,40,0,0,40,5,44) (nothing,40,40,0,0,,) (price,40,1,1,39,1,5)', 'nulls, blanks, distinct values and lengths are counted');
SELECT is(shapes, '[{"shape": "99.99", "rows": 31}, {"shape": "9.99", "rows": 7}, {"shape": " ", "rows": 1}]', 'shapes come commonest first')
FROM profiled WHERE column_name = 'price';
SELECT is(shapes -> 0, '{"shape": "Aaa a+", "rows": 37}', 'long runs of letters are one shape') FROM profiled WHERE column_name = 'name';
SELECT is(suggested_checks[3], $$SELECT winnow.add_check('legacy', 'zip', 'pattern', '^[0-9]{5}$');$$, 'one shape suggests a pattern')
FROM profiled WHERE column_name = 'zip';

CREATE TABLE copy (LIKE legacy);
SELECT winnow.add_target('copy', 'copy'), winnow.add_source('copy', 'src', origin => 'legacy') \g /dev/null
SELECT lives_ok(string_agg(call, ' '), 'the suggestions can be run') FROM winnow.profile('legacy', 'copy'), unnest(suggested_checks) AS call;
SELECT is(t.rows($$SELECT DISTINCT kind FROM winnow.checks$$), '(enum) (max_length) (minimum) (pattern) (required) (type) (unique)',
          'they are of many kinds');
SELECT is(t.run('copy'), 'succeeded: read 40, loaded 40', 'and the profiled rows pass them all');

CREATE TABLE dirty AS
SELECT (CASE n WHEN 50 THEN 49 ELSE n END)::text AS id,
       CASE WHEN n IN (3, 90) THEN 'actve' WHEN n = 8 THEN 'Closed' WHEN n % 2 = 0 THEN 'active' ELSE 'closed' END AS state,
       CASE n WHEN 5 THEN 'ten' WHEN 6 THEN '-1' WHEN 7 THEN 'N/A' WHEN 9 THEN NULL ELSE (n % 7)::text END AS qty,
       CASE n WHEN 11 THEN 'AB-1' ELSE 'AB-' || 1000 + n END AS code
FROM generate_series(1, 200) AS n;
CREATE VIEW suggested AS
SELECT column_name AS path, kind, value, rejects, examples
FROM winnow.profile('dirty'), jsonb_to_recordset(would_reject) AS (kind text, value text, rejects bigint, examples jsonb);

SELECT is(t.rows($$SELECT value::jsonb = '["active", "closed"]', rejects, examples = '[{"value": "actve", "row": 3}, {"value": "Closed", "row": 8}]'
                   FROM suggested WHERE kind = 'enum'$$), '(t,3,t)', 'typing errors are no members of an enum, but its rejects');
SELECT is(t.rows($$SELECT path, kind, rejects FROM suggested WHERE rejects > 0$$),
          '(code,pattern,1) (id,unique,1) (qty,minimum,3) (qty,required,1) (qty,type,2) (state,enum,3)',
          'a check that the great majority pass is suggested, with the rows that it would reject');
SELECT is(t.rows($$SELECT path, kind, failed FROM winnow.check_table('dirty', (
                       SELECT jsonb_agg(jsonb_strip_nulls(jsonb_build_object('path', path, 'kind', kind, 'value', value)))
                       FROM suggested WHERE kind <> 'unique'))$$),
          t.rows($$SELECT path, kind, rejects FROM suggested WHERE kind <> 'unique'$$), 'and those are the rows that it does reject');
SELECT is(t.rows($$SELECT column_name, likely_key, null_words, safe_type, likely_type FROM winnow.profile('dirty')$$),
          '(code,t,{},text,text) (id,f,{},bigint,bigint) (qty,f,{N/A},text,bigint) (state,f,{},text,text)',
          'keys, null words and likely types are found');
SELECT is(common_values -> 0, '{"value": "closed", "rows": 99}', 'the commonest value comes first')
FROM winnow.profile('dirty') WHERE column_name = 'state';

SET maintenance_work_mem = '1MB';
CREATE TABLE many AS SELECT n % 50000 AS a, n % 7 AS b FROM generate_series(1, 60000) AS n;
SELECT is(array_agg(distinct_values), '{50000,7}', 'distinct values are exact past the memory for them') FROM winnow.profile('many');

SELECT finish();
