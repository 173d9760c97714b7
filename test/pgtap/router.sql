-- Foreign keys, max_rejects, several indexes and a filled table leave rows on the direct path, with the same verdicts.
SELECT no_plan();
SET client_min_messages = error;

CREATE FUNCTION went_direct(name text) RETURNS boolean
RETURN (SELECT strategy LIKE '%; direct%' FROM winnow.inputs WHERE target = name AND source <> '' ORDER BY input_id DESC LIMIT 1);

CREATE FUNCTION table_side(name text) RETURNS text
RETURN (SELECT (rows_inserted, rows_updated, rows_removed)::text FROM winnow.runs WHERE scope = name ORDER BY run_id DESC LIMIT 1);

-- The rows that a table's index on a column finds, one value at a time.
CREATE FUNCTION found_by_index(name text, col text) RETURNS bigint LANGUAGE plpgsql SET enable_seqscan = off SET enable_hashjoin = off AS $$
DECLARE
    n bigint;
BEGIN
    EXECUTE format('SELECT count(*) FROM %1$I AS a WHERE EXISTS (SELECT FROM %1$I AS b WHERE b.%2$I = a.%2$I AND b.ctid = a.ctid OFFSET 0)',
                   name, col) INTO n;
    RETURN n;
END $$;

CREATE TABLE land (code text PRIMARY KEY);
INSERT INTO land SELECT 'c' || generate_series(0, 998);
CREATE PROCEDURE people(name text, mode text = 'merge') LANGUAGE plpgsql AS $$
BEGIN
    CALL t.feed(name, 'id integer PRIMARY KEY, email text UNIQUE, name text, land text REFERENCES land', mode => mode);
    EXECUTE format('CREATE INDEX ON %I (name DESC) INCLUDE (land)', name);
    EXECUTE format($q$INSERT INTO %I SELECT n, md5((CASE n WHEN 5500 THEN 7 ELSE n END)::text), md5((n %% 50)::text), 'c' || n %% 1000
                      FROM generate_series(1, 6000) AS n$q$, name || '_in');
    PERFORM winnow.alter_target(name, max_rejects => '10');
END $$;

CALL people('person');
SELECT is(t.run('person'), 'partial: read 6000, rejected 7, loaded 5993', 'six orphans and one duplicate are rejected');
SELECT ok(went_direct('person'), 'on the direct path');
SELECT is((SELECT reasons FROM winnow.rejects WHERE row_number = 999), 'land: "c999" is not in land', 'an orphan names its value');
SELECT alike((SELECT reasons FROM winnow.rejects WHERE row_number = 5500), 'email: % is also in row 7', 'a duplicate names its owner');
SELECT is(ARRAY[found_by_index('person', 'email'), found_by_index('person', 'name')], '{5993,5993}', 'sorted entries reach every index');
SELECT is(table_side('person'), '(5993,0,0)', 'they count as inserted');

UPDATE person_in SET name = 'changed' WHERE id = '10';
INSERT INTO person_in VALUES ('6001', 'new', 'n', NULL), ('6002', md5('20'), 'n', NULL), ('030', 'other', 'n', NULL);
SELECT is(t.run('person'), 'partial: read 6003, rejected 9, unchanged 5992, loaded 2', 'a second delivery is matched by the indexes');
SELECT ok(went_direct('person'), 'on the direct path too');
SELECT is(table_side('person'), '(1,1,0)', 'with one insert and one update');

CALL people('capped');
SELECT winnow.alter_target('capped', max_rejects => '6') \gset
SELECT matches(t.failure('capped'), '^stopped.*max_rejects', 'max_rejects stops a direct load');
SELECT is(t.rows('capped'), '', 'and takes it back');

CALL people('tried');
CALL winnow.run('tried', dry_run => true);
SELECT is((SELECT t.outcome(r) FROM winnow.runs AS r WHERE scope = 'tried'), 'partial: read 6000, rejected 7, loaded 5993', 'a dry run has the same verdicts');
SELECT is(pg_relation_size('tried'), 0::bigint, 'and writes no page');
SELECT is(table_side('tried'), '(5993,0,0)', 'but counts what it would insert');
INSERT INTO tried_in SELECT 7000, 'long', string_agg(md5(n::text), ''), NULL FROM generate_series(1, 400) AS n;
CALL winnow.run('tried', dry_run => true);
SELECT is((SELECT rows_rejected FROM winnow.runs WHERE scope = 'tried' ORDER BY run_id DESC LIMIT 1), 8::bigint,
          'it still finds a value that is too long for an index');

