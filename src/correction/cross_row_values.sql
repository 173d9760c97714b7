-- What a rule that looks across rows did to a row that was then rejected. Reprocessing applies it in
-- place of the rule, which must not see the rejects alone.
CREATE TABLE winnow._cross_row_value (
    input_id    bigint REFERENCES winnow._input ON DELETE CASCADE, -- the one that read it from its source
    row_number  bigint,
    rule        text,
    column_name text,                   -- empty if the rule removed the row
    old_value   text,
    new_value   text,
    PRIMARY KEY (input_id, row_number, rule, column_name)
);
