-- Sending batches, their order, and what happens to a bad one under each policy.
SELECT no_plan();
CREATE ROLE batches_clerk;
CREATE ROLE batches_stranger;
GRANT USAGE ON SCHEMA winnow TO PUBLIC;
GRANT CREATE ON SCHEMA public TO batches_clerk;
SET ROLE batches_clerk;
CREATE FUNCTION batch(of_target text, n integer) RETURNS bigint
RETURN (SELECT batch_id FROM winnow.batches WHERE target = of_target ORDER BY 1 OFFSET n - 1 LIMIT 1);

CALL t.inbox('stock', 'id integer PRIMARY KEY, qty integer', on_cancel => 'abort');
SELECT winnow.alter_target('stock', mode => 'merge') \g /dev/null
SELECT winnow.add_batch('stock.file', 'monday.csv', t.bytes(E'id,qty\n1,1\n2,1\n'), '{"region": "north"}') AS monday \gset
SELECT winnow.add_batch('stock', 'tuesday.json', '[{"id": 1, "qty": 2}]') \g /dev/null
SELECT is(t.rows($$SELECT name, state, size, metadata ->> 'region', checksum = encode(sha256(winnow.batch_content(batch_id)), 'hex') FROM winnow.batches$$),
          '(monday.csv,pending,15,north,t) (tuesday.json,pending,21,,t)', 'a plain role''s batch keeps its name, bytes, checksum and metadata');
SELECT is(t.outcome(winnow.try_run('stock', dry_run => true)), 'succeeded: read 3, loaded 3', 'a dry run reads them');
SELECT is(t.states('stock'), 'pending pending', 'and leaves them pending');
CALL winnow.run('stock');
SELECT is(t.rows('stock'), '(1,2) (2,1)', 'batches run in arrival order');
SELECT is(count(DISTINCT xmin::text), 2::bigint, 'each in its own transaction') FROM stock;
SELECT is(t.run('stock'), 'skipped', 'and once');
SELECT alike(t.error($$SELECT winnow.add_batch('stock', 'copy.csv', t.bytes(E'id,qty\n1,1\n2,1\n'))$$),
             format('"copy.csv" has been sent %% as batch %s ("monday.csv")%%', :monday), 'the same bytes under another name are refused, naming the first');
SELECT alike(t.error($$SELECT winnow.add_batch('stock', 'copy.csv', t.bytes(E'id,qty\n1,1\n2,1\n'), duplicates => 'retry')$$),
             '%is loaded%', 'a retry is no way round that');
SELECT is(winnow.add_batch('stock', 'copy.csv', t.bytes(E'id,qty\n1,1\n2,1\n'), duplicates => 'skip'), NULL, 'they can be skipped');
SELECT t.send('stock', E'id,qty\n1,1\n2,1\n') \g /dev/null
SELECT is(t.run('stock'), 'succeeded: read 2, unchanged 1, loaded 1', 'or allowed');
SELECT alike(t.error(format('SELECT winnow.requeue_batch(%s)', :monday)), '%has loaded%', 'a loaded batch cannot be queued again');
SET ROLE batches_stranger;
SELECT is(t.rows('winnow.batches'), '', 'another role sees no batch');
SELECT alike(t.error(format('SELECT winnow.%s', format(call, :monday))), 'you have no batch%', 'and cannot call ' || call)
FROM unnest(ARRAY['batch_content(%s)', 'discard_batch(%s, ''x'')', 'requeue_batch(%s)', 'append_batch(%s, ''x'')']) AS call;
SELECT alike(t.error($$SELECT t.send('stock', 'id')$$), 'permission denied%', 'or send one');
SET ROLE batches_clerk;
SELECT alike(t.error($$SELECT winnow.collect('stock', '.')$$), '%pg_read_server_files%', 'collect needs the right to read the server''s files');

-- abort
CALL t.inbox('halt', 'id integer', '{id}', on_cancel => 'abort');
SELECT t.send('halt', content) FROM unnest(ARRAY[E'id\n1', E'di\n2', E'id\n3']) AS content \g /dev/null
SELECT alike(t.run('halt'), 'stopped: read 1, loaded 1 - batch % is cancelled [bad_header]%', 'under abort, a bad batch stops the run');
SELECT is(t.states('halt'), 'loaded blocked pending', 'and stays in place');
SELECT alike(t.failure('halt'), 'stopped: source "halt.file" is blocked by batch%lacks "id"%', 'the source does not start again');
SELECT is(count(*), 2::bigint, 'the log has both') FROM winnow.log WHERE batch_id = batch('halt', 2) AND level = 'error';
SELECT winnow.requeue_batch(batch('halt', 2), content => t.bytes(E'id\n2')) \g /dev/null
SELECT is(t.run('halt'), 'succeeded: read 2, loaded 2', 'until it is queued again, corrected');
SELECT alike(t.error($$SELECT winnow.add_batch('halt', 'x', t.bytes(E'di\n2'))$$), '%has been sent%', 'its first bytes still count as sent');
SELECT t.send('halt', content) FROM unnest(ARRAY[E'di\n4', E'id\n5']) AS content \g /dev/null
SELECT t.run('halt'), winnow.discard_batch(batch('halt', 4), 'sent by mistake') \g /dev/null
SELECT is(t.run('halt'), 'succeeded: read 1, loaded 1', 'or discarded');
SELECT is(t.rows($$SELECT state, why, changed_by FROM winnow.batches WHERE batch_id = batch('halt', 4)$$),
          '(discarded,"sent by mistake",batches_clerk)', 'with who and why');