CALL people('alone', 'replace');
SELECT winnow.alter_target('alone', exclusive => true), t.run('alone') \gset
SELECT pg_relation_filenode('alone') AS file \gset
SELECT is(t.run('alone'), 'partial: read 6000, rejected 7, loaded 5993', 'an exclusive target is replaced');
SELECT isnt(pg_relation_filenode('alone'), :file::oid, 'by TRUNCATE');
SELECT alike((SELECT max(strategy) FROM winnow.inputs WHERE target = 'alone'), '%build indexes', 'its indexes are built afterwards');
SELECT is(ARRAY[found_by_index('alone', 'id'), found_by_index('alone', 'name')], '{5993,5993}', 'and find every row');
SELECT is(table_side('alone'), '(5993,0,5993)', 'the truncated rows count as removed');
SELECT winnow.alter_target('alone', max_rejects => '0'), t.run('alone') \gset
SELECT is(found_by_index('alone', 'email'), 5993::bigint, 'a stopped run leaves the old rows and indexes');

-- No check can foresee this index's verdict, as the sequence is behind.
CALL t.feed('surprised', 'code text');
ALTER TABLE surprised ADD n serial;
CREATE UNIQUE INDEX ON surprised (code, n);
CREATE UNIQUE INDEX ON surprised (md5(code) text_pattern_ops, (n < 0));
INSERT INTO surprised_in SELECT CASE n WHEN 4000 THEN '1' ELSE md5(n::text) END FROM generate_series(1, 4000) AS n UNION ALL SELECT '1';
SELECT is(t.run('surprised'), 'partial: read 4001, rejected 1, loaded 4000', 'a row that the table refuses is found in a second try');
SELECT ok(NOT went_direct('surprised'), 'which defers all rows');

-- Triggers that only set a column.
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW IS DISTINCT FROM OLD THEN NEW.updated_at = now(); END IF; -- no RETURN NULL here
    NEW.tag := lower(NEW.tag);
    RETURN NEW;
END $$;
CALL t.feed('touched', $$id integer PRIMARY KEY, qty integer CHECK (qty > 0), tag text CHECK (tag = lower(tag))$$,
            $$(1, -1, 'a'), (1, 1, 'A'), (2, 2, 'B')$$, 'merge');
ALTER TABLE touched ADD updated_at timestamptz NOT NULL;
CREATE TRIGGER touch BEFORE INSERT OR UPDATE ON touched FOR EACH ROW EXECUTE FUNCTION touch();
SELECT is(t.run('touched'), 'partial: read 3, rejected 1, loaded 2', 'the columns that a trigger sets are left to the table');
SELECT alike((SELECT reasons FROM winnow.rejects WHERE target = 'touched'), 'qty: "-1" fails the constraint%', 'the others are checked beforehand');
SELECT is(t.run('touched'), 'partial: read 3, rejected 1, unchanged 2', 'so an invalid row does not take the key of an unchanged one');

-- A snapshot of a table with such a trigger and an audit trigger.
CALL people('stamped', 'sync');
ALTER TABLE stamped ADD updated_at timestamptz NOT NULL, ADD tag text;
CREATE TABLE stamped_log (op text, id integer);
CREATE FUNCTION log_row() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.name = 'refused' THEN RAISE check_violation; END IF;
    INSERT INTO stamped_log VALUES (TG_OP, coalesce(NEW.id, OLD.id));
    RETURN NULL;
END $$;
CREATE TRIGGER touch BEFORE INSERT OR UPDATE ON stamped FOR EACH ROW EXECUTE FUNCTION touch();
CREATE TRIGGER log_row AFTER INSERT OR UPDATE OR DELETE ON stamped FOR EACH ROW EXECUTE FUNCTION log_row();
SELECT winnow.alter_target('stamped', max_rejects => '20'), t.run('stamped') \gset
TRUNCATE stamped_log;
UPDATE stamped_in SET name = 'changed' WHERE id = '10';
DELETE FROM stamped_in WHERE id = '11';
INSERT INTO stamped_in VALUES ('6001', 'new', 'n', NULL), ('6002', md5('20'), 'n', NULL), ('030', 'other', 'n', NULL),
                              ('6003', 'new', 'n', NULL), ('6004', 'newer', 'refused', NULL), ('6005', 'newest', 'n', 'c1');
