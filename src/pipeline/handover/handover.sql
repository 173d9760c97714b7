-- A source's rows as its rules left them, for the sources that read it through from_source.
CREATE TABLE winnow._handover (
    input_id    bigint PRIMARY KEY,
    delivery_id bigint NOT NULL,        -- the first input of its source in the same unit
    target      text NOT NULL,
    source      text NOT NULL,
    extent      text NOT NULL,          -- 'whole' origin, 'new' rows, or 'late' ones that were reprocessed
    made_at     timestamptz NOT NULL DEFAULT statement_timestamp(),
    columns     text[] NOT NULL,
    numbers     text[],                 -- those of the columns whose type is a number's
    rows        bigint NOT NULL,
    FOREIGN KEY (target, source) REFERENCES winnow._source ON DELETE CASCADE
);

CREATE TABLE winnow._handover_part (
    input_id    bigint REFERENCES winnow._handover ON DELETE CASCADE,
    position    integer,
    inputs      bigint[] NOT NULL,      -- for each row, the input that first read it and its number there
    row_numbers bigint[] NOT NULL,
    cells       text[] NOT NULL,        -- row by row
    PRIMARY KEY (input_id, position)
);
ALTER TABLE winnow._handover_part ALTER cells SET STORAGE EXTERNAL;

-- The hand-overs that each child has loaded.
CREATE TABLE winnow._handover_read (
    target   text,
    source   text,
    input_id bigint REFERENCES winnow._handover ON DELETE CASCADE,
    run_id   bigint,                    -- whose undo takes that back
    PRIMARY KEY (target, source, input_id),
    FOREIGN KEY (target, source) REFERENCES winnow._source ON DELETE CASCADE
);
CREATE INDEX ON winnow._handover_read (input_id);

-- The row that a rejected one was made from: its parent's, or the one that a rule read to add it.
CREATE TABLE winnow._parent_row (
    input_id        bigint REFERENCES winnow._input ON DELETE CASCADE,
    row_number      bigint,
    parent_input_id bigint NOT NULL,
    parent_row      bigint NOT NULL,
    PRIMARY KEY (input_id, row_number)
);
CREATE INDEX ON winnow._parent_row (parent_input_id, parent_row);

CREATE VIEW winnow.reject_parents WITH (security_barrier) AS
SELECT j.reject_id, i.target || '.' || i.source AS parent, i.run_id, i.batch_id, p.parent_input_id AS input_id,
       p.parent_row AS row_number
FROM winnow._reject AS j
JOIN winnow._parent_row AS p ON (p.input_id, p.row_number) = (coalesce(j.delivery_id, j.input_id), j.row_number)
LEFT JOIN winnow._input AS i ON i.input_id = p.parent_input_id WHERE winnow._sees(j.owner);
COMMENT ON VIEW winnow.reject_parents IS 'For each reject that a from_source gave or a rule added, the row that it came from.';
