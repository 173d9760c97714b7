# An application, a run or another undo is at work while a run is undone.

setup
{
    SET client_min_messages = error;
    CREATE TABLE part (id integer PRIMARY KEY, note text);
    CREATE TABLE usage (part integer REFERENCES part ON DELETE CASCADE);
    CREATE TABLE part_in (id, note) AS VALUES (1, 'a'), (2, 'b');
    SELECT FROM winnow.add_target('part', 'part'), winnow.add_source('part', 'src', 'part_in');
    CREATE TABLE loaded AS SELECT run_id FROM winnow.try_run('part');
    CREATE FUNCTION undo() RETURNS text LANGUAGE plpgsql AS $$
    BEGIN
        RETURN (winnow.undo((TABLE loaded))).rows_removed || ' removed';
    EXCEPTION WHEN OTHERS THEN
        RETURN substring(SQLERRM FROM ': (.*)');
    END $$;
}

teardown
{
    SELECT FROM winnow.drop_target('part');
    DROP TABLE part, usage, part_in, loaded;
    DROP FUNCTION undo;
}

session owner
step undo { SELECT undo(); }
step look { SELECT (SELECT count(*) FROM part) AS parts, (SELECT count(*) FROM usage) AS usages; }

session app
setup { SET client_min_messages = error; BEGIN; }
step change { UPDATE part SET note = 'mine' WHERE id = 2; }
step refer { INSERT INTO usage VALUES (1); }
step run { SELECT status FROM winnow.try_run('part'); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

permutation change undo commit look
permutation change undo rollback look
permutation refer undo commit look
permutation run undo commit undo look
