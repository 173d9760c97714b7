-- View validations on a target, with the abort disposition.
SELECT no_plan();

CALL t.feed('ledger', 'id integer PRIMARY KEY, amount integer', '(1, 5), (2, -4)');
CREATE VIEW tv_ledger_010_balanced_val AS SELECT sum(amount) FROM ledger HAVING sum(amount) <> 0;
SELECT winnow.add_validation('ledger', 10, 'tv_ledger_010_balanced_val') \gset
SELECT matches(t.failure('ledger'), '^stopped: .*tv_ledger_010_balanced_val', 'a requirement that returns a row stops the run');
SELECT is(t.rows('ledger'), '', 'a post validation is inside the unit, so nothing is saved');
SELECT matches(t.error($$CALL winnow.run('ledger')$$), 'tv_ledger_010_balanced_val', 'CALL raises');
SELECT is((winnow.try_run('ledger', dry_run => true)).status::text, 'stopped', 'a dry run meets it too');
SELECT is((winnow.try_run('ledger.src')).status::text, 'stopped', 'and so does a run of one source');
SELECT winnow.add_rule('ledger', 10, 'round_off', assign => 'amount = -5', filter => 'id = 2') \gset
SELECT is(t.run('ledger'), 'succeeded: read 2, loaded 2', 'it is judged after the target rules');

CALL t.feed('feed', 'id integer PRIMARY KEY', '(1)');
CREATE TABLE signal (ready boolean);
CREATE VIEW "feedReadyVal" AS TABLE signal;
CREATE VIEW feed_empty_val AS TABLE feed;
SELECT winnow.add_validation('feed', 20, 'feed_empty_val', timing => 'pre'),
       winnow.add_validation('feed', 10, '"feedReadyVal"', purpose => 'validation', timing => 'pre') \gset
SELECT matches(t.failure('feed'), '^stopped: .*feedReadyVal', 'a validation that returns no row stops the run');
INSERT INTO signal VALUES (NULL);
SELECT is(t.run('feed'), 'succeeded: read 1, loaded 1', 'a row of NULLs is a row, and a pre gate sees the target before the load');
DELETE FROM signal;
SELECT matches(t.failure('feed'), '^stopped: .*feedReadyVal', 'validations run by priority');

CALL t.feed('faulty', 'id integer PRIMARY KEY', '(0)');
CREATE VIEW faulty_val AS SELECT FROM faulty WHERE 1 / id > 0;
SELECT winnow.add_validation('faulty', 10, 'faulty_val') \gset
SELECT matches(t.failure('faulty'), '^failed: .*faulty_val', 'a validation that could not run has not passed');

CREATE VIEW approval AS SELECT;
SELECT matches(t.error($$SELECT winnow.add_validation('feed', 30, 'approval')$$), 'approval.*_val', 'a name outside the validation filter is refused');
SELECT matches(t.error($$SELECT winnow.add_validation('feed', 30, 'absent_val')$$), 'absent_val', 'so is a view that does not exist');
SET winnow.validation_filter = '^approv';
SELECT is(t.error($$SELECT winnow.add_validation('feed', 30, 'approval')$$), 'no error', 'the filter is a setting');

SELECT * FROM finish();
