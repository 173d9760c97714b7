CREATE TABLE winnow._expected_total (
    input_id bigint REFERENCES winnow._input ON DELETE CASCADE,
    name     text,
    amount   numeric,
    given_by text NOT NULL,
    PRIMARY KEY (input_id, name)
);
DROP FUNCTION winnow.control_totals, winnow._control_totals, winnow._page_totals;
