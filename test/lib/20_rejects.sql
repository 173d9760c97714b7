-- The open reject of a target that has this row number.
CREATE FUNCTION t.reject(of_target text, number bigint) RETURNS bigint LANGUAGE sql AS $$
SELECT max(reject_id) FROM winnow.rejects
WHERE target = of_target AND row_number = number AND state IN ('open', 'fixed', 'provisional')
$$;

-- A target's open rejects, as '2 fixed, 3 open'.
CREATE FUNCTION t.open_rejects(of_target text) RETURNS text LANGUAGE sql AS $$
SELECT coalesce(string_agg(row_number || ' ' || state, ', ' ORDER BY row_number, reject_id), '') FROM winnow.rejects
WHERE target = of_target AND state IN ('open', 'fixed', 'provisional')
$$;

-- Reprocesses a scope, and gives the outcome, as t.run does.
CREATE FUNCTION t.reprocess(scope text) RETURNS text LANGUAGE sql AS $$
SELECT concat_ws(' - ', t.outcome(run), run.error) FROM winnow.reprocess(scope) AS run
$$;
