
-- The checks that users add to those that the target's own definition gives.
CREATE TABLE winnow._check (
    target      text REFERENCES winnow._target ON DELETE CASCADE,
    name        text,
    path        text,                   -- an expression may have none
    kind        text NOT NULL,
    value       text,
    severity    text NOT NULL,
    filter      text,
    code        text,
    label       text,
    full_path   boolean NOT NULL,
    time_limit  interval,
    message     text,
    columns     text[],                 -- those of the target that it named when it was added
    position    serial,
    search_path text NOT NULL,
    PRIMARY KEY (target, name)
);
