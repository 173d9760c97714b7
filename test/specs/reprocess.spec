# Reprocessing beside another, and beside a fix: each reject loads once, and the second caller is told.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE item (id int, qty int);
    CREATE TABLE item_in (id, qty) AS VALUES ('1', 'x'), ('2', 'y');
    DO $$ BEGIN
        PERFORM winnow.add_target('item', 'item', mode => 'append');
        PERFORM winnow.add_source('item', 'src', origin => 'item_in');
        PERFORM winnow.try_run('item');
        PERFORM winnow.fix('item', jsonb_build_object('qty', 1), 'asked', 'row_number = 1');
    END $$;
}

teardown
{
    DO $$ BEGIN
        PERFORM winnow.drop_target('item');
    END $$;
    TRUNCATE winnow._reject, winnow._correction;
    DROP TABLE item, item_in;
}

session a
step a_begin     { BEGIN; }
step a_reprocess { SELECT status, rows_loaded FROM winnow.reprocess('item'); }
step a_fix       { SELECT winnow.fix('item', jsonb_build_object('qty', 2), 'asked', 'row_number = 2'); }
step a_commit    { COMMIT; }
step a_rollback  { ROLLBACK; }

session b
step b_snapshot  { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM item; }
step b_reprocess { SELECT status, rows_loaded, sqlstate FROM winnow.reprocess('item'); }
step b_write_off { SELECT winnow.write_off('item', 'too late', 'row_number = 1'); }
step b_commit    { COMMIT; }
step result      { SELECT (SELECT array_agg(item ORDER BY id) FROM item) AS loaded,
                          array_agg(row_number || ' ' || state ORDER BY row_number) AS waiting
                   FROM winnow.rejects WHERE state IN ('open', 'fixed'); }

permutation a_begin a_reprocess b_reprocess a_commit b_reprocess result
permutation a_begin a_reprocess b_reprocess a_rollback b_reprocess result
permutation b_snapshot a_reprocess b_reprocess b_commit result

# A fix that an old snapshot cannot see is not lost.
permutation b_snapshot a_fix b_reprocess b_commit result

# A write-off waits for the run, and then finds that its row has loaded.
permutation a_begin a_reprocess b_write_off a_commit result
