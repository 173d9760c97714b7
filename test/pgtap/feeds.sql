-- Snapshots, history and change files, over several deliveries.
SELECT no_plan();
SET client_min_messages = error;
SET TimeZone = 'UTC';

-- Sends a file, whose lines are parted by spaces, and runs its target.
CREATE FUNCTION deliver(scope text, content text, as_of text = NULL, file text = 'feed.csv') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    r winnow.runs;
BEGIN
    PERFORM winnow.add_batch(scope, file, convert_to(replace(content, ' ', E'\n'), 'UTF8'),
                             metadata => CASE WHEN as_of IS NOT NULL THEN jsonb_build_object('as_of', as_of) END) WHERE content IS NOT NULL;
    r := winnow.try_run(scope);
    RETURN concat_ws(' - ', format('%s +%s ~%s -%s', r.status, r.rows_inserted, r.rows_updated, r.rows_removed), r.error);
END $$;
CREATE FUNCTION last_code(scope text) RETURNS text RETURN (SELECT code FROM winnow.batches WHERE target = scope ORDER BY batch_id DESC LIMIT 1);
CREATE FUNCTION open_reject(name text) RETURNS bigint RETURN (SELECT reject_id FROM winnow.rejects WHERE target = name AND state = 'open');
CREATE FUNCTION warned(pattern text) RETURNS boolean
RETURN EXISTS (SELECT FROM winnow.log WHERE run_id = (SELECT max(run_id) FROM winnow.runs) AND message ~ pattern);

-- sync
CREATE TABLE item (id integer PRIMARY KEY, code text UNIQUE, price numeric NOT NULL, note text);
SELECT winnow.add_target('item', 'item', 'sync'), winnow.add_source('item', 'vendor', columns => '{id,code,price}', on_cancel => 'continue') \gset
SELECT is(deliver('item', 'id,code,price 1,a,1 2,b,2 3,c,3 4,d,4'), 'succeeded +4 ~0 -0', 'the first snapshot loads');
UPDATE item SET note = 'ours' WHERE id = 1;
SELECT is(deliver('item', 'id,code,price 1,a,9 2,b,x 3,c,3 5,d,5'), 'partial +1 ~1 -1', 'a row goes, and a new one takes its code');
SELECT is(t.rows('item'), '(1,a,9,ours) (2,b,2,) (3,c,3,) (5,d,5,)', 'a bad row keeps its older version, and the table its own column');
SELECT winnow.write_off(open_reject('item'), 'the vendor knows') \gset
SELECT is(deliver('item', 'id,code,price 1,a,9 2,b,x 3,c,3 5,d,6'), 'succeeded +0 ~1 -0', 'so does a row that is written off');
SELECT is(deliver('item', 'id,code,price 1,a,9 2,b,2 ?,c,3'), 'partial +0 ~0 -0', 'nothing is removed while a reject has no key');
SELECT ok(warned('lacks 2 rows.*none was removed'), 'with a warning');
SELECT is(deliver('item', 'id,code,price 1,a,8') || ' ' || last_code('item'), 'partial +0 ~0 -0 too_many_missing', 'a short file is cancelled');
SELECT is(t.rows('SELECT price FROM item WHERE id = 1'), '(9)', 'and changes nothing');
SELECT winnow.add_rule('item.vendor', 10, 'dear', type => 'delete', filter => $$price = '99'$$) \gset
SELECT winnow.add_batch('item', 'tried.csv', E'id,code,price\n1,a,9\n2,b,99\n3,c,3\n5,d,6\n6,e,6\n') \gset
SELECT is((SELECT (rows_inserted, rows_removed)::text FROM winnow.try_run('item', dry_run => true)), '(1,1)', 'a dry run counts the removals');
SELECT is(deliver('item', NULL), 'succeeded +1 ~0 -1', 'a row that a rule deletes is missing');

CREATE TABLE staff (id integer PRIMARY KEY, boss integer REFERENCES staff ON DELETE CASCADE);
CREATE TABLE badge (staff integer REFERENCES staff ON DELETE CASCADE);
SELECT winnow.add_target('staff', 'staff', 'sync', max_missing => '100%'), winnow.add_source('staff', 'hr', columns => '{id,boss}') \gset
SELECT deliver('staff', 'id,boss 1, 2,1 3,2 4, 5,4 6, 7,6') \gset
INSERT INTO badge VALUES (3);
SELECT is(deliver('staff', 'id,boss 7,'), 'succeeded +0 ~1 -3', 'rows go together with those that refer to them, or once nothing does');
SELECT is(t.rows('staff') || t.rows('badge'), '(1,) (2,1) (3,2) (7,)(3)', 'a row that another refers to stays, and so does its line of bosses');
SELECT ok(warned('3 rows .* were kept'), 'with a warning');

