-- Random deliveries with bad rows, fixes and undos leave each kind of target as a model in plain SQL does.
SELECT no_plan();
SELECT setseed(0.16) \gset
SET client_min_messages = error;

CREATE TABLE delivered (seq integer, op text, id integer, v text);

-- The model's table has every version. Only a target with history shows the closed ones, and one with on_remove each key's last.
CREATE TABLE model (id integer, v integer, since date, until date);

-- The last change of each key that a log has loaded.
CREATE TABLE applied (id integer, seq integer);

CREATE PROCEDURE model_set(key integer, value integer, day date) LANGUAGE sql AS $$
    UPDATE model SET until = day WHERE id = key AND until IS NULL AND v IS DISTINCT FROM value;
    INSERT INTO model SELECT key, value, day WHERE value IS NOT NULL AND NOT EXISTS (SELECT FROM model WHERE id = key AND until IS NULL);
$$;

-- Applies a delivery to the model. Returns the keys whose rows are rejected.
CREATE FUNCTION model_deliver(mode text, is_log boolean, day date) RETURNS integer[] LANGUAGE plpgsql AS $$
DECLARE
    r record;
    rejected integer[] := '{}';
BEGIN
    FOR r IN SELECT DISTINCT ON (id) * FROM delivered ORDER BY id, seq DESC LOOP
        CONTINUE WHEN is_log AND EXISTS (SELECT FROM applied WHERE id = r.id AND seq > r.seq);
        INSERT INTO applied SELECT r.id, r.seq WHERE r.op = 'D' OR r.v NOT LIKE 'bad%';
        IF is_log AND r.op = 'D' THEN
            CALL model_set(r.id, NULL, day);
        ELSIF r.v LIKE 'bad%' THEN
            rejected := rejected || r.id;
            CALL model_set(CASE mode WHEN 'replace' THEN r.id END, NULL, day);
        ELSIF mode = 'append' THEN
            INSERT INTO model VALUES (r.id, r.v::integer, day);
        ELSIF mode <> 'insert' OR NOT EXISTS (SELECT FROM model WHERE id = r.id) THEN
            CALL model_set(r.id, r.v::integer, day);
        END IF;
    END LOOP;
    UPDATE model SET until = day WHERE mode IN ('sync', 'replace') AND until IS NULL AND id NOT IN (SELECT id FROM delivered);
    RETURN rejected;
END $$;

CREATE FUNCTION differs(name text, keeps text) RETURNS boolean
RETURN CASE keeps
    WHEN 'history' THEN t.rows(format('SELECT id, v, since, until FROM %I', name)) <> t.rows('model')
    WHEN 'on_remove' THEN t.rows(format('SELECT id, v, active FROM %I', name))
                          <> t.rows('SELECT DISTINCT ON (id) id, v, until IS NULL FROM model ORDER BY id, since DESC')
    ELSE t.rows(format('SELECT id, v FROM %I', name)) <> t.rows('SELECT id, v FROM model WHERE until IS NULL') END;

-- Returns the first step at which the target and the model differ, or NULL. A log's files come out of their order.
-- With a watermark, the rows are added to an origin in place of a file, and those of an undone run are withdrawn.
CREATE FUNCTION first_difference(name text, mode text, keeps text, is_log boolean, grows boolean) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    day date;
    run winnow.runs;
    rejected integer[];
    before model[];
    live bigint;
