CREATE TABLE winnow._apart (
    correction_id bigint PRIMARY KEY,
    owner         regrole NOT NULL,
    target        text NOT NULL,
    source        text NOT NULL,
    source_key    text COLLATE "C" NOT NULL,
    state         text NOT NULL,
    why           text NOT NULL,
    made_by       text NOT NULL,
    made_at       timestamptz NOT NULL DEFAULT statement_timestamp(),
    ended_at      timestamptz,
    ended_by      text,
    ended_why     text
);
CREATE INDEX ON winnow._apart (target, source) WHERE state = 'standing';

CREATE TABLE winnow._matched (
    input_id        bigint NOT NULL,
    name            text NOT NULL,
    source_key      text NOT NULL,
    survivor_source text,
    survivor_key    text NOT NULL
);
CREATE INDEX ON winnow._matched (input_id);
