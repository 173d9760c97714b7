-- Which later deliveries close a reject, and which leave it open.
SELECT no_plan();
SET client_min_messages = error;

CREATE FUNCTION waiting(of_target text) RETURNS text
RETURN (SELECT coalesce(string_agg(original ->> 'name', ' ' ORDER BY original ->> 'name'), '') FROM winnow.rejects
        WHERE target = of_target AND state IN ('open', 'fixed'));

-- Loads some files, given as lines with | between them, and gives the names of the rejects that then wait.
CREATE FUNCTION deliver(target text, VARIADIC files text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    file text;
BEGIN
    FOREACH file IN ARRAY files LOOP
        PERFORM t.send(target, replace('id,name,qty|' || file, '|', E'\n'));
        PERFORM winnow.try_run(target);
    END LOOP;
    RETURN waiting(target);
END $$;

-- Placeholders
CALL t.inbox('word', 'id integer PRIMARY KEY, name text, qty integer');
SELECT is(deliver('word', 'TBD,ann,1|TBD,bob,1', 'TBD,cy,1', 'TBD,di,1'), 'ann bob cy di', 'a key that does not convert supersedes nothing');
SELECT is(deliver('word', '4.00638E+12,ed,1', '4.00638E+12,flo,1'), 'ann bob cy di ed flo', 'nor does one that a spreadsheet has spoilt');
SELECT winnow.purge('0') \gset
SELECT is(waiting('word'), 'ann bob cy di ed flo', 'so a purge keeps them');

CALL t.inbox('checked', 'id integer PRIMARY KEY CHECK (id > 0), name text, qty integer');
SELECT is(deliver('checked', '0,ann,1', '0,bob,1'), 'ann bob', 'nor does a key that fails a check');

CALL t.inbox('zero', 'id integer PRIMARY KEY, name text, qty integer');
SELECT is(deliver('zero', '0,ann,1|0,bob,1', '0,cy,1', '0,di,1'), 'bob cy di', 'nor one that another row of the table has');

CALL t.inbox('merged', 'id text PRIMARY KEY, name text, qty integer');
SELECT winnow.alter_target('merged', mode => 'merge') \gset
SELECT is(deliver('merged', '0,ann,1|0,bob,1|0,cy,x', '0,di,1'), 'bob cy', 'a reject that repeated a key outlives a load of that key');
SELECT is(deliver('merged', '9,ed,x|9,flo,x', '9,gil,x'), 'bob cy ed flo gil', 'so do rejects that shared a key which did not load');
SELECT winnow.write_off('merged', 'unknown', $$original ->> 'name' = 'ed'$$), t.reprocess('merged') \gset
SELECT is(deliver('merged', '9,hal,1'), 'bob cy flo', 'even once the other is closed and they have been reprocessed');
SELECT is(deliver('merged', '7,ida,x', '7,jo,x|7,kit,x'), 'bob cy flo ida jo kit', 'later rejects that share a key supersede nothing');

-- Real keys
CALL t.inbox('keyed', 'id integer PRIMARY KEY, name text UNIQUE, qty integer');
SELECT is(deliver('keyed', '1,ann,x|2,bob,x', '01,anne,y'), 'anne bob', 'a later reject that alone has the key supersedes');
SELECT is(deliver('keyed', '1,anne,1|1,again,1'), 'again bob', 'and so does a load of it');
SELECT is(deliver('keyed', '3,cy,1|4,cy,1', '4,di,1'), 'again bob', 'a repeat of another unique column does not hinder that');

-- Equal rows
CALL t.inbox('sale', 'id integer, name text, qty integer');
SELECT winnow.alter_target('sale', mode => 'append') \gset
SELECT is(deliver('sale', '1,tea,$3|1,tea,$3', '1,tea,$3'), 'tea tea tea', 'an equal row in another file is another row');
SELECT winnow.add_rule('sale.file', 10, 'dollar', assign => $$qty = ltrim(qty, '$')$$), t.reprocess('sale') \gset
SELECT is(count(*), 3::bigint, 'and each of them loads') FROM sale;

CALL t.feed('log', 'name text, qty integer', $$('a', 'x'), ('a', 'x'), ('a', 'x'), ('b', 'y')$$, 'append');
CALL winnow.run('log');
CALL t.refill('log', $$('a', 'x')$$);
CALL winnow.run('log');
SELECT is(waiting('log'), 'a a a b', 'an origin''s row supersedes one equal reject, not all');
SELECT winnow.add_rule('log.src', 10, 'drop', type => 'delete', filter => $$name IN (SELECT min(name) FROM st_log_src)$$) \gset
CALL t.refill('log', $$('a', 'x'), ('a', 'x')$$);
CALL winnow.run('log');
SELECT is(waiting('log'), 'a b', 'also when a rule removes it');

-- Snapshots
CALL t.feed('snap', 'id integer PRIMARY KEY, name text, qty integer', $$(1, 'ann', '1'), (2, 'bob', 'x'), (3, 'cy', 'x')$$, 'replace');
SELECT winnow.alter_target('snap', max_rejects => '5') \gset
CALL winnow.run('snap');
DELETE FROM snap_in WHERE name = 'bob';
CALL winnow.run('snap', dry_run => true);
SELECT is(waiting('snap'), 'bob cy', 'a dry run of a snapshot closes nothing');
CALL winnow.run('snap');
SELECT is(waiting('snap'), 'cy', 'a snapshot closes the rejects that it lacks');

SELECT winnow.alter_target('snap', mode => 'sync') \gset
CALL t.refill('snap', $$(1, 'ann', '1'), (4, 'di', 'x')$$);
CALL winnow.run('snap');
SELECT is(waiting('snap'), 'di', 'in the mode sync too');
SELECT t.reprocess('snap') \gset
SELECT is(waiting('snap'), 'di', 'though reprocessing is no snapshot');

CALL t.inbox('changes', 'id integer PRIMARY KEY, name text, qty integer', '{id,name,qty}');
SELECT winnow.alter_target('changes', mode => 'merge'), winnow.alter_source('changes', 'file', delete_when => $$name = 'gone'$$) \gset
SELECT is(deliver('changes', '1,ann,x|2,bob,x', '1,gone,'), 'bob', 'a delete of a key closes its reject');

-- A small delivery looks its rows up in the indexes, where a large one reads all the open rejects.
CALL t.feed('heap', 'id integer PRIMARY KEY, name text, qty integer', NULL, 'merge');
INSERT INTO heap_in SELECT CASE WHEN n > 2 THEN n::text END, 'n' || n, 'x' FROM generate_series(1, 5000) AS n;
CALL winnow.run('heap');
CALL t.refill('heap', $$(NULL, 'n1', 'x'), (3, 'n3', '1'), (4, 'n4', 'y')$$);
CALL winnow.run('heap');
SELECT is(t.rows($$SELECT original ->> 'name' FROM winnow.rejects WHERE target = 'heap' AND state = 'superseded'$$), '(n1) (n3) (n4)',
          'a few rows find theirs among many open rejects');

SELECT * FROM finish();
