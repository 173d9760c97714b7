-- What a run does to the table and its sequences, and what it sees of its own writes.
SELECT no_plan();
SET client_min_messages = error;

CREATE FUNCTION table_side(name text) RETURNS text
RETURN (SELECT (rows_inserted, rows_updated, rows_removed)::text FROM winnow.runs WHERE scope = name ORDER BY run_id DESC LIMIT 1);

-- A rejected row does not take its older version out of the table.
CALL t.feed('price', 'id integer PRIMARY KEY, cents integer', '(1, 1), (2, 2), (3, 3)', 'replace');
CALL winnow.run('price');
CALL t.refill('price', $$('1', '5'), ('02', 'n/a')$$);
SELECT matches(t.error($$CALL winnow.run('price')$$), 'Row 2 .* has its key.*max_rejects', 'replace stops for a bad new version');
CALL t.refill('price', $$('1', '5'), ('two', '2')$$);
SELECT matches(t.failure('price'), '^stopped.*has no key', 'and for a reject whose key is unknown');
SELECT is(t.rows('price'), '(1,1) (2,2) (3,3)', 'the old rows stay');
CALL t.refill('price', $$('1', '5'), ('2', '2'), ('9', 'n/a')$$);
SELECT is(t.run('price'), 'partial: read 3, rejected 1, loaded 2', 'a bad new row does not stop it');
SELECT is(table_side('price'), '(2,0,3)', 'every removal is counted');
CALL t.refill('price', $$('1', '5'), ('2', 'n/a')$$);
SELECT winnow.alter_target('price', max_rejects => '1') \gset
SELECT is(t.run('price'), 'partial: read 2, rejected 1, loaded 1', 'max_rejects allows the loss');

CALL t.feed('head', 'id integer PRIMARY KEY', '(1)', 'replace');
CALL t.feed('line', 'id integer PRIMARY KEY, head integer REFERENCES head', '(1, 1), (2, 1)', 'replace');
SELECT winnow.alter_target(name, area => 'both') FROM unnest('{head,line}'::text[]) AS name \g /dev/null
CALL winnow.run('both');
CALL winnow.run('both');
SELECT is(table_side('both'), '(3,0,3)', 'a child that is emptied ahead of its parent counts its removals');
CALL t.refill('line', '(1, 1), (2, 7)');
SELECT matches(t.failure('both'), '^stopped', 'and keeps its older versions');

-- Procedures.
CALL t.feed('stock', 'id integer PRIMARY KEY, qty integer', '(1, 1), (2, 2)');
INSERT INTO stock VALUES (7, 0), (8, 0), (9, 9);
CREATE PROCEDURE tr_stock_010_tidy_man() LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM stock WHERE qty = 0;
    UPDATE stock SET qty = 10 WHERE id = 9;
    BEGIN DELETE FROM stock; RAISE 'undo'; EXCEPTION WHEN OTHERS THEN NULL; END;
END $$;
SELECT winnow.add_rule('stock', 10, 'tidy', type => 'manual', procedure => 'tr_stock_010_tidy_man', recon => 'deletes') \gset
SET track_counts = off;
CALL winnow.run('stock');
RESET track_counts;
SELECT is(table_side('stock'), '(2,1,2)', 'a procedure''s changes count, less those that it rolled back');

CREATE TABLE zoned (id integer, zone integer) PARTITION BY LIST (zone);
CREATE TABLE zone_1 PARTITION OF zoned FOR VALUES IN (1);
CREATE TABLE zone_2 PARTITION OF zoned FOR VALUES IN (2);
CREATE TABLE zoned_in (id, zone) AS VALUES (1, 2);
INSERT INTO zoned VALUES (1, 1), (5, 1);
SELECT winnow.add_target('zoned', 'zoned', 'merge', key => '{id}'), winnow.add_source('zoned', 'src', 'zoned_in'), t.run('zoned') \gset
SELECT is(table_side('zoned'), '(0,1,0)', 'a row that moves to another partition is updated');
CREATE PROCEDURE tr_zoned_010_expire_man() LANGUAGE sql AS 'TRUNCATE zone_1';
SELECT winnow.add_rule('zoned', 10, 'expire', type => 'manual', procedure => 'tr_zoned_010_expire_man') \gset
SELECT matches(t.failure('zoned'), '^failed.*truncated', 'a procedure that truncates must say that it deletes');
SELECT winnow.add_rule('zoned', 10, 'expire', type => 'manual', procedure => 'tr_zoned_010_expire_man', recon => 'deletes'), t.run('zoned') \gset
SELECT is(table_side('zoned') || t.rows('zoned'), '(,,)(1,2)', 'and then its counts are unknown');

