
CREATE FUNCTION winnow.trace(run_id bigint, scope text, row_number bigint, batch_id bigint = NULL)
RETURNS TABLE (step text, name text, old jsonb, new jsonb, detail text)
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_trace';
COMMENT ON FUNCTION winnow.trace IS
    'One row''s history in a run: as read, each rule that changed it, as pushed, its findings and its fate.';

CREATE FUNCTION winnow._has_bit(bits bytea, number bigint) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN CASE WHEN number < 8 * length(bits)::bigint THEN get_bit(bits, number) = 1 ELSE false END;

-- What the ledger knows of one row of an input.
CREATE FUNCTION winnow._row_record(input bigint, number bigint, OUT checksum text, OUT items jsonb, OUT fate text,
    OUT reject_id bigint, OUT state text, OUT columns text[], OUT kept text[], OUT read jsonb, OUT pushed jsonb,
    OUT skipped text[], OUT step_names text[], OUT step_rows text[], OUT corrected boolean,
    OUT corrected_since boolean, OUT is_last boolean, OUT target_rules text[], OUT target_removers text[],
    OUT loaded_since boolean, OUT was_reject boolean, OUT is_delete boolean)
LANGUAGE sql STABLE AS $$
    SELECT e.checksum, d.items,
           CASE WHEN i.rows_rolled_back > 0 THEN 'rolled_back' WHEN winnow._has_bit(e.merged, number) THEN 'merged'
                WHEN i.rows_loaded = 0 OR winnow._has_bit(e.unchanged, number) THEN 'unchanged' ELSE 'loaded' END,
           j.reject_id, j.state, i.columns, k.kept, winnow._row_json(i.columns, i.column_forms, k.kept),
           winnow._row_json(i.fields, i.field_forms, winnow._transformed(
               j.transformed, j.untouched, i.fields, coalesce(j.delivered, j.original), i.columns)),
           -- Those that the run skipped, and those that it did not have.
           ARRAY(SELECT name FROM winnow._rule AS u WHERE (u.target, u.source) = (i.target, i.source) AND name <> ALL (s.ran)),
           s.names, s.rows, s.corrected,
           EXISTS (SELECT FROM winnow._correction AS c WHERE (c.target, c.source) = (i.target, i.source)
                   AND (made_at > r.started_at OR ended_at > r.started_at + r.duration)),
           (i.saved OR r.dry_run)
               AND NOT EXISTS (SELECT FROM winnow._input AS n
                               WHERE (n.target, n.source) = (i.target, i.source) AND n.input_id > input),
           t.names, t.removers,
           EXISTS (SELECT FROM winnow._input AS n WHERE n.target = i.target AND n.input_id > t.input_id AND n.saved),
           r.kind = 'reprocess'
               AND EXISTS (SELECT FROM winnow._input AS n JOIN winnow._reject AS o USING (input_id)
                           WHERE (n.target, n.source, o.row_number) = (i.target, i.source, number) AND input_id < input
                             AND n.batch_id IS NOT DISTINCT FROM i.batch_id),
           winnow._has_bit(e.deletes, number)
    FROM winnow._input AS i JOIN winnow._run AS r USING (run_id)
    LEFT JOIN winnow._evidence AS e USING (input_id) LEFT JOIN winnow._definition AS d USING (definition_id)
    LEFT JOIN winnow._reject AS j ON (j.input_id, j.row_number) = (input, number),
    LATERAL (SELECT CASE WHEN EXISTS (SELECT FROM winnow._correction AS c WHERE c.reject_id = j.reject_id AND column_name IS NOT NULL)
                         THEN j.delivered ELSE j.original END AS kept) AS k,
    LATERAL (SELECT coalesce(array_agg(name) FILTER (WHERE status <> 'skipped' AND priority IS NOT NULL), '{}') AS ran,
                    array_agg(name ORDER BY position) FILTER (WHERE rows > 0 AND type <> 'push') AS names,
                    array_agg(rows::text ORDER BY position) FILTER (WHERE rows > 0 AND type <> 'push') AS rows,
                    bool_or(rows > 0 AND type IN ('fix', 'write_off')) AS corrected
             FROM winnow._step WHERE input_id = input) AS s,
    -- The target's rules come last in the input's unit.
    LATERAL (SELECT min(input_id) AS input_id, array_agg(name ORDER BY position) AS names,
                    array_agg(name) FILTER (WHERE change < 0) AS removers
             FROM winnow._step WHERE rows > 0 AND type <> 'insert' AND input_id = (
                 SELECT min(n.input_id) FROM winnow._input AS n
                 WHERE (n.run_id, n.source) = (i.run_id, '') AND n.input_id > input)) AS t
    WHERE i.input_id = input
$$;

-- The definitions on which the rules of a source or a target depend, and that differ between then and now.
CREATE FUNCTION winnow._flow_changes(of text, earlier jsonb, later jsonb) RETURNS TABLE (kind text, name text)
LANGUAGE sql IMMUTABLE AS $$
    SELECT kind, name
    FROM (SELECT kind, name, definition - '{description,comment,time_limit,status,on_cancel,max_cancels,constraints}'::text[]
                             || jsonb_build_object('runs', definition ->> 'status' IN ('active', 'development')) AS definition, is_later
          FROM (VALUES (earlier, false), (later, true)) AS v (items, is_later),
               jsonb_to_recordset(items) AS d (kind text, scope text, name text, definition jsonb)
          WHERE kind IN ('source', 'rule', 'mapping', 'table') AND scope = of
             OR kind IN ('value_map', 'view', 'procedure')
                AND name !~ CASE WHEN of ~ '\.' THEN '\.([st]v|tr)_' ELSE '\.([st]v|sr)_' END) AS item
    GROUP BY kind, name, definition
    HAVING count(*) = 1 AND (kind = 'mapping' OR NOT bool_or(is_later))
    ORDER BY kind = 'value_map', kind, name
$$;
