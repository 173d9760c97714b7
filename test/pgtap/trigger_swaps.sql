-- A trigger may change a row, or send it to an inheritance child. One that discards, adds or deletes rows fails the run.
SELECT no_plan();

CREATE FUNCTION swap(name text, definition text, event text, body text, children boolean = false) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    CALL t.feed(name, definition, '(1), (2), (3)');
    IF children THEN
        EXECUTE format('CREATE TABLE %I () INHERITS (%I)', name || '_child', name);
    END IF;
    EXECUTE format('INSERT INTO %I VALUES (50)', name);
    CALL t.trigger(event, name::regclass, format('IF NEW.id = 2 AND pg_trigger_depth() = 1 THEN %s END IF; RETURN NEW;', body));
    RETURN (SELECT status || ' ' || unexplained FROM winnow.try_run(name));
END $$;
SELECT is(swap(name, definition, event, body, children), result, claim) FROM (VALUES
    ('a', 'id integer PRIMARY KEY', 'BEFORE INSERT', 'INSERT INTO a VALUES (9); RETURN NULL;', false, 'failed 1', 'one discarded and one added'),
    ('b', 'id integer', 'BEFORE INSERT', 'INSERT INTO b VALUES (9); RETURN NULL;', false, 'failed 1', 'the same with no key'),
    ('c', 'id integer', 'AFTER INSERT', 'DELETE FROM c WHERE id = 2; INSERT INTO c VALUES (9);', false, 'failed 1', 'one deleted and one added'),
    ('d', 'id integer PRIMARY KEY', 'AFTER INSERT', 'DELETE FROM d WHERE id = 50; INSERT INTO d VALUES (9);', false, 'failed 1', 'an older one deleted'),
    ('f', 'id integer PRIMARY KEY', 'AFTER INSERT', 'DELETE FROM f WHERE id = 2; INSERT INTO f_child VALUES (9);', true, 'failed 1', 'one deleted and one sent to a child'),
    ('g', 'id integer PRIMARY KEY', 'AFTER INSERT', 'DELETE FROM g WHERE id = 2; INSERT INTO g_child VALUES (2);', true, 'failed 1',
     'even if that is the same row'),
    ('h', 'id integer PRIMARY KEY', 'AFTER INSERT', $$BEGIN DELETE FROM h; RAISE 'undo'; EXCEPTION WHEN OTHERS THEN NULL; END;$$, false, 'succeeded 0',
     'deletes that were rolled back do not count'),
    ('k', 'id integer', 'AFTER INSERT', 'DELETE FROM k WHERE id = 50; INSERT INTO k_child VALUES (9);', true, 'failed 1', 'an older one makes no room'),
    ('l', 'id integer', 'BEFORE INSERT', 'INSERT INTO l_child VALUES (2); RETURN NULL;', true, 'succeeded 0', 'a row may be sent to a child'),
    ('m', 'id integer', 'AFTER INSERT', 'DELETE FROM m WHERE id = 50; INSERT INTO m_child VALUES (50);', true, 'failed 1', 'an older one may not be moved')
) AS cases (name, definition, event, body, children, result, claim);

CALL t.feed('merged', 'id integer PRIMARY KEY, v text', $$(1, 'new')$$, 'merge');
INSERT INTO merged VALUES (1, 'old');
CALL t.trigger('BEFORE UPDATE', 'merged', 'INSERT INTO merged VALUES (9); RETURN NULL;');
SELECT matches(t.failure('merged'), '^failed.*unexplained', 'a discarded merge is not made good by an added row');

CALL t.feed('ruled', 'id integer PRIMARY KEY, v integer', '(1, 1), (2, 2)');
CALL t.trigger('AFTER UPDATE', 'ruled', 'DELETE FROM ruled WHERE id = 2; INSERT INTO ruled VALUES (9); RETURN NULL;');
SELECT winnow.add_rule('ruled', 10, 'tens', assign => 'v = 10', filter => 'id = 1') \gset
SELECT matches(t.failure('ruled'), '^failed.*unexplained', 'nor may the triggers that a target rule fires swap rows');

CALL t.feed('mover', 'id integer PRIMARY KEY', '(1)');
CREATE TABLE moved (id integer);
CALL t.trigger('BEFORE INSERT', 'moved', 'IF NEW.id = 9 THEN RETURN NEW; END IF; INSERT INTO moved VALUES (9); RETURN NULL;');
SELECT winnow.add_rule('mover.src', 10, 'all', type => 'move', move_to => 'moved', filter => 'true') \gset
SELECT matches(t.failure('mover'), '^failed', 'nor those of move_to');

CREATE TABLE sliced (id integer, note text) PARTITION BY HASH (id);
CREATE TABLE sliced_all PARTITION OF sliced FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE TABLE sliced_in (id, note) AS VALUES (1, 'a'), (2, 'b');
CALL t.register('sliced');
CALL t.trigger('BEFORE INSERT', 'sliced', 'IF NEW.id <> 2 THEN RETURN NEW; END IF; INSERT INTO sliced VALUES (9); RETURN NULL;');
SELECT matches(t.failure('sliced'), '^failed.*unexplained', 'among partitions, a row is not sent elsewhere by a trigger');

CALL t.feed('tidied', 'id integer, note text', $$(1, 'a'), (1, 'b')$$, 'append');
CREATE TABLE tidied_child () INHERITS (tidied);
CALL t.trigger('BEFORE INSERT', 'tidied', 'INSERT INTO tidied_child VALUES (NEW.id, upper(NEW.note)); RETURN NULL;');
SELECT is(t.run('tidied'), 'succeeded: read 2, loaded 2', 'a trigger may change the rows that it redirects');

CREATE TABLE ruled_child () INHERITS (ruled);
SELECT matches(t.failure('ruled'), '^failed.*unexplained', 'a child makes no loss good under a target rule');

BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT is(t.run('tidied'), 'succeeded: read 2, loaded 2', 'redirected rows are counted at any isolation level');
COMMIT;

SELECT * FROM finish();
