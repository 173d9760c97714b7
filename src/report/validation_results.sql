-- Volatile, so that it sees a run that the same statement made.
CREATE FUNCTION winnow.validation_results(run_id bigint, max_documents integer = 1000) RETURNS jsonb
LANGUAGE sql
BEGIN ATOMIC
    SELECT winnow._require_run(run_id);
    WITH family AS (
        SELECT winnow._family(validation_results.run_id) AS ids
    ), input AS (
        SELECT i.* FROM winnow.inputs AS i WHERE i.input_id = ANY ((SELECT winnow._last_readings(validation_results.run_id))::bigint[])
    ), reason AS (
        SELECT n.* FROM winnow.reasons AS n WHERE n.input_id = ANY (ARRAY(SELECT input.input_id FROM input))
    ), gate AS (
        -- Only the last try of a validation counts.
        SELECT DISTINCT ON (g.scope, g.object, g.timing) g.* FROM winnow.gates AS g
        WHERE g.run_id = ANY ((SELECT ids FROM family)::bigint[]) AND g.disposition <> 'consider_complete'
        ORDER BY g.scope, g.object, g.timing, g.gate_id DESC
    ), last AS (
        -- Only the findings up to this reject need to be unpacked.
        SELECT j.input_id, j.row_number FROM winnow.rejects AS j
        WHERE j.input_id = ANY (ARRAY(SELECT DISTINCT reason.input_id FROM reason))
        ORDER BY j.input_id, j.row_number OFFSET coalesce(max_documents, 1000) LIMIT 1
    ), document AS (
        SELECT f.input_id, f.row_number, jsonb_build_object(
                   'target', f.target, 'source', f.source, 'batch_id', f.batch_id, 'row_number', f.row_number,
                   'reject_id', f.reject_id, 'status', CASE WHEN f.reject_id IS NULL THEN 'warnings' ELSE 'errors' END,
                   'findings', jsonb_agg(jsonb_build_object(
                       'severity', f.severity, 'check', f.check_name, 'path', f.path, 'kind', f.kind, 'code', f.code,
                       'value', f.value, 'message', f.message))) AS result
        FROM winnow.findings AS f WHERE f.input_id = ANY (ARRAY(SELECT DISTINCT reason.input_id FROM reason))
        AND f.input_id <= coalesce((SELECT last.input_id FROM last), 9223372036854775807)
        AND f.row_number <= coalesce((SELECT last.row_number FROM last WHERE last.input_id = (SELECT min(reason.input_id) FROM reason)),
                                     9223372036854775807)
        GROUP BY f.input_id, f.row_number, f.reject_id, f.target, f.source, f.batch_id
        ORDER BY f.input_id, f.row_number LIMIT coalesce(max_documents, 1000)
    ), total AS (
        SELECT (SELECT coalesce(sum(findings), 0) FROM reason WHERE severity = 'error') AS errors,
               (SELECT coalesce(sum(findings), 0) FROM reason WHERE severity = 'warning') AS warnings,
               (SELECT count(*) FROM gate WHERE NOT passed) AS failed_validations
    )
    SELECT jsonb_build_object(
        'overall_status', CASE WHEN r.status = 'skipped' THEN 'skipped'
                               WHEN errors + failed_validations > 0 OR r.error IS NOT NULL OR r.status IN ('partial', 'interrupted')
                               THEN 'errors'
                               WHEN warnings > 0 THEN 'warnings' ELSE 'passed' END,
        'document_results', (SELECT coalesce(jsonb_agg(result ORDER BY input_id, row_number), '[]') FROM document),
        'stats', jsonb_build_object(
            'rows', coalesce(seen.rows, r.rows_read + r.rows_added),
            'rows_rejected', coalesce(seen.rejected, r.rows_rejected), 'errors', errors,
            'warnings', warnings, 'checks', (SELECT coalesce(max(checks), 0) FROM input),
            'failed_validations', failed_validations, 'error', r.error,
            'by_check', (SELECT coalesce(jsonb_agg(c ORDER BY c.findings DESC, c.target, c.check_name), '[]')
                         FROM (SELECT target, check_name, path, kind, severity, code, sum(findings) AS findings
                               FROM reason GROUP BY 1, 2, 3, 4, 5, 6) AS c)))
    FROM winnow.runs AS r, total,
         -- An interface's own counts leave out what it has only validated.
         LATERAL (SELECT sum(input.rows_read + input.rows_added) AS rows, sum(input.rows_rejected) AS rejected FROM input
                  WHERE r.kind IN ('interface', 'event')) AS seen
    WHERE r.run_id = validation_results.run_id;
END;
COMMENT ON FUNCTION winnow.validation_results IS 'A run''s verdict as one document: overall_status, document_results and stats.';
