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
FROM winnow._correction WHERE winnow._sees(owner)
UNION ALL
SELECT correction_id, NULL, NULL, NULL, target, source, NULL, 'keep_apart', NULL, source_key COLLATE "default", NULL,
       why, made_by, made_at, state, NULL, ended_at, ended_by, ended_why, NULL
FROM winnow._apart WHERE winnow._sees(owner);
COMMENT ON VIEW winnow.corrections IS 'Each fix, write-off and keep_apart: who, when, why and the old value. Standing ones apply to later deliveries.';
