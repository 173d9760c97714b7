-- Seeded random feeds: three deliveries, with look-ups, triggers and standing fixes. With 0, 1 and 3 workers, each must leave the
-- table and reject the rows that a row-by-row load in PL/pgSQL does. SEEDS=200 runs more of them.
\set seeds 6
\getenv seeds SEEDS
SELECT no_plan();
SET client_min_messages = error;
SET jit = off;

CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text RETURN choices[1 + floor(random() * cardinality(choices))];

CREATE TYPE delivered AS (id text, kind text, qty text, note text);
CREATE TABLE kind (name text PRIMARY KEY);
INSERT INTO kind VALUES ('a'), ('b'), ('c');
CREATE TABLE alias (seed integer, old text, new text, weight integer);
CREATE FUNCTION tidy(value text) RETURNS text IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN RETURN btrim(value, ''*''); END';
CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.note := upper(NEW.note); RETURN NEW; END';
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.qty = 13 THEN RAISE check_violation; END IF;
    RETURN NEW;
END $$;

-- A rule sets a column to a value or, with no column, deletes the rows for which the value is true.
CREATE TABLE choice (field text, value text);
COPY choice FROM STDIN (DELIMITER ';', NULL '');
kind;coalesce((SELECT new FROM alias WHERE seed = SEED AND old = kind), kind)
kind;CASE WHEN kind IN (SELECT name FROM kind AS k) THEN kind ELSE lower(kind) END
note;note || (SELECT count(*) FROM alias WHERE seed = SEED AND new = kind)
note;tidy(note)
qty;coalesce(qty, (SELECT weight::text FROM alias WHERE (seed, old) = (SEED, kind)))
;kind NOT IN (SELECT old FROM alias WHERE seed = SEED UNION ALL SELECT 'a' UNION ALL SELECT 'b') AND id LIKE '%1'
;EXISTS (SELECT FROM alias WHERE seed = SEED AND weight::text = qty AND old <> kind) AND id LIKE '%2'
\.

CREATE TABLE feed (seed integer, mode text, columns text, triggers text[]);
CREATE TABLE rule (seed integer, priority integer, field text, value text);
CREATE TABLE delivery (seed integer, round integer, n bigint, "row" delivered);
CREATE TABLE standing (seed integer, id text, round integer, has_lapsed boolean);
CREATE TABLE result (seed integer, round integer, way text, workers integer, seen text);

-- Ids from 1000 on may repeat, and are never fixed.
CREATE PROCEDURE draw(seed integer) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM setseed(seed / 1e6);
    INSERT INTO feed
    SELECT seed, (ARRAY['merge', 'insert'])[seed % 2 + 1],
           concat('id integer PRIMARY KEY, kind text NOT NULL', pick('', ' REFERENCES kind'), ', qty integer CHECK (qty >= 0), note text'),
           (ARRAY['{}', '{shout}', '{}', '{refuse}', '{shout,refuse}'])[seed % 5 + 1]::text[];
    INSERT INTO rule SELECT seed, row_number() OVER (), field, replace(value, 'SEED', seed::text)
    FROM (SELECT * FROM choice ORDER BY random() LIMIT 3) AS drawn;
    INSERT INTO delivery
    SELECT seed, round, row_number() OVER (PARTITION BY round ORDER BY random()),
           (CASE WHEN id % 40 = 0 THEN 1000 + id % 3 ELSE id END,
            CASE WHEN random() < 0.9 THEN (ARRAY['a', 'b', 'c', 'a', 'B'])[id % 5 + 1] ELSE pick('x', 'y', 'z', NULL) END,
            CASE WHEN random() < CASE id % 40 WHEN 0 THEN 0.5 ELSE 0.1 END THEN pick('-1', '13', '2', NULL) WHEN id % 9 = 0 THEN 'few' ELSE (id % 4)::text END,
            '*n' || id % 7)::delivered
    FROM generate_series(1, 3) AS round, generate_series(1, 320) AS id WHERE random() < 0.9 + 0 * (round + id);
END $$;

