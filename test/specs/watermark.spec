# A row whose transaction commits late, with a value below one that is visible already, is not skipped.

setup
{
    CREATE TABLE click (seq integer);
    CREATE TABLE click_log (seq serial);
    SELECT FROM winnow.add_target('click', 'click', mode => 'append');
    SELECT FROM winnow.add_source('click', 'log', origin => 'click_log', watermark => 'seq');
}

teardown
{
    SELECT FROM winnow.drop_target('click');
    DROP TABLE click, click_log;
}

session slow
step slow_writes { BEGIN; INSERT INTO click_log DEFAULT VALUES; }
step slow_commits { COMMIT; }

session quick
step quick_writes { INSERT INTO click_log DEFAULT VALUES; }
step quick_begins { BEGIN; INSERT INTO click_log DEFAULT VALUES; }
step quick_commits { COMMIT; }

session loader
step load { SELECT rows_loaded FROM winnow.try_run('click'); }
step look { SELECT array_agg(seq ORDER BY seq) AS loaded FROM click; }

# The run waits for row 1, but not for row 3, whose writer began after it.
permutation slow_writes quick_writes load quick_begins slow_commits look quick_commits load look
