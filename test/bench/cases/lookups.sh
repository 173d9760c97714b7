# shellcheck shell=bash
# The job with one more rule: a look-up of some shape, or a function. "account" has a row for each
# customer, far past work_mem; "account_heap" is the same without an index.

declare -A rules=(
    [plain]="SELECT _row FROM STAGE WHERE false"
    [join]="SELECT _row, p.city AS city_new FROM STAGE JOIN postcode AS p USING (zip)"
    [subquery]="SELECT _row, (SELECT rounded FROM term WHERE days = terms) AS terms_new FROM STAGE"
    [aggregate]="SELECT _row, (SELECT max(rounded) FROM term WHERE days = terms) AS terms_new FROM STAGE"
    [two_columns]="SELECT _row, coalesce(r.name, city) AS city_new FROM STAGE LEFT JOIN region AS r USING (country, terms)"
    [not_in]="SELECT _row FROM STAGE WHERE country NOT IN (SELECT country FROM region)"
    [exists]="SELECT _row FROM STAGE AS s WHERE EXISTS (SELECT FROM postcode AS p WHERE p.zip = s.zip AND p.city = s.city)"
    [large]="SELECT _row, a.owner AS city_new FROM STAGE JOIN account AS a USING (email)"
    [large_no_index]="SELECT _row, a.owner AS city_new FROM STAGE JOIN account_heap AS a USING (email)"
    [plpgsql]="SELECT _row, tidy_phone(phone) AS phone_new FROM STAGE"
    [regexp_class]="SELECT _row, regexp_replace(phone, '[^0-9]', '', 'g') AS phone_new FROM STAGE"
    [regexp_groups]="SELECT _row, regexp_replace(phone, '^([0-9]+) ', '\\1-') AS phone_new FROM STAGE"
)
read -ra shapes <<<"${SHAPES:-plain join subquery aggregate two_columns not_in exists large large_no_index plpgsql regexp_class regexp_groups}"

setup() {
    sql <<'END'
CALL add_job();
CREATE TABLE postcode AS SELECT to_char(n, 'FM00000') AS zip, 'Town ' || n AS city FROM generate_series(1, 99999, 2) AS n;
CREATE TABLE term AS SELECT n::text AS days, (n + 30 - n % 30)::text AS rounded FROM generate_series(0, 399) AS n;
CREATE TABLE region AS SELECT country, n::text AS terms, country || n AS name
FROM unnest('{US,IE,PT,ES,AT,IS,DE,JP}'::text[]) AS country, generate_series(0, 300) AS n;
CREATE TABLE account AS SELECT lower(email) AS email, left(md5(id), 12) AS owner FROM legacy_customer ORDER BY 2;
CREATE TABLE account_heap AS TABLE account;
ALTER TABLE postcode ADD PRIMARY KEY (zip);
ALTER TABLE term ADD PRIMARY KEY (days);
ALTER TABLE account ADD PRIMARY KEY (email);
CREATE FUNCTION tidy_phone(phone text) RETURNS text IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql
AS $$ BEGIN RETURN replace(phone, ' ', '-'); END $$;
VACUUM ANALYZE;
END
}

round() {
    local shape type view
    for shape in "${shapes[@]}"; do
        type=delete
        [[ ${rules[$shape]} != *_new* ]] || type=update
        view=sr_customer_legacy_200_extra_${type:0:3}_sel
        sql -o /dev/null -c "CREATE VIEW $view AS ${rules[$shape]/STAGE/st_customer_legacy}" \
            -c "SELECT winnow.add_rule('customer.legacy', 200, 'extra', type => '$type', view => '$view')" \
            -c 'TRUNCATE customer, st_customer_legacy' -c CHECKPOINT
        timed "$shape" "CALL winnow.run('customer')"
        sql -o /dev/null -c "SELECT winnow.drop_rule('customer.legacy', 'extra')" -c "DROP VIEW $view"
    done
}

summary() {
    local shape
    for shape in "${shapes[@]:1}"; do
        ratio "$shape" "${shapes[0]}"
    done
}
