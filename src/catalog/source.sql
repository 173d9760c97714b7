CREATE FUNCTION winnow.add_source(
    target text, name text, origin regclass = NULL, columns text[] = NULL, options jsonb = NULL,
    priority integer = NULL, status text = 'active', on_cancel text = 'abort', max_cancels integer = NULL,
    error_profile text = NULL, description text = NULL,
    key text[] = NULL, from_source text = NULL, latest_by text = NULL, delete_when text = NULL, watermark text = NULL,
    overlap text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_source';
COMMENT ON FUNCTION winnow.add_source IS 'Registers a source of a target and makes its stage table, or replaces its definition.';

CREATE FUNCTION winnow.alter_source(
    target text, name text, origin regclass = NULL, columns text[] = NULL, options jsonb = NULL,
    priority integer = NULL, status text = NULL, on_cancel text = NULL, max_cancels integer = NULL,
    error_profile text = NULL, description text = NULL, reset text[] = NULL,
    key text[] = NULL, from_source text = NULL, latest_by text = NULL, delete_when text = NULL, watermark text = NULL,
    overlap text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_source';
COMMENT ON FUNCTION winnow.alter_source IS 'Changes the given arguments of a source, and resets those named in reset.';

CREATE FUNCTION winnow.drop_source(target text, name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_source';
COMMENT ON FUNCTION winnow.drop_source IS 'Removes a source, its rules and its stage table. Its history stays.';

CREATE VIEW winnow.sources WITH (security_barrier) AS
SELECT s.target, s.name, winnow._relation(s.origin) AS origin, s.columns, s.options, s.priority, s.status, s.on_cancel,
       s.max_cancels, s.error_profile, s.description, winnow._relation(s.stage) AS stage, s.stage IS NULL AS placeholder,
       s.search_path, s.date_style, s.time_zone, last.*,
       s.key, s.from_source, s.latest_by, s.delete_when, s.watermark, s.overlap
FROM winnow._source AS s JOIN winnow._scope AS o ON o.name = s.target
LEFT JOIN LATERAL (SELECT run_id AS last_run_id, r.started_at AS last_run, i.rows_read AS rows, i.duration
                   FROM winnow._input AS i JOIN winnow._run AS r USING (run_id)
                   WHERE (i.target, i.source, r.owner) = (s.target, s.name, o.owner)
                   ORDER BY input_id DESC LIMIT 1) AS last ON true
WHERE winnow._sees(o.owner);
COMMENT ON VIEW winnow.sources IS 'Your sources, each with the rows that it last read.';
