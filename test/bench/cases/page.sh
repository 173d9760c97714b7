# shellcheck shell=bash
# The sign-off page of a run in which every row is rejected, and the trace of one of those rows.

setup() {
    sql -o /dev/null -f - <<'SQL'
CALL add_job();
SELECT winnow.alter_target('customer', totals => '{credit}'), winnow.add_audit('customer.legacy', 'signs', rule => 'credit_sign');
SELECT winnow.add_check('customer', 'id', 'pattern', '^X', name => 'never');
CALL winnow.run('customer');
SQL
}

round() {
    timed page_seconds 'SELECT winnow.report(1)'
    record page_kilobytes "$(sql -c 'SELECT octet_length(winnow.report(1)) / 1024')"
    timed page_trace_seconds "SELECT * FROM winnow.trace(1, 'customer', 7)"
}
