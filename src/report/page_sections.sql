
-- The tables of the page. In one that is long enough to be folded, what needs attention comes first.
-- report/html.h says what their columns' names mean.

CREATE FUNCTION winnow._page_targets(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (_tone text, "Table" text, "!" text, "+" text, "Read" numeric, "Added" numeric, "Left out" numeric, "Set aside" numeric,
               "Merged" numeric, "Rejected" numeric, "There already" numeric, "Not saved" numeric, "Loaded" numeric, "%" float8)
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN broke IS NOT NULL THEN 'bad' ELSE 'good' END, target, broke, winnow._page_about(first),
           read, nullif(added, 0), nullif(deleted, 0), nullif(moved, 0), nullif(merged, 0), rejected, nullif(unchanged, 0), nullif(lost, 0), loaded,
           least(loaded / nullif(read + added, 0), 1)
    FROM (SELECT target, min(input_id) AS first, min(r.status) FILTER (WHERE r.error IS NOT NULL) AS broke,
                 sum(i.rows_read) AS read, sum(i.rows_added) AS added, sum(i.rows_deleted) AS deleted, sum(i.rows_moved) AS moved,
                 sum(i.rows_rejected) AS rejected, sum(i.rows_unchanged) AS unchanged, sum(i.rows_loaded) AS loaded,
                 sum(i.rows_merged) AS merged, sum(i.rows_rolled_back + i.unexplained) AS lost, count(*) OVER () AS targets
          FROM winnow._input AS i JOIN winnow._run AS r USING (run_id) WHERE input_id = ANY (inputs) GROUP BY target) AS t
    WHERE targets > 4 ORDER BY broke IS NULL, rejected DESC, first
$$;

-- A target is left out if any of its inputs was not measured.
CREATE FUNCTION winnow._page_changes(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE ("Table" text, "+" text, "Inserted" numeric, "Updated" numeric, "Removed" numeric) LANGUAGE sql STABLE AS $$
    SELECT target, CASE WHEN bool_or(emptied AND rows_removed > 0) THEN 'its rows were replaced' END,
           sum(rows_inserted), sum(rows_updated), sum(rows_removed)
    FROM winnow._input LEFT JOIN winnow._evidence USING (input_id) WHERE input_id = ANY (inputs) GROUP BY target
    HAVING bool_and(rows_inserted IS NOT NULL) AND sum(rows_inserted + rows_updated + rows_removed) > 0
    ORDER BY sum(rows_removed) DESC, min(input_id)
$$;

CREATE FUNCTION winnow._page_unreached(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (_tone text, "Table" text) LANGUAGE sql STABLE AS $$
    SELECT 'bad', target FROM winnow._log AS l
    WHERE run_id IN (SELECT max(run_id) FROM winnow._run WHERE run_id = ANY (runs) GROUP BY scope)
      AND message = 'the run ended before it reached this target'
    GROUP BY target ORDER BY min(log_id)
$$;

CREATE FUNCTION winnow._page_totals(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (_tone text, "Amount" text, "!" text, "+" text[], "Read" numeric, "Changed by fixes" numeric, "Added" numeric,
               "Changed by rules" numeric, "Left out" numeric, "Set aside" numeric, "Merged" numeric, "Rejected" numeric, "There already" numeric,
               "Changed in the table" numeric, "Loaded" numeric, "+held" text)
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN difference <> 0 THEN 'bad' WHEN unreadable > 0 THEN 'warn' WHEN difference = 0 THEN 'good' END, target || '.' || name,
           CASE WHEN difference > 0 THEN difference || ' more than expected' WHEN difference < 0 THEN -difference || ' less than expected'
                WHEN difference = 0 THEN 'as expected' END,
           array_remove(ARRAY[
               'the old system has ' || expected || ', by ' || expected_by,
               CASE WHEN unreadable > 0 THEN to_char(unreadable, 'FM999,999,999,999') || ' unreadable, and in no sum' END,
               CASE WHEN unreadable_as_read > unreadable
                    THEN to_char(unreadable_as_read - unreadable, 'FM999,999,999,999') || ' delivered as no number, and since mended'
                         || CASE WHEN fixed <> 0 OR adjusted <> 0 THEN ', which counts as a change' ELSE '' END END,
               CASE WHEN read IS NULL THEN 'measured only after the rules' END], NULL),
           read + zero, nullif(fixed, 0) + zero, nullif(added, 0) + zero, nullif(adjusted, 0) + zero, zero - nullif(deleted, 0),
           zero - nullif(moved, 0), zero - nullif(merged, 0), zero - nullif(rejected, 0), zero - nullif(unchanged, 0), nullif(altered, 0) + zero, loaded + zero,
           CASE WHEN in_target = loaded THEN 'matches the table' END
    FROM winnow._control_totals(inputs) WITH ORDINALITY,
         -- Adding this gives each amount of a line the same decimals.
         round(0, greatest(scale(read), scale(fixed), scale(adjusted), scale(rejected), scale(loaded), 0)) AS zero
    ORDER BY (difference <> 0) IS NOT TRUE, unreadable = 0, ordinality
$$;

-- Findings of one severity by check, in words, with examples from the first input that had any.
CREATE FUNCTION winnow._page_findings(inputs bigint[], of_severity text)
RETURNS TABLE (target text, reason text, code text, examples text[], findings numeric, rejects numeric)
LANGUAGE sql STABLE AS $$
    SELECT n.target, coalesce(n.path || ' ' || k.words, w.words, concat(n.path || ' ', 'fails the check ', n."check")), n.code,
           ARRAY(SELECT concat(file || ', ', CASE count(*) WHEN 1 THEN 'row ' ELSE 'rows ' END,
                               string_agg(number::text, ', ' ORDER BY number), ': ',
                               substr(example, CASE WHEN starts_with(example, n.path || ': ') THEN length(n.path) + 3 ELSE 1 END))
                 FROM (SELECT coalesce(b.name, CASE WHEN i.input_id <> e.input_id THEN i.target || '.' || i.source END) AS file, example,
                              coalesce(parent_row, x.number) AS number
                       FROM winnow._reason AS e CROSS JOIN unnest(examples, example_rows) AS x (example, number)
                       LEFT JOIN winnow._parent_row AS p ON (p.input_id, p.row_number) = (e.input_id, x.number)
                       LEFT JOIN winnow._input AS i ON i.input_id = coalesce(parent_input_id, e.input_id)
                       LEFT JOIN winnow._batch AS b USING (batch_id)
                       WHERE (e.input_id, e.severity, e.kind) = (n.first, of_severity, n.kind)
                         AND (e."check", e.path, e.code) IS NOT DISTINCT FROM (n."check", n.path, n.code)
                       ORDER BY x.number LIMIT 3) AS first_few
                 GROUP BY file, example ORDER BY min(number)),
           n.findings, n.rejects
    FROM (SELECT target, "check", path, kind, code, min(input_id) AS first, sum(findings) AS findings, sum(rejects) AS rejects
          FROM winnow._reason JOIN winnow._input USING (input_id)
          WHERE input_id = ANY (inputs) AND severity = of_severity AND rows_read + rows_added > 0 GROUP BY 1, 2, 3, 4, 5) AS n
    LEFT JOIN (VALUES ('required', 'is missing'), ('type', 'is not valid'), ('pattern', 'has the wrong form'),
                      ('minimum', 'is too low'), ('maximum', 'is too high'), ('min_length', 'is too short'),
                      ('max_length', 'is too long'), ('enum', 'is not an allowed value'), ('unique', 'is repeated'),
                      ('references', 'refers to a missing row'), ('precision', 'has too many digits'),
                      ('unmapped', 'has no entry in its value map')) AS k (kind, words) USING (kind)
    LEFT JOIN (VALUES ('malformed', 'the record is malformed'),
                      ('reject_together', 'another row of its group was rejected')) AS w (kind, words) ON w.kind = n.kind
$$;

CREATE FUNCTION winnow._page_matches(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (_group text, "Row" text, "+" text, "Merged into" text, "+of" text, "By the match" text) LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN (SELECT winnow._page_has_many(inputs)) THEN target END, source_key, 'from ' || source, survivor_key,
           coalesce('from ' || survivor_source, 'in the table'), name
    FROM winnow._matched JOIN winnow._input USING (input_id) WHERE input_id = ANY (inputs)
    ORDER BY target, survivor_source, survivor_key, source, source_key LIMIT 1000
$$;

CREATE FUNCTION winnow._page_causes(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (_tone text, "Rejected row" text, "!" text, "+" text, "Rows that wait" numeric, "%" float8, "+in" text)
LANGUAGE sql STABLE AS $$
    SELECT 'warn', concat(coalesce(b.name, c.target || '.' || c.source), ', row ', c.row_number),
           CASE WHEN c.state NOT IN ('open', 'provisional') THEN replace(c.state, '_', ' ') END,
           (SELECT string_agg(message, '; ') FROM unnest(c.findings) WHERE severity = 'error'),
           w.rows, w.rows / max(w.rows) OVER (), 'in ' || w.targets
    FROM (SELECT caused_by, sum(count) AS rows, string_agg(target, ', ' ORDER BY target) AS targets
          FROM (SELECT caused_by, target, count(*) FROM winnow._reject WHERE input_id = ANY (inputs) AND caused_by IS NOT NULL
                GROUP BY 1, 2) AS t
          GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 1000) AS w
    JOIN winnow._reject AS c ON c.reject_id = w.caused_by JOIN winnow._input USING (input_id) LEFT JOIN winnow._batch AS b USING (batch_id)
    ORDER BY w.rows DESC, c.reject_id
$$;

CREATE FUNCTION winnow._page_reasons(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (_group text, _tone text, "Reason" text, "!" text, "+" text[], "Rows" numeric, "%" float8, "+also" text)
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN (SELECT winnow._page_has_many(inputs)) THEN target END, 'warn', reason, code, examples, rejects,
           rejects / nullif(max(rejects) OVER (), 0),
           'and ' || to_char(nullif(findings - rejects, 0), 'FM999,999,999,999') || ' under another reason'
    FROM winnow._page_findings(inputs, 'error')
    ORDER BY sum(rejects) OVER (PARTITION BY target) DESC, target, rejects DESC, reason
$$;

CREATE FUNCTION winnow._page_warnings(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (_group text, "Warning" text, "!" text, "+" text[], "Times" numeric) LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN (SELECT winnow._page_has_many(inputs)) THEN target END, reason, code, examples, findings
    FROM winnow._page_findings(inputs, 'warning')
    ORDER BY sum(findings) OVER (PARTITION BY target) DESC, target, findings DESC, reason
$$;

-- Nothing, while every reject is as the run left it.
CREATE FUNCTION winnow._page_standing(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE ("State" text, "Rows" bigint) LANGUAGE sql STABLE AS $$
    WITH counted AS (SELECT state, count(*) FROM winnow._reject WHERE input_id = ANY (inputs) GROUP BY state)
    SELECT words, sum(count)::bigint FROM counted
    JOIN unnest('{open,provisional,fixed,reprocessed,written_off,superseded,undone}'::text[],
                ARRAY['Still open', 'Still open', 'Fixed, and waiting to be run again', 'Passed when they were run again',
                      'Written off', 'Read again by a later run, which accounts for them', 'Closed, as the run was undone']) WITH ORDINALITY AS w (state, words, place)
        USING (state)
    WHERE EXISTS (SELECT FROM counted WHERE state NOT IN ('open', 'provisional')) GROUP BY words ORDER BY min(place)
$$;

CREATE FUNCTION winnow._page_files(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (_tone text, "File" text, "!" text, "+" text, "For" text, "Now" text) LANGUAGE sql STABLE AS $$
    SELECT 'bad', name, code, concat('line ' || line || ': ', message), target || '.' || source, state
    FROM winnow._batch
    WHERE run_id = ANY (runs) AND state IN ('cancelled', 'blocked', 'discarded')
       OR batch_id IN (SELECT i.batch_id FROM winnow._input AS i JOIN winnow._evidence AS e USING (input_id)
                       WHERE input_id = ANY (inputs) AND NOT saved AND rows_read = 0
                         AND e.checksum IS DISTINCT FROM repeat('0', 16))    -- that of no rows
    ORDER BY batch_id
$$;

CREATE FUNCTION winnow._page_events(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (_tone text, "Step" text, "+" text[], "Action" text, "Outcome" text, "Rows" bigint, "Took" interval)
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN e.error IS NOT NULL THEN 'bad' END, event, array_remove(ARRAY[d.description, e.error], NULL),
           CASE e.action WHEN 'run' THEN 'loads' WHEN 'validate' THEN 'rehearses' WHEN 'review' THEN 'asks for a review'
                         WHEN 'call' THEN 'runs a statement' ELSE 'runs a program' END,
           CASE e.status WHEN 'partial' THEN 'done, with rejects' WHEN 'succeeded' THEN 'done' ELSE e.status END, nullif(rows, 0), e.duration
    FROM winnow._event_run AS e JOIN winnow._run AS r USING (run_id)
    LEFT JOIN (winnow._event AS d JOIN winnow._scope AS s ON s.name = d.interface)
        ON (d.interface, d.name, s.owner) = (e.interface, e.event, r.owner)
    WHERE run_id = run ORDER BY position
$$;

-- The last try of each.
CREATE FUNCTION winnow._page_gates(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (_tone text, "Validation" text, "!" text, "+" text, "When" text, "Rows found" bigint, "Took" interval)
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN passed THEN 'good' WHEN disposition = 'consider_complete' THEN 'warn' ELSE 'bad' END, regexp_replace(object, '^public\.', ''),
           CASE WHEN passed THEN 'passed' WHEN disposition = 'consider_complete' THEN 'found the work complete' ELSE 'failed' END,
           (SELECT comment FROM winnow._validation AS v JOIN winnow._scope AS s ON s.name = v.scope
            WHERE (concat_ws('.', v.scope, nullif(event, '')), v.object, v.timing) = (last.scope, last.object, last.timing)
              AND s.owner = (SELECT owner FROM winnow._run WHERE run_id = last.run_id)),
           CASE timing WHEN 'pre' THEN 'before ' ELSE 'after ' END || scope, rows, duration
    FROM (SELECT DISTINCT ON (scope, object, timing) * FROM winnow._gate WHERE run_id = ANY (runs)
          ORDER BY scope, object, timing, gate_id DESC) AS last
    ORDER BY passed, gate_id
$$;

CREATE FUNCTION winnow._page_rules(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (_group text, _tone text, "Rule" text, "!" text, "+" text, "Effect" text, "Rows" bigint, "Took" interval)
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN source IS NULL THEN target || ', once loaded' ELSE target || ', from ' || source END,
           CASE WHEN status = 'failed' THEN 'bad' WHEN status <> 'not_run' THEN 'warn' END,
           CASE type WHEN 'fix' THEN 'Fixes' WHEN 'write_off' THEN 'Write-offs' ELSE name END,
           CASE status WHEN 'succeeded' THEN flag WHEN 'not_run' THEN 'did not finish' ELSE status END, description,
           CASE type WHEN 'update' THEN 'changes values' WHEN 'insert' THEN 'adds rows' WHEN 'delete' THEN 'leaves rows out'
                     WHEN 'move' THEN 'sets rows aside' WHEN 'fix' THEN 'repeats earlier fixes'
                     WHEN 'write_off' THEN 'repeats write-offs' ELSE 'runs a procedure' END,
           CASE status WHEN 'succeeded' THEN rows END, CASE status WHEN 'succeeded' THEN duration END
    FROM winnow._rule_lines(inputs)
    JOIN (SELECT target, min(input_id) AS first FROM winnow._input WHERE input_id = ANY (inputs) GROUP BY 1) AS t USING (target)
    ORDER BY bool_or(status = 'failed') OVER (PARTITION BY target) DESC,
             count(flag) OVER (PARTITION BY target) > 0 AND count(*) OVER () > 24 DESC, first, source NULLS LAST,
             priority NULLS FIRST, name COLLATE "C"
$$;

-- A few rows of each audit's sample, with a few of their columns: the changed ones for certain.
CREATE FUNCTION winnow._page_samples(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (_group text, _about text, _tone text, "Row" text, "=Values" text[], "+" text, "Mark" text, "!" text, "+by" text)
LANGUAGE sql STABLE AS $$
    WITH mark AS MATERIALIZED (SELECT * FROM winnow._page_marks(inputs))
    SELECT concat(a.target, ': ', a.name),
           concat(rtrim(a.description, '.') || '. ', to_char(a.size, 'FM999,999,999,990'), ' sampled of ', to_char(a.rows, 'FM999,999,999,990'),
                  CASE a.rows WHEN 1 THEN ' row' ELSE ' rows' END, ' of rule ' || a.rule,
                  '; ' || nullif(m.right, 0) || ' marked right', '; ' || nullif(m.wrong, 0) || ' marked wrong',
                  CASE WHEN a.size > 5 THEN '; 5 shown' END),
           CASE s.verdict WHEN 'wrong' THEN 'bad' ELSE 'good' END, s.row_number::text,
           ARRAY(SELECT unnest(ARRAY[name, left(old, 80), left(new, 80), CASE WHEN changed THEN '' END])
                 FROM (SELECT name, CASE WHEN s.before IS NULL THEN new ELSE old END AS old, new, place,
                              s.before IS NOT NULL AND s.after IS NOT NULL AND old IS DISTINCT FROM new AS changed
                       FROM unnest(s.columns, s.before, s.after) WITH ORDINALITY AS c (name, old, new, place)
                       ORDER BY changed DESC, place LIMIT 8) AS shown ORDER BY place),
           CASE WHEN s.sample_id IS NULL THEN 'No rows to show.' END, NULL, s.verdict,
           CASE WHEN s.verdict IS NOT NULL THEN concat(s.marked_by, ', in run ' || s.marked_in, ': ' || s.comment) END
    FROM (SELECT target, d.name, d.rule, min(description) AS description, sum(sample_size) AS size, sum(d.rows) AS rows,
                 array_agg(audit_id) AS ids, min(audit_id) AS first
          FROM winnow._audited AS d JOIN winnow._input USING (input_id) WHERE input_id = ANY (inputs) GROUP BY target, d.source, 2, 3) AS a
    CROSS JOIN LATERAL (SELECT count(*) FILTER (WHERE verdict = 'right') AS right, count(*) FILTER (WHERE verdict = 'wrong') AS wrong
                        FROM mark WHERE audit_id = ANY (a.ids)) AS m
    LEFT JOIN LATERAL (SELECT sample_id, row_number, before, after, columns, k.verdict, k.comment, k.marked_by, k.marked_in
                       FROM winnow._sample JOIN winnow._audited USING (audit_id) LEFT JOIN mark AS k USING (audit_id, sample_id)
                       WHERE audit_id = ANY (a.ids)
                       ORDER BY k.verdict DESC NULLS LAST, hashint8(coalesce(row_number, sample_id)) LIMIT 5) AS s ON true
    ORDER BY m.wrong > 0 DESC, a.first, s.verdict DESC NULLS LAST, s.sample_id
$$;

-- Those of this run's rejects, and the earlier ones that were in force for it. One decision is one line.
CREATE FUNCTION winnow._page_corrections(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (_group text, "Decision" text, "!" text, "+" text, "=Change" text[], "By" text, "+when" text, "Rows" bigint)
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN (SELECT winnow._page_has_many(inputs)) THEN target END,
           CASE WHEN column_name IS NULL THEN 'Written off' ELSE 'Fixed' END || CASE count(*) WHEN 1 THEN ', row ' || min(row_number) ELSE '' END,
           nullif(nullif(c.state, 'standing'), 'once'), why,
           CASE WHEN column_name IS NOT NULL THEN ARRAY[
               column_name, CASE WHEN min(old_value) IS DISTINCT FROM max(old_value) THEN '(various)' ELSE left(min(old_value), 80) END,
               left(new_value, 80), ''] END,
           made_by, concat(winnow._page_time(made_at), '; first made by ' || first_made), count(*)
    FROM winnow._correction AS c, winnow._run AS r
    WHERE r.run_id = run AND (target, source, c.owner) IN (
              SELECT target, source, owner FROM winnow._input JOIN winnow._run USING (run_id) WHERE input_id = ANY (inputs))
      AND (c.run_id = ANY (runs) OR made_at <= r.started_at AND coalesce(ended_at, 'infinity') > r.started_at + coalesce(r.duration, '0'))
    GROUP BY target, column_name, new_value, why, made_by, made_at, first_made, c.state ORDER BY target, min(correction_id) LIMIT 1000
$$;

-- An interface's first run, if it has one scope, follows that scope's rehearsals.
CREATE FUNCTION winnow._page_trend(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (_tone text, "Run" text, "!" text, "+" text, "Read" bigint, "Loaded" bigint, "There already" bigint,
               "Rejected" bigint, "%" float8, "Took" interval)
LANGUAGE sql STABLE AS $$
    WITH subject AS (
        SELECT coalesce((SELECT max(c.run_id) FROM winnow._run AS c
                         WHERE c.parent_run_id = run AND c.run_id = ANY (runs) AND r.kind = 'interface'
                           AND NOT EXISTS (SELECT FROM winnow._run AS e WHERE e.scope = r.scope AND e.run_id < run)
                         HAVING count(DISTINCT c.scope) = 1), run) AS this
        FROM winnow._run AS r WHERE r.run_id = run)
    SELECT CASE WHEN error IS NOT NULL THEN 'bad' ELSE 'warn' END || CASE run_id WHEN this THEN ' this' ELSE '' END,
           concat(CASE WHEN kind = 'reprocess' THEN 'Reprocessing ' WHEN kind = 'undo' THEN 'Undo ' WHEN dry_run THEN 'Rehearsal ' ELSE 'Run ' END, run_id,
                  CASE run_id WHEN this THEN ' (this one)' END),
           CASE WHEN undone_by IS NOT NULL THEN 'undone' WHEN status NOT IN ('succeeded', 'partial') THEN status END, winnow._page_time(started_at), rows_read, rows_loaded,
           nullif(rows_unchanged, 0), rows_rejected, rows_rejected::float8 / nullif(max(rows_rejected) OVER (), 0), duration
    FROM (SELECT *, count(*) OVER () AS shown FROM (
              SELECT e.*, this FROM subject, winnow._run AS r, LATERAL (
                  SELECT * FROM winnow._run AS e WHERE (e.scope, e.owner) = (r.scope, r.owner) AND e.run_id <= this
                    AND (e.run_id = this OR e.kind NOT IN ('rule', 'undo') AND e.status <> 'skipped') ORDER BY e.run_id DESC LIMIT 12) AS e
              WHERE r.run_id = this) AS last) AS counted
    WHERE shown > 1 ORDER BY run_id
$$;

CREATE FUNCTION winnow._page_inputs(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE ("Input" text, "+" text, "Rows" bigint, "Checksum" text) LANGUAGE sql STABLE AS $$
    SELECT coalesce(b.name, (SELECT d.definition ->> 'origin' FROM jsonb_to_recordset(items) AS d (kind text, name text, definition jsonb)
                             WHERE (d.kind, d.name) = ('source', i.source) AND r.kind <> 'reprocess'), 'rejected rows'),
           'for ' || i.target, i.rows_read,
           coalesce('XXH3 ' || CASE WHEN b.name IS NULL OR r.kind = 'reprocess' THEN e.checksum END, 'SHA-256 ' || file_checksum, 'not read to its end')
    FROM winnow._input AS i JOIN winnow._run AS r USING (run_id) JOIN winnow._evidence AS e USING (input_id)
    JOIN winnow._definition USING (definition_id) LEFT JOIN winnow._batch AS b USING (batch_id)
    WHERE input_id = ANY (inputs) AND i.source <> '' AND r.kind <> 'rule' ORDER BY input_id LIMIT 1000
$$;
