-- Rows are found by their source's key, whatever key the table gives them.
SELECT no_plan();
SET client_min_messages = error;

CREATE FUNCTION entries(of_target text) RETURNS text
RETURN (SELECT coalesce(string_agg(source_key || '>' || target_key, ' ' ORDER BY source, source_key), '') FROM winnow.key_map
        WHERE target = of_target);
CREATE FUNCTION messages(of_target text) RETURNS text
RETURN (SELECT string_agg(f.message, E'\n' ORDER BY j.row_number, f.message)
        FROM winnow.rejects AS j JOIN winnow.findings AS f USING (reject_id) WHERE j.target = of_target AND j.state = 'open');
CREATE FUNCTION next_id() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT coalesce(max(id), 0) + 1 FROM %I', TG_TABLE_NAME) INTO NEW.id;
    RETURN NEW;
END $$;

-- The whole life of a source, for each way in which a table makes its keys.
CREATE FUNCTION life(name text, id text, has_trigger boolean DEFAULT false) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    origin text := name || '_old';
    found_by_map text := format('SELECT source_key, email FROM winnow.key_map JOIN %I ON id::text = target_key WHERE target = %L ORDER BY 1',
                                name, name);
    before text;
BEGIN
    EXECUTE format('CREATE TABLE %I (id %s PRIMARY KEY, email text UNIQUE, n integer)', name, id);
    EXECUTE format($s$CREATE TABLE %I (no, email, n) AS VALUES ('A', 'a', '1'), ('B', 'b', 'x'), ('C', 'c', '3')$s$, origin);
    IF has_trigger THEN
        EXECUTE format('CREATE TRIGGER t BEFORE INSERT ON %I FOR EACH ROW EXECUTE FUNCTION next_id()', name);
    END IF;
    PERFORM winnow.add_target(name, name::regclass, mode => 'merge'), winnow.add_source(name, 'old', origin => origin::regclass, key => '{no}');
    RETURN NEXT is(t.outcome(winnow.try_run(name, dry_run => true)), 'partial: read 3, rejected 1, loaded 2', name || ': a dry run counts');
    RETURN NEXT is(entries(name), '', name || ': and keeps no keys');
    RETURN NEXT is(t.run(name), 'partial: read 3, rejected 1, loaded 2', name || ': the rows load');
    RETURN NEXT is(t.rows(found_by_map), '(A,a) (C,c)', name || ': the map leads to them');
    before := entries(name);
    RETURN NEXT is(t.run(name), 'partial: read 3, rejected 1, unchanged 2', name || ': a second run adds nothing');
    EXECUTE format($s$UPDATE %I SET email = 'a2' WHERE no = 'A'$s$, origin);
    RETURN NEXT is(t.run(name), 'partial: read 3, rejected 1, unchanged 1, loaded 1', name || ': a unique value may change');
    RETURN NEXT is(entries(name), before, name || ': in the same row');
    PERFORM winnow.fix(name, '{"n": "2"}', 'asked', 'true');
    RETURN NEXT is(t.reprocess(name), 'succeeded: read 1, loaded 1', name || ': a reject is reprocessed');
    EXECUTE format($s$UPDATE %I SET email = 'b2' WHERE no = 'B'$s$, origin);
    RETURN NEXT is(t.run(name), 'succeeded: read 3, unchanged 2, loaded 1', name || ': its fix is found by the key');
    EXECUTE format($s$DELETE FROM %I WHERE email = 'b2'; UPDATE %I SET no = 'D', email = 'd', n = '4' WHERE no = 'B'$s$, name, origin);
    PERFORM t.run(name);
    EXECUTE format($s$INSERT INTO %I VALUES ('B', 'b3', '2')$s$, origin);
    RETURN NEXT is(t.run(name), 'succeeded: read 4, unchanged 3, loaded 1', name || ': a deleted row loads again');
    RETURN NEXT is(t.rows(found_by_map), '(A,a2) (B,b3) (C,c) (D,d)', name || ': as a row of its own');
    EXECUTE format($s$TRUNCATE %I RESTART IDENTITY; DELETE FROM %I WHERE no <> 'D'$s$, name, origin);
    PERFORM t.run(name);
    RETURN NEXT is(t.rows(found_by_map), '(D,d)', name || ': an emptied table starts afresh');
END $$;
SELECT life('by_identity', 'integer GENERATED ALWAYS AS IDENTITY');
SELECT life('by_serial', 'bigserial');
SELECT life('by_uuid', 'uuid DEFAULT gen_random_uuid()');
SELECT life('by_trigger', 'integer', true);

CREATE TABLE person (id serial PRIMARY KEY, email text UNIQUE, n integer);
CREATE TABLE person_old (id, email, n) AS VALUES ('7', 'a', '1'), ('7', 'b', '1'), (NULL, 'c', '1'), ('8', 'd', 'x'), (repeat('k', 2001), 'e', '1');
SELECT winnow.add_target('person', 'person'), winnow.add_source('person', 'old', origin => 'person_old', key => '{id}'),
       winnow.map('person.old', 'id', NULL);
