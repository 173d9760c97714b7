# shellcheck shell=bash disable=SC2154 # run sets $scratch
# Seconds for a poll of an indexed watermark that finds nothing, and for one that finds 100 rows: on an
# origin of 1,000 rows, and on one with as many as the job has.

setup() {
    sql <<'SQL'
CREATE TABLE small_log AS SELECT n::bigint AS seq, 'page ' || n AS page FROM generate_series(1, 1000) AS n;
CREATE TABLE large_log AS SELECT row_number() OVER () AS seq, 'page ' || id AS page FROM legacy_customer;
SELECT format($$CREATE UNIQUE INDEX ON %1$s_log (seq);
                CREATE TABLE %1$s (seq bigint, page text);
                SELECT winnow.add_target(%1$L, %1$L, mode => 'append');
                SELECT winnow.add_source(%1$L, 'log', origin => '%1$s_log', watermark => 'seq');
                SELECT winnow.try_run(%1$L)$$, size) FROM unnest('{small,large}'::text[]) AS size \gexec
VACUUM ANALYZE small_log, large_log;
SQL
}

# polls NAME TARGET ROWS: the mean of 100 polls in one session, each after so many new rows.
polls() {
    local step="\\timing off
INSERT INTO $2_log SELECT (SELECT max(seq) FROM $2_log) + n, 'new' FROM generate_series(1, $3) AS n;
\\timing on
CALL winnow.run('$2');"
    for _ in {1..100}; do echo "$step"; done >"$scratch/polls.sql"
    record "$1" "$(sql -f "$scratch/polls.sql" | awk '$1 == "Time:" { sum += $2 } END { printf "%.6f", sum / 1e5 }')"
    [ "$(digest "$2")" = "$(digest "$2_log")" ] || die "$1 loaded the wrong rows"
}

round() {
    local size
    for size in small large; do
        polls "idle_poll_$size" "$size" 0
        polls "poll_100_$size" "$size" 100
    done
}

summary() {
    ratio idle_poll_large idle_poll_small
    ratio poll_100_large poll_100_small
}
