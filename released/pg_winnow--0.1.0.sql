\echo Use "CREATE EXTENSION pg_winnow" to load this file. \quit

-- Names that start with an underscore are internal.
CREATE FUNCTION winnow._spool(n integer) RETURNS SETOF record
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'winnow_spool';
CREATE FUNCTION winnow._relation(name text) RETURNS regclass
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'winnow_relation';
CREATE FUNCTION winnow._row_json(names text[], forms text, "values" text[]) RETURNS jsonb
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 50 AS 'MODULE_PATHNAME', 'winnow_row_json';

CREATE FUNCTION winnow._digest(record) RETURNS uuid
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_digest';

CREATE FUNCTION winnow._same(anycompatible, anycompatible) RETURNS boolean
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_same';

-- Not parallel safe: some types need a subtransaction.
CREATE FUNCTION winnow.try_cast(value text, like_this anyelement) RETURNS anyelement
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'winnow_try_cast';
COMMENT ON FUNCTION winnow.try_cast IS
    'Converts text to the type of like_this, as in try_cast(x, NULL::numeric(5, 2)); NULL where that would fail or change the value.';
-- What happened. History names targets and sources by text and outlives their definitions. The large
-- tables have no foreign keys, which would cost more than the rows themselves.

-- Operators and reviewers. duty.c reads the columns by position.
CREATE TABLE winnow._duty (
    owner   regrole,
    grantee regrole,
    duty    text,
    PRIMARY KEY (owner, grantee, duty)
);

-- Has the current user this owner's rights, or a duty from it?
CREATE FUNCTION winnow._sees(owner regrole) RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_sees';

CREATE TABLE winnow._run (
    run_id           bigserial PRIMARY KEY,
    parent_run_id    bigint,
    scope            text NOT NULL,
    kind             text NOT NULL,     -- area, target, rule, ...
    owner            regrole NOT NULL,
    started_by       text NOT NULL,
    status           text NOT NULL,
    dry_run          boolean NOT NULL,
    started_at       timestamptz NOT NULL,
    duration         interval,
    rows_read        bigint NOT NULL DEFAULT 0,
    rows_added       bigint NOT NULL DEFAULT 0,
    rows_deleted     bigint NOT NULL DEFAULT 0,
    rows_moved       bigint NOT NULL DEFAULT 0,
    rows_rejected    bigint NOT NULL DEFAULT 0,
    rows_unchanged   bigint NOT NULL DEFAULT 0,
    rows_loaded      bigint NOT NULL DEFAULT 0,
    unexplained      bigint NOT NULL DEFAULT 0,
    rows_rolled_back bigint NOT NULL DEFAULT 0,
    error            text,
    sqlstate         text,
    server_life      timestamptz NOT NULL DEFAULT pg_postmaster_start_time() -- the queue does not outlast it
);
CREATE INDEX ON winnow._run (parent_run_id) WHERE parent_run_id IS NOT NULL;
CREATE INDEX ON winnow._run (scope, run_id);

-- One reading of a source: its origin, or a batch. A target's own rules have one with an empty source.
CREATE TABLE winnow._input (
    input_id         bigserial PRIMARY KEY,
    run_id           bigint NOT NULL,
    target           text NOT NULL,
    source           text NOT NULL,
    batch_id         bigint,
    saved            boolean NOT NULL,  -- its changes were kept
    duration         interval NOT NULL,
    checks           integer NOT NULL,  -- how many judged each row
    rows_read        bigint NOT NULL,
    rows_added       bigint NOT NULL,
    rows_deleted     bigint NOT NULL,
    rows_moved       bigint NOT NULL,
    rows_rejected    bigint NOT NULL,
    rows_unchanged   bigint NOT NULL,
    rows_loaded      bigint NOT NULL,
    unexplained      bigint NOT NULL,
    rows_rolled_back bigint NOT NULL,
    -- What the values in its rejects are called, and how each looks in JSON: one letter a column.
    columns          text[],
    column_forms     text,
    fields           text[],
    field_forms      text
);
CREATE INDEX ON winnow._input (run_id);
CREATE INDEX ON winnow._input (target, source, input_id);

CREATE TABLE winnow._step (
    input_id bigint,
    position integer,
    priority integer,
    name     text NOT NULL,
    type     text NOT NULL,
    recon    text NOT NULL,
    status   text NOT NULL,
    pass     integer,                   -- null for a barrier
    rows     bigint NOT NULL,
    change   bigint NOT NULL,           -- its signed effect on the balance, as its recon type explains it
    duration interval NOT NULL,
    error    text,
    PRIMARY KEY (input_id, position)
);

CREATE TYPE winnow._finding AS (
    severity text, "check" text, path text, kind text, code text, value text, message text);

CREATE TABLE winnow._reject (
    reject_id   bigserial PRIMARY KEY,
    input_id    bigint NOT NULL,
    row_number  bigint NOT NULL,
    owner       regrole NOT NULL,
    -- Hashes of the row as read and of its key, by which a later reading supersedes it.
    row_digest  bigint,
    key_digest  bigint,
    target      text NOT NULL,
    source      text NOT NULL,
    state       text NOT NULL,
    -- Each value as its type writes it, so that it reads back exactly.
    original    text[],
    transformed text[],
    untouched   bytea,                  -- a bit for each value that transformed leaves out, as it is the one delivered
    findings    winnow._finding[] NOT NULL,
    provisional boolean NOT NULL,       -- its input was not saved, whatever its state is now
    -- Its history, where it has one: the row before any fix, the reject that it began as, and the
    -- input that read it from its source.
    delivered       text[],
    first_reject_id bigint,
    delivery_id     bigint
);
CREATE INDEX ON winnow._reject (input_id);
CREATE INDEX ON winnow._reject (first_reject_id) WHERE first_reject_id IS NOT NULL;
CREATE INDEX ON winnow._reject (target, source) WHERE provisional AND state <> 'superseded';
CREATE INDEX ON winnow._reject (target text_pattern_ops) WHERE state IN ('open', 'provisional', 'fixed');

-- The findings of a row that was not rejected.
CREATE TABLE winnow._warning (
    input_id   bigint NOT NULL,
    row_number bigint NOT NULL,
    findings   winnow._finding[] NOT NULL
);
CREATE INDEX ON winnow._warning (input_id);

-- An input's findings, summed by check.
CREATE TABLE winnow._reason (
    input_id bigint NOT NULL,
    severity text NOT NULL,
    "check"  text,
    path     text,
    kind     text NOT NULL,
    code     text,
    findings bigint NOT NULL,
    rejects  bigint NOT NULL,           -- the rejects whose first error this is
    examples text[] NOT NULL,           -- the first few messages
    example_rows bigint[] NOT NULL
);
CREATE INDEX ON winnow._reason (input_id);

-- The result of a validation.
CREATE TABLE winnow._gate (
    gate_id  bigserial PRIMARY KEY,
    run_id   bigint NOT NULL,
    scope    text NOT NULL,
    object   text NOT NULL,
    timing   text NOT NULL,
    passed   boolean NOT NULL,
    rows     bigint NOT NULL,
    duration interval NOT NULL,
    sample   jsonb,
    disposition text NOT NULL
);
CREATE INDEX ON winnow._gate (run_id);
CREATE INDEX ON winnow._gate (scope, object, gate_id);

CREATE TABLE winnow._log (
    log_id     bigserial PRIMARY KEY,
    run_id     bigint NOT NULL,
    logged_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    level      text NOT NULL,
    target     text,
    source     text,
    batch_id   bigint,
    step       text,
    row_number bigint,
    sqlstate   text,
    message    text NOT NULL,
    detail     text,
    hint       text
);
CREATE INDEX ON winnow._log (run_id);

-- A table that a scope's rules have moved rows to, and the columns of those rows by which they are known again.
CREATE TABLE winnow._move (
    move_id  bigserial PRIMARY KEY,
    scope    text NOT NULL,
    move_to  text NOT NULL,
    -- To follow a rename: the table's OID, and the cluster and database in which that means something.
    relid    oid NOT NULL,
    database text NOT NULL,
    columns  text[] NOT NULL,
    types    text[] NOT NULL    -- those in which the table held them
);

-- How many rows with these values have been put there.
CREATE TABLE winnow._moved (
    move_id bigint,
    digest  uuid,
    rows    bigint NOT NULL,
    -- So that rules which share the table count on from each other: how many one reading has met.
    reading bigint NOT NULL,
    met     bigint NOT NULL,
    PRIMARY KEY (move_id, digest)
);

-- A row that a target rule or a trigger changed after its push: hashes of its key, and of the rest as pushed and as left.
CREATE TABLE winnow._altered (
    target     text COLLATE "C",
    key_digest uuid,
    pushed     uuid NOT NULL,
    stored     uuid NOT NULL,
    PRIMARY KEY (target, key_digest)
);

-- A loaded row that its pushed key does not find, since a trigger changed that or it has a null. It is known by a hash of
-- that key or, where either key has a null, of all its pushed values.
CREATE TABLE winnow._stray (
    target     text NOT NULL,
    digest     uuid NOT NULL,
    stored_key text[],
    stored     uuid     -- a hash of that key or, if it has a null, of the row as it was left; null if it could not be followed
);
CREATE INDEX ON winnow._stray (target, (stored_key IS NULL), digest);
CREATE INDEX ON winnow._stray (stored) WHERE stored_key IS NOT NULL;

-- A row that a target's insert rule added, by a hash of its own key or else its values, with the key that the table gave it.
CREATE TABLE winnow._added (
    target     text,
    digest     uuid,
    stored_key text[] NOT NULL,
    PRIMARY KEY (target, digest)
);
-- A file that was sent to a source. The row stays for good; purge frees only its bytes.
CREATE TABLE winnow._batch (
    batch_id      bigserial PRIMARY KEY,
    target        text NOT NULL,
    source        text NOT NULL,
    owner         regrole NOT NULL,
    name          text NOT NULL,
    state         text NOT NULL,
    metadata      jsonb,
    options       jsonb,                -- over the source's
    mode          text,                 -- in place of the target's
    checksum      text,
    size          bigint NOT NULL DEFAULT 0,
    purged        boolean NOT NULL DEFAULT false,
    received_at   timestamptz NOT NULL DEFAULT now(),
    received_by   text NOT NULL,
    skipped_lines text[],
    run_id        bigint,               -- that loaded, cancelled or blocked it
    code          text,
    line          bigint,
    message       text,
    keep_until    timestamptz,
    changed_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    changed_by    text,                 -- who last discarded or requeued it
    why           text
);
CREATE INDEX ON winnow._batch (target, batch_id) WHERE state IN ('pending', 'blocked');
CREATE INDEX ON winnow._batch (checksum);

CREATE TABLE winnow._batch_part (
    batch_id bigint,
    position integer,
    content  bytea NOT NULL,
    PRIMARY KEY (batch_id, position)
);

-- The server's own compression would take longer than the rest of the load.
DO $$
BEGIN
    ALTER TABLE winnow._batch_part ALTER content SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    ALTER TABLE winnow._batch_part ALTER content SET STORAGE EXTERNAL;
END $$;

-- The bytes that a source has been sent, and the first batch that had them.
CREATE TABLE winnow._sent (
    target   text,
    source   text,
    checksum text,
    batch_id bigint NOT NULL,
    PRIMARY KEY (target, source, checksum)
);

-- The files that collect has seen, so that a poll does not read them again.
CREATE TABLE winnow._collected (
    target   text,
    source   text,
    path     text,
    stamp    text NOT NULL,
    PRIMARY KEY (target, source, path)
);

-- How many of a source's batches have been cancelled since one last loaded, if any have.
CREATE TABLE winnow._cancels (
    target   text,
    source   text,
    in_a_row integer NOT NULL,
    PRIMARY KEY (target, source)
);

CREATE VIEW winnow.batches WITH (security_barrier) AS
SELECT batch_id, target, source, name, state, code, metadata, checksum, size, message, line, skipped_lines, options, mode,
       run_id, received_at, received_by, changed_at, changed_by, why, keep_until, purged
FROM winnow._batch WHERE winnow._sees(owner);
COMMENT ON VIEW winnow.batches IS 'The files sent to your sources, and what became of each. The cancelled ones are the error store.';
-- What people did to rejects: a row for each column that a fix changed, and for each write-off.
-- One that is standing applies again whenever its source delivers that row.
CREATE TABLE winnow._correction (
    correction_id   bigserial PRIMARY KEY,
    reject_id       bigint,             -- null, as run_id is, for one from another database
    first_reject_id bigint NOT NULL,    -- and then negative
    run_id          bigint,
    row_number      bigint NOT NULL,
    made_at         timestamptz NOT NULL DEFAULT statement_timestamp(),
    owner           regrole NOT NULL,
    target          text NOT NULL,
    source          text NOT NULL,
    state           text NOT NULL,
    column_name     text,               -- null for a write-off
    old_value       text,
    new_value       text,
    why             text NOT NULL,
    made_by         text NOT NULL,
    -- The row as its source delivered it; for a malformed record, its text in place of that.
    columns         text[],
    column_forms    text,
    delivered       text[],
    record          text,
    added_digest    bigint,             -- and for a row that a rule added, its digest as pushed
    -- Of its errors: all their paths, whether those values alone caused them, and where it repeated a row.
    paths           text[],
    paths_suffice   boolean NOT NULL,
    repeats         text[],
    ended_at        timestamptz,
    ended_by        text,
    ended_why       text,
    first_made      text                -- who made it in that database, and when, as its script says
);
CREATE INDEX ON winnow._correction (first_reject_id);
CREATE INDEX ON winnow._correction (target, source) WHERE state = 'standing';

