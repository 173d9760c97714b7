
-- Standing fixes and write-offs, on their way from one database to another.

CREATE FUNCTION winnow.add_corrections(scope text, corrections jsonb) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_corrections';
COMMENT ON FUNCTION winnow.add_corrections IS
    'Gives a source the standing fixes and write-offs that winnow.export wrote. Returns how many it did not have.';

-- One correction of such a list.
CREATE TYPE winnow._exported_correction AS (
    "row" bigint, "column" text, value text, why text, first_made text, delivered jsonb, record text, added bigint,
    added_value text, paths text[], paths_suffice boolean, repeats text[]);

-- A source's standing corrections. Values that are NULL are left out of the row as delivered.
CREATE FUNCTION winnow._standing(of_target text, of_source text)
RETURNS TABLE (correction_id bigint, first_reject_id bigint, c winnow._exported_correction) LANGUAGE sql STABLE AS $$
    SELECT correction_id, first_reject_id,
           (row_number, column_name, new_value, why,
            coalesce(first_made, made_by || to_char(made_at AT TIME ZONE 'UTC', ', FMDD Mon YYYY, HH24:MI "UTC"')),
            jsonb_strip_nulls(jsonb_object(columns, delivered)), record, added_digest,
            CASE WHEN added_digest IS NOT NULL THEN old_value END, paths, paths_suffice, repeats
           )::winnow._exported_correction
    FROM winnow._correction
    WHERE (target, source, state) = (of_target, of_source, 'standing')
      AND owner = (SELECT owner FROM winnow._scope WHERE name = of_target)
$$;

-- Them as a JSON array with a line for each corrected row: the array of its corrections. NULL for none.
CREATE FUNCTION winnow._standing_json(of_target text, of_source text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT E'[\n' || string_agg(line, E',\n' ORDER BY number, line COLLATE "C") || E'\n]'
    FROM (SELECT min((c).row) AS number, '[' || string_agg(json_strip_nulls(to_json(c))::text, ',' ORDER BY correction_id) || ']' AS line
          FROM winnow._standing(of_target, of_source) GROUP BY first_reject_id) AS corrected
$$;

-- The corrections of such an array, by their row's place in it and their own in the row's.
CREATE FUNCTION winnow._given_corrections(corrections jsonb)
RETURNS TABLE (line bigint, place bigint, c winnow._exported_correction) LANGUAGE sql STABLE AS $$
    SELECT line, place, jsonb_populate_record(NULL::winnow._exported_correction, one)
    FROM jsonb_array_elements(corrections) WITH ORDINALITY AS r (of_row, line),
         jsonb_array_elements(of_row) WITH ORDINALITY AS o (one, place)
$$;

-- The first line that does not say which row it is for, or why.
CREATE FUNCTION winnow._unfit_correction(corrections jsonb) RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT line FROM winnow._given_corrections(corrections) GROUP BY line
    HAVING count(DISTINCT coalesce((c).column, '')) < count(*) OR NOT bool_and(coalesce(
               (c).row > 0 AND btrim((c).why) <> '' AND jsonb_typeof(coalesce((c).delivered, '{}')) = 'object'
               AND array_position((c).paths || (c).repeats || '{}', NULL) IS NULL
               AND num_nonnulls((c).delivered, (c).record, (c).added) > 0, false))
        OR count((c).added) NOT IN (0, count(*))
    ORDER BY line LIMIT 1
$$;

/*
 * Adds those that the source lacks. A row that it has corrections for is known by its first one, and
 * among equal rows by their order. Any other gets a negative first_reject_id, which no reject has.
 */
CREATE FUNCTION winnow._add_corrections(of_target text, of_source text, corrections jsonb, who text) RETURNS bigint
LANGUAGE sql AS $$
    WITH given AS MATERIALIZED (
        SELECT * FROM winnow._given_corrections(corrections)
    ), had AS MATERIALIZED (
        SELECT * FROM winnow._standing(of_target, of_source)
    ), corrected AS (
        SELECT *, row_number() OVER (PARTITION BY is_given, identity ORDER BY (c).row DESC, id) AS nth
        FROM (SELECT true AS is_given, line AS id, c FROM given WHERE place = 1
              UNION ALL (SELECT DISTINCT ON (first_reject_id) false, first_reject_id, c FROM had
                         ORDER BY first_reject_id, correction_id)) AS first,
             coalesce('record ' || (c).record, 'added ' || (c).added, jsonb_strip_nulls((c).delivered)::text) AS identity
    ), met AS MATERIALIZED (
        SELECT max(id) FILTER (WHERE is_given) AS line,
               coalesce(max(id) FILTER (WHERE NOT is_given), -nextval('winnow._correction_correction_id_seq')) AS first_reject_id
        FROM corrected GROUP BY identity, nth HAVING bool_or(is_given)
    ), news AS MATERIALIZED (
        SELECT line, place, m.first_reject_id, g.c, h.correction_id AS replaces
        FROM given AS g JOIN met AS m USING (line)
        LEFT JOIN had AS h ON (h.first_reject_id, coalesce((h.c).column, '')) = (m.first_reject_id, coalesce((g.c).column, ''))
        WHERE h.correction_id IS NULL OR (h.c).value IS DISTINCT FROM (g.c).value
    ), replaced AS (
        UPDATE winnow._correction SET state = 'replaced', ended_by = who, ended_at = statement_timestamp()
        WHERE correction_id = ANY (ARRAY(SELECT replaces FROM news WHERE replaces IS NOT NULL))
    ), made AS (
        INSERT INTO winnow._correction (first_reject_id, row_number, owner, target, source, state, column_name, old_value, new_value,
            why, made_by, first_made, columns, column_forms, delivered, record, added_digest, paths, paths_suffice, repeats)
        SELECT first_reject_id, (c).row, (SELECT owner FROM winnow._scope WHERE name = of_target), of_target, of_source, 'standing',
               (c).column, coalesce((c).added_value, (c).delivered ->> (c).column), (c).value, (c).why, who, (c).first_made,
               d.names, repeat('s', cardinality(d.names)),
               CASE WHEN (c).delivered IS NOT NULL THEN d.values END, (c).record, (c).added, (c).paths, (c).paths_suffice IS TRUE, (c).repeats
        FROM news, LATERAL (SELECT coalesce(array_agg(key), '{}') AS names, coalesce(array_agg(value), '{}') AS values
                            FROM jsonb_each_text((c).delivered)) AS d
        ORDER BY line, place RETURNING 1)
    SELECT count(*) FROM made
$$;
