# shellcheck shell=bash disable=SC2154 # run sets $scratch
# The job into a full table: with nothing changed, and with one row in 100, one in 10 and every row changed.

setup() {
    prepare_customer_job
    sql -c "CALL add_job('merge')" -c 'VACUUM ANALYZE customer'
}

# merge_job NAME STATEMENT SHARE: first spoils one row of the table in SHARE, for the job to put right.
merge_job() {
    sql -c "UPDATE customer SET street = 'moved' WHERE $3 > 0 AND hashtext(id) % greatest($3, 1) = 0" \
        -c 'VACUUM FULL ANALYZE customer' -c 'TRUNCATE sql_reject' -c CHECKPOINT
    timed "$1" "$2"
    [ "$(digest customer)" = "$(cat "$scratch/expected")" ] || die "$1 left the wrong rows"
}

declare -A shares=([rerun]=0 [hundredth]=100 [tenth]=10 [all]=1)

round() {
    local name
    for name in rerun hundredth tenth all; do
        merge_job "${name}_fused_sql" 'CALL load_fused(merge => true)' "${shares[$name]}"
        merge_job "${name}_winnow" "CALL winnow.run('customer')" "${shares[$name]}"
    done
}

summary() {
    local name
    for name in rerun hundredth tenth all; do
        ratio "${name}_fused_sql" "${name}_winnow"
    done
}