CREATE PROCEDURE change_aliases(of_seed integer, round integer) LANGUAGE sql AS $$
    DELETE FROM alias WHERE seed = of_seed;
    INSERT INTO alias SELECT of_seed, old, (ARRAY['a', 'b', 'c', 'x'])[(n + round + of_seed) % 4 + 1], n
    FROM unnest('{x,y,B}'::text[]) WITH ORDINALITY AS o (old, n) WHERE n <> round;
$$;

CREATE PROCEDURE create_table(name text, feed feed) LANGUAGE plpgsql AS $$
DECLARE
    trigger text;
BEGIN
    EXECUTE format('CREATE TABLE %s (%s)', name, feed.columns);
    FOREACH trigger IN ARRAY feed.triggers LOOP
        EXECUTE format('CREATE TRIGGER %1$s BEFORE INSERT OR UPDATE ON %2$s FOR EACH ROW EXECUTE FUNCTION %1$s()', trigger, name);
    END LOOP;
END $$;

-- The model. It returns the row as the fixes and the rules leave it, or NULL.
CREATE FUNCTION transformed(of_seed integer, item delivered) RETURNS delivered LANGUAGE plpgsql AS $$
DECLARE
    step rule;
    value text;
BEGIN
    UPDATE standing SET has_lapsed = item.qty IS DISTINCT FROM 'few' WHERE (seed, id) = (of_seed, item.id) AND NOT has_lapsed;
    IF FOUND AND item.qty = 'few' THEN
        item.qty := '5';
    END IF;
    FOR step IN SELECT * FROM rule WHERE seed = of_seed ORDER BY priority LOOP
        EXECUTE format('SELECT (%s)::text FROM (SELECT ($1).*) AS s', step.value) INTO value USING item;
        IF step.field IS NOT NULL THEN
            item := jsonb_populate_record(item, jsonb_build_object(step.field, value));
        ELSIF value = 'true' THEN
            RETURN NULL;
        END IF;
    END LOOP;
    RETURN item;
END $$;

-- Loads a delivery into the table "model", and notes a fix for each new row with a quantity of 'few'.
-- The first row that passes its own checks owns its key. Only the table can judge a column that a trigger names, as "refuse"
-- names qty. That comes later, when a row that would change a stored one already owns the key.
CREATE PROCEDURE load_row_by_row(feed feed, of_round integer) LANGUAGE plpgsql AS $$
DECLARE
    given delivery;
    item delivered;
    keys integer[] := '{}';
    rejected bigint[] := '{}';
    stored text;
BEGIN
    FOR given IN SELECT * FROM delivery WHERE (seed, round) = (feed.seed, of_round) ORDER BY n LOOP
        item := transformed(feed.seed, given."row");
        CONTINUE WHEN item IS NULL;
        BEGIN
            stored := (SELECT m::text FROM model AS m WHERE id = item.id::integer);
            INSERT INTO model VALUES (item.id::integer, item.kind, item.qty::integer, item.note)
            ON CONFLICT (id) DO UPDATE SET kind = excluded.kind, qty = excluded.qty, note = excluded.note;
            IF item.id::integer = ANY (keys)
               OR (feed.mode = 'insert' AND stored <> (SELECT m::text FROM model AS m WHERE id = item.id::integer)) THEN
                RAISE unique_violation;
            END IF;
            keys := keys || item.id::integer;
        EXCEPTION WHEN data_exception OR integrity_constraint_violation THEN
            rejected := rejected || given.n;
            IF SQLSTATE = '23514' AND 'refuse' = ANY (feed.triggers) AND feed.mode = 'merge' AND stored IS NOT NULL AND item.kind IS NOT NULL
               AND (feed.columns !~ 'REFERENCES' OR item.kind IN (SELECT name FROM kind)) THEN
                keys := keys || item.id::integer;
            END IF;
            INSERT INTO standing SELECT feed.seed, item.id, of_round, false WHERE item.qty = 'few' AND item.id::integer < 1000;
        END;
    END LOOP;
    INSERT INTO result VALUES (feed.seed, of_round, 'model', NULL, t.rows('model') || E'\nrejected ' || rejected::text);
END $$;

