
CREATE FUNCTION winnow.compare(earlier bigint, later bigint)
RETURNS TABLE (target text, source text, subject text, name text, change text, before text, after text,
               row_number bigint, reject_id bigint)
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_compare';
COMMENT ON FUNCTION winnow.compare IS
    'Two runs side by side: their counts, the definitions that differ, and the rows that are new, fixed, left out or still failing.';

-- The members of a definition that another, if there is one, does not have too.
CREATE FUNCTION winnow._unshared(definition jsonb, other jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE
RETURN definition - ARRAY(SELECT key FROM jsonb_each(other) WHERE definition -> key = value);

-- winnow.compare for two sets of inputs.
CREATE FUNCTION winnow._compare(earlier bigint[], later bigint[])
RETURNS TABLE (target text, source text, subject text, name text, change text, before text, after text,
               row_number bigint, reject_id bigint)
LANGUAGE sql STABLE AS $$
    WITH input AS (
        SELECT side.is_later, i.*, e.definition_id, e.checksum, e.unpushed, r.owner, r.started_at
        FROM (VALUES (false, earlier), (true, later)) AS side (is_later, ids)
        JOIN winnow._input AS i ON i.input_id = ANY (side.ids) JOIN winnow._run AS r USING (run_id)
        LEFT JOIN winnow._evidence AS e USING (input_id)
    ), figure AS (
        SELECT is_later, target, source, 1 AS part, place, 'count' AS subject, name, sum(rows)::text AS value
        FROM input, unnest('{read,added,deleted,moved,rejected,unchanged,loaded,rolled_back}'::text[],
                           ARRAY[rows_read, rows_added, rows_deleted, rows_moved, rows_rejected, rows_unchanged,
                                 rows_loaded, rows_rolled_back]) WITH ORDINALITY AS c (name, rows, place)
        GROUP BY 1, 2, 3, 5, 7
        UNION ALL
        SELECT is_later, target, source, 1, 0, 'input', 'checksum', string_agg(checksum, ' ' ORDER BY input_id)
        FROM input WHERE source <> '' GROUP BY 1, 2, 3
        UNION ALL
        SELECT is_later, target, source, 2, max(priority), 'step', name, sum(rows)::text
        FROM input JOIN winnow._step USING (input_id) WHERE type <> 'push' AND status = 'succeeded' GROUP BY 1, 2, 3, 7
        UNION ALL
        SELECT is_later, target, source, 3, 0, 'total', name || ' ' || fate, sum(amount)::text
        FROM input JOIN winnow._total USING (input_id) WHERE fate IN ('read', 'rejected', 'loaded') GROUP BY 1, 2, 3, 7
    ), defined AS (
        SELECT is_later, target, split_part(coalesce(d.scope, ''), '.', 2) AS source, d.kind, d.name, d.definition
        FROM (SELECT DISTINCT ON (is_later, target) is_later, target, definition_id FROM input
              ORDER BY is_later, target, input_id DESC) AS used
        JOIN winnow._definition USING (definition_id),
        jsonb_to_recordset(items) AS d (kind text, scope text, name text, definition jsonb)
        WHERE target IN (SELECT target FROM input GROUP BY 1 HAVING count(DISTINCT is_later) = 2)
    ), judged AS (
        -- A run that broke off keeps no rejects, which is not the same as having none.
        SELECT target, source, bool_and(saved) FILTER (WHERE is_later) AS later_saved,
               min(input_id) FILTER (WHERE is_later) AS later_input,
               bool_and(unpushed IS NOT NULL) FILTER (WHERE is_later) AS later_followed,
               sum(rows_deleted + rows_moved) FILTER (WHERE is_later) = 0 AS later_kept_all
        FROM input GROUP BY 1, 2
        HAVING count(DISTINCT is_later) = 2 AND bool_and(checksum IS NOT NULL AND (rows_rolled_back = 0 OR rows_rejected > 0))
    ), sequel AS MATERIALIZED (
        -- For each earlier input: whether its rejects still stood for the later run, and a later input with the very same rows.
        SELECT e.input_id, e.input_id < later_input AND NOT EXISTS (
                   SELECT FROM winnow._input AS n WHERE (n.target, n.source) = (e.target, e.source)
                   AND n.input_id > e.input_id AND n.input_id < later_input AND n.run_id <> e.run_id) AS is_next,
               same.input_id IS NOT NULL AS is_same, same.unpushed || '' AS unpushed
        FROM input AS e JOIN judged USING (target, source)
        LEFT JOIN (SELECT DISTINCT ON (target, source, checksum) * FROM input
                   WHERE is_later AND (unpushed IS NOT NULL OR rows_deleted + rows_moved = 0)) AS same USING (target, source, checksum)
        WHERE NOT e.is_later
    ), unpushed_again AS MATERIALIZED (
        -- In a loop of its own, so that no join copies the bits for each reject.
        SELECT reject_id FROM sequel AS q,
             LATERAL (SELECT reject_id, row_number FROM winnow._reject WHERE input_id = q.input_id OFFSET 0) AS j
        WHERE CASE WHEN row_number < 8::bigint * length(unpushed) THEN get_bit(unpushed, row_number) = 1 END
    ), sighted AS MATERIALIZED (
        SELECT target, source, digest, bool_or(is_left_out) AS is_left_out
        FROM input JOIN winnow._sighting USING (input_id), unnest(digests) AS digest WHERE is_later GROUP BY 1, 2, 3
    ), reject AS (
        SELECT is_later, j.target, j.source, j.reject_id, j.row_number, key_digest,
               coalesce(row_digest, hashtextextended(findings[1].value, 0), 0) AS row_digest,
               (SELECT string_agg(message, '; ') FROM unnest(findings) WHERE severity = 'error') AS reasons,
               -- What became of the row, if the later run did not reject it.
               CASE WHEN is_later THEN NULL
                    WHEN is_same AND original IS NOT NULL THEN CASE WHEN u.reject_id IS NULL THEN 'fixed' ELSE 'left_out' END
                    WHEN as_row.is_left_out THEN 'left_out'
                    WHEN as_row.digest IS NOT NULL OR as_key.digest IS NOT NULL THEN 'fixed'
                    -- A saved run that had read the row would have superseded its reject.
                    WHEN later_saved AND j.input_id < later_input AND state IN ('open', 'fixed') AND NOT provisional THEN 'not_delivered'
                    WHEN later_followed AND (is_next OR j.input_id < later_input AND state = 'open')
                         AND (original IS NOT NULL OR key_digest IS NOT NULL) THEN 'not_delivered'
                    WHEN is_next AND later_saved AND later_kept_all AND NOT later_followed AND NOT provisional THEN 'fixed'
                    ELSE 'not_rejected' END AS fate
        FROM input JOIN judged USING (target, source) JOIN winnow._reject AS j USING (input_id) LEFT JOIN sequel AS q USING (input_id)
        LEFT JOIN unpushed_again AS u USING (reject_id)
        LEFT JOIN sighted AS as_row ON (as_row.target, as_row.source, as_row.digest) = (j.target, j.source, row_digest)
        LEFT JOIN sighted AS as_key ON (as_key.target, as_key.source, as_key.digest) = (j.target, j.source, key_digest)
        WHERE j.input_id = ANY (earlier || later)
    ), write_off AS (
        -- Those in force for the later run.
        SELECT c.target, c.source, j.key_digest, coalesce(j.row_digest, hashtextextended(c.record, 0), 0) AS row_digest
        FROM (SELECT target, source, owner, min(started_at) AS started_at FROM input WHERE is_later GROUP BY 1, 2, 3) AS l
        JOIN winnow._correction AS c USING (target, source, owner),
             LATERAL (SELECT row_digest, key_digest FROM winnow._reject WHERE reject_id = c.reject_id OFFSET 0) AS j
        WHERE column_name IS NULL AND made_at <= started_at AND coalesce(ended_at, 'infinity') > started_at
    ), by_row AS (
        -- Rejects pair up by the row as read, and those that are left by their key.
        SELECT *, row_number() OVER (PARTITION BY target, source, row_digest, is_later ORDER BY reject_id) AS nth FROM reject
    ), by_key AS (
        SELECT *, count(*) OVER (PARTITION BY target, source, row_digest, nth) = 2 OR key_digest IS NULL AS settled FROM by_row
    ), pair AS (
        SELECT target, source, max(reasons) FILTER (WHERE NOT is_later) AS before, max(reasons) FILTER (WHERE is_later) AS after,
               coalesce(max(row_number) FILTER (WHERE is_later), max(row_number)) AS row_number,
               coalesce(max(reject_id) FILTER (WHERE is_later), max(reject_id)) AS reject_id,
               max(row_digest) AS row_digest, max(key_digest) AS key_digest, max(fate) AS fate
        FROM (SELECT *, row_number() OVER (PARTITION BY target, source, settled, key_digest, is_later ORDER BY reject_id) AS nth_key
              FROM by_key) AS k
        GROUP BY target, source, settled, CASE WHEN settled THEN row_digest ELSE key_digest END,
                 CASE WHEN settled THEN nth ELSE nth_key END
    ), row_line AS (
        SELECT target, source, before, after, row_number, reject_id,
               CASE WHEN before IS NULL THEN 'new' WHEN after IS NOT NULL THEN 'still_failing'
                    WHEN as_row OR as_key THEN 'written_off' ELSE fate END AS change
        FROM pair
        LEFT JOIN (SELECT DISTINCT target, source, row_digest, true AS as_row FROM write_off) AS r USING (target, source, row_digest)
        LEFT JOIN (SELECT DISTINCT target, source, key_digest, true AS as_key FROM write_off AS w
                   WHERE NOT EXISTS (SELECT FROM reject AS j WHERE NOT is_later AND j.row_digest = w.row_digest)) AS k
            USING (target, source, key_digest)
    ), line AS (
        SELECT target, source, part, max(place) AS place, subject, name, max(value) FILTER (WHERE NOT is_later) AS before,
               max(value) FILTER (WHERE is_later) AS after, NULL::bigint AS row_number, NULL::bigint AS reject_id,
               NULL AS change
        FROM figure GROUP BY 1, 2, 3, 5, 6 HAVING subject <> 'count' OR bool_or(value <> '0')
        UNION ALL
        SELECT target, source, 4, 0, kind, name, winnow._unshared(a.definition, b.definition)::text,
               winnow._unshared(b.definition, a.definition)::text, NULL, NULL, NULL
        FROM (SELECT * FROM defined WHERE NOT is_later) AS a
        FULL JOIN (SELECT * FROM defined WHERE is_later) AS b USING (target, source, kind, name)
        WHERE a.definition IS DISTINCT FROM b.definition
        UNION ALL
        SELECT target, source, 5, row_number, 'row', NULL, before, after, row_number, reject_id, change FROM row_line
    )
    SELECT target, nullif(source, ''), subject, name,
           coalesce(change, CASE WHEN before IS NOT DISTINCT FROM after THEN 'same' WHEN before IS NULL THEN 'added'
                                 WHEN after IS NULL THEN 'removed' ELSE 'changed' END),
           before, after, row_number, reject_id
    FROM line ORDER BY target, part, source, place, subject, name, reject_id
$$;