CREATE INDEX stamped_order ON stamped_in ((id::integer), length(id));
CLUSTER stamped_in USING stamped_order;
SELECT is(t.run('stamped'), 'partial: read 6005, rejected 11, unchanged 5991, loaded 3', 'the next snapshot has the usual verdicts');
SELECT alike((SELECT strategy FROM winnow.inputs WHERE target = 'stamped' ORDER BY input_id DESC LIMIT 1), '%deferred unless unchanged%',
             'its unchanged rows do not wait');
SELECT is(t.rows('stamped_log'), '(DELETE,11) (INSERT,6001) (INSERT,6005) (UPDATE,10)', 'and the triggers fire once for each change');

CALL t.feed('mended', 'id integer, qty integer CHECK (qty > 0)', '(1, -1)');
CREATE FUNCTION mend() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW := jsonb_populate_record(NEW, '{"qty": 5}'); RETURN NEW; END$$;
CREATE TRIGGER mend BEFORE INSERT ON mended FOR EACH ROW EXECUTE FUNCTION mend();
SELECT is(t.run('mended'), 'succeeded: read 1, loaded 1', 'a trigger that sets the whole row leaves every column to the table');

-- Values that a merge frees.
CALL t.feed('freed', 'id integer PRIMARY KEY, email text UNIQUE', $$(3, 'a'), (1, 'x'), (4, 'b'), (2, 'b')$$, 'merge');
INSERT INTO freed VALUES (1, 'a'), (2, 'b');
SELECT is(t.run('freed'), 'partial: read 4, rejected 1, unchanged 1, loaded 2', 'a row takes the value that another gives up, and no other');
SELECT is(t.rows('freed'), '(1,x) (2,b) (3,a)', 'in whatever order they come');
CALL t.feed('swapped', 'id integer PRIMARY KEY, place integer UNIQUE DEFERRABLE', '(1, 2), (2, 1)', 'merge');
INSERT INTO swapped VALUES (1, 1), (2, 2);
SELECT is(t.run('swapped'), 'succeeded: read 2, loaded 2', 'two rows swap values under a deferrable key');

-- Snapshots in another order than the table's. Row 7 swaps two short texts, 8 swaps a value and a null, 9 goes and 10 comes twice.
CREATE TABLE shuffled_in AS SELECT id, 'ab1' AS a, nullif('cd2', CASE id WHEN 8 THEN 'cd2' END) AS b, repeat('x', id / 59990 * 9000) AS c
FROM generate_series(1, 60000) AS id;
CREATE TABLE shuffled (id integer PRIMARY KEY, gone integer, a text, b text, c text, active boolean DEFAULT true);
ALTER TABLE shuffled DROP gone;
INSERT INTO shuffled SELECT *, id <> 11 FROM shuffled_in ORDER BY hashint4(id);
CREATE TABLE versioned (id integer, a text, b text, c text, since date, until date, PRIMARY KEY (id, since));
INSERT INTO versioned SELECT *, '2001-01-01', CASE id WHEN 11 THEN date '2002-01-01' END FROM shuffled_in ORDER BY hashint4(id);
UPDATE shuffled_in SET (a, b) = ('cd1', 'ab2') WHERE id = 7;
UPDATE shuffled_in SET (a, b) = (b, a) WHERE id = 8;
UPDATE shuffled_in SET id = id WHERE id IN (10, 11);
DELETE FROM shuffled_in WHERE id = 9;
INSERT INTO shuffled_in SELECT * FROM shuffled_in WHERE id = 10;
SELECT winnow.add_target('shuffled', 'shuffled', 'sync', on_remove => 'active = false'), winnow.add_source('shuffled', 'src', 'shuffled_in'),
       winnow.add_target('versioned', 'versioned', 'sync', key => '{id}', history => '{since,until}'), winnow.add_source('versioned', 'src', 'shuffled_in') \gset
SELECT is(t.run('shuffled'), 'partial: read 60000, rejected 1, unchanged 59996, loaded 3', 'a snapshot in another order has the usual verdicts');
SELECT is(t.rows('SELECT id, a, b, active FROM shuffled WHERE id BETWEEN 7 AND 11') || table_side('shuffled'),
          '(7,cd1,ab2,t) (8,,ab1,t) (9,ab1,cd2,f) (10,ab1,cd2,t) (11,ab1,cd2,t)(0,3,1)', 'and changes just those rows');
SET maintenance_work_mem = '1MB';
SELECT is(t.run('versioned'), 'partial: read 60000, rejected 1, unchanged 59996, loaded 3', 'also with history, and too little memory to hash all rows');
SELECT is(table_side('versioned'), '(1,2,1)', 'where a closed version is no match');

SELECT * FROM finish();