-- A row's values in the order of other columns. Those that it lacks are null.
CREATE FUNCTION winnow._rearrange("values" text[], had text[], wanted text[]) RETURNS text[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_rearrange';

CREATE FUNCTION winnow._fill_in("values" text[], left_out bytea, others text[]) RETURNS text[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_fill_in';

-- A reject as the rules left it, with the values that they did not touch.
CREATE FUNCTION winnow._transformed(transformed text[], untouched bytea, fields text[], delivered text[], columns text[])
RETURNS text[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN untouched IS NULL THEN transformed
            ELSE winnow._fill_in(transformed, untouched, winnow._rearrange(delivered, columns, fields)) END;

CREATE VIEW winnow.corrections WITH (security_barrier) AS
SELECT correction_id, reject_id, first_reject_id, run_id, target, source, row_number,
       CASE WHEN column_name IS NULL THEN 'write_off' ELSE 'fix' END AS action,
       column_name, old_value, new_value, why, made_by, made_at, state,
       winnow._row_json(columns, column_forms, delivered) AS delivered, ended_at, ended_by, ended_why, first_made
FROM winnow._correction WHERE winnow._sees(owner);
COMMENT ON VIEW winnow.corrections IS 'Each fix and write-off: who, when, why and the old value. Standing ones apply to later deliveries.';
CREATE FUNCTION winnow.grant_duty(duty text, role regrole, owner regrole = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_grant_duty';
COMMENT ON FUNCTION winnow.grant_duty IS 'Makes a role an operator or a reviewer of all that the owner, by default you, registers.';

CREATE FUNCTION winnow.revoke_duty(duty text, role regrole, owner regrole = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_revoke_duty';
COMMENT ON FUNCTION winnow.revoke_duty IS 'Takes back what grant_duty gave.';

CREATE VIEW winnow.duties WITH (security_barrier) AS
SELECT owner, grantee AS role, duty FROM winnow._duty WHERE winnow._sees(owner) AND grantee IN (SELECT oid FROM pg_roles);
COMMENT ON VIEW winnow.duties IS 'Who operates and who reviews for each owner that you are, or work for.';
-- The locks by which processes show what they are doing in this database.
CREATE VIEW winnow._locks AS
SELECT pid, objid, objsubid, mode FROM pg_locks
WHERE locktype = 'object' AND granted AND pid IS NOT NULL
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND classid = (SELECT oid FROM pg_namespace WHERE nspname = 'winnow');

CREATE FUNCTION winnow._progress()
RETURNS TABLE (run_id bigint, parent_run_id bigint, scope text, pid integer, step text, rows bigint,
               rows_expected bigint, rate double precision, time_left interval, started_at timestamptz)
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_progress';
-- Stable, so that conditions on the view can reach its indexes.
CREATE FUNCTION winnow._interrupted(run_id bigint) RETURNS boolean
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'winnow_interrupted';

CREATE VIEW winnow.runs WITH (security_barrier) AS
SELECT run_id, parent_run_id, scope,
       CASE WHEN status IN ('queued', 'running') AND winnow._interrupted(run_id) THEN 'interrupted' ELSE status END AS status,
       started_at, duration, rows_read, rows_added, rows_deleted, rows_moved, rows_rejected, rows_unchanged,
       rows_loaded, unexplained, rows_rolled_back, error, sqlstate, kind, dry_run, owner, started_by
FROM winnow._run WHERE winnow._sees(owner);
COMMENT ON VIEW winnow.runs IS 'Every run of yours, with its status and counts. An area''s run sums its targets'' runs.';

CREATE VIEW winnow.inputs WITH (security_barrier) AS
SELECT input_id, run_id, target, nullif(source, '') AS source, batch_id, saved, i.duration, checks, i.rows_read,
       i.rows_added, i.rows_deleted, i.rows_moved, i.rows_rejected, i.rows_unchanged, i.rows_loaded, i.unexplained,
       i.rows_rolled_back
FROM winnow._input AS i JOIN winnow._run AS r USING (run_id) WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.inputs IS 'The counts of each origin or batch that a run read. Target rules have a row with no source.';

CREATE VIEW winnow.steps WITH (security_barrier) AS
SELECT run_id, target, nullif(source, '') AS source, priority, name, type, recon, s.status, rows, s.duration,
       round(extract(epoch FROM s.duration))::integer AS duration_seconds, s.error, change, pass, batch_id, input_id,
       position
FROM winnow._step AS s JOIN winnow._input USING (input_id) JOIN winnow._run AS r USING (run_id)
WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.steps IS 'Each rule of each run, with the rows that it changed and the time that it took.';

-- The line of a malformed record, with which its finding's message starts.
CREATE FUNCTION winnow._line(message text) RETURNS bigint LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN substring(message FROM '^line ([0-9]+)')::bigint;

CREATE VIEW winnow.rejects WITH (security_barrier) AS
SELECT reject_id, run_id, j.target, j.source, batch_id, row_number, state,
       coalesce(winnow._row_json(columns, column_forms, original),
                (SELECT jsonb_build_object('_line', winnow._line(message), '_raw', value) FROM unnest(findings)
                 WHERE kind = 'malformed' LIMIT 1)) AS original,
       winnow._row_json(fields, field_forms,
                        winnow._transformed(transformed, untouched, fields, coalesce(delivered, original), columns)) AS transformed,
       (SELECT string_agg(message, '; ') FROM unnest(findings) WHERE severity = 'error') AS reasons, input_id,
       winnow._row_json(columns, column_forms, coalesce(delivered, original)) AS delivered,
       coalesce(first_reject_id, reject_id) AS first_reject_id, provisional,
       (SELECT winnow._line(message) FROM unnest(findings) WHERE kind = 'malformed' LIMIT 1) AS line,
       (SELECT CASE code WHEN 'bad_bytes' THEN decode(value, 'escape')
               ELSE convert_to(value, CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END) END
        FROM unnest(findings) WHERE kind = 'malformed' LIMIT 1) AS raw,
       (SELECT "check" FROM unnest(findings) WHERE severity = 'error' LIMIT 1) AS first_check
FROM winnow._reject AS j JOIN winnow._input USING (input_id) WHERE winnow._sees(j.owner);
COMMENT ON VIEW winnow.rejects IS 'Rows that did not load: as read, as the rules left them, and why. A malformed record has its line and raw bytes.';

CREATE VIEW winnow.findings WITH (security_barrier) AS
SELECT run_id, reject_id, i.target, row_number, f.severity, f.path, f.kind, f.code, f.value, f.message,
       f."check" AS check_name, i.source, batch_id, input_id
FROM (SELECT input_id, reject_id, row_number, findings FROM winnow._reject
      UNION ALL SELECT input_id, NULL, row_number, findings FROM winnow._warning) AS judged
JOIN winnow._input AS i USING (input_id) JOIN winnow._run AS r USING (run_id), unnest(findings) AS f
WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.findings IS 'Each failed check on each row. A row that only has warnings has no reject.';

CREATE VIEW winnow.reasons WITH (security_barrier) AS
SELECT run_id, target, source, batch_id, severity, n."check" AS check_name, path, n.kind, code, findings, rejects,
       examples, example_rows, input_id
FROM winnow._reason AS n JOIN winnow._input USING (input_id) JOIN winnow._run AS r USING (run_id)
WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.reasons IS 'Findings summed by check. rejects counts each reject once, under its first error.';

CREATE VIEW winnow.gates WITH (security_barrier) AS
SELECT run_id, g.scope, object, timing, passed, rows, g.duration, sample, gate_id, disposition
FROM winnow._gate AS g JOIN winnow._run AS r USING (run_id) WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.gates IS 'The result of each validation in each run, with a sample of its rows.';

CREATE VIEW winnow.log WITH (security_barrier) AS
SELECT log_id, run_id, logged_at, level, target, source, batch_id, step, row_number, l.sqlstate, message, detail, hint
FROM winnow._log AS l JOIN winnow._run AS r USING (run_id) WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.log IS 'What went wrong in your runs, or is worth a look, and where.';

-- The ids of a run of yours and of all the runs inside it.
CREATE FUNCTION winnow._family(run_id bigint) RETURNS bigint[] LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    WITH RECURSIVE family AS (
        SELECT r.run_id FROM winnow.runs AS r WHERE r.run_id = _family.run_id
        UNION ALL SELECT r.run_id FROM winnow.runs AS r JOIN family ON r.parent_run_id = family.run_id)
    SELECT array_agg(family.run_id) FROM family;
END;
-- What is registered. Relations and procedures are stored by their qualified, quoted names, as users
-- drop and create them all day. search_path, date_style and time_zone are as they were at registration.

-- Areas, targets and interfaces share one namespace.
CREATE TABLE winnow._scope (
    name     text PRIMARY KEY,
    kind     text NOT NULL,
    owner    regrole NOT NULL,
    status   text NOT NULL DEFAULT 'active',
    lock_id  serial,
    -- Each run writes this, so that one with an old snapshot cannot miss the run before it.
    last_run_id bigint
);

CREATE TABLE winnow._target (
    name            text PRIMARY KEY REFERENCES winnow._scope ON DELETE CASCADE,
    relation        text NOT NULL,
    mode            text NOT NULL,
    area            text REFERENCES winnow._scope ON DELETE SET NULL,
    priority        integer,
    key             text[],
    max_rejects     text,
    allow_empty     boolean NOT NULL,
    totals          text[],
    reject_together text[],
    description     text,
    schema_name     text NOT NULL,
    search_path     text NOT NULL,
    date_style      text NOT NULL,
    time_zone       text NOT NULL
);
CREATE INDEX ON winnow._target (area);

CREATE TABLE winnow._source (
    target        text REFERENCES winnow._target ON DELETE CASCADE,
    name          text,
    origin        text,
    columns       text[],
    options       jsonb,
    priority      integer,
    status        text NOT NULL,
    on_cancel     text NOT NULL,
    max_cancels   integer,
    error_profile text,
    description   text,
    stage         text UNIQUE,          -- null for a placeholder
    has_loaded    boolean NOT NULL DEFAULT false,   -- its origin, into a target with no key
    fed_fields    text[],               -- the fields that it last loaded, or is to, and the column of each
    fed_columns   text[],
    has_fed       boolean NOT NULL DEFAULT false,   -- a saved run has loaded those
    search_path   text NOT NULL,
    date_style    text NOT NULL,
    time_zone     text NOT NULL,
    PRIMARY KEY (target, name)
);

CREATE TABLE winnow._rule (
    target      text REFERENCES winnow._target ON DELETE CASCADE,
    source      text,                   -- empty for a target rule
    name        text,
    priority    integer NOT NULL,
    type        text NOT NULL,
    assign      text,
    filter      text,
    move_to     text,
    moved       text[],                 -- the columns that move_to took when the rule was registered
    view        text,
    autogen     boolean NOT NULL,       -- we wrote the view
    procedure   text NOT NULL,
    recon       text NOT NULL,
    status      text NOT NULL,
    time_limit  interval,
    description text,
    comment     text,
    search_path text NOT NULL,
    date_style  text NOT NULL,
    time_zone   text NOT NULL,
    PRIMARY KEY (target, source, name)
);
CREATE INDEX ON winnow._rule (view);

CREATE TABLE winnow._validation (
    scope          text REFERENCES winnow._scope ON DELETE CASCADE,
    event          text,                -- empty unless it gates one event of an interface
    object         text,
    timing         text,
    priority       integer NOT NULL,
    type           text NOT NULL,
    purpose        text NOT NULL,
    disposition    text NOT NULL,
    retry_interval interval,
    max_retries    integer,
    comment        text,
    search_path    text NOT NULL,
    PRIMARY KEY (scope, event, object, timing)
);

CREATE TABLE winnow._audit (
    target      text REFERENCES winnow._target ON DELETE CASCADE,
    source      text,                   -- empty for an audit of the target, or of one of its rules
    name        text,
    view        text,                   -- null for the rows of the rule, the stage or the target
    rule        text,
    sample      text NOT NULL,
    seed        integer NOT NULL,
    description text,
    search_path text NOT NULL,
    of_source   text GENERATED ALWAYS AS (nullif(source, '')) STORED,
    PRIMARY KEY (target, source, name),
    FOREIGN KEY (target, of_source) REFERENCES winnow._source ON DELETE CASCADE,
    FOREIGN KEY (target, source, rule) REFERENCES winnow._rule ON DELETE CASCADE
);

CREATE FUNCTION winnow.add_audit(
    scope text, name text, view regclass = NULL, rule text = NULL, sample text = 'sqrt', seed integer = 0,
    description text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_audit';
COMMENT ON FUNCTION winnow.add_audit IS 'Has each run count and sample a view, or the rows of a source, a target or one rule.';

CREATE FUNCTION winnow.alter_audit(
    scope text, name text, view regclass = NULL, rule text = NULL, sample text = NULL, seed integer = NULL,
    description text = NULL, reset text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_audit';
COMMENT ON FUNCTION winnow.alter_audit IS 'Changes the given arguments of an audit, and resets those named in reset.';

CREATE FUNCTION winnow.drop_audit(scope text, name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_audit';
COMMENT ON FUNCTION winnow.drop_audit IS 'Removes an audit. Its view and its results stay.';
CREATE FUNCTION winnow.discover(schema text = NULL) RETURNS TABLE (object text, action text, reason text)
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_discover';
COMMENT ON FUNCTION winnow.discover IS 'Registers rules, validations and audits by their names, and says why it ignored a near miss.';

CREATE FUNCTION winnow._candidates()
RETURNS TABLE (object text, kind text, scope text, priority bigint, name text, type text, registered boolean)
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_candidates';

CREATE VIEW winnow.candidates AS SELECT * FROM winnow._candidates();
COMMENT ON VIEW winnow.candidates IS 'The views, procedures and functions whose names follow the naming convention.';
CREATE TABLE winnow._error_code (
    owner       regrole,
    code        text,
    description text NOT NULL,
    PRIMARY KEY (owner, code)
);

CREATE TABLE winnow._error_profile (
    owner       regrole,
    name        text,
    metadata    text[],
    retention   interval,
    description text,
    PRIMARY KEY (owner, name)
);

CREATE FUNCTION winnow.add_error_code(code text, description text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_error_code';
COMMENT ON FUNCTION winnow.add_error_code IS 'Describes a code that checks and cancel_batch give, or replaces its description.';

CREATE FUNCTION winnow.drop_error_code(code text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_error_code';
COMMENT ON FUNCTION winnow.drop_error_code IS 'Removes an error code. The batches and findings that have it keep it.';

CREATE FUNCTION winnow.add_error_profile(
    name text, metadata text[] = NULL, retention interval = NULL, description text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_error_profile';
COMMENT ON FUNCTION winnow.add_error_profile IS 'Names the metadata to keep with a cancelled batch, and how long its bytes stay.';

CREATE FUNCTION winnow.alter_error_profile(
    name text, metadata text[] = NULL, retention interval = NULL, description text = NULL, reset text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_error_profile';
COMMENT ON FUNCTION winnow.alter_error_profile IS 'Changes the given arguments of an error profile, and resets those named in reset.';

CREATE FUNCTION winnow.drop_error_profile(name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_error_profile';
COMMENT ON FUNCTION winnow.drop_error_profile IS 'Removes an error profile that no source uses.';

CREATE VIEW winnow.error_profiles WITH (security_barrier) AS
SELECT name, metadata, retention, description, owner FROM winnow._error_profile WHERE winnow._sees(owner);
COMMENT ON VIEW winnow.error_profiles IS 'Your error profiles.';

CREATE VIEW winnow.error_codes WITH (security_barrier) AS
SELECT code, described.description, described.owner, coalesce(used.batches, 0) AS batches, coalesce(used.findings, 0) AS findings
FROM (SELECT code, description, owner FROM winnow._error_code WHERE winnow._sees(owner)
      UNION ALL VALUES ('unreadable', 'The file cannot be read', NULL::regrole),
                       ('bad_header', 'The file''s columns are not the source''s', NULL),
                       ('too_many_rejects', 'The file is past the target''s max_rejects', NULL),
                       ('failed_validation', 'A validation failed with the file loaded', NULL),
                       ('empty_replacement', 'The file would leave its target empty', NULL),
                       ('bad_record', 'A record cannot be split into its columns', NULL),
                       ('bad_bytes', 'A record is not text in the file''s encoding', NULL)) AS described
FULL JOIN (SELECT code, sum(batches)::bigint AS batches, sum(findings)::bigint AS findings
           FROM (SELECT code, 1 AS batches, 0 AS findings FROM winnow.batches
                 UNION ALL SELECT code, 0, findings FROM winnow.reasons) AS uses
           WHERE code IS NOT NULL GROUP BY code) AS used USING (code);
COMMENT ON VIEW winnow.error_codes IS 'The one list of codes for batches and rows, with how often each was given. Built-in ones have no owner.';
CREATE TABLE winnow._interface (
    name           text PRIMARY KEY REFERENCES winnow._scope ON DELETE CASCADE,
    business_role  text,
    technical_role text,
    description    text,
    aborted_by     bigint,              -- the run that last turned it off
    search_path    text NOT NULL,
    date_style     text NOT NULL,
    time_zone      text NOT NULL
);

CREATE TABLE winnow._event (
    interface   text REFERENCES winnow._interface ON DELETE CASCADE,
    name        text,
    priority    integer NOT NULL,
    action      text NOT NULL,
    argument    text,
    condition   text,
    on_failure  text,
    settings    jsonb,
    status      text NOT NULL,
    description text,
    search_path text NOT NULL,
    date_style  text NOT NULL,
    time_zone   text NOT NULL,
    PRIMARY KEY (interface, name)
);

-- With neither an expression nor a value map, the field is not used.
CREATE TABLE winnow._mapping (
    target      text,
    source      text,
    field       text,
    expression  text,
    value_map   text,
    comment     text,
    position    serial,
    search_path text NOT NULL,
    date_style  text NOT NULL,
    time_zone   text NOT NULL,
    PRIMARY KEY (target, source, field),
    FOREIGN KEY (target, source) REFERENCES winnow._source ON DELETE CASCADE
);

CREATE FUNCTION winnow.map(scope text, field text, expression text = NULL, value_map text = NULL, comment text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_map';
COMMENT ON FUNCTION winnow.map IS
    'Gives a source''s push view a field, from an expression, a value map or both. With neither, the field is not used.';

CREATE FUNCTION winnow.drop_map(scope text, field text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_map';
COMMENT ON FUNCTION winnow.drop_map IS 'Removes a mapped field.';

CREATE FUNCTION winnow._mappings(name text)
RETURNS TABLE (target text, source text, field text, action text, expression text, value_map text, comment text,
               column_number bigint)
LANGUAGE c STABLE STRICT ROWS 20 AS 'MODULE_PATHNAME', 'winnow_mappings';
CREATE TABLE winnow._plugin (
    name        text PRIMARY KEY,
    command     text[] NOT NULL,
    time_limit  interval NOT NULL,
    description text
);

CREATE TABLE winnow._plugin_grant (
    plugin  text REFERENCES winnow._plugin ON DELETE CASCADE,
    grantee regrole,
    PRIMARY KEY (plugin, grantee)
);

CREATE FUNCTION winnow.add_plugin(name text, command text[], time_limit interval = '1 minute', description text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_plugin';
COMMENT ON FUNCTION winnow.add_plugin IS 'Registers a program and its arguments for external events and validations. For superusers.';

CREATE FUNCTION winnow.alter_plugin(
    name text, command text[] = NULL, time_limit interval = NULL, description text = NULL, reset text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_plugin';
COMMENT ON FUNCTION winnow.alter_plugin IS 'Changes the given arguments of a plugin, and resets those named in reset.';

CREATE FUNCTION winnow.drop_plugin(name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_plugin';
COMMENT ON FUNCTION winnow.drop_plugin IS 'Removes a plugin. A run that needs it then fails.';

CREATE FUNCTION winnow.grant_plugin(name text, role regrole)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_grant_plugin';
COMMENT ON FUNCTION winnow.grant_plugin IS 'Lets a role, and its members, use a plugin.';

CREATE FUNCTION winnow.revoke_plugin(name text, role regrole)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_revoke_plugin';
COMMENT ON FUNCTION winnow.revoke_plugin IS 'Takes back what grant_plugin gave.';

-- A command may hold a secret.
CREATE VIEW winnow.plugins WITH (security_barrier) AS
SELECT name, CASE WHEN rolsuper THEN command END AS command, time_limit, description,
       ARRAY(SELECT grantee FROM winnow._plugin_grant WHERE plugin = name ORDER BY grantee::text) AS granted_to
FROM winnow._plugin, pg_roles
WHERE rolname = current_user
  AND (rolsuper OR EXISTS (SELECT FROM winnow._plugin_grant WHERE plugin = name AND pg_has_role(grantee, 'USAGE')));
COMMENT ON VIEW winnow.plugins IS 'The plugins that you may use. Only a superuser sees their commands.';
CREATE FUNCTION winnow.reassign_owned(old_role regrole, new_role regrole)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_reassign_owned';
COMMENT ON FUNCTION winnow.reassign_owned IS
    'Gives all that a role has registered, and its history, to another role. Use it beside REASSIGN OWNED.';

-- What pg_dump adds to its SELECT of one of our tables. It writes a dropped role as its number, which may be another
-- role's where the dump is restored. So grants to such a role are left out, and its other rows get a number that the
-- server never gives to a role.
CREATE FUNCTION winnow._dump_filter(relation regclass) RETURNS text LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT CASE WHEN bool_or(is_role) THEN format(
               'WHERE %1$s UNION ALL SELECT %2$s FROM %3$s WHERE NOT (%1$s)%4$s',
               string_agg(present, ' AND ') FILTER (WHERE is_role),
               string_agg(CASE WHEN is_role THEN format('CASE WHEN %s OR %2$I::pg_catalog.int8 < 16384 THEN %2$I ELSE '
                                                        '(10000 + %2$I::pg_catalog.int8 %% 6384)::pg_catalog.regrole END', present, attname)
                               ELSE quote_ident(attname) END, ', ' ORDER BY attnum),
               (pg_identify_object('pg_class'::regclass, relation, 0)).identity,
               ' AND ' || min(present) FILTER (WHERE attname = 'grantee')) ELSE '' END
    FROM pg_attribute, LATERAL (SELECT atttypid = 'regrole'::regtype,
                                       format('%I IN (SELECT oid FROM pg_catalog.pg_roles)', attname)) AS role (is_role, present)
    WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped;
END;
CREATE FUNCTION winnow.add_rule(
    scope text, priority integer, name text, type text = NULL, assign text = NULL, filter text = NULL,
    move_to regclass = NULL, view regclass = NULL, procedure text = NULL, recon text = NULL, status text = 'active',
    time_limit interval = NULL, description text = NULL, comment text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_rule';
COMMENT ON FUNCTION winnow.add_rule IS 'Registers a rule of a source or a target, and generates the view and procedure that it lacks.';

CREATE FUNCTION winnow.alter_rule(
    scope text, name text, priority integer = NULL, type text = NULL, assign text = NULL, filter text = NULL,
    move_to regclass = NULL, view regclass = NULL, procedure text = NULL, recon text = NULL, status text = NULL,
    time_limit interval = NULL, description text = NULL, comment text = NULL, reset text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_rule';
COMMENT ON FUNCTION winnow.alter_rule IS 'Changes the given arguments of a rule, and resets those named in reset.';

CREATE FUNCTION winnow.drop_rule(scope text, name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_rule';
COMMENT ON FUNCTION winnow.drop_rule IS 'Removes a rule and what was generated for it. What you wrote stays.';

CREATE VIEW winnow.rules WITH (security_barrier) AS
SELECT concat_ws('.', u.target, nullif(u.source, '')) AS scope, u.target, nullif(u.source, '') AS source, u.priority,
       u.name, u.type, u.assign, u.filter, winnow._relation(u.move_to) AS move_to, winnow._relation(u.view) AS view,
       u.procedure, u.autogen, u.recon, u.status, u.time_limit, u.description, u.comment, last.*
FROM winnow._rule AS u JOIN winnow._scope AS o ON o.name = u.target
LEFT JOIN LATERAL (SELECT run_id AS last_run_id, r.started_at AS last_run, p.rows, p.duration
                   FROM winnow._input AS i JOIN winnow._run AS r USING (run_id)
                   JOIN winnow._step AS p USING (input_id)
                   WHERE (i.target, i.source, r.owner, p.name) = (u.target, u.source, o.owner, u.name)
                   ORDER BY input_id DESC LIMIT 1) AS last ON true
WHERE winnow._sees(o.owner);
COMMENT ON VIEW winnow.rules IS 'Your rules, each with the rows that it changed when it last ran.';
CREATE FUNCTION winnow.add_source(
    target text, name text, origin regclass = NULL, columns text[] = NULL, options jsonb = NULL,
    priority integer = NULL, status text = 'active', on_cancel text = 'abort', max_cancels integer = NULL,
    error_profile text = NULL, description text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_source';
COMMENT ON FUNCTION winnow.add_source IS 'Registers a source of a target and makes its stage table, or replaces its definition.';

CREATE FUNCTION winnow.alter_source(
    target text, name text, origin regclass = NULL, columns text[] = NULL, options jsonb = NULL,
    priority integer = NULL, status text = NULL, on_cancel text = NULL, max_cancels integer = NULL,
    error_profile text = NULL, description text = NULL, reset text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_source';
COMMENT ON FUNCTION winnow.alter_source IS 'Changes the given arguments of a source, and resets those named in reset.';

CREATE FUNCTION winnow.drop_source(target text, name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_source';
COMMENT ON FUNCTION winnow.drop_source IS 'Removes a source, its rules and its stage table. Its history stays.';

CREATE VIEW winnow.sources WITH (security_barrier) AS
SELECT s.target, s.name, winnow._relation(s.origin) AS origin, s.columns, s.options, s.priority, s.status, s.on_cancel,
       s.max_cancels, s.error_profile, s.description, winnow._relation(s.stage) AS stage, s.stage IS NULL AS placeholder,
       s.search_path, s.date_style, s.time_zone, last.*
FROM winnow._source AS s JOIN winnow._scope AS o ON o.name = s.target
LEFT JOIN LATERAL (SELECT run_id AS last_run_id, r.started_at AS last_run, i.rows_read AS rows, i.duration
                   FROM winnow._input AS i JOIN winnow._run AS r USING (run_id)
                   WHERE (i.target, i.source, r.owner) = (s.target, s.name, o.owner)
                   ORDER BY input_id DESC LIMIT 1) AS last ON true
WHERE winnow._sees(o.owner);
COMMENT ON VIEW winnow.sources IS 'Your sources, each with the rows that it last read.';
CREATE FUNCTION winnow.add_area(name text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_area';
COMMENT ON FUNCTION winnow.add_area IS 'Registers an area, which groups targets. add_target does so too.';

CREATE FUNCTION winnow.drop_area(name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_area';
COMMENT ON FUNCTION winnow.drop_area IS 'Removes an area. Its targets stay.';

CREATE FUNCTION winnow.add_target(
    name text, relation regclass, mode text = 'insert', area text = NULL, priority integer = NULL,
    key text[] = NULL, max_rejects text = NULL, allow_empty boolean = false, totals text[] = NULL,
    reject_together text[] = NULL, description text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_target';
COMMENT ON FUNCTION winnow.add_target IS 'Registers a table to load, or replaces its definition.';

CREATE FUNCTION winnow.alter_target(
    name text, relation regclass = NULL, mode text = NULL, area text = NULL, priority integer = NULL,
    key text[] = NULL, max_rejects text = NULL, allow_empty boolean = NULL, totals text[] = NULL,
    reject_together text[] = NULL, description text = NULL, reset text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_target';
COMMENT ON FUNCTION winnow.alter_target IS 'Changes the given arguments of a target, and resets those named in reset.';

CREATE FUNCTION winnow.drop_target(name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_target';
COMMENT ON FUNCTION winnow.drop_target IS 'Removes a target and all that is registered on it. Its table and history stay.';

CREATE FUNCTION winnow.set_status(scope text, status text, rule text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_set_status';
COMMENT ON FUNCTION winnow.set_status IS 'Sets a scope, or one of its rules, to active, development, documentation or inactive.';

CREATE VIEW winnow.areas WITH (security_barrier) AS
SELECT s.name, s.status, s.owner, r.run_id AS last_run_id, r.status AS last_status, r.started_at AS last_run,
       r.rows_loaded AS rows, r.duration
FROM winnow._scope AS s LEFT JOIN winnow._run AS r ON r.run_id = s.last_run_id
WHERE s.kind = 'area' AND winnow._sees(s.owner);
COMMENT ON VIEW winnow.areas IS 'Your areas, each with its last run.';

CREATE VIEW winnow.targets WITH (security_barrier) AS
SELECT name, winnow._relation(t.relation) AS relation, t.mode, t.area, t.priority, t.key, t.max_rejects, t.allow_empty,
       t.totals, t.reject_together, t.description, s.status, s.owner, t.schema_name, t.search_path, t.date_style,
       t.time_zone, r.run_id AS last_run_id, r.status AS last_status, r.started_at AS last_run,
       r.rows_loaded AS rows, r.duration
FROM winnow._target AS t JOIN winnow._scope AS s USING (name) LEFT JOIN winnow._run AS r ON r.run_id = s.last_run_id
WHERE winnow._sees(s.owner);
COMMENT ON VIEW winnow.targets IS 'Your targets, each with its last run.';

CREATE VIEW winnow.mappings WITH (security_barrier) AS
SELECT s.target, s.name AS source, m.field, m.action, m.expression, m.value_map, m.comment, m.column_number,
       s.target || '.' || s.name AS scope, s.last_run_id, s.last_run, s.rows, s.duration
FROM winnow.sources AS s JOIN LATERAL winnow._mappings(s.target) AS m ON m.source = s.name;
COMMENT ON VIEW winnow.mappings IS
    'Each target field of each source, with the action that fills it: copy, default, expression, value_map, '
    'expression_value_map, not_used or none.';
CREATE FUNCTION winnow.add_validation(
    scope text, priority integer, object text, type text = 'view', purpose text = 'requirement', timing text = 'post',
    disposition text = 'abort', retry_interval interval = '1 minute', max_retries integer = 10, comment text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_validation';
COMMENT ON FUNCTION winnow.add_validation IS 'Registers a gate before or after a target, an interface or an event.';

CREATE FUNCTION winnow.alter_validation(
    scope text, object text, priority integer = NULL, type text = NULL, purpose text = NULL, timing text = NULL,
    disposition text = NULL, retry_interval interval = NULL, max_retries integer = NULL, comment text = NULL,
    reset text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_validation';
COMMENT ON FUNCTION winnow.alter_validation IS 'Changes the given arguments of a validation, and resets those named in reset.';

CREATE FUNCTION winnow.drop_validation(scope text, object text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_validation';
COMMENT ON FUNCTION winnow.drop_validation IS 'Removes a validation. Its object stays.';

CREATE VIEW winnow.validations WITH (security_barrier) AS
SELECT concat_ws('.', v.scope, nullif(v.event, '')) AS scope, v.priority, v.object, v.type, v.purpose, v.timing,
       v.disposition, v.retry_interval, v.max_retries, v.comment, last.*
FROM winnow._validation AS v JOIN winnow._scope AS o ON o.name = v.scope
LEFT JOIN LATERAL (SELECT run_id AS last_run_id, r.started_at AS last_run, g.passed, g.rows, g.duration
                   FROM winnow._gate AS g JOIN winnow._run AS r USING (run_id)
                   WHERE (g.scope, g.object, g.timing, r.owner)
                         = (concat_ws('.', v.scope, nullif(v.event, '')), v.object, v.timing, o.owner)
                   ORDER BY gate_id DESC LIMIT 1) AS last ON true
WHERE winnow._sees(o.owner);
COMMENT ON VIEW winnow.validations IS 'Your validations, each with its last result.';

-- A value map's entries are in an ordinary table of its owner's.
CREATE TABLE winnow._value_map (
    name        text PRIMARY KEY,
    owner       regrole NOT NULL,
    relation    text NOT NULL,
    description text
);

CREATE FUNCTION winnow.add_value_map(name text, pairs jsonb = NULL, description text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_value_map';
COMMENT ON FUNCTION winnow.add_value_map IS
    'Registers a value map and makes its table, vm_<name> (legacy, target). Given pairs, they replace its entries.';

CREATE FUNCTION winnow.alter_value_map(name text, pairs jsonb = NULL, description text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_value_map';
COMMENT ON FUNCTION winnow.alter_value_map IS 'Adds or changes the given entries of a value map, and keeps the others.';

CREATE FUNCTION winnow.drop_value_map(name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_value_map';
COMMENT ON FUNCTION winnow.drop_value_map IS 'Removes a value map that no field uses, and its table.';

CREATE FUNCTION winnow.look_up(value_map regclass, legacy text) RETURNS text
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'winnow_look_up';
COMMENT ON FUNCTION winnow.look_up IS 'The target value that a value map''s table has for a legacy value, or NULL.';

CREATE VIEW winnow.value_maps WITH (security_barrier) AS
SELECT name, winnow._relation(relation) AS relation, description, owner
FROM winnow._value_map WHERE winnow._sees(owner);
COMMENT ON VIEW winnow.value_maps IS 'Your value maps, each with the table that holds its entries.';

-- A rehearsal's rejects stand beside the open ones of the same rows, so the two are not added.
-- They count only until a real run has read their input again.
CREATE VIEW winnow.unmapped_values WITH (security_barrier) AS
SELECT m.value_map, m.target, m.source, m.field, f.value,
       greatest(count(*) FILTER (WHERE i.saved), count(*) FILTER (WHERE NOT i.saved)) AS count,
       min(j.reject_id) AS example_reject_id
FROM winnow._mapping AS m
JOIN winnow._reject AS j USING (target, source) JOIN winnow._input AS i USING (input_id), unnest(j.findings) AS f
WHERE m.value_map IS NOT NULL AND j.state IN ('open', 'provisional', 'fixed') AND winnow._sees(j.owner)
  AND f.kind = 'unmapped' AND f."check" = m.field || '.unmapped'
  AND i.input_id >= CASE WHEN i.saved THEN 0 ELSE (
      SELECT coalesce(max(n.input_id), 0) FROM winnow._input AS n
      WHERE (n.target, n.source) = (i.target, i.source) AND n.saved AND n.batch_id IS NOT DISTINCT FROM i.batch_id) END
GROUP BY 1, 2, 3, 4, 5;
COMMENT ON VIEW winnow.unmapped_values IS 'The values that a value map lacked, each with the number of rejects that wait for it.';

-- The evidence for a sign-off. All of it belongs to an input, and is purged with it.

-- A target's definitions as some run met them; see winnow._definitions. A hash is not unique, as a
-- run's snapshot may show a row that is purged, or miss one that is there.
CREATE TABLE winnow._definition (
    definition_id bigserial PRIMARY KEY,
    hash          text NOT NULL,
    items         jsonb NOT NULL
);
CREATE INDEX ON winnow._definition (hash);

CREATE TABLE winnow._evidence (
    input_id   bigint PRIMARY KEY REFERENCES winnow._input ON DELETE CASCADE,
    definition_id bigint NOT NULL,
    checksum   text,                    -- of the rows as read; null if it was not read to its end
    file_checksum text,                 -- its batch's, which may be given other bytes later
    emptied    boolean NOT NULL,        -- the target, just before it
    unchanged  bytea,                   -- a bit for each row number, where the counts alone do not tell
    unpushed   bytea                    -- the same for the rows that did not reach the push; null if they were not followed
);
CREATE INDEX ON winnow._evidence (definition_id);

-- Hashes of rows and keys that earlier rejects have, which an input read and did not reject.
CREATE TABLE winnow._sighting (
    input_id    bigint NOT NULL REFERENCES winnow._input ON DELETE CASCADE,
    digests     bigint[] NOT NULL,
    is_left_out boolean NOT NULL        -- a rule or a write-off removed those rows
);
CREATE INDEX ON winnow._sighting (input_id);

-- An amount summed over the rows of one fate. A unit's last input also has what the target showed.
CREATE TABLE winnow._total (
    input_id   bigint REFERENCES winnow._input ON DELETE CASCADE,
    name       text,
    fate       text,
    amount     numeric,                 -- null where it cannot be measured
    unreadable bigint NOT NULL,
    PRIMARY KEY (input_id, name, fate)
);

-- One run of an audit. That of a target belongs to its unit's last input.
CREATE TABLE winnow._audited (
    audit_id    bigserial PRIMARY KEY,
    input_id    bigint NOT NULL REFERENCES winnow._input ON DELETE CASCADE,
    source      text,
    name        text NOT NULL,
    rule        text,
    description text,
    sample      text NOT NULL,
    sample_size bigint NOT NULL,
    rows        bigint NOT NULL,
    duration    interval NOT NULL,
    audited_at  timestamptz NOT NULL,
    columns     text[],
    forms       text NOT NULL
);
CREATE INDEX ON winnow._audited (input_id);

CREATE TABLE winnow._sample (
    sample_id  bigserial PRIMARY KEY,
    audit_id   bigint NOT NULL REFERENCES winnow._audited ON DELETE CASCADE,
    row_number bigint,
    before     text[],
    after      text[],
    verdict    text,
    comment    text,
    marked_by  text,
    marked_at  timestamptz
);
CREATE INDEX ON winnow._sample (audit_id, sample_id);
CREATE INDEX ON winnow._sample (audit_id) WHERE marked_at IS NOT NULL;

CREATE VIEW winnow.audit_results WITH (security_barrier) AS
SELECT i.run_id, i.target, a.source, CASE WHEN a.source IS NOT NULL THEN i.batch_id END AS batch_id, a.name, a.rule,
       a.rows, a.duration, a.audited_at, r.started_by AS audited_by, a.sample, a.sample_size, s.sample_id, s.row_number,
       winnow._row_json(a.columns, a.forms, coalesce(s.after, s.before)) AS "row",
       CASE WHEN a.rule IS NOT NULL THEN winnow._row_json(a.columns, a.forms, s.before) END AS before,
       CASE WHEN a.rule IS NOT NULL THEN winnow._row_json(a.columns, a.forms, s.after) END AS after,
       s.verdict, s.comment, s.marked_by, s.marked_at, audit_id
FROM winnow._audited AS a JOIN winnow._input AS i USING (input_id) JOIN winnow._run AS r USING (run_id)
LEFT JOIN winnow._sample AS s USING (audit_id)
WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.audit_results IS
    'Each sampled row of each audit in each run, with its mark. An audit with no sample has one row, with no sample_id.';

CREATE VIEW winnow.audits WITH (security_barrier) AS
SELECT concat_ws('.', u.target, u.of_source) AS scope, u.target, u.of_source AS source, u.name,
       winnow._relation(u.view) AS view, u.rule, u.sample, u.seed, u.description, last.*
FROM winnow._audit AS u JOIN winnow._scope AS o ON o.name = u.target
LEFT JOIN LATERAL (SELECT run_id AS last_run_id, a.audited_at AS last_run, a.rows, a.duration
                   FROM winnow._audited AS a JOIN winnow._input AS i USING (input_id) JOIN winnow._run AS r USING (run_id)
                   WHERE (i.target, coalesce(a.source, ''), a.name, r.owner) = (u.target, u.source, u.name, o.owner)
                   ORDER BY audit_id DESC LIMIT 1) AS last ON true
WHERE winnow._sees(o.owner);
COMMENT ON VIEW winnow.audits IS 'Your audits, each with the rows that it counted when it last ran.';

CREATE FUNCTION winnow.mark_sample(sample_id bigint, verdict text, comment text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_mark_sample';
COMMENT ON FUNCTION winnow.mark_sample IS 'Marks a sampled row right or wrong, under your name. NULL takes the mark away.';

CREATE FUNCTION winnow.compare(earlier bigint, later bigint)
RETURNS TABLE (target text, source text, subject text, name text, change text, before text, after text,
               row_number bigint, reject_id bigint)
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_compare';
COMMENT ON FUNCTION winnow.compare IS
    'Two runs side by side: their counts, the definitions that differ, and the rows that are new, fixed, left out or still failing.';

-- The members of a definition that another, if there is one, does not have too.
CREATE FUNCTION winnow._unshared(definition jsonb, other jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE
RETURN definition - ARRAY(SELECT key FROM jsonb_each(other) WHERE definition -> key = value);

-- winnow.compare for two sets of inputs.
CREATE FUNCTION winnow._compare(earlier bigint[], later bigint[])
RETURNS TABLE (target text, source text, subject text, name text, change text, before text, after text,
               row_number bigint, reject_id bigint)
LANGUAGE sql STABLE AS $$
    WITH input AS (
        SELECT side.is_later, i.*, e.definition_id, e.checksum, e.unpushed, r.owner, r.started_at
        FROM (VALUES (false, earlier), (true, later)) AS side (is_later, ids)
        JOIN winnow._input AS i ON i.input_id = ANY (side.ids) JOIN winnow._run AS r USING (run_id)
        LEFT JOIN winnow._evidence AS e USING (input_id)
    ), figure AS (
        SELECT is_later, target, source, 1 AS part, place, 'count' AS subject, name, sum(rows)::text AS value
        FROM input, unnest('{read,added,deleted,moved,rejected,unchanged,loaded,rolled_back}'::text[],
                           ARRAY[rows_read, rows_added, rows_deleted, rows_moved, rows_rejected, rows_unchanged,
                                 rows_loaded, rows_rolled_back]) WITH ORDINALITY AS c (name, rows, place)
        GROUP BY 1, 2, 3, 5, 7
        UNION ALL
        SELECT is_later, target, source, 1, 0, 'input', 'checksum', string_agg(checksum, ' ' ORDER BY input_id)
        FROM input WHERE source <> '' GROUP BY 1, 2, 3
        UNION ALL
        SELECT is_later, target, source, 2, max(priority), 'step', name, sum(rows)::text
        FROM input JOIN winnow._step USING (input_id) WHERE type <> 'push' AND status = 'succeeded' GROUP BY 1, 2, 3, 7
        UNION ALL
        SELECT is_later, target, source, 3, 0, 'total', name || ' ' || fate, sum(amount)::text
        FROM input JOIN winnow._total USING (input_id) WHERE fate IN ('read', 'rejected', 'loaded') GROUP BY 1, 2, 3, 7
    ), defined AS (
        SELECT is_later, target, split_part(coalesce(d.scope, ''), '.', 2) AS source, d.kind, d.name, d.definition
        FROM (SELECT DISTINCT ON (is_later, target) is_later, target, definition_id FROM input
              ORDER BY is_later, target, input_id DESC) AS used
        JOIN winnow._definition USING (definition_id),
        jsonb_to_recordset(items) AS d (kind text, scope text, name text, definition jsonb)
        WHERE target IN (SELECT target FROM input GROUP BY 1 HAVING count(DISTINCT is_later) = 2)
    ), judged AS (
        -- A run that broke off keeps no rejects, which is not the same as having none.
        SELECT target, source, bool_and(saved) FILTER (WHERE is_later) AS later_saved,
               min(input_id) FILTER (WHERE is_later) AS later_input,
               bool_and(unpushed IS NOT NULL) FILTER (WHERE is_later) AS later_followed,
               sum(rows_deleted + rows_moved) FILTER (WHERE is_later) = 0 AS later_kept_all
        FROM input GROUP BY 1, 2
        HAVING count(DISTINCT is_later) = 2 AND bool_and(checksum IS NOT NULL AND (rows_rolled_back = 0 OR rows_rejected > 0))
    ), sequel AS MATERIALIZED (
        -- For each earlier input: whether its rejects still stood for the later run, and a later input with the very same rows.
        SELECT e.input_id, e.input_id < later_input AND NOT EXISTS (
                   SELECT FROM winnow._input AS n WHERE (n.target, n.source) = (e.target, e.source)
                   AND n.input_id > e.input_id AND n.input_id < later_input AND n.run_id <> e.run_id) AS is_next,
               same.input_id IS NOT NULL AS is_same, same.unpushed || '' AS unpushed
        FROM input AS e JOIN judged USING (target, source)
        LEFT JOIN (SELECT DISTINCT ON (target, source, checksum) * FROM input
                   WHERE is_later AND (unpushed IS NOT NULL OR rows_deleted + rows_moved = 0)) AS same USING (target, source, checksum)
        WHERE NOT e.is_later
    ), unpushed_again AS MATERIALIZED (
        -- In a loop of its own, so that no join copies the bits for each reject.
        SELECT reject_id FROM sequel AS q,
             LATERAL (SELECT reject_id, row_number FROM winnow._reject WHERE input_id = q.input_id OFFSET 0) AS j
        WHERE CASE WHEN row_number < 8::bigint * length(unpushed) THEN get_bit(unpushed, row_number) = 1 END
    ), sighted AS MATERIALIZED (
        SELECT target, source, digest, bool_or(is_left_out) AS is_left_out
        FROM input JOIN winnow._sighting USING (input_id), unnest(digests) AS digest WHERE is_later GROUP BY 1, 2, 3
    ), reject AS (
        SELECT is_later, j.target, j.source, j.reject_id, j.row_number, key_digest,
               coalesce(row_digest, hashtextextended(findings[1].value, 0), 0) AS row_digest,
               (SELECT string_agg(message, '; ') FROM unnest(findings) WHERE severity = 'error') AS reasons,
               -- What became of the row, if the later run did not reject it.
               CASE WHEN is_later THEN NULL
                    WHEN is_same AND original IS NOT NULL THEN CASE WHEN u.reject_id IS NULL THEN 'fixed' ELSE 'left_out' END
                    WHEN as_row.is_left_out THEN 'left_out'
                    WHEN as_row.digest IS NOT NULL OR as_key.digest IS NOT NULL THEN 'fixed'
                    -- A saved run that had read the row would have superseded its reject.
                    WHEN later_saved AND j.input_id < later_input AND state IN ('open', 'fixed') AND NOT provisional THEN 'not_delivered'
                    WHEN later_followed AND (is_next OR j.input_id < later_input AND state = 'open')
                         AND (original IS NOT NULL OR key_digest IS NOT NULL) THEN 'not_delivered'
                    WHEN is_next AND later_saved AND later_kept_all AND NOT later_followed AND NOT provisional THEN 'fixed'
                    ELSE 'not_rejected' END AS fate
        FROM input JOIN judged USING (target, source) JOIN winnow._reject AS j USING (input_id) LEFT JOIN sequel AS q USING (input_id)
        LEFT JOIN unpushed_again AS u USING (reject_id)
        LEFT JOIN sighted AS as_row ON (as_row.target, as_row.source, as_row.digest) = (j.target, j.source, row_digest)
        LEFT JOIN sighted AS as_key ON (as_key.target, as_key.source, as_key.digest) = (j.target, j.source, key_digest)
        WHERE j.input_id = ANY (earlier || later)
    ), write_off AS (
        -- Those in force for the later run.
        SELECT c.target, c.source, j.key_digest, coalesce(j.row_digest, hashtextextended(c.record, 0), 0) AS row_digest
        FROM (SELECT target, source, owner, min(started_at) AS started_at FROM input WHERE is_later GROUP BY 1, 2, 3) AS l
        JOIN winnow._correction AS c USING (target, source, owner),
             LATERAL (SELECT row_digest, key_digest FROM winnow._reject WHERE reject_id = c.reject_id OFFSET 0) AS j
        WHERE column_name IS NULL AND made_at <= started_at AND coalesce(ended_at, 'infinity') > started_at
    ), by_row AS (
        -- Rejects pair up by the row as read, and those that are left by their key.
        SELECT *, row_number() OVER (PARTITION BY target, source, row_digest, is_later ORDER BY reject_id) AS nth FROM reject
    ), by_key AS (
        SELECT *, count(*) OVER (PARTITION BY target, source, row_digest, nth) = 2 OR key_digest IS NULL AS settled FROM by_row
    ), pair AS (
        SELECT target, source, max(reasons) FILTER (WHERE NOT is_later) AS before, max(reasons) FILTER (WHERE is_later) AS after,
               coalesce(max(row_number) FILTER (WHERE is_later), max(row_number)) AS row_number,
               coalesce(max(reject_id) FILTER (WHERE is_later), max(reject_id)) AS reject_id,
               max(row_digest) AS row_digest, max(key_digest) AS key_digest, max(fate) AS fate
        FROM (SELECT *, row_number() OVER (PARTITION BY target, source, settled, key_digest, is_later ORDER BY reject_id) AS nth_key
              FROM by_key) AS k
        GROUP BY target, source, settled, CASE WHEN settled THEN row_digest ELSE key_digest END,
                 CASE WHEN settled THEN nth ELSE nth_key END
    ), row_line AS (
        SELECT target, source, before, after, row_number, reject_id,
               CASE WHEN before IS NULL THEN 'new' WHEN after IS NOT NULL THEN 'still_failing'
                    WHEN as_row OR as_key THEN 'written_off' ELSE fate END AS change
        FROM pair
        LEFT JOIN (SELECT DISTINCT target, source, row_digest, true AS as_row FROM write_off) AS r USING (target, source, row_digest)
        LEFT JOIN (SELECT DISTINCT target, source, key_digest, true AS as_key FROM write_off AS w
                   WHERE NOT EXISTS (SELECT FROM reject AS j WHERE NOT is_later AND j.row_digest = w.row_digest)) AS k
            USING (target, source, key_digest)
    ), line AS (
        SELECT target, source, part, max(place) AS place, subject, name, max(value) FILTER (WHERE NOT is_later) AS before,
               max(value) FILTER (WHERE is_later) AS after, NULL::bigint AS row_number, NULL::bigint AS reject_id,
               NULL AS change
        FROM figure GROUP BY 1, 2, 3, 5, 6 HAVING subject <> 'count' OR bool_or(value <> '0')
        UNION ALL
        SELECT target, source, 4, 0, kind, name, winnow._unshared(a.definition, b.definition)::text,
               winnow._unshared(b.definition, a.definition)::text, NULL, NULL, NULL
        FROM (SELECT * FROM defined WHERE NOT is_later) AS a
        FULL JOIN (SELECT * FROM defined WHERE is_later) AS b USING (target, source, kind, name)
        WHERE a.definition IS DISTINCT FROM b.definition
        UNION ALL
        SELECT target, source, 5, row_number, 'row', NULL, before, after, row_number, reject_id, change FROM row_line
    )
    SELECT target, nullif(source, ''), subject, name,
           coalesce(change, CASE WHEN before IS NOT DISTINCT FROM after THEN 'same' WHEN before IS NULL THEN 'added'
                                 WHEN after IS NULL THEN 'removed' ELSE 'changed' END),
           before, after, row_number, reject_id
    FROM line ORDER BY target, part, source, place, subject, name, reject_id
$$;

-- The views that some views read, at any depth, with the longest way to each; those themselves too.
CREATE FUNCTION winnow._views_under(views oid[]) RETURNS TABLE (view oid, depth integer) LANGUAGE sql STABLE AS $$
    WITH RECURSIVE under AS (
        SELECT v AS view, 0 AS depth FROM unnest(views) AS v
        UNION
        SELECT d.refobjid, depth + 1
        FROM under, LATERAL (SELECT oid FROM pg_rewrite WHERE ev_class = view AND rulename = '_RETURN' OFFSET 0) AS w,
             LATERAL (SELECT refobjid FROM pg_depend
                      WHERE (classid, objid, refclassid) = ('pg_rewrite'::regclass, w.oid, 'pg_class'::regclass)
                        AND refobjid <> view OFFSET 0) AS d
        WHERE depth < 50)
    SELECT view, max(depth) FROM under GROUP BY view
$$;

/*
 * What is registered under the name of a target, an area or an interface, in the order in which it
 * can be made again. A definition has the arguments of the function winnow.add_<kind>, or else the
 * SQL that makes the object, and the settings under which it was registered. Given one of a
 * target's sources, it leaves out the others.
 */
CREATE FUNCTION winnow._definitions(of text, only_source text = NULL)
RETURNS TABLE (rank integer, "position" bigint, kind text, scope text, name text, definition jsonb)
LANGUAGE sql STABLE AS $$
    WITH source AS (
        SELECT * FROM winnow._source WHERE target = of AND name = coalesce(only_source, name)
    ), mapping AS (
        SELECT * FROM winnow._mapping WHERE target = of AND source = coalesce(only_source, source)
    ), rule AS (
        SELECT concat_ws('.', target, nullif(source, '')) AS scope, r.* FROM winnow._rule AS r
        WHERE target = of AND source IN ('', coalesce(only_source, source))
    ), audit AS (
        SELECT concat_ws('.', target, of_source) AS scope, a.* FROM winnow._audit AS a
        WHERE target = of AND source IN ('', coalesce(only_source, source))
    ), validation AS (
        SELECT concat_ws('.', v.scope, nullif(event, '')) AS gated, v.* FROM winnow._validation AS v WHERE v.scope = of
    ), routine AS (
        SELECT to_regprocedure(procedure || '()')::oid AS oid,
               format(' SELECT winnow.apply_rule(%L, %L) ', rule.scope, rule.name) AS generated FROM rule
        UNION SELECT CASE type WHEN 'procedure' THEN to_regproc(object) END, NULL FROM validation
    )
    SELECT 10, 0, 'value_map', NULL, m.name,
           jsonb_build_object('name', m.name, 'description', description, 'table', relation,
                              'search_path', quote_ident((parse_ident(relation))[1]) || ', pg_temp')
    FROM winnow._value_map AS m WHERE m.name IN (SELECT value_map FROM mapping)
    UNION ALL
    SELECT 12, 0, 'area', s.name, s.name, jsonb_build_object('name', s.name)
    FROM winnow._scope AS s WHERE s.name = of AND s.kind = 'area'
    UNION ALL
    SELECT 20, 1, 'table', t.name, relation, jsonb_build_object(
               'columns', (SELECT jsonb_agg(concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
                                                      CASE WHEN attnotnull THEN 'NOT NULL' END,
                                                      (SELECT 'DEFAULT ' || pg_get_expr(adbin, adrelid) FROM pg_attrdef
                                                       WHERE atthasdef AND (adrelid, adnum) = (attrelid, attnum))) ORDER BY attnum)
                           FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
               'constraints', (SELECT jsonb_agg(pg_get_constraintdef(k.oid) ORDER BY conname) FROM pg_constraint AS k
                               WHERE conrelid = c.oid AND contype IN ('c', 'f', 'p', 'u', 'x')))
    FROM winnow._target AS t, LATERAL (SELECT winnow._relation(relation)::oid AS oid OFFSET 0) AS c WHERE t.name = of
    UNION ALL
    SELECT 20, 2, 'target', t.name, t.name, to_jsonb(t) FROM winnow._target AS t WHERE t.name = of
    UNION ALL
    SELECT 30, 0, 'source', target || '.' || s.name, s.name, to_jsonb(s) - '{stage,has_loaded,fed_fields,fed_columns,has_fed,status}'::text[]
    FROM source AS s
    UNION ALL
    SELECT 40, m.position, 'mapping', target || '.' || source, field, to_jsonb(m) - '{target,source,position}'::text[]
    FROM mapping AS m
    UNION ALL
    SELECT CASE WHEN autogen THEN 50 ELSE 80 END, priority, 'rule', r.scope, r.name,
           to_jsonb(r) - '{scope,target,source,autogen,moved}'::text[] - ARRAY[
               CASE WHEN autogen THEN 'view' END, CASE type WHEN 'update' THEN 'type' END,
               CASE WHEN view = procedure || '_sel' THEN 'procedure' END,
               CASE WHEN (type, recon) IN (('insert', 'adds'), ('delete', 'deletes'), ('move', 'deletes'),
                                           ('update', 'informational')) THEN 'recon' END]
    FROM rule AS r
    UNION ALL
    SELECT 60, -depth, 'view', NULL, c.oid::regclass::text, jsonb_build_object('sql', format(
               E'CREATE OR REPLACE VIEW %s%s AS\n%s', c.oid::regclass, ' WITH (' || array_to_string(reloptions, ', ') || ')',
               pg_get_viewdef(c.oid)))
    FROM winnow._views_under(ARRAY(
             SELECT winnow._relation(view)::oid FROM rule WHERE NOT autogen
             UNION SELECT winnow._relation(view) FROM audit
             UNION SELECT CASE type WHEN 'view' THEN winnow._relation(object) END FROM validation)),
         LATERAL (SELECT * FROM pg_class WHERE oid = view OFFSET 0) AS c
    WHERE relkind = 'v' AND relname !~ '^sr_.*_push_sel$'
      AND relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema', 'winnow')
      AND NOT EXISTS (SELECT FROM winnow._rule AS g WHERE g.view = c.oid::regclass::text AND autogen)
      AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_class'::regclass, c.oid, 'e'))
    UNION ALL
    SELECT 70, 0, 'procedure', NULL, p.oid::regproc::text,
           jsonb_build_object('sql', rtrim(pg_get_functiondef(p.oid), E'\n') || ';')
    FROM routine, LATERAL (SELECT * FROM pg_proc WHERE oid = routine.oid OFFSET 0) AS p
    WHERE prosrc IS DISTINCT FROM generated OR prosecdef OR proconfig IS NOT NULL
    UNION ALL
    SELECT 90, c.position, 'check', target, c.name, to_jsonb(c) - 'position' FROM winnow._check AS c WHERE target = of
    UNION ALL
    SELECT 100, 0, 'audit', a.scope, a.name, to_jsonb(a) - '{scope,target,source,of_source}'::text[] FROM audit AS a
    UNION ALL
    SELECT 120, priority, 'validation', gated, object || ' ' || timing, to_jsonb(v) - '{gated,scope,event}'::text[]
    FROM validation AS v
    UNION ALL
    -- An inactive source takes no rules, and an active one must suit every check.
    SELECT CASE WHEN s.scope = of THEN 130 ELSE 85 END, 0, 'status', s.scope, 'status', jsonb_build_object('status', status)
    FROM (SELECT o.name AS scope, status FROM winnow._scope AS o WHERE o.name = of
          UNION ALL SELECT target || '.' || o.name, status FROM source AS o) AS s
    WHERE status <> 'active'
$$;

CREATE VIEW winnow.run_definitions WITH (security_barrier) AS
SELECT run_id, target, d.hash, item ->> 'kind' AS kind, item ->> 'scope' AS scope, item ->> 'name' AS name,
       item -> 'definition' AS definition
FROM (SELECT DISTINCT run_id, target, definition_id
      FROM winnow._evidence JOIN winnow._input USING (input_id) JOIN winnow._run AS r USING (run_id)
      WHERE winnow._sees(r.owner)) AS used
JOIN winnow._definition AS d USING (definition_id), jsonb_array_elements(d.items) AS item;
COMMENT ON VIEW winnow.run_definitions IS 'The definitions that each run of a target ran with, and the hash of them all.';

CREATE VIEW winnow.checksums WITH (security_barrier) AS
SELECT run_id, target, nullif(source, '') AS source, batch_id, e.checksum AS rows_checksum, e.file_checksum,
       d.hash AS definitions_hash, e.emptied, input_id
FROM winnow._evidence AS e JOIN winnow._definition AS d USING (definition_id)
JOIN winnow._input USING (input_id) JOIN winnow._run AS r USING (run_id)
WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.checksums IS 'For each input of each run, checksums of its rows and its file, and the hash of its definitions.';

CREATE FUNCTION winnow.export(scope text, redact boolean = false) RETURNS text
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_export';
COMMENT ON FUNCTION winnow.export IS
    'A scope''s definitions and standing corrections as a psql script. With redact, no corrections or plugins'' commands.';

-- The areas, targets and interface that a scope consists of, or runs.
CREATE FUNCTION winnow._exported_names(of text) RETURNS SETOF text LANGUAGE sql STABLE AS $$
    WITH named AS (
        SELECT of AS name
        UNION SELECT split_part(argument, '.', 1) FROM winnow._event WHERE interface = of AND action IN ('run', 'validate'))
    SELECT name FROM winnow._scope JOIN named USING (name)
    UNION SELECT t.name FROM winnow._target AS t JOIN named ON named.name = t.area
$$;

-- Their definitions, and those that they share with others. Given a source, not the target's other sources.
CREATE FUNCTION winnow._exported(names text[], only_source text)
RETURNS TABLE (kind text, scope text, definition jsonb) LANGUAGE sql STABLE AS $$
    WITH own AS (
        SELECT d.* FROM winnow._scope AS s, winnow._definitions(s.name, only_source) AS d
        -- Another role's view is that role's to make. A superuser counts as a member only for views under our naming.
        WHERE s.name = ANY (names) AND d.kind <> 'table' AND CASE d.kind WHEN 'view' THEN
              (SELECT pg_has_role(s.owner, relowner, 'USAGE')
                      OR pg_has_role(relowner, s.owner, 'MEMBER') AND (NOT rolsuper OR relname ~ '(_sel|_val|Val)$')
               FROM pg_class AS c JOIN pg_roles AS r ON r.oid = relowner WHERE c.oid = d.name::regclass) ELSE true END
    ), owner AS (
        SELECT owner FROM winnow._scope WHERE name = ANY (names)
    ), item AS (
        TABLE own
        UNION ALL
        -- A target's objects go in the schema that is current when it is first added.
        SELECT 15, 0, kind, scope, name,
               definition || jsonb_build_object('search_path', quote_ident(definition ->> 'schema_name') || ', pg_temp')
        FROM own WHERE kind = 'target'
          AND NOT starts_with(definition ->> 'search_path', quote_ident(definition ->> 'schema_name') || ',')
        UNION ALL
        SELECT 0, 0, 'plugin', NULL, name, to_jsonb(p) FROM winnow._plugin AS p
        WHERE name IN (SELECT argument FROM winnow._event WHERE interface = ANY (names) AND action = 'external'
                       UNION SELECT object FROM winnow._validation WHERE scope = ANY (names) AND type = 'external')
        UNION ALL
        SELECT 140, 0, 'corrections', scope, name, jsonb_build_object('target', definition -> 'target', 'name', name)
        FROM own WHERE kind = 'source'
          AND EXISTS (SELECT FROM winnow._correction AS c
                      WHERE (c.target, c.source, c.state) = (definition ->> 'target', name, 'standing'))
        UNION ALL
        SELECT 1, 0, 'error_code', NULL, code, to_jsonb(c) - 'owner' FROM winnow._error_code AS c WHERE owner IN (TABLE owner)
        UNION ALL
        SELECT 2, 0, 'error_profile', NULL, name, to_jsonb(p) - 'owner' FROM winnow._error_profile AS p
        WHERE owner IN (TABLE owner) AND name IN (SELECT definition ->> 'error_profile' FROM own)
        UNION ALL
        SELECT 110, 0, 'interface', name, name, to_jsonb(i) FROM winnow._interface AS i WHERE name = ANY (names)
        UNION ALL
        SELECT 111, priority, 'event', interface, name, to_jsonb(e) FROM winnow._event AS e WHERE interface = ANY (names)
        UNION ALL
        SELECT 112, 0, 'contact', NULL, role || ' ' || email, to_jsonb(c) - 'owner' FROM winnow._contact AS c
        WHERE owner IN (TABLE owner)
          AND role IN (SELECT unnest(ARRAY[business_role, technical_role]) FROM winnow._interface WHERE name = ANY (names)))
    SELECT kind, scope, definition FROM item GROUP BY rank, scope, name, kind, definition
    ORDER BY rank, scope COLLATE "C", min(position), name COLLATE "C", definition::text COLLATE "C"
$$;

-- The arguments of one of our functions that a definition gives, but for those at their defaults.
CREATE FUNCTION winnow._arguments(function text, definition jsonb)
RETURNS TABLE (name text, is_required boolean, is_bare boolean, value text, items text[]) LANGUAGE sql STABLE AS $$
    SELECT a.name, preset IS NULL, jsonb_typeof(given) IN ('number', 'boolean') AND type <> 'jsonb'::regtype,
           CASE type WHEN 'jsonb'::regtype THEN jsonb_pretty(given) ELSE given #>> '{}' END,
           CASE type WHEN 'text[]'::regtype THEN ARRAY(SELECT jsonb_array_elements_text(given)) END
    FROM pg_proc AS p, unnest(p.proargnames, p.proargtypes::oid[]) WITH ORDINALITY AS a (name, type, number),
         LATERAL (SELECT nullif(definition -> a.name, 'null') AS given, pg_get_function_arg_default(p.oid, number::integer) AS preset) AS g
    WHERE (p.proname, p.pronamespace) = (function::name, 'winnow'::regnamespace)
      AND (preset IS NULL OR given IS NOT NULL AND preset NOT IN (given #>> '{}', format('%L::%s', given #>> '{}', type::regtype)))
    ORDER BY number
$$;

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
               files_lost bigint, description text, definitions text, accepted text, declined text)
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
           v.accepted, v.declined
    FROM winnow.runs AS r,
    LATERAL (SELECT bool_and(o.dry_run) AS rehearsed, count(DISTINCT target) AS targets, sum(i.rows_read)::bigint AS read,
                    sum(i.rows_added)::bigint AS added, sum(i.rows_deleted)::bigint AS deleted, sum(i.rows_moved)::bigint AS moved,
                    sum(i.rows_rejected)::bigint AS rejected, sum(i.rows_unchanged)::bigint AS unchanged,
                    sum(i.rows_loaded)::bigint AS loaded, (sum(i.rows_loaded) FILTER (WHERE i.saved))::bigint AS saved,
                    sum(i.rows_rolled_back)::bigint AS unsaved, sum(abs(i.unexplained))::bigint AS unexplained
             FROM winnow._input AS i JOIN winnow._run AS o USING (run_id) WHERE input_id = ANY (inputs)) AS n,
    LATERAL (SELECT string_agg(words, '; ' ORDER BY review_id) FILTER (WHERE decision LIKE 'accept%') AS accepted,
                    string_agg(words, '; ' ORDER BY review_id) FILTER (WHERE decision LIKE 'decline%') AS declined
             FROM winnow._review AS w, concat(decided_by, ', ', winnow._page_time(decided_at), ': ' || why) AS words
             WHERE w.run_id IN (run, r.parent_run_id, (SELECT p.parent_run_id FROM winnow._run AS p WHERE p.run_id = r.parent_run_id))
               AND (SELECT owner FROM winnow._run AS o WHERE o.run_id = w.run_id) = r.owner) AS v
    WHERE r.run_id = run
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
        ('gates', (SELECT count(*) FROM winnow._page_gates(run, inputs, runs) WHERE _tone = 'bad'), 'validation failed', 'validations failed'),
        ('samples', (SELECT count(*) FROM winnow._page_marks(inputs) WHERE verdict = 'wrong'),
         'sampled row is marked wrong', 'sampled rows are marked wrong'),
        ('totals', (SELECT sum(unreadable) FROM winnow._control_totals(inputs)),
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
               sum(unexplained) AS unexplained, sum(rows_rolled_back) AS rolled_back,
               bool_and(NOT saved AND rows_rolled_back = 0) AND sum(rows_loaded) > 0 AS rehearsed
        FROM winnow._input WHERE input_id = ANY (inputs) GROUP BY ROLLUP (target)
    ), line AS (
        SELECT chart, part, 0 AS place, fate, label, NULL AS remark, rows FROM sums, LATERAL (VALUES
            (1, 'read', 'Read', read), (2, 'added', 'Added by rules', added), (3, 'removed', 'Left out on purpose', -deleted),
            (4, 'removed', 'Set aside', -moved), (6, 'rejected', 'Rejected', -rejected),
            (7, 'unchanged', 'There already', -unchanged), (8, 'lost', 'Unexplained', -unexplained),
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
    FROM line JOIN sums USING (chart) ORDER BY first, part, place, remark
$$;

-- The tables of the page. In one that is long enough to be folded, what needs attention comes first.
-- report/html.h says what their columns' names mean.

CREATE FUNCTION winnow._page_targets(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (_tone text, "Table" text, "!" text, "+" text, "Read" numeric, "Added" numeric, "Left out" numeric, "Set aside" numeric,
               "Rejected" numeric, "There already" numeric, "Not saved" numeric, "Loaded" numeric, "%" float8)
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN broke IS NOT NULL THEN 'bad' ELSE 'good' END, target, broke, winnow._page_about(first),
           read, nullif(added, 0), nullif(deleted, 0),           nullif(moved, 0), rejected, nullif(unchanged, 0), nullif(lost, 0), loaded,
           least(loaded / nullif(read + added, 0), 1)
    FROM (SELECT target, min(input_id) AS first, min(r.status) FILTER (WHERE r.error IS NOT NULL) AS broke,
                 sum(i.rows_read) AS read, sum(i.rows_added) AS added, sum(i.rows_deleted) AS deleted, sum(i.rows_moved) AS moved,
                 sum(i.rows_rejected) AS rejected, sum(i.rows_unchanged) AS unchanged, sum(i.rows_loaded) AS loaded,
                 sum(i.rows_rolled_back + i.unexplained) AS lost, count(*) OVER () AS targets
          FROM winnow._input AS i JOIN winnow._run AS r USING (run_id) WHERE input_id = ANY (inputs) GROUP BY target) AS t
    WHERE targets > 4 ORDER BY broke IS NULL, rejected DESC, first
$$;

CREATE FUNCTION winnow._page_unreached(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (_tone text, "Table" text) LANGUAGE sql STABLE AS $$
    SELECT 'bad', target FROM winnow._log AS l
    WHERE run_id IN (SELECT max(run_id) FROM winnow._run WHERE run_id = ANY (runs) GROUP BY scope)
      AND message = 'the run ended before it reached this target'
    GROUP BY target ORDER BY min(log_id)
$$;

CREATE FUNCTION winnow._page_totals(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (_tone text, "Amount" text, "+" text[], "Read" numeric, "Changed by fixes" numeric, "Added" numeric,
               "Changed by rules" numeric, "Left out" numeric, "Set aside" numeric, "Rejected" numeric, "There already" numeric,
               "Changed in the table" numeric, "Loaded" numeric, "+held" text)
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN unreadable > 0 THEN 'warn' END, target || '.' || name,
           array_remove(ARRAY[
               CASE WHEN unreadable > 0 THEN to_char(unreadable, 'FM999,999,999,999') || ' unreadable, and in no sum' END,
               CASE WHEN unreadable_as_read > unreadable
                    THEN to_char(unreadable_as_read - unreadable, 'FM999,999,999,999') || ' unreadable only as delivered'
                         || CASE WHEN fixed <> 0 OR adjusted <> 0 THEN '; mended ones count as changed' ELSE '' END END,
               CASE WHEN read IS NULL THEN 'measured only after the rules' END], NULL),
           read + zero, nullif(fixed, 0) + zero, nullif(added, 0) + zero, nullif(adjusted, 0) + zero, zero - nullif(deleted, 0),
           zero - nullif(moved, 0), zero - nullif(rejected, 0), zero - nullif(unchanged, 0), nullif(altered, 0) + zero, loaded + zero,
           CASE WHEN in_target = loaded THEN 'matches the table' END
    FROM winnow._control_totals(inputs) WITH ORDINALITY,
         -- Adding this gives each amount of a line the same decimals.
         round(0, greatest(scale(read), scale(fixed), scale(adjusted), scale(rejected), scale(loaded), 0)) AS zero
    ORDER BY unreadable = 0, ordinality
$$;

-- Findings of one severity by check, in words, with examples from the first input that had any.
CREATE FUNCTION winnow._page_findings(inputs bigint[], of_severity text)
RETURNS TABLE (target text, reason text, code text, examples text[], findings numeric, rejects numeric)
LANGUAGE sql STABLE AS $$
    SELECT n.target, coalesce(n.path || ' ' || k.words, w.words, concat(n.path || ' ', 'fails the check ', n."check")), n.code,
           ARRAY(SELECT concat(file || ', ', CASE count(*) WHEN 1 THEN 'row ' ELSE 'rows ' END,
                               string_agg(number::text, ', ' ORDER BY number), ': ',
                               substr(example, CASE WHEN starts_with(example, n.path || ': ') THEN length(n.path) + 3 ELSE 1 END))
                 FROM (SELECT b.name AS file, x.*
                       FROM winnow._reason AS e JOIN winnow._input USING (input_id) LEFT JOIN winnow._batch AS b USING (batch_id),
                            unnest(examples, example_rows) AS x (example, number)
                       WHERE (e.input_id, e.severity, e.kind) = (n.first, of_severity, n.kind)
                         AND (e."check", e.path, e.code) IS NOT DISTINCT FROM (n."check", n.path, n.code)
                       ORDER BY number LIMIT 3) AS first_few
                 GROUP BY file, example ORDER BY min(number)),
           n.findings, n.rejects
    FROM (SELECT target, "check", path, kind, code, min(input_id) AS first, sum(findings) AS findings, sum(rejects) AS rejects
          FROM winnow._reason JOIN winnow._input USING (input_id)
          WHERE input_id = ANY (inputs) AND severity = of_severity AND rows_read + rows_added > 0 GROUP BY 1, 2, 3, 4, 5) AS n
    LEFT JOIN (VALUES ('required', 'is missing'), ('type', 'is not valid'), ('pattern', 'has the wrong form'),
                      ('minimum', 'is too low'), ('maximum', 'is too high'), ('min_length', 'is too short'),
                      ('max_length', 'is too long'), ('enum', 'is not an allowed value'), ('unique', 'is repeated'),
                      ('references', 'has no match'), ('precision', 'has too many digits'),
                      ('unmapped', 'has no entry in its value map')) AS k (kind, words) USING (kind)
    LEFT JOIN (VALUES ('malformed', 'the record is malformed'),
                      ('reject_together', 'another row of its group was rejected')) AS w (kind, words) ON w.kind = n.kind
$$;

CREATE FUNCTION winnow._page_reasons(run bigint, inputs bigint[], runs bigint[])
RETURNS TABLE (_group text, _tone text, "Reason" text, "!" text, "+" text[], "Rows" numeric, "%" float8, "+also" text)
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN (SELECT winnow._page_has_many(inputs)) THEN target END, 'warn', reason, code, examples, rejects,
           rejects / nullif(max(rejects) OVER (), 0),
           'and ' || to_char(nullif(findings - rejects, 0), 'FM999,999,999,999') || ' counted elsewhere'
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
    JOIN unnest('{open,provisional,fixed,reprocessed,written_off,superseded}'::text[],
                ARRAY['Still open', 'Still open', 'Fixed, and waiting to be run again', 'Passed when they were run again',
                      'Written off', 'Read again by a later run, which accounts for them']) WITH ORDINALITY AS w (state, words, place)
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
           concat(CASE WHEN kind = 'reprocess' THEN 'Reprocessing ' WHEN dry_run THEN 'Rehearsal ' ELSE 'Run ' END, run_id,
                  CASE run_id WHEN this THEN ' (this one)' END),
           CASE WHEN status NOT IN ('succeeded', 'partial') THEN status END, winnow._page_time(started_at), rows_read, rows_loaded,
           nullif(rows_unchanged, 0), rows_rejected, rows_rejected::float8 / nullif(max(rows_rejected) OVER (), 0), duration
    FROM (SELECT *, count(*) OVER () AS shown FROM (
              SELECT e.*, this FROM subject, winnow._run AS r, LATERAL (
                  SELECT * FROM winnow._run AS e WHERE (e.scope, e.owner) = (r.scope, r.owner) AND e.run_id <= this
                    AND (e.run_id = this OR e.kind <> 'rule' AND e.status <> 'skipped') ORDER BY e.run_id DESC LIMIT 12) AS e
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

CREATE FUNCTION winnow._page_style() RETURNS text LANGUAGE sql IMMUTABLE RETURN $css$
:root { color-scheme: light dark; --page: #f3f4f6; --paper: #fff; --ink: #18212f; --soft: #586374; --line: #e1e4ea; --well: #f5f6f8;
  --good: #17744a; --warn: #a35a00; --bad: #b3261e; --read: #3c5a86; --removed: #8e9aab; --loaded: #2c9463; --rejected: #e08a1e; }
@media screen and (prefers-color-scheme: dark) {
  :root { --page: #0f1319; --paper: #181d26; --ink: #e5e9f0; --soft: #9ca7b8; --line: #2c3441; --well: #212834;
    --good: #62cf98; --warn: #f2b45e; --bad: #ff8f86; --read: #7fa3d8; --removed: #6f7c8f; --loaded: #3fae79; --rejected: #e39a3b; }
}
* { box-sizing: border-box; print-color-adjust: exact; -webkit-print-color-adjust: exact; }
body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.45 Inter, system-ui, "Segoe UI", Helvetica, Arial, sans-serif;
  overflow-wrap: break-word; }
main { max-width: 62rem; margin: 1.5rem auto; padding: 2.5rem 3rem; background: var(--paper); border: 1px solid var(--line); border-radius: 10px; }
h1 { margin: .15rem 0 0; font-size: 2rem; line-height: 1.2; letter-spacing: -.02em; }
h2 { margin: 0 0 .5rem; font-size: 1.15rem; letter-spacing: -.01em; }
section { margin-top: 2.4rem; }
p { margin: 0; }
a { color: inherit; text-decoration-color: var(--removed); text-underline-offset: .2em; }
small { display: block; color: var(--soft); font-size: .84rem; font-weight: 400; }
code, #cover td:last-child { font: .8rem/1.7 ui-monospace, Menlo, Consolas, monospace; overflow-wrap: anywhere; }
data { font-variant-numeric: tabular-nums; }
.good { --tone: var(--good); --bar: var(--loaded); }
.warn { --tone: var(--warn); --bar: var(--rejected); }
.bad { --tone: var(--bad); --bar: var(--bad); }
.over { color: var(--tone, var(--soft)); font-size: .76rem; font-weight: 600; letter-spacing: .06em; text-transform: uppercase; }
.lead, .aside { margin: -.2rem 0 .5rem; color: var(--soft); }
.aside, header .lead { margin: .4rem 0 0; }
#verdict { margin-top: 1.1rem; padding: 1.1rem 1.4rem; border-left: 5px solid var(--bar); border-radius: 6px;
  background: var(--well); background: color-mix(in srgb, var(--bar) 9%, var(--paper)); }
.sentence { margin-top: .25rem; font-size: 1.3rem; font-weight: 500; line-height: 1.35; }
.cause { margin-top: .6rem; white-space: pre-line; }
.figures { display: grid; grid-template-columns: repeat(4, 1fr); gap: .75rem; margin-top: .75rem; }
.figures div { padding: .7rem 1rem; border: 1px solid var(--line); border-radius: 6px; color: var(--soft); }
.figures b { display: block; color: var(--tone, var(--ink)); font-size: 1.6rem; font-weight: 600; letter-spacing: -.02em; }
#notes { margin-top: 1.6rem; }
ul { margin: 0; padding-left: 1.2rem; }
li::marker { color: var(--rejected); }
figure { display: grid; grid-template-columns: fit-content(38%) 1fr auto; gap: .35rem 1rem; align-items: center; align-content: start; margin: .8rem 0 0; }
figcaption { grid-column: 1 / -1; padding-bottom: .25rem; border-bottom: 1px solid var(--line); font-weight: 600; }
.step { display: contents; }
.step > span { min-width: 0; }
figcaption small, .step small { display: inline; margin-left: .4em; }
.step b { font-weight: 400; text-align: right; }
.step.read > *, .step.loaded > * { font-weight: 600; }
.track { position: relative; height: 1.45rem; border-radius: 3px; background: var(--well); }
.track span { position: absolute; top: 0; bottom: 0; min-width: 3px; border-radius: 3px; background: var(--removed); }
.read .track span, .added .track span { background: var(--read); }
.rejected .track span { background: var(--rejected); }
.loaded .track span, .unchanged .track span { background: var(--loaded); }
.unchanged .track span, .added .track span { opacity: .55; }
.lost .track span { background: var(--bad); }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(19rem, 100%), 1fr)); gap: .6rem 2.5rem; margin-top: 1rem; font-size: .9rem; }
.charts figure { grid-template-columns: 42% 1fr auto; column-gap: .6rem; }
.charts .track { height: 1rem; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: .5rem .6rem; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top; }
th:first-child, td:first-child { padding-left: 0; }
th:last-child, td:last-child { padding-right: 0; }
thead th { color: var(--soft); font-size: .78rem; font-weight: 600; vertical-align: bottom; }
td:not(.n) { overflow-wrap: anywhere; min-width: 4.5rem; }
#totals td:first-child { min-width: 8rem; }
#totals td.n:last-child, .this td { font-weight: 600; }
#totals table { font-size: .92rem; }
#samples td:first-child { min-width: 3.5rem; color: var(--soft); }
#reasons td.n, #trend td.n:has(.meter), #targets td.n:has(.meter) { width: 10.5rem; }
#corrections td:first-child { width: 30%; }
#corrections td[data-label=By] { min-width: 10.5rem; }
#targets td { padding-block: .3rem; }
.n { text-align: right; }
.n data { white-space: nowrap; }
.group th { padding-top: 1.1rem; border-bottom-color: var(--removed); font-weight: 600; }
mark { padding: .05rem .5rem; border: 1px solid; border-radius: 1rem; background: none; color: var(--tone, var(--soft));
  font-size: .76rem; font-weight: 500; display: inline-block; }
.meter { display: block; height: 5px; margin: .2rem 0; border-radius: 3px; background: var(--well); }
.meter span { display: block; height: 100%; border-radius: 3px; background: var(--bar, var(--read)); }
.field { display: inline-block; margin-right: .8rem; font-size: .9rem; white-space: pre-wrap; }
.field i, em { color: var(--soft); font-size: .8rem; }
.field i { font-style: normal; }
del, ins { padding: 0 .2rem; border-radius: 3px; text-decoration: none; }
del { background: color-mix(in srgb, var(--bad) 14%, transparent); }
ins { background: color-mix(in srgb, var(--loaded) 20%, transparent); }
summary { margin-top: .8rem; color: var(--read); font-weight: 500; cursor: pointer; }
dl { display: grid; grid-template-columns: 7.5rem minmax(0, 1fr); gap: .3rem 1rem; margin: .8rem 0 1.2rem; }
dt { color: var(--soft); }
dd { margin: 0; }
.sign { display: grid; grid-template-columns: 2fr 2fr 1fr; gap: 1.5rem; margin-top: 4rem; color: var(--soft); font-size: .84rem; }
.sign span { padding-top: .3rem; border-top: 1px solid var(--soft); }
footer { margin-top: 2.5rem; color: var(--soft); font-size: .78rem; }
@media screen and (max-width: 760px) {
  main { margin: 0; padding: 1.25rem 1rem; border: 0; border-radius: 0; }
  h1 { font-size: 1.6rem; }
  #verdict { padding: .9rem 1rem; }
  .sentence { font-size: 1.12rem; }
  .figures { grid-template-columns: 1fr 1fr; gap: .5rem; }
  .figures b { font-size: 1.35rem; }
  figure { column-gap: .6rem; font-size: .9rem; }
  thead { display: none; }
  table, tbody { display: block; }
  tr { display: flex; flex-wrap: wrap; gap: .25rem 1.2rem; padding: .6rem 0; border-bottom: 1px solid var(--line); }
  tr.group { padding: 0 0 .4rem; border-bottom-color: var(--removed); }
  th, td, td.n { padding: 0; border: 0; text-align: left; max-width: 100%; }
  td:first-child { flex: 100%; }
  td:empty { display: none; }
  :is(#reasons, #warnings, #standing) tr { flex-wrap: nowrap; }
  :is(#reasons, #warnings, #standing) td.n { flex: 0 0 4.5rem; width: auto; font-weight: 600; text-align: right; }
  :is(#reasons, #warnings, #standing) td.n::before { display: none; }
  #corrections td:first-child, #trend td.n:has(.meter), #targets td.n:has(.meter) { width: auto; min-width: 5rem; }
  header .over { font-size: .68rem; letter-spacing: .03em; }
  td + td::before, #samples td:first-child::before { content: attr(data-label); display: block; color: var(--soft); font: 400 .72rem/1.5 Inter, system-ui, sans-serif; }
  #samples td:first-child::before { display: inline; margin-right: .3em; font: inherit; }
  #samples td + td::before { display: none; }
}
@page { margin: 16mm 14mm;
  @bottom-right { content: "Page " counter(page) " of " counter(pages); color: #586374; font: 8pt Inter, system-ui, sans-serif; } }
@media print {
  body { background: none; font-size: 9.5pt; }
  :root { color-scheme: light; font-size: 10pt; }
  main { max-width: none; margin: 0; padding: 0; border: 0; }
  section { margin-top: 1.8rem; }
  h2, .lead, .group, figcaption { break-after: avoid; }
  tr, figure, dl, .sign, #verdict, #trend, #standing { break-inside: avoid; }
  .sign { break-before: avoid; padding-top: 4rem; margin-top: 0; }
  a { text-decoration: none; }
  th, td { padding-block: .25rem; }
  .group th { padding-top: .7rem; }
  :is(#cover, #targets, #rules) td small { display: inline; margin-left: .5em; }
  summary, #waterfall details { display: none; }
  details::details-content { content-visibility: visible; }
}
$css$;

-- The saved inputs of a run's targets, from the last run that replaced each one's rows until now.
CREATE FUNCTION winnow._inputs_to_date(run_id bigint) RETURNS bigint[] LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    WITH subject AS (
        -- A name that is free again may be taken by another role.
        SELECT DISTINCT n.target, r.owner FROM winnow.inputs AS n JOIN winnow.runs AS r USING (run_id)
        WHERE n.input_id = ANY ((SELECT winnow._inputs_seen(_inputs_to_date.run_id))::bigint[])
    ), saved AS (
        SELECT i.input_id, i.target FROM winnow.inputs AS i JOIN winnow.runs AS r USING (run_id)
        WHERE i.saved AND r.kind <> 'rule' AND i.target = ANY (ARRAY(SELECT s.target FROM subject AS s))
          AND (i.target, r.owner) IN (SELECT s.target, s.owner FROM subject AS s)
    ), emptied AS (
        SELECT c.target, max(c.input_id) AS first FROM winnow.checksums AS c
        WHERE c.input_id = ANY (ARRAY(SELECT s.input_id FROM saved AS s)) AND c.emptied GROUP BY 1)
    SELECT coalesce(array_agg(s.input_id), '{}') FROM saved AS s LEFT JOIN emptied AS e USING (target)
    WHERE s.input_id >= coalesce(e.first, 0);
END;

-- Each rule of some inputs, with what it did in all of them, and as it was defined for the last.
CREATE FUNCTION winnow._rule_lines(inputs bigint[])
RETURNS TABLE (target text, source text, priority integer, name text, type text, recon text, status text, rows bigint,
               change bigint, duration interval, description text, flag text)
LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    WITH step AS (
        SELECT s.target, s.source, max(s.priority) AS priority, s.name, s.type, s.recon, max(s.run_id) AS run_id,
               CASE WHEN bool_or(s.status = 'failed') THEN 'failed' WHEN bool_or(s.status = 'succeeded') THEN 'succeeded'
                    ELSE min(s.status) END AS status,
               sum(s.rows)::bigint AS rows, sum(s.duration) AS duration,
               -- An input that was rolled back, or a cancelled batch, no longer counts these rows.
               sum(CASE WHEN s.change > 0 AND i.rows_added > 0 OR s.change < 0 AND i.rows_deleted + i.rows_moved > 0
                        THEN s.change ELSE 0 END)::bigint AS change
        FROM winnow.steps AS s JOIN winnow.inputs AS i USING (input_id)
        WHERE s.input_id = ANY (inputs) AND i.input_id = ANY (inputs) AND s.type <> 'push'
        GROUP BY s.target, s.source, s.name, s.type, s.recon
    ), defined AS MATERIALIZED (
        SELECT d.run_id, d.scope, d.name, d.definition FROM winnow.run_definitions AS d
        WHERE d.run_id = ANY (ARRAY(SELECT DISTINCT step.run_id FROM step)) AND d.kind = 'rule')
    SELECT s.target, s.source, s.priority, s.name, s.type, s.recon, s.status, s.rows, s.change, s.duration,
           coalesce(d.definition ->> 'description', d.definition ->> 'comment'),
           nullif(concat_ws(', ', CASE WHEN d.definition ->> 'status' = 'development' THEN 'in development' END,
                            CASE WHEN s.rows = 0 AND s.status = 'succeeded' AND s.priority IS NOT NULL
                                 THEN 'changed no rows' END), '')
    FROM step AS s LEFT JOIN defined AS d ON (d.run_id, d.scope, d.name) = (s.run_id, concat_ws('.', s.target, s.source), s.name);
END;

/*
 * Over several runs, a row that was reprocessed was read twice, but was delivered once. Its first
 * reject and its second reading cancel out. The other closed rejects gave way to a new delivery.
 * More second readings than that are of rows whose delivery has been purged or replaced.
 */
CREATE FUNCTION winnow._reconcile(inputs bigint[], cumulative boolean)
RETURNS TABLE (target text, source text, step text, recon text, rows bigint, balance bigint, reason text, flag text)
LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    WITH feed AS (
        SELECT i.target, i.source, min(i.input_id) AS first, sum(i.rows_read) AS read,
               sum(CASE WHEN cumulative AND r.kind = 'reprocess' THEN i.rows_read ELSE 0 END) AS read_again,
               sum(i.rows_rejected) AS rejected, sum(i.rows_unchanged) AS unchanged, sum(i.rows_loaded) AS loaded,
               sum(i.unexplained) AS unexplained, sum(i.rows_rolled_back) AS rolled_back
        FROM winnow.inputs AS i JOIN winnow.runs AS r USING (run_id)
        WHERE i.input_id = ANY (inputs) GROUP BY 1, 2
    ), reject AS (
        SELECT t.target, t.source, t.written_off, t.reason, sum(t.rows) AS rows
        FROM (SELECT n.target, n.source, false AS written_off, n.check_name AS reason, n.rejects AS rows
              FROM winnow.reasons AS n JOIN winnow.inputs AS i USING (input_id)
              WHERE NOT cumulative AND n.input_id = ANY (inputs) AND i.rows_rejected > 0
              UNION ALL
              SELECT j.target, j.source, false, j.first_check, 1 FROM winnow.rejects AS j
              WHERE cumulative AND j.input_id = ANY (inputs) AND j.state IN ('open', 'fixed')
              UNION ALL
              SELECT j.target, j.source, m.written_off, j.first_check, m.rows
              FROM winnow.rejects AS j, (VALUES (true, 1), (false, CASE WHEN cumulative THEN 0 ELSE -1 END)) AS m (written_off, rows)
              WHERE j.reject_id = ANY (ARRAY(SELECT c.reject_id FROM winnow.corrections AS c
                                             WHERE c.action = 'write_off' AND c.target IN (SELECT feed.target FROM feed)))
                AND j.input_id = ANY (inputs) AND j.state = 'written_off') AS t
        GROUP BY 1, 2, 3, 4 HAVING sum(t.rows) <> 0
    ), line AS (
        SELECT f.target, f.source, l.part, 0::numeric AS place, l.step, l.recon, l.rows, NULL AS reason, NULL AS flag
        FROM feed AS f,
             LATERAL (SELECT coalesce(sum(j.rows), 0) AS told, bool_or(NOT j.written_off) IS TRUE AS any_rejected
                      FROM reject AS j WHERE (j.target, j.source) = (f.target, f.source)) AS r,
             LATERAL (VALUES (1, 'read', 'adds', f.read - f.read_again), (3, 'rejected', 'deletes', 0),
                             (1, 'rejected before', 'adds', greatest(r.told + f.read_again - f.rejected, 0)),
                             (5, 'delivered again', 'deletes', least(r.told + f.read_again - f.rejected, 0)),
                             (6, 'unchanged', 'deletes', -f.unchanged), (7, 'loaded', 'deletes', -f.loaded),
                             (8, 'unexplained', NULL, -f.unexplained), (9, 'rolled back', NULL, -f.rolled_back)
             ) AS l (part, step, recon, rows)
        WHERE l.rows <> 0 OR f.source IS NOT NULL AND (l.step IN ('read', 'loaded') OR l.part = 3 AND NOT r.any_rejected)
        UNION ALL
        SELECT s.target, s.source, 2, coalesce(s.priority, -1), s.name, s.recon, s.change, NULL, s.flag
        FROM winnow._rule_lines(inputs) AS s WHERE s.status <> 'skipped'
        UNION ALL
        SELECT j.target, j.source, 3 + j.written_off::integer, -j.rows,
               CASE WHEN j.written_off THEN 'written off' ELSE 'rejected' END, 'deletes', -j.rows, j.reason, NULL
        FROM reject AS j
    ), numbered AS (
        SELECT l.*, row_number() OVER (ORDER BY o.first, l.source IS NULL, f.first, l.part, l.place, l.step COLLATE "C",
                                                l.reason COLLATE "C") AS number
        FROM line AS l JOIN feed AS f ON (f.target, coalesce(f.source, '')) = (l.target, coalesce(l.source, ''))
        JOIN (SELECT feed.target, min(first) AS first FROM feed GROUP BY 1) AS o ON o.target = l.target)
    SELECT n.target, n.source, n.step, n.recon, n.rows::bigint,
           (sum(n.rows) OVER (PARTITION BY n.target, n.source ORDER BY n.number))::bigint, n.reason, n.flag
    FROM numbered AS n ORDER BY n.number;
END;

-- Volatile, as the other reports are, so that it sees a run that the same statement has made.
CREATE FUNCTION winnow.reconciliation(run_id bigint, cumulative boolean = false)
RETURNS TABLE (target text, source text, step text, recon text, rows bigint, balance bigint, reason text, flag text)
LANGUAGE sql
BEGIN ATOMIC
    SELECT winnow._require_run(run_id);
    SELECT * FROM winnow._reconcile(
        CASE WHEN cumulative THEN winnow._inputs_to_date(run_id) ELSE winnow._inputs_seen(run_id) END, cumulative IS TRUE);
END;
COMMENT ON FUNCTION winnow.reconciliation IS
    'A run''s rows from read to loaded, step by step, with a balance that ends at zero. Cumulative: all saved runs of its targets.';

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
-- Volatile, so that it sees a run that the same statement made.
CREATE FUNCTION winnow.validation_results(run_id bigint, max_documents integer = 1000) RETURNS jsonb
LANGUAGE sql
BEGIN ATOMIC
    SELECT winnow._require_run(run_id);
    WITH family AS (
        SELECT winnow._family(validation_results.run_id) AS ids
    ), input AS (
        SELECT i.* FROM winnow.inputs AS i WHERE i.input_id = ANY ((SELECT winnow._last_readings(validation_results.run_id))::bigint[])
    ), reason AS (
        SELECT n.* FROM winnow.reasons AS n WHERE n.input_id = ANY (ARRAY(SELECT input.input_id FROM input))
    ), gate AS (
        -- Only the last try of a validation counts.
        SELECT DISTINCT ON (g.scope, g.object, g.timing) g.* FROM winnow.gates AS g
        WHERE g.run_id = ANY ((SELECT ids FROM family)::bigint[]) AND g.disposition <> 'consider_complete'
        ORDER BY g.scope, g.object, g.timing, g.gate_id DESC
    ), last AS (
        -- Only the findings up to this reject need to be unpacked.
        SELECT j.input_id, j.row_number FROM winnow.rejects AS j
        WHERE j.input_id = ANY (ARRAY(SELECT DISTINCT reason.input_id FROM reason))
        ORDER BY j.input_id, j.row_number OFFSET coalesce(max_documents, 1000) LIMIT 1
    ), document AS (
        SELECT f.input_id, f.row_number, jsonb_build_object(
                   'target', f.target, 'source', f.source, 'batch_id', f.batch_id, 'row_number', f.row_number,
                   'reject_id', f.reject_id, 'status', CASE WHEN f.reject_id IS NULL THEN 'warnings' ELSE 'errors' END,
                   'findings', jsonb_agg(jsonb_build_object(
                       'severity', f.severity, 'check', f.check_name, 'path', f.path, 'kind', f.kind, 'code', f.code,
                       'value', f.value, 'message', f.message))) AS result
        FROM winnow.findings AS f WHERE f.input_id = ANY (ARRAY(SELECT DISTINCT reason.input_id FROM reason))
        AND f.input_id <= coalesce((SELECT last.input_id FROM last), 9223372036854775807)
        AND f.row_number <= coalesce((SELECT last.row_number FROM last WHERE last.input_id = (SELECT min(reason.input_id) FROM reason)),
                                     9223372036854775807)
        GROUP BY f.input_id, f.row_number, f.reject_id, f.target, f.source, f.batch_id
        ORDER BY f.input_id, f.row_number LIMIT coalesce(max_documents, 1000)
    ), total AS (
        SELECT (SELECT coalesce(sum(findings), 0) FROM reason WHERE severity = 'error') AS errors,
               (SELECT coalesce(sum(findings), 0) FROM reason WHERE severity = 'warning') AS warnings,
               (SELECT count(*) FROM gate WHERE NOT passed) AS failed_validations
    )
    SELECT jsonb_build_object(
        'overall_status', CASE WHEN r.status = 'skipped' THEN 'skipped'
                               WHEN errors + failed_validations > 0 OR r.error IS NOT NULL OR r.status IN ('partial', 'interrupted')
                               THEN 'errors'
                               WHEN warnings > 0 THEN 'warnings' ELSE 'passed' END,
        'document_results', (SELECT coalesce(jsonb_agg(result ORDER BY input_id, row_number), '[]') FROM document),
        'stats', jsonb_build_object(
            'rows', coalesce(seen.rows, r.rows_read + r.rows_added),
            'rows_rejected', coalesce(seen.rejected, r.rows_rejected), 'errors', errors,
            'warnings', warnings, 'checks', (SELECT coalesce(max(checks), 0) FROM input),
            'failed_validations', failed_validations, 'error', r.error,
            'by_check', (SELECT coalesce(jsonb_agg(c ORDER BY c.findings DESC, c.target, c.check_name), '[]')
                         FROM (SELECT target, check_name, path, kind, severity, code, sum(findings) AS findings
                               FROM reason GROUP BY 1, 2, 3, 4, 5, 6) AS c)))
    FROM winnow.runs AS r, total,
         -- An interface's own counts leave out what it has only validated.
         LATERAL (SELECT sum(input.rows_read + input.rows_added) AS rows, sum(input.rows_rejected) AS rejected FROM input
                  WHERE r.kind IN ('interface', 'event')) AS seen
    WHERE r.run_id = validation_results.run_id;
END;
COMMENT ON FUNCTION winnow.validation_results IS 'A run''s verdict as one document: overall_status, document_results and stats.';
CREATE FUNCTION winnow.add_batch(
    scope text, name text, content bytea, metadata jsonb = NULL, options jsonb = NULL, mode text = NULL,
    duplicates text = 'refuse')
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_batch';
COMMENT ON FUNCTION winnow.add_batch IS 'Sends a CSV or JSON file to a source, for its next run, and returns the batch_id.';

CREATE FUNCTION winnow.begin_batch(scope text, name text, metadata jsonb = NULL, options jsonb = NULL, mode text = NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_begin_batch';
COMMENT ON FUNCTION winnow.begin_batch IS 'Starts a batch that is sent in parts, with append_batch and end_batch.';

CREATE FUNCTION winnow.append_batch(batch_id bigint, content bytea)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_append_batch';
COMMENT ON FUNCTION winnow.append_batch IS 'Adds bytes to a batch that was begun. A part may end anywhere.';

CREATE FUNCTION winnow.end_batch(batch_id bigint, duplicates text = 'refuse')
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_end_batch';
COMMENT ON FUNCTION winnow.end_batch IS 'Queues a batch that was sent in parts, and returns its batch_id as add_batch does.';

CREATE FUNCTION winnow.collect(scope text, folder text, pattern text = '*', settle interval = NULL)
RETURNS TABLE (batch_id bigint, name text) LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_collect';
COMMENT ON FUNCTION winnow.collect IS 'Sends the new files of a folder on the server to a source. Needs pg_read_server_files.';

CREATE FUNCTION winnow.discard_batch(batch_id bigint, why text, forget boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_discard_batch';
COMMENT ON FUNCTION winnow.discard_batch IS 'Gives up a batch that has not loaded. With forget, its bytes go and may be sent again.';

CREATE FUNCTION winnow.requeue_batch(batch_id bigint, content bytea = NULL, options jsonb = NULL, why text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_requeue_batch';
COMMENT ON FUNCTION winnow.requeue_batch IS 'Queues a batch again, in its old turn, with corrected bytes or other options if given.';

CREATE FUNCTION winnow.batch_content(batch_id bigint)
RETURNS bytea LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'winnow_batch_content';
COMMENT ON FUNCTION winnow.batch_content IS 'A batch''s bytes as they were sent, or NULL once they are purged.';

CREATE FUNCTION winnow.read_file(content bytea, options jsonb = NULL, likely text[] = NULL)
RETURNS TABLE (row_number bigint, line bigint, record jsonb, problem text, raw text)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'winnow_read_file';
COMMENT ON FUNCTION winnow.read_file IS 'Shows the records of a file as a batch would read them. The likely column names help to find its header.';
CREATE FUNCTION winnow._written_since(xmin xid, since xid) RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_written_since';
CREATE FUNCTION winnow.apply_rule(scope text, name text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_apply_rule';
COMMENT ON FUNCTION winnow.apply_rule IS 'Applies a rule''s view to its table. It is the body of a generated procedure.';

-- The checks that users add to those that the target's own definition gives.
CREATE TABLE winnow._check (
    target      text REFERENCES winnow._target ON DELETE CASCADE,
    name        text,
    path        text,                   -- an expression may have none
    kind        text NOT NULL,
    value       text,
    severity    text NOT NULL,
    filter      text,
    code        text,
    label       text,
    full_path   boolean NOT NULL,
    time_limit  interval,
    message     text,
    columns     text[],                 -- those of the target that it named when it was added
    position    serial,
    search_path text NOT NULL,
    PRIMARY KEY (target, name)
);

CREATE FUNCTION winnow.add_check(
    target text, path text, kind text, value text = NULL, severity text = 'error', filter text = NULL,
    name text = NULL, code text = NULL, label text = NULL, full_path boolean = false, time_limit interval = NULL,
    message text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_check';
COMMENT ON FUNCTION winnow.add_check IS
    'Adds a check on a column, or on a path in a JSON column, to those that the target''s own definition gives.';

CREATE FUNCTION winnow.alter_check(
    target text, name text, path text = NULL, kind text = NULL, value text = NULL, severity text = NULL,
    filter text = NULL, code text = NULL, label text = NULL, full_path boolean = NULL, time_limit interval = NULL,
    message text = NULL, reset text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_check';
COMMENT ON FUNCTION winnow.alter_check IS 'Changes the given arguments of a check, and resets those named in reset.';

CREATE FUNCTION winnow.drop_check(target text, name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_check';
COMMENT ON FUNCTION winnow.drop_check IS 'Removes a check. Its findings stay.';

CREATE VIEW winnow.checks WITH (security_barrier) AS
SELECT c.target, c.name, c.path, c.kind, c.value, c.severity, c.filter, c.code, c.label, c.full_path, c.time_limit,
       c.message, c.search_path, last.last_run_id, last.last_run, found.rows, last.duration
FROM winnow._check AS c JOIN winnow._scope AS o ON o.name = c.target
LEFT JOIN LATERAL (SELECT run_id AS last_run_id, r.started_at AS last_run, r.duration
                   FROM winnow._run AS r
                   WHERE r.owner = o.owner
                     AND run_id = (SELECT max(run_id) FROM winnow._input AS i
                                   WHERE i.target = c.target AND i.source <> '')) AS last ON true
LEFT JOIN LATERAL (SELECT coalesce(sum(findings), 0)::bigint AS rows
                   FROM winnow._input AS i JOIN winnow._reason AS f USING (input_id)
                   WHERE (i.run_id, i.target, f."check") = (last.last_run_id, c.target, c.name)) AS found
       ON last.last_run_id IS NOT NULL
WHERE winnow._sees(o.owner);
COMMENT ON VIEW winnow.checks IS
    'Your registered checks, each with its target''s last run and, as rows, the findings that it had in that run.';

CREATE FUNCTION winnow.check_document(document jsonb, checks jsonb, full_path boolean = false,
                                      standard_errors boolean = false)
RETURNS jsonb LANGUAGE c IMMUTABLE PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'winnow_check_document';
COMMENT ON FUNCTION winnow.check_document IS
    'NULL if a document passes a list of checks; else an error document that tells every failure.';

CREATE FUNCTION winnow._tally_row(internal, jsonb, text[], text[], VARIADIC "any") RETURNS internal
LANGUAGE c STABLE PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'winnow_tally_row';
CREATE FUNCTION winnow._tally_serialize(internal) RETURNS bytea
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_tally_serialize';
CREATE FUNCTION winnow._tally_deserialize(bytea, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_tally_deserialize';
CREATE FUNCTION winnow._tally_combine(internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_tally_combine';
CREATE FUNCTION winnow._tally_final(internal) RETURNS bigint[]
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_tally_final';

CREATE AGGREGATE winnow._tally(checks jsonb, indexes text[], columns text[], VARIADIC "any") (
    STYPE = internal, SFUNC = winnow._tally_row, SERIALFUNC = winnow._tally_serialize,
    DESERIALFUNC = winnow._tally_deserialize, COMBINEFUNC = winnow._tally_combine,
    FINALFUNC = winnow._tally_final, PARALLEL = SAFE);

CREATE FUNCTION winnow.check_table(relation regclass, checks jsonb)
RETURNS TABLE (path text, kind text, failed bigint)
LANGUAGE c ROWS 20 AS 'MODULE_PATHNAME', 'winnow_check_table';
COMMENT ON FUNCTION winnow.check_table IS
    'Counts the rows of a table or view that fail each of a list of checks. It writes nothing.';

CREATE FUNCTION winnow.profile(relation regclass, target text = NULL)
RETURNS TABLE (column_name text, type text, rows bigint, nulls bigint, blanks bigint, distinct_values bigint,
               min_length integer, max_length integer, shapes jsonb, narrowest_type text, suggested_checks text[])
LANGUAGE c ROWS 20 AS 'MODULE_PATHNAME', 'winnow_profile';
COMMENT ON FUNCTION winnow.profile IS
    'Describes the values in each column of a table or view, and suggests add_check calls that all of them pass.';
CREATE FUNCTION winnow.cancel_batch(code text, message text)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_cancel_batch';
COMMENT ON FUNCTION winnow.cancel_batch IS 'From inside a rule: gives up the batch being loaded. It never returns.';

CREATE FUNCTION winnow.batch_metadata()
RETURNS jsonb LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'winnow_batch_metadata';
COMMENT ON FUNCTION winnow.batch_metadata IS 'From inside a rule: the file_name, size and own metadata of the batch being loaded or reprocessed.';
-- The coordinator of a Citus cluster calls these on the shards.
CREATE FUNCTION winnow._shard_id(shard oid) RETURNS bigint
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_shard_id';

CREATE FUNCTION winnow._run_shard(loan jsonb, row_digests bigint[], key_digests bigint[], stage oid, before bigint)
RETURNS SETOF text[] LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_run_shard';
CREATE FUNCTION winnow.fix(reject_id bigint, changes jsonb, why text) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_fix';
COMMENT ON FUNCTION winnow.fix(bigint, jsonb, text) IS 'Edits a reject''s row as read, or as a rule added it, and remembers that for later deliveries. Returns 1, or 0 if no value differs.';

CREATE FUNCTION winnow.fix(scope text, changes jsonb, why text, condition text) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_fix_where';
COMMENT ON FUNCTION winnow.fix(text, jsonb, text, text) IS 'Fixes the open rejects of a scope that meet a condition on winnow.rejects, and returns how many changed.';

CREATE FUNCTION winnow.write_off(reject_id bigint, why text) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_write_off';
COMMENT ON FUNCTION winnow.write_off(bigint, text) IS 'Gives a reject up, and drops its row from later deliveries too.';

CREATE FUNCTION winnow.write_off(scope text, why text, condition text) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_write_off_where';
COMMENT ON FUNCTION winnow.write_off(text, text, text) IS 'Writes off the open rejects of a scope that meet a condition on winnow.rejects, and returns how many.';

CREATE FUNCTION winnow.withdraw(correction_id bigint, why text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_withdraw';
COMMENT ON FUNCTION winnow.withdraw IS 'Takes back a fix or a write-off that winnow.corrections lists.';

CREATE FUNCTION winnow.reprocess(scope text, dry_run boolean = false) RETURNS winnow.runs
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_reprocess';
COMMENT ON FUNCTION winnow.reprocess IS 'Takes a scope''s open and fixed rejects through today''s rules, and returns its row of winnow.runs.';

CREATE FUNCTION winnow.purge(older_than interval) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_purge';
COMMENT ON FUNCTION winnow.purge IS 'Removes your old history, but for whatever is still open. Returns how many runs went.';

CREATE FUNCTION winnow.trace(run_id bigint, scope text, row_number bigint, batch_id bigint = NULL)
RETURNS TABLE (step text, name text, old jsonb, new jsonb, detail text)
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_trace';
COMMENT ON FUNCTION winnow.trace IS
    'One row''s history in a run: as read, each rule that changed it, as pushed, its findings and its fate.';

-- What the ledger knows of one row of an input.
CREATE FUNCTION winnow._row_record(input bigint, number bigint, OUT checksum text, OUT items jsonb, OUT fate text,
    OUT reject_id bigint, OUT state text, OUT columns text[], OUT kept text[], OUT read jsonb, OUT pushed jsonb,
    OUT skipped text[], OUT step_names text[], OUT step_rows text[], OUT corrected boolean,
    OUT corrected_since boolean, OUT is_last boolean, OUT target_rules text[], OUT target_removers text[],
    OUT loaded_since boolean, OUT was_reject boolean)
LANGUAGE sql STABLE AS $$
    SELECT e.checksum, d.items,
           CASE WHEN i.rows_rolled_back > 0 THEN 'rolled_back' WHEN i.rows_loaded = 0 THEN 'unchanged'
                WHEN number >= 8 * length(e.unchanged)::bigint THEN 'loaded'
                WHEN get_bit(e.unchanged, number) = 1 THEN 'unchanged' ELSE 'loaded' END,
           j.reject_id, j.state, i.columns, k.kept, winnow._row_json(i.columns, i.column_forms, k.kept),
           winnow._row_json(i.fields, i.field_forms, winnow._transformed(
               j.transformed, j.untouched, i.fields, coalesce(j.delivered, j.original), i.columns)),
           -- Those that the run skipped, and those that it did not have.
           ARRAY(SELECT name FROM winnow._rule AS u WHERE (u.target, u.source) = (i.target, i.source) AND name <> ALL (s.ran)),
           s.names, s.rows, s.corrected,
           EXISTS (SELECT FROM winnow._correction AS c WHERE (c.target, c.source) = (i.target, i.source)
                   AND (made_at > r.started_at OR ended_at > r.started_at + r.duration)),
           (i.saved OR r.dry_run)
               AND NOT EXISTS (SELECT FROM winnow._input AS n
                               WHERE (n.target, n.source) = (i.target, i.source) AND n.input_id > input),
           t.names, t.removers,
           EXISTS (SELECT FROM winnow._input AS n WHERE n.target = i.target AND n.input_id > t.input_id AND n.saved),
           r.kind = 'reprocess'
               AND EXISTS (SELECT FROM winnow._input AS n JOIN winnow._reject AS o USING (input_id)
                           WHERE (n.target, n.source, o.row_number) = (i.target, i.source, number) AND input_id < input
                             AND n.batch_id IS NOT DISTINCT FROM i.batch_id)
    FROM winnow._input AS i JOIN winnow._run AS r USING (run_id)
    LEFT JOIN winnow._evidence AS e USING (input_id) LEFT JOIN winnow._definition AS d USING (definition_id)
    LEFT JOIN winnow._reject AS j ON (j.input_id, j.row_number) = (input, number),
    LATERAL (SELECT CASE WHEN EXISTS (SELECT FROM winnow._correction AS c WHERE c.reject_id = j.reject_id AND column_name IS NOT NULL)
                         THEN j.delivered ELSE j.original END AS kept) AS k,
    LATERAL (SELECT coalesce(array_agg(name) FILTER (WHERE status <> 'skipped' AND priority IS NOT NULL), '{}') AS ran,
                    array_agg(name ORDER BY position) FILTER (WHERE rows > 0 AND type <> 'push') AS names,
                    array_agg(rows::text ORDER BY position) FILTER (WHERE rows > 0 AND type <> 'push') AS rows,
                    bool_or(rows > 0 AND type IN ('fix', 'write_off')) AS corrected
             FROM winnow._step WHERE input_id = input) AS s,
    -- The target's rules come last in the input's unit.
    LATERAL (SELECT min(input_id) AS input_id, array_agg(name ORDER BY position) AS names,
                    array_agg(name) FILTER (WHERE change < 0) AS removers
             FROM winnow._step WHERE rows > 0 AND type <> 'insert' AND input_id = (
                 SELECT min(n.input_id) FROM winnow._input AS n
                 WHERE (n.run_id, n.source) = (i.run_id, '') AND n.input_id > input)) AS t
    WHERE i.input_id = input
$$;

-- The definitions on which the rules of a source or a target depend, and that differ between then and now.
CREATE FUNCTION winnow._flow_changes(of text, earlier jsonb, later jsonb) RETURNS TABLE (kind text, name text)
LANGUAGE sql IMMUTABLE AS $$
    SELECT kind, name
    FROM (SELECT kind, name, definition - '{description,comment,time_limit,status,on_cancel,max_cancels,constraints}'::text[]
                             || jsonb_build_object('runs', definition ->> 'status' IN ('active', 'development')) AS definition, is_later
          FROM (VALUES (earlier, false), (later, true)) AS v (items, is_later),
               jsonb_to_recordset(items) AS d (kind text, scope text, name text, definition jsonb)
          WHERE kind IN ('source', 'rule', 'mapping', 'table') AND scope = of
             OR kind IN ('value_map', 'view', 'procedure')
                AND name !~ CASE WHEN of ~ '\.' THEN '\.([st]v|tr)_' ELSE '\.([st]v|sr)_' END) AS item
    GROUP BY kind, name, definition
    HAVING count(*) = 1 AND (kind = 'mapping' OR NOT bool_or(is_later))
    ORDER BY kind = 'value_map', kind, name
$$;
CREATE FUNCTION winnow.explain(scope text)
RETURNS TABLE (target text, source text, priority integer, name text, type text, pass integer, runs_as text, reason text)
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_explain';
COMMENT ON FUNCTION winnow.explain IS 'Shows which rules would share a pass, and why the others are barriers.';
-- How each event of a run went. A run that is resumed finds its way by these rows.
CREATE TABLE winnow._event_run (
    run_id       bigint REFERENCES winnow._run ON DELETE CASCADE,
    event        text,
    position     bigserial,
    interface    text NOT NULL,
    action       text NOT NULL,
    status       text NOT NULL,
    tries        integer NOT NULL,
    started_at   timestamptz NOT NULL,
    duration     interval NOT NULL,
    child_run_id bigint,
    rows         bigint NOT NULL,
    output       jsonb NOT NULL,
    error        text,
    exit         text,                  -- the event that the run went on from, as this one failed
    inputs       text[],                -- marks of what a validate event read
    PRIMARY KEY (run_id, event)
);
CREATE INDEX ON winnow._event_run (interface, event, position);

-- The runs of interfaces that were started with continue_on_error off, and so resume that way.
CREATE TABLE winnow._strict_run (
    run_id bigint PRIMARY KEY REFERENCES winnow._run ON DELETE CASCADE
);

-- A pause for a review, and what came of it.
CREATE TABLE winnow._review (
    review_id     bigserial PRIMARY KEY,
    run_id        bigint NOT NULL REFERENCES winnow._run ON DELETE CASCADE,
    event         text NOT NULL,
    accept        text NOT NULL,
    reason        text NOT NULL,
    paused_at     timestamptz NOT NULL DEFAULT clock_timestamp(),
    reviewed_runs bigint[] NOT NULL,
    standing      text[] NOT NULL,      -- marks of the inputs as they stood at the pause
    loadable      text[] NOT NULL,      -- marks of what the loads that follow may read
    decision      text,
    decided_by    text,
    decided_at    timestamptz,
    why           text
);
CREATE INDEX ON winnow._review (run_id);

-- A contact serves the interfaces whose owner's rights its own owner has.
CREATE TABLE winnow._contact (
    owner regrole,
    role  text,
    email text,
    PRIMARY KEY (owner, role, email)
);

CREATE TABLE winnow._notification (
    notification_id bigserial PRIMARY KEY,
    run_id          bigint NOT NULL REFERENCES winnow._run ON DELETE CASCADE,
    owner           regrole NOT NULL,
    interface       text NOT NULL,
    kind            text NOT NULL,
    role            text,
    subject         text NOT NULL,
    body            text NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    state           text NOT NULL,
    recipients      text[],
    attempts        integer NOT NULL DEFAULT 0,
    next_attempt    timestamptz DEFAULT now(),
    sent_at         timestamptz,
    error           text
);
CREATE INDEX ON winnow._notification (run_id);
CREATE INDEX ON winnow._notification (next_attempt) WHERE state = 'pending';

CREATE TABLE winnow._mailer (
    only_row   boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    command    text[] NOT NULL,
    sender     text,
    time_limit interval NOT NULL
);
CREATE FUNCTION winnow.add_interface(
    name text, business_role text = NULL, technical_role text = NULL, description text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_interface';
COMMENT ON FUNCTION winnow.add_interface IS 'Registers a list of events, and the roles to tell when it stops.';

CREATE FUNCTION winnow.alter_interface(
    name text, business_role text = NULL, technical_role text = NULL, description text = NULL, reset text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_interface';
COMMENT ON FUNCTION winnow.alter_interface IS 'Changes the given arguments of an interface, and resets those named in reset.';

CREATE FUNCTION winnow.drop_interface(name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_interface';
COMMENT ON FUNCTION winnow.drop_interface IS 'Removes an interface, its events and its validations. Its history stays.';

CREATE FUNCTION winnow.add_event(
    interface text, priority integer, name text, action text, argument text = NULL, condition text = NULL,
    on_failure text = NULL, settings jsonb = NULL, status text = 'active', description text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_event';
COMMENT ON FUNCTION winnow.add_event IS 'Registers an event of an interface: run, validate, call, external or review.';

CREATE FUNCTION winnow.alter_event(
    interface text, name text, priority integer = NULL, action text = NULL, argument text = NULL, condition text = NULL,
    on_failure text = NULL, settings jsonb = NULL, status text = NULL, description text = NULL, reset text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_event';
COMMENT ON FUNCTION winnow.alter_event IS 'Changes the given arguments of an event, and resets those named in reset.';

CREATE FUNCTION winnow.drop_event(interface text, name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_event';
COMMENT ON FUNCTION winnow.drop_event IS 'Removes an event and its validations.';

CREATE FUNCTION winnow.add_contact(role text, email text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_contact';
COMMENT ON FUNCTION winnow.add_contact IS 'Adds an address to an interface''s business or technical role.';

CREATE FUNCTION winnow.alter_contact(role text, email text, new_email text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_contact';
COMMENT ON FUNCTION winnow.alter_contact IS 'Replaces one of a role''s addresses.';

CREATE FUNCTION winnow.drop_contact(role text, email text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_contact';
COMMENT ON FUNCTION winnow.drop_contact IS 'Removes one of a role''s addresses.';

CREATE FUNCTION winnow.set_mail_command(command text[], sender text = NULL, time_limit interval = '30 seconds')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_set_mail_command';
COMMENT ON FUNCTION winnow.set_mail_command IS 'Sets the sendmail-compatible command that sends notifications; NULL for none. For superusers.';

CREATE FUNCTION winnow.send_notifications()
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_send_notifications';
COMMENT ON FUNCTION winnow.send_notifications IS 'Tries now to mail your notifications that are pending or have failed, and returns how many it sent.';
CREATE PROCEDURE winnow.run(
    scope text, dry_run boolean = false, rule text = NULL, skip_rules text[] = NULL,
    continue_on_error boolean = true, skip_if_no_rules boolean = true)
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_run';
COMMENT ON PROCEDURE winnow.run IS 'Runs a scope and prints its summary. On failure it commits the log, then raises.';

CREATE FUNCTION winnow.try_run(
    scope text, dry_run boolean = false, rule text = NULL, skip_rules text[] = NULL,
    continue_on_error boolean = true, skip_if_no_rules boolean = true)
RETURNS winnow.runs LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_try_run';
COMMENT ON FUNCTION winnow.try_run IS 'Runs a scope in the caller''s transaction, and returns its row of winnow.runs even if it failed.';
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
-- What a worker needs to know of a run that was submitted.
CREATE TABLE winnow._job (
    run_id            bigint PRIMARY KEY REFERENCES winnow._run ON DELETE CASCADE,
    submitter         regrole NOT NULL,
    login             regrole NOT NULL, -- the role to connect as, since the submitter may be unable to
    submitted_in      xid8 NOT NULL DEFAULT pg_current_xact_id(),
    rule              text,
    skip_rules        text[],
    continue_on_error boolean NOT NULL,
    skip_if_no_rules  boolean NOT NULL,
    tries             integer NOT NULL DEFAULT 0
);

-- No worker outlasts a stop of the server, so no job does: by the time that one came, someone might have run it again.
CREATE VIEW winnow._live_job AS
SELECT j.*, r.parent_run_id, r.scope, r.dry_run, r.status
FROM winnow._job AS j JOIN winnow._run AS r USING (run_id)
WHERE r.status IN ('queued', 'running') AND r.server_life = pg_postmaster_start_time();
CREATE FUNCTION winnow.submit(
    scope text, dry_run boolean = false, rule text = NULL, skip_rules text[] = NULL,
    continue_on_error boolean = true, skip_if_no_rules boolean = true)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_submit';
COMMENT ON FUNCTION winnow.submit IS 'Queues a run for a background worker, which starts it when this transaction commits. Returns its run_id.';

CREATE FUNCTION winnow.wait(run_id bigint, timeout interval = NULL)
RETURNS winnow.runs LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_wait';
COMMENT ON FUNCTION winnow.wait IS 'Waits until a run ends or pauses, or the timeout passes, and returns its row of winnow.runs.';

CREATE FUNCTION winnow.cancel(run_id bigint)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_cancel';
COMMENT ON FUNCTION winnow.cancel IS 'Cancels a run that is queued, running or waiting. Returns false if it had ended.';

CREATE FUNCTION winnow.start_queued()
RETURNS integer LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_start_queued';
COMMENT ON FUNCTION winnow.start_queued IS 'Starts workers for the queued runs that have none, and returns how many it could.';

CREATE FUNCTION winnow.resume(run_id bigint, background boolean = false)
RETURNS winnow.runs LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_resume';
COMMENT ON FUNCTION winnow.resume IS 'Goes on with an interface''s run from the event that stopped, and returns its row of winnow.runs.';

CREATE FUNCTION winnow.accept(run_id bigint, why text, background boolean = false)
RETURNS winnow.runs LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_accept';
COMMENT ON FUNCTION winnow.accept IS 'Accepts the review that a run is waiting for, goes on with the run, and returns its row of winnow.runs.';

CREATE FUNCTION winnow.decline(run_id bigint, why text)
RETURNS winnow.runs LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_decline';
COMMENT ON FUNCTION winnow.decline IS 'Declines the review that a run is waiting for, which stops the run.';

CREATE FUNCTION winnow.schedule(scope text, cron text)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_schedule';
COMMENT ON FUNCTION winnow.schedule IS 'Has pg_cron run a scope as you, in place of any earlier schedule. Returns the job''s id.';

CREATE FUNCTION winnow.unschedule(scope text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_unschedule';
COMMENT ON FUNCTION winnow.unschedule IS 'Removes the pg_cron job that schedule made.';

-- Will some worker look at the queue again?
CREATE FUNCTION winnow._has_worker() RETURNS boolean LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'winnow_has_worker';

CREATE VIEW winnow.monitor WITH (security_barrier) AS
WITH live AS (SELECT * FROM winnow._progress())
SELECT run_id, parent_run_id, scope, 'running' AS status, pid, step, rows, rows_expected, round(rate) AS rate, time_left,
       started_at, clock_timestamp() - started_at AS elapsed
FROM live
UNION ALL
SELECT run_id, parent_run_id, scope, status, NULL,
       CASE WHEN status = 'waiting'
            THEN (SELECT 'review ' || event FROM winnow._event_run AS e WHERE e.run_id = r.run_id AND e.status = 'waiting' LIMIT 1)
            WHEN NOT winnow._has_worker() THEN 'no worker; winnow.start_queued() starts one' END,
       NULL, NULL, NULL, NULL, started_at, clock_timestamp() - started_at
FROM winnow._run AS r
WHERE status IN ('queued', 'waiting') AND winnow._sees(owner) AND run_id NOT IN (SELECT run_id FROM live)
  AND NOT winnow._interrupted(run_id);
COMMENT ON VIEW winnow.monitor IS 'Your runs that have not ended. rows, rate (a second) and time_left are those of the present step.';

CREATE INDEX ON winnow._run (run_id) WHERE status IN ('queued', 'waiting');
-- Users read the views, which show them their own rows; only the C code touches the tables.
-- pg_dump keeps every table and sequence.
DO $$
DECLARE
    member record;
    grantee text;
BEGIN
    IF NOT (SELECT rolsuper FROM pg_roles, pg_namespace WHERE nspname = 'winnow' AND nspowner = pg_roles.oid) THEN
        RAISE 'schema "winnow" must belong to a superuser' USING HINT = 'Drop or rename the schema first.';
    END IF;
    FOR member IN SELECT oid::regclass AS name, relkind, relname, relacl, relowner FROM pg_class
                  WHERE relnamespace = 'winnow'::regnamespace AND relkind IN ('r', 'S', 'v') LOOP
        -- ALTER DEFAULT PRIVILEGES may have granted something.
        FOR grantee IN SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
                       FROM aclexplode(member.relacl) AS a WHERE a.grantee <> member.relowner LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %s', member.name, grantee);
        END LOOP;
        IF member.relkind <> 'v' THEN
            PERFORM pg_extension_config_dump(member.name, winnow._dump_filter(member.name));
        ELSIF NOT starts_with(member.relname, '_') THEN
            EXECUTE format('GRANT SELECT ON %s TO PUBLIC', member.name);
        END IF;
    END LOOP;

    -- A parallel restore fills the tables in any order, so their foreign keys only cascade; they check no insert.
    FOR member IN SELECT tgrelid::regclass AS name, tgname FROM pg_trigger JOIN pg_class ON pg_class.oid = tgrelid
                  WHERE relnamespace = 'winnow'::regnamespace AND tgfoid = '"RI_FKey_check_ins"'::regproc LOOP
        EXECUTE format('ALTER TABLE %s DISABLE TRIGGER %I', member.name, member.tgname);
    END LOOP;
END $$;
