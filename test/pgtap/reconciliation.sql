-- winnow.reconciliation and winnow.compare.
SELECT no_plan();
SET client_min_messages = warning;

CREATE FUNCTION lines(run bigint, cumulative boolean = false) RETURNS text LANGUAGE sql AS $$
SELECT string_agg(concat_ws(' ', step, reason, rows, '= ' || balance, '(' || flag || ')'), ', ') FROM winnow.reconciliation(run, cumulative)
$$;

CALL t.feed('bill', 'id integer PRIMARY KEY, name varchar(3) NOT NULL, qty integer',
            $$('1', 'a', '1'), ('2', NULL, '1'), ('3', NULL, '1'), ('4', 'long', '1'), ('5', 'c', 'x'), ('6', 'tmp', '1')$$);
SELECT winnow.add_rule('bill.src', 10, 'temps', type => 'delete', filter => $$name = 'tmp'$$, status => 'development');
SELECT winnow.add_rule('bill.src', 20, 'trim', assign => 'name = trim(name)');
SELECT run_id AS first FROM winnow.try_run('bill') \gset
SELECT is(lines(:first), 'read 6 = 6, temps -1 = 5 (in development), trim 0 = 5 (changed no rows), rejected name.required -2 = 3, '
          'rejected name.max_length -1 = 2, rejected qty.type -1 = 1, loaded -1 = 0', 'rejects show by reason, and rules with their flags');
SELECT winnow.set_status('bill.src', 'active', 'temps');
SELECT alike(lines(:first), '%(in development)%', 'as the rule was when it ran');

SELECT winnow.write_off(reject_id, 'no such bill') FROM winnow.rejects WHERE row_number = 2;
SELECT alike(lines(:first), '%rejected name.required -1 = 3, rejected qty.type -1 = 2, written off name.required -1 = 1, loaded -1 = 0',
             'a write-off leaves the rejects');
SELECT winnow.fix(reject_id, '{"name": "b"}', 'asked') FROM winnow.rejects WHERE row_number = 3;
SELECT FROM winnow.reprocess('bill');
CALL t.refill('bill', $$('1', 'a', '1'), ('5', 'c', '2'), ('7', 'd', '3')$$);
SELECT run_id AS delta FROM winnow.try_run('bill') \gset
SELECT FROM winnow.try_run('bill', dry_run => true);
SELECT matches(lines(:delta, true), '^read 9 = 9, .*temps -1 = 8, .*rejected name.max_length -1 = 7, written off name.required -1 = 6, '
               'delivered again -1 = 5, unchanged -1 = 4, loaded -4 = 0$', 'over a reprocessing and a delta load, each delivered row counts once');
SELECT is((SELECT count(*) FROM bill), 4::bigint, 'and loaded is what the table has');
SELECT winnow.alter_target('bill', mode => 'replace');
SELECT FROM winnow.try_run('bill');
SELECT matches(lines(:first, true), '^read 3 = 3, .*loaded -3 = 0$', 'a replacement starts the count again');

CREATE TABLE note (id integer PRIMARY KEY);
SELECT winnow.add_target('note', 'note'), winnow.add_source('note', 'file', columns => '{id}', on_cancel => 'continue');
SELECT winnow.add_rule('note.file', 10, 'zero', type => 'delete', filter => $$id = '0'$$);
SELECT winnow.add_rule('note.file', 20, 'stop', type => 'delete', filter => $$CASE id WHEN '99' THEN winnow.cancel_batch('bad', 'bad') END$$);
SELECT winnow.add_batch('note.file', name, convert_to(content, 'UTF8'))
FROM (VALUES ('a.csv', E'id\n0\n1\nx\n'), ('b.csv', E'id\n0\n99\n'), ('c.csv', E'id\n0\n2\ny\n3\n')) AS v (name, content);
SET client_min_messages = error;
SELECT run_id AS files FROM winnow.try_run('note') \gset
SELECT is(lines(:files), 'read 7 = 7, zero -2 = 5, stop 0 = 5, rejected id.type -2 = 3, loaded -3 = 0',
          'batches are summed, and a cancelled one is left out');
SELECT alike(t.error(format($$SELECT winnow.trace(%s, 'note', 2)$$, :files)), '%read 3 inputs%batch_id%', 'a trace must name its batch');
SELECT is((SELECT string_agg(concat_ws(' ', step, name, new), '; ')
           FROM winnow.trace(:files, 'note', 2, (SELECT batch_id FROM winnow.batches WHERE name = 'c.csv'))),
          'read note.file {"id": "2"}; push push {"id": "2"}; fate loaded', 'and then reads its file again');

