-- Undoes a scope's last run that still stands, and says what that did to the tables.
CREATE FUNCTION t.undo(of_scope text) RETURNS text LANGUAGE sql AS $$
SELECT format('removed %s, updated %s, inserted %s', rows_removed, rows_updated, rows_inserted)
FROM winnow.undo((SELECT max(run_id) FROM winnow.runs
                  WHERE scope = of_scope AND kind <> 'undo' AND undone_by IS NULL AND NOT dry_run AND status <> 'skipped'))
$$;

-- Why a run cannot be undone, without the runs' numbers.
CREATE FUNCTION t.refusal(run_id bigint) RETURNS text LANGUAGE sql AS $$
SELECT regexp_replace(replace(t.error(format('SELECT winnow.undo(%s)', run_id)), format('run %s cannot be undone: ', run_id), ''),
                      'run \d+', 'run N', 'g')
$$;
