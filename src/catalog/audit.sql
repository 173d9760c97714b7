
CREATE TABLE winnow._audit (
    target      text REFERENCES winnow._target ON DELETE CASCADE,
    source      text,                   -- empty for an audit of the target, or of one of its rules
    name        text,
    view        text,                   -- null for the rows of the rule, the stage or the target
    rule        text,
    sample      text NOT NULL,
    seed        integer NOT NULL,
    description text,
    search_path text NOT NULL,
    of_source   text GENERATED ALWAYS AS (nullif(source, '')) STORED,
    PRIMARY KEY (target, source, name),
    FOREIGN KEY (target, of_source) REFERENCES winnow._source ON DELETE CASCADE,
    FOREIGN KEY (target, source, rule) REFERENCES winnow._rule ON DELETE CASCADE
);

CREATE FUNCTION winnow.add_audit(
    scope text, name text, view regclass = NULL, rule text = NULL, sample text = 'sqrt', seed integer = 0,
    description text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_audit';
COMMENT ON FUNCTION winnow.add_audit IS 'Has each run count and sample a view, or the rows of a source, a target or one rule.';

CREATE FUNCTION winnow.alter_audit(
    scope text, name text, view regclass = NULL, rule text = NULL, sample text = NULL, seed integer = NULL,
    description text = NULL, reset text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_audit';
COMMENT ON FUNCTION winnow.alter_audit IS 'Changes the given arguments of an audit, and resets those named in reset.';

CREATE FUNCTION winnow.drop_audit(scope text, name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_audit';
COMMENT ON FUNCTION winnow.drop_audit IS 'Removes an audit. Its view and its results stay.';
