-- Seeded random feeds in every mode: deliveries, reprocessing and undos in any order. After each undo, the tables, the open
-- rejects and the key map must be as they were before that run. SEEDS=300 runs more of them.
\set seeds 18
\getenv seeds SEEDS
SELECT no_plan();
SET client_min_messages = error;
SET jit = off;

CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text RETURN choices[1 + floor(random() * cardinality(choices))];

CREATE TABLE shape (n serial, columns text, target_options text, source_options text);
COPY shape (columns, target_options, source_options) FROM STDIN (DELIMITER ';');
id integer PRIMARY KEY;mode => 'insert';
id integer;mode => 'append';
id integer PRIMARY KEY;mode => 'merge';
id integer;mode => 'merge', key => '{id}';
id integer PRIMARY KEY;mode => 'replace', max_rejects => '100%', allow_empty => true;
id integer PRIMARY KEY;mode => 'sync', max_missing => '100%';
id integer PRIMARY KEY, live boolean DEFAULT true;mode => 'sync', max_missing => '100%', on_remove => 'live = false';
id integer, since timestamptz, until timestamptz;mode => 'sync', max_missing => '100%', key => '{id}', history => '{since,until}';
id integer PRIMARY KEY;mode => 'merge';, latest_by => '_row', delete_when => $$op = 'D'$$
n integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY;mode => 'merge';, key => '{id}'
n integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY;mode => 'insert';, key => '{id}'
\.

CREATE FUNCTION state(name text) RETURNS text LANGUAGE sql AS $$
SELECT concat_ws(E'\n', t.rows(name), t.rows(name || '_aside'),
                 t.rows(format($q$SELECT reject_id, state, original FROM winnow.rejects WHERE target = %L AND state IN ('open', 'fixed')$q$, name)),
                 t.rows(format('SELECT * FROM winnow.key_map WHERE target = %L', name)), (SELECT count(*) FROM winnow._key))
$$;

CREATE PROCEDURE deliver(name text, by_file boolean) LANGUAGE plpgsql AS $$
DECLARE
    content text;
BEGIN
    EXECUTE format($q$TRUNCATE %1$I; INSERT INTO %1$I SELECT floor(random() * 12), pick('1', '2', '3', '7', '-1', '0', 'x'),
                      pick('a', 'b', NULL, repeat('long', 900)), pick('U', 'U', 'U', 'D') FROM generate_series(1, $1)$q$,
                   name || '_in') USING 1 + floor(random() * 12)::integer;
    IF by_file THEN
        EXECUTE format($q$SELECT string_agg(concat(id, ',', qty, ',', note, ',', op), E'\n') FROM %I$q$, name || '_in') INTO content;
        PERFORM t.send(name, E'id,qty,note,op\n' || content || E'\n');
    END IF;
END $$;

CREATE PROCEDURE set_up(name text, s shape, by_file boolean) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %1$s (gone text, %2$s, qty integer NOT NULL, note text); ALTER TABLE %1$s DROP gone;
                    CREATE TABLE %1$s_in (id text, qty text, note text, op text); CREATE TABLE %1$s_aside (qty text, note text);
                    SELECT winnow.add_target(%1$L, %1$L, keep_undo => 20, %3$s);
                    SELECT winnow.add_source(%1$L, ''file'', %4$s %5$s)', name, s.columns, s.target_options,
                   CASE WHEN by_file THEN $q$columns => '{id,qty,note,op}'$q$ ELSE format('origin => %L', name || '_in') END,
                   s.source_options);
    IF random() < 0.4 THEN
        PERFORM winnow.add_rule(name || '.file', 10, 'aside', type => 'move', filter => $q$qty = '-1'$q$, move_to => (name || '_aside')::regclass);
    END IF;
    IF s.columns LIKE '%PRIMARY%' AND random() < 0.5 THEN
        PERFORM winnow.add_rule(name, 10, 'round', assign => 'qty = 10', filter => 'qty = 7'),
                winnow.add_rule(name, 20, 'none', type => 'delete', filter => 'qty = 0');
    END IF;
END $$;

CREATE TABLE undone (seed integer, step integer, fault text);

-- Each step is a run or an undo. The last steps undo whatever stands.
CREATE PROCEDURE play(seed integer) LANGUAGE plpgsql AS $$
DECLARE
    name text := 'feed_' || seed;
    chosen shape;
    by_file boolean;
    runs bigint[] := '{}';
    states text[] := '{}';
    before text;
    run winnow.runs;
    error text;
BEGIN
    PERFORM setseed(seed / 10000.0), random();
    by_file := random() < 0.5;
    SELECT * INTO chosen FROM shape WHERE n = 1 + seed % (SELECT count(*) FROM shape);
    CALL set_up(name, chosen, by_file);
    FOR step IN 1..16 LOOP
        IF step <= 8 AND (runs = '{}' OR random() < 0.7) THEN
            before := state(name);
            IF random() < 0.25 THEN
                PERFORM winnow.add_rule(name || '.file', 20, 'mend', assign => $q$qty = '5'$q$, filter => $q$qty = 'x'$q$);
                run := winnow.reprocess(name);
                PERFORM winnow.drop_rule(name || '.file', 'mend');
            ELSE
                CALL deliver(name, by_file);
                run := winnow.try_run(name);
            END IF;
            IF run.status IN ('succeeded', 'partial') THEN
                runs := run.run_id || runs;
                states := before || states;
            ELSIF run.status <> 'skipped' THEN
                INSERT INTO undone VALUES (seed, step, run.error);
            END IF;
        ELSIF runs <> '{}' THEN
            error := t.refusal(runs[1]);
            INSERT INTO undone VALUES (seed, step, CASE WHEN error <> 'no error' THEN error WHEN state(name) <> states[1]
                                                   THEN replace(format(E'%s\nnot\n%s', state(name), states[1]), repeat('long', 900), 'long') END);
            runs := runs[2:];
            states := states[2:];
        END IF;
        COMMIT;
    END LOOP;
END $$;

SELECT format('CALL play(%s)', seed) FROM generate_series(1, :seeds) AS seed \gexec

SELECT is_empty('SELECT DISTINCT ON (seed) * FROM undone WHERE fault IS NOT NULL ORDER BY seed, step', 'each undo leaves all as it was before its run');
SELECT ok(count(*) > 3 * :seeds, 'many runs were undone') FROM undone;
SELECT ok(sum(rows_removed) > 0 AND sum(rows_updated) > 0 AND sum(rows_inserted) > 0, 'by removing, updating and inserting rows')
FROM winnow.runs WHERE kind = 'undo';

SELECT * FROM finish();