CREATE TABLE seat (id serial PRIMARY KEY, code text);
CREATE TABLE booking (seat integer REFERENCES seat ON DELETE CASCADE);
INSERT INTO seat (code) VALUES ('a'), ('a');
INSERT INTO booking VALUES (2);
SELECT winnow.add_target('seat', 'seat', 'sync', key => '{code}', max_missing => '100%'), winnow.add_source('seat', 'plan', columns => '{code}') \gset
SELECT is(deliver('seat', 'code b'), 'succeeded +1 ~0 -1', 'of two missing rows with one key, one goes');
SELECT is(t.rows('seat') || t.rows('booking'), '(2,a) (3,b)(2)', 'and the one that is referred to stays');

CALL t.feed('halves', 'id integer PRIMARY KEY', '(1), (2)', 'sync');
CREATE TABLE other_half (id) AS VALUES (3), (4);
SELECT winnow.add_source('halves', 'other', 'other_half'), t.run('halves') \gset
DELETE FROM other_half WHERE id = 4;
SELECT is(deliver('halves', NULL), 'succeeded +0 ~0 -1', 'several origins are one snapshot');
SELECT matches(t.failure('halves.src'), 'cannot run alone', 'so one cannot run alone');

CALL t.feed('whole', 'id integer PRIMARY KEY', '(1), (2), (3)', 'replace');
SELECT winnow.alter_target('whole', max_missing => '1'), t.run('whole') \gset
CALL t.refill('whole', '(1), (7), (8)');
SELECT matches(t.failure('whole'), '^stopped.*lacks 2 of the 3 rows', 'replace heeds max_missing');

-- on_remove
CREATE TABLE shop (id integer PRIMARY KEY, name text, active boolean NOT NULL DEFAULT true);
SELECT winnow.add_target('shop', 'shop', 'sync', on_remove => 'active = false'), winnow.add_source('shop', 'list', columns => '{id,name}'),
       deliver('shop', 'id,name 1,a 2,b 3,c') \gset
SELECT is(deliver('shop', 'id,name 1,a 2,b'), 'succeeded +0 ~0 -1', 'on_remove counts as a removal');
SELECT is(deliver('shop', 'id,name 1,a 2,x') || t.rows('shop'), 'succeeded +0 ~1 -0(1,a,t) (2,x,t) (3,c,f)', 'only once');
SELECT is(deliver('shop', 'id,name 3,c 1,a 2,x') || t.rows('shop'), 'succeeded +0 ~1 -0(1,a,t) (2,x,t) (3,c,t)', 'a row that returns takes the default');
ALTER TABLE shop ALTER active DROP DEFAULT;
SELECT matches(deliver('shop', 'id,name 1,b 2,x 3,c'), '^failed.*no value for a row that comes back', 'which it must have');

-- history
CREATE TABLE rate (version serial PRIMARY KEY, id integer, price numeric NOT NULL, note text, since date NOT NULL, until date);
CREATE UNIQUE INDEX ON rate (id) WHERE until IS NULL;
CREATE FUNCTION versions() RETURNS text
RETURN (SELECT string_agg(concat_ws(' ', id, price, note, to_char(since, 'Mon'), to_char(until, 'Mon')), ', ' ORDER BY id, since) FROM rate);
SELECT winnow.add_target('rate', 'rate', 'sync', key => '{id}', history => '{since,until}'),
       winnow.add_source('rate', 'bank', columns => '{id,price}', on_cancel => 'continue'), deliver('rate', 'id,price 1,10 2,20 3,30', '2031-01-01') \gset
