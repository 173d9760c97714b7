# shellcheck shell=bash disable=SC2154 # run sets $scratch
# The whole job from a CSV file through "winnow load", beside COPY of rows that are already clean and,
# where PEERS_PYTHON (python3) can import it, beside DuckDB cleaning the file for COPY.

python=${PEERS_PYTHON:-python3}

setup() {
    prepare_customer_job
    sql -c "\\copy legacy_customer TO '$scratch/legacy.csv' CSV HEADER" -f - <<'SQL'
SELECT winnow.add_target('customer', 'customer');
SELECT winnow.add_source('customer', 'file', columns => array_agg(attname::text ORDER BY attnum))
FROM pg_attribute WHERE attrelid = 'legacy_customer'::regclass AND attnum > 0;
CALL add_job_rules('customer.file');
CALL add_job_checks('customer');
SQL
    rules=$(sql -c 'SELECT jsonb_agg(r ORDER BY priority) FROM job_rule AS r')
    checks=$(sql -c 'TABLE check_list')
}

round() {
    local cleaning
    customer_job timed copy_of_clean_rows "\\copy customer FROM '$scratch/clean.csv' CSV"
    # Each round is a first delivery, with no earlier rejects to supersede.
    sql -c 'TRUNCATE winnow._reject'
    customer_job timed_command winnow_load winnow load --again customer "$scratch/legacy.csv"
    "$python" -c 'import duckdb' 2>/dev/null || return 0
    cleaning=$("$python" -B duckdb_job.py "$scratch/legacy.csv" "$scratch/duckdb.csv" "$rules" "$checks")
    customer_job timed copy_after_duckdb "\\copy customer FROM '$scratch/duckdb.csv' CSV"
    record duckdb_and_copy "$(awk -v cleaning="$cleaning" 'END { print $2 + cleaning }' "$scratch/figures")"
}

summary() {
    ratio winnow_load copy_of_clean_rows
    if grep -q duckdb_and_copy "$scratch/figures"; then
        ratio duckdb_and_copy winnow_load
    else
        echo 'skipped: duckdb is not installed'
    fi
}
