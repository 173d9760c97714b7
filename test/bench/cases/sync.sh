# shellcheck shell=bash
# The job's next snapshot, in the mode sync and with history, beside plain SQL with the same rules and checks. Years of updates
# leave a table's rows in no order, so both are also timed on a shuffled table.

setup() {
    sql -f next_day.sql -c "SELECT winnow.alter_target('customer', mode => 'sync')" >/dev/null
}

# from_yesterday NAME COMMAND [ORDER]: times a command on yesterday's table, and prints a fingerprint of the current rows.
from_yesterday() {
    sql -c 'TRUNCATE customer, sql_reject' -c "INSERT INTO customer TABLE yesterday ${3:-}" -c 'VACUUM ANALYZE customer' -c CHECKPOINT
    timed "$1" "$2"
    digest "(SELECT id, street FROM customer AS c WHERE to_jsonb(c) ->> 'valid_to' IS NULL)"
}

compare() {
    local name order=''
    for name in "$1" "$1_shuffled"; do
        [ "$(from_yesterday "$name" "CALL winnow.run('customer')" "$order")" = "$(from_yesterday "${name}_sql" "CALL $1_in_sql()" "$order")" ] ||
            die "$name left the wrong rows"
        order='ORDER BY hashtext(id)'
    done
}

round() {
    compare sync
    sql -c 'TRUNCATE customer' \
        -c "ALTER TABLE customer ADD valid_from timestamptz DEFAULT '2001-01-01', ADD valid_to timestamptz,
            DROP CONSTRAINT customer_pkey, ADD PRIMARY KEY (id, valid_from)" \
        -c "SELECT winnow.alter_target('customer', key => '{id}', history => '{valid_from,valid_to}')" >/dev/null
    compare history
    sql -c "SELECT winnow.alter_target('customer', reset => '{history,key}')" -c 'TRUNCATE customer' \
        -c 'ALTER TABLE customer DROP valid_from, DROP valid_to, ADD PRIMARY KEY (id)' >/dev/null
}

summary() {
    local name
    for name in sync sync_shuffled history history_shuffled; do
        ratio "${name}_sql" "$name"
    done
}
