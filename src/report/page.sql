
CREATE FUNCTION winnow.report(run_id bigint) RETURNS text
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_report';
COMMENT ON FUNCTION winnow.report IS 'A run as one HTML page to sign off, with no script and nothing to fetch.';

CREATE FUNCTION winnow._page_time(moment timestamptz) RETURNS text LANGUAGE sql STABLE
RETURN to_char(moment, 'FMDD Mon YYYY, HH24:MI TZ');

-- Has the page more than one target? Then their lines need headings.
CREATE FUNCTION winnow._page_has_many(inputs bigint[]) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT count(DISTINCT target) > 1 FROM winnow._input WHERE input_id = ANY (inputs)
$$;

-- The description that an input's target had.
CREATE FUNCTION winnow._page_about(input bigint) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT jsonb_path_query_first(items, '$[*] ? (@.kind == "target").definition.description') #>> '{}'
    FROM winnow._evidence JOIN winnow._definition USING (definition_id) WHERE input_id = input
$$;

-- The marks of some inputs' sampled rows. One with none takes the last that an earlier run's sample of the same values got.
CREATE FUNCTION winnow._page_marks(inputs bigint[])
RETURNS TABLE (audit_id bigint, sample_id bigint, verdict text, comment text, marked_by text, marked_in bigint)
LANGUAGE sql STABLE AS $$
    WITH audit AS NOT MATERIALIZED (
        SELECT audit_id, input_id, run_id, owner, target, coalesce(d.source, '') AS source, name, d.columns
        FROM winnow._audited AS d JOIN winnow._input USING (input_id) JOIN winnow._run USING (run_id)
    ), marked AS MATERIALIZED (
        SELECT a.audit_id AS ours, e.run_id, s.*
        FROM audit AS a JOIN audit AS e USING (owner, target, source, name, columns) JOIN winnow._sample AS s ON s.audit_id = e.audit_id
        WHERE a.input_id = ANY (inputs) AND e.audit_id <= a.audit_id AND s.marked_at IS NOT NULL)
    SELECT DISTINCT ON (s.sample_id) s.audit_id, s.sample_id, m.verdict, m.comment, m.marked_by,
           CASE WHEN m.sample_id <> s.sample_id THEN m.run_id END
    FROM winnow._sample AS s
    JOIN marked AS m ON (m.ours, concat(m.before, '>', m.after)) = (s.audit_id, concat(s.before, '>', s.after))
    WHERE s.audit_id = ANY (ARRAY(SELECT DISTINCT ours FROM marked)) AND (m.sample_id = s.sample_id OR m.audit_id < s.audit_id)
    ORDER BY s.sample_id, m.sample_id DESC
$$;

-- Each _page_ function from here on takes the run, and the inputs and runs of its subject.

