-- Short ways to set up a load and to read its results, so that a test shows only what it is about.
CREATE SCHEMA t;
GRANT USAGE ON SCHEMA t TO PUBLIC;

-- Makes the table <name>, the origin <name>_in with the same columns as text and these VALUES, the
-- target <name> and its source "src".
CREATE PROCEDURE t.feed(name text, definition text, input text DEFAULT NULL, mode text DEFAULT 'insert')
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %I (%s)', name, definition);
    EXECUTE format('CREATE TABLE %I (%s)', name || '_in',
                   (SELECT string_agg(format('%I text', attname), ', ' ORDER BY attnum)
                    FROM pg_attribute WHERE attrelid = name::regclass AND attnum > 0));
    CALL t.refill(name, input);
    CALL t.register(name, mode);
END $$;

-- Registers the table <name> as a target, fed from <name>_in by the source "src".
CREATE PROCEDURE t.register(name text, mode text DEFAULT 'insert') LANGUAGE plpgsql AS $$
BEGIN
    PERFORM winnow.add_target(name, name::regclass, mode => mode);
    PERFORM winnow.add_source(name, 'src', origin => (name || '_in')::regclass);
END $$;

-- Replaces the rows of <name>_in.
CREATE PROCEDURE t.refill(name text, input text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('TRUNCATE %I', name || '_in');
    IF input IS NOT NULL THEN
        EXECUTE format('INSERT INTO %I VALUES %s', name || '_in', input);
    END IF;
END $$;

-- A row of winnow.runs as 'partial: read 3, rejected 1, loaded 2'. Zeros are left out; NULLs are not.
CREATE FUNCTION t.outcome(run anyelement) RETURNS text LANGUAGE sql AS $$
SELECT concat_ws(': ', fields ->> 'status',
                 string_agg(replace(name, 'rows_', '') || ' ' || coalesce(fields ->> name, 'NULL'), ', ' ORDER BY n)
                 FILTER (WHERE fields ->> name IS DISTINCT FROM '0'))
FROM to_jsonb(run) AS fields,
     unnest('{rows_read,rows_added,rows_deleted,rows_moved,rows_rejected,rows_unchanged,rows_loaded,unexplained}'::text[])
     WITH ORDINALITY AS counts (name, n)
GROUP BY fields
$$;

-- Runs a scope, and gives the outcome. An error that nobody expected is shown with it.
CREATE FUNCTION t.run(scope text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    run record := winnow.try_run(scope);
BEGIN
    RETURN concat_ws(' - ', t.outcome(run), run.error);
END $$;

-- Runs a scope that should not finish, and gives 'status: error'.
CREATE FUNCTION t.failure(scope text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    run record := winnow.try_run(scope);
BEGIN
    RETURN concat_ws(': ', run.status, run.error);
END $$;

CREATE FUNCTION t.last_run(of_scope text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT max(run_id) FROM winnow.runs WHERE scope = of_scope);
END $$;

-- The findings of a target's last run, as '2 required, 5 max_length': row number and kind.
CREATE FUNCTION t.findings(target text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    last_run bigint := t.last_run(target);
BEGIN
    RETURN (SELECT coalesce(string_agg(row_number || ' ' || kind, ', ' ORDER BY row_number, kind), '')
            FROM winnow.findings WHERE run_id = last_run);
END $$;

-- The rules of a target's last run and their rows, as 'trim 2, repeats 1'.
CREATE FUNCTION t.steps(target text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    last_run bigint := t.last_run(target);
BEGIN
    RETURN (SELECT string_agg(name || ' ' || rows, ', ' ORDER BY source NULLS LAST, priority, name)
            FROM winnow.steps
            WHERE run_id = last_run AND name <> 'push' AND type IN ('update', 'insert', 'delete', 'move', 'manual'));
END $$;

-- The rows of a table or query, sorted, as '(1,a) (2,b)'.
CREATE FUNCTION t.rows(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format($q$SELECT coalesce(string_agg(one_row::text, ' ' ORDER BY one_row), '') FROM (%s) AS one_row$q$,
                   CASE WHEN query ~* '^\s*select\s' THEN query ELSE 'TABLE ' || query END) INTO result;
    RETURN result;
END $$;

-- The message, detail and hint of the error that a statement raises, or 'no error'.
CREATE FUNCTION t.error(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
    hint text;
BEGIN
    EXECUTE statement;
    RETURN 'no error';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = pg_exception_detail, hint = pg_exception_hint;
    RETURN concat_ws(' ', SQLERRM, nullif(detail, ''), nullif(hint, ''));
END $$;

-- Puts a row trigger with this PL/pgSQL body on a table.
-- PERFORM hides what the function does, so that only the table can judge the rows.
CREATE PROCEDURE t.trigger(event text, relation regclass, body text) LANGUAGE plpgsql AS $$
DECLARE
    name text := 'trigger_' || left(md5(event || relation::oid || body), 8);
BEGIN
    EXECUTE format('CREATE FUNCTION %I() RETURNS trigger LANGUAGE plpgsql AS %L', name, 'BEGIN PERFORM; ' || body || ' END');
    EXECUTE format('CREATE TRIGGER %1$I %2$s ON %3$s FOR EACH ROW EXECUTE FUNCTION %1$I()', name, event, relation);
END $$;

-- Has all of a table's rows deferred to the set checks, by a trigger that does nothing.
CREATE FUNCTION t.nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE FUNCTION t.defer(relation regclass) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TRIGGER defers AFTER INSERT ON %s EXECUTE FUNCTION t.nothing()', relation);
END $$;
