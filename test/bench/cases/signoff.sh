# shellcheck shell=bash
# The whole job with audits and control totals, and with a value map of 100,000 entries, beside the
# job without them. The map gives each zip code as it is, so the same rows load.

setup() {
    prepare_customer_job
    sql -f - <<'SQL'
CALL add_job();
SELECT winnow.add_value_map('zip', jsonb_object_agg(zip, zip)) FROM generate_series(0, 99999) AS n, to_char(n, 'FM00000') AS zip;
CREATE VIEW tv_customer_generous_sel AS SELECT id, name, credit FROM customer WHERE credit > 80000;
ANALYZE vm_zip;
SQL
}

# Each run is its source's first, with no rejects to supersede.
first_run() {
    sql -c 'TRUNCATE winnow._reject'
    customer_job timed "$1" "CALL winnow.run('customer')"
}

round() {
    first_run signoff_plain

    sql -o /dev/null -c "SELECT winnow.alter_target('customer', totals => '{credit}'), winnow.add_audit('customer', 'generous'),
                                winnow.add_audit('customer.legacy', 'signs', rule => 'credit_sign')"
    first_run signoff_audits_and_totals
    sql -o /dev/null -c "SELECT winnow.alter_target('customer', reset => '{totals}'), winnow.drop_audit('customer', 'generous'),
                                winnow.drop_audit('customer.legacy', 'signs'), winnow.map('customer.legacy', 'zip', value_map => 'zip')"
    first_run signoff_value_map
    sql -o /dev/null -c "SELECT winnow.drop_map('customer.legacy', 'zip')"
}

summary() {
    ratio signoff_audits_and_totals signoff_plain
    ratio signoff_value_map signoff_plain
}
