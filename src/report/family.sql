
-- Raises unless the run is yours.
CREATE FUNCTION winnow._require_run(run_id bigint) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_require_run';

-- The runs whose rows count towards a run: not those that only validate, nor tries that were made again.
CREATE FUNCTION winnow._counted_family(run_id bigint) RETURNS bigint[] LANGUAGE sql STABLE STRICT AS $$
    WITH member AS MATERIALIZED (
        SELECT r.run_id, r.parent_run_id, r.kind, max(r.run_id) OVER (PARTITION BY r.parent_run_id, r.scope) AS last_try
        FROM winnow.runs AS r WHERE r.run_id = ANY ((SELECT winnow._family($1))::bigint[])
    ), spare AS (
        SELECT c.run_id FROM member AS c JOIN member AS p ON p.run_id = c.parent_run_id
        WHERE CASE WHEN p.kind IN ('interface', 'event')
                   THEN c.run_id <> ALL (SELECT unnest(winnow._loads_of($1)))
                   WHEN p.kind = 'area' AND c.run_id < c.last_try
                   THEN NOT EXISTS (SELECT FROM winnow.inputs AS i WHERE i.run_id = c.run_id AND i.saved) END)
    SELECT array_agg(m.run_id) FROM member AS m
    WHERE m.run_id NOT IN (SELECT s.run_id FROM spare AS s)
      AND coalesce(m.parent_run_id, 0) NOT IN (SELECT s.run_id FROM spare AS s)
$$;

-- The last reading of each input inside a run. An interface may validate one, and again, and then load it.
CREATE FUNCTION winnow._last_readings(run_id bigint) RETURNS bigint[] LANGUAGE sql STABLE STRICT
RETURN ARRAY(SELECT input_id
             FROM (SELECT i.input_id, rank() OVER (PARTITION BY i.target, i.source, i.batch_id ORDER BY i.run_id DESC) AS age
                   FROM winnow.inputs AS i WHERE i.run_id = ANY ((SELECT winnow._family(_last_readings.run_id))::bigint[])) AS reading
             WHERE age = 1 ORDER BY 1);

-- The inputs that count towards a run of yours or, for an interface that has loaded nothing, its last rehearsals.
CREATE FUNCTION winnow._inputs_seen(run_id bigint) RETURNS bigint[] LANGUAGE sql STABLE STRICT
RETURN coalesce((SELECT array_agg(i.input_id ORDER BY i.input_id) FROM winnow.inputs AS i
                 WHERE i.run_id = ANY ((SELECT winnow._counted_family(_inputs_seen.run_id))::bigint[])),
                winnow._last_readings(run_id));
