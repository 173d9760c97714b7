-- Makes the table <name>, the target <name> and its source "file".
CREATE PROCEDURE t.inbox(name text, definition text, columns text[] DEFAULT NULL, options jsonb DEFAULT NULL,
                         on_cancel text DEFAULT 'continue', max_cancels integer DEFAULT NULL)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %I (%s)', name, definition);
    PERFORM winnow.add_target(name, name::regclass);
    PERFORM winnow.add_source(name, 'file', columns => columns, options => options, on_cancel => on_cancel,
                              max_cancels => max_cancels);
END $$;

-- Text as UTF-8, where <e9> stands for that one byte.
CREATE FUNCTION t.bytes(content text) RETURNS bytea LANGUAGE sql AS $$
SELECT coalesce(string_agg(CASE WHEN m[1] IS NULL THEN convert_to(m[2], 'UTF8') ELSE decode(m[1], 'hex') END, '' ORDER BY n), '')
FROM regexp_matches(content, '<([0-9a-f]{2})>|([^<]+|<)', 'g') WITH ORDINALITY AS pieces (m, n)
$$;

-- Sends a file to the source "file" of a target.
CREATE FUNCTION t.send(target text, content text, options jsonb DEFAULT NULL) RETURNS bigint LANGUAGE sql AS $$
SELECT winnow.add_batch(target || '.file', 'data', t.bytes(content), options => options, duplicates => 'allow')
$$;

-- Empties a target's table and loads one file. Gives the rows, then the rejects' reasons or the batch's fault.
CREATE FUNCTION t.load_bytes(target text, content bytea, options jsonb DEFAULT NULL) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    id bigint := winnow.add_batch(target || '.file', 'data', content, options => options, duplicates => 'allow');
    run record;
BEGIN
    EXECUTE format('DELETE FROM %I', target);
    run := winnow.try_run(target);
    RETURN concat_ws(' | ', nullif(t.rows(target), ''),
                     (SELECT string_agg(reasons, ' | ' ORDER BY row_number) FROM winnow.rejects WHERE batch_id = id),
                     (SELECT code || ': ' || message FROM winnow.batches WHERE batch_id = id), run.error);
END $$;

CREATE FUNCTION t.load(target text, content text, options jsonb DEFAULT NULL) RETURNS text LANGUAGE sql AS $$
SELECT t.load_bytes(target, t.bytes(content), options)
$$;

-- The states of a target's batches, in their order.
CREATE FUNCTION t.states(of_target text) RETURNS text LANGUAGE sql AS $$
SELECT string_agg(state, ' ' ORDER BY batch_id) FROM winnow.batches WHERE target = of_target
$$;
