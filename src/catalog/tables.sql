-- What is registered. Relations and procedures are stored by their qualified, quoted names, as users
-- drop and create them all day. search_path, date_style and time_zone are as they were at registration.

-- Areas, targets and interfaces share one namespace.
CREATE TABLE winnow._scope (
    name     text PRIMARY KEY,
    kind     text NOT NULL,
    owner    regrole NOT NULL,
    status   text NOT NULL DEFAULT 'active',
    lock_id  serial,
    -- Each run writes this, so that one with an old snapshot cannot miss the run before it.
    last_run_id bigint
);

CREATE TABLE winnow._target (
    name            text PRIMARY KEY REFERENCES winnow._scope ON DELETE CASCADE,
    relation        text NOT NULL,
    mode            text NOT NULL,
    area            text REFERENCES winnow._scope ON DELETE SET NULL,
    priority        integer,
    key             text[],
    max_rejects     text,
    allow_empty     boolean NOT NULL,
    totals          text[],
    reject_together text[],
    description     text,
    schema_name     text NOT NULL,
    search_path     text NOT NULL,
    date_style      text NOT NULL,
    time_zone       text NOT NULL,
    exclusive       boolean NOT NULL DEFAULT false,
    prefer          text,
    keep_undo       integer NOT NULL DEFAULT 3,
    max_missing     text,
    on_remove       text,
    history         text[]
);
CREATE INDEX ON winnow._target (area);

CREATE TABLE winnow._source (
    target        text REFERENCES winnow._target ON DELETE CASCADE,
    name          text,
    origin        text,
    columns       text[],
    options       jsonb,
    priority      integer,
    status        text NOT NULL,
    on_cancel     text NOT NULL,
    max_cancels   integer,
    error_profile text,
    description   text,
    stage         text UNIQUE,          -- null for a placeholder
    has_loaded    boolean NOT NULL DEFAULT false,   -- its origin, into a target with no key
    fed_fields    text[],               -- the fields that it last loaded, or is to, and the column of each
    fed_columns   text[],
    has_fed       boolean NOT NULL DEFAULT false,   -- a saved run has loaded those
    search_path   text NOT NULL,
    date_style    text NOT NULL,
    time_zone     text NOT NULL,
    key           text[],
    from_source   text,
    latest_by     text,
    delete_when   text,
    watermark     text,
    overlap       text,
    known_unused  text[],               -- the columns that nothing uses, of which a saved run has given notice
    layout        text[],               -- the columns of its last saved delivery, as that named them
    PRIMARY KEY (target, name)
);

CREATE TABLE winnow._rule (
    target      text REFERENCES winnow._target ON DELETE CASCADE,
    source      text,                   -- empty for a target rule
    name        text,
    priority    integer NOT NULL,
    type        text NOT NULL,
    assign      text,
    filter      text,
    move_to     text,
    moved       text[],                 -- the columns that move_to took when the rule was registered
    view        text,
    autogen     boolean NOT NULL,       -- we wrote the view
    procedure   text NOT NULL,
    recon       text NOT NULL,
    status      text NOT NULL,
    time_limit  interval,
    description text,
    comment     text,
    search_path text NOT NULL,
    date_style  text NOT NULL,
    time_zone   text NOT NULL,
    on_error    text NOT NULL DEFAULT 'fail',
    PRIMARY KEY (target, source, name)
);
CREATE INDEX ON winnow._rule (view);

CREATE TABLE winnow._validation (
    scope          text REFERENCES winnow._scope ON DELETE CASCADE,
    event          text,                -- empty unless it gates one event of an interface
    object         text,
    timing         text,
    priority       integer NOT NULL,
    type           text NOT NULL,
    purpose        text NOT NULL,
    disposition    text NOT NULL,
    retry_interval interval,
    max_retries    integer,
    comment        text,
    search_path    text NOT NULL,
    PRIMARY KEY (scope, event, object, timing)
);
