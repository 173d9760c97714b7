CREATE TABLE winnow._journal (
    journal_id      bigserial PRIMARY KEY,
    run_id          bigint NOT NULL REFERENCES winnow._run ON DELETE CASCADE,
    target          text NOT NULL REFERENCES winnow._target ON DELETE CASCADE,
    relation        text NOT NULL,
    columns         text[],
    types           text[],
    key             text[],
    platform        text NOT NULL,
    updated_columns text[],
    changes         bigint NOT NULL,
    emptied_ahead   boolean NOT NULL,
    obstacle        text
);
CREATE INDEX ON winnow._journal (run_id);
CREATE INDEX ON winnow._journal (target, run_id);
CREATE INDEX _journal_changing ON winnow._journal (target, run_id) WHERE changes > 0 OR obstacle IS NOT NULL;

CREATE TABLE winnow._journal_block (
    journal_id bigint REFERENCES winnow._journal ON DELETE CASCADE,
    name       text,
    position   integer,
    forms      bytea NOT NULL,
    hashes     bytea NOT NULL,
    rows       bytea NOT NULL,
    PRIMARY KEY (journal_id, name, position)
);

CREATE TABLE winnow._journal_drift (
    target     text REFERENCES winnow._target ON DELETE CASCADE,
    expected   bigint,
    found      bigint NOT NULL,
    journal_id bigint NOT NULL,
    PRIMARY KEY (target, expected)
);

