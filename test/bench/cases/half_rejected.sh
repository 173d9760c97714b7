# shellcheck shell=bash
# The job with half of its rows rejected, beside the usual 1%. Those runs are their source's first;
# the one after them also supersedes the rejects.

setup() {
    sql -c 'CALL add_job()' -c 'CREATE TABLE usual AS TABLE legacy_customer' \
        -c "CREATE TABLE spoiled AS TABLE legacy_customer WITH NO DATA" \
        -c "INSERT INTO spoiled SELECT id, name, CASE WHEN hashtext(id) % 2 = 0 THEN 'none' ELSE email END, phone,
                street, city, zip, country, credit, created, terms, status FROM legacy_customer" \
        -c 'VACUUM ANALYZE'
}

first_run() {
    sql -c "SELECT winnow.alter_source('customer', 'legacy', origin => '$2')" \
        -c 'TRUNCATE customer, winnow._reject CASCADE' -c CHECKPOINT >/dev/null
    timed "$1" "CALL winnow.run('customer')"
}

round() {
    first_run one_percent_rejected usual
    first_run half_rejected spoiled
    sql -c 'TRUNCATE customer' -c CHECKPOINT
    timed half_rejected_again "CALL winnow.run('customer')"
}

summary() {
    ratio half_rejected one_percent_rejected
}
