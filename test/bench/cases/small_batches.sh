# shellcheck shell=bash disable=SC2154 # run sets $scratch
# 1,000 files of 100 rows: sent one by one and then run, beside a \copy of each one's clean rows and
# beside as many bare commits. Seconds for all are milliseconds for each.

setup() {
    sql -c 'DELETE FROM legacy_customer WHERE ctid NOT IN (SELECT ctid FROM legacy_customer LIMIT 100000)'
    prepare_customer_job
    sql -c "\\copy legacy_customer TO '$scratch/legacy.csv' CSV" -f - <<'SQL'
SELECT winnow.add_target('customer', 'customer');
SELECT winnow.add_source('customer', 'file', options => '{"header": false}', columns => array_agg(attname::text ORDER BY attnum))
FROM pg_attribute WHERE attrelid = 'legacy_customer'::regclass AND attnum > 0;
CALL add_job_rules('customer.file');
CALL add_job_checks('customer');
CREATE TABLE mark ();
SQL
    split -n r/1000 -a 3 -d "$scratch/legacy.csv" "$scratch/dirty_"
    split -n r/1000 -a 3 -d "$scratch/clean.csv" "$scratch/clean_"
    for n in {000..999}; do
        echo "\\copy customer FROM '$scratch/clean_$n' CSV" >&3
        echo "SELECT winnow.add_batch('customer', '$n', decode('$(base64 -w0 "$scratch/dirty_$n")', 'base64'), duplicates => 'allow');" >&4
        echo 'INSERT INTO mark DEFAULT VALUES;' >&5
    done 3>"$scratch/copy.sql" 4>"$scratch/send.sql" 5>"$scratch/commit.sql"
}

round() {
    timed_command batches_commits sql -f "$scratch/commit.sql"
    customer_job timed_command batches_copy sql -f "$scratch/copy.sql"
    sql -c 'TRUNCATE winnow._reject'
    timed_command batches_send sql -f "$scratch/send.sql"
    customer_job timed batches_run "CALL winnow.run('customer')"
}

summary() {
    ratio batches_send batches_copy
    ratio batches_run batches_copy
}
