# A worker reads rows that the leader has changed and not committed. It must not take them for those of an aborted transaction,
# which it would if a later transaction has committed and the snapshot did not list the leader's as running.

setup
{
    CREATE TABLE item (id integer PRIMARY KEY);
    CREATE TABLE item_in AS SELECT generate_series(1, 3)::text AS id;
    CREATE TABLE other (n integer);
    DO $$ BEGIN PERFORM winnow.add_target('item', 'item'), winnow.add_source('item', 'src', origin => 'item_in'); END $$;
}

teardown
{
    DO $$BEGIN PERFORM winnow.drop_target('item'), winnow.purge('0'); END$$;
    DROP TABLE item, item_in, other;
}

session leader
setup       { SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off; }
step run    { SELECT status FROM winnow.try_run('item'); }
step nested { BEGIN; SAVEPOINT inside; SELECT status FROM winnow.try_run('item'); COMMIT; }
step look
{
    SELECT strategy, run_id = last_run_id AS scope_is_updated
    FROM winnow.inputs JOIN winnow._scope ON name = target WHERE target = 'item';
}

session later
step hold_up { BEGIN; LOCK item IN SHARE MODE; }
step write   { INSERT INTO other VALUES (1); COMMIT; }

permutation hold_up run write look
permutation hold_up nested write look
