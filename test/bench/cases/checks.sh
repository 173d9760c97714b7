# shellcheck shell=bash
# The 23 checks alone, counted over the raw input.

counts="SELECT c.* FROM check_list, winnow.check_table('legacy_customer', checks) AS c"

setup() {
    [ "$(sql -c "SELECT jsonb_object_agg(path || '.' || kind, failed) = (SELECT to_jsonb(s) FROM sql_counts AS s)
                 FROM ($counts) AS counts")" = t ] || die 'check_table and plain SQL count differently'
}

round() {
    timed checks_fused_sql 'TABLE sql_counts'
    timed checks_winnow "$counts"
}

summary() {
    ratio checks_fused_sql checks_winnow
}
