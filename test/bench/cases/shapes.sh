# shellcheck shell=bash
# Loads that the engine was not tuned to, each beside a plain INSERT of the same rows.

setup() {
    sql -v rows="$ROWS" -f shapes.sql -f - <<'END'
SELECT :rows / 2 AS half, :rows / 50 AS few, :rows / 1000 AS very_few \gset
CALL add_wide_shape('columns_300', 300, :few);
CALL add_shape('long_text', '(id integer PRIMARY KEY, body varchar(200000))',
    format($$SELECT n::text AS id, (SELECT string_agg(md5(n || ' ' || i) || 'Grüße, 日本語 ', '')
                                    FROM generate_series(1, 2000) AS i) AS body FROM generate_series(1, %s) AS n$$, :very_few));
CALL add_shape('typed_origin', '(id bigint PRIMARY KEY, at timestamptz, amount numeric(12, 2), tag uuid, ratio float8)',
    format($$SELECT n AS id, timestamptz '2020-01-01' + n * interval '1 s' AS at, n / 100.0 AS amount,
                    md5(n::text)::uuid AS tag, sqrt(n) AS ratio FROM generate_series(1, %s) AS n$$, :half));
CALL add_shape('other_types', '(id uuid PRIMARY KEY, at timestamptz, host inet, doc jsonb, ok boolean, span interval)',
    format($$SELECT md5(n::text)::uuid::text AS id, (timestamptz '2020-01-01' + n * interval '1 s')::text AS at,
                    host(inet '192.0.2.0' + n %% 256) AS host, jsonb_build_object('n', n)::text AS doc,
                    (n %% 2 = 0)::text AS ok, n || ' seconds' AS span FROM generate_series(1, %s) AS n$$, :half));
\set narrow 'SELECT n::text AS id, (n / 2)::text AS other, md5(n::text) AS note FROM generate_series(1, ' :half ') AS n'
CALL add_shape('partitioned', '(id integer PRIMARY KEY, other integer, note text) PARTITION BY HASH (id)', :'narrow');
SELECT format('CREATE TABLE partition_%s PARTITION OF partitioned FOR VALUES WITH (MODULUS 16, REMAINDER %1$s)', n)
FROM generate_series(0, 15) AS n \gexec
CALL add_shape('icu_key', '(id integer, other integer CHECK (other >= 0), note text COLLATE "en-x-icu" PRIMARY KEY)', :'narrow');
CALL add_shape('twins', '(id integer, other integer PRIMARY KEY, note text)', :'narrow', 'ON CONFLICT DO NOTHING');
CALL add_shape('self_reference', '(id integer PRIMARY KEY, other integer REFERENCES self_reference, note text)', :'narrow');
UPDATE self_reference_in SET other = NULL WHERE other = '0';
CALL add_shape('triggered', '(id integer PRIMARY KEY, other integer, note text)', :'narrow');
CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.note := upper(NEW.note); RETURN NEW; END';
CREATE TRIGGER shout BEFORE INSERT ON triggered FOR EACH ROW EXECUTE FUNCTION shout();
VACUUM ANALYZE;
END
}

round() {
    local name
    for name in $(sql -c 'SELECT name FROM shape'); do
        sql -c "TRUNCATE $name, winnow._reject, winnow._key CASCADE" -c CHECKPOINT
        timed "${name}_sql" "$(sql -c "SELECT plain_sql FROM shape WHERE name = '$name'")"
        sql -c "TRUNCATE $name" -c CHECKPOINT
        timed "${name}_winnow" "CALL winnow.run('$name')"
    done
}

summary() {
    local name
    for name in $(sql -c 'SELECT name FROM shape'); do
        ratio "${name}_winnow" "${name}_sql"
    done
}
