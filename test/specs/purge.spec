# A purge leaves the definitions that a run, which has yet to commit, is about to name.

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
    DO $$BEGIN PERFORM winnow.drop_target('item'); END$$;
    DROP TABLE item, item_in;
}

session runner
step run    { BEGIN; SELECT status FROM winnow.try_run('item'); }
step commit { COMMIT; }
step look   { SELECT count(*) > 0 AS has_definitions FROM winnow.run_definitions; }

session purger
step purge  { SELECT winnow.purge('0'); }

permutation run purge commit look
