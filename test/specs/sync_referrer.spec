# An application comes to refer to a row while a snapshot removes it. One of the two gives way, and no child is lost or orphaned.

setup
{
    SET client_min_messages = error;
    CREATE TABLE maker (id integer PRIMARY KEY);
    CREATE TABLE model (maker integer REFERENCES maker ON DELETE CASCADE);
    CREATE TABLE maker_in (id) AS VALUES (1), (2);
    INSERT INTO maker VALUES (1), (2), (3), (4);
    SELECT FROM winnow.add_target('maker', 'maker', 'sync'), winnow.add_source('maker', 'src', 'maker_in');
}

teardown
{
    SELECT FROM winnow.drop_target('maker');
    DROP TABLE model, maker, maker_in;
}

session run
setup { SET client_min_messages = error; }
step run_begin { BEGIN; }
step run { SELECT status, rows_removed FROM winnow.try_run('maker'); }
step run_commit { COMMIT; }
step look { SELECT * FROM maker FULL JOIN model ON maker = id ORDER BY id; }

session app
step app_begin { BEGIN; }
step refer { INSERT INTO model VALUES (3); }
step app_commit { COMMIT; }

permutation app_begin refer run app_commit look
permutation run_begin run refer run_commit look
