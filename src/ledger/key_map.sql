-- The key map: the one memory of loaded rows. ledger/key_map.h says what each kind of map holds. A map outlives its
-- definitions, and serves them again if the same owner registers the same table under the same name.
CREATE TABLE winnow._key_map (
    map_id   serial PRIMARY KEY,
    target   text NOT NULL,
    kind     text NOT NULL,
    source   text NOT NULL,             -- empty, but for the kind source
    lock_id  integer NOT NULL,          -- of the target's registration
    relation text NOT NULL,
    owner    text NOT NULL,
    UNIQUE (target, kind, source)
);

-- The target's lock keeps other writers out, so the index need not be unique.
CREATE TABLE winnow._key (
    map_id     integer NOT NULL,
    state      "char" NOT NULL,
    run_id     bigint,
    source_key text COLLATE "C" NOT NULL,
    target_key text COLLATE "C",
    pushed     uuid,
    stored     uuid
);
CREATE INDEX _key_lookup ON winnow._key (map_id, source_key);
CREATE INDEX _key_stored ON winnow._key (map_id, stored) WHERE stored IS NOT NULL AND pushed IS NULL;
