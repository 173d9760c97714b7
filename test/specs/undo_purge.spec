# A purge removes the rejects that only an undo could open again. Whichever comes first, the bad row keeps one open reject.

setup
{
    CREATE TABLE item (id integer PRIMARY KEY);
    CREATE TABLE item_in AS SELECT 'x' AS id;
    CREATE FUNCTION undo_reprocess() RETURNS text LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM winnow.undo((SELECT max(run_id) FROM winnow.runs WHERE kind = 'reprocess'));
        RETURN 'undone';
    EXCEPTION WHEN object_not_in_prerequisite_state THEN
        RETURN regexp_replace(SQLERRM, '.*: ', '');
    END $$;
    DO $$
    BEGIN
        PERFORM winnow.add_target('item', 'item'), winnow.add_source('item', 'src', origin => 'item_in');
        PERFORM winnow.try_run('item');
        PERFORM winnow.reprocess('item') FROM generate_series(1, 2);
    END $$;
}

teardown
{
    DO $$BEGIN PERFORM winnow.drop_target('item'), winnow.purge('0'); END$$;
    DROP TABLE item, item_in;
    DROP FUNCTION undo_reprocess;
}

session undoer
step undo        { BEGIN; SELECT undo_reprocess(); }
step undo_commit { COMMIT; }
step look        { SELECT original FROM winnow.rejects WHERE state = 'open'; }

session purger
step purge        { BEGIN; SELECT FROM winnow.purge('0'); }
step purge_commit { COMMIT; }

permutation purge undo purge_commit undo_commit look
permutation undo purge undo_commit purge_commit look
