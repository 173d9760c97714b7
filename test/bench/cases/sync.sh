# shellcheck shell=bash
# The job's next snapshot, in the mode sync and with history, beside plain SQL with the same rules and checks.

setup() {
    sql -f next_day.sql -c "SELECT winnow.alter_target('customer', mode => 'sync')" >/dev/null
}

# from_yesterday NAME COMMAND: times a command on yesterday's table, and prints a fingerprint of the current rows.
from_yesterday() {
    sql -c 'TRUNCATE customer, sql_reject' -c 'INSERT INTO customer TABLE yesterday' -c 'VACUUM ANALYZE customer' -c CHECKPOINT
    timed "$1" "$2"
    digest "(SELECT id, street FROM customer AS c WHERE to_jsonb(c) ->> 'valid_to' IS NULL)"
}

compare() {
    [ "$(from_yesterday "$1" "CALL winnow.run('customer')")" = "$(from_yesterday "$1_sql" "CALL $1_in_sql()")" ] ||
        die "$1 left the wrong rows"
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
    ratio sync_sql sync
    ratio history_sql history
}
