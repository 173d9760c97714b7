-- A publication of all tables has ours too, and refuses changes to one that has no replica identity.
SELECT no_plan();
SET client_min_messages = error;
CREATE PUBLICATION everything FOR ALL TABLES;

CALL t.feed('item', 'id integer PRIMARY KEY, kind text, qty integer', $$(1, 'a', '1'), (2, 'a', 'x')$$);
ALTER TABLE item_in REPLICA IDENTITY FULL;
SELECT winnow.add_value_map('kinds') \gset
SELECT is(t.run('item'), 'partial: read 2, rejected 1, loaded 1', 'a table loads');
SELECT winnow.fix(t.reject('item', 2), '{"qty": "2"}', 'asked'), winnow.alter_target('item', mode => 'replace') \gset
SELECT is(t.run('item'), 'succeeded: read 2, loaded 2', 'and is replaced');
SELECT is(winnow.purge('0'), 2::bigint, 'runs are purged');
SELECT is_empty($$
    SELECT tablename FROM pg_publication_tables JOIN pg_class AS c ON c.oid = format('%I.%I', schemaname, tablename)::regclass
    WHERE relreplident = 'd' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)$$,
    'no table of the ledger, stage or value map lacks a replica identity');

SELECT * FROM finish();
