
-- The views that some views read, at any depth, with the longest way to each; those themselves too.
CREATE FUNCTION winnow._views_under(views oid[]) RETURNS TABLE (view oid, depth integer) LANGUAGE sql STABLE AS $$
    WITH RECURSIVE under AS (
        SELECT v AS view, 0 AS depth FROM unnest(views) AS v
        UNION
        SELECT d.refobjid, depth + 1
        FROM under, LATERAL (SELECT oid FROM pg_rewrite WHERE ev_class = view AND rulename = '_RETURN' OFFSET 0) AS w,
             LATERAL (SELECT refobjid FROM pg_depend
                      WHERE (classid, objid, refclassid) = ('pg_rewrite'::regclass, w.oid, 'pg_class'::regclass)
                        AND refobjid <> view OFFSET 0) AS d
        WHERE depth < 50)
    SELECT view, max(depth) FROM under GROUP BY view
$$;

-- Those of them that users wrote, each with the SQL that makes it.
CREATE FUNCTION winnow._written_views(views oid[]) RETURNS TABLE (name text, depth integer, definition jsonb) LANGUAGE sql STABLE AS $$
    SELECT c.oid::regclass::text, depth, jsonb_build_object('sql', format(
               E'CREATE OR REPLACE VIEW %s%s AS\n%s', c.oid::regclass, ' WITH (' || array_to_string(reloptions, ', ') || ')',
               pg_get_viewdef(c.oid)))
    FROM winnow._views_under(views), LATERAL (SELECT * FROM pg_class WHERE oid = view OFFSET 0) AS c
    WHERE relkind = 'v' AND relname !~ '^sr_.*_push_sel$'
      AND relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema', 'winnow')
      AND NOT EXISTS (SELECT FROM winnow._rule AS g WHERE g.view = c.oid::regclass::text AND autogen)
      AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_class'::regclass, c.oid, 'e'))
$$;

CREATE FUNCTION winnow._push_view(of_target text, source text) RETURNS oid LANGUAGE sql STABLE AS $$
    SELECT winnow._relation(format('%I.%I', schema_name, format('sr_%s_%s_push_sel', name, source)))
    FROM winnow._target WHERE name = of_target
$$;

