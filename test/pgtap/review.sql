-- Human review.
SELECT no_plan();

CALL t.feed('item', 'id integer PRIMARY KEY, name varchar(3)');
SELECT winnow.add_check('item', 'name', 'pattern', '^[a-z]', severity => 'warning');
SELECT winnow.add_interface('night', 'sales', 'ops'), winnow.add_event('night', 1, 'check', 'validate', 'item'),
       winnow.add_event('night', 3, 'load', 'run', 'item');

-- Runs the interface on an empty target, with these rows and this review.
CREATE FUNCTION start(input text, settings jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM winnow.cancel(run_id) FROM winnow.runs WHERE status = 'waiting';
    DELETE FROM item;
    CALL t.refill('item', input);
    PERFORM winnow.add_event('night', 2, 'look', 'review', settings => settings);
    RETURN (winnow.try_run('night')).status;
END $$;
CREATE FUNCTION accept() RETURNS text RETURN t.outcome(winnow.accept(t.last_run('night'), 'fine'));

SELECT is(concat_ws(' ', start($$(1, 'a')$$, settings), start($$(1, 'A')$$, settings), start($$(1, 'long')$$, settings)), expected,
          'clean rows, warnings and errors under ' || coalesce(settings::text, 'no settings'))
FROM (VALUES (NULL::jsonb, 'waiting waiting waiting'), ('{"pause": "warnings"}', 'succeeded waiting waiting'),
             ('{"pause": "errors"}', 'succeeded succeeded waiting')) AS cases (settings, expected);
SELECT is(t.rows($$SELECT status, step FROM winnow.monitor$$), '(waiting,"review look")', 'the monitor shows a run that waits');
SELECT is(t.rows($$SELECT kind, role FROM winnow.notifications WHERE run_id = t.last_run('night')$$), '(review,sales)', 'the business role is told');
SELECT is((winnow.resume(t.last_run('night'))).status, 'waiting', 'resume does not get past a review');
SELECT is(accept(), 'partial: read 1, rejected 1', 'accept goes on, errors and all');
SELECT is(t.rows($$SELECT decision, decided_by, why, decided_at >= paused_at FROM winnow.reviews WHERE run_id = t.last_run('night')$$),
          '(accepted,postgres,fine,t)', 'who, when and why are kept');
SELECT alike(t.error('SELECT accept()'), '%not waiting%', 'a review is decided once');

SELECT start($$(1, 'a')$$, NULL);
SELECT alike(t.error($$SELECT winnow.accept(t.last_run('night'), ' ')$$), 'why must not be empty', 'a decision needs a reason');
SELECT is((SELECT status || ': ' || error || t.rows('item') FROM winnow.decline(t.last_run('night'), 'wrong month')),
          'stopped: postgres declined the review: wrong month', 'decline stops the run');
SELECT is((winnow.resume(t.last_run('night'))).status, 'waiting', 'resuming it asks again');

-- Errors are dealt with first.
SELECT start($$(1, 'a'), (2, 'bbbb'), (3, 'cccc')$$, '{"pause": "errors", "accept": "no_errors"}');
SELECT alike(t.error('SELECT accept()'), '%open errors: 2.%', 'no_errors blocks acceptance');
SELECT winnow.try_run('item', dry_run => true);
SELECT alike(t.error('SELECT accept()'), '%open errors: 2.%', 'another rehearsal hides none of them');
SELECT winnow.fix(reject_id, '{"name": "still long"}', 'typo') FROM winnow.rejects WHERE state = 'provisional' AND row_number = 2;
SELECT winnow.write_off(reject_id, 'a test row') FROM winnow.rejects WHERE state = 'provisional';
SELECT is(accept() || t.rows('item'), 'waiting', 'a fix that leaves an error pauses it again');
SELECT winnow.fix(reject_id, '{"name": "b"}', 'typo') FROM winnow.rejects WHERE state = 'provisional';
SELECT is(accept() || ' ' || t.rows('item'), 'succeeded: read 3, deleted 1, loaded 2 (1,a) (2,b)', 'the load applies the fixes and the write-offs');
SELECT is(winnow.validation_results(t.last_run('night')) ->> 'overall_status', 'passed', 'and the run''s results are the load''s');

-- What loads is what was reviewed.
SELECT start($$(5, 'a'), (6, 'b')$$, NULL);
CALL t.refill('item', $$(6, 'b'), (5, 'a')$$);
SELECT is(accept(), 'succeeded: read 2, loaded 2', 'the same rows in another order are the same input');
SELECT start($$(5, 'a')$$, NULL);
UPDATE item_in SET name = 'longer';
SELECT is(accept() || t.rows('item'), 'waiting', 'a changed origin pauses it again');
SELECT is(t.rows($$SELECT reason, open_errors FROM winnow.reviews WHERE run_id = t.last_run('night') AND decision IS NULL$$),
          '("the input has changed since it was reviewed",1)', 'with the findings of the new input');
SELECT is(accept(), 'partial: read 1, rejected 1', 'which can then be accepted');

SELECT winnow.alter_event('night', 'load', priority => 4), winnow.add_event('night', 3, 'meddle', 'call', $$UPDATE item_in SET name = 'z'$$);
SELECT start($$(5, 'a')$$, NULL);
SELECT is(accept() || t.rows('item'), 'waiting', 'so does a change between the acceptance and the load');
SELECT is(accept() || ' ' || t.rows('item'), 'succeeded: read 1, loaded 1 (5,z)', 'once');
SELECT winnow.drop_event('night', 'meddle');

SELECT winnow.add_source('item', 'files', columns => '{id,name}');
SELECT winnow.add_batch('item.files', '1.csv', convert_to(E'id,name\n7,g\n', 'UTF8'));
SELECT start(NULL, NULL);
SELECT winnow.add_batch('item.files', '2.csv', convert_to(E'id,name\n8,h\n', 'UTF8'));
SELECT is(accept() || t.rows('item'), 'waiting', 'and a batch that came late');
SELECT is(accept(), 'succeeded: read 2, loaded 2', 'until it is accepted too');
SELECT winnow.add_batch('item.files', '3.csv', convert_to(E'id,name\n9,i\n', 'UTF8')) AS reread \gset
SELECT start(NULL, NULL);
SELECT winnow.requeue_batch(:reread, options => '{"nulls": ["i"]}');
SELECT is(accept() || t.rows('item'), 'waiting', 'and a batch that is to be read in another way');
SELECT accept();

SELECT winnow.add_batch('item.files', 'bad.csv', convert_to(E'other,columns\n1,2\n', 'UTF8')) AS bad \gset
SELECT winnow.alter_source('item', 'files', on_cancel => 'continue');
SELECT is(start(NULL, '{"pause": "errors"}'), 'waiting', 'a batch that would be cancelled is an error');
SELECT winnow.discard_batch(:bad, 'not ours');
SELECT is(accept(), 'succeeded', 'and discarding it is no change to what is left');

-- Runs that wait at one review.
SELECT start($$(9, 'i')$$, NULL);
SELECT t.last_run('night') AS first \gset
CALL winnow.run('night');
SELECT is((SELECT count(*) FROM winnow.notifications WHERE run_id >= :first), 1::bigint, 'a second run with the same input sends no second mail');
SELECT accept();
SELECT is((SELECT status FROM winnow.runs WHERE run_id = :first), 'cancelled', 'and accepting one ends the other');

-- Exits, and no validate event.
SELECT winnow.alter_event('night', 'check', action => 'call', argument => 'SELECT 1 / 0', on_failure => 'look');
SELECT is(start($$(1, 'a')$$, '{"pause": "errors"}'), 'waiting', 'a review that an exit leads to always pauses');
UPDATE item_in SET name = 'q';
SELECT is(accept(), 'waiting', 'input that was not validated is watched too');
SELECT is(accept(), 'succeeded: read 1, loaded 1', 'and the failed event is not repeated');

SELECT * FROM finish();
