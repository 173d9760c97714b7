
-- The rows that keep_apart names. They are corrections too, and take their ids from the same sequence.
CREATE TABLE winnow._apart (
    correction_id bigint PRIMARY KEY,
    owner         regrole NOT NULL,
    target        text NOT NULL,
    source        text NOT NULL,
    source_key    text COLLATE "C" NOT NULL,
    state         text NOT NULL,        -- standing or withdrawn
    why           text NOT NULL,
    made_by       text NOT NULL,
    made_at       timestamptz NOT NULL DEFAULT statement_timestamp(),
    ended_at      timestamptz,
    ended_by      text,
    ended_why     text
);
CREATE INDEX ON winnow._apart (target, source) WHERE state = 'standing';
