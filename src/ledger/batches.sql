-- A file that was sent to a source. Purge frees its bytes first, and removes the row later.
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
    why           text,
    -- A digest of the options and the malformed records with which reading it again last gave nothing.
    unreadable_under text
);
CREATE INDEX ON winnow._batch (target, batch_id) WHERE state IN ('pending', 'blocked');
CREATE INDEX ON winnow._batch (checksum);
CREATE INDEX _batch_discarded ON winnow._batch (target, source) WHERE state = 'discarded';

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
    last_at  timestamptz,               -- when they last came again
    PRIMARY KEY (target, source, checksum)
);

-- The files that collect has seen and that are still there, so that a poll does not read them again.
CREATE TABLE winnow._collected (
    target   text,
    source   text,
    path     text,
    stamp    text NOT NULL,
    batch_ids bigint[],                 -- that have its bytes, and so must be remembered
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