UPDATE rate SET note = 'ours' WHERE id = 1;
SELECT is(deliver('rate', 'id,price 1,11 2,x', '2031-02-01'), 'partial +0 ~1 -1', 'a new version is an update, and a closed one a removal');
SELECT winnow.fix(open_reject('rate'), '{"price": "21"}', 'a slip'), t.reprocess('rate') \gset
SELECT is(versions(), '1 10 ours Jan Feb, 1 11 ours Feb, 2 20 Jan Feb, 2 21 Feb, 3 30 Jan Feb', 'a fixed reject has the time of its delivery');
SELECT deliver('rate', 'id,price 1,11 2,21 3,31 4,40', '2031-04-01'), deliver('rate', 'id,price 1,11 2,21 3,32', '2031-04-01 18:00') \gset
SELECT is(versions(), '1 10 ours Jan Feb, 1 11 ours Feb, 2 20 Jan Feb, 2 21 Feb, 3 30 Jan Feb, 3 32 Apr', 'a delivery of the same time replaces its versions');
SELECT is(deliver('rate', 'id,price 1,12 2,21 3,33', '2031-03-01') || ' ' || last_code('rate'), 'partial +0 ~0 -0 out_of_order', 'an older one is cancelled');
SELECT is(deliver('rate', 'id,price 1,13 2,21 3,32', 'soon') || ' ' || last_code('rate'), 'partial +0 ~0 -0 unreadable', 'so is one with no time');

-- Change files.
CREATE TABLE account (id integer PRIMARY KEY, balance integer NOT NULL);
CREATE TABLE loan (account integer REFERENCES account ON DELETE CASCADE);
SELECT winnow.add_target('account', 'account', 'merge'),
       winnow.add_source('account', 'log', columns => '{seq,op,id,balance}', latest_by => 'seq::bigint', delete_when => $$op = 'D'$$) \gset
SELECT is(deliver('account', 'seq,op,id,balance 10,U,1,11 9,I,1,bad 11,I,2,20 12,I,3,30 13,I,4,40 14,D,4,'), 'succeeded +3 ~0 -0', 'only the latest row is judged');
SELECT is((SELECT (rows_merged, rows_unchanged, rows_loaded)::text FROM winnow.runs ORDER BY run_id DESC LIMIT 1), '(2,1,3)',
          'the others are merged, and a delete of nothing is unchanged');
SELECT is(deliver('account', 'seq,op,id,balance 15,U,3,31 16,U,3,bad') || t.rows('account'), 'partial +0 ~0 -0(1,11) (2,20) (3,30)',
          'an earlier row does not stand in for a bad latest one');
INSERT INTO loan VALUES (2);
SELECT is(deliver('account', 'seq,op,id,balance 17,D,3,junk 18,D,2, ,U,1,12 19,D,x,'), 'partial +0 ~0 -1', 'a delete needs only its key');
SELECT is(t.rows($$SELECT row_number, kind FROM winnow.findings WHERE reject_id IN (SELECT reject_id FROM winnow.rejects WHERE state = 'open')
                   AND target = 'account'$$), '(2,references) (3,required) (4,type)',
          'it closes the key''s reject; but a row that is referred to stays, and a row needs a place and a key');
DELETE FROM loan;
SELECT t.reprocess('account') \gset
SELECT is(t.rows('account'), '(1,11)', 'a rejected delete can be reprocessed');

SELECT ok(NOT EXISTS (SELECT FROM winnow.log WHERE message ~ 'nothing uses'), 'the fields that the two options read are in use');

-- Change files that come out of their order.
CREATE TABLE meter (id integer PRIMARY KEY, reading integer NOT NULL);
CREATE FUNCTION fates() RETURNS text
RETURN (SELECT string_agg(concat_ws(' ', name, substring(detail FROM 'it removed|no row')), ', ' ORDER BY n)
        FROM winnow.runs, generate_series(1, rows_read) AS n, winnow.trace(run_id, 'meter', n) WHERE run_id = t.last_run('meter') AND step = 'fate');
SELECT winnow.add_target('meter', 'meter', 'merge'),
       winnow.add_source('meter', 'log', columns => '{seq,op,id,reading}', latest_by => 'seq::bigint', delete_when => $$op = 'D'$$),
       deliver('meter', 'seq,op,id,reading 1,I,1,1 2,I,2,2 3,I,3,3') \gset
SELECT is(deliver('meter', 'seq,op,id,reading 20,U,1,x 21,U,1,21 22,D,2, 23,D,9, 24,U,3,x') || ' ' || fates(),
          'partial +0 ~1 -1 merged, loaded, loaded it removed, unchanged no row, rejected', 'a trace tells merged rows and deletes');
