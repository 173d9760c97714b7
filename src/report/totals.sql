
CREATE VIEW winnow.totals WITH (security_barrier) AS
SELECT run_id, i.target, CASE WHEN t.fate NOT IN ('altered', 'in_target') THEN i.source END AS source, i.batch_id,
       t.name, t.fate, t.amount, t.unreadable, input_id
FROM winnow._total AS t JOIN winnow._input AS i USING (input_id) JOIN winnow._run AS r USING (run_id)
WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.totals IS 'Each control total of each input, by fate, with the number of amounts that could not be read.';

CREATE FUNCTION winnow._control_totals(inputs bigint[])
RETURNS TABLE (target text, name text, read numeric, fixed numeric, added numeric, adjusted numeric, deleted numeric,
               moved numeric, rejected numeric, unchanged numeric, altered numeric, loaded numeric, in_target numeric,
               unreadable_as_read bigint, unreadable bigint)
LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    WITH fate AS (
        SELECT t.target, t.name, t.fate, min(t.input_id) AS first, sum(t.unreadable) AS unreadable,
               CASE WHEN count(t.amount) = count(*) THEN sum(t.amount) END AS amount
        FROM winnow.totals AS t WHERE t.input_id = ANY (inputs) GROUP BY 1, 2, 3)
    SELECT f.target, f.name, sum(amount) FILTER (WHERE fate = 'read'),
           sum(amount) FILTER (WHERE fate = 'fixed'), sum(amount) FILTER (WHERE fate = 'added'),
           sum(amount) FILTER (WHERE fate = 'adjusted'), sum(amount) FILTER (WHERE fate = 'deleted'),
           sum(amount) FILTER (WHERE fate = 'moved'), sum(amount) FILTER (WHERE fate = 'rejected'),
           sum(amount) FILTER (WHERE fate = 'unchanged'), sum(amount) FILTER (WHERE fate = 'altered'),
           sum(amount) FILTER (WHERE fate IN ('loaded', 'altered')), sum(amount) FILTER (WHERE fate = 'in_target'),
           sum(f.unreadable) FILTER (WHERE fate = 'read')::bigint,
           sum(f.unreadable) FILTER (WHERE fate NOT IN ('read', 'added'))::bigint
    FROM fate AS f GROUP BY 1, 2 ORDER BY min(first), 2;
END;

CREATE FUNCTION winnow.control_totals(run_id bigint)
RETURNS TABLE (target text, name text, read numeric, fixed numeric, added numeric, adjusted numeric, deleted numeric,
               moved numeric, rejected numeric, unchanged numeric, altered numeric, loaded numeric, in_target numeric,
               unreadable_as_read bigint, unreadable bigint)
LANGUAGE sql
BEGIN ATOMIC
    SELECT winnow._require_run(run_id);
    SELECT * FROM winnow._control_totals(winnow._inputs_seen(run_id));
END;
COMMENT ON FUNCTION winnow.control_totals IS
    'A run''s amounts by fate: read + fixed + added + adjusted + altered = deleted + moved + rejected + unchanged + loaded.';
