-- A feed over time.

/*
 * A target's last deliveries up to an input: its origins in one run, or one file, with what the
 * target's rules did after them. A count is unusual if it is over three times, or for the rows read
 * under a third of, the median of the 5 to 20 deliveries before it, by more than ten rows.
 */
CREATE FUNCTION winnow._deliveries(of_target text, of_owner regrole, up_to bigint, last integer)
RETURNS TABLE (run_id bigint, batch_id bigint, file text, started_at timestamptz, rows_read bigint, rows_inserted bigint,
               rows_updated bigint, rows_removed bigint, rows_rejected bigint, unusual text)
LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    WITH input AS (
        SELECT i.*, r.started_at, count(*) FILTER (WHERE i.batch_id IS NOT NULL) OVER (PARTITION BY i.run_id ORDER BY i.input_id) AS nth
        FROM winnow.inputs AS i JOIN winnow.runs AS r USING (run_id)
        WHERE i.target = of_target AND i.input_id <= up_to AND i.saved AND r.owner = of_owner AND r.kind = 'target' AND r.undone_by IS NULL
    ), delivery AS MATERIALIZED (
        SELECT row_number() OVER (ORDER BY min(input_id) DESC) AS age, run_id, max(batch_id) AS batch_id, min(started_at) AS started_at,
               ARRAY[sum(rows_read), sum(rows_inserted), sum(rows_updated), sum(rows_removed), sum(rows_rejected)]::bigint[] AS counts
        FROM input GROUP BY run_id, nth ORDER BY 1 LIMIT last + 20::bigint)
    SELECT d.run_id, d.batch_id, (SELECT b.name FROM winnow.batches AS b WHERE b.batch_id = d.batch_id), d.started_at,
           counts[1], counts[2], counts[3], counts[4], counts[5],
           (SELECT string_agg(format('%s %s, usually about %s', c.rows, c.word, u.median), '; ' ORDER BY c.n)
            FROM ROWS FROM (unnest(d.counts), unnest('{read,inserted,updated,removed,rejected}'::text[])) WITH ORDINALITY AS c (rows, word, n),
                 LATERAL (SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY e.counts[c.n]) AS median FROM delivery AS e
                          WHERE e.age BETWEEN d.age + 1 AND d.age + 20 HAVING count(e.counts[c.n]) >= 5) AS u
            WHERE c.rows > 3 * u.median + 10 OR c.word = 'read' AND 3 * (c.rows + 10) < u.median)
    FROM delivery AS d WHERE d.age <= last ORDER BY d.age DESC;
END;

CREATE FUNCTION winnow.deliveries(target text, last integer = 30)
RETURNS TABLE (run_id bigint, batch_id bigint, file text, started_at timestamptz, rows_read bigint, rows_inserted bigint,
               rows_updated bigint, rows_removed bigint, rows_rejected bigint, unusual text)
LANGUAGE sql STRICT
BEGIN ATOMIC
    SELECT d.* FROM winnow.targets AS t, winnow._deliveries(t.name, t.owner, 9223372036854775807, last) AS d WHERE t.name = target;
END;
COMMENT ON FUNCTION winnow.deliveries IS
    'A target''s last saved deliveries, oldest first: what each did to the table, and whether that was far from the usual.';
