# shellcheck shell=bash
# Two sources with an exact match, beside the same load without it.

setup() {
    sql -v rows="$ROWS" -f matching.sql
}

round() {
    local name
    for name in plain matched; do
        sql -c 'TRUNCATE plain, matched, winnow._key, winnow._matched' -c CHECKPOINT
        timed_with_memory "two_sources_$name" "CALL winnow.run('$name')"
    done
    [ "$(sql -c "SELECT count(*) FROM matched WHERE name LIKE 'Party%' AND phone IS NOT NULL")" = $((ROWS / 20)) ] ||
        die 'the survivors were not filled'
    timed_with_memory two_sources_matched_again "CALL winnow.run('matched')"
}

summary() {
    ratio two_sources_matched two_sources_plain
}