CREATE FUNCTION winnow._page_run(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (run_id bigint, scope text, status text, error text, started text, duration interval, started_by text,
               database text, rehearsal boolean, targets bigint, read bigint, added bigint, deleted bigint, moved bigint,
               rejected bigint, unchanged bigint, loaded bigint, saved bigint, unsaved bigint, unexplained bigint,
               files_lost bigint, description text, definitions text, accepted text, declined text, merged bigint,
               removed bigint, is_undo boolean, undone_by bigint)
LANGUAGE sql STABLE AS $$
    SELECT r.run_id, r.scope, r.status, r.error, winnow._page_time(r.started_at), r.duration, r.started_by, current_database(),
           r.dry_run OR n.rehearsed IS TRUE, n.targets, n.read, n.added, n.deleted, n.moved, n.rejected, n.unchanged, n.loaded,
           n.saved, n.unsaved, n.unexplained, (SELECT count(*) FROM winnow._page_files(run, inputs, runs)),
           coalesce((SELECT winnow._page_about(min(input_id)) FROM winnow._input WHERE run_id = run),
                    (SELECT i.description FROM winnow._interface AS i JOIN winnow._scope AS s USING (name)
                     WHERE (name, s.owner) = (r.scope, r.owner))),
           (SELECT CASE count(*) WHEN 1 THEN min(hash) ELSE encode(sha256(string_agg(hash, '' ORDER BY hash COLLATE "C")::bytea), 'hex') END
            FROM (SELECT DISTINCT hash FROM winnow._evidence JOIN winnow._definition USING (definition_id)
                  WHERE input_id = ANY (inputs)) AS used),
           v.accepted, v.declined, n.merged, n.removed, r.kind = 'undo', r.undone_by
    FROM winnow.runs AS r,
    LATERAL (SELECT bool_and(o.dry_run) AS rehearsed, count(DISTINCT target) AS targets, sum(i.rows_read)::bigint AS read,
                    sum(i.rows_added)::bigint AS added, sum(i.rows_deleted)::bigint AS deleted, sum(i.rows_moved)::bigint AS moved,
                    sum(i.rows_rejected)::bigint AS rejected, sum(i.rows_unchanged)::bigint AS unchanged,
                    sum(i.rows_loaded)::bigint AS loaded, (sum(i.rows_loaded) FILTER (WHERE i.saved))::bigint AS saved,
                    sum(i.rows_rolled_back)::bigint AS unsaved, sum(abs(i.unexplained))::bigint AS unexplained,
                    sum(i.rows_merged)::bigint AS merged, sum(i.rows_removed)::bigint AS removed
             FROM winnow._input AS i JOIN winnow._run AS o USING (run_id) WHERE input_id = ANY (inputs)) AS n,
    LATERAL (SELECT string_agg(words, '; ' ORDER BY review_id) FILTER (WHERE decision LIKE 'accept%') AS accepted,
                    string_agg(words, '; ' ORDER BY review_id) FILTER (WHERE decision LIKE 'decline%') AS declined
             FROM winnow._review AS w, concat(decided_by, ', ', winnow._page_time(decided_at), ': ' || why) AS words
             WHERE w.run_id IN (run, r.parent_run_id, (SELECT p.parent_run_id FROM winnow._run AS p WHERE p.run_id = r.parent_run_id))
               AND (SELECT owner FROM winnow._run AS o WHERE o.run_id = w.run_id) = r.owner) AS v
    WHERE r.run_id = run
$$;

-- The deliveries of a page's targets until its run, for those that have had a few.
CREATE FUNCTION winnow._page_feed(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (chart text, label text, is_this boolean, inserted bigint, updated bigint, removed bigint, rejected bigint, unusual text)
LANGUAGE sql STABLE AS $$
    SELECT target, label, is_this, rows_inserted, rows_updated, rows_removed, rows_rejected, unusual
    FROM (SELECT t.target, t.first, d.*, count(*) OVER (PARTITION BY t.target) AS shown, d.run_id = ANY (runs) AS is_this,
                 concat_ws(', ', winnow._page_time(d.started_at), 'run ' || d.run_id, d.file) AS label
          FROM (SELECT target, owner, min(input_id) AS first, max(input_id) AS last FROM winnow._input JOIN winnow._run USING (run_id)
                WHERE input_id = ANY (inputs) AND saved GROUP BY 1, 2) AS t,
               winnow._deliveries(t.target, t.owner, t.last, 60) WITH ORDINALITY AS d
          WHERE d.rows_inserted IS NOT NULL) AS f
    WHERE shown >= 3 ORDER BY first, ordinality
$$;

-- What to point out, each with the section that has the details.
CREATE FUNCTION winnow._page_notes(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (section text, count bigint, one text, many text) LANGUAGE sql STABLE AS $$
    SELECT section, count::bigint, one, many
    FROM (SELECT count(*) FILTER (WHERE flag LIKE '%development%') AS developing,
                 count(*) FILTER (WHERE flag LIKE '%no rows%') AS idle, count(*) FILTER (WHERE status = 'skipped') AS skipped
          FROM winnow._rule_lines(inputs)) AS r,
    LATERAL (VALUES
        ('cover', (SELECT count(*) FROM winnow._input JOIN winnow._evidence USING (input_id)
                   WHERE input_id = ANY (inputs) AND checksum IS NULL AND rows_rolled_back > 0 AND source <> ''),
         'input broke off, so the counts may not have all its rows', 'inputs broke off, so the counts may not have all their rows'),
        ('unreached', (SELECT count(*) FROM winnow._page_unreached(run, inputs, runs)), 'table was not reached', 'tables were not reached'),
        ('reasons', (SELECT count(*) FROM winnow._reject WHERE input_id = ANY (inputs) AND state IN ('open', 'provisional')),
         'rejected row is still open', 'rejected rows are still open'),
        ('causes', (SELECT count(*) FROM winnow._reject WHERE input_id = ANY (inputs) AND state IN ('open', 'provisional') AND caused_by IS NOT NULL),
         'of them only waits for another row', 'of them only wait for other rows'),
        ('feed', (SELECT count(*) FROM winnow._page_feed(run, inputs, runs) WHERE is_this AND unusual IS NOT NULL),
         'delivery is far from the usual', 'deliveries are far from the usual'),
        ('gates', (SELECT count(*) FROM winnow._page_gates(run, inputs, runs) WHERE _tone = 'bad'), 'validation failed', 'validations failed'),
        ('samples', (SELECT count(*) FROM winnow._page_marks(inputs) WHERE verdict = 'wrong'),
         'sampled row is marked wrong', 'sampled rows are marked wrong'),
        ('totals', (SELECT count(*) FROM winnow._control_totals(inputs) WHERE difference <> 0),
         'total differs from the old system''s figure', 'totals differ from the old system''s figures'),
        ('totals', (SELECT sum(unreadable) FROM winnow._control_totals(inputs) WHERE strpos(name, ': ') = 0),
         'amount could not be read, and is in no total', 'amounts could not be read, and are in no total'),
        ('warnings', (SELECT sum(findings) FROM winnow._reason WHERE input_id = ANY (inputs) AND severity = 'warning'),
         'warning was raised', 'warnings were raised'),
        ('rules', developing, 'rule is still in development', 'rules are still in development'),
        ('rules', skipped, 'rule was skipped', 'rules were skipped'),
        ('rules', idle, 'rule changed no rows', 'rules changed no rows')) AS n (section, count, one, many)
    WHERE count > 0
$$;

-- The lines of the run's chart, whose name is empty, and then of each target's. Rows are signed.
CREATE FUNCTION winnow._page_waterfalls(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (chart text, about text, fate text, label text, remark text, rows bigint) LANGUAGE sql STABLE AS $$
    WITH sums AS (
        SELECT coalesce(target, '') AS chart, CASE WHEN target IS NULL THEN 0 ELSE min(input_id) END AS first,
               sum(rows_read) AS read, sum(rows_added) AS added, sum(rows_deleted) AS deleted, sum(rows_moved) AS moved,
               sum(rows_rejected) AS rejected, sum(rows_unchanged) AS unchanged, sum(rows_loaded) AS loaded,
               sum(rows_merged) AS merged, sum(unexplained) AS unexplained, sum(rows_rolled_back) AS rolled_back,
               bool_and(NOT saved AND rows_rolled_back = 0) AND sum(rows_loaded) > 0 AS rehearsed
        FROM winnow._input WHERE input_id = ANY (inputs) GROUP BY ROLLUP (target)
    ), line AS (
        SELECT chart, part, 0 AS place, fate, label, NULL AS remark, rows FROM sums, LATERAL (VALUES
            (1, 'read', 'Read', read), (2, 'added', 'Added by rules', added), (3, 'removed', 'Left out on purpose', -deleted),
            (4, 'removed', 'Set aside', -moved), (6, 'rejected', 'Rejected', -rejected),
            (7, 'unchanged', 'Merged into another row', -merged), (7, 'unchanged', 'There already', -unchanged), (8, 'lost', 'Unexplained', -unexplained),
            (9, 'lost', 'Not saved', -rolled_back), (10, 'loaded', CASE WHEN rehearsed THEN 'Would load' ELSE 'Loaded' END, -loaded)
        ) AS f (part, fate, label, rows)
        WHERE (rows <> 0 OR part IN (1, 10)) AND (chart = '' OR part NOT BETWEEN 2 AND 4)
        UNION ALL
        SELECT target, CASE WHEN source IS NULL THEN 5 ELSE 2 END, coalesce(priority, -1),
               CASE WHEN change > 0 THEN 'added' ELSE 'removed' END,
               CASE WHEN type = 'write_off' THEN 'Written off' WHEN change > 0 THEN 'Added' WHEN type = 'move' THEN 'Set aside' ELSE 'Left out' END,
               CASE WHEN type <> 'write_off' THEN name END, change
        FROM winnow._rule_lines(inputs) WHERE change <> 0)
    SELECT chart, CASE part WHEN 1 THEN winnow._page_about(first) END, fate, label, remark, rows::bigint
    FROM line JOIN sums USING (chart) ORDER BY first, part, place, remark, label
$$;
