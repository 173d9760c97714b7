# shellcheck shell=bash disable=SC2154 # run sets $scratch
# The everyday job: the plain one with all that a real job adds, beside COPY of its clean rows into the same table.
# It has a join, a subquery, a PL/pgSQL function, a window, a standing fix, max_rejects, a foreign key and four indexes.

setup() {
    sql <<'END'
CALL add_job();
CREATE TABLE land AS SELECT unnest('{US,IE,PT,ES,AT,IS,DE,JP}'::text[]) AS code;
CREATE TABLE town AS SELECT to_char(n, 'FM00000') AS zip, 'Town ' || n AS name FROM generate_series(1, 99999, 2) AS n;
CREATE TABLE term AS SELECT n::text AS days, (n / 30 * 30 + 30)::text AS rounded FROM generate_series(0, 399) AS n;
ALTER TABLE land ADD PRIMARY KEY (code);
ALTER TABLE town ADD PRIMARY KEY (zip);
ALTER TABLE term ADD PRIMARY KEY (days);
ALTER TABLE customer ADD FOREIGN KEY (country) REFERENCES land, ADD UNIQUE (email);
CREATE INDEX ON customer (name);
CREATE INDEX ON customer (created);
CREATE FUNCTION dashed(phone text) RETURNS text IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql AS $$ BEGIN RETURN translate(phone, ' ', '-'); END $$;
CREATE VIEW sr_customer_legacy_025_again_del_sel AS
SELECT _row FROM (SELECT _row, rank() OVER (PARTITION BY email ORDER BY _row) FROM st_customer_legacy) AS ranked WHERE rank > 1;
CREATE VIEW sr_customer_legacy_200_town_upd_sel AS SELECT _row, town.name AS city_new FROM st_customer_legacy JOIN town USING (zip);
SELECT winnow.discover();
SELECT winnow.add_rule('customer.legacy', 210, 'dashes', assign => 'phone = dashed(phone)'),
       winnow.add_rule('customer.legacy', 220, 'months', assign => 'terms = (SELECT rounded FROM term WHERE days = terms)'),
       winnow.alter_target('customer', max_rejects => '5%');
VACUUM ANALYZE;
CALL winnow.run('customer', dry_run => true);
SELECT winnow.fix(min(reject_id), '{"name": "Unknown"}', 'from the paper file') FROM winnow.rejects WHERE original ->> 'name' IS NULL;
END
}

round() {
    sql -c 'TRUNCATE customer, st_customer_legacy' -c CHECKPOINT
    timed winnow "CALL winnow.run('customer')"
    sql -c "\\copy (TABLE customer ORDER BY id) TO '$scratch/clean.csv' CSV" -c 'TRUNCATE customer' -c CHECKPOINT
    timed copy_of_clean_rows "\\copy customer FROM '$scratch/clean.csv' CSV"
}

summary() {
    ratio winnow copy_of_clean_rows
}
