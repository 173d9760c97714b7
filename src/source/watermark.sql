
CREATE TABLE winnow._watermark (
    target      text,
    source      text,
    column_name text NOT NULL,
    value       text,                   -- the highest that a saved run has read
    PRIMARY KEY (target, source),
    FOREIGN KEY (target, source) REFERENCES winnow._source ON DELETE CASCADE
);

CREATE TABLE winnow._watermark_move (
    move_id   bigserial,
    run_id    bigint NOT NULL REFERENCES winnow._run ON DELETE CASCADE,
    target    text,
    source    text,
    previous  text,                     -- the value that the run found
    condition text NOT NULL,            -- for the rows that it read
    is_undone boolean NOT NULL DEFAULT false,
    PRIMARY KEY (target, source, move_id)
);
CREATE INDEX ON winnow._watermark_move (run_id);

CREATE VIEW winnow.watermarks WITH (security_barrier) AS
SELECT w.target, w.source, w.column_name, w.value
FROM winnow._watermark AS w JOIN winnow._scope AS o ON o.name = w.target WHERE winnow._sees(o.owner);
COMMENT ON VIEW winnow.watermarks IS 'How far each of your sources with a watermark has been read.';

CREATE FUNCTION winnow.set_watermark(scope text, value text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_set_watermark';
COMMENT ON FUNCTION winnow.set_watermark IS 'Has the next run of a source read the rows past a value, or with NULL all of them.';
