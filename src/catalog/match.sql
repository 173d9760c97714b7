
-- How rows of a target are found to be the same thing.
CREATE TABLE winnow._match (
    target      text REFERENCES winnow._target ON DELETE CASCADE,
    name        text,
    same        text[] NOT NULL,
    condition   text,
    search_path text NOT NULL,
    date_style  text NOT NULL,
    time_zone   text NOT NULL,
    PRIMARY KEY (target, name)
);

CREATE FUNCTION winnow.add_match(target text, name text, same text[], condition text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_match';
COMMENT ON FUNCTION winnow.add_match IS 'Registers a way to find rows of a target that are the same thing, to be merged into one.';

CREATE FUNCTION winnow.alter_match(target text, name text, same text[] = NULL, condition text = NULL, reset text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_match';
COMMENT ON FUNCTION winnow.alter_match IS 'Changes the given arguments of a match, and resets those named in reset.';

CREATE FUNCTION winnow.drop_match(target text, name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_match';
COMMENT ON FUNCTION winnow.drop_match IS 'Removes a match. Rows that it merged stay merged.';

CREATE VIEW winnow.match_definitions WITH (security_barrier) AS
SELECT m.target, m.name, m.same, m.condition, m.search_path, m.date_style, m.time_zone
FROM winnow._match AS m JOIN winnow._scope AS o ON o.name = m.target WHERE winnow._sees(o.owner);
COMMENT ON VIEW winnow.match_definitions IS 'The matches that you have registered.';