-- abort_after
CALL t.inbox('patient', 'id integer', '{id}', on_cancel => 'abort_after', max_cancels => 2);
SELECT t.send('patient', content) FROM unnest(ARRAY['x', 'x', E'id\n1', 'x']) AS content \g /dev/null
SELECT is(t.run('patient'), 'partial: read 1, loaded 1', 'abort_after allows that many in a row, and a loaded batch resets the count');
SELECT t.send('patient', content) FROM unnest(ARRAY['x', 'x', E'id\n2']) AS content \g /dev/null
SELECT alike(t.failure('patient'), 'stopped:%', 'the count lasts across runs');
SELECT is(t.states('patient'), 'cancelled cancelled loaded cancelled cancelled blocked pending', 'and the next one blocks');

-- Each cause, under continue.
CALL t.inbox('sale', 'id integer, region text', '{id,region}');
CREATE VIEW sale_val AS SELECT FROM sale WHERE id < 0;
CREATE PROCEDURE sr_sale_file_010_guard_man() LANGUAGE sql AS
$$SELECT winnow.cancel_batch('E17', 'a test file') FROM st_sale_file WHERE id = '17'$$;
SELECT winnow.alter_target('sale', max_rejects => '1'), winnow.add_validation('sale', 10, 'sale_val'),
       winnow.add_error_code('E17', 'Test data'), winnow.add_rule('sale.file', 10, 'guard', type => 'manual', procedure => 'sr_sale_file_010_guard_man'),
       winnow.add_rule('sale.file', 20, 'region', assign => $$region = winnow.batch_metadata() ->> 'region'$$),
       winnow.add_rule('sale.file', 30, 'brittle', assign => $$id = (1 / (id::integer - 13))::text$$, filter => $$id = '13'$$),
       winnow.add_error_profile('brief', '{file_name,line,region}', retention => '1 microsecond') \g /dev/null
SELECT winnow.add_batch('sale', name, t.bytes(E'id,region\n' || content), '{"region": "north", "token": "t"}')
FROM (VALUES ('many', E'1,\nx,\ny,\n'), ('negative', E'2,\n-1,\n'), ('test', E'3,\n17,\n'), ('good', E'4,\nz,\n')) AS files (name, content) \g /dev/null
SELECT is(t.run('sale'), 'partial: read 2, rejected 1, loaded 1', 'a cancelled batch is not counted as rows');
SELECT is(t.rows('sale'), '(4,north)', 'nothing of it loads; a rule reads the metadata');
SELECT is(t.rows($$SELECT name, state, code FROM winnow.batches WHERE target = 'sale'$$),
          '(good,loaded,) (many,cancelled,too_many_rejects) (negative,cancelled,failed_validation) (test,cancelled,E17)', 'each has its code');
SELECT is(count(DISTINCT batch_id), 3::bigint, 'and is in the log') FROM winnow.log WHERE target = 'sale' AND message LIKE '%is cancelled%';
SELECT is(t.rows($$SELECT description, batches FROM winnow.error_codes WHERE code = 'E17'$$), '("Test data",1)', 'the list of codes counts its uses');
SELECT alike(t.error($$SELECT winnow.cancel_batch('E17', 'x')$$), '%only from inside a rule%', 'cancel_batch needs a run');
SELECT is(winnow.batch_metadata(), NULL, 'outside one there is no metadata');
SELECT t.send('sale', E'id,region\n13,\n') \g /dev/null
SELECT alike(t.failure('sale'), 'failed: rule "brittle"%', 'a broken rule fails the run');
SELECT is(state, 'pending', 'and leaves the batch pending') FROM winnow.batches WHERE batch_id = batch('sale', 5);
SELECT winnow.discard_batch(batch('sale', 5), 'x'), t.send('sale', E'id,region\n6,\nx,\n') \g /dev/null
SELECT is((winnow.try_run('sale', continue_on_error => false)).status, 'stopped', 'continue_on_error => false stops the run');
SELECT is(state, 'pending', 'but holds nothing against the batch') FROM winnow.batches WHERE batch_id = batch('sale', 6);

