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
    server_life      timestamptz NOT NULL DEFAULT pg_postmaster_start_time(), -- the queue does not outlast it
    rows_merged      bigint NOT NULL DEFAULT 0,
    -- What it did to the table. These are null where that was not measured.
    rows_inserted    bigint,
    rows_updated     bigint,
    rows_removed     bigint,
    undone_by        bigint             -- the run that took it back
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
    field_forms      text,
    rows_merged      bigint NOT NULL DEFAULT 0,
    -- What it did to the table. These are null where that was not measured.
    rows_inserted    bigint,
    rows_updated     bigint,
    rows_removed     bigint,
    strategy         text,              -- how the rows went, in words
    workers          integer,
    found_empty      boolean NOT NULL DEFAULT false -- the table had no rows just before it
);
CREATE INDEX ON winnow._input (run_id);
CREATE INDEX ON winnow._input (target, source, input_id);
CREATE INDEX _input_unsaved ON winnow._input (target, source, coalesce(batch_id, 0)) WHERE NOT saved;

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
    delivery_id     bigint,
    shares_key      boolean NOT NULL DEFAULT false, -- with another reject of its input
    closed_by       bigint,             -- the run that superseded or reprocessed it, for undo
    closed_from     text,               -- and its state before that
    -- Where all that is wrong with it is that another row was rejected: that reject, and the one at the root.
    waits_for       bigint,
    caused_by       bigint
);
CREATE INDEX ON winnow._reject (input_id);
CREATE INDEX ON winnow._reject (first_reject_id) WHERE first_reject_id IS NOT NULL;
CREATE INDEX _reject_provisional ON winnow._reject (input_id) WHERE provisional AND state <> 'superseded';
CREATE INDEX _reject_open_key ON winnow._reject (target text_pattern_ops, key_digest) WHERE state IN ('open', 'provisional', 'fixed');
CREATE INDEX _reject_waiting ON winnow._reject (waits_for) WHERE waits_for IS NOT NULL AND state IN ('open', 'provisional', 'fixed');
CREATE INDEX _reject_closed ON winnow._reject (closed_by) WHERE closed_by IS NOT NULL;
CREATE INDEX _reject_open_row ON winnow._reject (row_digest) WHERE state IN ('open', 'provisional', 'fixed');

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
