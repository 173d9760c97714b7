CREATE TABLE winnow._in_doubt (
    target       text REFERENCES winnow._target ON DELETE CASCADE,
    source       text,
    batch_id     bigint,                -- 0 unless the rows are those of a batch
    is_reprocess boolean NOT NULL,
    run_id       bigint NOT NULL,
    marked_at    timestamptz NOT NULL,
    PRIMARY KEY (target, source, batch_id, marked_at)
);

