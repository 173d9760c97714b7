-- Many rejects are written while the rows stream. The ledger is the same as when they are written at the end.
SELECT plan(15);
SET client_min_messages = error;
SET min_parallel_table_scan_size = 0;

-- Half are bad. Some of those, and some good ones, repeat an id; some rows only have a warning.
CREATE TABLE landed AS
SELECT CASE WHEN n % 97 = 0 OR n = 4 THEN 1 ELSE n END::text AS id, CASE WHEN n % 2 = 0 THEN 'bad ' || n ELSE n::text END AS qty,
       CASE WHEN n % 5 = 0 THEN 'odd' ELSE ' fine' END AS note
FROM generate_series(1, 9000) AS n;
ANALYZE landed;
CREATE TABLE file (body) AS
SELECT convert_to(E'id,qty,note\n' || string_agg(concat_ws(',', id, qty, note, CASE WHEN id LIKE '%333' THEN 'extra' END), E'\n'), 'UTF8') FROM landed;

-- Rows never stream into a target that has a trigger, as each "late" one has.
CREATE PROCEDURE set_up(name text, origin regclass, mode text = 'insert') LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %I (id integer PRIMARY KEY, qty integer, note text)', name);
    PERFORM winnow.add_target(name, name::regclass, mode => mode);
    PERFORM t.defer(name::regclass) WHERE name LIKE '%late';
    PERFORM winnow.add_source(name, 'src', origin => origin, columns => CASE WHEN origin IS NULL THEN '{id,qty,note}'::text[] END);
    PERFORM winnow.add_rule(name || '.src', 10, 'trim', assign => 'note = btrim(note)');
    PERFORM winnow.add_check(name, 'note', 'enum', '["fine"]', severity => 'warning');
END $$;
CREATE FUNCTION ledger(name text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT replace(line, name, '') FROM (
        SELECT (dense_rank() OVER (ORDER BY run_id), row_number, state, original, transformed, reasons, provisional, line)::text
        FROM winnow.rejects WHERE target = name
        UNION ALL SELECT (row_number, severity, kind, message, reject_id IS NULL)::text FROM winnow.findings WHERE target = name
        UNION ALL SELECT (check_name, findings, rejects, examples, example_rows)::text FROM winnow.reasons WHERE target = name
        UNION ALL SELECT t.outcome(r) FROM winnow.runs AS r WHERE scope = name) AS lines (line) $$;
-- A reject that waited for its twin is written after later rows' rejects.
CREATE FUNCTION was_early(name text) RETURNS boolean
RETURN EXISTS (SELECT FROM (SELECT row_number, lag(row_number) OVER (PARTITION BY run_id ORDER BY reject_id)
                            FROM winnow.rejects WHERE target = name) AS o WHERE lag > row_number);

CALL set_up('t_early', 'landed');
CALL set_up('t_late', 'landed');
CALL winnow.run('t_early');
CALL winnow.run('t_late');
SELECT is(ARRAY[was_early('t_early'), was_early('t_late')], '{t,f}', 'the rejects of a stream are written in instalments');
SELECT bag_eq($$SELECT ledger('t_early')$$, $$SELECT ledger('t_late')$$, 'with the same rows, findings and examples');
SELECT alike((SELECT reasons FROM winnow.rejects WHERE target = 't_early' AND row_number = 4),
             'qty: "bad 4" is not a number%; id: "1" is also in row 1', 'a twin has all its findings');
SELECT is((SELECT (count(*), max(reject_id) - min(reject_id) + 1)::text FROM winnow.rejects WHERE target = 't_early'),
          '(4546,4546)', 'each has an id, and none is left out');

TRUNCATE t_early, t_late;
DELETE FROM landed WHERE qty = 'bad 10';
CALL winnow.run('t_early');
CALL winnow.run('t_late');
SELECT bag_eq($$SELECT ledger('t_early')$$, $$SELECT ledger('t_late')$$, 'a second run supersedes the same');
SELECT is(t.rows($$SELECT state, count(*) FROM winnow.rejects WHERE target = 't_early' GROUP BY 1$$), '(open,4546) (superseded,4545)',
          'all that it reads again, and none of its own');

CALL set_up('f_early', NULL);
CALL set_up('f_late', NULL);
SELECT winnow.add_batch(name || '.src', 'f.csv', body) FROM file, unnest('{f_early,f_late}'::text[]) AS name \g /dev/null
CALL winnow.run('f_early');
CALL winnow.run('f_late');
SELECT ok(was_early('f_early'), 'a file''s rejects are too');
SELECT bag_eq($$SELECT ledger('f_early')$$, $$SELECT ledger('f_late')$$, 'with its malformed records');

CALL set_up('broken', 'landed');
SELECT winnow.add_rule('broken.src', 20, 'divide', assign => 'note = 1 / (id::integer - 8999)') \g /dev/null
SELECT alike(t.failure('broken'), 'failed: %division by zero', 'a run can fail after some instalments');
SELECT is((SELECT count(*) FROM winnow._reject WHERE target = 'broken'), 0::bigint, 'and leaves none');

CREATE TABLE all_bad AS SELECT * FROM landed WHERE qty LIKE 'bad%';
CALL set_up('emptied', 'all_bad', 'replace');
SELECT alike(t.run('emptied'), 'stopped: %rejected 4499%', 'or be stopped');
SELECT is(t.rows($$SELECT state, count(*) FROM winnow.rejects WHERE target = 'emptied' GROUP BY 1$$), '(provisional,4499)',
          'and keeps them all, as provisional ones');

CALL set_up('rehearsed', 'landed');
CALL winnow.run('rehearsed', dry_run => true);
SELECT is(t.rows($$SELECT state, count(*) FROM winnow.rejects WHERE target = 'rehearsed' GROUP BY 1$$), '(provisional,4545)',
          'as a dry run does');
SELECT is((SELECT count(*) FROM winnow._reject WHERE input_id NOT IN (SELECT input_id FROM winnow._input)), 0::bigint,
          'every reject has its input');

CREATE TABLE all_twins AS SELECT '1' AS id, CASE n WHEN 1 THEN '1' ELSE 'bad' END AS qty, 'fine' AS note FROM generate_series(1, 3000) AS n;
CALL set_up('held', 'all_twins');
CALL winnow.run('held');
SELECT is((SELECT (count(original), count(transformed))::text FROM winnow.rejects WHERE target = 'held'), '(2999,2999)',
          'rejects keep their rows where all of an instalment waits');

SELECT * FROM finish();
