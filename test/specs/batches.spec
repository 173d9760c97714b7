# Two senders of one file, and a sender beside a run.

setup
{
    CREATE TABLE item (id integer);
    DO $$
    BEGIN
        PERFORM winnow.add_target('item', 'item');
        PERFORM winnow.add_source('item', 'file', columns => ARRAY['id']);
    END $$;
}

teardown
{
    DO $$BEGIN PERFORM winnow.drop_target('item'); END$$;
    DROP TABLE item;
}

session first
step first_begin    { BEGIN; }
step first_send     { SELECT winnow.add_batch('item', 'a', 'id\0121') > 0 AS taken; }
step first_run      { SELECT status, rows_loaded FROM winnow.try_run('item'); }
step first_commit   { COMMIT; }
step first_rollback { ROLLBACK; }

session second
step second_same    { SELECT winnow.add_batch('item', 'b', 'id\0121', duplicates => 'skip') IS NOT NULL AS taken; }
step second_other   { SELECT winnow.add_batch('item', 'c', 'id\0122') > 0 AS taken; }
step second_run     { SELECT status, rows_loaded FROM winnow.try_run('item'); }

# The second sender waits, and its bytes are taken only if the first one's were not.
permutation first_begin first_send second_same first_commit second_run
permutation first_begin first_send second_same first_rollback second_run

# A file that comes during a run does not wait for it, and is in the next.
permutation first_send first_begin first_run second_other first_commit second_run
