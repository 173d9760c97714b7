-- An input of a unit that writes to another server, from before its work until its commit.
CREATE TABLE winnow._in_doubt (
    target       text,                  -- no foreign key: the failed commit may have been the one that added it
    source       text,
    batch_id     bigint,                -- 0 unless the rows are those of a batch
    is_reprocess boolean NOT NULL,
    run_id       bigint NOT NULL,
    marked_at    timestamptz NOT NULL,
    PRIMARY KEY (target, source, batch_id, marked_at)
);

CREATE FUNCTION winnow.resolve_commit(target text, arrived text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_resolve_commit';
COMMENT ON FUNCTION winnow.resolve_commit IS
    'After a commit that may have been partial, says whether all or none of its rows are on the other server.';