SELECT is(t.run('person'), 'partial: read 5, rejected 4, loaded 1', 'a column that is not used can be the key');
SELECT is(entries('person'), '7>1', 'and the table gives another');
SELECT is(messages('person'), 'id: "7" is also in row 1
id: no value, but the source''s key needs one
n: "x" is not a number
id: 2001 bytes, but a source''s key has at most 2000', 'a key is there, short and unique');
TRUNCATE person_old;
INSERT INTO person_old VALUES ('7', 'z', '1'), ('8', 'other', '2'), ('9', 'a', '1');
SELECT is(t.run('person'), 'partial: read 3, rejected 2, loaded 1', 'the next delivery');
SELECT alike(messages('person'), '%id: "7" is already in person, with other values%', 'the mode insert changes no row');
SELECT alike(messages('person'), '%email: "a" is already in person%', 'another key is another row');
SELECT unalike(messages('person'), '%number%', 'a reject is superseded by its key');
CREATE TABLE person_new (no, email, n) AS VALUES ('7', 'n', '1'), ('8', 'o', 'x');
SELECT winnow.add_source('person', 'new', origin => 'person_new', key => '{no}');
SELECT is(t.run('person.new'), 'partial: read 2, rejected 1, loaded 1', 'each source has keys of its own');
SELECT t.run('person.old');
SELECT alike(messages('person'), '%number%', 'and supersedes only its own rejects');

CREATE TABLE line (day date, id integer GENERATED BY DEFAULT AS IDENTITY, n integer, note text DEFAULT 'new', PRIMARY KEY (id, day))
PARTITION BY RANGE (day);
CREATE TABLE line_all PARTITION OF line DEFAULT;
CREATE TABLE line_old (sale, place, day, n) AS VALUES ('a b', 1, '2020-01-31', 1), ('a b', 2, '2020-01-31', 2);
SELECT winnow.add_target('line', 'line', mode => 'merge'), winnow.add_source('line', 'old', origin => 'line_old', key => '{sale,place}');
SELECT t.run('line');
SELECT is(entries('line'), '("a b",1)>(1,2020-01-31) ("a b",2)>(2,2020-01-31)', 'keys of several columns are written as rows');
UPDATE line_old SET n = 5, day = CASE place WHEN 2 THEN '2021-01-01' ELSE day END;
SELECT is(t.run('line'), 'partial: read 2, rejected 1, loaded 1', 'a partitioned table merges');
SELECT is(messages('line'), 'sale, place: "("a b",2)" is in line under the key (2,2020-01-31), which a load does not change',
          'a row does not load again under another key');

CREATE TABLE kept (id serial PRIMARY KEY, n integer, most integer DEFAULT 10);
CREATE TABLE kept_old (no, n) AS VALUES ('A', 1);
SELECT winnow.add_target('kept', 'kept', mode => 'merge'), winnow.add_source('kept', 'old', origin => 'kept_old', key => '{no}'),
       winnow.add_check('kept', 'n', 'expression', 'n <= most', name => 'most'), t.run('kept');
UPDATE kept SET most = 100;
UPDATE kept_old SET n = 50;
INSERT INTO kept_old VALUES ('B', 50);
SELECT is(t.run('kept'), 'partial: read 2, rejected 1, loaded 1', 'a check sees the columns that a merge keeps');

CREATE TABLE tidy (id serial PRIMARY KEY, name text);
CREATE TABLE tidy_old (no, name) AS VALUES ('A', 'a'), ('B', 'B');
SELECT winnow.add_target('tidy', 'tidy'), winnow.add_source('tidy', 'old', origin => 'tidy_old', key => '{no}'),
       winnow.add_rule('tidy', 10, 'up', assign => 'name = upper(name)'), t.run('tidy');
SELECT is(t.run('tidy'), 'succeeded: read 2, unchanged 2', 'a row that a target rule changed is known again');

CREATE TABLE coded (code text PRIMARY KEY, n integer);
CREATE TABLE coded_old (no, code, n) AS VALUES ('A', 'a', 1), ('B', 'b', 2);
SELECT winnow.add_target('coded', 'coded', mode => 'merge'), winnow.add_source('coded', 'old', origin => 'coded_old'), t.run('coded');
SELECT winnow.add_source('coded', 'old', origin => 'coded_old', key => '{no}');
UPDATE coded_old SET n = 3 WHERE no = 'B';
SELECT is(t.run('coded'), 'succeeded: read 2, unchanged 1, loaded 1', 'a source gets a key');
SELECT is(entries('coded'), 'A>a B>b', 'rows that were loaded before get entries');

TRUNCATE coded_old;
INSERT INTO coded_old VALUES ('C', 'a', 9);
SELECT is(t.run('coded') || ' ' || messages('coded'), 'partial: read 1, rejected 1 code: "a" is already in coded, as the row of another of the source''s keys',
          'but a new key does not take over the row of another');

CREATE TABLE mailed (id serial PRIMARY KEY, email text, n integer);
INSERT INTO mailed (email, n) VALUES ('b', 0);
CREATE TABLE mailed_old (no, email, n) AS VALUES ('A', 'a', 1), ('B', 'b', 2);
SELECT winnow.add_target('mailed', 'mailed', mode => 'merge', key => '{email}'),
       winnow.add_source('mailed', 'old', origin => 'mailed_old', key => '{no}'), t.run('mailed');
SELECT is(entries('mailed'), 'A>2 B>1', 'a registered key still matches, and the map has the primary key');

CREATE TABLE snap (id serial PRIMARY KEY, n integer);
CREATE TABLE snap_old (a, b, n) AS VALUES ('x y', 1, '1'), ('x y', 2, '2'), ('z', 1, '3'), ('z', 2, '4');
SELECT winnow.add_target('snap', 'snap', mode => 'sync'), winnow.add_source('snap', 'old', origin => 'snap_old', key => '{a,b}'), t.run('snap');
UPDATE snap_old SET n = 'x' WHERE n = '2';
SELECT t.run('snap');
SELECT winnow.write_off('snap', 'unknown', 'true');
DELETE FROM snap_old WHERE n = '3';
SELECT t.run('snap');
SELECT is(t.rows('snap') || ' ' || entries('snap'), '(1,1) (2,2) (4,4) ("x y",1)>1 ("x y",2)>2 (z,2)>4',
          'a sync keeps the row of a write-off, and removes a missing one with its entry');
SELECT winnow.undo(t.last_run('snap'));
SELECT is(entries('snap'), '("x y",1)>1 ("x y",2)>2 (z,1)>3 (z,2)>4', 'an undo brings the entry back');
SELECT winnow.alter_target('snap', mode => 'replace');
TRUNCATE snap_old;
INSERT INTO snap_old VALUES ('z', 1, '5'), ('z', 2, 'x');
SELECT alike(t.failure('snap'), '%has its key%', 'a replace stops for a rejected row that the table has');
UPDATE snap_old SET b = 3 WHERE b = 2;
SELECT is(t.run('snap'), 'partial: read 2, rejected 1, loaded 1', 'and not for a new one');
SELECT is(entries('snap'), (SELECT '(z,1)>' || id FROM snap), 'it leaves only the new entries');

CREATE TABLE feed (id uuid DEFAULT gen_random_uuid() PRIMARY KEY, name text, n integer);
SELECT winnow.add_target('feed', 'feed', mode => 'merge'),
       winnow.add_source('feed', 'file', columns => '{no,name,n,op}', key => '{no}', options => '{"absent": "keep"}',
                         latest_by => '_row', delete_when => $$op = 'D'$$),
       winnow.add_batch('feed', '1.jsonl', E'{"no": 1, "name": "a", "n": 1}\n{"no": 2, "name": "b"}\n{"no": 2, "name": "c"}'),
       winnow.add_batch('feed', '2.jsonl', E'{"no": 1, "n": 5}\n{"no": 2, "op": "D"}\n{"no": 9, "op": "D"}'), t.run('feed');
SELECT is(t.rows('SELECT source_key, name, n FROM winnow.key_map LEFT JOIN feed ON id::text = target_key WHERE target = ''feed'''), '(1,a,5)',
          'a change file finds its rows by the key');

CREATE TABLE bare (email text);
SELECT winnow.add_target('bare', 'bare'), winnow.add_source('bare', 'old', origin => 'mailed_old', key => '{no}');
SELECT alike(t.failure('bare'), '%has none by which to find its rows again%', 'the table needs a key');
SELECT winnow.add_source('mailed', 'old', origin => 'mailed_old', key => '{nope}');
SELECT alike(t.failure('mailed'), '%has no field "nope" for its key%', 'and the source its fields');

SELECT unalike(winnow.export('tidy')::text, '%key_map%', 'an export has no entries');
SELECT winnow.drop_target('tidy');
SELECT winnow.add_target('tidy', 'tidy'), winnow.add_source('tidy', 'old', origin => 'tidy_old', key => '{no}');
SELECT is(t.run('tidy'), 'succeeded: read 2, unchanged 2', 'the map outlives the definitions');
CREATE TABLE untidy (LIKE tidy INCLUDING ALL);
INSERT INTO untidy VALUES (1, 'other');
SELECT winnow.drop_target('tidy');
SELECT winnow.add_target('tidy', 'untidy'), winnow.add_source('tidy', 'old', origin => 'tidy_old', key => '{no}');
SELECT is(t.run('tidy'), 'succeeded: read 2, loaded 2', 'but does not serve another table');

CREATE ROLE source_keys_stranger;
GRANT USAGE ON SCHEMA winnow TO source_keys_stranger;
SET ROLE source_keys_stranger;
SELECT is(count(*), 0::bigint, 'others see no entries') FROM winnow.key_map;
RESET ROLE;
SELECT finish();
