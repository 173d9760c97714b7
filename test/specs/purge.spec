# A purge and a run that overlap do not fail each other, and the run keeps its definitions.

setup
{
    CREATE TABLE item (id integer PRIMARY KEY);
    CREATE TABLE item_in AS SELECT 1 AS id;
    DO $$
    BEGIN
        PERFORM winnow.add_target('item', 'item'), winnow.add_source('item', 'src', origin => 'item_in');
        PERFORM winnow.try_run('item');
    END $$;
}

teardown
{
    DO $$BEGIN PERFORM winnow.drop_target('item'), winnow.purge('0'); END$$;
    DROP TABLE item, item_in;
}

session runner
step run          { BEGIN; SELECT status FROM winnow.try_run('item'); }
step run_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM item; }
step run_in_it    { SELECT status FROM winnow.try_run('item'); }
step poll         { SELECT status FROM winnow.reprocess('item'); }
step commit       { COMMIT; }
step look         { SELECT kind, name FROM winnow.run_definitions WHERE kind = 'source' AND run_id = (SELECT max(run_id) FROM winnow.runs); }

session purger
step purge          { SELECT winnow.purge('0'); }
step purge_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM item; }
step hold_up        { BEGIN; LOCK winnow._reject; }
step purge_commit   { COMMIT; }

# The run has yet to commit.
permutation run purge commit look

# The run's snapshot still shows the definitions that the purge removed.
permutation run_snapshot purge run_in_it look commit look

# The purge's snapshot does not show the run.
permutation purge_snapshot run commit purge purge_commit look

# A poll has found the idle run that it would repeat.
permutation poll hold_up poll purge purge_commit