-- Two rehearsals.
CALL t.feed('car', 'id integer PRIMARY KEY, doors integer', $$('1', 'four'), ('2', 'x'), ('3', '3'), ('4', 'y'), ('k', '1'), ('k', '1')$$);
SELECT winnow.add_rule('car.src', 10, 'old', assign => 'doors = trim(doors)');
SELECT run_id AS a FROM winnow.try_run('car', dry_run => true) \gset
SELECT winnow.alter_rule('car.src', 'old', assign => 'doors = btrim(doors)');
SELECT winnow.add_rule('car.src', 20, 'words', assign => $$doors = '4'$$, filter => $$doors = 'four'$$);
CALL t.refill('car', $$('5', '5'), ('4', 'z'), ('3', 'three'), ('2', 'x'), ('1', 'four'), ('k', '1')$$);
SELECT run_id AS b FROM winnow.try_run('car', dry_run => true) \gset
SELECT is(t.rows(format($$SELECT change, original ->> 'id' FROM winnow.compare(%s, %s) JOIN winnow.rejects USING (reject_id)$$, :a, :b)),
          '(fixed,1) (new,3) (not_delivered,k) (still_failing,2) (still_failing,4) (still_failing,k)',
          'rejects are matched by row or by key, wherever they are in the input');
SELECT is(t.rows(format($$SELECT name, change FROM winnow.compare(%s, %s) WHERE subject = 'rule'$$, :a, :b)), '(old,changed) (words,added)',
          'changed rules are named');
SELECT is((SELECT before || after FROM winnow.compare(:a, :b) WHERE (subject, name) = ('rule', 'old')),
          '{"assign": "doors = trim(doors)"}{"assign": "doors = btrim(doors)"}', 'with only what differs in them');
SELECT is(t.rows(format($$SELECT name, before, after FROM winnow.compare(%s, %s) WHERE subject = 'count'$$, :a, :b)),
          '(loaded,1,2) (read,6,6) (rejected,5,4)', 'the counts stand side by side');
SELECT is_empty(format($$SELECT FROM winnow.compare(%1$s, %1$s) WHERE change NOT IN ('same', 'still_failing')$$, :b), 'a run does not differ from itself');
SELECT winnow.add_rule('car.src', 30, 'broken', assign => 'doors = doors::integer');
SELECT run_id AS c FROM winnow.try_run('car', dry_run => true) \gset
SELECT is_empty(format($$SELECT FROM winnow.compare(%s, %s) WHERE subject = 'row'$$, :b, :c), 'a run that broke off has fixed nothing');
SELECT is((SELECT balance FROM winnow.reconciliation(:c) WITH ORDINALITY ORDER BY ordinality DESC LIMIT 1), 0::bigint, 'and it still balances');

SELECT is(t.rows($$SELECT r.rows FROM winnow.try_run('car', dry_run => true) AS t, winnow.reconciliation(t.run_id) AS r WHERE step = 'read'$$),
          '(6)', 'a run can be reconciled in the statement that makes it');
SELECT is(t.rows($$SELECT count(DISTINCT definitions_hash), count(DISTINCT rows_checksum) FROM winnow.checksums WHERE target = 'car'$$), '(3,2)',
          'the same definitions have the same hash, and other rows another checksum');

SELECT alike(t.error('SELECT winnow.reconciliation(NULL)'), '%run_id%', 'a missing run is an error too');

-- What became of the rejects that are gone.
CALL t.feed('van', 'id integer PRIMARY KEY, price numeric', $$('1', 'a'), ('2', 'b'), ('3', 'c'), ('4', '10'), ('5', 'e')$$);
SELECT winnow.alter_target('van', totals => '{price}'), winnow.add_check('van', 'price', 'minimum', '50'),
       winnow.add_rule('van.src', 10, 'tax', assign => $$price = price || '.5'$$, filter => $$id = '4'$$);
SELECT run_id AS a FROM winnow.try_run('van', dry_run => true) \gset
SELECT run_id AS b FROM winnow.try_run('van') \gset
SELECT winnow.write_off('van', 'scrap', $$row_number = 1$$), winnow.fix('van', '{"price": "70"}', 'list', $$row_number IN (2, 4)$$);
DELETE FROM van_in WHERE id = '5';
SELECT run_id AS c FROM winnow.try_run('van') \gset
CREATE FUNCTION changes(earlier bigint, later bigint) RETURNS text
RETURN (SELECT string_agg(change, ' ' ORDER BY row_number) FROM winnow.compare(earlier, later) WHERE subject = 'row');
SELECT is(changes(:b, :c), 'written_off fixed still_failing fixed not_delivered', 'a row that was written off, or not sent again, is not fixed');
SELECT alike(changes(:a, :c), 'written_off fixed %', 'whichever of its rejects was written off');
SELECT is(t.rows(format('SELECT read, fixed, adjusted, loaded FROM winnow.control_totals(%s)', :c)), '(10,130,0.5,140.5)',
          'what fixes changed is apart from what rules did');
