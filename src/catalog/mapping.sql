
-- With no expression, value map or key_of, the field is not used.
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
    key_of      text,
    on_error    text NOT NULL DEFAULT 'fail',
    PRIMARY KEY (target, source, field),
    FOREIGN KEY (target, source) REFERENCES winnow._source ON DELETE CASCADE
);

CREATE FUNCTION winnow.map(
    scope text, field text, expression text = NULL, value_map text = NULL, comment text = NULL, key_of text = NULL,
    on_error text = 'fail')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_map';
COMMENT ON FUNCTION winnow.map IS
    'Gives a source''s push view a field, from an expression, a value map or another source''s key. With none, the field is not used.';

CREATE FUNCTION winnow.map_fields(scope text, fields jsonb)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_map_fields';
COMMENT ON FUNCTION winnow.map_fields IS 'Maps many fields at once, each to a column or an expression. Null means that it is not used.';

CREATE FUNCTION winnow.drop_map(scope text, field text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_map';
COMMENT ON FUNCTION winnow.drop_map IS 'Removes a mapped field.';

CREATE FUNCTION winnow._mappings(name text)
RETURNS TABLE (target text, source text, field text, action text, expression text, value_map text, comment text,
               column_number bigint, key_of text, on_error text)
LANGUAGE c STABLE STRICT ROWS 20 AS 'MODULE_PATHNAME', 'winnow_mappings';
