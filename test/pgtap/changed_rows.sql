-- Many changed rows are found one by one where an index serves, and by a join where none does. Either way all are written.
SELECT no_plan();
SET client_min_messages = error;

CREATE TABLE heard (turn serial, id integer, may_hash text);
CREATE FUNCTION hear() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO heard (id, may_hash) VALUES (NEW.id, current_setting('enable_hashjoin'));
    RETURN NEW;
END $$;

-- Loads 2,000 rows, and then a delivery that has them backwards and changes each.
CREATE FUNCTION redeliver(name text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('INSERT INTO %I SELECT n, 1 FROM generate_series(1, 2000) AS n', name || '_in');
    PERFORM t.run(name);
    EXECUTE format('TRUNCATE %1$I; INSERT INTO %1$I SELECT n, 2 FROM generate_series(2000, 1, -1) AS n; ANALYZE %2$I', name || '_in', name);
    RETURN t.run(name);
END $$;

CALL t.feed('price', 'id integer PRIMARY KEY, cents integer', mode => 'merge');
CREATE TRIGGER hear BEFORE UPDATE ON price FOR EACH ROW EXECUTE FUNCTION hear();
SELECT is(redeliver('price'), 'succeeded: read 2000, loaded 2000', 'a delivery changes every row');
SELECT is(sum(cents), 4000::bigint, 'each has its new value') FROM price;
SELECT results_eq('SELECT id FROM heard ORDER BY turn', 'SELECT generate_series(2000, 1, -1)', 'they are updated in the order of the delivery');
SELECT results_eq('SELECT DISTINCT may_hash FROM heard', $$VALUES ('on')$$, 'and the trigger has the usual planner settings');
SELECT is(rows_updated, 2000::bigint, 'an undo updates them again') FROM winnow.undo((SELECT max(run_id) FROM winnow.runs));
SELECT is(sum(cents), 2000::bigint, 'to their old values') FROM price;

CALL t.feed('heap', 'id integer, cents integer');
SELECT winnow.alter_target('heap', key => '{id}', mode => 'merge');
SELECT is(redeliver('heap'), 'succeeded: read 2000, loaded 2000', 'a table with no index takes such a delivery too');
SELECT is(sum(cents), 4000::bigint, 'with the same result') FROM heap;
SELECT cmp_ok(pg_stat_get_xact_numscans('heap'::regclass), '<', 50::bigint, 'and is not scanned for each row');

-- The referring column has no index, so the key's own trigger would scan its table for each row that goes.
CREATE TABLE quote AS SELECT 1 AS price FROM generate_series(1, 10);
ALTER TABLE quote ADD FOREIGN KEY (price) REFERENCES price;
SELECT winnow.alter_target('price', mode => 'sync', max_missing => '100%');
DELETE FROM price_in WHERE id::integer <= 1000;
SELECT pg_stat_get_xact_numscans('quote'::regclass) AS scans \gset
SELECT is((winnow.try_run('price')).rows_removed, 999::bigint, 'a snapshot removes the missing rows that nothing refers to');
SELECT cmp_ok(pg_stat_get_xact_numscans('quote'::regclass) - :scans, '<', 50::bigint, 'with a few scans of the referring table');
SELECT throws_ok('DELETE FROM price', '23503', NULL, 'whose key still holds');

CREATE TRIGGER hear_delete AFTER DELETE ON price FOR EACH ROW EXECUTE FUNCTION hear();
DELETE FROM price_in WHERE id::integer <= 1100;
SELECT is((winnow.try_run('price')).rows_removed, 100::bigint, 'under a trigger on DELETE');
SELECT is(count(*), 100::bigint, 'that fires for each row') FROM heard WHERE id IS NULL;

SELECT * FROM finish();
