# shellcheck shell=bash disable=SC2154 # run sets $scratch
# The clean customers, at most 500,000, from an .xlsx workbook through "winnow load". Where PEERS_PYTHON
# (python3) can import them, beside Polars with fastexcel writing CSV for COPY.

python=${PEERS_PYTHON:-python3}

setup() {
    sql -c 'DELETE FROM legacy_customer WHERE substr(id, 2)::integer > 506000'
    prepare_customer_job
    sql -c 'COPY (TABLE customer ORDER BY id) TO STDOUT (HEADER)' | perl workbook.pl ttttttttndnt "$scratch/book.xlsx"
}

round() {
    local seconds megabytes
    customer_job timed_command workbook_load winnow load --again customer "$scratch/book.xlsx"
    "$python" -c 'import polars, fastexcel' 2>/dev/null || return 0
    read -r seconds megabytes < <("$python" -B polars_workbook.py "$scratch/book.xlsx" "$scratch/polars.csv")
    record polars_megabytes "$megabytes"
    customer_job timed copy_after_polars "\\copy customer FROM '$scratch/polars.csv' CSV"
    record polars_and_copy "$(awk -v reading="$seconds" 'END { print $2 + reading }' "$scratch/figures")"
}

summary() {
    sql -c "\\lo_import '$scratch/book.xlsx'" -c "SELECT winnow.add_batch('customer', 'book', lo_get(oid), duplicates => 'allow') FROM pg_largeobject_metadata" >/dev/null
    customer_job timed_with_memory workbook_run "CALL winnow.run('customer')"
    print_best | grep workbook_run_megabytes
    if grep -q polars_and_copy "$scratch/figures"; then
        ratio polars_and_copy workbook_load
    else
        echo 'skipped: polars and fastexcel are not installed'
    fi
}
