CREATE FUNCTION winnow.reconciliation(run_id bigint)
RETURNS TABLE (target text, source text, step text, recon text, rows bigint, balance bigint)
LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    WITH input AS (
        SELECT * FROM winnow.inputs AS i WHERE i.run_id = ANY ((SELECT winnow._family(reconciliation.run_id))::bigint[])
    ), line AS (
        SELECT i.input_id, i.target, i.source, f.part, 0 AS position, f.step, f.recon, f.rows
        FROM input AS i, LATERAL (VALUES
            (1, 'read', 'adds', i.rows_read), (3, 'rejected', 'deletes', -i.rows_rejected),
            (4, 'unchanged', 'deletes', -i.rows_unchanged), (5, 'loaded', 'deletes', -i.rows_loaded),
            (6, 'unexplained', NULL, -i.unexplained), (7, 'rolled back', NULL, -i.rows_rolled_back)
        ) AS f (part, step, recon, rows)
        WHERE f.rows <> 0 OR (i.source IS NOT NULL AND f.step IN ('read', 'rejected', 'loaded'))
        UNION ALL
        SELECT s.input_id, s.target, s.source, 2, s.position, s.name, s.recon,
               CASE WHEN i.rows_rolled_back = 0 OR s.change > 0 THEN s.change ELSE 0 END
        FROM input AS i JOIN winnow.steps AS s USING (input_id) WHERE s.type <> 'push' AND s.status <> 'skipped'
    )
    SELECT l.target, l.source, l.step, l.recon, l.rows,
           (sum(l.rows) OVER (PARTITION BY l.input_id ORDER BY l.part, l.position))::bigint
    FROM line AS l ORDER BY l.input_id, l.part, l.position;
END;
COMMENT ON FUNCTION winnow.reconciliation IS 'A run''s rows from read to loaded, step by step, with a balance that ends at zero.';