-- A new option at its default is left out, so that an update of the extension changes no definition.
CREATE FUNCTION winnow._without_defaults(definition jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
    SELECT definition - ARRAY[CASE definition ->> 'exclusive' WHEN 'false' THEN 'exclusive' END,
                              CASE definition ->> 'keep_undo' WHEN '3' THEN 'keep_undo' END,
                              CASE definition ->> 'on_error' WHEN 'fail' THEN 'on_error' END]
$$;

/*
 * What is registered under the name of a target, an area or an interface, ranked by
 * kind. A definition has the arguments of the function winnow.add_<kind>, or else the
 * SQL that makes the object, and the settings under which it was registered. Given one of a
 * target's sources, it leaves out the others.
 */
CREATE FUNCTION winnow._definitions(of text, only_source text = NULL)
RETURNS TABLE (rank integer, "position" bigint, kind text, scope text, name text, definition jsonb)
LANGUAGE sql STABLE AS $$
    WITH source AS (
        SELECT * FROM winnow._source WHERE target = of AND name = coalesce(only_source, name)
    ), mapping AS (
        SELECT * FROM winnow._mapping WHERE target = of AND source = coalesce(only_source, source)
    ), rule AS (
        SELECT concat_ws('.', target, nullif(source, '')) AS scope, r.* FROM winnow._rule AS r
        WHERE target = of AND source IN ('', coalesce(only_source, source))
    ), audit AS (
        SELECT concat_ws('.', target, of_source) AS scope, a.* FROM winnow._audit AS a
        WHERE target = of AND source IN ('', coalesce(only_source, source))
    ), validation AS (
        SELECT concat_ws('.', v.scope, nullif(event, '')) AS gated, v.* FROM winnow._validation AS v WHERE v.scope = of
    ), routine AS (
        SELECT to_regprocedure(procedure || '()')::oid AS oid,
               format(' SELECT winnow.apply_rule(%L, %L) ', rule.scope, rule.name) AS generated FROM rule
        UNION SELECT CASE type WHEN 'procedure' THEN to_regproc(object) END, NULL FROM validation
    )
    SELECT 10, 0, 'value_map', NULL, m.name,
           jsonb_build_object('name', m.name, 'description', description, 'table', relation,
                              'search_path', quote_ident((parse_ident(relation))[1]) || ', pg_temp')
    FROM winnow._value_map AS m WHERE m.name IN (SELECT value_map FROM mapping)
    UNION ALL
    SELECT 12, 0, 'area', s.name, s.name, jsonb_build_object('name', s.name)
    FROM winnow._scope AS s WHERE s.name = of AND s.kind = 'area'
    UNION ALL
    SELECT 20, 1, 'table', t.name, relation, jsonb_build_object(
               'columns', (SELECT jsonb_agg(concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
                                                      CASE WHEN attnotnull THEN 'NOT NULL' END,
                                                      (SELECT 'DEFAULT ' || pg_get_expr(adbin, adrelid) FROM pg_attrdef
                                                       WHERE atthasdef AND (adrelid, adnum) = (attrelid, attnum))) ORDER BY attnum)
                           FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
               'constraints', (SELECT jsonb_agg(pg_get_constraintdef(k.oid) ORDER BY conname) FROM pg_constraint AS k
                               WHERE conrelid = c.oid AND contype IN ('c', 'f', 'p', 'u', 'x')))
    FROM winnow._target AS t, LATERAL (SELECT winnow._relation(relation)::oid AS oid OFFSET 0) AS c WHERE t.name = of
    UNION ALL
    SELECT 20, 2, 'target', t.name, t.name, winnow._without_defaults(to_jsonb(t))
    FROM winnow._target AS t WHERE t.name = of
    UNION ALL
    SELECT 30, 0, 'source', target || '.' || s.name, s.name, to_jsonb(s) - '{stage,has_loaded,fed_fields,fed_columns,has_fed,known_unused,layout,status}'::text[]
    FROM source AS s
    UNION ALL
    SELECT 40, m.position, 'mapping', target || '.' || source, field, winnow._without_defaults(to_jsonb(m)) - '{target,source,position}'::text[]
    FROM mapping AS m
    UNION ALL
    SELECT CASE WHEN autogen THEN 50 ELSE 80 END, priority, 'rule', r.scope, r.name,
           winnow._without_defaults(to_jsonb(r)) - '{scope,target,source,autogen,moved}'::text[] - ARRAY[
               CASE WHEN autogen THEN 'view' END, CASE type WHEN 'update' THEN 'type' END,
               CASE WHEN view = procedure || '_sel' THEN 'procedure' END,
               CASE WHEN (type, recon) IN (('insert', 'adds'), ('delete', 'deletes'), ('move', 'deletes'),
                                           ('update', 'informational')) THEN 'recon' END]
    FROM rule AS r
    UNION ALL
    SELECT 60, -depth, 'view', NULL, v.name, v.definition
    FROM winnow._written_views(ARRAY(
             SELECT winnow._relation(view)::oid FROM rule
             UNION SELECT winnow._push_view(target, name) FROM source
             UNION SELECT winnow._relation(view) FROM audit
             UNION SELECT CASE type WHEN 'view' THEN winnow._relation(object) END FROM validation)) AS v
    UNION ALL
    SELECT 70, 0, 'procedure', NULL, p.oid::regproc::text,
           jsonb_build_object('sql', rtrim(pg_get_functiondef(p.oid), E'\n') || ';')
    FROM routine, LATERAL (SELECT * FROM pg_proc WHERE oid = routine.oid OFFSET 0) AS p
    WHERE prosrc IS DISTINCT FROM generated OR prosecdef OR proconfig IS NOT NULL
    UNION ALL
    SELECT 90, c.position, 'check', target, c.name, to_jsonb(c) - 'position' FROM winnow._check AS c WHERE target = of
    UNION ALL
    SELECT 95, 0, 'match', target, m.name, to_jsonb(m) FROM winnow._match AS m WHERE target = of
    UNION ALL
    SELECT 100, 0, 'audit', a.scope, a.name, to_jsonb(a) - '{scope,target,source,of_source}'::text[] FROM audit AS a
    UNION ALL
    SELECT 120, priority, 'validation', gated, object || ' ' || timing, to_jsonb(v) - '{gated,scope,event}'::text[]
    FROM validation AS v
    UNION ALL
    -- An inactive source takes no rules, and an active one must suit every check.
    SELECT CASE WHEN s.scope = of THEN 130 ELSE 85 END, 0, 'status', s.scope, 'status', jsonb_build_object('status', status)
    FROM (SELECT o.name AS scope, status FROM winnow._scope AS o WHERE o.name = of
          UNION ALL SELECT target || '.' || o.name, status FROM source AS o) AS s
    WHERE status <> 'active'
$$;

CREATE VIEW winnow.run_definitions WITH (security_barrier) AS
SELECT run_id, target, d.hash, item ->> 'kind' AS kind, item ->> 'scope' AS scope, item ->> 'name' AS name,
       item -> 'definition' AS definition
FROM (SELECT DISTINCT run_id, target, definition_id
      FROM winnow._evidence JOIN winnow._input USING (input_id) JOIN winnow._run AS r USING (run_id)
      WHERE winnow._sees(r.owner)) AS used
JOIN winnow._definition AS d USING (definition_id), jsonb_array_elements(d.items) AS item;
COMMENT ON VIEW winnow.run_definitions IS 'The definitions that each run of a target ran with, and the hash of them all.';

CREATE VIEW winnow.checksums WITH (security_barrier) AS
SELECT run_id, target, nullif(source, '') AS source, batch_id, e.checksum AS rows_checksum, e.file_checksum,
       d.hash AS definitions_hash, e.emptied, input_id
FROM winnow._evidence AS e JOIN winnow._definition AS d USING (definition_id)
JOIN winnow._input USING (input_id) JOIN winnow._run AS r USING (run_id)
WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.checksums IS 'For each input of each run, checksums of its rows and its file, and the hash of its definitions.';
