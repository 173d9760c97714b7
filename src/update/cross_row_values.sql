CREATE TABLE winnow._cross_row_value (
    input_id    bigint REFERENCES winnow._input ON DELETE CASCADE,
    row_number  bigint,
    rule        text,
    column_name text,
    old_value   text,
    new_value   text,
    PRIMARY KEY (input_id, row_number, rule, column_name)
);
