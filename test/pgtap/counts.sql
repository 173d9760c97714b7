-- Every row has exactly one fate, and the counts are measured.
SELECT no_plan();

CALL t.feed('mixed', 'id integer PRIMARY KEY, v text',
            $$(1, 'same'), (2, 'new '), (3, 'drop'), (4, 'drop'), (5, 'away'), ('x', 'bad'), (7, 'copy')$$);
INSERT INTO mixed VALUES (1, 'same');
CREATE TABLE away (id text, v text);
CREATE VIEW sr_mixed_src_040_copy_ins_sel AS SELECT id || '0' AS id, v FROM st_mixed_src WHERE v = 'copy';
SELECT winnow.add_rule('mixed.src', 10, 'trim', assign => 'v = btrim(v)'),
       winnow.add_rule('mixed.src', 20, 'drop', type => 'delete', filter => $$v = 'drop'$$),
       winnow.add_rule('mixed.src', 30, 'away', type => 'move', move_to => 'away', filter => $$v = 'away'$$),
       winnow.add_rule('mixed.src', 40, 'copy', type => 'insert', view => 'sr_mixed_src_040_copy_ins_sel') \gset
SELECT is(t.run('mixed'), 'partial: read 7, added 1, deleted 2, moved 1, rejected 1, unchanged 1, loaded 3', 'every fate in one run');
SELECT is(t.rows($$SELECT step, rows, balance FROM winnow.reconciliation(t.last_run('mixed')) WHERE step IN ('drop', 'away', 'copy')$$),
          '(away,-1,4) (copy,1,5) (drop,-2,5)', 'the reconciliation has signed rows and a running balance');
SELECT is((SELECT balance::integer FROM winnow.reconciliation(t.last_run('mixed')) WITH ORDINALITY ORDER BY ordinality DESC LIMIT 1), 0,
          'which ends at zero');
SELECT is_empty($$SELECT name FROM winnow.steps WHERE duration IS NULL OR duration_seconds <> round(extract(epoch FROM duration))$$,
                'each step has a duration, also in whole seconds');

-- Rows that vanish or appear
CALL t.feed('leaky', 'id integer PRIMARY KEY', '(1), (2), (3)');
CALL t.trigger('BEFORE INSERT', 'leaky', 'RETURN CASE WHEN NEW.id <> 2 THEN NEW END;');
SELECT is(t.rows($$SELECT status::text, unexplained FROM winnow.try_run('leaky')$$), '(failed,1)', 'a row that a trigger discards is unexplained');
SELECT is(t.rows('leaky'), '', 'and nothing is saved');

CALL t.feed('undone', 'id integer PRIMARY KEY', '(1), (2), (3)');
CALL t.trigger('AFTER INSERT', 'undone', 'DELETE FROM undone WHERE id = 2; RETURN NULL;');
SELECT is(t.rows($$SELECT status::text, unexplained FROM winnow.try_run('undone')$$), '(failed,1)', 'so is one that a trigger deletes afterwards');

CALL t.feed('bred', 'id integer PRIMARY KEY', '(1), (2)');
CALL t.trigger('AFTER INSERT', 'bred', 'IF NEW.id = 1 THEN INSERT INTO bred VALUES (100); END IF; RETURN NULL;');
SELECT is(t.rows($$SELECT status::text, abs(unexplained) FROM winnow.try_run('bred')$$), '(failed,1)', 'and one that a trigger adds');

CALL t.feed('frozen', 'id integer PRIMARY KEY, v text', $$(1, 'new')$$, 'merge');
INSERT INTO frozen VALUES (1, 'old');
CALL t.trigger('BEFORE UPDATE', 'frozen', 'RETURN NULL;');
SELECT is(t.rows($$SELECT status::text, unexplained FROM winnow.try_run('frozen')$$), '(failed,1)', 'and a merge that a trigger discards');

CALL t.feed('lost', 'id integer PRIMARY KEY', '(1), (2)');
CREATE TABLE sieve (id text);
CALL t.trigger('BEFORE INSERT', 'sieve', 'RETURN NULL;');
SELECT winnow.add_rule('lost.src', 10, 'away', type => 'move', move_to => 'sieve', filter => $$id = '1'$$) \gset
SELECT matches(t.failure('lost'), '^failed', 'a moved row that never reaches move_to fails the run');

