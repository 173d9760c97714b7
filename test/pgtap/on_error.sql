-- on_error => 'reject': a data error in a rule or a field rejects its row, in a pass, in workers and at a barrier.
SELECT no_plan();
SET client_min_messages = error;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;

CREATE TABLE origin AS
SELECT n::text AS id, CASE WHEN n % 100 = 1 THEN 'few' ELSE '2' END AS qty, CASE WHEN n % 100 = 2 THEN '0' ELSE '4' END AS per,
       CASE WHEN n % 100 = 3 THEN 'bad' ELSE 'k' || n % 3 END AS code, CASE WHEN n % 100 = 4 THEN 'soon' ELSE '2031-01-02' END AS day,
       (n + 1) / 2 AS pair
FROM generate_series(1, 700) AS n;
CREATE TABLE weight (key, grams) AS VALUES ('k0', '10'), ('k1', '20'), ('k2', '30'), ('bad', 'heavy');
CREATE VIEW grams AS SELECT key, grams::integer FROM weight;
CREATE TABLE call (qty text);
CREATE FUNCTION noted(qty text) RETURNS integer LANGUAGE plpgsql AS 'BEGIN INSERT INTO call VALUES (qty); RETURN qty::integer; END';

-- Four steps that each fail on 7 rows, and then a rule and a field that would fail on the first 7, or delete them.
CREATE PROCEDURE register(name text, double text = 'qty::integer * 2') LANGUAGE plpgsql AS $$
DECLARE
    scope text := name || '.s';
BEGIN
    EXECUTE format('CREATE TABLE %s (id integer PRIMARY KEY, qty integer, code integer, day date NOT NULL, more integer, pair integer)', name);
    PERFORM winnow.add_target(name, name::regclass), winnow.add_source(name, 's', origin => 'origin');
    PERFORM winnow.add_rule(scope, 10, 'double', assign => 'qty = ' || double, on_error => 'reject');
    PERFORM winnow.add_rule(scope, 20, 'small', type => 'delete', filter => 'id::integer / per::integer = 0', on_error => 'reject');
    PERFORM winnow.add_rule(scope, 30, 'weigh', assign => 'code = (SELECT grams FROM grams WHERE key = code)', on_error => 'reject');
    PERFORM winnow.add_rule(scope, 50, 'add', assign => 'qty = qty::integer + 1');
    PERFORM winnow.add_rule(scope, 60, 'few', type => 'delete', filter => $f$qty = 'few'$f$);
    PERFORM winnow.map(scope, 'day', 'day::date + 1', on_error => 'reject'), winnow.map(scope, 'more', 'qty::integer + 1');
END $$;

CREATE FUNCTION result(name text) RETURNS text RETURN concat_ws(E'\n',
    (SELECT concat_ws(' ', status, rows_deleted, rows_rejected, rows_loaded, error) FROM winnow.runs WHERE run_id = t.last_run(name)),
    t.rows(format('SELECT DISTINCT qty, day, more FROM %s', name)),
    t.rows(format($$SELECT message, count(*) FROM winnow.findings WHERE run_id = %s AND kind IN ('rule', 'required') GROUP BY 1$$, t.last_run(name))),
    t.rows(format($$SELECT DISTINCT original ->> 'qty', transformed ->> 'qty' FROM winnow.rejects WHERE run_id = %s$$, t.last_run(name))));

-- Row 3 is deleted before it would fail.
SELECT concat_ws(E'\n', 'partial 1 27 672', '(5,2031-01-03,6)',
                 '("day: invalid input syntax for type date: ""soon""",7) ("rule ""double"": invalid input syntax for type integer: ""few""",7) '
                 '("rule ""small"": division by zero",7) ("rule ""weigh"": invalid input syntax for type integer: ""heavy""",6)',
                 '(2,4) (2,5) (few,few)') AS expected \gset

CALL register('leader');
SET max_parallel_workers_per_gather = 0;
CALL winnow.run('leader');
SELECT is(result('leader'), :'expected', 'each error rejects its row, and no later rule or field sees it');

CALL register('workers');
SET max_parallel_workers_per_gather = 2;
CALL winnow.run('workers');
SELECT is(result('workers'), :'expected', 'the same in workers');
SELECT cmp_ok(workers, '>', 0, 'which did take part') FROM winnow.inputs WHERE target = 'workers';

CALL register('unfused');
SET winnow.fuse = off;
CALL winnow.run('unfused');
RESET winnow.fuse;
SELECT is(result('unfused'), :'expected', 'with winnow.fuse off');

CALL register('barriers', 'noted(qty) * 2');
CREATE VIEW sr_barriers_s_040_window_del_sel AS
SELECT _row FROM (SELECT _row, sum(qty::integer) OVER () FROM st_barriers_s) AS s WHERE sum < 0;
CREATE PROCEDURE sr_barriers_s_045_own_man() LANGUAGE sql AS 'UPDATE st_barriers_s SET qty = qty::integer';
SELECT count(*) AS found FROM winnow.discover() \gset
CALL winnow.run('barriers');
SELECT is(result('barriers'), :'expected', 'and with a volatile function, a window and a procedure');
SELECT is(count(*), 693::bigint, 'an error undoes only what the function did for that row') FROM call;

SELECT winnow.fix('leader', '{"qty": "3"}', 'counted', $$original ->> 'qty' = 'few'$$) \g /dev/null
SELECT is((rows_loaded, rows_rejected), (6::bigint, 20::bigint), 'fixed rows load but for one that a later rule deletes, and the others fail again') FROM winnow.reprocess('leader');
SELECT is(qty, 7, 'having been through all the rules') FROM leader WHERE id = 101;
SELECT is((rows_unchanged, rows_rejected), (678::bigint, 20::bigint), 'a second delivery') FROM winnow.try_run('leader');
SELECT is(count(*), 20::bigint, 'supersedes the rejects') FROM winnow.rejects WHERE target = 'leader' AND state = 'open';
SELECT isnt_empty(format($$SELECT FROM winnow.trace(%s, 'workers', 101) WHERE name = 'rejected'$$, t.last_run('workers')), 'a trace ends in the reject');

CALL register('pairs');
SELECT winnow.alter_target('pairs', reject_together => '{pair}') \g /dev/null
SELECT is(rows_rejected, 27::bigint, 'a row that a rule rejected is in its group') FROM winnow.try_run('pairs');
SELECT winnow.alter_rule('pairs.s', 'small', status => 'inactive'), winnow.map('pairs.s', 'day', 'current_date') \g /dev/null
TRUNCATE pairs;
SELECT is(rows_rejected, 28::bigint, 'and takes the others with it') FROM winnow.try_run('pairs');

SELECT winnow.add_rule('pairs.s', 5, 'twice', assign => 'code = (SELECT key FROM weight)', on_error => 'reject') \g /dev/null
SELECT matches(error, 'more than one row', 'an error of another class still fails the run') FROM winnow.try_run('pairs');
SELECT winnow.add_rule('pairs.s', 5, 'twice', assign => 'code = (SELECT min(code) FROM st_pairs_s)', on_error => 'reject') \g /dev/null
SELECT matches(error, 'cannot reject a row on an error, because its view reads other rows', 'a rule across rows is refused')
FROM winnow.try_run('pairs');

SELECT * FROM finish();
