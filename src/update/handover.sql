CREATE TABLE winnow._handover (
    input_id    bigint PRIMARY KEY,
    delivery_id bigint NOT NULL,
    target      text NOT NULL,
    source      text NOT NULL,
    extent      text NOT NULL,
    made_at     timestamptz NOT NULL DEFAULT statement_timestamp(),
    columns     text[] NOT NULL,
    numbers     text[],
    rows        bigint NOT NULL,
    FOREIGN KEY (target, source) REFERENCES winnow._source ON DELETE CASCADE
);

CREATE TABLE winnow._handover_part (
    input_id    bigint REFERENCES winnow._handover ON DELETE CASCADE,
    position    integer,
    inputs      bigint[] NOT NULL,
    row_numbers bigint[] NOT NULL,
    cells       text[] NOT NULL,
    PRIMARY KEY (input_id, position)
);
ALTER TABLE winnow._handover_part ALTER cells SET STORAGE EXTERNAL;

CREATE TABLE winnow._handover_read (
    target   text,
    source   text,
    input_id bigint NOT NULL,
    PRIMARY KEY (target, source),
    FOREIGN KEY (target, source) REFERENCES winnow._source ON DELETE CASCADE
);

CREATE TABLE winnow._parent_row (
    input_id        bigint REFERENCES winnow._input ON DELETE CASCADE,
    row_number      bigint,
    parent_input_id bigint NOT NULL,
    parent_row      bigint NOT NULL,
    PRIMARY KEY (input_id, row_number)
);
CREATE INDEX ON winnow._parent_row (parent_input_id, parent_row);
