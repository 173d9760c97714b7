CREATE TABLE winnow._interface (
    name           text PRIMARY KEY REFERENCES winnow._scope ON DELETE CASCADE,
    business_role  text,
    technical_role text,
    description    text,
    aborted_by     bigint,              -- the run that last turned it off
    search_path    text NOT NULL,
    date_style     text NOT NULL,
    time_zone      text NOT NULL
);

CREATE TABLE winnow._event (
    interface   text REFERENCES winnow._interface ON DELETE CASCADE,
    name        text,
    priority    integer NOT NULL,
    action      text NOT NULL,
    argument    text,
    condition   text,
    on_failure  text,
    settings    jsonb,
    status      text NOT NULL,
    description text,
    search_path text NOT NULL,
    date_style  text NOT NULL,
    time_zone   text NOT NULL,
    PRIMARY KEY (interface, name)
);
