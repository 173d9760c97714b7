-- Rows that a trigger loses are unexplained, even where it adds as many others.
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
    ('e', 'id integer PRIMARY KEY', 'BEFORE INSERT', 'INSERT INTO e_child VALUES (9); RETURN NULL;', true, 'failed 1', 'another row sent to a child'),
    ('f', 'id integer PRIMARY KEY', 'AFTER INSERT', 'DELETE FROM f WHERE id = 2; INSERT INTO f_child VALUES (9);', true, 'failed 1', 'or sent there afterwards'),
    ('g', 'id integer PRIMARY KEY', 'AFTER INSERT', 'DELETE FROM g WHERE id = 2; INSERT INTO g_child VALUES (2);', true, 'succeeded 0',
     'the row itself may be moved to a child'),
    ('h', 'id integer PRIMARY KEY', 'AFTER INSERT', $$BEGIN DELETE FROM h; RAISE 'undo'; EXCEPTION WHEN OTHERS THEN NULL; END;$$, false, 'succeeded 0',
     'deletes that were rolled back do not count')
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

SELECT * FROM finish();