CREATE PROCEDURE register(name text, feed feed) LANGUAGE plpgsql AS $$
BEGIN
    CALL create_table(name, feed);
    EXECUTE format('CREATE TABLE %s_in OF delivered', name);
    PERFORM winnow.add_target(name, name::regclass, feed.mode), winnow.add_source(name, 's', origin => (name || '_in')::regclass);
    PERFORM winnow.add_rule(name || '.s', priority, 'r' || priority, type => CASE WHEN field IS NULL THEN 'delete' ELSE 'update' END,
                            assign => field || ' = ' || value, filter => CASE WHEN field IS NULL THEN value END)
    FROM rule WHERE seed = feed.seed;
END $$;

CREATE PROCEDURE deliver(name text, seed integer, round integer) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('TRUNCATE %1$s_in; INSERT INTO %1$s_in SELECT ("row").* FROM delivery WHERE (seed, round) = (%s, %s) ORDER BY n',
                   name, seed, round);
END $$;

-- Notes what a run did, and makes the fixes that the model made.
CREATE PROCEDURE review(name text, of_seed integer, of_round integer) LANGUAGE plpgsql AS $$
DECLARE
    run bigint := t.last_run(name);
BEGIN
    INSERT INTO result
    SELECT of_seed, of_round, name, workers, t.rows(name) || E'\nrejected ' ||
           ARRAY(SELECT row_number FROM winnow.rejects WHERE run_id = run ORDER BY 1)::text
    FROM winnow.inputs WHERE run_id = run;
    PERFORM winnow.fix(reject_id, '{"qty": "5"}', 'counted') FROM winnow.rejects
    WHERE run_id = run AND original ->> 'id' IN (SELECT id FROM standing WHERE (seed, round) = (of_seed, of_round));
END $$;

-- Workers serve only a top-level CALL, so each step is a statement of its own.
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
\o /dev/null
SELECT format('CALL draw(%s)', seed) FROM generate_series(1, :seeds) AS seed \gexec
SELECT statement FROM (
    SELECT seed, 0 AS round, -1 AS workers, ARRAY['DROP TABLE IF EXISTS model', format('CALL create_table(''model'', %L)', feed)] AS steps FROM feed
    UNION ALL
    SELECT seed, 0, workers, ARRAY[format('CALL register(%L, %L)', format('f%s_%s', seed, workers), feed)]
    FROM feed, unnest('{0,1,3}'::integer[]) AS workers
    UNION ALL
    SELECT seed, round, -1, ARRAY[format('CALL change_aliases(%s, %s)', seed, round), format('CALL load_row_by_row(%L, %s)', feed, round)]
    FROM feed, generate_series(1, 3) AS round
    UNION ALL
    SELECT seed, round, workers,
           ARRAY['SET max_parallel_workers_per_gather = ' || workers, format('CALL deliver(%L, %s, %s)', name, seed, round),
                 format('CALL winnow.run(%L)', name), format('CALL review(%L, %s, %s)', name, seed, round)]
    FROM feed, generate_series(1, 3) AS round, unnest('{0,1,3}'::integer[]) AS workers, format('f%s_%s', seed, workers) AS name
) AS plan, unnest(steps) WITH ORDINALITY AS s (statement, n) ORDER BY seed, round, workers, n \gexec
\o

SELECT is(ARRAY(SELECT regexp_split_to_table(ours.seen, '[ ,{}\n]+(?![^(]*\))') EXCEPT SELECT regexp_split_to_table(model.seen, '[ ,{}\n]+(?![^(]*\))'))::text
          || (ours.seen = model.seen), '{}true', format('%s, delivery %s: as the row-by-row load', ours.way, round))
FROM result AS ours JOIN result AS model USING (seed, round) WHERE model.way = 'model' AND ours.way <> 'model' ORDER BY seed, round, ours.way;
SELECT is(count(*), 12::bigint * :seeds, 'every delivery was compared') FROM result;
SELECT is(max(workers), 0, 'no worker took part where none was allowed') FROM result WHERE way LIKE '%\_0';
SELECT cmp_ok(count(*) FILTER (WHERE workers > 0), '>', count(*) / 2, 'and some did where they were') FROM result WHERE way ~ '_[13]$';
SELECT ok(bool_or(has_lapsed) AND NOT bool_and(has_lapsed), 'some fixes held, and some lapsed') FROM standing WHERE round < 3;

SELECT * FROM finish();
