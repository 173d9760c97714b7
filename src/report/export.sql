
CREATE FUNCTION winnow.export(scope text, redact boolean = false) RETURNS text
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_export';
COMMENT ON FUNCTION winnow.export IS
    'A scope''s definitions and standing corrections as a psql script. With redact, no corrections or plugins'' commands.';

-- The areas, targets and interface that a scope consists of, or runs.
CREATE FUNCTION winnow._exported_names(of text) RETURNS SETOF text LANGUAGE sql STABLE AS $$
    WITH named AS (
        SELECT of AS name
        UNION SELECT split_part(argument, '.', 1) FROM winnow._event WHERE interface = of AND action IN ('run', 'validate'))
    SELECT name FROM winnow._scope JOIN named USING (name)
    UNION SELECT t.name FROM winnow._target AS t JOIN named ON named.name = t.area
$$;

/*
 * The relations that some SQL text reads, found under a search path. The server keeps no dependencies for text,
 * so these are the names after FROM, JOIN, USING and TABLE, and those in a list of such names.
 */
CREATE FUNCTION winnow._relations_named(sql text, search_path text) RETURNS SETOF oid LANGUAGE sql STABLE AS $$
    SELECT (SELECT c.oid
            FROM unnest(CASE cardinality(parts) WHEN 1 THEN winnow._path_schemas(search_path) ELSE parts[1:1] END)
                 WITH ORDINALITY AS path (nspname, place)
            JOIN pg_namespace AS n USING (nspname)
            JOIN pg_class AS c ON (relnamespace, relname) = (n.oid, parts[cardinality(parts)]::name) ORDER BY place LIMIT 1)
    FROM (VALUES ('(?:"(?:[^"]|"")+"|[[:alpha:]_][[:alnum:]_$]*)')) AS w (word),
         format('%1$s(?:\.%1$s)?', word) AS name,
         regexp_matches(sql, format('\m(?:from|join|using|table)\s+((?:%1$s(?:\s+as)?(?:\s+%2$s)?\s*,\s*)*%1$s)', name, word), 'gi') AS list,
         regexp_matches(list[1], format('(?:^|,)\s*(%s)', name), 'g') AS found, parse_ident(found[1]) AS parts
$$;

-- The longest chain of views below a view.
CREATE FUNCTION winnow._view_height(view oid) RETURNS integer LANGUAGE sql STABLE AS $$
    SELECT max(depth) FROM winnow._views_under(ARRAY[view])
$$;

-- Their definitions, and those that they share with others. Given a source, not the target's other sources.
CREATE FUNCTION winnow._exported(names text[], only_source text)
RETURNS TABLE (kind text, scope text, definition jsonb) LANGUAGE sql STABLE AS $$
    WITH registered AS (
        SELECT s.owner, d.* FROM winnow._scope AS s, winnow._definitions(s.name, only_source) AS d WHERE s.name = ANY (names)
    ), sql_text (owner, sql, search_path) AS (
        SELECT owner, concat_ws(' ; ', CASE definition ->> 'kind' WHEN 'references' THEN 'FROM ' END || (definition ->> 'value'),
                                definition ->> 'value', definition ->> 'filter'), definition ->> 'search_path'
        FROM registered WHERE kind = 'check'
        UNION ALL
        SELECT p.owner, p.definition ->> 'sql', r.definition ->> 'search_path'
        FROM registered AS p, (SELECT DISTINCT jsonb_build_object('search_path', definition -> 'search_path') AS definition
                               FROM registered WHERE kind IN ('rule', 'validation')) AS r WHERE p.kind = 'procedure'
        UNION ALL
        SELECT owner, concat_ws(' ; ', argument, condition), search_path
        FROM winnow._event JOIN winnow._scope AS s ON s.name = interface WHERE interface = ANY (names)
    ), own AS (
        SELECT rank, position, kind, scope, name, definition
        FROM (TABLE registered
              UNION ALL
              SELECT owner, 60, 0, 'view', NULL, v.name, v.definition
              FROM sql_text, winnow._written_views(ARRAY(SELECT winnow._relations_named(sql, search_path))) AS v) AS d
        -- Another role's view is that role's to make. A superuser counts as a member only for views under our naming.
        WHERE d.kind <> 'table' AND CASE d.kind WHEN 'view' THEN
              (SELECT pg_has_role(d.owner, relowner, 'USAGE')
                      OR pg_has_role(relowner, d.owner, 'MEMBER') AND (NOT rolsuper OR relname ~ '(_sel|_val|Val)$')
               FROM pg_class AS c JOIN pg_roles AS r ON r.oid = relowner WHERE c.oid = d.name::regclass) ELSE true END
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
        SELECT 0, 0, 'plugin', NULL, name, to_jsonb(p) FROM winnow._plugin AS p
        WHERE name IN (SELECT argument FROM winnow._event WHERE interface = ANY (names) AND action = 'external'
                       UNION SELECT object FROM winnow._validation WHERE scope = ANY (names) AND type = 'external')
        UNION ALL
        SELECT 140, 0, 'corrections', scope, name, jsonb_build_object('target', definition -> 'target', 'name', name)
        FROM own WHERE kind = 'source'
          AND EXISTS (SELECT FROM winnow._correction AS c
                      WHERE (c.target, c.source, c.state) = (definition ->> 'target', name, 'standing'))
        UNION ALL
        SELECT 141, 0, 'apart', scope, name, jsonb_build_object('target', definition -> 'target', 'name', name)
        FROM own WHERE kind = 'source'
          AND EXISTS (SELECT FROM winnow._apart AS a
                      WHERE (a.target, a.source, a.state) = (definition ->> 'target', name, 'standing'))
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
    -- Mappings and most rules make views too. All views come after those that they read.
    ORDER BY CASE WHEN rank BETWEEN 40 AND 60 THEN 40 ELSE rank END,
             -- A source comes after the one that it reads.
             CASE rank WHEN 30 THEN (WITH RECURSIVE parent (scope) AS (
                                         SELECT definition ->> 'from_source'
                                         UNION SELECT from_source FROM winnow._source AS s, parent WHERE parent.scope = s.target || '.' || s.name)
                                     SELECT count(*) FROM parent) END,
             winnow._view_height(CASE rank
                 WHEN 40 THEN winnow._push_view(split_part(scope, '.', 1), split_part(scope, '.', 2))
                 WHEN 50 THEN (SELECT winnow._relation(view)::oid FROM winnow._rule AS r
                               WHERE (target, source, r.name) = (split_part(scope, '.', 1), split_part(scope, '.', 2), item.name))
                 WHEN 60 THEN winnow._relation(name)::oid END),
             rank, scope COLLATE "C", min(position), name COLLATE "C", definition::text COLLATE "C"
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
