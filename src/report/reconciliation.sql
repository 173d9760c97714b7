
-- The saved inputs of a run's targets until now, but for those whose rows were replaced, or were gone when a later one began.
CREATE FUNCTION winnow._inputs_to_date(run_id bigint) RETURNS bigint[] LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    WITH subject AS (
        -- A name that is free again may be taken by another role.
        SELECT DISTINCT n.target, r.owner FROM winnow.inputs AS n JOIN winnow.runs AS r USING (run_id)
        WHERE n.input_id = ANY ((SELECT winnow._inputs_seen(_inputs_to_date.run_id))::bigint[])
    ), saved AS (
        SELECT i.input_id, i.target, i.found_empty, i.rows_loaded
        FROM winnow.inputs AS i JOIN winnow.runs AS r USING (run_id)
        WHERE i.saved AND r.kind NOT IN ('rule', 'undo') AND r.undone_by IS NULL
          AND i.target = ANY (ARRAY(SELECT s.target FROM subject AS s))
          AND (i.target, r.owner) IN (SELECT s.target, s.owner FROM subject AS s)
    ), emptied AS (
        SELECT c.target, max(c.input_id) AS first FROM winnow.checksums AS c
        WHERE c.input_id = ANY (ARRAY(SELECT s.input_id FROM saved AS s)) AND c.emptied GROUP BY 1
    ), gone AS (
        SELECT s.target, max(s.input_id) AS last FROM saved AS s
        JOIN (SELECT saved.target, max(saved.input_id) AS input_id FROM saved WHERE saved.found_empty GROUP BY 1) AS e USING (target)
        WHERE s.input_id < e.input_id AND s.rows_loaded > 0 GROUP BY 1
    ), restart AS (
        SELECT s.target, min(s.input_id) AS first FROM saved AS s JOIN gone AS g USING (target)
        WHERE s.found_empty AND s.input_id > g.last GROUP BY 1)
    SELECT coalesce(array_agg(s.input_id), '{}')
    FROM saved AS s LEFT JOIN emptied AS e USING (target) LEFT JOIN restart AS a USING (target)
    WHERE s.input_id >= greatest(e.first, a.first, 0);
END;

-- Each rule of some inputs, with what it did in all of them, and as it was defined for the last.
CREATE FUNCTION winnow._rule_lines(inputs bigint[])
RETURNS TABLE (target text, source text, priority integer, name text, type text, recon text, status text, rows bigint,
               change bigint, duration interval, description text, flag text)
LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    WITH step AS (
        SELECT s.target, s.source, max(s.priority) AS priority, s.name, s.type, s.recon, max(s.run_id) AS run_id,
               CASE WHEN bool_or(s.status = 'failed') THEN 'failed' WHEN bool_or(s.status = 'succeeded') THEN 'succeeded'
                    ELSE min(s.status) END AS status,
               sum(s.rows)::bigint AS rows, sum(s.duration) AS duration,
               -- An input that was rolled back, or a cancelled batch, no longer counts these rows.
               sum(CASE WHEN s.change > 0 AND i.rows_added > 0 OR s.change < 0 AND i.rows_deleted + i.rows_moved > 0
                        THEN s.change ELSE 0 END)::bigint AS change
        FROM winnow.steps AS s JOIN winnow.inputs AS i USING (input_id)
        WHERE s.input_id = ANY (inputs) AND i.input_id = ANY (inputs) AND s.type <> 'push'
        GROUP BY s.target, s.source, s.name, s.type, s.recon
    ), defined AS MATERIALIZED (
        SELECT d.run_id, d.scope, d.name, d.definition FROM winnow.run_definitions AS d
        WHERE d.run_id = ANY (ARRAY(SELECT DISTINCT step.run_id FROM step)) AND d.kind = 'rule')
    SELECT s.target, s.source, s.priority, s.name, s.type, s.recon, s.status, s.rows, s.change, s.duration,
           coalesce(d.definition ->> 'description', d.definition ->> 'comment'),
           nullif(concat_ws(', ', CASE WHEN d.definition ->> 'status' = 'development' THEN 'in development' END,
                            CASE WHEN s.rows = 0 AND s.status = 'succeeded' AND s.priority IS NOT NULL
                                 THEN 'changed no rows' END), '')
    FROM step AS s LEFT JOIN defined AS d ON (d.run_id, d.scope, d.name) = (s.run_id, concat_ws('.', s.target, s.source), s.name);
END;

/*
 * Over several runs, a row that was reprocessed was read twice, but was delivered once. Its first
 * reject and its second reading cancel out. The other closed rejects gave way to a new delivery.
 * More second readings than that are of rows whose delivery has been purged or replaced.
 */
