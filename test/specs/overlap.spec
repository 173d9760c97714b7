# Two runs of one target never overlap, and other sessions' writes do not disturb a run's counts.
# The target rule waits, mid-run, for as long as the session "gate" holds its lock.

setup
{
    CREATE TABLE item (id integer PRIMARY KEY);
    CREATE TABLE item_in AS SELECT generate_series(1, 3) AS id;
    CREATE PROCEDURE tr_item_010_wait_man() LANGUAGE sql AS 'SELECT pg_advisory_xact_lock_shared(1)';
    DO $$
    BEGIN
        PERFORM winnow.add_target('item', 'item', area => 'shop');
        PERFORM winnow.add_source('item', 'src', origin => 'item_in');
        PERFORM winnow.add_rule('item', 10, 'wait', type => 'manual', procedure => 'tr_item_010_wait_man');
    END $$;
}

teardown
{
    DO $$BEGIN PERFORM winnow.drop_target('item'); END$$;
    DROP PROCEDURE tr_item_010_wait_man;
    DROP TABLE item, item_in;
}

session gate
step close  { DO $$BEGIN PERFORM pg_advisory_lock(1); END$$; }
step open   { DO $$BEGIN PERFORM pg_advisory_unlock(1); END$$; }

session first
step first_run      { SELECT status, rows_loaded, unexplained FROM winnow.try_run('item'); }
step first_dry      { SELECT status FROM winnow.try_run('shop', dry_run => true); }
step spoil          { INSERT INTO item_in VALUES (NULL); }
step first_begin    { BEGIN; }
step first_commit   { COMMIT; }

session second
step second_call    { CALL winnow.run('item'); }
step second_run     { SELECT status, rows_unchanged, rows_loaded FROM winnow.try_run('item'); }
step old_snapshot   { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM item; }
step second_end     { ROLLBACK; }
step last_run       { SELECT last_status FROM winnow.targets; }
step write          { INSERT INTO item VALUES (50), (51); DELETE FROM item WHERE id = 51; }
step read           { SELECT array_agg(id ORDER BY id) FROM item; }

# The second caller is told, and may run afterwards.
permutation close first_run second_call open second_run read

# A run inside a transaction holds the target until that commits.
permutation first_begin first_run second_call first_commit second_run read

# So does a dry run of its area, whose record is written after its rollback.
permutation first_begin first_dry second_call first_commit second_run read

# A snapshot from before the first run cannot load the rows again.
permutation old_snapshot first_run second_call second_end read

# Nor is it left to trip over the rejects that an area's dry run has superseded since.
permutation spoil first_dry old_snapshot first_dry second_call second_end last_run

# Readers and writers of the target neither wait nor change the counts.
permutation close first_run write read open read
