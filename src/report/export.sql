
CREATE FUNCTION winnow.export(scope text) RETURNS text
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_export';
COMMENT ON FUNCTION winnow.export IS 'A scope''s definitions as a psql script that makes them again. The same definitions give the same text.';

-- The areas, targets and interface that a scope consists of, or runs.
CREATE FUNCTION winnow._exported_names(of text) RETURNS SETOF text LANGUAGE sql STABLE AS $$
    WITH named AS (
        SELECT of AS name
        UNION SELECT split_part(argument, '.', 1) FROM winnow._event WHERE interface = of AND action IN ('run', 'validate'))
    SELECT name FROM winnow._scope JOIN named USING (name)
    UNION SELECT t.name FROM winnow._target AS t JOIN named ON named.name = t.area
$$;

-- Their definitions, and those that they share with others. Given a source, not the target's other sources.
CREATE FUNCTION winnow._exported(names text[], only_source text)
RETURNS TABLE (kind text, scope text, definition jsonb) LANGUAGE sql STABLE AS $$
    WITH own AS (
        SELECT d.* FROM unnest(names) AS n, winnow._definitions(n, only_source) AS d WHERE d.kind <> 'table'
    ), owner AS (
        SELECT owner FROM winnow._scope WHERE name = ANY (names)
    ), item AS (
        TABLE own
        UNION ALL
        -- A target's objects go in the schema that is current when it is first added.
        SELECT 15, 0, kind, scope, name,
               definition || jsonb_build_object('search_path', quote_ident(definition ->> 'schema_name') || ', pg_temp')
        FROM own WHERE kind = 'target'
          AND NOT starts_with(definition ->> 'search_path', quote_ident(definition ->> 'schema_name') || ',')
        UNION ALL
        SELECT 1, 0, 'error_code', NULL, code, to_jsonb(c) - 'owner' FROM winnow._error_code AS c WHERE owner IN (TABLE owner)
        UNION ALL
        SELECT 2, 0, 'error_profile', NULL, name, to_jsonb(p) - 'owner' FROM winnow._error_profile AS p
        WHERE owner IN (TABLE owner) AND name IN (SELECT definition ->> 'error_profile' FROM own)
        UNION ALL
        SELECT 110, 0, 'interface', name, name, to_jsonb(i) FROM winnow._interface AS i WHERE name = ANY (names)
        UNION ALL
        SELECT 111, priority, 'event', interface, name, to_jsonb(e) FROM winnow._event AS e WHERE interface = ANY (names)
        UNION ALL
        SELECT 112, 0, 'contact', NULL, role || ' ' || email, to_jsonb(c) - 'owner' FROM winnow._contact AS c
        WHERE owner IN (TABLE owner)
          AND role IN (SELECT unnest(ARRAY[business_role, technical_role]) FROM winnow._interface WHERE name = ANY (names)))
    SELECT kind, scope, definition FROM item GROUP BY rank, scope, name, kind, definition
    ORDER BY rank, scope COLLATE "C", min(position), name COLLATE "C", definition::text COLLATE "C"
$$;

-- The arguments of one of our functions that a definition gives, but for those at their defaults.
CREATE FUNCTION winnow._arguments(function text, definition jsonb)
RETURNS TABLE (name text, is_required boolean, is_bare boolean, value text, items text[]) LANGUAGE sql STABLE AS $$
    SELECT a.name, preset IS NULL, jsonb_typeof(given) IN ('number', 'boolean') AND type <> 'jsonb'::regtype,
           CASE type WHEN 'jsonb'::regtype THEN jsonb_pretty(given) ELSE given #>> '{}' END,
           CASE type WHEN 'text[]'::regtype THEN ARRAY(SELECT jsonb_array_elements_text(given)) END
    FROM pg_proc AS p, unnest(p.proargnames, p.proargtypes::oid[]) WITH ORDINALITY AS a (name, type, number),
         LATERAL (SELECT nullif(definition -> a.name, 'null') AS given, pg_get_function_arg_default(p.oid, number::integer) AS preset) AS g
    WHERE (p.proname, p.pronamespace) = (function::name, 'winnow'::regnamespace)
      AND (preset IS NULL OR given IS NOT NULL AND preset NOT IN (given #>> '{}', format('%L::%s', given #>> '{}', type::regtype)))
    ORDER BY number
$$;
