-- A replacement that would lose a row for one bad cell stops the run, whatever its source's policy.
SELECT plan(5);
SET client_min_messages = error;

CREATE TABLE item (id integer PRIMARY KEY, price integer);
INSERT INTO item VALUES (1, 1), (2, 2), (3, 3);
SELECT winnow.add_target('item', 'item', mode => 'replace'),
       winnow.add_source('item', 'f', columns => '{id,price}', on_cancel => 'continue', options => '{"parts": true}') \g /dev/null
SELECT winnow.add_batch('item', 'a.csv', E'id,price\n1,10\n'), winnow.add_batch('item', 'b.csv', E'id,price\n2,n/a\n3,30\n') \g /dev/null

SELECT matches(t.run('item'), '^stopped', 'the run stops');
SELECT is(t.rows('item'), '(1,1) (2,2) (3,3)', 'and the snapshot''s other part does not replace the table alone');
SELECT is(t.rows('SELECT state FROM winnow.batches'), '(cancelled) (cancelled)', 'no part is left to do so later');

SELECT winnow.alter_target('item', max_rejects => '1') \gset
SELECT winnow.requeue_batch(batch_id) FROM winnow.batches \g /dev/null
SELECT is(t.run('item'), 'partial: read 3, rejected 1, loaded 2', 'max_rejects allows it');
SELECT is(t.rows('item'), '(1,10) (3,30)', 'and the rejected row goes');

SELECT * FROM finish();