SELECT matches(winnow.report(:c), 'Changed by fixes"><data value="130.0">.*Changed by rules"><data value="0.5">', 'on the page too');

CALL t.feed('tram', 'id integer PRIMARY KEY, seats integer', $$(1, 'a'), (2, 'b'), (3, 'c'), (4, '4'), (4, '4')$$);
SELECT run_id AS first FROM winnow.try_run('tram', dry_run => true) \gset
CREATE VIEW sr_tram_src_030_twins_del_sel AS SELECT max(_row) AS _row FROM st_tram_src GROUP BY id HAVING count(*) > 1;
SELECT winnow.add_rule('tram.src', 10, 'scrap', type => 'delete', filter => $$seats = 'a'$$),
       winnow.add_rule('tram.src', 20, 'mend', assign => $$seats = '2'$$, filter => $$seats = 'b'$$),
       winnow.add_rule('tram.src', 30, 'twins', type => 'delete') \gset
CALL t.refill('tram', $$(4, '4'), (2, 'b'), (4, '4'), (1, 'a')$$);
SELECT run_id AS second FROM winnow.try_run('tram', dry_run => true) \gset
SELECT is(changes(:first, :second), 'left_out fixed not_delivered left_out', 'nor is one that a rule deletes, or that a rehearsal no longer reads');
SELECT run_id AS third FROM winnow.try_run('tram') \gset
SELECT is(changes(:first, :third), 'not_rejected not_rejected not_rejected not_rejected', 'nothing is claimed of rows that a run between has settled');
CALL t.refill('tram', $$(1, 'a'), (2, 'b'), (3, 'c'), (4, '4'), (4, '4')$$);
SELECT run_id AS fourth FROM winnow.try_run('tram') \gset
SELECT is(changes(:first, :fourth), 'left_out fixed still_failing left_out', 'unless the input is the same');
SELECT winnow.add_rule('tram.src', 40, 'park', type => 'delete', filter => $$seats = 'c'$$) \gset
INSERT INTO tram_in VALUES (5, '5');
SELECT is(changes(:fourth, (SELECT run_id FROM winnow.try_run('tram'))), 'left_out', 'a saved run tells a deleted row too');

SELECT winnow.alter_target('van', mode => 'replace');
CALL t.refill('van', $$('9', '90')$$);
SELECT matches(lines(run_id, true), '^read 1 = 1, .*loaded -1 = 0', 'the count starts again at a replacement') FROM winnow.try_run('van');

-- An interface that has only validated.
CALL t.feed('bus', 'id integer PRIMARY KEY, seats integer', $$('1', '40'), ('x', '9')$$);
SELECT winnow.alter_target('bus', totals => '{seats}', area => 'fleet'), winnow.add_interface('look'),
       winnow.add_event('look', 10, 'one', 'validate', 'bus'), winnow.add_event('look', 20, 'all', 'validate', 'fleet');
SELECT run_id AS looked FROM winnow.try_run('look') \gset
SELECT is(lines(:looked), 'read 2 = 2, rejected id.type -1 = 1, loaded -1 = 0', 'a run that only validated is told by its last readings');
SELECT is(t.rows(format('SELECT read, rejected, loaded FROM winnow.control_totals(%s)', :looked)), '(49,9,40)', 'with its totals');

CREATE ROLE reconciliation_other;
GRANT USAGE ON SCHEMA winnow TO reconciliation_other;
SET ROLE reconciliation_other;
SELECT alike(t.error(format('SELECT winnow.compare(%s, %s)', :a, :b)), 'you have no run%', 'another role cannot compare');
SELECT is(t.error(format('SELECT winnow.%s(%s)', report, run)), format('you have no run %s winnow.runs lists yours.', run),
          report || ' refuses ' || which)
FROM unnest('{reconciliation,control_totals,validation_results,report}'::text[]) AS report,
     (VALUES (:a, 'another''s run'), (9999, 'an unknown run in the same words')) AS v (run, which);
RESET ROLE;

SELECT * FROM finish();
