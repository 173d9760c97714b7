# shellcheck shell=bash
# Parents and three times as many children get new keys, beside plain SQL with a cross-reference table.

setup() {
    sql -v rows="$ROWS" -f rekey.sql
}

# migrate timed|timed_with_memory NAME STATEMENT: times a load of empty tables, and prints a fingerprint of who bought what.
migrate() {
    sql -c 'TRUNCATE sale, party, party_xref, winnow._key RESTART IDENTITY' -c CHECKPOINT
    "$@"
    digest '(SELECT name, total FROM sale JOIN party ON party.id = party_id)'
}

round() {
    [ "$(migrate timed rekey_sql 'CALL rekey_in_sql()')" = "$(migrate timed_with_memory rekey "CALL winnow.run('move')")" ] ||
        die 'a sale went to the wrong party'
    timed_with_memory rekey_again "CALL winnow.run('move')"
}

summary() {
    ratio rekey_sql rekey
}
