-- What one unit did to one table. README.md has a worked example.
CREATE TABLE winnow._journal (
    journal_id      bigserial PRIMARY KEY,
    run_id          bigint NOT NULL REFERENCES winnow._run ON DELETE CASCADE,
    target          text NOT NULL REFERENCES winnow._target ON DELETE CASCADE,
    relation        text NOT NULL,      -- the target's table, or one that a rule moved rows to
    columns         text[],
    types           text[],
    key             text[],
    platform        text NOT NULL,      -- the encoding and the byte order, which the blocks depend on
    updated_columns text[],
    changes         bigint NOT NULL,
    emptied_ahead   boolean NOT NULL,   -- the table was emptied before its parents were
    obstacle        text                -- why it is not the whole of what happened
);
CREATE INDEX ON winnow._journal (run_id);
CREATE INDEX ON winnow._journal (target, run_id);
CREATE INDEX _journal_changing ON winnow._journal (target, run_id) WHERE changes > 0 OR obstacle IS NOT NULL;

-- A few thousand changes or, under a name, rows of our own tables that were saved with them.
CREATE TABLE winnow._journal_block (
    journal_id bigint REFERENCES winnow._journal ON DELETE CASCADE,
    name       text,
    position   integer,
    forms      bytea NOT NULL,          -- a byte for each change: has it an old form, and a new one?
    hashes     bytea NOT NULL,          -- of each of those forms
    rows       bytea NOT NULL,          -- each old form, and the key of each new one
    PRIMARY KEY (journal_id, name, position)
);

DO $$
BEGIN
    ALTER TABLE winnow._journal_block ALTER hashes SET STORAGE EXTERNAL;
    BEGIN
        ALTER TABLE winnow._journal_block ALTER forms SET COMPRESSION lz4, ALTER rows SET COMPRESSION lz4;
    EXCEPTION WHEN feature_not_supported THEN
        NULL;
    END;
END $$;

-- A row that triggers made other than a journal says, whether as it loaded or as an undo brought it back.
CREATE TABLE winnow._journal_drift (
    target     text REFERENCES winnow._target ON DELETE CASCADE,
    expected   bigint,
    found      bigint NOT NULL,
    journal_id bigint NOT NULL,         -- it holds for this journal, and for earlier ones
    PRIMARY KEY (target, expected)
);

CREATE FUNCTION winnow._row_hash(record) RETURNS bigint
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_row_hash';
