# shellcheck shell=bash
# The whole job with and without a journal, and its undo. Then the undo of a replacement.

setup() {
    prepare_customer_job
    sql -c 'CALL add_job()'
}

# Earlier rejects would give the next run more to do.
prepare() {
    sql -c "SELECT winnow.alter_target('customer', keep_undo => $1, mode => '$2', max_rejects => '10%')" \
        -c 'TRUNCATE winnow._reject' -c CHECKPOINT >/dev/null
}

undo_last() {
    sql -c CHECKPOINT
    timed "$1" "SELECT winnow.undo(max(run_id)) FROM winnow.runs WHERE kind = 'target'"
}

round() {
    prepare 0 insert
    customer_job timed load_without_journal "CALL winnow.run('customer')"
    prepare 3 insert
    customer_job timed load "CALL winnow.run('customer')"
    record journal_megabytes "$(sql -c "SELECT sum(pg_column_size(hashes) + pg_column_size(rows)) / 1048576 FROM winnow._journal_block
                                        WHERE journal_id = (SELECT max(journal_id) FROM winnow._journal)")"
    undo_last undo
    [ "$(sql -c 'SELECT count(*) FROM customer')" = 0 ] || die 'the undo left rows'

    sql -c 'TRUNCATE customer' -c "CALL winnow.run('customer')" -c 'VACUUM ANALYZE customer'
    prepare 3 replace
    timed replace "CALL winnow.run('customer')"
    undo_last undo_of_replace
    # shellcheck disable=SC2154 # run sets $scratch
    [ "$(digest customer)" = "$(cat "$scratch/expected")" ] || die 'the undo brought the wrong rows back'
}

summary() {
    ratio load load_without_journal
    ratio undo load
    ratio undo_of_replace replace
}
