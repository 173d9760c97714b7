# shellcheck shell=bash disable=SC2154 # run sets $scratch
# The job into tables as applications have them: its first load beside COPY, and then a snapshot that changes one row in a hundred.

declare -A additions=(
    [plain]='SELECT'
    [uuid_default]='ALTER TABLE customer ADD token uuid NOT NULL UNIQUE DEFAULT gen_random_uuid()'
    [expression_index]='CREATE UNIQUE INDEX ON customer (lower(email))'
    [trigger]='ALTER TABLE customer ADD updated_at timestamptz;
               CREATE TRIGGER touch BEFORE INSERT OR UPDATE ON customer FOR EACH ROW EXECUTE FUNCTION touch()'
    [not_in_rule]="CREATE VIEW sr_customer_legacy_025_repeats_del_sel AS SELECT _row FROM st_customer_legacy
                   WHERE _row NOT IN (SELECT min(_row) FROM st_customer_legacy GROUP BY email); SELECT winnow.discover()"
)
read -ra shapes <<<"${SHAPES:-plain uuid_default expression_index trigger not_in_rule}"

setup() {
    sql -o /dev/null <<'SQL'
CALL add_job();
SELECT winnow.alter_target('customer', mode => 'sync');
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.updated_at = now(); RETURN NEW; END';
SQL
    columns=$(sql -c "SELECT string_agg(attname, ', ') FROM pg_attribute WHERE attrelid = 'customer'::regclass AND attnum > 0")
}

# Times one shape, in the current database.
time_shape() {
    sql -o /dev/null -c "${additions[$1]}" -c CHECKPOINT
    timed "$1" "CALL winnow.run('customer')"
    sql -c "UPDATE legacy_customer SET street = 'Moved' WHERE id LIKE '%00'" -c 'VACUUM ANALYZE' -c CHECKPOINT
    timed "$1_next" "CALL winnow.run('customer')"
    sql -c "\\copy (SELECT $columns FROM customer ORDER BY id) TO '$scratch/clean.csv' CSV" -c 'TRUNCATE customer' -c CHECKPOINT
    timed "$1_copy" "\\copy customer ($columns) FROM '$scratch/clean.csv' CSV"
}

round() {
    local shape
    for shape in "${shapes[@]}"; do
        createdb --template "$PGDATABASE" --strategy file_copy shape
        PGDATABASE=shape time_shape "$shape"
        dropdb shape
    done
}

summary() {
    local shape
    for shape in "${shapes[@]}"; do
        ratio "$shape" "${shape}_copy"
    done
}