CALL t.feed('liar', 'id integer PRIMARY KEY', '(1), (2), (3)', 'replace');
CREATE FUNCTION manual(recon text, body text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE OR REPLACE PROCEDURE sr_liar_src_010_act_man() LANGUAGE plpgsql AS %L', 'BEGIN ' || body || ' END');
    PERFORM winnow.add_rule('liar.src', 10, 'act', type => 'manual', procedure => 'sr_liar_src_010_act_man', recon => recon);
    RETURN (SELECT status || ' ' || abs(unexplained) FROM winnow.try_run('liar'));
END $$;
SELECT matches(manual(recon, body), result, claim) FROM (VALUES
    ('informational', $$DELETE FROM st_liar_src WHERE id < '3';$$, '^failed 2$', 'an informational rule that deletes two rows leaves two unexplained'),
    ('informational', 'INSERT INTO st_liar_src (id) VALUES (9);', '^failed 1$', 'nor may it add one'),
    ('informational', 'TRUNCATE st_liar_src;', '^failed 3$', 'nor truncate'),
    ('informational', $$DELETE FROM st_liar_src WHERE id = '1'; INSERT INTO st_liar_src (id) VALUES (9);$$, '^failed',
     'nor swap one row for another'),
    ('adds', $$DELETE FROM st_liar_src WHERE id = '1';$$, '^failed 1$', 'a rule that adds may not delete'),
    ('deletes', 'INSERT INTO st_liar_src (id) VALUES (9);', '^failed 1$', 'a rule that deletes may not add'),
    ('informational', $$BEGIN DELETE FROM st_liar_src; RAISE 'undo'; EXCEPTION WHEN OTHERS THEN NULL; END;$$, '^succeeded 0$',
     'deletes that were rolled back do not count')
) AS cases (recon, body, result, claim);

CALL t.feed('mislabelled', 'id integer PRIMARY KEY', '(1), (2)');
SELECT matches(t.error($$SELECT winnow.add_rule('mislabelled.src', 10, 'x', type => 'delete', filter => 'true', recon => 'informational');
                         CALL winnow.run('mislabelled')$$), 'unexplained|recon', 'a label does not hide a generated rule''s deletes');

SELECT matches(manual('informational', 'INSERT INTO liar VALUES (50);'), '^failed 1$', 'nor may a source''s rule slip a row into the target');

CALL t.feed('tree', 'id integer PRIMARY KEY, up integer REFERENCES tree ON DELETE CASCADE', '(1, NULL), (2, 1), (3, NULL)');
SELECT winnow.add_rule('tree', 10, 'fell', type => 'delete', filter => 'id = 1') \gset
SELECT is(t.rows($$SELECT status::text, unexplained FROM winnow.try_run('tree')$$), '(failed,1)',
          'a row that a target rule takes with it by a cascade is unexplained');
SELECT winnow.add_rule('tree', 10, 'fell', type => 'delete', filter => '1 IN (id, up)') \gset
SELECT is(t.run('tree'), 'succeeded: read 3, deleted 2, loaded 1', 'unless the rule names it too');

-- Rows that are where they should be
CALL t.feed('routed', 'id integer PRIMARY KEY', '(1), (2), (3)');
CREATE TABLE routed_high () INHERITS (routed);
CALL t.trigger('BEFORE INSERT', 'routed', 'IF NEW.id = 1 THEN RETURN NEW; END IF; INSERT INTO routed_high VALUES (NEW.*); RETURN NULL;');
SELECT is(t.run('routed'), 'succeeded: read 3, loaded 3', 'rows that a trigger sends to an inheritance child are loaded');
SELECT is(t.run('routed'), 'succeeded: read 3, unchanged 3', 'and found there by the next run');

CALL t.feed('audited', 'id integer PRIMARY KEY', '(1), (2)');
CREATE TABLE audit_trail (id integer);
CALL t.trigger('AFTER INSERT', 'audited', 'INSERT INTO audit_trail VALUES (NEW.id); RETURN NULL;');
SELECT is(t.run('audited'), 'succeeded: read 2, loaded 2', 'a trigger''s writes to another table do not count');
SELECT is(t.rows('audit_trail'), '(1) (2)', 'and it fires once for each row');

CALL t.feed('busy', 'id integer PRIMARY KEY', '(1), (2)');
BEGIN;
INSERT INTO busy SELECT generate_series(10, 20);
DELETE FROM busy WHERE id > 15;
SELECT is(t.run('busy'), 'succeeded: read 2, loaded 2', 'the caller''s earlier writes in the transaction do not count');
COMMIT;

-- Row identity
CREATE TABLE split (id integer, v integer CHECK (v > 0)) PARTITION BY LIST (id);
CREATE TABLE split_1 PARTITION OF split FOR VALUES IN (1);
CREATE TABLE split_2 (v integer CONSTRAINT split_v_check CHECK (v > 0), id integer);
ALTER TABLE split ATTACH PARTITION split_2 FOR VALUES IN (2);
CREATE TABLE split_in (id text, v text) PARTITION BY LIST (id);
CREATE TABLE split_in_1 PARTITION OF split_in FOR VALUES IN ('1');
CREATE TABLE split_in_2 PARTITION OF split_in FOR VALUES IN ('2');
INSERT INTO split_in VALUES (1, 5), (1, 5), (2, -5), (2, 6), (2, -5);
CALL t.register('split');
SELECT is(t.run('split'), 'partial: read 5, rejected 2, loaded 3', 'between partitioned tables only the bad rows are rejected');
SELECT is(t.rows('split'), '(1,5) (1,5) (2,6)', 'equal rows load apart, each in its partition');
SELECT is(t.rows($$SELECT original ->> 'v' FROM winnow.rejects WHERE target = 'split'$$), '(-5) (-5)', 'and equal rejects are kept apart');

-- Special columns
CREATE TABLE special (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, gone text, n serial, qty integer,
                      doubled integer GENERATED ALWAYS AS (qty * 2) STORED CHECK (doubled < 100), unit text NOT NULL DEFAULT 'kg');
ALTER TABLE special DROP gone;
CREATE TABLE special_in (old text, id text, n text, qty text);
ALTER TABLE special_in DROP old;
INSERT INTO special_in VALUES (1, 7, 3), (5, 1, 4), (3, 2, 50);
CALL t.register('special');
SELECT is(t.run('special'), 'partial: read 3, rejected 1, loaded 2', 'identity, generated, dropped and defaulted columns load');
INSERT INTO special (qty) VALUES (1);
SELECT is(t.rows('special'), '(1,7,3,6,kg) (5,1,4,8,kg) (6,8,1,2,kg)', 'supplied ids are kept, and the next insert gets a free one');
CALL t.refill('special', '(2, 2, 2)');
CALL winnow.run('special');
INSERT INTO special (qty) VALUES (1);
SELECT is(t.rows('SELECT max(id) FROM special'), '(7)', 'a sequence is never moved back');

SELECT * FROM finish();
