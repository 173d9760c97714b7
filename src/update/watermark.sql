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

