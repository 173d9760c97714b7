
-- With neither an expression nor a value map, the field is not used.
CREATE TABLE winnow._mapping (
    target      text,
    source      text,
    field       text,
    expression  text,
    value_map   text,
    comment     text,
    position    serial,
    search_path text NOT NULL,
    date_style  text NOT NULL,
    time_zone   text NOT NULL,
    PRIMARY KEY (target, source, field),
    FOREIGN KEY (target, source) REFERENCES winnow._source ON DELETE CASCADE
);

CREATE FUNCTION winnow.map(scope text, field text, expression text = NULL, value_map text = NULL, comment text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_map';
COMMENT ON FUNCTION winnow.map IS
    'Gives a source''s push view a field, from an expression, a value map or both. With neither, the field is not used.';

CREATE FUNCTION winnow.drop_map(scope text, field text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_map';
COMMENT ON FUNCTION winnow.drop_map IS 'Removes a mapped field.';

CREATE FUNCTION winnow._mappings(name text)
RETURNS TABLE (target text, source text, field text, action text, expression text, value_map text, comment text,
               column_number bigint)
LANGUAGE c STABLE STRICT ROWS 20 AS 'MODULE_PATHNAME', 'winnow_mappings';
