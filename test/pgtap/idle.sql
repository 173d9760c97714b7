-- Polling a landing table that stays empty.
SELECT plan(4);

CALL t.feed('inbox', 'id integer PRIMARY KEY');
SELECT is(t.run('inbox'), 'succeeded', 'the first reading of an empty table is a run');
SELECT count(winnow.try_run('inbox')) FROM generate_series(1, 200) \g /dev/null
SELECT is(t.rows('SELECT status FROM winnow.runs'), '(skipped) (succeeded)', 'polling it again records one skipped run');
CALL t.refill('inbox', $$('1')$$);
SELECT is(t.run('inbox'), 'succeeded: read 1, loaded 1', 'a row that arrives is loaded');

CALL t.refill('inbox', NULL);
SELECT t.run('inbox'), winnow.add_rule('inbox.src', 10, 'unknown', type => 'insert', assign => $$id = '0'$$) \g /dev/null
SELECT is(t.run('inbox'), 'succeeded: added 1, loaded 1', 'a rule that adds rows runs on an empty table');

SELECT * FROM finish();
