# shellcheck shell=bash disable=SC2154 # run sets $scratch
# The clean customers through "winnow load", from CSV and from the same rows in other dialects.

widths='[["id", 10], ["name", 24], ["email", 28], ["phone", 14], ["street", 24], ["city", 10], ["zip", 6],
         ["country", 3], ["credit", 10], ["created", 10], ["terms", 4], ["status", 1]]'

setup() {
    prepare_customer_job
    sql -c 'COPY (TABLE customer ORDER BY id) TO STDOUT (FORMAT csv, HEADER)' >"$scratch/csv"
    sql -c 'COPY (TABLE customer ORDER BY id) TO STDOUT (HEADER)' >"$scratch/text"
    sql -c "SELECT format('%-10s%-24s%-28s%-14s%-24s%-10s%-6s%-3s%10s%s%4s%s', id, name, email, phone, street, city, zip,
                          country, credit, created, terms, status) FROM customer ORDER BY id" >"$scratch/fixed"
    sed 's/,/~|~/g' "$scratch/csv" >"$scratch/delimiter"
    iconv -f UTF-8 -t UTF-16 "$scratch/csv" >"$scratch/utf16"
    iconv -f UTF-8 -t CP1252 "$scratch/csv" >"$scratch/win1252"
    gzip -c "$scratch/csv" >"$scratch/gzip"
}

load_dialect() {
    customer_job timed_command "dialect_$1" winnow load --again --options "$2" customer "$scratch/$1"
}

round() {
    load_dialect csv '{}'
    load_dialect text '{"format": "text"}'
    load_dialect fixed "{\"widths\": $widths}"
    load_dialect delimiter '{"delimiter": "~|~"}'
    load_dialect utf16 '{"encoding": "UTF-16"}'
    load_dialect win1252 '{"encoding": "WIN1252"}'
    load_dialect gzip '{}'
}

summary() {
    for name in text fixed delimiter utf16 win1252 gzip; do
        ratio "dialect_$name" dialect_csv
    done
}