SELECT is(deliver('meter', 'seq,op,id,reading 8,D,1, 9,U,2,9 10,I,9,x 11,U,3,10 12,U,3,12 13,I,4,13') || t.rows('meter'),
          'succeeded +1 ~1 -0(1,21) (3,12) (4,13)', 'an older file neither overwrites a row nor brings one back');
SELECT ok(warned('a later one has loaded before: 3'), 'with a warning');
SELECT is(fates(), 'merged, merged, merged, merged, loaded, loaded', 'its overtaken rows are merged');
SELECT winnow.fix(open_reject('meter'), '{"reading": "24"}', 'a slip'), t.reprocess('meter') \gset
SELECT is(t.rows('meter'), '(1,21) (3,24) (4,13)', 'and the reject of a newer change stays open');
SELECT deliver('meter', 'seq,op,id,reading 99,U,1,99'), t.undo('meter') \gset
SELECT is(deliver('meter', 'seq,op,id,reading 30,U,1,30 5,U,4,5'), 'succeeded +0 ~1 -0', 'a change that was undone overtakes none');
SELECT winnow.add_batch('meter', 'new.csv', E'seq,op,id,reading\n41,D,1,\n42,D,3,\n43,D,4,\n') \gset
SELECT is(deliver('meter', 'seq,op,id,reading 40,U,1,40') || t.rows('meter'), 'succeeded +0 ~0 -3', 'deletes count though they empty the table');
SELECT deliver('meter', 'seq,op,id,reading 50,I,5,50'), winnow.purge('0') \gset
SELECT is(deliver('meter', 'seq,op,id,reading 1,I,1,1 1,I,5,1') || t.rows('meter'), 'succeeded +1 ~0 -0(1,1) (5,50)', 'a purge forgets only deletes');
SELECT deliver('meter', 'seq,op,id,reading 60,D,1,') \gset
TRUNCATE meter;
SELECT is(deliver('meter', 'seq,op,id,reading 2,I,1,2 2,I,5,2'), 'succeeded +2 ~0 -0', 'a table that was emptied starts afresh');
SELECT winnow.alter_source('meter', 'log', latest_by => '_row'), deliver('meter', 'seq,op,id,reading 0,U,5,3 0,U,1,3') \gset
SELECT is(deliver('meter', 'seq,op,id,reading 0,U,1,4'), 'succeeded +0 ~1 -0', 'by _row, the later delivery wins');
SELECT winnow.alter_source('meter', 'log', latest_by => '(seq::date, _row)'), deliver('meter', 'seq,op,id,reading 2031-02-01,U,5,5 2031-02-01,U,1,5') \gset
SELECT is(deliver('meter', 'seq,op,id,reading 2031-02-01,U,1,6 2031-01-31,U,5,6') || t.rows('meter'), 'succeeded +0 ~1 -0(1,6) (5,5)',
          'as it does where _row only breaks a tie');

SELECT is(deliver('meter', 'seq,op,id,reading 2031-03-01,U,1,7 ,U,1,8') || t.rows('meter'), 'partial +0 ~1 -0(1,7) (5,5)', 'a place must be whole');
SELECT winnow.add_batch('meter', 'all.csv', E'seq,op,id,reading\n2031-02-15,I,1,1\n2031-04-01,I,5,9\n', mode => 'sync'), t.run('meter') \gset
SELECT is(deliver('meter', 'seq,op,id,reading 2031-03-15,U,5,8') || t.rows('meter'), 'succeeded +0 ~0 -0(1,1) (5,9)',
          'a snapshot among the changes is never overtaken, but overtakes');

CREATE TABLE tariff (id integer, price integer, since date, until date, PRIMARY KEY (id, since));
SELECT winnow.add_target('tariff', 'tariff', 'merge', key => '{id}', history => '{since,until}'),
       winnow.add_source('tariff', 'log', columns => '{seq,id,price}', latest_by => 'seq::integer', on_cancel => 'continue'),
       deliver('tariff', 'seq,id,price 9,1,9', '2031-03-01') \gset
SELECT is(deliver('tariff', 'seq,id,price 5,1,5 6,2,6', '2031-02-01') || ' ' || last_code('tariff'), 'partial +0 ~0 -0 out_of_order',
          'with history, an older file is cancelled, as its versions would be lost');

