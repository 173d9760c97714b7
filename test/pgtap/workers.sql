-- Workers take a large input through its rules. Nothing else differs.
SELECT plan(20);
SET client_min_messages = error;
SET min_parallel_table_scan_size = '1MB';
SET parallel_leader_participation = off; -- or the leader would be done before a worker starts

CREATE TABLE landed AS
SELECT (n % 59000)::text AS id, CASE WHEN n % 7 = 0 THEN NULL ELSE '  Näme ' || md5(n::text) END AS name,
       CASE WHEN n % 1000 = 0 THEN 'x' ELSE (n % 50)::text END AS qty, n::float8 AS ratio, ARRAY[n, 1] AS pair
FROM generate_series(1, 60000) AS n;
ANALYZE landed;

CREATE PROCEDURE set_up(name text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %I (id integer PRIMARY KEY, name text, qty integer, ratio float8, pair integer[])', name);
    PERFORM winnow.add_target(name, name::regclass);
    PERFORM winnow.add_source(name, 'src', origin => 'landed');
    PERFORM winnow.add_rule(name || '.src', 10, 'tidy', assign => 'name = upper(btrim(name)), ratio = ratio / 2');
    PERFORM winnow.add_rule(name || '.src', 20, 'junk', type => 'delete', filter => $q$qty = '13'$q$);
    PERFORM winnow.add_rule(name || '.src', 30, 'stable', assign => $q$name = concat(name, current_user)$q$);
END $$;
CALL set_up('alone');
CALL set_up('helped');

SET max_parallel_workers_per_gather = 0;
CALL winnow.run('alone');
RESET max_parallel_workers_per_gather;
CALL winnow.run('helped');

CREATE VIEW rejected AS SELECT target, row_number, original, transformed, replace(reasons, target, '') AS reasons FROM winnow.rejects;
SELECT is(t.outcome(r), 'partial: read 60000, deleted 1200, rejected 1039, loaded 57761', 'the counts are right')
FROM winnow.runs AS r WHERE scope = 'helped';
SELECT is(t.steps('helped'), 'tidy 60000, junk 1200, stable 58800', 'each rule has its rows');
SELECT bag_eq('TABLE helped', 'TABLE alone', 'the target is the same as without workers');
SELECT bag_eq('TABLE st_helped_src', 'TABLE st_alone_src', 'so is the stage table');
SELECT bag_eq($$SELECT row_number, original, transformed, reasons FROM rejected WHERE target = 'helped'$$,
              $$SELECT row_number, original, transformed, reasons FROM rejected WHERE target = 'alone'$$,
              'and the rejects, late ones too');

TRUNCATE st_helped_src;
CALL winnow.run('helped', dry_run => true);
SELECT bag_eq('TABLE st_helped_src', 'TABLE st_alone_src', 'a dry run keeps its stage table too');

CREATE FUNCTION strategy(name text) RETURNS text
RETURN (SELECT split_part(strategy, ';', 1) || CASE WHEN workers > 0 THEN ': helped' ELSE ': alone' END
        FROM winnow.inputs WHERE target = name ORDER BY input_id DESC LIMIT 1);
SELECT is(strategy('helped'), 'workers (2), leader (2): helped', 'workers take part, as far as the first rule that needs the session');
SELECT is(strategy('alone'), 'leader (4): alone', 'unless the setting forbids them');
SELECT is((SELECT string_agg(split_part(strategy, ';', 1), ' ') FROM winnow.explain('helped')), 'workers workers leader leader',
          'explain says so beforehand');

CREATE VIEW sr_helped_src_040_first_del_sel AS SELECT min(_row) AS _row FROM st_helped_src;
SELECT winnow.add_rule('helped.src', 40, 'first', type => 'delete');
CALL winnow.run('helped');
SELECT is(strategy('helped'), 'workers (2), leader, merge, workers: helped', 'they serve the pass after a barrier too');
SELECT is(t.steps('helped'), 'tidy 60000, junk 1200, stable 58800, first 1', 'into which its view is merged');
SELECT is((SELECT count(*) FROM winnow.rejects WHERE target = 'helped' AND state = 'open'), 1039::bigint,
          'earlier rejects are superseded');

SELECT t.run('helped') \g /dev/null
SELECT alike(strategy('helped'), '%: helped', 'also in a transaction that has written nothing');

BEGIN;
UPDATE landed SET qty = '13' WHERE id = '2';
SELECT is(t.run('helped') ~ 'deleted 120[23],', true, 'in a transaction, the run sees its uncommitted rows');
SELECT alike(strategy('helped'), '%: alone', 'and has no workers, which would not');
ROLLBACK;

SELECT winnow.add_rule('helped.src', 15, 'broken', assign => 'qty = qty::integer');
\set ON_ERROR_STOP off
\set VERBOSITY sqlstate
CALL winnow.run('helped');
\set ON_ERROR_STOP on
SELECT is((SELECT error FROM winnow.runs WHERE run_id = t.last_run('helped')),
          'rule "broken" of source "helped.src" failed at row 1000: invalid input syntax for type integer: "x"',
          'an error in a worker names its rule and row');

-- They serve a file too.
CREATE TABLE filed (id integer PRIMARY KEY, note text);
SELECT winnow.add_target('filed', 'filed');
SELECT winnow.add_source('filed', 'src', columns => '{id,note}');
SELECT winnow.add_batch('filed.src', 'big.csv', convert_to(E'id,note\n' || string_agg(
           CASE n WHEN 500 THEN '500,a,b' WHEN 600 THEN '1,twin' ELSE n || ',' || md5(n::text) END, E'\n'), 'UTF8')) > 0
FROM generate_series(1, 40000) AS n \g /dev/null
CALL winnow.run('filed');
SELECT is(t.outcome(r), 'partial: read 40000, rejected 2, loaded 39998', 'a batch is counted whole')
FROM winnow.runs AS r WHERE scope = 'filed';
SELECT is(strategy('filed'), 'workers: helped', 'with workers');
SELECT is(t.findings('filed'), '500 malformed, 600 unique', 'with its malformed record');
SELECT is((SELECT original FROM winnow.rejects WHERE target = 'filed' AND row_number = 600), '{"id": "1", "note": "twin"}',
          'and its late reject as it was read');

SELECT * FROM finish();
