# shellcheck shell=bash
# 1,000 changes, a tenth of them deletes, into a table of ten times ROWS; beside INSERT ... ON CONFLICT and a DELETE.

setup() {
    sql -c 'CREATE TABLE account AS SELECT n::integer AS id, 0 AS balance FROM generate_series(1, 10 * (SELECT count(*) FROM legacy_customer)) AS n' \
        -c 'ALTER TABLE account ADD PRIMARY KEY (id)' -c 'CREATE TABLE change (seq text, op text, id text, balance text)' \
        -c "SELECT winnow.add_target('account', 'account', 'merge'),
                   winnow.add_source('account', 'log', 'change', latest_by => 'seq::bigint', delete_when => \$\$op = 'D'\$\$)" \
        -c 'VACUUM ANALYZE account' >/dev/null
}

new_changes() {
    sql -c 'TRUNCATE change' -c "INSERT INTO change SELECT n, CASE n % 10 WHEN 0 THEN 'D' ELSE 'U' END,
                                        1 + floor(random() * (SELECT max(id) FROM account)), n FROM generate_series(1, 1000) AS n" \
        -c 'ANALYZE change' -c CHECKPOINT
}

round() {
    new_changes
    timed change_file "CALL winnow.run('account')"
    new_changes
    timed on_conflict "WITH latest AS (SELECT DISTINCT ON (id) op, id::integer, balance::integer FROM change ORDER BY id, seq::bigint DESC),
                            gone AS (DELETE FROM account WHERE id = ANY (ARRAY(SELECT id FROM latest WHERE op = 'D')))
                       INSERT INTO account SELECT id, balance FROM latest WHERE op <> 'D' ON CONFLICT (id) DO UPDATE SET balance = excluded.balance"
}

summary() {
    ratio change_file on_conflict
}
