-- When a run cannot be undone, nothing changes, and the error says why.
SELECT no_plan();

CALL t.feed('part', 'id integer PRIMARY KEY, name text UNIQUE', $$(1, 'nut'), (2, 'bolt'), (3, 'pin')$$, 'merge');
SELECT t.run('part') \g /dev/null
SELECT t.last_run('part') AS first \gset

UPDATE part SET name = 'BOLT' WHERE id = 2;
SELECT is(t.refusal(:first),
          '1 of its rows in public.part has been changed or deleted since The first has the key (id)=(2). Nothing was changed.',
          'someone has changed a row');
SELECT is(t.rows('part') || (SELECT count(*) FROM winnow.runs), '(1,nut) (2,BOLT) (3,pin)1', 'and nothing is changed or recorded');
DELETE FROM part WHERE id = 3;
SELECT alike(t.refusal(:first), '2 of its rows in public.part have been changed or deleted since%', 'or deleted one');
UPDATE part SET name = 'bolt' WHERE id = 2;
INSERT INTO part VALUES (3, 'pin');

CREATE TABLE usage (part integer REFERENCES part ON DELETE CASCADE);
INSERT INTO usage VALUES (1), (1), (NULL);
SELECT alike(t.refusal(:first), '2 rows of public.usage refer to rows that it added to public.part %', 'nothing cascades');
DROP TABLE usage;
CREATE TABLE usage (part integer REFERENCES part DEFERRABLE INITIALLY DEFERRED);
INSERT INTO usage VALUES (1);
SELECT alike(t.refusal(:first), '%violates foreign key constraint "usage_part_fkey"%', 'a deferred key is checked at once');
DROP TABLE usage;

CALL t.refill('part', $$(1, 'NUT')$$);
SELECT t.run('part') \g /dev/null
SELECT t.last_run('part') AS second \gset
CALL t.refill('part', $$(1, 'nut')$$);
SELECT t.run('part') \g /dev/null
SELECT is(t.refusal(:first), 'run N has changed its rows in public.part since Nothing was changed. Undo that run first.',
          'a later run has changed a row, even if it is now as it was');
SELECT t.undo('part') \g /dev/null
INSERT INTO part VALUES (4, 'nut');
SELECT alike(t.refusal(:second), 'duplicate key value violates unique constraint "part_name_key" Key (name)=(nut)%',
             'another row has taken an old value');
DELETE FROM part WHERE id = 4;

ALTER TABLE part RENAME name TO title;
SELECT alike(t.refusal(:second), 'public.part no longer has a column "name" of type %text%', 'a column has gone');
ALTER TABLE part RENAME title TO name;
ALTER TABLE part ADD size integer DEFAULT 5;
SELECT is(t.refusal(:second), 'no error', 'a new column is no obstacle');
SELECT alike(t.refusal(:second), 'run N has undone it already%', 'a run is undone once');
SELECT alike(t.refusal(t.last_run('part')), 'it is itself an undo%', 'an undo is not undone');
SELECT alike(t.refusal((winnow.try_run('part', dry_run => true)).run_id), 'it was a dry run%', 'nor a dry run');
SELECT alike(t.refusal(99999), 'you have no run N%', 'nor a run that is not there');
SELECT alike(t.error('SELECT winnow.undo(NULL)'), '%run_id%', 'a run must be named');

CALL t.trigger('BEFORE DELETE', 'part', 'RETURN NULL;');
SELECT alike(t.refusal(:first), 'a trigger on public.part keeps 3 of its rows from being deleted%', 'a trigger keeps the rows');

-- A table's reference to itself
CALL t.feed('node', 'id integer PRIMARY KEY, up integer REFERENCES node ON DELETE SET NULL', '(1, NULL), (2, 1)');
SELECT t.run('node') \g /dev/null
INSERT INTO node VALUES (3, 2);
SELECT alike(t.refusal(t.last_run('node')), '1 row of public.node refers to rows%', 'another row of the same table refers to one');

-- keep_undo and purge
CALL t.feed('day', 'n integer PRIMARY KEY');
SELECT winnow.alter_target('day', keep_undo => 2) \g /dev/null
DO $$ BEGIN FOR n IN 1..3 LOOP
    CALL t.refill('day', format('(%s)', n));
    PERFORM t.run('day'), t.run('day');