-- Snapshots.
CREATE TABLE visit (n integer);
CREATE FUNCTION last_visit() RETURNS integer STABLE LANGUAGE sql AS 'SELECT max(n) FROM public.visit';
CALL t.feed('guest', 'id integer CHECK (id <= last_visit())', '(4)');
ALTER TABLE guest ADD visit integer DEFAULT last_visit();
INSERT INTO visit VALUES (3);
CREATE PROCEDURE sr_guest_src_010_arrive_man() LANGUAGE sql AS 'INSERT INTO visit VALUES (4)';
SELECT winnow.add_rule('guest.src', 10, 'arrive', type => 'manual', procedure => 'sr_guest_src_010_arrive_man'), t.run('guest') \gset
SELECT is(t.rows('guest'), '(4,4)', 'a default and a CHECK see what a rule wrote');

CALL t.feed('town', 'name text', $$('Oslo')$$);
CALL t.feed('shop', 'town text', $$('Oslo')$$);
SELECT winnow.alter_target('town', area => 'map', priority => 1), winnow.alter_target('shop', area => 'map', priority => 2),
       winnow.add_check('shop', 'town', 'expression', 'town IN (SELECT name FROM public.town)', name => 'known') \gset
SELECT is(t.run('map'), 'succeeded: read 2, loaded 2', 'a check sees what an earlier target loaded');

-- Keys and constraints.
SELECT EXISTS (SELECT FROM pg_collation WHERE collname = 'en-x-icu') AS has_icu \gset
\if :has_icu
CREATE COLLATION folded (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CALL t.feed('word', 'k text COLLATE folded NOT NULL, v integer', $$('ABC', 2), ('abc', 3), ('Abc', 4), ('abc', 5)$$, 'merge');
CREATE UNIQUE INDEX ON word (k COLLATE "C");
INSERT INTO word VALUES ('Abc', 1);
SELECT t.run('word') \gset
SELECT is((SELECT string_agg(k COLLATE "C" || v, ' ' ORDER BY v) COLLATE "default" FROM word), 'ABC2 abc3 Abc4', 'a key is compared under its index''s collation');
\else
SELECT skip('no ICU');
\endif

CALL t.feed('late', 'id integer PRIMARY KEY, up integer REFERENCES late INITIALLY DEFERRED', '(1, 1)');
BEGIN;
SET CONSTRAINTS ALL IMMEDIATE;
CALL winnow.run('late');
SELECT throws_ok('INSERT INTO late VALUES (2, 9)', '23503', NULL, 'the caller''s immediate constraints stay so');
COMMIT;
CALL t.refill('late', '(3, 1)');
BEGIN;
CALL winnow.run('late');
SELECT lives_ok('INSERT INTO late VALUES (4, 5); INSERT INTO late VALUES (5, 1)', 'and its deferred ones');
COMMIT;

-- Sequences.
CALL t.feed('ticket', 'id serial PRIMARY KEY', '(500)');
CREATE VIEW absurd_val AS SELECT * FROM ticket WHERE id > 100;
SELECT winnow.add_validation('ticket', 10, 'absurd_val'), t.run('ticket') \gset
SELECT is(nextval('ticket_id_seq'), 1::bigint, 'a stopped run moves no sequence');

CREATE TABLE ids (id) AS VALUES (1), (2), (3);
CREATE SEQUENCE a;
CREATE SEQUENCE b;
CREATE SEQUENCE c;
CREATE DOMAIN drawn AS integer DEFAULT nextval('c');
CREATE TABLE by_cast (id smallint DEFAULT nextval('a')::smallint);
CREATE TABLE by_name (id integer DEFAULT nextval('b'::text));
CREATE TABLE by_domain (id drawn);
CREATE TABLE by_root (id integer GENERATED BY DEFAULT AS IDENTITY) PARTITION BY RANGE (id);
CREATE TABLE by_leaf PARTITION OF by_root DEFAULT;
CREATE TABLE by_cache (id integer GENERATED BY DEFAULT AS IDENTITY (CACHE 10));
SELECT nextval('by_cache_id_seq') \gset
SELECT winnow.add_target(name, name::regclass), winnow.add_source(name, 'src', 'ids'), t.run(name)
FROM unnest('{by_cast,by_name,by_domain,by_leaf,by_cache}'::text[]) AS name \g /dev/null
SELECT cmp_ok(nextval(name::regclass), '>', 3::bigint, 'a load moves the sequence ' || name)
FROM unnest('{a,b,c,by_root_id_seq,by_cache_id_seq}'::text[]) AS name;

SELECT * FROM finish();
