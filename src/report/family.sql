
-- The runs whose rows count towards a run: not the dry ones that only validate for a real one.
CREATE FUNCTION winnow._counted_family(run_id bigint) RETURNS bigint[] LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT array_agg(r.run_id) FROM winnow.runs AS r, winnow.runs AS root
    WHERE r.run_id = ANY ((SELECT winnow._family(_counted_family.run_id))::bigint[])
      AND root.run_id = _counted_family.run_id AND (root.dry_run OR NOT r.dry_run);
END;

-- The ids of a run's inputs, if the run is yours.
CREATE FUNCTION winnow._inputs_of(run_id bigint) RETURNS bigint[] LANGUAGE sql STABLE STRICT
RETURN ARRAY(SELECT i.input_id FROM winnow.inputs AS i
             WHERE i.run_id = ANY ((SELECT winnow._counted_family(_inputs_of.run_id))::bigint[]) ORDER BY 1);
