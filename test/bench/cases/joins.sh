# shellcheck shell=bash disable=SC2154 # run sets $scratch
# The job with a rule that joins, a rule that removes repeats, and two foreign keys.

setup() {
    sql -f - <<'END'
CREATE TABLE country (code text PRIMARY KEY);
INSERT INTO country SELECT unnest('{US,IE,PT,ES,AT,IS,DE,JP}'::text[]);
CREATE TABLE payment_terms (days integer PRIMARY KEY);
INSERT INTO payment_terms SELECT generate_series(0, 395);
ALTER TABLE customer ADD FOREIGN KEY (country) REFERENCES country, ADD FOREIGN KEY (terms) REFERENCES payment_terms;
CREATE TABLE city_alias (alias text PRIMARY KEY, city text);
INSERT INTO city_alias VALUES ('Porto', 'Oporto'), ('Graz', 'Gratz');
INSERT INTO legacy_customer SELECT * FROM legacy_customer WHERE hashtext(id) % 100 = 0;
ANALYZE;

CALL add_job();
CREATE VIEW sr_customer_legacy_130_alias_upd_sel AS
SELECT _row, a.city AS city_new FROM st_customer_legacy AS s JOIN city_alias AS a ON a.alias = s.city;
CREATE VIEW sr_customer_legacy_140_repeats_del_sel AS
SELECT _row FROM (SELECT _row, row_number() OVER (PARTITION BY id ORDER BY _row) FROM st_customer_legacy) AS n
WHERE row_number > 1;
SELECT winnow.discover();

INSERT INTO sql_extra_step VALUES
    ('UPDATE working_copy AS s SET city = a.city FROM city_alias AS a WHERE a.alias = s.city'),
    ('DELETE FROM working_copy WHERE ctid IN (SELECT ctid FROM (SELECT ctid, row_number() OVER (PARTITION BY id)
      FROM working_copy) AS n WHERE row_number > 1)'),
    ($$WITH gone AS (DELETE FROM working_copy WHERE NOT EXISTS (SELECT FROM country WHERE code = country)
       RETURNING *, 'country'::text) INSERT INTO sql_reject TABLE gone$$),
    ($$WITH gone AS (DELETE FROM working_copy WHERE NOT EXISTS (SELECT FROM payment_terms WHERE days = terms::integer)
       RETURNING *, 'terms'::text) INSERT INTO sql_reject TABLE gone$$);
END
    prepare_customer_job
}

round() {
    customer_job timed joins_stepwise_sql 'CALL load_stepwise()'
    customer_job timed joins_winnow "CALL winnow.run('customer')"
}

summary() {
    ratio joins_stepwise_sql joins_winnow
}
