-- Barriers, standing fixes and wide rows on their way through the pipeline.
SELECT plan(15);
SET client_min_messages = error;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;

CREATE FUNCTION strategy(name text) RETURNS text
RETURN (SELECT split_part(strategy, ';', 1) || CASE WHEN workers > 0 THEN ': helped' ELSE ': alone' END
        FROM winnow.inputs WHERE target = name ORDER BY input_id DESC LIMIT 1);

-- Each barrier writes the stage table anew, and leaves no old versions of its rows.
CREATE TABLE flipped (id integer PRIMARY KEY, hash text, side text);
CREATE TABLE flipped_in AS SELECT n AS id, md5(n::text) AS hash, 'a' AS side FROM generate_series(1, 20000) AS n;
CREATE FUNCTION flip(side text) RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN translate(side, 'abc', 'bca'); END $$;
CALL t.register('flipped');
SELECT winnow.add_rule('flipped.src', n, 'flip' || n, assign => 'side = flip(side)') FROM generate_series(1, 4) AS n \g /dev/null
CALL winnow.run('flipped');
SELECT is(strategy('flipped'), 'merge (4), workers: helped', 'barriers are merged into the passes that follow');
SELECT is(t.rows('SELECT side, count(*) FROM flipped GROUP BY 1'), '(b,20000)', 'each sees what the one before it did');
SELECT cmp_ok(pg_relation_size('st_flipped_src'), '<', pg_relation_size('flipped_in') * 3 / 2, 'the stage holds one copy of the input');

-- A view that reads some columns must not cost the others.
CALL t.feed('ranked', 'id integer, grp text, note text', $$('1', 'a', 'x'), ('2', 'a', 'y'), ('3', 'b', 'z')$$);
CREATE VIEW sr_ranked_src_010_rank_upd_sel AS
SELECT _row, grp || row_number() OVER (PARTITION BY grp ORDER BY _row DESC) AS grp_new FROM st_ranked_src;
CREATE VIEW sr_ranked_src_020_last_del_sel AS SELECT _row FROM st_ranked_src AS s WHERE s::text = (SELECT max(o::text) FROM st_ranked_src AS o);
SELECT FROM winnow.discover() \g /dev/null
CALL winnow.run('ranked');
SELECT is(t.rows('ranked'), '(1,a2,x) (2,a1,y)', 'columns that a barrier does not read come through it');

-- A look-up sees the rows that an earlier rule moved.
CALL t.feed('parted', 'id integer, boss text', $$('1', NULL), ('2', '1'), ('3', '9')$$);
CREATE TABLE bosses (id text);
SELECT winnow.add_rule('parted.src', 10, 'bosses', type => 'move', move_to => 'bosses', filter => 'boss IS NULL'),
       winnow.add_rule('parted.src', 20, 'orphans', type => 'delete', filter => 'boss NOT IN (SELECT id FROM bosses)') \g /dev/null
CALL winnow.run('parted');
SELECT is(t.rows('parted'), '(2,1)', 'a look-up sees the rows that an earlier rule moved');

-- Standing fixes are looked up as the rows go by.
CREATE TABLE mended (id integer PRIMARY KEY, n integer, note text);
CREATE TABLE mended_in AS SELECT n::text AS id, CASE WHEN n % 1000 = 0 THEN 'x' ELSE '1' END AS n, 'monday' AS note FROM generate_series(1, 3000) AS n;
CALL t.register('mended');
SELECT winnow.alter_target('mended', mode => 'merge'), t.run('mended') \g /dev/null
SELECT winnow.fix('mended', '{"n": "7"}', 'phoned', 'row_number < 3000'), winnow.write_off('mended', 'a test', 'row_number = 3000') \g /dev/null
CALL winnow.run('mended');
SELECT is(strategy('mended'), 'workers: helped', 'standing fixes do not change the strategy');
SELECT is(t.rows('SELECT id, n FROM mended WHERE id % 1000 = 0'), '(1000,7) (2000,7)', 'they reach their rows');

UPDATE mended_in SET note = 'tuesday' WHERE id IN ('1000', '2000');
INSERT INTO mended_in VALUES ('2000', 'x', 'again');
CALL winnow.run('mended');
SELECT is(t.rows('SELECT id, n, note FROM mended WHERE id % 1000 = 0'), '(1000,7,tuesday) (2000,7,monday)',
          'a row with other values is found by its key, unless a later row has that key too');
SELECT is(t.outcome(r), 'partial: read 3001, deleted 1, rejected 2, unchanged 2997, loaded 1', 'and every row is counted once')
FROM winnow.runs AS r WHERE run_id = t.last_run('mended');

-- Fixed malformed records join the rows in their places.
CREATE TABLE lined (id integer, n integer);
SELECT winnow.add_target('lined', 'lined', mode => 'append'), winnow.add_source('lined', 'f', columns => '{id,n}') \g /dev/null
CREATE TABLE file AS
SELECT convert_to(E'id,n\n' || string_agg(n || CASE WHEN n IN (300, 301, 600) THEN ',1,1' ELSE ',1' END, E'\n'), 'UTF8') AS bytes FROM generate_series(1, 600) AS n;
SELECT winnow.add_batch('lined', 'a.csv', bytes) FROM file \g /dev/null
CALL winnow.run('lined', dry_run => true);
SELECT winnow.fix(reject_id, jsonb_build_object('id', row_number::text, 'n', '2'), 'split') FROM winnow.rejects WHERE target = 'lined' \g /dev/null
CALL winnow.run('lined');
SELECT is(t.rows('SELECT count(*), sum(n) FROM lined'), '(600,603)', 'fixed malformed records load with the others');
SELECT is((SELECT count(*) FROM (SELECT _row, row_number() OVER (ORDER BY ctid) FROM st_lined_f) AS s WHERE _row = row_number), 600::bigint,
          'in their places');

-- As text, 800 dates do not fit a page.
SELECT format('CREATE TABLE wide (id integer PRIMARY KEY, %s)', string_agg('c' || n || ' date', ', ')) FROM generate_series(1, 800) AS n \gexec
SELECT winnow.add_target('wide', 'wide'), winnow.add_source('wide', 'f') \g /dev/null
SELECT winnow.add_batch('wide', 'w.csv', convert_to(concat_ws(E'\n', 'id,' || string_agg('c' || n, ','),
           1 || repeat(',2020-01-01', 720) || repeat(',', 80), 2 || repeat(',2020-01-01', 800), 1 || repeat(',', 800)), 'UTF8'))
FROM generate_series(1, 800) AS n \g /dev/null
CALL winnow.run('wide');
SELECT is(t.rows('SELECT id FROM wide WHERE c720 IS NOT NULL'), '(1)', 'a row that just fits the stage table loads');
SELECT is(t.findings('wide'), '2 size, 3 unique', 'one that does not is rejected');
SELECT is(t.rows($$SELECT original ->> 'id' FROM winnow.rejects WHERE target = 'wide'$$), '(1) (2)', 'and is kept as it was read');
SELECT is((SELECT state FROM winnow.batches WHERE target = 'wide'), 'loaded', 'so its file holds up no other');

SELECT * FROM finish();
