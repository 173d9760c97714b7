
CREATE VIEW winnow.audit_results WITH (security_barrier) AS
SELECT i.run_id, i.target, a.source, CASE WHEN a.source IS NOT NULL THEN i.batch_id END AS batch_id, a.name, a.rule,
       a.rows, a.duration, a.audited_at, r.started_by AS audited_by, a.sample, a.sample_size, s.sample_id, s.row_number,
       winnow._row_json(a.columns, a.forms, coalesce(s.after, s.before)) AS "row",
       CASE WHEN a.rule IS NOT NULL THEN winnow._row_json(a.columns, a.forms, s.before) END AS before,
       CASE WHEN a.rule IS NOT NULL THEN winnow._row_json(a.columns, a.forms, s.after) END AS after,
       s.verdict, s.comment, s.marked_by, s.marked_at, audit_id
FROM winnow._audited AS a JOIN winnow._input AS i USING (input_id) JOIN winnow._run AS r USING (run_id)
LEFT JOIN winnow._sample AS s USING (audit_id)
WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.audit_results IS
    'Each sampled row of each audit in each run, with its mark. An audit with no sample has one row, with no sample_id.';

CREATE VIEW winnow.audits WITH (security_barrier) AS
SELECT concat_ws('.', u.target, u.of_source) AS scope, u.target, u.of_source AS source, u.name,
       winnow._relation(u.view) AS view, u.rule, u.sample, u.seed, u.description, last.*
FROM winnow._audit AS u JOIN winnow._scope AS o ON o.name = u.target
LEFT JOIN LATERAL (SELECT run_id AS last_run_id, a.audited_at AS last_run, a.rows, a.duration
                   FROM winnow._audited AS a JOIN winnow._input AS i USING (input_id) JOIN winnow._run AS r USING (run_id)
                   WHERE (i.target, coalesce(a.source, ''), a.name, r.owner) = (u.target, u.source, u.name, o.owner)
                   ORDER BY audit_id DESC LIMIT 1) AS last ON true
WHERE winnow._sees(o.owner);
COMMENT ON VIEW winnow.audits IS 'Your audits, each with the rows that it counted when it last ran.';

CREATE FUNCTION winnow.mark_sample(sample_id bigint, verdict text, comment text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_mark_sample';
COMMENT ON FUNCTION winnow.mark_sample IS 'Marks a sampled row right or wrong, under your name. NULL takes the mark away.';
