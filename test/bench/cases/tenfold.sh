# shellcheck shell=bash disable=SC2154 # run sets $scratch
# The job and COPY with ten times the rows, which are the usual ones under new keys. Memory is in megabytes.

setup() {
    sql -v rows="$ROWS" -f - <<'SQL'
CALL add_job();
CREATE UNLOGGED TABLE tenfold AS
SELECT left(id, 1) || to_char(substr(id, 2)::integer + turn * :rows, 'FM00000000') AS id, name, email, phone, street, city, zip,
       country, credit, created, terms, status
FROM generate_series(0, 9) AS turn, LATERAL (SELECT * FROM legacy_customer WHERE turn >= 0 OFFSET 0) AS usual;
VACUUM ANALYZE tenfold;
SQL
}

# both NAME ORIGIN: the job, and then COPY of what it loaded.
both() {
    sql -c "SELECT winnow.alter_source('customer', 'legacy', origin => '$2')" \
        -c 'TRUNCATE customer, st_customer_legacy, winnow._reject' -c CHECKPOINT >/dev/null
    timed_with_memory "job_$1" "CALL winnow.run('customer')"
    sql -c "\\copy customer TO '$scratch/loaded.csv' CSV" -c 'TRUNCATE customer' -c CHECKPOINT
    timed "copy_$1" "\\copy customer FROM '$scratch/loaded.csv' CSV"
}

round() {
    both usual legacy_customer
    both tenfold tenfold
}

summary() {
    ratio job_tenfold job_usual
    ratio copy_tenfold copy_usual
}
