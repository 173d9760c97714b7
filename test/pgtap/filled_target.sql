-- Rows that stream into a table which has others fare as they do when they are all spooled first.
SELECT no_plan();
SELECT setseed(0.47) \gset
SET client_min_messages = error;

-- A twin's message names its first row only where that is known.
CREATE FUNCTION outcome(name text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    counts text := t.run(name);
BEGIN
    RETURN concat_ws(' | ', counts, md5(t.findings(name)), md5(t.rows(name)));
END $$;

-- The table has the even keys up to "old". The input has new keys first, then any, so some twice, and bad values.
CREATE FUNCTION compare(name text, extra text, mode text, old integer, new integer) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    twin text;
BEGIN
    EXECUTE format($q$CREATE TABLE %I AS
        SELECT CASE WHEN n <= 300 THEN %2$s + n WHEN random() > 0.01 THEN floor(random() * (%2$s + %3$s)) END::text AS id,
               (ARRAY['1', '1', '2', '1.0', 'x'])[1 + floor(random() * 5)] AS qty
        FROM generate_series(1, %3$s) AS n$q$, name || '_in', old, new);
    EXECUTE format('ANALYZE %I', name || '_in');
    FOREACH twin IN ARRAY ARRAY[name, name || '_spooled'] LOOP
        EXECUTE format('CREATE TABLE %I (id integer PRIMARY KEY, qty numeric %s)', twin, extra);
        EXECUTE format('INSERT INTO %I SELECT generate_series(0, %s, 2), 1', twin, old);
        EXECUTE format('ANALYZE %I', twin);
        PERFORM winnow.add_target(twin, twin::regclass, mode => mode),
                winnow.add_source(twin, 'src', origin => (name || '_in')::regclass);
    END LOOP;
    PERFORM t.defer((name || '_spooled')::regclass);
    RETURN NEXT is(outcome(name), outcome(name || '_spooled'), name);
    RETURN NEXT is(outcome(name), outcome(name || '_spooled'), name || ', read again');
END $$;

-- Streamed rows are written before those that waited, by an earlier command.
CREATE FUNCTION streamed(name text, old integer) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN t.rows(format('SELECT count(DISTINCT xmin::text) FROM %I WHERE id > %s OR qty = 2', name, old)) <> '(1)';
END $$;

SELECT compare('adds', '', 'insert', 2000, 3000);
SELECT compare('merges', '', 'merge', 2000, 3000);
SELECT is(ARRAY[streamed('merges', 2000), streamed('merges_spooled', 2000)], '{t,f}', 'the new rows did stream');
SELECT compare('numbered', ', arrival serial', 'merge', 2000, 3000);

SET maintenance_work_mem = '1MB';
SELECT compare('sieved', '', 'merge', 100000, 50000);
SELECT compare('too_many_new', ', arrival serial', 'merge', 20000, 50000);
SELECT compare('too_many_old', ', arrival serial', 'merge', 60000, 15000);
RESET maintenance_work_mem;

CALL t.feed('known', 'id integer PRIMARY KEY, qty integer');
INSERT INTO known VALUES (5001, 1), (5002, 1);
INSERT INTO known_in SELECT generate_series(1, 2000), 1;
INSERT INTO known_in VALUES ('5001', '1'), ('5002', '2'), ('07', '1'), ('5001', '1');
ANALYZE known, known_in;
SELECT is(t.run('known'), 'partial: read 2004, rejected 3, unchanged 1, loaded 2000', 'old keys are told from repeated new ones');
SELECT results_eq($$SELECT reasons FROM winnow.rejects WHERE target = 'known' ORDER BY row_number$$,
                  ARRAY['id: "5002" is already in known, with other values; to update it, use the mode merge',
                        'id: "7" is also in row 7', 'id: "5001" is also in row 2001'], 'each with its own reason');

-- The second source finds the first one's rows.
CALL t.feed('both_ways', 'id integer PRIMARY KEY, qty integer');
INSERT INTO both_ways_in SELECT generate_series(1, 1500), 1;
CREATE TABLE second_in AS SELECT n AS id, n % 2 AS qty FROM generate_series(3000, 1491, -1) AS n;
ANALYZE both_ways_in, second_in;
SELECT winnow.add_source('both_ways', 'two', origin => 'second_in', priority => 200) \gset
SELECT is(t.run('both_ways'), 'partial: read 3010, rejected 5, unchanged 5, loaded 3000', 'a second source meets the rows of the first');

SELECT * FROM finish();
