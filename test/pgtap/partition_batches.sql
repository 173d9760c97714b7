-- Rows go to partitions in batches, with all that an INSERT would do on the way.
SELECT plan(15);
SET client_min_messages = error;
SET min_parallel_table_scan_size = 0;

CREATE TABLE colour (name text PRIMARY KEY);
INSERT INTO colour VALUES ('red'), ('blue');
CREATE TABLE landed AS
SELECT (n % 4990)::text AS id, CASE WHEN n % 500 = 0 THEN 'plaid' WHEN n % 2 = 0 THEN 'red' ELSE 'blue' END AS colour,
       CASE WHEN n % 700 = 0 THEN repeat(md5(n::text), 900) ELSE 'n' || n END AS note
FROM generate_series(1, 5000) AS n;
ANALYZE landed;

-- Ids below 4900 fit. The last range is divided again. More is run on the new tables, named by @.
CREATE FUNCTION load(name text, more text = 'SELECT') RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE replace($q$
        CREATE TABLE @ (id integer PRIMARY KEY, colour text, note text, twice integer GENERATED ALWAYS AS (id * 2) STORED,
                        arrival serial) PARTITION BY RANGE (id);
        CREATE TABLE @_low PARTITION OF @ (CHECK (id <> 13)) FOR VALUES FROM (0) TO (2000);
        CREATE TABLE @_high PARTITION OF @ FOR VALUES FROM (2000) TO (4900) PARTITION BY HASH (id);
        CREATE TABLE @_a PARTITION OF @_high FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE @_b PARTITION OF @_high FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE INDEX ON @ (lower(left(note, 9)));
        SELECT winnow.add_target('@', '@'), winnow.add_source('@', 'src', origin => 'landed');$q$ || more, '@', name);
    RETURN name;
END $$;
CREATE VIEW expected AS
SELECT DISTINCT ON (id::integer) id::integer, colour, note, id::integer * 2 AS twice FROM landed
WHERE id::integer < 4900 AND id <> '13' ORDER BY id::integer, ctid;

SELECT load('plain') \g /dev/null
SELECT is(t.run('plain'), 'partial: read 5000, rejected 101, loaded 4899', 'twins, rows that fit no partition and its own constraint are found');
SELECT bag_eq('SELECT id, colour, note, twice FROM plain', 'TABLE expected', 'the rows are whole, with their generated columns');
SELECT is((SELECT count(*) FROM plain_low WHERE id >= 2000) + (SELECT count(*) FROM plain_a WHERE NOT satisfies_hash_partition('plain_high'::regclass, 2, 0, id)),
          0::bigint, 'each is in its own partition');
SELECT is((SELECT count(*) FROM (SELECT arrival, lag(arrival) OVER (ORDER BY id) FROM plain WHERE id > 0) AS o WHERE lag > arrival),
          0::bigint, 'defaults are given in the order of the rows');
SET enable_seqscan = off;
SELECT is((SELECT count(*) FROM plain WHERE lower(left(note, 9)) >= ''), 4899::bigint, 'each partition''s indexes have them');
RESET enable_seqscan;
SELECT is(t.run('plain'), 'partial: read 5000, rejected 101, unchanged 4899', 'a second run finds them unchanged');

SELECT load('referring', 'ALTER TABLE @_low ADD FOREIGN KEY (colour) REFERENCES colour') \g /dev/null
SELECT is(t.run('referring'), 'partial: read 5000, rejected 104, loaded 4896', 'a foreign key of one partition holds');
SELECT is((SELECT array_agg(id ORDER BY id) FROM referring WHERE colour = 'plaid'), '{2000,2500,3000,3500,4000,4500}', 'there only');

SELECT load('apart', 'CREATE UNIQUE INDEX ON @_low (colour) WHERE id < 5') \g /dev/null
SELECT t.run('apart') \g /dev/null
SELECT is((SELECT array_agg(id ORDER BY id) FROM apart WHERE id < 5), '{1,2}', 'so does its own unique index');

CREATE TABLE seen (id integer, part text);
CREATE FUNCTION note_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO seen VALUES (NEW.id, TG_TABLE_NAME); RETURN NEW; END';
SELECT load('watched', 'CREATE TRIGGER note AFTER INSERT ON @ FOR EACH ROW EXECUTE FUNCTION note_row()') \g /dev/null
SELECT t.run('watched') \g /dev/null
SELECT bag_eq('TABLE seen', 'SELECT id, tableoid::regclass::text AS part FROM watched', 'a trigger fires once for each row, on its partition');

TRUNCATE seen;
SELECT load('vetted', 'CREATE TRIGGER note BEFORE INSERT ON @_a FOR EACH ROW EXECUTE FUNCTION note_row()') \g /dev/null
SELECT alike(t.run('vetted'), '%loaded 4899', 'a partition may have a trigger of its own');
SELECT set_eq('SELECT id FROM seen', 'SELECT id FROM vetted_a', 'which fires');

SELECT load('shuffled', $$DROP TABLE @_low;
    CREATE TABLE @_low (arrival integer NOT NULL, note text, colour text, id integer NOT NULL CHECK (id <> 13),
                        twice integer GENERATED ALWAYS AS (id * 2) STORED);
    ALTER TABLE @ ATTACH PARTITION @_low FOR VALUES FROM (0) TO (2000)$$) \g /dev/null
SELECT t.run('shuffled') \g /dev/null
SELECT bag_eq('SELECT id, colour, note, twice FROM shuffled', 'TABLE expected', 'or its columns in another order');

SET app.ceiling = 1000;
SELECT load('capped', $$ALTER TABLE @_low ADD CHECK (id < current_setting('app.ceiling')::integer)$$) \g /dev/null
SELECT alike(t.run('capped'), '%loaded 3899', 'a partition''s constraint sees the session''s settings');
SELECT is((SELECT max(id) FROM capped_low), 999, 'and holds');

SELECT * FROM finish();