BEGIN
    TRUNCATE model, applied;
    EXECUTE format('CREATE TABLE %I (n serial, LIKE delivered)', name || '_in');
    EXECUTE format('CREATE TABLE %I (id integer, v integer NOT NULL, active boolean DEFAULT true, since date, until date%s)',
                   name, CASE WHEN keeps = 'history' THEN ', PRIMARY KEY (id, since)' WHEN mode <> 'append' THEN ', PRIMARY KEY (id)' END);
    PERFORM winnow.add_target(name, name::regclass, mode, key => CASE WHEN mode <> 'append' THEN '{id}'::text[] END,
                              max_rejects => '100%', allow_empty => true,
                              max_missing => CASE mode WHEN 'sync' THEN '100%' END,
                              history => CASE keeps WHEN 'history' THEN '{since,until}'::text[] END,
                              on_remove => CASE keeps WHEN 'on_remove' THEN 'active = false' END),
            winnow.add_source(name, 'src', CASE WHEN grows THEN (name || '_in')::regclass END, watermark => CASE WHEN grows THEN 'n' END,
                              columns => CASE WHEN NOT grows THEN '{seq,op,id,v}'::text[] END,
                              latest_by => CASE WHEN is_log THEN 'seq::integer' END,
                              delete_when => CASE WHEN is_log THEN $q$op = 'D'$q$ END);
    FOR step IN 1..12 LOOP
        day := date '2031-01-01' + step;
        DELETE FROM delivered;
        INSERT INTO delivered
        SELECT 1000 * (step + 3 * (step % 3)) + 20 * step + row_number() OVER (ORDER BY random()),
               CASE WHEN random() < 0.25 THEN 'D' ELSE 'U' END,
               CASE WHEN is_log THEN 1 + floor(random() * 12) ELSE n END, (ARRAY['1', '1', '1', '2', '3', 'bad' || step])[1 + floor(random() * 6)]
        FROM generate_series(1, 12) AS n WHERE random() < 0.8 OR n = 1;
        before := ARRAY(SELECT m FROM model AS m);
        live := (SELECT count(*) FROM model WHERE until IS NULL);
        rejected := model_deliver(mode, is_log, day);
        PERFORM winnow.add_batch(name, step || '.csv',
                                 convert_to(E'seq,op,id,v\n' || string_agg(concat_ws(',', seq, op, id, v), E'\n' ORDER BY random()), 'UTF8'),
                                 metadata => jsonb_build_object('as_of', day)) FROM delivered HAVING NOT grows;
        EXECUTE format('INSERT INTO %I (seq, op, id, v) TABLE delivered', name || '_in');
        run := winnow.try_run(name);
        IF differs(name, keeps) OR run.error IS NOT NULL THEN
            RETURN concat_ws(': ', 'delivery ' || step, run.error);
        ELSIF keeps <> 'on_remove' AND live + run.rows_inserted - run.rows_removed <> (SELECT count(*) FROM model WHERE until IS NULL) THEN
            RETURN 'the counts of delivery ' || step;
        END IF;

        IF step % 4 = 0 AND run.rows_inserted + run.rows_updated + run.rows_removed > 0 THEN
            PERFORM winnow.undo(run.run_id);
            PERFORM winnow.discard_batch(batch_id, 'undone') FROM winnow.batches WHERE target = first_difference.name AND state = 'pending';
            EXECUTE format('DELETE FROM %I WHERE seq IN (SELECT seq FROM delivered)', name || '_in');
            DELETE FROM applied WHERE seq IN (SELECT seq FROM delivered);
            DELETE FROM model;
            INSERT INTO model SELECT * FROM unnest(before);
        ELSIF step % 2 = 1 AND rejected <> '{}' AND mode <> 'insert' THEN
            PERFORM winnow.fix(reject_id, '{"v": "9"}', 'mended') FROM winnow.rejects
            WHERE run_id = run.run_id AND (original ->> 'id')::integer = rejected[1];
            PERFORM t.reprocess(name);
            INSERT INTO applied SELECT id, max(seq) FROM delivered WHERE id = rejected[1] GROUP BY id;
            INSERT INTO model SELECT rejected[1], 9, day WHERE mode = 'append';
            CALL model_set(CASE WHEN mode <> 'append' THEN rejected[1] END, CASE WHEN mode <> 'append' THEN 9 END, day);
        END IF;
        IF differs(name, keeps) THEN
            RETURN 'what followed delivery ' || step;
        END IF;
    END LOOP;
    RETURN NULL;
END $$;

SELECT is(first_difference(name, mode, keeps, is_log, grows), NULL, name || ' agrees with the model')
FROM (VALUES ('insert', '', false), ('replace', '', false), ('merge', '', false), ('merge', 'history', false), ('sync', '', false),
             ('sync', 'history', false), ('sync', 'on_remove', false), ('merge', '', true), ('merge', 'history', true),
             ('merge', 'on_remove', true), ('append', '', false)) AS kinds (mode, keeps, is_log),
     LATERAL (SELECT false UNION ALL SELECT true WHERE mode IN ('append', 'insert', 'merge') AND keeps <> 'history') AS origins (grows),
     concat_ws('_', 'a', mode, nullif(keeps, ''), CASE WHEN is_log THEN 'log' END, CASE WHEN grows THEN 'watermark' END) AS name;

SELECT * FROM finish();
