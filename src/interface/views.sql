CREATE VIEW winnow.interfaces WITH (security_barrier) AS
SELECT name, i.business_role, i.technical_role, i.description, s.status, a.error AS turned_off_because, s.owner,
       r.run_id AS last_run_id, r.status AS last_status, r.started_at AS last_run, r.rows_loaded AS rows, r.duration
FROM winnow._interface AS i JOIN winnow._scope AS s USING (name)
LEFT JOIN winnow.runs AS r ON r.run_id = s.last_run_id
LEFT JOIN winnow._run AS a ON a.run_id = i.aborted_by AND s.status = 'inactive'
WHERE winnow._sees(s.owner);
COMMENT ON VIEW winnow.interfaces IS 'Your interfaces, each with its last run.';

CREATE VIEW winnow.event_runs WITH (security_barrier) AS
SELECT e.run_id, interface, event, action, e.status, tries, e.started_at, e.duration, child_run_id,
       rows, output, e.error, exit, position
FROM winnow._event_run AS e JOIN winnow._run AS r USING (run_id) WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.event_runs IS 'How each event of each run went, in the order of position. child_run_id is the run of its scope.';

-- The runs that an interface's run sums: its loads, but for one that failed and that a later event made again.
CREATE FUNCTION winnow._loads_of(run_id bigint) RETURNS bigint[] LANGUAGE sql STABLE STRICT
RETURN ARRAY(SELECT l.child_run_id
             FROM (SELECT e.child_run_id, e.exit, max(e.child_run_id) OVER (PARTITION BY r.scope) AS last
                   FROM winnow.event_runs AS e JOIN winnow.runs AS r ON r.run_id = e.child_run_id
                   WHERE e.run_id = _loads_of.run_id AND e.action = 'run') AS l
             WHERE l.exit IS NULL OR l.child_run_id = l.last);

CREATE VIEW winnow.events WITH (security_barrier) AS
SELECT e.interface, e.priority, e.name, e.action, e.argument, e.condition, e.on_failure, e.settings, e.status,
       e.description, last.*
FROM winnow._event AS e JOIN winnow._scope AS s ON s.name = e.interface
LEFT JOIN LATERAL (SELECT j.run_id AS last_run_id, j.status AS last_status, j.started_at AS last_run, j.rows, j.duration
                   FROM winnow._event_run AS j JOIN winnow._run AS r USING (run_id)
                   WHERE (j.interface, j.event, r.owner) = (e.interface, e.name, s.owner)
                   ORDER BY position DESC LIMIT 1) AS last ON true
WHERE winnow._sees(s.owner);
COMMENT ON VIEW winnow.events IS 'Your interfaces'' events, each with its last run.';

-- A later rehearsal of an input supersedes its provisional rejects with its own, so those count too.
CREATE VIEW winnow.reviews WITH (security_barrier) AS
SELECT review_id, run_id, split_part(r.scope, '.', 1) AS interface, event, reason, accept, paused_at, reviewed_runs,
       CASE WHEN decision IS NULL AND r.status = 'waiting' THEN
           (SELECT count(*) FROM winnow._reject AS j JOIN winnow._input AS own USING (input_id)
            WHERE j.state IN ('open', 'provisional')
              AND EXISTS (SELECT FROM unnest(reviewed_runs) AS root, unnest(winnow._family(root)) AS member
                          JOIN winnow._input AS i ON i.run_id = member
                          WHERE (i.target, i.source) = (j.target, j.source)
                            AND (i.input_id = j.input_id OR j.state = 'provisional' AND NOT i.saved
                                                            AND i.batch_id IS NOT DISTINCT FROM own.batch_id)))
       END AS open_errors, decision, decided_by, decided_at, why
FROM winnow._review JOIN winnow._run AS r USING (run_id) WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.reviews IS 'Each pause for a review: the runs whose findings it is about, and who decided what, when and why.';

CREATE VIEW winnow.contacts WITH (security_barrier) AS
SELECT role, email, owner FROM winnow._contact WHERE pg_has_role(owner, 'USAGE');
COMMENT ON VIEW winnow.contacts IS 'The addresses that you have given to roles.';

CREATE VIEW winnow.notifications WITH (security_barrier) AS
SELECT notification_id, run_id, interface, kind, role,
       coalesce(recipients, ARRAY(SELECT DISTINCT email FROM winnow._contact AS c
                                  WHERE c.role = n.role AND pg_has_role(c.owner::oid, n.owner, 'USAGE') ORDER BY 1)) AS recipients,
       subject, body, created_at, state, attempts, CASE state WHEN 'pending' THEN next_attempt END AS next_attempt, sent_at,
       CASE WHEN state = 'pending' AND NOT EXISTS (TABLE winnow._mailer) THEN 'no mail command is set' ELSE error END AS error
FROM winnow._notification AS n WHERE winnow._sees(owner);
COMMENT ON VIEW winnow.notifications IS 'The outbox: what your interfaces had to tell, to whom, and whether it was mailed.';