SELECT matches(t.error(format('SELECT winnow.add_batch(%L, ''a.csv'', ''id'', mode => %L)', target, mode)), refusal, target || ' takes no file in the mode ' || mode)
FROM (VALUES ('meter', 'append', 'has a delete_when'), ('tariff', 'insert', 'a history'), ('shop', 'replace', 'an on_remove')) AS cases (target, mode, refusal);

-- Through postgres_fdw, to this same database.
CREATE EXTENSION postgres_fdw;
SELECT format('CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host %L, port %L, dbname %L)',
              current_setting('unix_socket_directories'), current_setting('port'), current_database()) \gexec
CREATE USER MAPPING FOR CURRENT_USER SERVER far;
CREATE TABLE far_part (id integer PRIMARY KEY, price integer);
CREATE TABLE far_rate (id integer, price integer, since date, until date, PRIMARY KEY (id, since));
CREATE FOREIGN TABLE part (id integer, price integer) SERVER far OPTIONS (table_name 'far_part');
CREATE FOREIGN TABLE toll (id integer, price integer, since date, until date) SERVER far OPTIONS (table_name 'far_rate');
SELECT winnow.add_target('part', 'part', 'sync'), winnow.add_source('part', 'src', columns => '{id,price}'),
       winnow.add_target('toll', 'toll', 'sync', key => '{id}', history => '{since,until}'), winnow.add_source('toll', 'src', columns => '{id,price}') \gset
SELECT deliver(name, 'id,price 1,1 2,2 3,3', '2031-01-01') FROM unnest('{part,toll}'::text[]) AS name \g /dev/null
SELECT is(deliver(name, 'id,price 1,5 2,2 4,4', '2031-02-01'), 'succeeded +1 ~1 -1', 'a foreign table is synced: ' || name)
FROM unnest('{part,toll}'::text[]) AS name;
SELECT is(t.rows('far_part') || t.rows('SELECT id, price, until IS NULL FROM far_rate'), '(1,5) (2,2) (4,4)(1,1,f) (1,5,t) (2,2,t) (3,3,f) (4,4,t)', 'with those rows');
CREATE TABLE far_shop (id integer PRIMARY KEY, active boolean DEFAULT true, state varchar(9) DEFAULT 'it''s on');
CREATE FOREIGN TABLE store (id integer, active boolean, state varchar(9)) SERVER far OPTIONS (table_name 'far_shop');
SELECT winnow.add_target('store', 'store', 'sync', on_remove => $$active = false, state = 'off'$$), winnow.add_source('store', 'src', columns => '{id}'),
       deliver('store', 'id 1 2 3'), deliver('store', 'id 1 3') \gset
SELECT deliver('store', 'id 1 2') \gset
SELECT is(t.rows('far_shop'), $$(1,t,"it's on") (2,t,"it's on") (3,f,off)$$,
          'a row that comes back takes its remote defaults');
CREATE TABLE far_order (part integer REFERENCES far_part ON DELETE CASCADE);
SELECT matches(deliver('part', 'id,price 1,5 2,2'), '^failed.*far_order_part_fkey', 'no row is removed where the other server would cascade');

-- Values that a record lacks.
CREATE TABLE person (id integer PRIMARY KEY, name text NOT NULL, phone text DEFAULT 'none');
SELECT winnow.add_target('person', 'person', 'merge'), winnow.add_source('person', 'crm', columns => '{id,name,phone}'),
       deliver('person', '{"id":1,"name":"Ann","phone":"1"} {"id":2,"name":"Bo","phone":"2"}', file => 'a.json') \gset
SELECT is(deliver('person', '{"id":1,"name":"Anne"} {"id":2,"name":"Bo","phone":null}', file => 'b.json') || t.rows('person'),
          'partial +0 ~1 -0(1,Ann,1) (2,Bo,)', 'a record that lacks a key does not erase its value, but a null does');
SELECT winnow.alter_source('person', 'crm', options => '{"absent": "keep"}'), t.reprocess('person') \gset
SELECT is(deliver('person', '{"id":2,"phone":"22"} {"id":3,"name":"Cy"} {"id":4,"phone":"4"}', file => 'c.json') || t.rows('person'),
          'partial +1 ~1 -0(1,Anne,1) (2,Bo,22) (3,Cy,none)', 'with keep, it has the stored value or the default, and is checked with that');

SELECT * FROM finish();
