# shellcheck shell=bash
# A tenth of the customers are rejected, fixed and reprocessed; then the fixes meet the next delivery.

setup() {
    sql -c 'CALL add_job()'
    sql -c "UPDATE legacy_customer SET terms = 'net' WHERE right(id, 1) = '0'" -c 'VACUUM FULL legacy_customer' -c ANALYZE
}

# Starts again from an empty table and an empty ledger.
reject_a_tenth() {
    sql -c 'TRUNCATE customer, winnow._reject, winnow._correction' -c CHECKPOINT
    timed run_with_rejects "CALL winnow.run('customer')"
}

round() {
    local reprocessed
    reject_a_tenth
    timed fix_one_by_one_1000 "SELECT winnow.fix(reject_id, '{\"terms\": \"net 30\"}', 'a guess')
                               FROM (SELECT reject_id FROM winnow.rejects WHERE reasons LIKE 'terms:%' LIMIT 1000) AS few"
    timed reprocess_failing_again "SELECT winnow.reprocess('customer')"
    reject_a_tenth
    timed fix_by_condition "SELECT winnow.fix('customer', '{\"terms\": 30}', 'net is 30', \$\$original ->> 'terms' = 'net'\$\$)"
    timed reprocess_fixed "SELECT winnow.reprocess('customer')"
    reprocessed=$(digest customer)
    sql -c 'TRUNCATE customer' -c CHECKPOINT
    timed run_with_standing_fixes "CALL winnow.run('customer')"
    [ "$(digest customer)" = "$reprocessed" ] || die "standing fixes and reprocessing loaded different rows"
}
