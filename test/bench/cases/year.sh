# shellcheck shell=bash disable=SC2154 # run sets $ROWS
# 365 deliveries of each of three feeds, of a 200th of ROWS, with a purge and a vacuum every five days. A day's figure is the best of
# ten, early and late in the year. The record's size is taken in the middle and at the end.

setup() {
    local day
    sql -v size=$((ROWS / 200)) -f year.sql
    for day in $(seq 1 5 365); do
        sql -c "CALL days($day, $day + 4)" -c 'VACUUM ANALYZE'
        if [ "$day" = 181 ] || [ "$day" = 361 ]; then
            record "record_rows_$((day + 4))" "$(sql -c 'SELECT rows FROM record_size')"
            record "record_kilobytes_$((day + 4))" "$(sql -c 'SELECT kilobytes FROM record_size')"
        fi
    done
}

round() {
    local target
    for target in stock rate account; do
        record "${target}_early" "$(sql -c "SELECT round(min(seconds), 4) FROM took WHERE target = '$target' AND day BETWEEN 2 AND 11")"
        record "${target}_late" "$(sql -c "SELECT round(min(seconds), 4) FROM took WHERE target = '$target' AND day > 355")"
    done
}

summary() {
    local target
    for target in stock rate account; do
        ratio "${target}_late" "${target}_early"
    done
    ratio record_rows_365 record_rows_185
    ratio record_kilobytes_365 record_kilobytes_185
}
