# An application changes a column of its own while a run makes that row's next version.

setup
{
    SET client_min_messages = error;
    CREATE TABLE rate (id integer, price integer, note text, valid_from timestamptz, valid_to timestamptz);
    INSERT INTO rate VALUES (1, 10, NULL, '2000-01-01', NULL);
    CREATE TABLE rate_in (id, price) AS VALUES (1, 11);
    SELECT FROM winnow.add_target('rate', 'rate', 'merge', key => ARRAY['id'], history => ARRAY['valid_from', 'valid_to']),
                winnow.add_source('rate', 'src', 'rate_in');
}

teardown
{
    SELECT FROM winnow.drop_target('rate');
    DROP TABLE rate, rate_in;
}

session run
setup { SET client_min_messages = error; }
step run { SELECT status FROM winnow.try_run('rate'); }
step look { SELECT price, note FROM rate ORDER BY valid_from; }

session app
setup { BEGIN; }
step write_note { UPDATE rate SET note = 'ours'; }
step commit { COMMIT; }

permutation write_note run commit look
