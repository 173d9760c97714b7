-- On seeded random rows, matching gives what a recursive query does, a rerun changes nothing, and undo leaves nothing.
SELECT no_plan();
SET client_min_messages = error;

CREATE TABLE person (id serial PRIMARY KEY, name text, email text, phone integer, note text, rank integer);
CREATE TABLE old (name text, source text, email text, phone integer, note text, rank integer);
CREATE VIEW old_a AS SELECT name, email, phone, rank FROM old WHERE source = 'a';
CREATE VIEW old_b AS SELECT name, email, phone, note, rank FROM old WHERE source = 'b';
SELECT winnow.add_target('person', 'person', prefer => 'rank DESC, name'),
       winnow.add_source('person', 'a', origin => 'old_a', key => '{name}'), winnow.add_source('person', 'b', origin => 'old_b', key => '{name}'),
       winnow.add_match('person', 'mail', '{lower(email)}'), winnow.add_match('person', 'phone', '{phone / 10}', 'abs(a.phone - b.phone) < 2');

CREATE VIEW cluster AS
WITH RECURSIVE reach (name, other) AS (
    SELECT name, name FROM old UNION
    SELECT r.name, b.name FROM reach AS r JOIN old AS a ON a.name = r.other
    JOIN old AS b ON lower(a.email) = lower(b.email) OR (a.phone / 10 = b.phone / 10 AND abs(a.phone - b.phone) < 2))
SELECT r.name AS source_key, (array_agg(o.name ORDER BY rank DESC, o.name))[1] AS name,
       (array_agg(email ORDER BY email IS NULL, rank DESC, o.name))[1] AS email,
       (array_agg(phone ORDER BY phone IS NULL, rank DESC, o.name))[1] AS phone,
       (array_agg(note ORDER BY note IS NULL, rank DESC, o.name))[1] AS note
FROM reach AS r JOIN old AS o ON o.name = r.other GROUP BY r.name;

CREATE FUNCTION trial(seed integer) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    first winnow.runs;
    again winnow.runs;
    survivors bigint;
BEGIN
    PERFORM setseed(seed / 100.0);
    DELETE FROM old;
    INSERT INTO old
    SELECT 'p' || n, source, CASE WHEN random() < 0.7 THEN substr('eE', 1 + (random() < 0.5)::integer, 1) || floor(random() * 80) END,
           CASE WHEN random() < 0.5 THEN floor(random() * 200) END, CASE WHEN source = 'b' AND random() < 0.5 THEN 'n' || n END, floor(random() * 4)
    FROM (SELECT n, CASE WHEN random() < 0.5 THEN 'a' ELSE 'b' END AS source FROM generate_series(1, 100) AS n) AS rows;
    survivors := (SELECT count(DISTINCT name) FROM cluster);
    first := winnow.try_run('person');
    RETURN NEXT is((first.rows_loaded, first.rows_merged), (survivors, 100 - survivors), 'the counts of seed ' || seed);
    RETURN NEXT bag_eq('SELECT source_key COLLATE "default", name, email, phone, note FROM winnow.key_map JOIN person ON id::text = target_key',
                       'TABLE cluster', 'each key leads to its filled survivor');
    again := winnow.try_run('person');
    RETURN NEXT is((again.rows_unchanged, again.rows_merged, again.rows_updated), (survivors, 100 - survivors, 0::bigint), 'a rerun changes nothing');
    PERFORM winnow.undo(first.run_id);
    RETURN NEXT is_empty('SELECT FROM person UNION ALL SELECT FROM winnow.key_map', 'undo leaves nothing');
END $$;

SELECT trial(seed) FROM generate_series(1, 8) AS seed;
SELECT finish();
