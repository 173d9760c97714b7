-- Several files that wait to replace a table are its parts, or snapshots in turn. The older never wins.
SELECT no_plan();
SET client_min_messages = error;

CREATE FUNCTION send(target text, VARIADIC files text[]) RETURNS bigint
RETURN (SELECT count(t.send(target, replace('id,qty|' || file, '|', E'\n'))) FROM unnest(files) AS file);
CREATE FUNCTION pending(of_target text) RETURNS bigint
RETURN (SELECT count(*) FROM winnow.batches WHERE target = of_target AND state = 'pending');

CALL t.inbox('stock', 'id integer PRIMARY KEY, qty integer');
SELECT winnow.alter_target('stock', mode => 'replace', max_rejects => '1') \gset
SELECT send('stock', '1,1|TBD,1', '2,2', '3,3');
SELECT is(t.run('stock') || t.rows('stock'), 'partial: read 4, rejected 1, loaded 3(1,1) (2,2) (3,3)', 'files that share no key are parts');

SELECT send('stock', '1,10|2,20|3,30', '1,11|2,21', '4,40');
SELECT matches(t.error($$CALL winnow.run('stock')$$), 'Batches 4 and 5 have a key in common.*"parts"', 'files that share one stop the run');
SELECT matches(t.failure('stock'), '^stopped', 'each time');
SELECT is(t.rows('stock') || pending('stock'), '(1,1) (2,2) (3,3)3', 'and none is loaded, or cancelled for its rejects');
SELECT winnow.alter_source('stock', 'file', options => '{"parts": false}') \gset
SELECT is(t.run('stock') || t.rows('stock'), 'succeeded: read 6, loaded 6(4,40)', 'with parts false they load in turn, and the last stays');

SELECT winnow.alter_source('stock', 'file', options => '{"parts": true}') \gset
SELECT send('stock', '1,1|2,2', '2,2|3,3');
SELECT is(t.run('stock') || t.rows('stock'), 'succeeded: read 4, unchanged 1, loaded 3(1,1) (2,2) (3,3)', 'with parts true they may overlap');

CALL t.inbox('same', 'id integer PRIMARY KEY, qty integer');
SELECT winnow.alter_target('same', mode => 'replace'), send('same', '1,1|2,2', '1,1') \gset
SELECT matches(t.failure('same'), '^stopped.*key in common', 'a snapshot that only lacks a row is noticed too');

CALL t.inbox('keyless', 'id integer, qty integer');
SELECT winnow.alter_target('keyless', mode => 'replace'), send('keyless', '1,1') \gset
SELECT is(t.run('keyless'), 'succeeded: read 1, loaded 1', 'one file needs no key');
SELECT send('keyless', '2,2', '3,3');
SELECT matches(t.failure('keyless') || pending('keyless'), '^stopped.*no key to tell by.2$', 'two do');

CALL t.inbox('both', 'id integer PRIMARY KEY, qty integer', options => '{"parts": false}');
SELECT winnow.alter_target('both', mode => 'replace'), winnow.add_source('both', 'other', options => '{"parts": false}'),
       send('both', '1,1', '1,2'), winnow.add_batch('both.other', 'mon', E'id,qty\n5,1') \gset
SELECT matches(t.failure('both'), '^stopped.*different numbers of snapshots', 'each snapshot needs a file of every source');
SELECT winnow.add_batch('both.other', 'tue', E'id,qty\n5,2') \gset
SELECT is(t.run('both') || t.rows('"both"'), 'succeeded: read 4, loaded 4(1,2) (5,2)', 'and they pair up in order');

CALL t.inbox('asked', 'id integer PRIMARY KEY, qty integer', options => '{"parts": true}');
SELECT winnow.add_batch('asked', 'a', E'id,qty\n1,1', mode => 'replace') \gset
SELECT winnow.add_batch('asked', 'b', E'id,qty\n2,2', mode => 'replace') \gset
SELECT is(t.run('asked') || t.rows('asked'), 'succeeded: read 2, loaded 2(1,1) (2,2)', 'parts that ask for a replacement may be sent apart');

CALL t.inbox('synced', 'id integer PRIMARY KEY, qty integer');
SELECT winnow.alter_target('synced', mode => 'sync'), send('synced', '1,1', '2,2') \gset
SELECT is(t.run('synced') || t.rows('synced'), 'succeeded: read 2, loaded 2(1,1) (2,2)', 'a sync takes parts together');
SELECT send('synced', '1,5|2,5', '1,6|3,6');
SELECT matches(t.failure('synced'), '^stopped.*key in common', 'and stops at two snapshots');
SELECT winnow.alter_source('synced', 'file', options => '{"parts": false}'), t.run('synced') \gset
SELECT is(t.rows('synced'), '(1,6) (3,6)', 'which it then takes in turn');

SELECT * FROM finish();