CREATE FUNCTION winnow._reconcile(inputs bigint[], cumulative boolean)
RETURNS TABLE (target text, source text, step text, recon text, rows bigint, balance bigint, reason text, flag text)
LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    WITH feed AS (
        SELECT i.target, i.source, min(i.input_id) AS first, sum(i.rows_read) AS read,
               sum(CASE WHEN cumulative AND r.kind = 'reprocess' THEN i.rows_read ELSE 0 END) AS read_again,
               sum(i.rows_rejected) AS rejected, sum(i.rows_unchanged) AS unchanged, sum(i.rows_loaded) AS loaded,
               sum(i.rows_merged) AS merged,
               sum(i.unexplained) AS unexplained, sum(i.rows_rolled_back) AS rolled_back
        FROM winnow.inputs AS i JOIN winnow.runs AS r USING (run_id)
        WHERE i.input_id = ANY (inputs) GROUP BY 1, 2
    ), reject AS (
        SELECT t.target, t.source, t.written_off, t.reason, sum(t.rows) AS rows
        FROM (SELECT n.target, n.source, false AS written_off, n.check_name AS reason, n.rejects AS rows
              FROM winnow.reasons AS n JOIN winnow.inputs AS i USING (input_id)
              WHERE NOT cumulative AND n.input_id = ANY (inputs) AND i.rows_rejected > 0
              UNION ALL
              SELECT j.target, j.source, false, j.first_check, 1 FROM winnow.rejects AS j
              WHERE cumulative AND j.input_id = ANY (inputs) AND j.state IN ('open', 'fixed')
              UNION ALL
              SELECT j.target, j.source, m.written_off, j.first_check, m.rows
              FROM winnow.rejects AS j, (VALUES (true, 1), (false, CASE WHEN cumulative THEN 0 ELSE -1 END)) AS m (written_off, rows)
              WHERE j.reject_id = ANY (ARRAY(SELECT c.reject_id FROM winnow.corrections AS c
                                             WHERE c.action = 'write_off' AND c.target IN (SELECT feed.target FROM feed)))
                AND j.input_id = ANY (inputs) AND j.state = 'written_off') AS t
        GROUP BY 1, 2, 3, 4 HAVING sum(t.rows) <> 0
    ), table_side AS (
        -- It is told only where it is more than the loaded rows.
        SELECT i.target, sum(i.rows_inserted) AS inserted, sum(i.rows_updated) AS updated, sum(i.rows_removed) AS removed
        FROM winnow.inputs AS i WHERE NOT cumulative AND i.input_id = ANY (inputs) GROUP BY 1
        HAVING bool_and(i.rows_inserted IS NOT NULL)
           AND (sum(i.rows_removed) > 0 OR sum(i.rows_inserted + i.rows_updated) <> sum(i.rows_loaded))
    ), line AS (
        SELECT f.target, f.source, l.part, 0::numeric AS place, l.step, l.recon, l.rows, NULL AS reason, NULL AS flag
        FROM feed AS f,
             LATERAL (SELECT coalesce(sum(j.rows), 0) AS told, bool_or(NOT j.written_off) IS TRUE AS any_rejected
                      FROM reject AS j WHERE (j.target, j.source) = (f.target, f.source)) AS r,
             LATERAL (VALUES (1, 'read', 'adds', f.read - f.read_again), (3, 'rejected', 'deletes', 0),
                             (6, 'merged', 'deletes', -f.merged),
                             (1, 'rejected before', 'adds', greatest(r.told + f.read_again - f.rejected, 0)),
                             (5, 'delivered again', 'deletes', least(r.told + f.read_again - f.rejected, 0)),
                             (6, 'unchanged', 'deletes', -f.unchanged), (7, 'loaded', 'deletes', -f.loaded),
                             (8, 'unexplained', NULL, -f.unexplained), (9, 'rolled back', NULL, -f.rolled_back)
             ) AS l (part, step, recon, rows)
        WHERE l.rows <> 0 OR f.source IS NOT NULL AND (l.step IN ('read', 'loaded') OR l.part = 3 AND NOT r.any_rejected)
        UNION ALL
        SELECT s.target, s.source, 2, coalesce(s.priority, -1), s.name, s.recon, s.change, NULL, s.flag
        FROM winnow._rule_lines(inputs) AS s WHERE s.status <> 'skipped'
        UNION ALL
        SELECT j.target, j.source, 3 + j.written_off::integer, -j.rows,
               CASE WHEN j.written_off THEN 'written off' ELSE 'rejected' END, 'deletes', -j.rows, j.reason, NULL
        FROM reject AS j
        UNION ALL
        SELECT t.target, NULL, 10, l.place, l.step, 'table', l.rows, NULL, NULL
        FROM table_side AS t,
             LATERAL (VALUES (1, 'changed in the table', t.inserted + t.updated + t.removed), (2, 'inserted', -t.inserted),
                             (3, 'updated', -t.updated), (4, 'removed', -t.removed)) AS l (place, step, rows)
        WHERE l.rows <> 0
    ), numbered AS (
        SELECT l.*, row_number() OVER (ORDER BY o.first, l.source IS NULL, f.first, l.part, l.place, l.step COLLATE "C",
                                                l.reason COLLATE "C") AS number
        FROM line AS l LEFT JOIN feed AS f ON (f.target, coalesce(f.source, '')) = (l.target, coalesce(l.source, ''))
        JOIN (SELECT feed.target, min(first) AS first FROM feed GROUP BY 1) AS o ON o.target = l.target)
    SELECT n.target, n.source, n.step, n.recon, n.rows::bigint,
           (sum(n.rows) OVER (PARTITION BY n.target, n.source ORDER BY n.number))::bigint, n.reason, n.flag
    FROM numbered AS n ORDER BY n.number;
END;

-- Volatile, as the other reports are, so that it sees a run that the same statement has made.
CREATE FUNCTION winnow.reconciliation(run_id bigint, cumulative boolean = false)
RETURNS TABLE (target text, source text, step text, recon text, rows bigint, balance bigint, reason text, flag text)
LANGUAGE sql
BEGIN ATOMIC
    SELECT winnow._require_run(run_id);
    SELECT * FROM winnow._reconcile(
        CASE WHEN cumulative THEN winnow._inputs_to_date(run_id) ELSE winnow._inputs_seen(run_id) END, cumulative IS TRUE);
END;
COMMENT ON FUNCTION winnow.reconciliation IS
    'A run''s rows from read to loaded, step by step, with a balance that ends at zero. Cumulative: all saved runs of its targets.';
