-- How each event of a run went. A run that is resumed finds its way by these rows.
CREATE TABLE winnow._event_run (
    run_id       bigint REFERENCES winnow._run ON DELETE CASCADE,
    event        text,
    position     bigserial,
    interface    text NOT NULL,
    action       text NOT NULL,
    status       text NOT NULL,
    tries        integer NOT NULL,
    started_at   timestamptz NOT NULL,
    duration     interval NOT NULL,
    child_run_id bigint,
    rows         bigint NOT NULL,
    output       jsonb NOT NULL,
    error        text,
    exit         text,                  -- the event that the run went on from, as this one failed
    inputs       text[],                -- marks of what a validate event read
    PRIMARY KEY (run_id, event)
);
CREATE INDEX ON winnow._event_run (interface, event, position);

-- The runs of interfaces that were started with continue_on_error off, and so resume that way.
CREATE TABLE winnow._strict_run (
    run_id bigint PRIMARY KEY REFERENCES winnow._run ON DELETE CASCADE
);

-- A pause for a review, and what came of it.
CREATE TABLE winnow._review (
    review_id     bigserial PRIMARY KEY,
    run_id        bigint NOT NULL REFERENCES winnow._run ON DELETE CASCADE,
    event         text NOT NULL,
    accept        text NOT NULL,
    reason        text NOT NULL,
    paused_at     timestamptz NOT NULL DEFAULT clock_timestamp(),
    reviewed_runs bigint[] NOT NULL,
    standing      text[] NOT NULL,      -- marks of the inputs as they stood at the pause
    loadable      text[] NOT NULL,      -- marks of what the loads that follow may read
    decision      text,
    decided_by    text,
    decided_at    timestamptz,
    why           text
);
CREATE INDEX ON winnow._review (run_id);

-- A contact serves the interfaces whose owner's rights its own owner has.
CREATE TABLE winnow._contact (
    owner regrole,
    role  text,
    email text,
    PRIMARY KEY (owner, role, email)
);

CREATE TABLE winnow._notification (
    notification_id bigserial PRIMARY KEY,
    run_id          bigint NOT NULL REFERENCES winnow._run ON DELETE CASCADE,
    owner           regrole NOT NULL,
    interface       text NOT NULL,
    kind            text NOT NULL,
    role            text,
    subject         text NOT NULL,
    body            text NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    state           text NOT NULL,
    recipients      text[],
    attempts        integer NOT NULL DEFAULT 0,
    next_attempt    timestamptz DEFAULT now(),
    sent_at         timestamptz,
    error           text
);
CREATE INDEX ON winnow._notification (run_id);
CREATE INDEX ON winnow._notification (next_attempt) WHERE state = 'pending';

CREATE TABLE winnow._mailer (
    only_row   boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    command    text[] NOT NULL,
    sender     text,
    time_limit interval NOT NULL
);
