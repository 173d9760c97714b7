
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
    unpushed   bytea,                   -- the same for the rows that did not reach the push; null if they were not followed
    merged     bytea,                   -- for the merged rows, if there are any
    deletes    bytea                    -- and for those that meet delete_when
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

-- What the old system gives for a total. It belongs to the last input of its run that has that total.
CREATE TABLE winnow._expected_total (
    input_id bigint REFERENCES winnow._input ON DELETE CASCADE,
    name     text,
    amount   numeric,
    given_by text NOT NULL,
    PRIMARY KEY (input_id, name)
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
