-- Undoing a run whose watermark later runs have moved on, though they loaded nothing.
SELECT plan(5);

CREATE TABLE click (seq integer, page text NOT NULL);
CREATE TABLE click_in (seq, page) AS VALUES (1, 'home');
SELECT winnow.add_target('click', 'click', mode => 'append'), winnow.add_source('click', 'src', 'click_in', watermark => 'seq'),
       winnow.add_rule('click.src', 10, 'robots', type => 'delete', filter => $$page = 'robots'$$) \gset
SELECT run_id AS loading FROM winnow.try_run('click') \gset
INSERT INTO click_in VALUES (2, 'robots');
SELECT run_id AS deleting FROM winnow.try_run('click') \gset
INSERT INTO click_in VALUES (3, NULL);
SELECT run_id AS rejecting FROM winnow.try_run('click') \gset

SELECT alike(t.refusal(:loading), 'run N has since moved the watermark%', 'a later reject is in the way, as it could load beside its second reading');
SELECT winnow.undo(:rejecting) \gset
SELECT is(t.refusal(:loading), 'no error', 'a later row that a rule left out is not');
SELECT is(t.refusal(:deleting), 'no error', 'and its run can still be undone');
SELECT is((SELECT value FROM winnow.watermarks), NULL, 'which does not move the watermark forward');
SELECT is(t.run('click'), 'partial: read 3, deleted 1, rejected 1, loaded 1', 'so the next run reads all the rows');

SELECT * FROM finish();
