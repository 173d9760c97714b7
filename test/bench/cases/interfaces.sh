# shellcheck shell=bash disable=SC2154 # run sets $scratch
# Each feature through psql, in the background and by the command, on 100 rows and on a tenth of ROWS.
# A time is that of the whole client, from its start until the run has ended. It includes sending a file.

declare -A sizes=([small]=100 [large]=$((ROWS / 10)))
declare -A scopes=([rekey]=move [matching]=matched)
features=(rekey matching history change_file watermark csv gzip json workbook sync undo)
ways=(sql background command)

setup() {
    local size
    for size in small large; do
        local -x PGDATABASE=bench_interfaces_$size
        createdb "$PGDATABASE"
        sql -v rows="${sizes[$size]}" -f interfaces.sql
        sql -c 'COPY today TO STDOUT (FORMAT csv, HEADER)' | tee "$scratch/$size.csv" | gzip >"$scratch/$size.gzip"
        sql -c 'COPY (SELECT to_json(today) FROM today) TO STDOUT' >"$scratch/$size.json"
        sql -c 'COPY today TO STDOUT (HEADER)' | perl workbook.pl ntnd "$scratch/$size.workbook"
    done
}

# through WAY FEATURE FILE: runs a feature's job. The file is sent first, if there is one.
through() {
    local scope=${scopes[$2]:-$2} send=()
    [ ! -e "$3" ] || send=(-c "SELECT winnow.add_batch('$scope', 'file', pg_read_binary_file('$3'))")
    case $1:$2:${#send[@]} in
    sql:undo:*) sql -c "SELECT winnow.undo(max(run_id)) FROM winnow.runs WHERE scope = 'sync'" ;;
    command:undo:*) winnow undo sync ;;
    sql:*) sql "${send[@]}" -c "CALL winnow.run('$scope')" ;;
    background:*) sql "${send[@]}" -f - <<<"SELECT winnow.submit('$scope') AS run \\gset"$'\nSELECT winnow.wait(:run);' ;;
    command:*:0) winnow run "$scope" ;;
    command:*) winnow load "$scope" "$3" ;;
    esac
}

# every_feature SIZE WAY, in a fresh copy of the jobs. An undo cannot be submitted.
every_feature() {
    local -x PGDATABASE=bench_interfaces_copy
    local feature
    createdb --maintenance-db=postgres -T "bench_interfaces_$1" "$PGDATABASE"
    sql -c CHECKPOINT
    for feature in "${features[@]}"; do
        [ "$2:$feature" != background:undo ] || continue
        timed_command "${feature}_$1_$2" through "$2" "$feature" "$scratch/$1.$feature"
        [ "$(digest "${feature}_result")" = "$(digest "${feature}_expected")" ] || die "$feature through $2 left the wrong rows"
    done
    dropdb --maintenance-db=postgres --force "$PGDATABASE"
}

round() {
    local size way
    chmod -R a+rX "$scratch"
    for size in small large; do
        for way in "${ways[@]}"; do
            every_feature "$size" "$way"
        done
    done
}

summary() {
    print_best | awk '{ best[$1] = $2 }
        END { for (name in best) {
                  base = name; sub(/(background|command)$/, "sql", base); size = name ~ /_small_/ ? "small" : "large"
                  if (best[name] / best[base] > worst[size]) { worst[size] = best[name] / best[base]; pair[size] = name "/" base } }
              printf "%s %.2f\n%s %.2f\n", pair["small"], worst["small"], pair["large"], worst["large"] }'
    dropdb bench_interfaces_small
    dropdb bench_interfaces_large
}