END LOOP; END $$;
SELECT array_agg(run_id ORDER BY run_id) AS days FROM winnow.runs WHERE scope = 'day' AND rows_loaded > 0 \gset
SELECT alike(t.refusal((:'days'::bigint[])[1]), 'target "day" has no journal of it%', 'keep_undo bounds the journal');
SELECT is(t.refusal((:'days'::bigint[])[2]) || t.rows('day'), 'no error(1) (3)', 'by runs that changed something');
SELECT winnow.alter_target('day', keep_undo => 0), t.run('day') \g /dev/null
SELECT alike(t.refusal(t.last_run('day')), 'target "day" has no journal of it%', 'with 0 there is none');
SELECT is((SELECT count(*)::int FROM winnow._journal WHERE target = 'day'), 0, 'and the old ones go');

-- Procedures
CALL t.feed('ledger', 'id integer PRIMARY KEY, v integer', '(1, 1)');
CREATE TABLE elsewhere (n integer);
CREATE PROCEDURE tr_ledger_010_tally_man() LANGUAGE sql AS 'INSERT INTO elsewhere VALUES (1)';
SELECT winnow.add_rule('ledger', 10, 'tally', type => 'manual', procedure => 'tr_ledger_010_tally_man'), t.run('ledger') \g /dev/null
SELECT is(t.undo('ledger'), 'removed 1, updated 0, inserted 0', 'a procedure that wrote elsewhere is no obstacle');
CREATE OR REPLACE PROCEDURE tr_ledger_010_tally_man() LANGUAGE sql AS 'UPDATE ledger SET v = v + 1';
SELECT t.run('ledger') \g /dev/null
SELECT alike(t.refusal(t.last_run('ledger')), 'a procedure wrote to public.ledger%', 'one that wrote to the table is');

CALL t.feed('routed', 'id integer', '(1)', 'append');
CREATE TABLE routed_child () INHERITS (routed);
CALL t.trigger('BEFORE INSERT', 'routed', 'INSERT INTO routed_child VALUES (NEW.*); RETURN NULL;');
SELECT t.run('routed') \g /dev/null
SELECT alike(t.refusal(t.last_run('routed')), 'a trigger, a rule or a policy hid rows%', 'and so is a trigger that sends rows to a child');

CALL t.feed('broken', 'id integer', '(0)');
SELECT winnow.add_rule('broken.src', 10, 'divide', assign => 'id = (1 / id::integer)::text'), t.run('broken') \g /dev/null
SELECT alike(t.refusal(t.last_run('broken')), 'it saved nothing%', 'a failed run has nothing to undo');

-- Only the owner
CREATE ROLE undo_refusals_owner;
CREATE ROLE undo_refusals_operator;
CREATE ROLE undo_refusals_other;
GRANT CREATE ON SCHEMA public TO undo_refusals_owner;
GRANT USAGE ON SCHEMA winnow TO PUBLIC;
SET ROLE undo_refusals_owner;
CALL t.feed('owned', 'id integer PRIMARY KEY', '(1)');
SELECT winnow.grant_duty('operator', 'undo_refusals_operator'), t.run('owned') \g /dev/null
SELECT t.last_run('owned') AS owned \gset
RESET ROLE;
CREATE TABLE secret (id integer REFERENCES owned ON DELETE CASCADE);
SET ROLE undo_refusals_operator;
SELECT alike(t.refusal(:owned), 'permission denied to undo a run of target "owned"%', 'an operator may not undo');
SET ROLE undo_refusals_other;
SELECT alike(t.refusal(:owned), 'you have no run N%', 'others do not see the run');
SET ROLE undo_refusals_owner;
SELECT alike(t.refusal(:owned), 'rows of public.secret that its owner cannot see may refer%', 'nothing cascades unseen');
RESET ROLE;
DROP TABLE secret;
CALL t.trigger('BEFORE DELETE', 'owned', $$ASSERT current_user = 'undo_refusals_owner'; RETURN OLD;$$);
SELECT is(t.refusal(:owned), 'no error', 'an undo runs as the owner, whoever calls it');

-- Purge
CALL t.feed('kept', 'id integer PRIMARY KEY, v integer', $$(1, 'x')$$);
SELECT t.run('kept'), pg_sleep(0.01) \g /dev/null
SELECT clock_timestamp() AS between \gset
CALL t.refill('kept', '(1, 1)');
SELECT t.run('kept'), winnow.purge(clock_timestamp() - :'between') \g /dev/null
SELECT is(t.undo('kept') || ', ' || t.open_rejects('kept'), 'removed 1, updated 0, inserted 0, 1 open',
          'a purge keeps the rejects that an undo would open');
SELECT winnow.write_off(t.reject('kept', 1), 'no'), winnow.purge('0') \g /dev/null
SELECT is((SELECT count(*) FROM winnow._journal) + (SELECT count(*) FROM winnow._journal_block), 0::bigint, 'journals go with their runs');

SELECT * FROM finish();