SELECT alike(t.error($$SELECT winnow.alter_source('sale', 'file', error_profile => 'breif')$$), 'error profile "breif" does not exist%', 'a misspelt profile is refused');
SELECT winnow.alter_source('sale', 'file', error_profile => 'brief') \g /dev/null
SELECT winnow.add_batch('sale', name, t.bytes(content), '{"region": "south", "token": "t"}')
FROM (VALUES ('odd', E'\nid,area\n7,\n'), ('odder', 'x')) AS files (name, content) \g /dev/null
SELECT t.run('sale') \g /dev/null
SELECT is(metadata, '{"file_name": "odd", "line": 2, "region": "south"}', 'a profile names the metadata to keep') FROM winnow.batches WHERE name = 'odd';
SELECT alike(t.error($$SELECT winnow.drop_error_profile('brief')$$), 'source "sale.file" uses%', 'a profile in use stays');
SELECT winnow.requeue_batch(batch('sale', 7), t.bytes(E'id,region\n7,\n')) \g /dev/null
SELECT t.run('sale'), winnow.purge('1 day') \g /dev/null
SELECT is(region, 'south', 'rules read that metadata when the batch runs again') FROM sale WHERE id = 7;
SELECT is(t.rows($$SELECT name FROM winnow.batches WHERE purged$$), '(odder)', 'purge frees a cancelled batch only past its retention');
SELECT winnow.purge('0') \g /dev/null
SELECT is(t.rows($$SELECT DISTINCT state FROM winnow.batches WHERE NOT purged$$), '(blocked) (cancelled) (pending)', 'and keeps what is still open');
SELECT alike(t.error($$SELECT winnow.add_batch('stock', 'copy.csv', t.bytes(E'id,qty\n1,1\n2,1\n'))$$), '%has been sent%', 'a purged file is still known');

-- replace
CALL t.inbox('list', 'id integer', '{id}', '{"parts": true}', on_cancel => 'abort');
INSERT INTO list VALUES (0);
SELECT winnow.alter_target('list', mode => 'replace', area => 'lists') \g /dev/null
SELECT is(t.run('list'), 'skipped', 'with no batch, nothing is replaced');
SELECT t.send('list', content) FROM unnest(ARRAY[E'id\n1', 'x', E'id\n2']) AS content \g /dev/null
SELECT alike(t.failure('lists'), 'stopped:%', 'in the mode replace, all pending batches are one unit');
SELECT is(t.rows('list') || ' ' || t.states('list'), '(0) pending blocked pending', 'so one that blocks saves nothing');
SELECT winnow.alter_source('list', 'file', on_cancel => 'continue'), winnow.requeue_batch(batch('list', 2)) \g /dev/null
SELECT is(t.run('list'), 'partial: read 2, loaded 2', 'under continue, the others go on');
SELECT is(t.rows('list') || ' ' || t.states('list'), '(1) (2) loaded cancelled loaded', 'and the target is emptied once');
SELECT t.send('list', E'id\n'), t.run('list') \g /dev/null
SELECT is(t.rows('list') || ' ' || code, '(1) (2) empty_replacement', 'a file with no rows empties nothing') FROM winnow.batches WHERE batch_id = batch('list', 4);
SELECT winnow.add_batch('list', 'more', t.bytes(E'id\n3'), mode => 'append'), t.run('list') \g /dev/null
SELECT is(t.rows('list'), '(1) (2) (3)', 'a batch''s own mode holds in place of the target''s');
SELECT winnow.alter_target('list', mode => 'append') \g /dev/null
SELECT winnow.add_batch('list', 'new', t.bytes(content), mode => 'replace') FROM unnest(ARRAY[E'id\n4', 'y']) AS content \g /dev/null
SELECT t.run('list') \g /dev/null
SELECT is(t.rows('list'), '(1) (2) (3)', 'files sent as one replacement are cancelled together');

-- An area that is rolled back as a whole.
CALL t.inbox('parent', 'id integer PRIMARY KEY', '{id}');
CALL t.inbox('child', 'id integer REFERENCES parent', '{id}', on_cancel => 'abort');
SELECT winnow.alter_target(name, mode => 'replace', area => 'family') FROM unnest('{parent,child}'::text[]) AS name \g /dev/null
SELECT t.send('parent', E'id\n1'), t.send('child', 'x'), t.run('family') \g /dev/null
SELECT is(t.states('parent') || ' ' || t.states('child'), 'pending blocked', 'what is taken back is pending again, but a block stays');

SELECT winnow.drop_source('child', 'file') \g /dev/null
SELECT is(t.states('child'), 'discarded', 'dropping a source discards what waits');
SELECT * FROM finish();
