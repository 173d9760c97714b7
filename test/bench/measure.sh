# shellcheck shell=bash
# What a benchmark case may call. $scratch is a folder of the case's own.
scratch=

sql() {
    PGOPTIONS="-c client_min_messages=error ${PGOPTIONS:-}" psql -XqAt -v ON_ERROR_STOP=1 "$@"
}

# record NAME FIGURE: the lowest figure under each name is the one reported.
record() {
    echo "$1 $2" >>"$scratch/figures"
}

# timed NAME STATEMENT: the seconds that psql waits for one statement, in a new session.
timed() {
    local output
    output=$(sql -o /dev/null -c '\timing on' -c "$2")
    record "$1" "$(awk '$1 == "Time:" { printf "%.4f", $2 / 1000 }' <<<"$output")"
}

# timed_command NAME COMMAND...: the seconds that a program takes. Status 3 means rejected rows.
timed_command() {
    local start=${EPOCHREALTIME/[.,]/}
    "${@:2}" >/dev/null || [ $? -eq 3 ]
    record "$1" "$(awk -v us=$((${EPOCHREALTIME/[.,]/} - start)) 'BEGIN { printf "%.4f", us / 1e6 }')"
}

# peak_memory NAME STATEMENT: the backend's most megabytes beside shared memory, sampled every 20 ms.
peak_memory() {
    local client pid peak=0 now
    rm -f "$scratch/pid"
    sql -o /dev/null -f - <<<"SELECT pg_backend_pid() \\g '$scratch/pid'
                              $2;" &
    client=$!
    while kill -0 "$client" 2>/dev/null; do
        pid=$(cat "$scratch/pid" 2>/dev/null || true)
        now=$(awk '$1 == "RssAnon:" { print $2 }' "/proc/${pid:-none}/status" 2>/dev/null || true)
        peak=$((${now:-0} > peak ? now : peak))
        sleep 0.02
    done
    wait "$client"
    record "$1" $((peak / 1024))
}

# Prints a fingerprint of a table's rows, whatever their order.
digest() {
    sql -c "SELECT count(*), sum(hashtextextended(t::text, 0)) FROM $1 AS t"
}

# Works out the right result of the customer job, and saves it as $scratch/clean.csv.
prepare_customer_job() {
    sql -c 'CALL load_stepwise()' -c "\\copy (TABLE customer ORDER BY id) TO '$scratch/clean.csv' CSV"
    digest customer >"$scratch/expected"
}

# customer_job timed|timed_command NAME ...: times a load of the empty table, and checks its rows.
customer_job() {
    sql -c 'TRUNCATE customer, sql_reject' -c CHECKPOINT
    "$@"
    [ "$(digest customer)" = "$(cat "$scratch/expected")" ] || die "$2 loaded the wrong rows"
}

print_best() {
    awk '!($1 in best) { order[++n] = $1; best[$1] = $2 } $2 + 0 < best[$1] + 0 { best[$1] = $2 }
         END { for (i = 1; i <= n; i++) print order[i], best[order[i]] }' "$scratch/figures"
}

# ratio A B: prints A's best figure over B's.
ratio() {
    print_best | awk -v a="$1" -v b="$2" '{ best[$1] = $2 }
                                          END { printf "%s/%s %.2f\n", a, b, best[a] / best[b] }'
}
