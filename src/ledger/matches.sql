
-- The rows that an input merged into others.
CREATE TABLE winnow._matched (
    input_id        bigint NOT NULL,
    name            text NOT NULL,
    source_key      text NOT NULL,
    survivor_source text,               -- null for a row of the table that no source is known to have brought
    survivor_key    text NOT NULL
);
CREATE INDEX ON winnow._matched (input_id);

CREATE VIEW winnow.matches WITH (security_barrier) AS
SELECT run_id, n.target, m.name, n.source, m.source_key, m.survivor_source, m.survivor_key
FROM winnow._matched AS m JOIN winnow._input AS n USING (input_id) JOIN winnow._run AS r USING (run_id)
WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.matches IS 'Each row that a run, or a dry run, first merged into another, and that survivor.';
