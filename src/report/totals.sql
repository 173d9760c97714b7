
CREATE VIEW winnow.totals WITH (security_barrier) AS
SELECT run_id, i.target, CASE WHEN t.fate NOT IN ('altered', 'in_target') THEN i.source END AS source, i.batch_id,
       t.name, t.fate, t.amount, t.unreadable, input_id
FROM winnow._total AS t JOIN winnow._input AS i USING (input_id) JOIN winnow._run AS r USING (run_id)
WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.totals IS 'Each control total of each input, by fate, with the number of amounts that could not be read.';

CREATE FUNCTION winnow.expect_total(run_id bigint, target text, name text, amount numeric) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_expect_total';
COMMENT ON FUNCTION winnow.expect_total IS 'Gives the old system''s figure for a control total of a run, to hold against what was read. NULL takes it back.';

CREATE VIEW winnow.expected_totals WITH (security_barrier) AS
SELECT run_id, i.target, e.name, e.amount, e.given_by, input_id, e.is_of_batch
FROM (SELECT input_id, name, amount, given_by, false AS is_of_batch FROM winnow._expected_total WHERE amount IS NOT NULL
      UNION ALL
      SELECT input_id, m.key, m.value::numeric, b.name, true
      FROM winnow._input JOIN winnow._batch AS b USING (batch_id),
           jsonb_each(CASE WHEN jsonb_typeof(b.metadata -> 'totals') = 'object' THEN b.metadata -> 'totals' END) AS m
      WHERE jsonb_typeof(m.value) = 'number') AS e
JOIN winnow._input AS i USING (input_id) JOIN winnow._run AS r USING (run_id)
WHERE winnow._sees(r.owner) AND (r.kind <> 'reprocess' OR NOT e.is_of_batch);
COMMENT ON VIEW winnow.expected_totals IS 'The figures that control totals are held against: from winnow.expect_total, or from a file''s metadata.';

CREATE FUNCTION winnow._control_totals(inputs bigint[])
RETURNS TABLE (target text, name text, read numeric, fixed numeric, added numeric, adjusted numeric, deleted numeric,
               moved numeric, rejected numeric, unchanged numeric, altered numeric, loaded numeric, in_target numeric,
               unreadable_as_read bigint, unreadable bigint, expected numeric, difference numeric, expected_by text,
               merged numeric)
LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    WITH fate AS (
        SELECT t.target, t.name, t.fate, min(t.input_id) AS first, sum(t.unreadable) AS unreadable,
               CASE WHEN count(t.amount) = count(*) THEN sum(t.amount) END AS amount
        FROM winnow.totals AS t WHERE t.input_id = ANY (inputs) GROUP BY 1, 2, 3
    ), total AS (
        SELECT f.target, f.name, min(first) AS first, sum(amount) FILTER (WHERE fate = 'read') AS read,
               sum(amount) FILTER (WHERE fate = 'fixed') AS fixed, sum(amount) FILTER (WHERE fate = 'added') AS added,
               sum(amount) FILTER (WHERE fate = 'adjusted') AS adjusted, sum(amount) FILTER (WHERE fate = 'deleted') AS deleted,
               sum(amount) FILTER (WHERE fate = 'moved') AS moved, sum(amount) FILTER (WHERE fate = 'rejected') AS rejected,
               sum(amount) FILTER (WHERE fate = 'unchanged') AS unchanged, sum(amount) FILTER (WHERE fate = 'altered') AS altered,
               sum(amount) FILTER (WHERE fate IN ('loaded', 'altered')) AS loaded,
               sum(amount) FILTER (WHERE fate = 'in_target') AS in_target,
               coalesce(sum(amount) FILTER (WHERE fate = 'merged'), 0) AS merged,
               sum(amount) FILTER (WHERE fate IN ('merged', 'rejected', 'unchanged', 'loaded')) AS pushed,
               sum(f.unreadable) FILTER (WHERE fate = 'read')::bigint AS unreadable_as_read,
               sum(f.unreadable) FILTER (WHERE fate NOT IN ('read', 'added'))::bigint AS unreadable
        FROM fate AS f GROUP BY 1, 2
    ), figure AS (
        -- One for the whole run comes before the files' own. Those count if each file that has the total gives one.
        SELECT DISTINCT ON (e.target, e.name) e.target, e.name, sum(e.amount) AS amount, min(e.input_id) AS first,
               string_agg(DISTINCT e.given_by, ', ') AS given_by
        FROM winnow.expected_totals AS e
        WHERE e.input_id = ANY (inputs) AND EXISTS (
            SELECT FROM fate AS f WHERE (f.target, split_part(f.name, ': ', 1)) = (e.target, split_part(e.name, ': ', 1)))
        GROUP BY e.target, e.name, e.is_of_batch
        HAVING NOT e.is_of_batch OR array_agg(e.input_id) @> ARRAY(
            SELECT t.input_id FROM winnow.totals AS t WHERE t.input_id = ANY (inputs) AND (t.target, t.name, t.fate) = (e.target, e.name, 'read'))
        ORDER BY e.target, e.name, e.is_of_batch)
    SELECT target, name, CASE WHEN t.first IS NULL THEN 0 ELSE t.read END, t.fixed, t.added, t.adjusted, t.deleted, t.moved, t.rejected,
           t.unchanged, t.altered, t.loaded, t.in_target, t.unreadable_as_read, t.unreadable, e.amount,
           coalesce(t.read, t.pushed, 0) - e.amount, e.given_by, t.merged
    FROM total AS t FULL JOIN figure AS e USING (target, name)
    ORDER BY min(coalesce(t.first, e.first)) OVER (PARTITION BY target, split_part(name, ': ', 1)), 2;
END;

CREATE FUNCTION winnow.control_totals(run_id bigint)
RETURNS TABLE (target text, name text, read numeric, fixed numeric, added numeric, adjusted numeric, deleted numeric,
               moved numeric, rejected numeric, unchanged numeric, altered numeric, loaded numeric, in_target numeric,
               unreadable_as_read bigint, unreadable bigint, expected numeric, difference numeric, expected_by text,
               merged numeric)
LANGUAGE sql
BEGIN ATOMIC
    SELECT winnow._require_run(run_id);
    SELECT * FROM winnow._control_totals(winnow._inputs_seen(run_id));
END;
COMMENT ON FUNCTION winnow.control_totals IS
    'A run''s amounts by fate: read + fixed + added + adjusted + altered = deleted + moved + merged + rejected + unchanged + loaded.';
