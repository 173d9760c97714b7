# shellcheck shell=bash disable=SC2154 # run sets $scratch
# 100 clean files of 100 rows, each in a command of its own: winnow load beside psql's \copy, and
# beside a psql that only connects. Then the same files in one command of each.

setup() {
    sql -c 'CREATE TABLE sale (id integer PRIMARY KEY, name text, amount numeric, day date)'
    for n in {100..199}; do
        sql -c "\\copy (SELECT $n * 100 + i AS id, 'name ' || i AS name, i + 0.25 AS amount, date '2031-01-01' + i AS day
                        FROM generate_series(0, 99) AS i) TO '$scratch/sale_$n.csv' CSV HEADER"
        echo "\\copy sale FROM '$scratch/sale_$n.csv' CSV HEADER"
    done >"$scratch/copy.sql"
}

each_file() {
    for file in "$scratch"/sale_*.csv; do
        case $1 in
        load) winnow load -q --again sale "$file" ;;
        copy) sql -c "\\copy sale FROM '$file' CSV HEADER" ;;
        connect) sql -c '' ;;
        esac
    done
}

# into_empty NAME COMMAND...
into_empty() {
    sql -c 'TRUNCATE sale'
    timed_command "$@"
    [ "$(sql -c 'SELECT count(*) FROM sale')" = 10000 ]
}

round() {
    timed_command each_connect each_file connect
    into_empty each_copy each_file copy
    into_empty each_load each_file load
    into_empty all_copy sql -f "$scratch/copy.sql"
    into_empty all_load winnow load -q --again sale "$scratch"/sale_*.csv
}

summary() {
    ratio each_load each_copy
    ratio all_load all_copy
}
