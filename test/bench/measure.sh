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

# timed_with_memory NAME STATEMENT: also the most megabytes, beside shared memory, that the server's
# processes have together above what they had before. It is sampled five times a second.
timed_with_memory() {
    local postmaster client before now peak=0
    postmaster=$(head -1 "$SERVER_HOME/run/data/postmaster.pid")
    before=$(children_memory "$postmaster")
    timed "$@" &
    client=$!
    while kill -0 "$client" 2>/dev/null; do
        now=$(children_memory "$postmaster")
        peak=$((now > peak ? now : peak))
        sleep 0.2
    done
    wait "$client"
    record "$1_megabytes" $(((peak - before) / 1024))
}

# The kilobytes of private memory of a process's children.
children_memory() {
    grep -sh -e '^PPid:' -e '^RssAnon:' /proc/[0-9]*/status |
        awk -v parent="$1" '$1 == "PPid:" { counts = $2 == parent } $1 == "RssAnon:" && counts { sum += $2 }
                            END { print sum }' || true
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
