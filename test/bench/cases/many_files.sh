# shellcheck shell=bash
# Small files of 100 rows, 5% of them rejected: one for each 1,000 rows of the benchmark's size. They
# are rehearsed and then loaded. Last, one more file is loaded beside many open rejects.

setup() {
    sql -c 'CREATE TABLE reading (id integer PRIMARY KEY, amount integer)' \
        -c "SELECT winnow.add_target('reading', 'reading', mode => 'merge'),
                   winnow.add_source('reading', 'meter', columns => '{id,amount}')" \
        -c "CREATE FUNCTION send(first bigint, count bigint, bad_every integer) RETURNS bigint
            RETURN winnow.add_batch('reading', 'file', duplicates => 'allow', content => (
                SELECT convert_to(E'id,amount\n' || string_agg(
                    first + n || CASE WHEN n % bad_every = 0 THEN ',x' ELSE ',1' END, E'\n'), 'UTF8')
                FROM generate_series(1, count) AS n))" >/dev/null
}

round() {
    local size='(SELECT count(*) FROM legacy_customer)'
    sql -c 'TRUNCATE reading, winnow._reject CASCADE' \
        -c "SELECT count(send(100 * n, 100, 20)) FROM generate_series(1, $size / 1000) AS n" >/dev/null
    timed_with_memory files_dry_run "CALL winnow.run('reading', dry_run => true)"
    timed files_after_dry_run "CALL winnow.run('reading')"

    sql -c 'SELECT send(-1000, 100, 1000)' >/dev/null
    timed one_file "CALL winnow.run('reading')"
    sql -c "SELECT send($size, $size / 5, 1)" -c "CALL winnow.run('reading')" -c 'SELECT send(-2000, 100, 1000)' >/dev/null
    timed one_file_beside_rejects "CALL winnow.run('reading')"
}

summary() {
    ratio one_file_beside_rejects one_file
}
