# shellcheck shell=bash disable=SC2154 # run sets $scratch
# The job into a full table: with nothing changed, and with 1% of the rows changed.

setup() {
    prepare_customer_job
    sql -c "CALL add_job('merge')" -c 'VACUUM ANALYZE customer'
}

# merge_job NAME STATEMENT SHARE: first spoils one row of the table in SHARE, for the job to put right.
merge_job() {
    sql -c "UPDATE customer SET street = 'moved' WHERE $3 > 0 AND hashtext(id) % greatest($3, 1) = 0" \
        -c 'VACUUM customer' -c 'TRUNCATE sql_reject' -c CHECKPOINT
    timed "$1" "$2"
    [ "$(digest customer)" = "$(cat "$scratch/expected")" ] || die "$1 left the wrong rows"
}

round() {
    merge_job rerun_fused_sql 'CALL load_fused(merge => true)' 0
    merge_job rerun_winnow "CALL winnow.run('customer')" 0
    merge_job merge_fused_sql 'CALL load_fused(merge => true)' 100
    merge_job merge_winnow "CALL winnow.run('customer')" 100
}

summary() {
    ratio rerun_fused_sql rerun_winnow
    ratio merge_fused_sql merge_winnow
}
